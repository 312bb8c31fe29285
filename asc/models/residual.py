"""Residual CNNs with a limited receptive field."""

from itertools import pairwise

from pydantic import PositiveInt, validate_call
from torch import Tensor, nn

from asc.models.layers import BandPosition, PoolOverTime, normalised_convolution

_MOST_HEAD_WEIGHTS = 6400
_FEWEST_HIDDEN = 12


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
        self.layers = _layers(channels, classes, [width, 2 * width, 4 * width], 4 * width)

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.layers(features)


class CompactCNN(nn.Module):
    """The same kind of network for phones and sensors, whose size hardly grows with the number of classes.

    Args:
        channels: The input's channels.
        classes: The number of logits.
        widths: The channels of each stage. Each stage halves the frames and the bands.
        hidden: The channels before the last layer. With many classes, fewer are used.
    """

    @validate_call
    def __init__(self, *, channels: int, classes: int, widths: list[PositiveInt], hidden: PositiveInt) -> None:
        super().__init__()
        if len(widths) < 2:
            raise ValueError("there are at least two widths")
        while hidden * classes > _MOST_HEAD_WEIGHTS and hidden > _FEWEST_HIDDEN:
            hidden = max(hidden // 2, _FEWEST_HIDDEN)
        self.layers = _layers(channels, classes, widths, hidden)

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.layers(features)


def _layers(channels: int, classes: int, widths: list[int], hidden: int) -> nn.Sequential:
    first = widths[0]
    layers = [BandPosition(), *normalised_convolution(channels + 1, first, 5, stride=2)]
    layers += [nn.MaxPool2d(2, ceil_mode=True), nn.ReLU(), _Block(first, first, (3, 3))]
    for stage, (inputs, outputs) in enumerate(pairwise(widths), 2):
        kernels = (3, 3) if stage < len(widths) else (3, 1)
        layers += [nn.MaxPool2d(2, ceil_mode=True), _Block(inputs, outputs, kernels)]
    return nn.Sequential(*layers, _Block(widths[-1], hidden, (1, 1)), PoolOverTime(), nn.Linear(hidden, classes))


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
