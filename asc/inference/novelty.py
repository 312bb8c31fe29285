"""Telling audio that is unlike the training audio, by the distance to its nearest training clips.

A clip's novelty is its mean distance to the three nearest, divided by the distance within which 95% of the training
clips lie when their own group is held out. Above 1 it counts as unknown.

The distances are between summaries of the features, not between a trained network's embeddings. A network draws its
own training clips together, so that half of all other clips of the same scenes would seem unknown.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from asc.errors import AscError
from asc.tensors import part

NEIGHBOURS = 3
_KNOWN_SHARE = 0.95
_BANDS = 32
_STEPS_PER_DEVIATION = 16  # the references are stored as bytes


class NoveltyDetector(NamedTuple):
    """Summaries of training clips, and the distance at which novelty is 1."""

    offset: Tensor  # (dimensions,)
    step: Tensor  # (dimensions,)
    references: Tensor  # (clips, dimensions), in steps from the offset
    threshold: Tensor

    def novelty(self, summaries: Tensor) -> Tensor:
        """What `summarise` gives, (batch, dimensions), to (batch,)."""
        try:
            steps = (summaries - self.offset) / self.step
            return _nearest(torch.cdist(steps, self.references)) / self.threshold
        except RuntimeError as error:
            raise AscError(f"The training summaries in this model file do not fit its features: {error}") from error

    @classmethod
    def read(cls, model: str, tensors: Mapping[str, Tensor], device: torch.device) -> "NoveltyDetector | None":
        """One model's, from the tensors of a model file, if it has one."""
        stored = part(tensors, f"novelty/{model}/")
        if stored.keys() != set(cls._fields):
            return None
        return cls(**{name: tensor.to(device, torch.float32) for name, tensor in stored.items()})


def summarise(features: Tensor) -> Tensor:
    """Features, (batch, channels, frames, bands), to (batch, dimensions). The channels are averaged.

    A spectrogram gives the mean, the deviation and the change over time of 32 wide bands. One frame, such as a
    probe's embedding, is a summary already.
    """
    frames = features.float().mean(1)
    if frames.shape[1] == 1:
        return frames[:, 0]
    statistics = torch.stack([frames.mean(1), frames.std(1), frames.diff(dim=1).abs().mean(1)], 1)
    return F.adaptive_avg_pool1d(statistics, min(_BANDS, frames.shape[2])).flatten(1)


def fit_detector(model: str, summaries: Tensor, groups: Tensor) -> dict[str, Tensor]:
    """The tensors of a model file that `NoveltyDetector.read` takes. There are none if there are too few groups.

    Args:
        summaries: Of training clips, (clips, dimensions).
        groups: A number for each clip.
    """
    deviation, offset = torch.std_mean(summaries, 0, correction=0)
    step = (deviation + 0.05 * deviation.mean()).clamp_min(1e-6) / _STEPS_PER_DEVIATION  # some hardly ever move
    steps = (summaries - offset) / step
    references = steps.round().clamp(-127, 127)
    distances = _nearest(torch.cdist(steps, references).masked_fill(groups[:, None] == groups, torch.inf))
    distances = distances[distances.isfinite()]
    if not len(distances):
        return {}
    threshold = distances.quantile(_KNOWN_SHARE, interpolation="higher").clamp_min(1)
    detector = NoveltyDetector(offset, step, references.to(torch.int8), threshold)
    return {f"novelty/{model}/{name}": tensor for name, tensor in detector._asdict().items()}


def _nearest(distances: Tensor) -> Tensor:
    return distances.topk(min(NEIGHBOURS, distances.shape[1]), dim=1, largest=False).values.mean(1)
