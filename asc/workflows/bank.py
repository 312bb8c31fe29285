"""Gathering the audio that a student's teachers judge, and caching its features."""

import logging
from contextlib import ExitStack
from pathlib import Path

import torch

from asc.data.checks import check_stereo
from asc.data.corpus_features import CorpusFeatures
from asc.data.decoding import ClipDigest, extract_all, extract_waveforms
from asc.data.index import CorpusIndex
from asc.data.mixtures import Bank, Source
from asc.data.unlabelled import TEST_SPLIT, folds_of, index_unlabelled
from asc.errors import refuse_any, some_of
from asc.files import cache_folder, require_space
from asc.progress import progress
from asc.text import counted

logger = logging.getLogger(__name__)


def make_bank(corpus: CorpusFeatures, unlabelled: Path | None, mixtures: int, device: torch.device) -> Bank:
    """Of the corpus's training clips and the unlabelled audio, with this many mixtures for each."""
    manifest, index = corpus.extract(device), corpus.index
    training = {id(manifest.clips[number]) for number in manifest.train("all")}
    sources = [
        Source(index, number, frozenset([clip.fold or 0]))
        for number, clip in enumerate(index.clips)
        if id(clip) in training
    ]
    if unlabelled:
        sources += _unlabelled_sources(
            index_unlabelled(unlabelled, index), corpus, {one.clip.digest for one in sources}
        )
    return Bank(sources, mixtures)


def cache_bank(bank: Bank, corpus: CorpusFeatures, device: torch.device) -> None:
    """In the features of `corpus`. What an interrupted command has cached is kept."""
    corpus.extract(device)
    for index in {id(one.first.origin): one.first.origin for one in bank.items}.values():
        if index is not corpus.index:
            _extract_unlabelled(index, corpus)
    with ExitStack() as stack:
        stores = [stack.enter_context(store.locked()) for store in corpus.stores.values()]
        todo = [one for one in bank.mixtures if any(one.digest not in store.rows for store in stores)]
        needed = len(todo) * sum(store.row_bytes for store in stores)
        require_space(cache_folder(), needed, f"Caching the features of {len(todo):,} mixtures")
        with progress("Extracting the features of mixtures", len(todo)) as advance:
            extract_waveforms(bank.waveforms(todo), corpus.index.clip_seconds, corpus.front_end, corpus.stores, advance)


def _extract_unlabelled(index: CorpusIndex, corpus: CorpusFeatures) -> list[ClipDigest | None]:
    check_stereo(max(corpus.stores), list(index.not_stereo), "in data.unlabelled", ", for the teachers too")
    digests = extract_all(index, corpus.front_end, corpus.stores)
    refuse_any(index.problems, "data.unlabelled")
    return digests


def _unlabelled_sources(index: CorpusIndex, corpus: CorpusFeatures, labelled: set[str]) -> list[Source]:
    """Without silence, copies, and whatever goes with the test split."""
    audible = {}
    for number, found in enumerate(_extract_unlabelled(index, corpus)):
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
