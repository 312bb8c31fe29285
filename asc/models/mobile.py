"""A small network of inverted residual blocks, for phones and sensors."""

from functools import partial

from pydantic import PositiveInt, validate_call
from torch import Tensor, nn

from asc.models.layers import BandPosition, PoolOverTime, normalised_convolution

_MOST_HEAD_WEIGHTS = 7000  # with many classes the last layers narrow, so that the whole keeps its size
_FEWEST_HIDDEN = 12


class MobileCNN(nn.Module):
    """Two strided convolutions, then inverted residual blocks.

    Args:
        channels: The input's channels.
        classes: The number of logits.
        widths: The output channels of each stage, at least two. Each stage halves the frames and the bands.
        expansion: The factor by which a block widens its input.
        hidden: The channels before the last layer. With many classes, fewer are used.
        fused: A block widens with one full 3x3 convolution (Tan and Le, 2021), and has no depthwise one. With so few
            channels that is faster, and it loses less in int8.
    """

    @validate_call
    def __init__(
        self,
        *,
        channels: int,
        classes: int,
        widths: list[PositiveInt],
        expansion: PositiveInt,
        hidden: PositiveInt,
        fused: bool = False,
    ) -> None:
        super().__init__()
        if len(widths) < 2:
            raise ValueError("there are at least two widths")
        stem, width, *later = widths
        layers = [BandPosition(), *_activated(channels + 1, stem, 3, 2), *_activated(stem, width, 3, 2)]
        block = partial(_InvertedBlock, expansion=expansion, fused=fused)
        layers.append(block(width, width, stride=1))
        for wider in later:
            layers += [block(width, wider, stride=2), block(wider, wider, stride=1)]
            width = wider
        hidden = min(hidden, max(_MOST_HEAD_WEIGHTS // (width + classes), _FEWEST_HIDDEN))
        self.layers = nn.Sequential(*layers, *_activated(width, hidden, 1), PoolOverTime(), nn.Linear(hidden, classes))

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.layers(features)


class _InvertedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int, fused: bool) -> None:
        super().__init__()
        wide = expansion * inputs
        self.residual = stride == 1
        if fused:
            widening = _activated(inputs, wide, 3, stride)
        else:
            widening = [*_activated(inputs, wide, 1), *_activated(wide, wide, 3, stride, groups=wide)]
        self.branch = nn.Sequential(*widening, *normalised_convolution(wide, outputs, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.branch(features).add_(features) if self.residual else self.branch(features)


def _activated(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [*normalised_convolution(inputs, outputs, kernel, stride, groups), nn.ReLU(inplace=True)]
