"""Pieces that several networks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from asc.models.convolution import SameConv2d


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Evaluation mode meanwhile. Each layer then gets its own mode back, which `train` would not do."""
    modes = {module: module.training for module in network.modules()}
    try:
        network.eval()
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def count_multiply_adds(network: Callable[[Tensor], Tensor], example: Tensor) -> int:
    """The MACs of one call, by torch's flop counter."""
    # The counter does not see into the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(example)
    return counter.get_total_flops() // 2


def set_memory_format(network: nn.Module, memory_format: torch.memory_format) -> None:
    """Of the 2-D convolutions' weights. Unlike `to`, it passes over lazy layers and those of other dimensions."""
    for weight in network.parameters():
        if not nn.parameter.is_lazy(weight) and weight.ndim == 4:
            weight.data = weight.data.to(memory_format=memory_format)


def normalised_convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    """A padded convolution and its batch normalisation, which would cancel a bias."""
    if stride == 1 and groups == 1 and kernel > 1:
        convolution: nn.Conv2d = SameConv2d(inputs, outputs, (kernel, kernel), bias=False)
    else:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class BandPosition(nn.Module):
    """Adds a channel that rises with frequency. A convolution cannot otherwise tell a rumble from a hiss."""

    def forward(self, features: Tensor) -> Tensor:
        """(batch, channels, frames, bands) to (batch, channels + 1, frames, bands)."""
        cells = features.permute(0, 2, 3, 1)
        position = torch.linspace(-1, 1, features.shape[3], dtype=features.dtype, device=features.device)
        return torch.cat([cells, position[:, None].expand_as(cells[..., :1])], -1).permute(0, 3, 1, 2)


class PoolOverTime(nn.Module):
    """Averages the bands, then adds the mean over time (for lasting sounds) and the maximum (for brief ones)."""

    def forward(self, features: Tensor) -> Tensor:
        """(batch, channels, frames, bands) to (batch, channels)."""
        frames = features.mean(3, dtype=torch.float32)
        return frames.mean(2) + frames.amax(2)
