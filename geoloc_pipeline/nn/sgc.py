"""Simplified graph convolution (Wu et al., 2019)."""

from scipy import sparse
from torch import Tensor, nn

from geoloc_pipeline.nn.appnp import Appnp


class Sgc(nn.Module):
    """Logits Â^K X W + b, for nodes x dimensions vectors X. Â^K X is computed once."""

    spread: Tensor

    def __init__(self, vectors: Tensor, adjacency: sparse.csr_array, classes: int, steps: int) -> None:
        super().__init__()
        self.register_buffer("spread", Appnp(adjacency, steps, restart=0.0)(vectors), persistent=False)
        self.linear = nn.Linear(vectors.shape[1], classes)

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x classes."""
        return self.linear(self.spread[rows])  # type: ignore[no-any-return]
