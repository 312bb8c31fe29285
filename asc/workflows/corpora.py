"""The corpora that jobs train on, and what is said about them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from asc.components import build
from asc.data.corpora.base import NotDownloaded
from asc.data.corpus_features import CorpusFeatures
from asc.data.index import CorpusIndex, index_corpus
from asc.data.manifest import Manifest
from asc.data.seen import Seen
from asc.errors import AscError
from asc.files import fingerprint
from asc.inference.model_file import read_model_file
from asc.inference.trained_on import TrainedOn
from asc.text import command, counted
from asc.workflows.config import key_of
from asc.workflows.sweep import Job

logger = logging.getLogger(__name__)


class Corpora:
    """Reads each corpus once, however many jobs use it. It lasts for one command or call, so it is never stale."""

    def __init__(self) -> None:
        self._indices: dict[str, CorpusIndex] = {}
        self._features: dict[str, CorpusFeatures] = {}

    def __reduce__(self) -> tuple[type["Corpora"], tuple[()]]:
        return Corpora, ()  # another process reads for itself

    def of(self, job: Job) -> CorpusFeatures:
        """A job's corpus in its own features."""
        settings = job.settings
        name = fingerprint([settings.data, job.version, str(settings.seen_by), settings.same_groups])
        if name not in self._indices:
            with advising_download(job.overrides):
                self._indices[name] = index_corpus(build("data", settings.data), as_version1=job.version == 1)
        index = self._indices[name]
        features, modes = (
            index.band_limited(settings.features),
            sorted({*settings.experiment.layouts, settings.channels}),
        )
        key = fingerprint([name, features, modes])
        if key not in self._features:
            seen = None
            if settings.seen_by:
                seen = Seen(TrainedOn.read(read_model_file(settings.seen_by)[1]), settings.same_groups is not False)
            self._features[key] = CorpusFeatures(index, features, modes, seen)
        for other in self._features.keys() - {key}:
            self._features[other].release()
        return self._features[key]


@contextmanager
def advising_download(overrides: Sequence[str]) -> Iterator[None]:
    """If a public corpus turns out to be missing, say how to fetch it."""
    try:
        yield
    except NotDownloaded as error:
        fetch = command("prepare", *(item for item in overrides if key_of(item).startswith("data")))
        raise AscError(f"{error} Fetch it with `{fetch}`, or point to a copy with data.root=DIR.") from error


def describe_corpus(index: CorpusIndex) -> str:
    """Its name, clips and classes, in one line."""
    test = sum(clip.split == "test" for clip in index.clips)
    name = index.corpus.name + (" (synthetic)" if index.corpus.synthetic else "")
    return (
        f"{name}: {counted(len(index.clips) - test, 'training clip')} and {counted(test, 'test clip')} "
        f"of {index.clip_seconds:g} s, {counted(len(index.labels), 'class')}"
    )


def describe_groups(index: CorpusIndex) -> str:
    """How many there are, what they were made from and how to change that, in one line."""
    count, source = len({clip.group for clip in index.clips}), index.grouping.source
    if not source:
        return f"{count:,}, as the corpus lists them"
    if index.as_version1:
        return f"{count:,}, one for each file, as when this study was started. A new study (study=DIR) finds its own."
    if source == "file":
        return (
            f"{count:,}, one for each file. If files share a place or a recording, "
            "say so with data.group_by=folder, a column or a regular expression."
        )
    return (
        f"{count:,}, by {source} (such as {index.clips[0].group}). "
        "To change it: data.group_by=file, folder, a column or a regular expression."
    )


def note_withheld(manifest: Manifest) -> None:
    """Say how much is left to train on, if data.subset or data.share withholds clips."""
    if len(manifest.withheld):
        kept = manifest.train("all")
        logger.info(
            f"Training uses {len(kept):,} of the {len(manifest.training_split):,} training clips: "
            f"{manifest.hours(kept):.3g} hours from {counted(len(set(manifest.group_numbers[kept])), 'group')}."
        )


def note_band_limit(index: CorpusIndex) -> None:
    """Warn if asc has limited the features' band."""
    if index.max_frequency and index.corpus.max_frequency == "auto":
        logger.warning(
            f"The sample rate goes with the class, so the features end at {index.max_frequency / 1000:.1f} kHz, "
            "in prediction too. data.max_frequency=null lifts that."
        )
