"""The one pass over the audio: each clip is decoded once, for its checks and for all its features."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import torch
import xxhash

from asc.audio.channels import is_dual_mono, pick, repair
from asc.audio.decoder import AudioFile
from asc.audio.waveform import is_silent
from asc.audio.windows import cut_spans
from asc.data import checks, memo, version1
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip
from asc.errors import AscError
from asc.features.base import FrontEnd
from asc.features.cache import FeatureStore
from asc.files import cache_folder, require_space
from asc.hardware import in_batches, map_on_cores
from asc.progress import progress

_CLIPS_PER_SAVE = 500


class ClipDigest(NamedTuple):
    """What decoding tells about a clip."""

    digest: str
    silent: bool
    dual_mono: bool


_Task = tuple[int, np.ndarray | AscError | None]  # a clip's number, and its samples unless they are still to be read


def extract_all(index: CorpusIndex, front_end: FrontEnd, stores: Mapping[int, FeatureStore]) -> list[ClipDigest | None]:
    """Bring the stores up to date. Returns each clip's `ClipDigest`, or None where it added to the problems."""
    seconds, picked = index.clip_seconds, index.corpus.pick_channels
    keys = [f"{index.stamps[clip.path]} {clip.span} {seconds} {picked}" for clip in index.clips]

    def lacking(summary: ClipDigest) -> list[int]:
        return [] if summary.silent else [mode for mode in stores if summary.digest not in stores[mode].rows]

    def work(batch: Sequence[_Task]) -> list[tuple[int, ClipDigest | AscError]]:
        results: list[tuple[int, ClipDigest | AscError]] = []
        alike: dict[tuple[int, tuple[int, ...]], dict[str, torch.Tensor]] = defaultdict(dict)
        for number, samples in batch:
            if samples is None:
                [(_, samples)] = read_clips(index, [number])
            if isinstance(samples, AscError):
                results.append((number, samples))
                continue
            clip = index.clips[number]
            waveform, summary = digested(index, clip, samples)
            results.append((number, summary))
            modes = tuple(lacking(summary))
            if modes and not index.problems:  # with problems there will be no training, so just find the rest
                signal = front_end.to_input(waveform, index.files[clip.path].sample_rate, seconds)
                alike[len(signal), modes][summary.digest] = signal
        for (_, modes), signals in alike.items():
            for mode, features in zip(modes, features_of(front_end, list(signals.values()), modes), strict=True):
                add_features(stores[mode], signals, features)
        return results

    with ExitStack() as stack:
        for mode in sorted(stores):
            stack.enter_context(stores[mode].locked())
        summaries = {key: ClipDigest(*value) for key, value in memo.recall(keys).items()}
        todo = [
            number
            for number, key in enumerate(keys)
            if key not in summaries or (lacking(summaries[key]) and not index.problems)
        ]
        if not index.problems:
            needed = len(todo) * sum(store.row_bytes for store in stores.values())
            require_space(cache_folder(), needed, f"Caching the features of {len(todo):,} clips")

        advance = stack.enter_context(progress("Extracting features", len(todo)))
        learnt: dict[str, ClipDigest] = {}
        stack.callback(memo.remember, learnt)
        batches = in_batches(_tasks(index, todo), front_end.clips_per_batch(seconds))
        for number, result in chain.from_iterable(map_on_cores(work, batches)):
            if isinstance(result, AscError):
                summaries.pop(keys[number], None)
                index.problems.append(checks.located(index.clips[number], str(result)))
            else:
                summaries[keys[number]] = learnt[keys[number]] = result
            if len(learnt) == _CLIPS_PER_SAVE:
                memo.remember(learnt)
                learnt.clear()
            advance(1)
    return [summaries.get(key) for key in keys]


def digested(index: CorpusIndex, clip: Clip, samples: np.ndarray) -> tuple[np.ndarray, ClipDigest]:
    """A clip's decoded samples as the front end gets them, (samples, channels), and what they tell."""
    rate = index.files[clip.path].sample_rate
    trimmed = samples[: round(index.clip_seconds * rate)]  # what is trimmed off must not hide a copy
    waveform = pick(trimmed, index.corpus.pick_channels, clip.path)
    if index.as_version1:
        dual_mono = waveform.shape[1] == 2 and np.array_equal(*waveform.T)
    else:
        waveform = repair(waveform)
        dual_mono = is_dual_mono(waveform)
    digest = xxhash.xxh3_128_hexdigest(waveform.data, seed=rate * 2048 + waveform.shape[1])
    return waveform, ClipDigest(digest, is_silent(waveform), dual_mono)


def _tasks(index: CorpusIndex, todo: Sequence[int]) -> Iterator[_Task]:
    """A file of one clip is left for a worker to read. A longer one is read here, in one pass from its start."""
    for _, group in groupby(todo, key=lambda number: index.clips[number].path):
        numbers = list(group)
        if len(numbers) == 1:
            yield numbers[0], None
        else:
            yield from read_clips(index, numbers)


def read_clips(index: CorpusIndex, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray | AscError]]:
    """These clips of one file. The last waits until the file is known to be whole; an error takes its place."""
    numbers = sorted(numbers, key=lambda number: index.clips[number].span)
    path, spans = index.clips[numbers[0]].path, [index.clips[number].span for number in numbers]
    try:
        with ExitStack() as stack:
            if index.as_version1:
                waveforms = version1.read_spans(path, spans)
            else:
                waveforms = cut_spans(stack.enter_context(AudioFile(path)).blocks(), spans)
            yield from zip(numbers[:-1], waveforms, strict=False)
            last = list(waveforms)
        if not last:
            raise AscError(f"{path} has become shorter while it was read. Run the command again.")
        yield numbers[-1], last[0]
    except AscError as error:
        yield numbers[-1], error


@torch.inference_mode()
def features_of(front_end: FrontEnd, signals: Sequence[torch.Tensor], modes: Sequence[int]) -> list[torch.Tensor]:
    """For signals of one shape. For each channel mode, (signals, channels, frames, bands), rounded as in the cache."""
    batch = torch.stack(list(signals)) if signals[1:] else signals[0]  # a user's front end may expect a clip on its own
    return [features.half().reshape(len(signals), *features.shape[-3:]) for features in front_end(batch, modes)]


def add_features(store: FeatureStore, digests: Iterable[str], features: torch.Tensor) -> None:
    """Cache a row for each digest, from (rows, channels, frames, bands)."""
    # Channels last, so that a window is one block of memory in the order that the convolutions want.
    for digest, row in zip(digests, features.permute(0, 2, 3, 1).contiguous().cpu().numpy(), strict=True):
        store.add(digest, row)
