"""Personalised-PageRank propagation (APPNP; Gasteiger, Bojchevski and Günnemann, 2019)."""

from scipy import sparse
from torch import Tensor, nn

from geoloc_pipeline.nn.sparse import SparseMatrix, normalised


class Appnp(nn.Module):
    """`steps` rounds of H <- (1 - restart) Â H + restart H0 (NGSI, eq. 12). Takes and gives nodes x width."""

    def __init__(self, adjacency: sparse.csr_array, steps: int, restart: float) -> None:
        super().__init__()
        self.graph, self.steps, self.restart = SparseMatrix(normalised(adjacency)), steps, restart

    def forward(self, start: Tensor) -> Tensor:
        """The propagated rows."""
        hidden = start
        for _ in range(self.steps):
            hidden = self.graph(hidden).lerp(start, self.restart)
        return hidden
