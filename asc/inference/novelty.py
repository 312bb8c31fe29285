"""Telling audio that is unlike the training audio, by its nearest training embeddings (Sun et al., 2022).

A clip's novelty is its mean distance to the three nearest, divided by the distance within which 95% of held-out
clips lie. Above 1 it counts as unknown.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from asc.errors import AscError
from asc.tensors import part

_NEIGHBOURS = 3
_KNOWN_SHARE = 0.95


class NoveltyDetector(NamedTuple):
    """Embeddings of training clips, (clips, dimensions), each of length 1, and the distance at which novelty is 1."""

    references: Tensor
    threshold: float

    def novelty(self, embeddings: Tensor) -> Tensor:
        """(clips, dimensions), each of length 1, to (clips,)."""
        if embeddings.shape[1] != self.references.shape[1]:
            raise AscError("The training embeddings in this model file do not fit its network.")
        return _distances(embeddings @ self.references.T) / self.threshold

    @classmethod
    def read(cls, model: str, tensors: Mapping[str, Tensor], device: torch.device) -> "NoveltyDetector | None":
        """One model's, from the tensors of a model file, if it has one."""
        stored = part(tensors, f"novelty/{model}/")
        if stored.keys() != {"references", "threshold"}:
            return None
        return cls(F.normalize(stored["references"].to(device).float(), dim=1), float(stored["threshold"]))


def fit_detector(model: str, training: Tensor, groups: Tensor, held_out: Tensor | None) -> dict[str, Tensor]:
    """The tensors of a model file that `NoveltyDetector.read` takes. None if there are too few groups.

    Args:
        training: Embeddings, (clips, dimensions), each of length 1.
        groups: A number for each training clip.
        held_out: Embeddings of other groups. Without them, each training clip is compared with the other groups.
    """
    rounded = (127 * F.normalize(training, p=torch.inf, dim=1)).round().to(torch.int8)  # a quarter of the size
    references = F.normalize(rounded.float(), dim=1)
    if held_out is None:
        distances = _distances((training @ references.T).masked_fill(groups[:, None] == groups, -torch.inf))
    else:
        distances = _distances(held_out @ references.T)
    distances = distances[distances.isfinite()]
    if not len(distances):
        return {}
    threshold = distances.quantile(_KNOWN_SHARE, interpolation="higher").clamp_min(1e-3)
    return {f"novelty/{model}/references": rounded, f"novelty/{model}/threshold": threshold}


def _distances(cosines: Tensor) -> Tensor:
    nearest = cosines.topk(min(_NEIGHBOURS, cosines.shape[1]), dim=1).values
    return (2 - 2 * nearest).clamp_min(0).sqrt().mean(1)
