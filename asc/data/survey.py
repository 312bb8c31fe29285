"""From a corpus's lists and file headers to clips. No audio is decoded yet."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from asc.console import progress
from asc.data import checks, memo
from asc.data.audio import Header, read_header
from asc.data.corpora.base import SHORTEST_CLIP, Corpus
from asc.data.lists import MOST_ROWS
from asc.data.manifest import Clip
from asc.errors import AscError, refuse_any
from asc.windows import clip_spans

LONGEST_DEFAULT_CLIP = 10.0


@dataclass
class Survey:
    corpus: Corpus
    clips: list[Clip]
    clip_seconds: float
    folds: int
    headers: dict[str, Header]  # by path
    stamps: dict[str, str]
    problems: list[str]  # held back until decoding has added its own, so that all are listed at once

    @cached_property
    def labels(self) -> list[str]:
        return sorted({clip.label for clip in self.clips} - {""})

    @cached_property
    def not_stereo(self) -> list[str]:
        return [path for path, header in self.headers.items() if header.channels != 2]

    @property
    def formats(self) -> Counter[str]:
        names = {1: "mono", 2: "stereo"}
        return Counter(
            f"{encoding}, {rate / 1000:g} kHz, {names.get(channels, f'{channels} channels')}"
            for _, rate, channels, encoding in self.headers.values()
        )

    def refuse_problems(self) -> None:
        refuse_any(self.problems, f"data={self.corpus.name}")


def survey_corpus(corpus: Corpus) -> Survey:
    problems: list[str] = []
    recordings = checks.check_recordings(corpus.recordings(problems), corpus.official, problems)
    stamps, headers = _read_headers(recordings, problems)
    recordings = [recording for recording in recordings if recording.path in headers]
    training = [recording for recording in recordings if recording.split == "train"]
    if not training:
        refuse_any(problems or [f"data={corpus.name} has no training clips."], f"data={corpus.name}")

    clip_seconds = corpus.clip_seconds or _usual_length([headers[recording.path] for recording in training])
    if sum(header.samples / header.sample_rate for header in headers.values()) > MOST_ROWS * clip_seconds:
        raise AscError(f"data.clip_seconds={clip_seconds:g} gives more clips than the limit, {MOST_ROWS:,}.")
    clips = [clip for recording in recordings for clip in _cut(recording, headers[recording.path], clip_seconds)]
    folds = 1 + max((clip.fold for clip in training if clip.fold is not None), default=corpus.folds - 1)
    return Survey(corpus, clips, clip_seconds, folds, headers, stamps, problems)


def _read_headers(recordings: Sequence[Clip], problems: list[str]) -> tuple[dict[str, str], dict[str, Header]]:
    stamps, headers, learnt = {}, {}, {}
    for recording in recordings:
        try:
            stamps[recording.path] = memo.stamp(recording.path)
        except OSError as error:
            cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be read: {error.strerror}"
            problems.append(checks.located(recording, f"{recording.path} {cause}."))
    known = memo.recall(stamps.values())
    with progress("Reading file headers", len(stamps) - len(known)) as advance:
        for recording in recordings:
            stamp = stamps.get(recording.path)
            if stamp in known:
                headers[recording.path] = Header(*known[stamp])
            elif stamp:
                try:
                    headers[recording.path] = learnt[stamp] = read_header(recording.path)
                except AscError as error:
                    problems.append(checks.located(recording, str(error)))
                advance(1)
    memo.remember(learnt)
    return stamps, headers


def _usual_length(headers: Sequence[Header]) -> float:
    median = statistics.median(header.samples / header.sample_rate for header in headers)
    return min(max(round(median, 2), SHORTEST_CLIP), LONGEST_DEFAULT_CLIP)


def _cut(recording: Clip, header: Header, clip_seconds: float) -> list[Clip]:
    spans = clip_spans(header.samples, header.sample_rate, clip_seconds)
    if len(spans) == 1:
        recording.span = spans[0]
        return [recording]

    def seconds(sample: int) -> str:
        return f"{sample / header.sample_rate:.3f}".rstrip("0").rstrip(".")

    return [
        replace(recording, filename=f"{recording.filename}#t={seconds(start)},{seconds(end)}", span=(start, end))
        for start, end in spans
    ]
