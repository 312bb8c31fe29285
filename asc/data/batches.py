"""Batches of windows, gathered from cached features with a few tensor operations and no per-clip Python."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from asc.features.cache import FeatureStore

_SPARE_GPU_BYTES = 4e9  # beside the features, for the network and its activations
_BYTES_PER_COPY = 2**27


class FeatureTable:
    """A corpus's features in one channel mode: on the GPU where they fit, otherwise memory-mapped."""

    def __init__(self, store: FeatureStore, rows: np.ndarray, device: torch.device) -> None:
        self.device = device
        self.frames, self.bands, self.channels = store.shape
        with warnings.catch_warnings(action="ignore"):  # torch warns that it cannot write to the file
            features = torch.from_numpy(store.open())
        if device.type == "cuda" and _fits(len(rows) * store.row_bytes, device):
            features, rows = _copy_rows(features, rows, device), np.arange(len(rows))
        self._frames = features.flatten(0, 1)
        self.first_frames = torch.from_numpy(rows * self.frames).to(features.device)

    @classmethod
    def of(cls, store: FeatureStore, digests: Sequence[str], device: torch.device) -> Self:
        """The features of the audio with these digests."""
        with store.locked():  # read anew: the cache may have been rebuilt meanwhile
            return cls(store, store.rows_of(digests), device)

    def gather(self, first_frames: Tensor, length: int) -> Tensor:
        """The windows that start at these frames, as (windows, channels, length, bands), channels last."""
        frames = first_frames[:, None] + torch.arange(length, device=first_frames.device)
        windows = self._frames.index_select(0, frames.flatten()).unflatten(0, frames.shape)
        return windows.to(self.device, non_blocking=True).permute(0, 3, 1, 2)


class Examples(NamedTuple):
    """Clips or excerpts to train on. An epoch has as many windows as it would have for this many `clips`."""

    table: FeatureTable
    first_frames: Tensor
    targets: Tensor
    clips: int


@dataclass
class Batches:
    """Windows with their class numbers. With `shuffle`, torch's generator sets each pass's order.

    Several processes each take a share of every batch, so the recipe's batch size stays what it is.
    """

    table: FeatureTable
    first_frames: Tensor
    length: int
    targets: Tensor
    batch_size: int
    shuffle: bool = False
    rank: int = 0
    processes: int = 1
    most: int | None = None  # windows in a pass; by default all

    def __len__(self) -> int:
        return -(-len(self.targets[: self.most]) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        order = torch.randperm(len(self.targets)) if self.shuffle else torch.arange(len(self.targets))
        order = order[: self.most]
        first_frames = self.first_frames[order.to(self.first_frames.device)]
        targets = self.targets[order].to(self.table.device)
        for first in range(0, len(order), self.batch_size):
            end = min(first + self.batch_size, len(order))
            batch = slice(min(first + self.rank, end - 1), end, self.processes)  # no process may go without
            yield self.table.gather(first_frames[batch], self.length), targets[batch]


def _fits(n_bytes: int, device: torch.device) -> bool:
    torch.cuda.empty_cache()
    free = torch.cuda.mem_get_info(device)[0]
    return n_bytes < min(free / 2, free - _SPARE_GPU_BYTES)


def _copy_rows(features: Tensor, rows: np.ndarray, device: torch.device) -> Tensor:
    copy = torch.empty((len(rows), *features.shape[1:]), dtype=features.dtype, device=device)
    step = max(1, _BYTES_PER_COPY // features[0].nbytes)
    for first in range(0, len(rows), step):
        copy[first : first + step] = features.index_select(0, torch.from_numpy(rows[first : first + step]))
    return copy
