"""Classifying a corpus's clips with a model file, cut and digested exactly as training would."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from asc.audio.channels import pick
from asc.data import checks
from asc.data.corpora.base import Corpus
from asc.data.decoding import ClipDigest, digested, read_clips
from asc.data.groups import Grouping
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip
from asc.errors import AscError, refuse_any, some_of
from asc.inference.engine import Contents
from asc.inference.predictor import Predictor
from asc.inference.trained_on import hashed
from asc.progress import progress
from asc.report.recordings import index_recordings, muted
from asc.workflows.corpora import advising_download


def labelled_recordings(corpus: Corpus, overrides: Sequence[str]) -> tuple[list[Clip], Grouping]:
    """The labelled recordings, with their groups."""
    problems: list[str] = []
    with advising_download(overrides):
        recordings = corpus.recordings(problems)
    # Given a fold, recordings are not refused for having too few groups to make folds from.
    recordings = sorted((replace(one, fold=0) for one in recordings), key=lambda one: one.filename)
    grouping = corpus.group(recordings, problems, not problems)
    refuse_any(problems, f"data={corpus.name}")
    return [recording for recording in recordings if recording.label], grouping


def index_for(corpus: Corpus, recordings: Sequence[Clip], model: Contents) -> CorpusIndex:
    """The recordings, checked and cut into the model's clips."""
    labels = sorted({recording.label for recording in recordings})
    if set(labels).isdisjoint(model.labels):
        raise AscError(
            f"The corpus and the model share no label. The corpus has {some_of(labels)}; "
            f"the model has {some_of(model.labels)}. Spell the corpus's labels as the model does."
        )
    index = index_recordings(corpus, recordings, model.clip_seconds)
    index.problems = [one for one in index.problems if not one.startswith(checks.ONE_CLASS)]  # only training minds
    index.refuse_problems()
    if not corpus.pick_channels:
        index.corpus.pick_channels = _channels_to_pick(index, model.pick_channels)
    return index


def _channels_to_pick(index: CorpusIndex, picked: list[int] | None) -> list[int] | None:
    """Those that the model trained on, or its digests would not match. Another recorder's files may lack them."""
    if picked is None:
        return None
    lacking = [path for path, info in index.files.items() if info.channels <= max(picked)]
    if 0 < len(lacking) < len(index.files):
        raise AscError(
            f"The model takes the channels {picked}, which some files have, but not {some_of(lacking, 3)}. "
            "Evaluate the two kinds of file apart, or choose channels that all have with data.pick_channels."
        )
    return None if lacking else picked


def classify_clips(model: Predictor, system: str, index: CorpusIndex) -> tuple[list[ClipDigest], np.ndarray]:
    """Each clip's digest, and its probabilities, (clips, classes). Those of silent and training clips are NaN."""
    digests: dict[int, ClipDigest] = {}
    probabilities = np.full((len(index.clips), len(model.labels)), np.nan)
    waiting: deque[int] = deque()  # the clips that the predictor has been given, and has not answered yet
    picked = index.corpus.pick_channels
    if picked == model.pick_channels:
        picked = None  # the predictor picks its own

    def rate_of(number: int) -> int:
        return index.files[index.clips[number].path].sample_rate

    def unheard(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        for number, samples in read_in_order(index, numbers):
            clip = index.clips[number]
            _, found = digested(index, clip, samples)
            digests[number] = found
            if not found.silent and hashed(found.digest) not in model.trained_on.clips:
                waiting.append(number)
                yield pick(samples, picked, clip.path)
            advance(1)

    # The predictor would warn of every mono clip, without its name. The results count them instead.
    with progress("Classifying", len(index.clips)) as advance, muted("asc.inference"):
        for rate, numbers in groupby(sorted(range(len(index.clips)), key=rate_of), rate_of):
            for prediction in model.stream(unheard(list(numbers)), rate, [system]):
                number = waiting.popleft()
                if isinstance(prediction, AscError):
                    raise AscError(f"{index.clips[number].filename} cannot be scored. {prediction}")
                probabilities[number] = prediction.overall[0]
    index.refuse_problems()
    return [digests[number] for number in range(len(index.clips))], probabilities


def holds_training_audio(model: Predictor, corpus: Corpus, recordings: Sequence[Clip]) -> bool:
    """Whether the model has trained on any clip of these recordings."""
    index = index_for(corpus, recordings, model.contents)
    clips = read_in_order(index, range(len(index.clips)))
    digests = (digested(index, index.clips[number], samples)[1].digest for number, samples in clips)
    return any(hashed(digest) in model.trained_on.clips for digest in digests)


def read_in_order(index: CorpusIndex, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """These clips, in one pass over each file. A file that cannot be read adds to the index's problems."""
    for _, of_file in groupby(numbers, lambda number: index.clips[number].path):
        for number, samples in read_clips(index, list(of_file)):
            if isinstance(samples, AscError):
                index.problems.append(checks.located(index.clips[number], str(samples)))
            else:
                yield number, samples
