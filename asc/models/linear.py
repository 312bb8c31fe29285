"""The head of `experiment=probe`."""

import torch
from torch import Tensor, nn


class LinearHead(nn.Module):
    """One dense layer on all the values of a clip's features, and a factor from its outputs to logits."""

    scale: Tensor

    def __init__(self, *, channels: int, frames: int, bands: int, classes: int) -> None:
        super().__init__()
        self.dense = nn.Linear(channels * frames * bands, classes)
        self.register_buffer("scale", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.scale * self.dense(features.flatten(1))
