"""Which clips and groups a model has learnt from, so that they are never scored as unseen."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
import xxhash
from torch import Tensor


class TrainedOn(NamedTuple):
    """Hashes of each clip's digest and of each group's name. Neither audio nor names can be had from them."""

    clips: frozenset[int]
    groups: frozenset[int]

    @classmethod
    def of(cls, digests: Iterable[str], groups: Iterable[str]) -> "TrainedOn":
        """From the clips' digests and their groups' names."""
        return cls(frozenset(map(hashed, digests)), frozenset(map(hashed, groups)))

    @classmethod
    def read(cls, tensors: Mapping[str, Tensor]) -> "TrainedOn | None":
        """From the tensors of a model file. Files of format 1 and 2 cannot tell."""
        names = [f"trained_on/{field}" for field in cls._fields]
        if not all(name in tensors for name in names):
            return None
        return cls(*(frozenset(tensors[name].flatten().tolist()) for name in names))

    def tensors(self) -> dict[str, Tensor]:
        """What `read` takes."""
        return {
            f"trained_on/{field}": torch.tensor(sorted(keys), dtype=torch.int64)
            for field, keys in self._asdict().items()
        }


def hashed(text: str) -> int:
    """A hash of 63 bits."""
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogateescape")) >> 1


def joined_tensors(parts: Iterable[TrainedOn | None]) -> dict[str, Tensor]:
    """A model file's tensors for all that any part has trained on. There are none if one part cannot tell."""
    clips: set[int] = set()
    groups: set[int] = set()
    for one in parts:
        if one is None:
            return {}
        clips |= one.clips
        groups |= one.groups
    return TrainedOn(frozenset(clips), frozenset(groups)).tensors()
