"""`asc.extract`: an experiment's features of any recording."""

from collections.abc import Sequence
from functools import lru_cache
from importlib import resources
from typing import Any

import numpy as np
import torch
import yaml

from asc.audio.channels import repair
from asc.components import build
from asc.errors import AscError
from asc.features.frontend import LAYOUTS, MelFrontEnd
from asc.hardware import choose_device, map_on_cores
from asc.inference.recording import Audio, Recording, as_batch, check_rate_is_used, name_of, open_recording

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
    """(channels, frames, bands) in float32, before normalisation. A batch of equal lengths adds an axis.

    Further keywords change the experiment's feature settings, as in `pae="apes"`.
    """
    if channels not in LAYOUTS:
        raise AscError(f"channels is 1, 2 or 4, not {channels!r}.")
    front_end = _front_end(experiment, choose_device(str(device)), **features)

    @torch.inference_mode()
    def maps_of(source: Audio) -> np.ndarray:
        with open_recording(source, sample_rate) as recording:
            if channels > 1 and recording.channels != 2:
                has = "is mono" if recording.channels == 1 else f"has {recording.channels} channels"
                raise AscError(f"{name_of(source)} {has}, and channels={channels} needs two. Use channels=1.")
            waveform = _whole(recording, name_of(source))
        if channels == 1:
            waveform = repair(waveform)
        [maps] = front_end(front_end.to_input(waveform, recording.sample_rate), [channels])
        return maps.cpu().numpy()

    batch = as_batch(audio)
    check_rate_is_used([audio] if batch is None else batch, sample_rate)  # type: ignore[list-item]
    if batch is None:
        return maps_of(audio)  # type: ignore[arg-type]
    maps = list(map_on_cores(maps_of, batch))
    if len({one.shape for one in maps}) != 1:
        raise AscError("A batch needs one or more recordings of equal length. Extract others one by one.")
    return np.stack(maps)


def _whole(recording: Recording, name: str) -> np.ndarray:
    blocks, samples = [], 0
    for block in recording.blocks():
        blocks.append(block)
        samples += len(block)
        if samples > LONGEST_SECONDS * recording.sample_rate:
            raise AscError(f"{name} is longer than the limit of {LONGEST_SECONDS} s. Extract it in parts.")
    return np.concatenate(blocks)


@lru_cache(maxsize=8)
def _front_end(experiment: str, device: torch.device, **changes: Any) -> MelFrontEnd:
    return build("features", _feature_settings(experiment) | changes).to(device)


def _feature_settings(experiment: str) -> dict[str, Any]:
    """Read without Hydra, which is slow to import and keeps global state."""
    files = {file.name.removesuffix(".yaml"): file for file in (resources.files("asc.conf") / "features").iterdir()}
    if experiment not in files:
        raise AscError(f"There is no experiment called {experiment}. Choose from {', '.join(sorted(files))}.")
    settings = yaml.safe_load(files[experiment].read_bytes())
    return _feature_settings(settings.pop("defaults")[0]) | settings if "defaults" in settings else settings
