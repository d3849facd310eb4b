"""The highway GCN of Rahimi, Cohn and Baldwin (2018)."""

import torch
from scipy import sparse
from torch import Tensor, nn

from geoloc_pipeline.nn.sparse import SparseMatrix, keep_mask, normalised

GATE_BIAS = -1.0
"""Gates start nearer shut than open, so that a deep stack starts as a shallow one."""


class HighwayLayer(nn.Module):
    """T * tanh(Â H W + b) + (1 - T) * H, with the gate T = sigmoid(H V + c). Takes and gives nodes x width."""

    def __init__(self, graph: SparseMatrix, width: int) -> None:
        super().__init__()
        self.graph, self.linear, self.gate = graph, nn.Linear(width, width), nn.Linear(width, width)
        nn.init.constant_(self.gate.bias, GATE_BIAS)

    def forward(self, hidden: Tensor) -> Tensor:
        """The gated rows."""
        gate = torch.sigmoid(self.gate(hidden))
        return hidden + gate * (torch.tanh(self.linear(self.graph(hidden))) - hidden)


class HighwayGcn(nn.Module):
    """Logits over classes: a dense layer, `layers` gated convolutions, and a convolution to the classes.

    `features` is any sparse accounts x inputs matrix: rows of the adjacency, or TF-IDF.
    """

    def __init__(
        self,
        features: sparse.csr_array,
        adjacency: sparse.csr_array,
        classes: int,
        *,
        width: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.features, self.dropout = SparseMatrix(features, dropout), dropout
        self.graph = SparseMatrix(normalised(adjacency))
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(features.shape[1], width)))
        self.layers = nn.Sequential(*(HighwayLayer(self.graph, width) for _ in range(layers)))
        self.classifier = nn.Linear(width, classes)

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x classes."""
        hidden = torch.tanh(self.features(self.weight))
        if self.training and self.dropout:
            hidden = hidden * keep_mask(hidden, self.dropout) / (1 - self.dropout)
        return self.classifier(self.graph(self.layers(hidden)).index_select(0, rows))  # type: ignore[no-any-return]
