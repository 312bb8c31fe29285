"""Gathering the audio that a student's teachers judge, and playing it to their front ends."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asc.audio.waveform import mixed_down
from asc.data.checks import check_stereo
from asc.data.corpus_features import CorpusFeatures
from asc.data.decoding import add_features, extract_all, features_of
from asc.data.index import CorpusIndex
from asc.data.mixtures import Bank, Item, Source
from asc.data.unlabelled import TEST_SPLIT, folds_of, index_unlabelled
from asc.errors import refuse_any, some_of
from asc.features.base import FrontEnd
from asc.features.cache import FeatureStore
from asc.files import cache_folder, require_space
from asc.hardware import in_batches, map_on_cores
from asc.progress import progress
from asc.text import counted

logger = logging.getLogger(__name__)

_ITEMS_PER_BATCH = 8


class Output(NamedTuple):
    """What is cached of one channel mode's features. `compute` takes and gives (batch, channels, frames, bands)."""

    channels: int
    store: FeatureStore
    compute: Callable[[Tensor], Tensor] = torch.Tensor.half


class Listener(NamedTuple):
    """A front end, which hears each item looped to `seconds`."""

    front_end: FrontEnd
    seconds: float
    outputs: list[Output]


def find_sources(corpus: CorpusFeatures, unlabelled: Path | None, channels: int, device: torch.device) -> list[Source]:
    """The corpus's training clips, and the unlabelled audio, which has to allow this channel mode."""
    manifest, index = corpus.extract(device), corpus.index
    training = {id(manifest.clips[number]) for number in manifest.train("all")}
    sources = [
        Source(index, number, frozenset([clip.fold or 0]))
        for number, clip in enumerate(index.clips)
        if id(clip) in training
    ]
    if unlabelled:
        more = index_unlabelled(unlabelled, index)
        check_stereo(channels, list(more.not_stereo), "in data.unlabelled", ", for the teachers too")
        sources += _unlabelled_sources(more, corpus, {one.clip.digest for one in sources})
    return sources


def play(bank: Bank, listeners: Sequence[Listener]) -> None:
    """Fill the listeners' stores, in one pass over the audio. What an interrupted command has cached is kept."""
    outputs = [output for listener in listeners for output in listener.outputs]
    is_mono = all(output.channels == 1 for output in outputs)

    def work(batch: Sequence[tuple[Item, np.ndarray, np.ndarray]]) -> int:
        waveforms = [bank.waveform(*one) for one in batch]
        waveforms = list(map(mixed_down, waveforms)) if is_mono else waveforms
        for listener in listeners:
            _hear(listener, [item for item, *_ in batch], waveforms)
        return len(batch)

    with ExitStack() as stack:
        stores = [stack.enter_context(store.locked()) for store in sorted((one.store for one in outputs), key=_folder)]
        todo = [item for item in bank.items if not all(item.digest in store.rows for store in stores)]
        needed = len(todo) * sum(store.row_bytes for store in stores)
        require_space(cache_folder(), needed, f"Caching {len(todo):,} excerpts for the student")
        advance = stack.enter_context(progress("The teachers judge excerpts", len(todo)))
        for done in map_on_cores(work, in_batches(bank.with_clips(todo), _ITEMS_PER_BATCH)):
            advance(done)


def _folder(store: FeatureStore) -> Path:
    return store.folder


def _hear(listener: Listener, items: Sequence[Item], waveforms: Sequence[np.ndarray]) -> None:
    front_end, seconds, digests = listener.front_end, listener.seconds, [item.digest for item in items]
    if not (outputs := [one for one in listener.outputs if not all(digest in one.store.rows for digest in digests)]):
        return
    modes, step = sorted({one.channels for one in outputs}), front_end.clips_per_batch(seconds)
    signals = [
        front_end.to_input(one, item.first.sample_rate, seconds) for item, one in zip(items, waveforms, strict=True)
    ]
    parts = [features_of(front_end, batch, modes) for batch in in_batches(signals, step)]
    features = dict(zip(modes, map(torch.cat, zip(*parts, strict=True)), strict=True))
    for output in outputs:
        add_features(output.store, digests, output.compute(features[output.channels]))


def _unlabelled_sources(index: CorpusIndex, corpus: CorpusFeatures, labelled: set[str]) -> list[Source]:
    """Without silence, copies, and whatever goes with the test split."""
    audible, digests = {}, extract_all(index, corpus.front_end, stores={})
    refuse_any(index.problems, "data.unlabelled")
    for number, found in enumerate(digests):
        if found and not found.silent:
            index.clips[number].digest = found.digest
            audible[number] = index.clips[number]
    group_by = getattr(corpus.index.corpus, "group_by", "auto")
    folds = folds_of(list(audible.values()), [clip for clip in corpus.index.clips if clip.digest], group_by)
    by_digest: dict[str, Source] = {}
    for number, clip in audible.items():
        copy = by_digest.get(clip.digest)
        by_digest[clip.digest] = Source(index, number, folds[clip.path] | (copy.folds if copy else frozenset()))
    new = [one for digest, one in by_digest.items() if digest not in labelled]
    sources = [one for one in new if TEST_SPLIT not in one.folds]

    hours = sum(one.clip.audio_seconds for one in sources) / 3600
    logger.info(f"Unlabelled audio adds {counted(len(sources), 'clip')}, {hours:.3g} hours.")
    if tested := sorted(one.clip.filename for one in new if TEST_SPLIT in one.folds):
        logger.info(
            f"Left out, since they go with the test split: {counted(len(tested), 'clip')} ({some_of(tested, 3)})."
        )
    if in_folds := sum(bool(one.folds) for one in sources):
        logger.info(
            f"{counted(in_folds, 'clip')} of them go with a fold's groups. That fold's student leaves them out."
        )
    return sources
