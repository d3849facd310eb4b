"""Needs only torch, NumPy, SciPy and safetensors: on a bare GPU host, run it with `pytest --noconftest`."""

import numpy as np
import pytest
import torch
from safetensors.torch import load, save
from scipy import sparse
from torch.nn import functional

from geoloc_pipeline.nn.appnp import Appnp
from geoloc_pipeline.nn.mgfgcn import Mgfgcn
from geoloc_pipeline.nn.ngsi import Ngsi, class_evidence
from geoloc_pipeline.nn.ranker import Ranker
from geoloc_pipeline.nn.sparse import SparseMatrix
from geoloc_pipeline.nn.training import Schedule, seeded, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

NODES, CLASSES, TRAIN = 2000, 8, 1500
RNG = np.random.default_rng(0)
LABELS = RNG.integers(CLASSES, size=NODES)
ALIKE = LABELS[:, None] == LABELS
UPPER = np.triu(RNG.random((NODES, NODES)) < np.where(ALIKE, 0.012, 0.001), 1).astype(np.float32)
GRAPH = sparse.csr_array(UPPER + UPPER.T)
CHANCE = np.where(np.arange(160) % CLASSES == LABELS[:, None], 0.12, 0.04)
FEATURES = sparse.csr_array((RNG.random(CHANCE.shape) < CHANCE).astype(np.float32))
EVIDENCE = (RNG.normal(size=(NODES, CLASSES, 6)) + np.eye(CLASSES)[LABELS, :, None]).astype(np.float32)


def classifier(network, device):
    rows, truth = torch.arange(NODES, device=device), torch.tensor(LABELS[:TRAIN], device=device)
    network = network.to(device)
    return network, lambda: functional.cross_entropy(network(rows[:TRAIN]), truth), lambda: network(rows).softmax(1)


def mgfgcn(device, dropout=0.0):
    return classifier(Mgfgcn(FEATURES, [GRAPH, GRAPH * 0], CLASSES, width=32, dropout=dropout), device)


def ngsi(device):
    spread, classes = Appnp(GRAPH, 3, 0.2).to(device), torch.tensor(LABELS[:TRAIN], device=device)
    evidence = class_evidence(spread, torch.arange(TRAIN, device=device), classes, (NODES, CLASSES))
    vectors = spread(torch.tensor(FEATURES.toarray(), device=device))
    return classifier(Ngsi(vectors, evidence, torch.eye(CLASSES), 0.0), device)


def ranker(device):
    network = Ranker(6, 1, 16, 2).to(device)
    evidence, likely = torch.tensor(EVIDENCE, device=device), torch.eye(CLASSES + 1, device=device)[LABELS[:TRAIN]]
    standard = network.standardise(evidence, torch.arange(TRAIN, device=device))[None, :TRAIN]
    return network, lambda: network.loss(standard, likely, likely), lambda: torch.tensor(network.weigh(EVIDENCE))


def trained(build, device, epochs=30, **options):
    with seeded(0):
        network, loss, predict = build(device, **options)
        curve = train(network, lambda: (loss() for _ in range(1)), None, Schedule(epochs, 0.01))
    with torch.no_grad():
        return network, predict().cpu(), curve


def accuracy(probabilities):
    return (probabilities.argmax(1).numpy() == LABELS)[TRAIN:].mean()


@pytest.mark.parametrize("build", [mgfgcn, ngsi, ranker])
def test_training_in_mixed_precision_agrees_with_the_cpu(build):
    (_, on_cpu, cpu_curve), (_, on_gpu, gpu_curve) = trained(build, "cpu"), trained(build, "cuda")
    assert accuracy(on_cpu) > 0.6
    assert accuracy(on_gpu) == pytest.approx(accuracy(on_cpu), abs=0.02)
    assert (on_cpu - on_gpu).abs().mean() < 0.01
    assert [e.loss for e in gpu_curve] == pytest.approx([e.loss for e in cpu_curve], abs=0.03)


@pytest.mark.parametrize("build", [mgfgcn, ngsi, ranker])
@pytest.mark.parametrize(("source", "target"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_model_trained_on_one_device_loads_on_the_other(build, source, target):
    network, expected, _ = trained(build, source)
    other, _, predict = build(target)
    other.load_state_dict(load(save({name: value.cpu() for name, value in network.state_dict().items()})))
    other.eval()
    with torch.no_grad():
        torch.testing.assert_close(predict().cpu(), expected, atol=1e-3, rtol=0)


def test_dropout_learns_as_well_as_on_the_cpu():
    on_cpu, on_gpu = (accuracy(trained(mgfgcn, device, 80, dropout=0.5)[1]) for device in ("cpu", "cuda"))
    assert on_gpu == pytest.approx(on_cpu, abs=0.04)


def test_the_backward_pass_drops_the_same_values():
    identity = torch.eye(FEATURES.shape[1], device="cuda", requires_grad=True)
    dropped = SparseMatrix(FEATURES, 0.8).cuda()(identity)
    dropped.sum().backward()
    assert (dropped > 0).sum().item() == pytest.approx(0.2 * FEATURES.nnz, rel=0.1)
    torch.testing.assert_close(identity.grad[:, 0], dropped.sum(0))
