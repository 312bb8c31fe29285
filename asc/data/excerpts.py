"""Training on short random excerpts, for networks that pool over time and so can score whole clips."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from asc.data.batches import Batches

_LEAST_WEIGHT = 1e-3  # so that a clip of constant level is drawn from evenly


@dataclass
class ExcerptBatches:
    """Each excerpt holds a frame drawn by how far it rises above the clip's softest, so few miss a brief sound."""

    clips: Batches
    frames: int

    def __len__(self) -> int:
        return len(self.clips)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for features, targets in self.clips:
            spare = features.shape[2] - self.frames
            if spare > 0:
                level = features.permute(0, 2, 3, 1).flatten(2).mean(2, dtype=torch.float32)
                anchor = torch.multinomial(level - level.amin(1, keepdim=True) + _LEAST_WEIGHT, 1)
                start = (anchor - torch.randint_like(anchor, self.frames)).clamp(0, spare)
                features = take_frames(features, start + torch.arange(self.frames, device=features.device))
            yield features, targets


def take_frames(features: Tensor, frames: Tensor) -> Tensor:
    """Each example's own frames, (batch, n), from (batch, channels, frames, bands). Channels stay last."""
    rows = frames + features.shape[2] * torch.arange(len(features), device=features.device)[:, None]
    taken = features.permute(0, 2, 3, 1).flatten(0, 1).index_select(0, rows.flatten())
    return taken.unflatten(0, frames.shape).permute(0, 3, 1, 2)
