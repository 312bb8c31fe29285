"""What every front end offers to the cache, the DataModule and the predictor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor, nn

from asc.audio.waveform import as_input
from asc.components import Spec, build
from asc.tensors import part

CHANNEL_MODES = (1, 2, 4)
"""Mono; left and right; primary left and right, then ambient left and right."""

USUAL_LEVEL = 0.05
"""The root mean square that clips are scaled to, unless they keep their level: 26 dB under full scale."""


class EncoderSpec(BaseModel):
    """What a model file says of a frozen encoder, beside its settings."""

    checksum: str  # of its weights, which the file holds once under this name
    config: dict[str, int | float]  # its architecture's sizes, so that it is rebuilt without a download
    dimensions: PositiveInt


class FrontEnd(nn.Module):
    """From waveforms, (..., 1 or 2, samples), to features, (..., channels, frames, bands), for each channel mode."""

    sample_rate: int
    bands: int
    fewest_samples: int
    _device_marker: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder_specs: dict[str, EncoderSpec] = {}
        self.register_buffer("_device_marker", torch.empty(0), persistent=False)

    def identity(self, channel_mode: int) -> list[Any]:
        """The settings that a channel mode's features depend on, as the key of their cache."""
        raise NotImplementedError

    def frames(self, seconds: float) -> int:
        """The number of frames in a clip of this length."""
        raise NotImplementedError

    def samples(self, seconds: float) -> int:
        """The number of samples in a clip of this length."""
        return round(seconds * self.sample_rate)

    def check_length(self, seconds: float) -> None:
        """Raise `AscError` if a clip of this length would take too much memory."""

    def clips_per_batch(self, seconds: float) -> int:
        """How many clips of this length are best computed together."""
        return 1

    def to_input(self, waveform: np.ndarray, sample_rate: float, seconds: float | None = None) -> Tensor:
        """Prepare decoded audio for `forward`.

        Args:
            waveform: (samples, channels). More than two channels are mixed to mono.
            sample_rate: The waveform's, in Hz.
            seconds: If given, the audio is trimmed or looped to this length.

        Returns:
            (1 or 2, samples), at the front end's sample rate and on its device.
        """
        signal = as_input(waveform, sample_rate, self.sample_rate, seconds, self.fewest_samples)
        return torch.from_numpy(signal).to(self._device_marker.device)

    # Only a front end with frozen encoders has weights.

    def load_pretrained(self) -> None:
        """Take the publishers' weights. Nothing else may download anything."""

    def restore(self, specs: Mapping[str, EncoderSpec], tensors: Mapping[str, Tensor]) -> None:
        """Take the weights from the tensors of a model file."""

    def stored_weights(self) -> dict[str, Tensor]:
        """The weights, under the names that they have in a model file."""
        return {}

    def encoder_sizes(self) -> dict[str, int]:
        """The bytes of each encoder's weights, by their checksum."""
        return {
            spec.checksum: sum(one.nbytes for one in part(self.stored_weights(), f"encoders/{spec.checksum}/").values())
            for spec in self.encoder_specs.values()
        }

    def multiply_adds(self, seconds: float) -> int:
        """The encoders' MACs for one channel of a clip of this length."""
        return 0


def pretrained_front_end(features: Spec) -> FrontEnd:
    """The front end of these settings, with any weights from their publishers."""
    with torch.random.fork_rng([]):  # building draws weights, which should not disturb the caller's stream
        front_end = build("features", features)
        front_end.load_pretrained()
    return front_end


def restored_front_end(features: Spec, encoders: Mapping[str, EncoderSpec], tensors: Mapping[str, Tensor]) -> FrontEnd:
    """The same with the weights of a model file, and so without any download."""
    with torch.random.fork_rng([]):
        front_end = build("features", features)
        front_end.restore(encoders, tensors)
    return front_end
