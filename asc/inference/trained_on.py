"""Which clips and groups a model has learnt from, so that they are never scored as unseen."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
import xxhash
from torch import Tensor

from asc.tensors import part


class TrainedOn(NamedTuple):
    """Hashes of each clip's digest and of each group's name. Neither audio nor names can be had from them."""

    clips: frozenset[int] = frozenset()
    groups: frozenset[int] = frozenset()
    complete: bool = False  # if not, the model may know clips that are not recognised

    @classmethod
    def read(cls, tensors: Mapping[str, Tensor]) -> "TrainedOn":
        """From the tensors of a model file. Files of format 1 and 2 have no record."""
        stored = {name: tensor.flatten().tolist() for name, tensor in part(tensors, "trained_on/").items()}
        return cls(
            frozenset(stored.get("clips", [])), frozenset(stored.get("groups", [])), stored.get("complete") == [1]
        )

    @classmethod
    def joined(cls, records: Iterable["TrainedOn"]) -> "TrainedOn":
        """All that any of them has trained on."""
        clips, groups, complete = zip(*records, strict=True)
        return cls(frozenset().union(*clips), frozenset().union(*groups), all(complete))

    def tensors(self) -> dict[str, Tensor]:
        """What `read` takes."""
        values = {"clips": sorted(self.clips), "groups": sorted(self.groups), "complete": [self.complete]}
        return {f"trained_on/{name}": torch.tensor(numbers, dtype=torch.int64) for name, numbers in values.items()}


def hashed(text: str) -> int:
    """A hash of 63 bits."""
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogateescape")) >> 1
