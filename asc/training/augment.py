"""Augmentations. Each takes a normalised batch, (batch, channels, frames, bands), and its soft labels."""

import torch
from pydantic import NonNegativeFloat, validate_call
from torch import Tensor, nn


class Mixup(nn.Module):
    """Blends each example with its neighbour in the shuffled batch, by its own Beta(alpha, alpha) weight."""

    @validate_call
    def __init__(self, *, alpha: NonNegativeFloat) -> None:
        super().__init__()
        self.alpha = alpha

    def forward(self, maps: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self.alpha == 0:
            return maps, labels
        alpha = torch.full((len(maps),), self.alpha, device=maps.device)
        weight = torch.distributions.Beta(alpha, alpha, validate_args=False).sample()
        partner = torch.arange(len(maps), device=maps.device).roll(1)
        return maps.lerp(maps[partner], weight[:, None, None, None]), labels.lerp(labels[partner], weight[:, None])
