"""The MGFGCN network: a GCN on each graph, a gate between them, and a classifier."""

from collections.abc import Callable, Sequence

import torch
from scipy import sparse
from torch import Tensor, nn

from geoloc_pipeline.nn.prelu import PRelu
from geoloc_pipeline.nn.sparse import SparseMatrix, keep_mask, normalised

BLOCK_ROWS = 16_384
ACTIVATIONS = {"prelu": PRelu, "relu": nn.ReLU, "elu": nn.ELU, "gelu": nn.GELU}


class GraphConvolution(nn.Module):
    """Â X W + b (eq. 7), for nodes x inputs X, dense or sparse. Gives nodes x outputs."""

    def __init__(self, graph: SparseMatrix, inputs: int, outputs: int) -> None:
        super().__init__()
        self.graph = graph
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, projected: Tensor) -> Tensor:
        """Takes X W, which the caller forms, as X may be sparse."""
        spread: Tensor = self.graph(projected)
        return spread + self.bias.to(spread.dtype)


class Gcn(nn.Module):
    """Two layers (eq. 8), each dropout, convolution, activation and batch normalisation. Gives nodes x width."""

    def __init__(self, adjacency: sparse.csr_array, inputs: int, width: int, dropout: float, activation: str) -> None:
        super().__init__()
        graph, self.dropout = SparseMatrix(normalised(adjacency)), dropout
        self.first, self.second = GraphConvolution(graph, inputs, width), GraphConvolution(graph, width, width)
        self.after = nn.ModuleList(nn.Sequential(ACTIVATIONS[activation](), nn.BatchNorm1d(width)) for _ in range(2))

    def forward(self, features: SparseMatrix) -> Tensor:
        """The features drop their own stored values."""
        hidden = self.after[0](self.first(features(self.first.weight)))
        weight: Tensor = self.second.weight
        if self.training and self.dropout:
            # Bytes convert much faster than booleans do, and scaling the weights is less work than scaling the rows.
            hidden = hidden * keep_mask(hidden, self.dropout).view(torch.uint8).to(hidden.dtype)
            weight = weight / (1 - self.dropout)
        return self.after[1](self.second(hidden @ weight))  # type: ignore[no-any-return]


class Gate(nn.Module):
    """G * a + (1 - G) * b for two rows x width inputs (eq. 9 to 11).

    `structure` draws G from a, b and the `terms` (their difference and product) through two layers; `basic` from a and
    b through one; `attention` gives each row one weight, by a softmax over a score of each side; `none` is the mean.
    """

    def __init__(self, width: int, kind: str, terms: Sequence[str], activation: str) -> None:
        super().__init__()
        self.kind, self.terms = kind, terms if kind == "structure" else ()
        inputs = width * (2 + len(self.terms))
        builders: dict[str, Callable[[], nn.Module]] = {
            "structure": lambda: nn.Sequential(
                nn.Linear(inputs, width), ACTIVATIONS[activation](), nn.Linear(width, width)
            ),
            "basic": lambda: nn.Linear(inputs, width),
            "attention": lambda: nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False)),
            "none": nn.Identity,
        }
        self.layers = builders[kind]()

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        """The fused rows."""
        if self.kind == "none":
            return (a + b) / 2
        difference = a - b
        if self.kind == "attention":
            logits = self.layers(a) - self.layers(b)
        else:
            more = [difference.abs() if term == "difference" else a * b for term in self.terms]
            logits = self.layers(torch.cat([a, b, *more], dim=1))
        return b + torch.sigmoid(logits) * difference


class Mgfgcn(nn.Module):
    """Logits over regions (eq. 12), from accounts x keywords features and one or two graphs."""

    def __init__(
        self,
        features: sparse.csr_array,
        graphs: Sequence[sparse.csr_array],
        regions: int,
        *,
        width: int = 200,
        dropout: float = 0.8,
        activation: str = "prelu",
        gate: str = "structure",
        gate_terms: Sequence[str] = ("difference", "product"),
    ) -> None:
        super().__init__()
        self.features = SparseMatrix(features, dropout)
        self.gcns = nn.ModuleList(Gcn(graph, features.shape[1], width, dropout, activation) for graph in graphs)
        self.gate = Gate(width, gate, gate_terms, activation) if len(graphs) == 2 else nn.Identity()
        self.classifier = nn.Linear(width, regions)

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x regions. The gate and the classifier see only these rows."""
        embeddings = [gcn(self.features).index_select(0, rows) for gcn in self.gcns]
        if rows.is_cuda or len(rows) <= BLOCK_ROWS:
            return self._classify(*embeddings)
        from torch.utils.checkpoint import checkpoint

        # Block by block, and again in the backward pass: the gate's tensors would otherwise be half of all memory.
        blocks = zip(*(embedding.split(BLOCK_ROWS) for embedding in embeddings), strict=True)
        return torch.cat([checkpoint(self._classify, *block, use_reentrant=False) for block in blocks])

    def _classify(self, *embeddings: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.gate(*embeddings))
        return logits
