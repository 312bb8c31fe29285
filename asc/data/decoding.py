"""The one pass over the audio: each clip is decoded once, for its checks and for all its maps."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import torch
import xxhash

from asc.console import progress
from asc.data import audio, checks, memo
from asc.data.survey import Survey
from asc.errors import AscError
from asc.features.cache import FeatureStore
from asc.features.frontend import MelFrontEnd
from asc.files import cache_folder, require_space
from asc.hardware import map_on_cores

_CLIPS_PER_SAVE = 500


class Sound(NamedTuple):
    """What decoding tells about a clip."""

    digest: str
    silent: bool
    dual_mono: bool


def extract_all(survey: Survey, front_end: MelFrontEnd, stores: Mapping[int, FeatureStore]) -> list[Sound | None]:
    """Bring the stores up to date. Returns each clip's `Sound`, or None where it added to the problems."""
    keys = [f"{survey.stamps[clip.path]} {clip.span} {survey.clip_seconds}" for clip in survey.clips]

    def lacking(sound: Sound) -> list[int]:
        return [] if sound.silent else [layout for layout in stores if sound.digest not in stores[layout].rows]

    def decode(index: int) -> tuple[Sound, dict[int, np.ndarray]] | AscError:
        clip = survey.clips[index]
        rate = survey.headers[clip.path].sample_rate
        try:
            [waveform] = audio.read_spans(clip.path, [clip.span])
        except AscError as error:
            return error
        sound = _listen(waveform, rate, survey.clip_seconds)
        layouts = lacking(sound)
        if not layouts or survey.problems:  # with problems there will be no training, so just find the rest
            return sound, {}
        with torch.inference_mode():
            maps = front_end(front_end.to_input(waveform, rate, survey.clip_seconds), layouts)
            return sound, {layout: _stored(one) for layout, one in zip(layouts, maps, strict=True)}

    with ExitStack() as stack:
        for layout in sorted(stores):
            stack.enter_context(stores[layout].locked())
        sounds = {key: Sound(*value) for key, value in memo.recall(keys).items()}
        todo = [
            index
            for index, key in enumerate(keys)
            if key not in sounds or (lacking(sounds[key]) and not survey.problems)
        ]
        if not survey.problems:
            needed = len(todo) * sum(store.row_bytes for store in stores.values())
            require_space(cache_folder(), needed, f"Caching the features of {len(todo):,} clips")

        advance = stack.enter_context(progress("Extracting features", len(todo)))
        learnt: dict[str, Sound] = {}
        stack.callback(memo.remember, learnt)
        unreadable = set()
        for result, index in zip(map_on_cores(decode, todo), todo, strict=True):
            clip = survey.clips[index]
            if isinstance(result, AscError):
                sounds.pop(keys[index], None)
                if clip.path not in unreadable:
                    unreadable.add(clip.path)
                    survey.problems.append(checks.located(clip, str(result)))
            else:
                sound = sounds[keys[index]] = learnt[keys[index]] = result[0]
                for layout, maps in result[1].items():
                    stores[layout].add(sound.digest, maps)
            if len(learnt) == _CLIPS_PER_SAVE:
                memo.remember(learnt)
                learnt.clear()
            advance(1)
    return [sounds.get(key) for key in keys]


def _listen(waveform: np.ndarray, rate: int, clip_seconds: float) -> Sound:
    used = waveform[: round(clip_seconds * rate)]  # what is trimmed off must not hide a copy
    digest = xxhash.xxh3_128_hexdigest(used.data, seed=rate * 2048 + used.shape[1])
    return Sound(digest, audio.is_silent(used), audio.is_dual_mono(used))


def _stored(maps: torch.Tensor) -> np.ndarray:
    """Channels last, so that a window is one block of memory in the layout that the convolutions want."""
    return maps.half().permute(1, 2, 0).contiguous().cpu().numpy()
