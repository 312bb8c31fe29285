"""Finding and reading clips outside of training, cut exactly as training cuts them."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import SkipValidation

from asc.audio.decoder import AudioFile
from asc.audio.windows import cut_spans
from asc.components import build, targets_in
from asc.data import version1
from asc.data.corpora.base import Corpus
from asc.data.decoding import digested
from asc.data.index import CorpusIndex, index_corpus
from asc.data.manifest import Clip
from asc.errors import AscError
from asc.study.members import StudyPredictions
from asc.study.run import Run
from asc.study.settings import PATH_SETTINGS


class _Selection(Corpus):
    """Some recordings of another corpus."""

    chosen: SkipValidation[Sequence[Clip]]

    def recordings(self, problems: list[str]) -> list[Clip]:
        """All in one split without folds, as nothing is trained on them."""
        return [replace(recording, split="train", fold=None) for recording in self.chosen]


def index_recordings(
    corpus: Corpus, recordings: Sequence[Clip], clip_seconds: float, as_version1: bool = False
) -> CorpusIndex:
    """Measure only these recordings of a corpus, and cut them into clips of this length."""
    selection = _Selection(
        name=corpus.name, chosen=recordings, clip_seconds=clip_seconds, pick_channels=corpus.pick_channels
    )
    return index_corpus(selection, as_version1)


def find_clips(ensemble: StudyPredictions, names: Collection[str]) -> CorpusIndex | None:
    """An index of the files that hold these clips of a study, or None if its corpus cannot be found."""
    files = {*names, *(name.rpartition("#t=")[0] for name in names)}
    for spec in corpus_specs(ensemble.members[0].first_run):
        with suppress(AscError, OSError), muted("asc.data"):  # training has said what there is to say of the lists
            corpus: Corpus = build("data", spec)
            recordings = [recording for recording in corpus.recordings([]) if recording.filename in files]
            as_version1 = ensemble.studies[0].version == 1
            return index_recordings(corpus, recordings, ensemble.manifest.clip_seconds, as_version1)
    return None


def read_clip(index: CorpusIndex, clip: Clip, digest: str) -> np.ndarray | None:
    """A clip of the index, (samples, channels), or None unless its file still holds the audio with this digest."""
    # libsndfile can seek, which saves decoding a long file up to the clip. But it rounds lossy audio differently.
    seekable = index.as_version1 or index.files[clip.path].encoding.split()[-1].startswith(("pcm", "flac"))
    readers = [_seek, _decode] if seekable else [_decode]
    for read in readers:
        with suppress(AscError):
            samples = read(clip)
            if len(samples):
                waveform, found = digested(index, clip, samples)
                if found.digest == digest:
                    return waveform
    return None


@contextmanager
def muted(name: str) -> Iterator[None]:
    """Drop the warnings of a module or package meanwhile."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def corpus_specs(run: Run) -> Iterator[dict[str, Any]]:
    """The `data` settings as they are if the study has moved with its recordings, and then as they were stored."""
    spec: dict[str, Any] = {}
    for key, value in run.settings.items():
        if key.startswith("data.columns."):
            spec.setdefault("columns", {})[key.removeprefix("data.columns.")] = value
        elif key.startswith("data."):
            spec[key.removeprefix("data.")] = value
    # A study is data: opening it must not run other code than asc's corpora.
    if not all(target.startswith("asc.data.corpora.") for target in targets_in(spec)):
        return
    moved = dict(spec)
    for key in PATH_SETTINGS:
        if run.settings.get(key):
            from_study = os.path.relpath(run.settings[key], run.settings["study"])
            moved[key.removeprefix("data.")] = os.path.abspath(run.folder.parent.parent / from_study)
    yield moved
    if moved != spec:
        yield spec


def _seek(clip: Clip) -> np.ndarray:
    [samples] = version1.read_spans(clip.path, [clip.span])
    return samples


def _decode(clip: Clip) -> np.ndarray:
    with AudioFile(clip.path) as file:
        return next(cut_spans(file.blocks(), [clip.span]), np.empty(0))
