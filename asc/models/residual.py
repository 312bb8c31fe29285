"""A residual CNN with a limited receptive field."""

from pydantic import PositiveInt, validate_call
from torch import Tensor, nn

from asc.models.layers import BandPosition, PoolOverTime, normalised_convolution


class ResidualCNN(nn.Module):
    """(batch, channels, frames, bands) to logits.

    The last three convolutions are 1x1, so a unit sees 99 frames and bands at most. Networks that see more at
    once learn the training locations instead of the scenes.
    """

    @validate_call
    def __init__(self, *, channels: int, classes: int, width: PositiveInt) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            BandPosition(),
            *normalised_convolution(channels + 1, width, 5, stride=2),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ReLU(),
            _Block(width, width, (3, 3)),
            nn.MaxPool2d(2, ceil_mode=True),
            _Block(width, 2 * width, (3, 3)),
            nn.MaxPool2d(2, ceil_mode=True),
            _Block(2 * width, 4 * width, (3, 1)),
            _Block(4 * width, 4 * width, (1, 1)),
            PoolOverTime(),
            nn.Linear(4 * width, classes),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers(maps)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernels: tuple[int, int]) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *normalised_convolution(inputs, outputs, kernels[0]),
            nn.ReLU(inplace=True),
            *normalised_convolution(outputs, outputs, kernels[1]),
        )
        self.shortcut = nn.Sequential(*normalised_convolution(inputs, outputs, 1) if inputs != outputs else [])

    def forward(self, maps: Tensor) -> Tensor:
        return self.branch(maps).add_(self.shortcut(maps)).relu_()
