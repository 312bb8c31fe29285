"""From a corpus's lists and the lengths of its files to clips."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from asc.audio import decoder
from asc.audio.channels import check_pick
from asc.audio.decoder import AudioInfo
from asc.audio.windows import SHORTEST_CLIP, Span, clip_spans
from asc.components import Spec
from asc.data import checks, memo, version1
from asc.data.bandwidth import shared_bandwidth
from asc.data.corpora.base import Corpus
from asc.data.groups import Grouping
from asc.data.lists import MOST_ROWS
from asc.data.manifest import Clip, range_name
from asc.data.ranges import IGNORE_TIMES
from asc.data.subsets import read_subset
from asc.errors import AscError, refuse_any
from asc.hardware import map_on_cores
from asc.progress import progress

LONGEST_DEFAULT_CLIP = 10.0
_OVERRUN_TOLERATED = 0.1  # seconds past the end of a file: times get rounded, and decoders differ in their padding


@dataclass
class CorpusIndex:
    """A corpus cut into clips, as known from its lists and the lengths of its files, before features and folds."""

    corpus: Corpus
    clips: list[Clip]
    clip_seconds: float
    folds: int
    has_own_folds: bool
    grouping: Grouping
    files: dict[str, AudioInfo]  # by path
    stamps: dict[str, str]
    as_version1: bool  # read as studies of format version 1 were: no inferred groups, no band limit, by libsndfile
    problems: list[str]  # held back until decoding has added its own, so that all are listed at once
    subset: set[str] | None = None  # the names of the clips that data.subset lists

    @cached_property
    def labels(self) -> list[str]:
        """The class names, sorted."""
        return sorted({clip.label for clip in self.clips} - {""})

    @cached_property
    def not_stereo(self) -> dict[str, int]:
        """The files that have another number of channels than two, once any have been picked."""
        picked = self.corpus.pick_channels
        counts = {path: len(picked) if picked else info.channels for path, info in self.files.items()}
        return {path: count for path, count in counts.items() if count != 2}

    @cached_property
    def max_frequency(self) -> int | None:
        """The highest frequency in Hz that the features may use, or None for no limit."""
        if self.corpus.max_frequency != "auto":
            return self.corpus.max_frequency
        if self.as_version1:
            return None
        training = [clip for clip in self.clips if clip.split == "train"]
        rates = [self.files[clip.path].sample_rate for clip in training]
        return shared_bandwidth(rates, [clip.label for clip in training])

    @property
    def formats(self) -> Counter[str]:
        """The number of files in each audio format."""
        return Counter(map(_format_name, self.files.values()))

    def band_limited(self, features: Spec) -> Spec:
        """A front end's settings, limited to the band that the files share."""
        if not self.max_frequency:
            return features
        limit = min(self.max_frequency, features.get("max_frequency") or self.max_frequency)
        return features | {"max_frequency": limit}

    def refuse_problems(self) -> None:
        """Raise one `AscError` that lists the problems, if there are any."""
        refuse_any(self.problems, f"data={self.corpus.name}")


def list_recordings(corpus: Corpus, problems: list[str], infer_groups: bool = True) -> tuple[list[Clip], Grouping]:
    """A corpus's recordings, checked and grouped, without opening any."""
    recordings = checks.check_recordings(corpus.recordings(problems), corpus.official, problems)
    grouping = corpus.group(recordings, problems, infer_groups and not problems)
    checks.check_groups(recordings, corpus.official or grouping.inferred, problems)
    return recordings, grouping


def index_corpus(corpus: Corpus, as_version1: bool = False) -> CorpusIndex:
    """List, check and measure a corpus's recordings, and cut them into clips. Bad files go to `problems`."""
    problems: list[str] = []
    recordings, grouping = list_recordings(corpus, problems, infer_groups=not as_version1)
    stamps, files = _measure_files(recordings, as_version1, problems)
    usable = []
    for recording in recordings:
        try:
            if recording.path in files:
                recording.span = _labelled_span(recording, files[recording.path], corpus.pick_channels)
                usable.append(recording)
        except AscError as error:
            problems.append(checks.located(recording, str(error)))
    training = [recording for recording in usable if recording.split == "train"]
    if not training:
        refuse_any(problems or [f"data={corpus.name} has no training clips."], f"data={corpus.name}")

    def seconds(recording: Clip) -> float:
        return (recording.span[1] - recording.span[0]) / files[recording.path].sample_rate

    usual_length = round(statistics.median(map(seconds, training)), 2)
    clip_seconds = corpus.clip_seconds or min(max(usual_length, SHORTEST_CLIP), LONGEST_DEFAULT_CLIP)
    if sum(map(seconds, usable)) > MOST_ROWS * clip_seconds:
        raise AscError(f"data.clip_seconds={clip_seconds:g} gives more clips than the limit, {MOST_ROWS:,}.")
    clips = [clip for recording in usable for clip in _cut(recording, files[recording.path], clip_seconds)]
    own_folds = {clip.fold for clip in training if clip.fold is not None}
    folds = max(own_folds) + 1 if own_folds else corpus.folds
    subset = read_subset(corpus.subset, clips, files, problems) if corpus.subset else None
    return CorpusIndex(
        corpus, clips, clip_seconds, folds, bool(own_folds), grouping, files, stamps, as_version1, problems, subset
    )


def _measure_files(
    recordings: Sequence[Clip], as_version1: bool, problems: list[str]
) -> tuple[dict[str, str], dict[str, AudioInfo]]:
    """Each file's stamp and length, by path."""
    first = {recording.path: recording for recording in reversed(recordings)}
    stamps = {}
    for path, recording in reversed(first.items()):
        try:
            stamps[path] = memo.stamp(path) + (" version1" if as_version1 else "")
        except OSError as error:
            cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be read: {error.strerror}"
            problems.append(checks.located(recording, f"{path} {cause}."))

    def measure(path: str) -> AudioInfo | AscError:
        try:
            return version1.read_info(path) if as_version1 else decoder.read_info(path)
        except AscError as error:
            return error

    known = memo.recall(stamps.values())
    files = {path: AudioInfo(*known[stamp]) for path, stamp in stamps.items() if stamp in known}
    new = [path for path in stamps if path not in files]
    with progress("Measuring the recordings", len(new)) as advance:
        for info, path in zip(map_on_cores(measure, new), new, strict=True):
            if isinstance(info, AscError):
                problems.append(checks.located(first[path], str(info)))
            else:
                files[path] = info
            advance(1)
    memo.remember({stamps[path]: files[path] for path in new if path in files})
    return stamps, files


def _labelled_span(recording: Clip, info: AudioInfo, pick_channels: Sequence[int] | None) -> Span:
    if pick_channels:
        check_pick(info.channels, pick_channels, recording.filename)
    if recording.time_range is None:
        return 0, info.samples
    (start, end), length = recording.time_range, info.samples / info.sample_rate
    first, last = round(start * info.sample_rate), round(min(end, length) * info.sample_rate)
    if first >= last or length + _OVERRUN_TOLERATED < end < math.inf:
        name = range_name(recording.filename, start, end)
        raise AscError(f"{name} runs past the end of the recording, at {length:.2f} s. {IGNORE_TIMES}")
    return first, last


def _cut(recording: Clip, info: AudioInfo, clip_seconds: float) -> list[Clip]:
    (first, last), rate = recording.span, info.sample_rate
    recording.audio_format = _format_name(info)
    recording.audio_seconds = round(min((last - first) / rate, clip_seconds), 2)
    spans = [(first + start, first + end) for start, end in clip_spans(last - first, rate, clip_seconds)]
    if len(spans) == 1 and recording.time_range is None:
        return [recording]
    return [
        replace(recording, filename=range_name(recording.filename, start / rate, end / rate), span=(start, end))
        for start, end in spans
    ]


def _format_name(info: AudioInfo) -> str:
    channels = {1: "mono", 2: "stereo"}.get(info.channels, f"{info.channels} channels")
    return f"{info.encoding}, {info.sample_rate / 1000:g} kHz, {channels}"
