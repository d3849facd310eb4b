"""AttReg's network, as GeoSG's paper describes it (section 4.4)."""

from torch import Tensor, nn


class SequenceRegressor(nn.Module):
    """Two plain recurrent layers of 16 and 32 units with ReLU, then a linear one: (batch, steps, 3) to (batch, 2)."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.RNN(3, 16, nonlinearity="relu", batch_first=True)
        self.second = nn.RNN(16, 32, nonlinearity="relu", batch_first=True)
        self.dropout = nn.Dropout(0.1)
        self.out = nn.Linear(32, 2)

    def forward(self, steps: Tensor) -> Tensor:
        """The point that each sequence leads to."""
        point: Tensor = self.out(self.second(self.dropout(self.first(steps)[0]))[0][:, -1])
        return point
