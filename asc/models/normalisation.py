"""Input scaling, fitted on a model's own training clips and stored with its weights."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_SMALLEST_SPREAD = 1e-6
_FLAT_BAND = 1e-3  # a band that sits on the floor in every training clip must not be blown up in other audio
_DEVIATION_FLOOR = 0.05  # of the mean deviation in a block, for the same reason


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
        mean, deviation = _moments(features.transpose(1, 2).flatten(0, 2) for features in batches)
        return mean, torch.where(deviation > _FLAT_BAND, deviation, 1)


class UnitBlocks(Normalisation):
    """For embeddings: each dimension of each channel is standardised, and each encoder's block gets the same length.

    So every encoder counts alike, whatever its size, and no odd clip outweighs the others.
    """

    def __init__(self, *, channels: int, bands: int, blocks: list[int]) -> None:
        super().__init__(bands)
        self.blocks = blocks
        self.offset, self.spread = torch.zeros(channels, 1, bands), torch.ones(channels, 1, bands)

    def statistics(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation, each (channels, 1, bands)."""
        mean, deviation = _moments(features.transpose(1, 2).flatten(0, 1)[:, :, None] for features in batches)
        spreads = [block + _DEVIATION_FLOOR * block.mean() for block in deviation.split(self.blocks, -1)]
        return mean, torch.cat(spreads, -1)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, channels, frames, bands), in which each clip has the length 1."""
        blocks = super().forward(features).split(self.blocks, -1)
        units = [nn.functional.normalize(block, dim=(1, 2, 3)) for block in blocks]  # type: ignore[arg-type]
        return torch.cat(units, -1) / len(blocks) ** 0.5


def _moments(batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation over the first axis of all batches."""
    count, total, squares = 0, torch.zeros(()), torch.zeros(())
    for values in (batch.double() for batch in batches):
        count, total, squares = count + len(values), total + values.sum(0), squares + values.square().sum(0)
    mean = total / count
    return mean, (squares / count - mean**2).clamp_min(0).sqrt()
