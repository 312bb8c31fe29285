"""The one table that every corpus becomes."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from asc.evaluation import Fold
from asc.files import fingerprint

_RANGE = re.compile(r"#t=[\d.]+,[\d.]+$")


def range_name(filename: str, start: float, end: float) -> str:
    """`walk.wav#t=10,20`, as a URL names seconds 10 to 20."""
    first, last = (f"{seconds:.3f}".rstrip("0").rstrip(".") for seconds in (start, end))
    return f"{filename}#t={first},{last}"


@dataclass(slots=True)
class Clip:
    """A recording as a corpus lists it, or one training-length piece of it."""

    filename: str
    label: str  # empty where a test set's labels are withheld
    group: str  # clips that must never be on both sides of a split, such as one location's
    split: str = "train"  # or "test"
    fold: int | None = None
    details: dict[str, str] = field(default_factory=dict)  # city, device: whatever scores are broken down by
    path: str = ""
    origin: str = ""  # where it is listed, for messages
    span: tuple[int, int] = (0, 0)  # first and end sample in the file
    digest: str = ""  # of the decoded samples
    time_range: tuple[float, float] | None = None  # the labelled seconds of a recording, where not all are
    audio_format: str = ""  # encoding, sample rate and channels
    audio_seconds: float = 0.0  # before a short clip is looped
    withheld: bool = False  # data.subset or data.share keeps it from training; its fold still scores it

    @property
    def is_grouped_by_file(self) -> bool:
        """Whether its group is only its own file."""
        return self.group == _RANGE.sub("", self.filename) or self.group == self.filename


@dataclass
class Manifest:
    """The clips of a study, each in the test split or in one fold."""

    name: str
    synthetic: bool
    clip_seconds: float
    folds: int
    labels: list[str]
    clips: list[Clip]
    grouped_by: str = ""  # what asc made the groups from; empty where the corpus brought them
    group_doubt: str = ""  # what suggests other groups
    max_frequency: int | None = None  # Hz, where the features are limited to the band that the files share

    @cached_property
    def targets(self) -> np.ndarray:
        """Each clip's class number, or -1 where it has no label."""
        number = {label: index for index, label in enumerate(self.labels)}
        return np.array([number.get(clip.label, -1) for clip in self.clips])

    @cached_property
    def fold_numbers(self) -> np.ndarray:
        """Each clip's fold: -1 in the test split, and `folds` where an earlier model has trained on its group."""
        return np.array([-1 if clip.fold is None else clip.fold for clip in self.clips])

    @cached_property
    def group_numbers(self) -> np.ndarray:
        """A number for each clip's group."""
        return np.unique([clip.group for clip in self.clips], return_inverse=True)[1]

    @cached_property
    def withheld(self) -> np.ndarray:
        """The numbers of the training split's clips that no run trains on."""
        return np.flatnonzero([clip.withheld for clip in self.clips])

    @cached_property
    def withheld_fingerprint(self) -> str | None:
        """A hash of which those are, or None without any. `fingerprint` leaves them out, so that studies compare."""
        names = sorted(self.clips[number].filename for number in self.withheld)
        return fingerprint(names) if names else None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the clips' audio, labels, groups and folds, whatever their order."""
        clips = sorted((clip.filename, clip.label, clip.group, str(clip.fold), clip.digest) for clip in self.clips)
        return fingerprint([self.labels, float(self.clip_seconds), clips])

    @property
    def test(self) -> np.ndarray:
        """The numbers of the test split's clips."""
        return np.flatnonzero(self.fold_numbers < 0)

    @property
    def training_split(self) -> np.ndarray:
        """The numbers of all other clips."""
        return np.flatnonzero(self.fold_numbers >= 0)

    @property
    def known_before(self) -> np.ndarray:
        """The numbers of the clips that no run holds out, since an earlier model has trained on their groups."""
        return np.flatnonzero(self.fold_numbers == self.folds)

    @property
    def has_test_labels(self) -> bool:
        """Whether any test clip has a label."""
        return bool((self.targets[self.test] >= 0).any())

    def train(self, fold: Fold) -> np.ndarray:
        """The numbers of the clips that a fold's run trains on: the other folds', unless they are withheld."""
        return np.setdiff1d(self.training_split, np.union1d(self.val(fold), self.withheld), assume_unique=True)

    def hours(self, clips: np.ndarray) -> float:
        """How much audio the clips with these numbers hold."""
        return sum(self.clips[number].audio_seconds or self.clip_seconds for number in clips) / 3600

    def val(self, fold: Fold) -> np.ndarray:
        """The numbers of a fold's validation clips. "all" has none."""
        return np.empty(0, int) if fold == "all" else np.flatnonzero(self.fold_numbers == fold)
