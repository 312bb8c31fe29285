"""What a model costs to keep and to run."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from asc.models.classifier import Classifier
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
    # The counter does not see into the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        classifier.network(window)
    per_clip = counter.get_total_flops() / 2 * len(classifier.starts)
    return Cost(sum(tensor.nbytes for tensor in stored.values()), round(per_clip / spec.clip_seconds))
