"""Input scaling, fitted on a model's own training clips and stored with its weights."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_SMALLEST_SPREAD = 1e-6
_FLAT_BAND = 1e-3  # a band that sits on the floor in every training clip must not be blown up in other audio


class Normalisation(nn.Module):
    """Shifts and scales each band of (batch, channels, frames, bands)."""

    offset: Tensor
    spread: Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.register_buffer("offset", torch.zeros(bands))
        self.register_buffer("spread", torch.ones(bands))

    def fit(self, batches: Iterable[Tensor]) -> None:
        """Set the offset and spread from training features, each batch (batch, channels, frames, bands)."""
        offset, spread = self.statistics(batches)
        self.offset.copy_(offset)
        self.spread.copy_(spread.clamp_min(_SMALLEST_SPREAD))

    def statistics(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """The offset and the spread, each a scalar or (bands,). Subclasses define it."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        """`(features - offset) / spread`, for (batch, channels, frames, bands)."""
        return (features - self.offset).div_(self.spread)


class MinMax(Normalisation):
    """One minimum and one maximum, over all channels and bands."""

    def statistics(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """The minimum and the range, as scalars."""
        low, high = self.offset.new_tensor(torch.inf), self.offset.new_tensor(-torch.inf)
        for features in batches:
            low.clamp_max_(features.amin())
            high.clamp_min_(features.amax())
        return low, high - low


class Standardise(Normalisation):
    """Each band's mean and deviation, over all channels and frames."""

    def statistics(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation, each (bands,). A constant band gets a deviation of 1."""
        sums = torch.zeros(3, len(self.offset), dtype=torch.float64, device=self.offset.device)
        for features in batches:
            values = features.transpose(1, 2).flatten(0, 2).double()
            sums += torch.stack([torch.full_like(sums[0], len(values)), values.sum(0), values.square().sum(0)])
        mean, mean_square = sums[1:] / sums[0]
        deviation = (mean_square - mean**2).clamp_min(0).sqrt()
        return mean, torch.where(deviation > _FLAT_BAND, deviation, 1)
