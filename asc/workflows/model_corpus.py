"""The labelled audio of a trained model, for calibrating its int8 graph and scoring it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from asc.components import build
from asc.data.corpora.base import Corpus
from asc.data.decoding import ClipDigest, digested
from asc.data.index import CorpusIndex
from asc.errors import AscError
from asc.inference.engine import Contents
from asc.inference.trained_on import TrainedOn, hashed
from asc.report.recordings import corpus_specs, muted
from asc.study.folder import Study
from asc.study.settings import run_name
from asc.study.sources import study_of
from asc.workflows.config import Composer, data_settings, plain
from asc.workflows.corpus_predictions import index_for, labelled_recordings, read_in_order

logger = logging.getLogger(__name__)


class ModelCorpus:
    """The clips of a model's study, or of `data`: a folder, a list or a corpus's name.

    Attributes:
        targets: Each clip's class number.
        groups: Each clip's group.
        withheld: True where `data.subset` or `data.share` kept a clip from training.
        in_test_split: True where a clip is in none of the study's folds.
        known: (committees, clips), true where a committee of the default system has trained on the clip's group.
    """

    def __init__(self, model_file: Path, contents: Contents, trained_on: TrainedOn, data: str | None) -> None:
        committees = contents.systems[contents.default_system].committees
        if data:
            self._index = _named_corpus(data, contents)
            known = [hashed(clip.group) in trained_on.groups for clip in self._index.clips]
            self.known = np.array([known] * len(committees))
            if not trained_on.complete:
                logger.warning("The model does not record all its training clips, so its scores may be too high.")
        elif study := study_of(model_file):
            self._index = _corpus_of(study, contents)
            self.known = np.array([self._trained_by(committee[0], study) for committee in committees])
        else:
            raise AscError(
                f"--int8 calibrates on training audio, and {model_file} is in no study. Add --data FOLDER or LIST."
            )
        self.targets = np.array([contents.labels.index(clip.label) for clip in self._index.clips])
        self.withheld = np.array([clip.withheld for clip in self._index.clips], bool)
        self.in_test_split = np.array([bool(data) or clip.fold is None for clip in self._index.clips], bool)
        self.groups = np.array([clip.group for clip in self._index.clips])

    def read(self, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray, int, ClipDigest]]:
        """For each of these clips that is not silent: its number, its samples, their rate, and what they tell."""
        for number, samples in read_in_order(self._index, sorted(numbers)):
            clip = self._index.clips[number]
            waveform, found = digested(self._index, clip, samples)
            if not found.silent:
                yield number, waveform, self._index.files[clip.path].sample_rate, found
        self._index.refuse_problems()

    def name(self, number: int) -> str:
        """A clip's name, for messages."""
        return self._index.clips[number].filename

    def _trained_by(self, model: str, study: Study) -> list[bool]:
        held_out = [fold for fold in range(study.manifest.folds) if model.endswith(run_name("", fold))]
        return [clip.fold is not None and clip.fold not in held_out for clip in self._index.clips]


def _named_corpus(data: str, contents: Contents) -> CorpusIndex:
    composer = Composer("evaluate", data_settings(data, None))
    corpus: Corpus = build("data", plain(composer.compose(composer.overrides))["data"])
    recordings, _ = labelled_recordings(corpus, composer.overrides)
    index = index_for(corpus, recordings, contents)
    index.clips = [clip for clip in index.clips if clip.label in contents.labels]
    return index


def _corpus_of(study: Study, contents: Contents) -> CorpusIndex:
    """Its clips keep the groups and folds that the study gave them."""
    listed = {clip.filename: clip for clip in study.manifest.clips if clip.label in contents.labels}
    files = {*listed, *(name.rpartition("#t=")[0] for name in listed)}
    for spec in corpus_specs(next(run for run in study.runs() if run.finished)):
        with suppress(AscError, OSError), muted("asc.data"):  # training has said what there is to say of the lists
            corpus: Corpus = build("data", spec)
            index = index_for(corpus, [one for one in corpus.recordings([]) if one.filename in files], contents)
            pairs = [(clip, listed[clip.filename]) for clip in index.clips if clip.filename in listed]
            index.clips = [
                replace(clip, label=own.label, group=own.group, fold=own.fold, withheld=own.withheld)
                for clip, own in pairs
            ]
            if index.clips:
                return index
    raise AscError(
        f"--int8 calibrates on training audio, and that of {study} cannot be read. Add --data FOLDER or LIST."
    )
