import numpy as np
import pytest
import torch
from scipy import sparse

from geoloc_pipeline.nn.appnp import Appnp
from geoloc_pipeline.nn.highway import HighwayGcn
from geoloc_pipeline.nn.nearby import NearbyScores
from geoloc_pipeline.nn.ngsi import Ngsi, class_evidence
from geoloc_pipeline.nn.sparse import normalised

GRAPH = sparse.csr_array(np.array([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]], np.float32))
START = torch.arange(12.0).reshape(4, 3).sin()
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def test_propagation_and_its_gradient_equal_dgls():
    dgl = pytest.importorskip("dgl")
    ours, theirs = START.clone().requires_grad_(), START.clone().requires_grad_()
    spread = Appnp(GRAPH, 3, 0.2)(ours)
    reference = dgl.nn.APPNPConv(3, 0.2)(dgl.add_self_loop(dgl.from_scipy(sparse.csr_matrix(GRAPH))), theirs)
    (spread.square().sum() + reference.square().sum()).backward()
    torch.testing.assert_close(spread, reference)
    torch.testing.assert_close(ours.grad, theirs.grad)


@pytest.mark.parametrize("device", DEVICES)
def test_many_steps_reach_personalised_pagerank(device):
    influence = 0.2 * np.linalg.inv(np.eye(4) - 0.8 * normalised(GRAPH).toarray())
    spread = Appnp(GRAPH, 80, 0.2).to(device)(START.to(device))
    np.testing.assert_allclose(spread.cpu(), influence @ START.numpy(), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_no_account_is_evidence_for_itself(device):
    spread, rows = Appnp(GRAPH, 4, 0.1).to(device), torch.arange(3, device=device)
    evidence = class_evidence(spread, rows, rows, (4, 3))
    assert torch.equal(evidence[:3] > 0, ~torch.eye(3, dtype=torch.bool, device=device))
    torch.testing.assert_close(evidence[3], spread(torch.eye(4, 3, device=device))[3])
    network = Ngsi(START, evidence, torch.eye(3), 0.1).to(device)
    network(rows).square().sum().backward()
    assert all(parameter.grad.abs().min() > 0 for parameter in network.parameters())


def test_two_neighbouring_classes_outweigh_a_likelier_lone_one():
    logits = torch.nn.Embedding.from_pretrained(torch.tensor([[0.4, 0.28, 0.32]]).log())
    network = NearbyScores(logits, torch.tensor([[1.0, 0, 0], [0, 1, 1], [0, 1, 1]]))
    assert network(torch.tensor([0])).argmax() == 0
    assert network.eval()(torch.tensor([0])).argmax() == 2


def test_the_highway_gcn_takes_any_features_and_shut_gates_skip_their_layers():
    words = sparse.random_array((4, 7), density=0.5, rng=0, dtype=np.float32)
    network = HighwayGcn(sparse.hstack([GRAPH, words], format="csr"), GRAPH, 3, width=5, layers=2, dropout=0.5).eval()
    rows = torch.arange(4)
    open_gates = network(rows)
    for layer in network.layers:
        torch.nn.init.constant_(layer.gate.bias, -100)
    shut_gates = network(rows)
    network.layers = torch.nn.Sequential()
    torch.testing.assert_close(shut_gates, network(rows))
    assert not torch.allclose(open_gates, shut_gates)
