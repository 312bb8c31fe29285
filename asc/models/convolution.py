"""A convolution that trains faster on CPUs without AVX-512."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.grad import conv2d_input, conv2d_weight

_SLOW_CHANNELS_LAST_GRADIENT = torch.backends.cpu.get_cpu_capability() == "AVX2"


class SameConv2d(nn.Conv2d):
    """Keeps the size, and has no bias, which the batch normalisation after it would cancel."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        plain_cpu = maps.device.type == "cpu" and not torch.is_autocast_enabled("cpu")
        if self.training and plain_cpu and _SLOW_CHANNELS_LAST_GRADIENT and self._repays_copies(maps):
            return _ChannelsFirstWeightGradient.apply(maps, self.weight, self.padding)
        return super().forward(maps)

    def _repays_copies(self, maps: Tensor) -> bool:
        return 32 <= self.in_channels <= 64 and maps.shape[2] * maps.shape[3] >= 4096


class _ChannelsFirstWeightGradient(torch.autograd.Function):
    """With AVX2, oneDNN's weight gradient is up to 1.6 times as fast channels-first, copies included."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, padding: tuple[int, int]) -> Tensor:
        context.save_for_backward(maps, weight)
        context.padding = padding
        return nn.functional.conv2d(maps, weight, padding=padding)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Any, ...]:
        maps, weight = context.saved_tensors
        pieces = zip(maps.split(4), upstream.split(4), strict=True)  # small enough for the copies to stay in cache
        gradient = sum(
            conv2d_weight(inputs.contiguous(), weight.shape, outputs.contiguous(), padding=context.padding)
            for inputs, outputs in pieces
        )
        return conv2d_input(maps.shape, weight, upstream, padding=context.padding), gradient, None
