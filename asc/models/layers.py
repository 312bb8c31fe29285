"""Pieces that several networks share."""

import torch
from torch import Tensor, nn

from asc.models.convolution import SameConv2d


def normalised_convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    # The batch normalisation would cancel a bias.
    if stride == groups == 1 < kernel:
        convolution: nn.Conv2d = SameConv2d(inputs, outputs, (kernel, kernel), bias=False)
    else:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class BandPosition(nn.Module):
    """Adds a channel that rises with frequency. A convolution cannot otherwise tell a rumble from a hiss."""

    def forward(self, maps: Tensor) -> Tensor:
        cells = maps.permute(0, 2, 3, 1)
        position = torch.linspace(-1, 1, maps.shape[3], dtype=maps.dtype, device=maps.device)
        return torch.cat([cells, position[:, None].expand_as(cells[..., :1])], -1).permute(0, 3, 1, 2)


class PoolOverTime(nn.Module):
    """(batch, units, frames, bands) to (batch, units). The mean hears what lasts, the maximum what is brief."""

    def forward(self, maps: Tensor) -> Tensor:
        frames = maps.mean(3, dtype=torch.float32)
        return frames.mean(2) + frames.amax(2)
