"""The two VGG-style networks of Yang et al."""

from typing import Annotated

from pydantic import AfterValidator, PositiveInt, validate_call
from torch import Tensor, nn

from asc.models.layers import normalised_convolution


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("it should be odd")
    return size


OddSize = Annotated[PositiveInt, AfterValidator(_odd)]


class YangCNN(nn.Module):
    """Pairs of convolutions with max pooling between them, global average pooling and two dense layers.

    Args:
        channels: The input's channels.
        classes: The number of logits.
        cropping: Whether the inputs are crops, not full clips.
        widths: The output channels of each pair.
        pools: The size of the max pooling after each pair but the last.
        hidden: The dimensions of the first dense layer.
        full_kernel, crop_kernel: The first pair's kernel size, for full clips and for crops. The others are 3x3.
    """

    @validate_call
    def __init__(
        self,
        *,
        channels: int,
        classes: int,
        cropping: bool,
        widths: list[PositiveInt],
        pools: list[PositiveInt],
        hidden: PositiveInt,
        full_kernel: OddSize,
        crop_kernel: OddSize,
    ) -> None:
        super().__init__()
        if len(pools) != len(widths) - 1:
            raise ValueError("there is one pool between each two widths")
        kernel = crop_kernel if cropping else full_kernel
        layers: list[nn.Module] = []
        for width, pool in zip(widths, [*pools, 1], strict=True):
            layers += [*normalised_convolution(channels, width, kernel), nn.ReLU(inplace=True)]
            layers += normalised_convolution(width, width, kernel)
            # Pooling commutes with the ReLU; doing it first leaves the ReLU a fraction of the work.
            layers += [nn.MaxPool2d(pool), nn.ReLU()] if pool > 1 else [nn.ReLU(inplace=True)]
            channels, kernel = width, 3
        self.body = nn.Sequential(*layers)
        self.head = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.head(self.body(features).mean((2, 3)))
