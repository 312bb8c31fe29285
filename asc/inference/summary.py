"""The time spent in each scene, added up one recording at a time."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from asc.errors import some_of
from asc.inference.clock import period_length, start_time
from asc.inference.prediction import SILENT, Segment
from asc.text import counted

logger = logging.getLogger(__name__)

# Clock times count from here. It is midnight on a Monday, so periods start on the hour, at midnight or on Mondays.
_EPOCH = datetime.min
_CLOCK_PRECISION = timedelta(seconds=1)  # of file names


class SceneTime(NamedTuple):
    """A label's time, and its share of the audio."""

    label: str
    seconds: float
    share: float


class Period(NamedTuple):
    """A stretch of the clock or, with a `filename`, of one recording, in seconds from its start."""

    start: datetime | float
    end: datetime | float
    filename: str | None
    scenes: list[SceneTime]


class Summary:
    """Keeps sums, not predictions. They are whole microseconds, so that nothing is lost in adding them.

    Args:
        every: The length of a period, as `period_length` takes it. Without it, only the overall times are kept.
    """

    def __init__(self, every: str | float | timedelta | None = None) -> None:
        self.every = None if every is None else period_length(every)
        self._overall: dict[str, timedelta] = defaultdict(timedelta)
        # By the name of a recording without a clock time ("" for all others), and the start of the period.
        self._periods: dict[tuple[str, timedelta], dict[str, timedelta]] = defaultdict(lambda: defaultdict(timedelta))
        self._dated: list[tuple[datetime, datetime, str]] = []
        self._undated: list[str] = []

    def add(self, name: str, segments: Sequence[Segment]) -> None:
        """Count one recording. `name` may hold the time at which it began."""
        began = start_time(name)
        if began:
            self._dated.append((began, began + timedelta(seconds=segments[-1].end), name))
            filename, offset = "", began - _EPOCH
        else:
            self._undated.append(name)
            filename, offset = name, timedelta()
        for segment in segments:
            label = segment.label or SILENT
            start, end = offset + timedelta(seconds=segment.start), offset + timedelta(seconds=segment.end)
            self._overall[label] += end - start
            while self.every and start < end:  # a segment may straddle periods
                period = start - start % self.every
                stop = min(end, period + self.every)
                self._periods[filename, period][label] += stop - start
                start = stop

    def overall(self) -> list[SceneTime]:
        """The scenes of all the audio."""
        return _scene_times(self._overall)

    def periods(self) -> list[Period]:
        """Those that hold audio: first the clock's, in order, and then those of each recording without a clock time."""
        if self.every is None:
            return []
        places = {name: place for place, name in enumerate(["", *self._undated])}
        periods = []
        for filename, start in sorted(self._periods, key=lambda key: (places[key[0]], key[1])):
            end, scenes = start + self.every, _scene_times(self._periods[filename, start])
            if filename:
                periods.append(Period(start.total_seconds(), end.total_seconds(), filename, scenes))
            else:
                periods.append(Period(_EPOCH + start, _EPOCH + end, None, scenes))
        return periods

    def rows(self) -> list[dict[str, Any]]:
        """A row for each scene, or for each scene of each period. Never both, so that the seconds add up."""
        if self.every is None:
            return [scene._asdict() for scene in self.overall()]
        return [
            {"start": period.start, "end": period.end, "filename": period.filename, **scene._asdict()}
            for period in self.periods()
            for scene in period.scenes
        ]

    def warn_about_times(self) -> None:
        """Log what a reader of the summary would not expect."""
        if overlapping := _overlapping(self._dated):
            logger.warning(
                f"By the times in their names, {len(overlapping):,} files overlap: {some_of(overlapping, 3)}. "
                "All of them are counted. To keep recorders apart, summarise each one's files separately."
            )
        if self.every and self._undated and len(self._undated) + len(self._dated) > 1:
            logger.warning(
                f"No date and time in the name of {counted(len(self._undated), 'recording')}: "
                f"{some_of(self._undated, 3)}. Such a recording has periods of its own, counted from its start."
            )


def _scene_times(times: dict[str, timedelta]) -> list[SceneTime]:
    """The longest first, and silence last."""
    total = sum(times.values(), timedelta())
    labels = sorted(times, key=lambda label: (label == SILENT, -times[label], label))
    return [SceneTime(label, times[label].total_seconds(), times[label] / total) for label in labels]


def _overlapping(recordings: Iterable[tuple[datetime, datetime, str]]) -> list[str]:
    names, latest_end, latest_name = [], _EPOCH, ""
    for start, end, name in sorted(recordings):
        if latest_end - start > _CLOCK_PRECISION:
            names += [latest_name, name]
        if end > latest_end:
            latest_end, latest_name = end, name
    return list(dict.fromkeys(names))
