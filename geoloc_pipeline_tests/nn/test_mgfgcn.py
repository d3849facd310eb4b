import numpy as np
import pytest
import torch
from scipy import sparse

from geoloc_pipeline.nn import blocks
from geoloc_pipeline.nn.mgfgcn import Gate, Gcn, Mgfgcn
from geoloc_pipeline.nn.prelu import PRelu
from geoloc_pipeline.nn.sparse import Csr, SparseMatrix, keep_mask
from geoloc_pipeline.nn.training import Schedule, seeded, train

GRAPH = sparse.csr_array(np.array([[0, 1, 1, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]], np.float32))
FEATURES = sparse.csr_array(np.array([[1, 0, 2], [0, 0, 0], [0, 3, 0], [4, 5, 0]], np.float32))


def test_gcn_and_its_gradients_equal_dgls():
    dgl = pytest.importorskip("dgl")
    graph = dgl.add_self_loop(dgl.from_scipy(sparse.csr_matrix(GRAPH)))
    with seeded(0):
        ours = Gcn(GRAPH, 3, 5, 0.0, "prelu")
    convolutions, expected = [dgl.nn.GraphConv(3, 5), dgl.nn.GraphConv(5, 5)], torch.tensor(FEATURES.toarray())
    for theirs, own in zip(convolutions, (ours.first, ours.second), strict=True):
        own.bias.data.uniform_(-1, 1)
        theirs.load_state_dict({"weight": own.weight, "bias": own.bias})
        expected = torch.nn.BatchNorm1d(5)(torch.nn.PReLU()(theirs(graph, expected)))
    [found] = ours(blocks.Features(FEATURES))
    (found.sin().sum() + expected.sin().sum()).backward()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.first.weight.grad, convolutions[0].weight.grad, atol=1e-4, rtol=1e-3)


def test_prelu_and_its_gradients_equal_torchs():
    results = []
    for layer in (PRelu(), torch.nn.PReLU()):
        inputs = torch.linspace(-2, 2, 12).view(3, 4).requires_grad_()
        (outputs := layer(inputs)).sin().sum().backward()
        results.append((outputs, inputs.grad, layer.weight.grad))
    torch.testing.assert_close(*results)


def test_the_gate_follows_equations_9_to_11():
    gate, (a, b) = Gate(3, "structure", ("difference", "product"), "relu"), torch.arange(12.0).sin().view(2, 2, 3)
    first, _, second = gate.layers
    weights = torch.sigmoid(second(first(torch.cat([a, b, (a - b).abs(), a * b], 1)).relu()))
    torch.testing.assert_close(gate(a, b), weights * a + (1 - weights) * b)


@pytest.mark.parametrize("kind", ["structure", "basic", "attention", "none"])
def test_every_gate_stays_between_its_inputs(kind):
    fused = Gate(3, kind, ("product",), "elu")(torch.zeros(2, 3), torch.ones(2, 3))
    assert ((fused > 0) & (fused < 1)).all()


def test_dropout_drops_the_same_stored_values_in_both_passes():
    matrix = sparse.random_array((200, 50), density=0.3, format="csr", dtype=np.float32, rng=0)
    layer, identity = SparseMatrix(matrix, 0.8), torch.eye(50, requires_grad=True)
    with seeded(0):
        (dropped := layer(identity)).sum().backward()
    kept = dropped.detach().numpy() > 0
    assert kept.sum() == pytest.approx(0.2 * matrix.nnz, rel=0.1)
    np.testing.assert_allclose(dropped.detach()[kept], 5 * matrix.toarray()[kept], rtol=1e-5)
    torch.testing.assert_close(identity.grad[:, 0], dropped.sum(0))
    np.testing.assert_allclose(layer.eval()(identity).detach(), matrix.toarray())


def test_both_ways_to_transpose_agree():
    matrix = Csr(*map(torch.from_numpy, (FEATURES.indptr, FEATURES.indices, FEATURES.data)))
    torch.testing.assert_close(matrix.transposed_by_sorting(5), matrix.transposed(5))


@pytest.mark.parametrize("dropout", [0.0, 0.3, 0.99])
def test_a_mask_keeps_its_share(dropout):
    with seeded(0):
        assert keep_mask(torch.empty(1001, 99), dropout).float().mean() == pytest.approx(1 - dropout, abs=0.005)


@pytest.mark.parametrize("size", [1, 3, 7, 16])
@pytest.mark.parametrize("bf16", [False, True])
def test_blocks_of_rows_give_the_same_logits_gradients_and_running_moments(monkeypatch, size, bf16):
    features = sparse.random_array((30, 12), density=0.4, format="csr", dtype=np.float32, rng=0)
    links = [sparse.triu(sparse.random_array((30, 30), density=0.2, rng=seed), 1, "csr").sign() for seed in (1, 2)]
    rows, results = torch.tensor([29, 0, 4, 17, 3, 3, 22]), []
    for height in (100, size):
        monkeypatch.setattr(blocks, "BLOCK_ROWS", height)
        with seeded(0):
            network = Mgfgcn(features, [upper + upper.T for upper in links], 3, width=8, dropout=0, activation="elu")
        with torch.autocast("cpu", torch.bfloat16, bf16):
            loss, logits = network.loss(rows, rows % 3), network(rows)
        torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(logits.float(), rows % 3))
        moments = [value for name, value in network.state_dict().items() if "running" in name]
        results.append((logits, torch.autograd.grad(loss, list(network.parameters())), moments, network.eval()(rows)))
    torch.testing.assert_close(*results, atol=0.03 if bf16 else 1e-4, rtol=0.03 if bf16 else 1e-4)


def test_blocks_of_features_drop_the_same_values_in_both_passes(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 64)
    matrix = sparse.random_array((200, 50), density=0.3, format="csr", dtype=np.float32, rng=0)
    identity = torch.eye(50, requires_grad=True)
    with seeded(0):
        (dropped := torch.cat(blocks.Features(matrix, 0.8).project(identity))).sum().backward()
    assert dropped.count_nonzero() == pytest.approx(0.2 * matrix.nnz, rel=0.1)
    torch.testing.assert_close(identity.grad[:, 0], dropped.sum(0))


def test_training_equals_adam_and_restores_the_best_epoch():
    ours, theirs, inputs = torch.nn.Linear(2, 1), torch.nn.Linear(2, 1), torch.eye(2)
    theirs.load_state_dict(ours.state_dict())
    scores = iter([0.1, 0.5, 0.9, 0.2, 0.3, 1.0])
    schedule = Schedule(20, 0.1, weight_decay=0.01, patience=2)
    curve = train(ours, lambda: [ours(inputs).square().sum()], lambda: next(scores), schedule)
    adam = torch.optim.Adam(theirs.parameters(), 0.1, weight_decay=0.01)
    for _ in range(3):
        adam.zero_grad()
        theirs(inputs).square().sum().backward()
        adam.step()
    assert [epoch.chosen for epoch in curve] == [False, False, True, False, False]
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
