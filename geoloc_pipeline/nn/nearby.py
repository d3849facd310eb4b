"""Answering with the place that the home is likeliest to be near, which need not be the likeliest class."""

from torch import Tensor, nn

OWN_WEIGHT = 0.05
"""Among places that are about as likely to be near, the likeliest class wins."""


class NearbyScores(nn.Module):
    """Wraps a classifier. In training it gives the logits; otherwise, for each class, the chance of a home near it.

    near[i, j] is the share of the homes of class i that lie near the centre of class j.
    """

    near: Tensor

    def __init__(self, network: nn.Module, near: Tensor) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("near", near)

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x classes."""
        logits: Tensor = self.network(rows)
        if self.training:
            return logits
        chances = logits.float().softmax(dim=1)
        return chances @ self.near + OWN_WEIGHT * chances
