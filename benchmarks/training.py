"""MGFGCN's training against the same network on PyTorch Geometric's GCNConv, on the CPU or a GPU.

    python benchmarks/training.py --shape geotext
    python benchmarks/training.py --shape twitter-us --device cuda

Both sides run the same epochs and passes over dev, on random matrices of the named shape. It needs only torch,
NumPy, SciPy and PyTorch Geometric, so it runs on a bare GPU host.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from harness import print_table
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GCNConv

from geoloc_pipeline.nn.mgfgcn import Mgfgcn
from geoloc_pipeline.nn.sparse import SparseMatrix, normalised
from geoloc_pipeline.nn.training import Schedule, cross_entropy, mixed_precision, train

WIDTH, DROPOUT = 200, 0.8


class Shape(NamedTuple):
    """The sizes of a dataset's matrices."""

    accounts: int
    train: int
    dev: int
    keywords: int
    features: int
    mention_edges: int
    retweet_edges: int
    regions: int


SHAPES = {
    "geotext": Shape(3790, 2652, 380, 5120, 425_000, 16_000, 4000, 129),
    "twitter-us": Shape(450_000, 430_000, 10_000, 20_000, 180_000_000, 10_000_000, 2_200_000, 256),
}


def heavy_tailed(rng: np.random.Generator, size: int, count: int, power: float) -> np.ndarray:
    """Draws among `size` items, a few of which are drawn very often."""
    return rng.permutation(size).astype(np.int32)[
        (size * rng.random(count, np.float32) ** power).astype(np.int32) % size
    ]


def matrices(shape: Shape) -> tuple[sparse.csr_array, list[sparse.csr_array]]:
    """Features, and two graphs with hubs. Repeated draws merge, so a little fewer values are stored than drawn."""
    rng, n = np.random.default_rng(0), shape.accounts

    def drawn(columns: int, count: int, power: float) -> sparse.csr_array:
        where = np.sort(rng.integers(n, size=count, dtype=np.int32)), heavy_tailed(rng, columns, count, power)
        return sparse.csr_array((np.ones(count, np.float32), where), (n, columns))

    graphs = [sparse.triu(links + links.T, 1, "csr") for links in (drawn(n, count, 2) for count in shape[5:7])]
    return drawn(shape.keywords, shape.features, 2) / 10, [(upper + upper.T).sign() for upper in graphs]


def csr_tensor(matrix: sparse.csr_array, device: torch.device) -> Tensor:
    """A matrix as torch's own sparse tensor."""
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape, device=device)


class Peer(nn.Module):
    """MGFGCN on GCNConv, with the normalised adjacency made once and kept sparse."""

    def __init__(self, features: Tensor, graphs: list[Tensor], regions: int) -> None:
        super().__init__()
        self.features, self.graphs = features, graphs
        sizes = [features.shape[1], WIDTH] * 2
        self.convolutions = nn.ModuleList(GCNConv(size, WIDTH, normalize=False) for size in sizes)
        self.after = nn.ModuleList(nn.Sequential(nn.PReLU(), nn.BatchNorm1d(WIDTH)) for _ in sizes)
        self.gate = nn.Sequential(nn.Linear(4 * WIDTH, WIDTH), nn.PReLU(), nn.Linear(WIDTH, WIDTH), nn.Sigmoid())
        self.classifier = nn.Linear(WIDTH, regions)

    def dropped(self, x: Tensor) -> Tensor:
        """Dropout on a dense tensor, or on the stored values of a sparse one."""
        if x.layout == torch.strided:
            return functional.dropout(x, DROPOUT, self.training)
        return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), self.dropped(x.values()), x.shape)

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x regions."""
        embeddings = []
        for side, graph in enumerate(self.graphs):
            x = self.features
            for layer in (2 * side, 2 * side + 1):
                x = self.after[layer](self.convolutions[layer](self.dropped(x), graph))
            embeddings.append(x[rows])
        a, b = embeddings
        gate = self.gate(torch.cat([a, b, (a - b).abs(), a * b], dim=1))
        return self.classifier(gate * a + (1 - gate) * b)


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """Wall time, with the GPU's queue drained."""
    drain = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    drain()
    start = time.perf_counter()
    work()
    drain()
    return time.perf_counter() - start


def time_training(network: nn.Module, shape: Shape, epochs: int, every: int, *, bf16: bool) -> float:
    """Seconds for the epochs, after two to warm up."""
    device = next(network.parameters()).device
    rows, dev = torch.arange(shape.train + shape.dev, device=device).split([shape.train, shape.dev])
    truth = torch.randint(shape.regions, (shape.train,), device=device)

    def run(work: Callable[..., Tensor], *arguments: object) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, torch.is_autocast_enabled(device.type) and bf16):
            return work(*arguments)

    def fit(epochs: int) -> None:
        train(
            network,
            lambda: (run(cross_entropy, network, batch, truth) for batch in [rows]),
            lambda: run(network, dev).max().item(),
            Schedule(epochs, 0.001, check_every=every),
            bf16_on_cpu=True,
        )

    fit(2)
    return seconds(lambda: fit(epochs), device)


def kernels(features: sparse.csr_array, graph: sparse.csr_array, device: torch.device) -> None:
    """The hot kernels beside the machine's own limits: a large copy, and a large matrix product."""

    def best(work: Callable[[], object]) -> float:
        return min(seconds(work, device) for _ in range(5))

    with mixed_precision(device, on_cpu=True), torch.no_grad():
        dtype = (torch.ones(1, 1, device=device) @ torch.ones(1, 1, device=device)).dtype
        size = 8192 if device.type == "cuda" else 2048
        square, source = torch.randn(size, size, dtype=dtype, device=device), torch.ones(2**27, device=device)
        target = torch.empty_like(source)
        copy, peak = 2 * source.nbytes / best(lambda: target.copy_(source)), 2 * size**3 / best(lambda: square @ square)
        rows = [["copy", f"{copy / 1e9:,.0f} GB/s", ""], [f"square product, {dtype}", f"{peak / 1e9:,.0f} GFLOP/s", ""]]
        for name, matrix in {"features x weights": features, "graph x embeddings": normalised(graph)}.items():
            product, dense = (
                SparseMatrix(matrix).to(device),
                torch.randn(matrix.shape[1], WIDTH, dtype=dtype, device=device),
            )
            rate = (matrix.nnz + matrix.shape[0]) * WIDTH * dtype.itemsize / best(lambda: product(dense))  # noqa: B023
            rows.append([name, f"{rate / 1e9:,.0f} GB/s of rows gathered", f"{rate / copy:.0%} of the copy"])
        wide = torch.randn(min(graph.shape[0], 2**16), 4 * WIDTH, dtype=dtype, device=device)
        weights = torch.randn(4 * WIDTH, WIDTH, dtype=dtype, device=device)
        rate = 2 * wide.numel() * WIDTH / best(lambda: wide @ weights)
        rows.append(
            ["the gate's first layer", f"{rate / 1e9:,.0f} GFLOP/s", f"{rate / peak:.0%} of the square product"]
        )
    fresh = 2**31 / seconds(lambda: np.ones(2**31, np.uint8), device)
    rows.append(["filling memory that the process has not used yet", f"{fresh / 1e9:,.1f} GB/s", ""])
    print_table(["kernel", "rate", "against the limit"], rows)


def main() -> None:
    """Time ours, and the peer in each form that runs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="geotext")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--peer-epochs", type=int, default=20)
    parser.add_argument("--check-every", type=int, default=1, help="epochs between passes over dev")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    shape, device = SHAPES[options.shape], options.device
    features, graphs = matrices(shape)
    print(f"{options.shape}: {features.nnz:,} feature values; {[graph.nnz // 2 for graph in graphs]} edges\n")

    start = time.perf_counter()
    network = Mgfgcn(features, graphs, shape.regions).to(device)
    print(f"Building our network and moving it to {device}: {time.perf_counter() - start:.1f} s\n")
    ours = time_training(network, shape, options.epochs, options.check_every, bf16=True) / options.epochs
    rows = [["geoloc", options.epochs, ours * options.epochs, 1000 * ours, 1.0]]
    del network
    tensors = [csr_tensor(matrix, device) for matrix in (features, *map(normalised, graphs))]
    for dense, bf16 in ((True, False), (True, True), (False, False), (False, True)):
        name = f"PyTorch Geometric, {'dense' if dense else 'sparse'} features, {'bf16' if bf16 else 'fp32'}"
        try:
            x, *adjacencies = (matrix.to(torch.bfloat16 if bf16 else torch.float32) for matrix in tensors)
            peer = Peer(x.to_dense() if dense else x, adjacencies, shape.regions).to(device)
            each = time_training(peer, shape, options.peer_epochs, options.check_every, bf16=bf16) / options.peer_epochs
            rows.append([name, options.peer_epochs, each * options.peer_epochs, 1000 * each, each / ours])
        except (RuntimeError, NotImplementedError) as error:
            rows.append([name, f"does not run: {str(error).splitlines()[0][:60]}", "", "", ""])
        x = peer = None
    print_table(["build", "epochs", "seconds", "ms an epoch", "times ours"], rows)
    kernels(features, graphs[0], device)


if __name__ == "__main__":
    main()
