"""A perceptron over fixed node vectors."""

from torch import Tensor, nn


class NodeMlp(nn.Module):
    """Logits over classes from nodes x dimensions vectors, through one hidden layer."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, classes: int, *, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.layers = nn.Sequential(
            nn.Linear(vectors.shape[1], width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, classes)
        )

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x classes."""
        return self.layers(self.vectors[rows])  # type: ignore[no-any-return]
