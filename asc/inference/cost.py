"""What a model costs to keep and to run."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor

from asc.features.base import FrontEnd
from asc.models.classifier import Classifier, ModelSpec
from asc.models.layers import count_multiply_adds
from asc.text import millions, size


class Cost(NamedTuple):
    """A model's size, and its multiply-accumulate operations (MACs) per second of audio."""

    weight_bytes: int  # as stored
    multiply_adds: int  # of the network, for a second of audio; the front end is left out, as DCASE leaves it out

    def __str__(self) -> str:
        return f"{size(self.weight_bytes)} of weights and {millions(self.multiply_adds)} MACs per second of audio"


def cost_of(classifier: Classifier, stored: Mapping[str, Tensor]) -> Cost:
    """Counted by torch's flop counter, on a classifier in evaluation mode."""
    spec = classifier.spec
    window = classifier.normalise.offset.new_zeros(1, spec.channels, classifier.window, spec.bands)
    per_clip = count_multiply_adds(classifier.network, window) * len(classifier.starts)
    return Cost(sum(tensor.nbytes for tensor in stored.values()), round(per_clip / spec.clip_seconds))


def encoder_cost(spec: ModelSpec, front_end: FrontEnd) -> Cost:
    """Of a model's frozen encoders, which all the models of a study share."""
    weight_bytes = sum(front_end.encoder_sizes().values())
    return Cost(weight_bytes, round(spec.channels * front_end.multiply_adds(spec.clip_seconds) / spec.clip_seconds))
