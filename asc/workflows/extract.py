"""`asc.extract`: an experiment's features of any recording."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from asc.audio.channels import repair
from asc.errors import AscError
from asc.features.base import CHANNEL_MODES, FrontEnd, pretrained_front_end
from asc.hardware import choose_device, map_on_cores
from asc.inference.recording import Audio, Recording, as_batch, check_rate_is_used, name_of, open_recording
from asc.workflows.config import Composer, as_override, plain

LONGEST_SECONDS = 900  # the whole spectrum is held at once, about 3 MB a second


def extract(
    audio: Audio | Sequence[Audio],
    sample_rate: float | None = None,
    *,
    channels: int = 1,
    experiment: str = "yang2019",
    device: str | torch.device = "cpu",
    **features: Any,
) -> np.ndarray:
    """An experiment's features, before normalisation.

    Args:
        audio: A path, or a waveform: (samples,), (channels, samples) or (samples, channels). A list, or an array of
            shape (batch, channels, samples), is a batch of recordings of equal length.
        sample_rate: Of the waveforms, in Hz.
        channels: The channel mode: 1 (mono), 2 (left, right) or 4 (primary and ambient pairs).
        experiment: Whose feature settings to use.
        device: Where to compute: "cpu", "cuda" or "cuda:N".
        **features: Changes to those settings, as in `pae="apes"`, or for a probe `encoder=["bands"]`.

    Returns:
        float32 of shape (channels, frames, bands). A batch adds a first axis.
    """
    if channels not in CHANNEL_MODES:
        raise AscError(f"channels is 1, 2 or 4, not {channels!r}.")
    front_end = _front_end(
        experiment, choose_device(str(device)), json.dumps(features, default=lambda value: value.item())
    )

    @torch.inference_mode()
    def features_of(source: Audio) -> np.ndarray:
        with open_recording(source, sample_rate) as recording:
            if channels > 1 and recording.channels != 2:
                has = "is mono" if recording.channels == 1 else f"has {recording.channels} channels"
                raise AscError(f"{name_of(source)} {has}, and channels={channels} needs two. Use channels=1.")
            waveform = _whole(recording, name_of(source))
        if channels == 1:
            waveform = repair(waveform)
        [found] = front_end(front_end.to_input(waveform, recording.sample_rate), [channels])
        return found.cpu().numpy()

    batch = as_batch(audio)
    check_rate_is_used([audio] if batch is None else batch, sample_rate)  # type: ignore[list-item]
    if batch is None:
        return features_of(audio)  # type: ignore[arg-type]
    found = list(map_on_cores(features_of, batch))
    if len({one.shape for one in found}) != 1:
        raise AscError("A batch needs one or more recordings of equal length. Extract others one by one.")
    return np.stack(found)


def _whole(recording: Recording, name: str) -> np.ndarray:
    blocks, samples = [], 0
    for block in recording.blocks():
        blocks.append(block)
        samples += len(block)
        if samples > LONGEST_SECONDS * recording.sample_rate:
            raise AscError(f"{name} is longer than the limit of {LONGEST_SECONDS} s. Extract it in parts.")
    return np.concatenate(blocks)


@lru_cache(maxsize=8)
def _front_end(experiment: str, device: torch.device, changes_as_json: str) -> FrontEnd:
    changes, choices = json.loads(changes_as_json), [as_override("experiment", experiment)]
    if "encoder" in changes:
        choices.append(as_override("encoder", np.atleast_1d(changes.pop("encoder")).tolist()))
    return pretrained_front_end(plain(Composer("train").compose(choices))["features"] | changes).to(device)
