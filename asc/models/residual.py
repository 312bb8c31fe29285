"""A residual CNN with a limited receptive field."""

from pydantic import PositiveInt, validate_call
from torch import Tensor, nn

from asc.models.layers import BandPosition, PoolOverTime, normalised_convolution


class ResidualCNN(nn.Module):
    """A strided convolution and four residual blocks.

    The last three convolutions are 1x1, so the receptive field is 99 frames and bands. Networks that see more at
    once learn the training locations instead of the scenes.

    Args:
        channels: The input's channels.
        classes: The number of logits.
        width: The channels of the first block. The others have 2, 4 and 4 times as many.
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

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.layers(features)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernels: tuple[int, int]) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *normalised_convolution(inputs, outputs, kernels[0]),
            nn.ReLU(inplace=True),
            *normalised_convolution(outputs, outputs, kernels[1]),
        )
        projection = normalised_convolution(inputs, outputs, 1) if inputs != outputs else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, features: Tensor) -> Tensor:
        return self.branch(features).add_(self.shortcut(features)).relu_()
