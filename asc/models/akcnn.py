"""The asymmetric-kernel CNN of Wang et al."""

import math
import re

import torch
from pydantic import PositiveInt, validate_call
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize

from asc.models.convolution import SameConv2d


class AKCNN(nn.Module):
    """The asymmetric-kernel CNN: convolutions with max pooling, then one dense layer.

    Args:
        channels, frames, bands: The shape of one input segment.
        classes: The number of logits.
        kernel: Frequency by time, as the paper writes it, such as "5x7".
        weight_norm: Whether every layer has weight normalisation.
        widths: The output channels of each convolution.
        pool: The size of the max pooling after each convolution, on both axes.
    """

    @validate_call
    def __init__(
        self,
        *,
        channels: int,
        frames: int,
        bands: int,
        classes: int,
        kernel: str,
        weight_norm: bool,
        widths: list[PositiveInt],
        pool: PositiveInt,
    ) -> None:
        super().__init__()
        if not (sizes := re.fullmatch(r"([12]?[13579])x([12]?[13579])", kernel)):
            raise ValueError(f"network.kernel={kernel} should be two odd sizes, frequency by time, such as 5x7")
        in_frequency, in_time = map(int, sizes.groups())
        layers: list[nn.Module] = []
        for width in widths:
            layers.append(SameConv2d(channels, width, (in_time, in_frequency), bias=True))
            # Padded like TensorFlow's pools; rounding down would leave the top mel bands without effect.
            padding = ((-frames % pool + 1) // 2, (-bands % pool + 1) // 2)
            layers += [nn.MaxPool2d(pool, padding=padding), nn.ReLU()]  # the two commute; this order is cheaper
            channels, frames, bands = width, math.ceil(frames / pool), math.ceil(bands / pool)
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * frames * bands, classes))
        for layer in self.layers:
            if weight_norm and isinstance(layer, nn.Conv2d | nn.Linear):
                parametrizations.weight_norm(layer)

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.layers(features)

    @torch.no_grad()
    def initialise_gains(self, features: Tensor) -> None:
        """Salimans and Kingma's initialisation: on this batch, each output channel gets mean 0 and deviation 1."""
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d | nn.Linear) and parametrize.is_parametrized(layer):
                gain, direction = layer.parametrizations.weight.parameters()  # type: ignore[union-attr]
                assert layer.bias is not None
                direction.normal_(0, 0.05)
                gain.fill_(1)
                layer.bias.zero_()
                deviation, mean = torch.std_mean(layer(features).transpose(0, 1).flatten(1), 1, correction=0)
                deviation = torch.where(deviation > 1e-6, deviation, 1)
                gain /= deviation.view_as(gain)
                layer.bias.copy_(-mean / deviation)
            features = layer(features)
