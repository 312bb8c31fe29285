"""The one pass over the audio: each clip is decoded once, for its checks and for all its maps."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
import xxhash

from asc.audio.channels import is_dual_mono, pick, repair
from asc.audio.decoder import AudioFile
from asc.audio.waveform import is_silent
from asc.audio.windows import cut_spans
from asc.console import progress
from asc.data import checks, memo, version1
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


_Task = tuple[int, np.ndarray | AscError | None]  # a clip's number, and its samples unless they are still to be read


def extract_all(survey: Survey, front_end: MelFrontEnd, stores: Mapping[int, FeatureStore]) -> list[Sound | None]:
    """Bring the stores up to date. Returns each clip's `Sound`, or None where it added to the problems."""
    seconds, picked = survey.clip_seconds, survey.corpus.pick_channels
    keys = [f"{survey.stamps[clip.path]} {clip.span} {seconds} {picked}" for clip in survey.clips]

    def lacking(sound: Sound) -> list[int]:
        return [] if sound.silent else [layout for layout in stores if sound.digest not in stores[layout].rows]

    def process(index: int, waveform: np.ndarray) -> Sound:
        path = survey.clips[index].path
        rate = survey.files[path].sample_rate
        waveform = pick(waveform[: round(seconds * rate)], picked, path)  # what is trimmed off must not hide a copy
        if survey.as_version1:
            dual_mono = waveform.shape[1] == 2 and np.array_equal(*waveform.T)
        else:
            waveform = repair(waveform)
            dual_mono = is_dual_mono(waveform)
        digest = xxhash.xxh3_128_hexdigest(waveform.data, seed=rate * 2048 + waveform.shape[1])
        sound = Sound(digest, is_silent(waveform), dual_mono)
        layouts = lacking(sound)
        if not layouts or survey.problems:  # with problems there will be no training, so just find the rest
            return sound
        with torch.inference_mode():
            maps = front_end(front_end.to_input(waveform, rate, seconds), layouts)
            for layout, one in zip(layouts, maps, strict=True):
                stores[layout].add(digest, _stored(one))
        return sound

    def work(task: _Task) -> tuple[int, Sound | AscError]:
        index, waveform = task
        if waveform is None:
            [(_, waveform)] = _read(survey, [index])
        return index, waveform if isinstance(waveform, AscError) else process(index, waveform)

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
        for index, result in map_on_cores(work, _tasks(survey, todo)):
            if isinstance(result, AscError):
                sounds.pop(keys[index], None)
                survey.problems.append(checks.located(survey.clips[index], str(result)))
            else:
                sounds[keys[index]] = learnt[keys[index]] = result
            if len(learnt) == _CLIPS_PER_SAVE:
                memo.remember(learnt)
                learnt.clear()
            advance(1)
    return [sounds.get(key) for key in keys]


def _tasks(survey: Survey, todo: Sequence[int]) -> Iterator[_Task]:
    """A file of one clip is left for a worker to read. A longer one is read here, in one pass from its start."""
    for _, group in groupby(todo, key=lambda index: survey.clips[index].path):
        indices = list(group)
        if len(indices) == 1:
            yield indices[0], None
        else:
            yield from _read(survey, indices)


def _read(survey: Survey, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray | AscError]]:
    """These clips of one file. The last waits until the file is known to be whole; an error takes its place."""
    indices = sorted(indices, key=lambda index: survey.clips[index].span)
    path, spans = survey.clips[indices[0]].path, [survey.clips[index].span for index in indices]
    try:
        with ExitStack() as stack:
            if survey.as_version1:
                waveforms = version1.read_spans(path, spans)
            else:
                waveforms = cut_spans(stack.enter_context(AudioFile(path)).blocks(), spans)
            yield from zip(indices[:-1], waveforms, strict=False)
            last = list(waveforms)
        if not last:
            raise AscError(f"{path} has become shorter while it was read. Run the command again.")
        yield indices[-1], last[0]
    except AscError as error:
        yield indices[-1], error


def _stored(maps: torch.Tensor) -> np.ndarray:
    """Channels last, so that a window is one block of memory in the layout that the convolutions want."""
    return maps.half().permute(1, 2, 0).contiguous().cpu().numpy()
