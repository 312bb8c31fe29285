"""Time ranges: the labelled stretches of recordings, from a list's columns or from `walk.wav#t=10,40`."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from asc.audio.windows import SHORTEST_CLIP
from asc.data.checks import located
from asc.data.lists import Columns, Row, bare_name
from asc.data.manifest import Clip, range_name
from asc.errors import AscError

IGNORE_TIMES = "If these are not times within the listed files, add data.columns.start=false."
_OVERLAP_TOLERATED = 0.005  # seconds: neighbours that were rounded differently

_WORDS = re.compile(r"start|begin|onset|offset|duration|time|(?:end|stop)(?=time|m?s$|sec)|[a-z]+\d?")
_STARTS, _ENDS = {"start", "begin", "onset", "from", "tmin", "xmin", "t0"}, {"end", "stop", "to", "tmax", "xmax", "t1"}
_DURATIONS = {"duration", "length", "delta"}
_MILLISECONDS = {"ms", "msec", "msecs", "millis", "milliseconds"}
_OTHER_UNITS = {"sample", "samples", "frame", "frames", "index", "min", "mins", "minute", "minutes", "hour", "hours"}
_NOT_TIMES = {"date", "day", "year", "utc", "clock", "lat", "latitude", "lon", "lng", "longitude", "x", "y", "km"}
_NOT_TIMES |= {"freq", "frequency", "hz", "temp", "temperature", "station", "file", "path", "id"}
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,5}):)?(\d{1,12}(?:[.,]\d*)?(?:e[-+]?\d\d?)?|[.,]\d+) ?s?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4}")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class _TimeColumns(NamedTuple):
    start: str
    end: str
    end_is_duration: bool = False
    file_offset: str | None = None  # Raven's times run on over a sequence of files; this is the start within its own


def fold_in_times(rows: Sequence[Row], columns: Columns, problems: list[str]) -> list[Row]:
    """Move each row's start and end into its file name, as `walk.wav#t=10,40`. Rows that fail go to `problems`."""
    found = _time_columns(rows, columns) if rows else None
    if found is None:
        return list(rows)
    cells = [row.cells[column] for row in rows for column in (found.start, found.end)]
    unclear = _unclear_numbers(cells)
    kept = []
    for row in rows:
        texts = row.cells.pop(found.start), row.cells.pop(found.end)
        try:
            if any(texts):
                if "#t=" in row.cells["filename"]:
                    raise ValueError("it has times both in its file name and in its columns")
                start = _cell_seconds(texts[0], row.headers[found.start], unclear)
                end = _cell_seconds(texts[1], row.headers[found.end], unclear)
                length = end if found.end_is_duration else end - start
                if found.file_offset:
                    start = _cell_seconds(row.cells.pop(found.file_offset), row.headers[found.file_offset], unclear)
                row.cells["filename"] += f"#t={start:.9f},{max(start + length, 0):.9f}"
            kept.append(row)
        except ValueError as error:
            problems.append(f"{row.origin}: {error}.")
    return kept


def split_range(filename: str) -> tuple[str, tuple[float, float] | None]:
    """`walk.wav#t=10,40` as the file and its seconds. As in a URL, either time may be left out."""
    name, marker, times = filename.rpartition("#t=")
    if not marker:
        return filename, None
    start, _, end = times.partition(",")
    return name, (seconds(start) if start else 0.0, seconds(end) if end else math.inf)


def seconds(text: str) -> float:
    """From `12.5`, `12,5`, `1:05` or `1:02:03.5`."""
    time = _TIME.fullmatch(text.strip())
    if time:
        hours, minutes, rest = int(time[1] or 0), int(time[2] or 0), float(time[3].replace(",", "."))
        if (time[2] is None or rest < 60) and (time[1] is None or minutes < 60):
            return 3600 * hours + 60 * minutes + rest
    raise ValueError(f"{text!r} is not a time. Give seconds from the file's start, or h:mm:ss")


def merge_ranges(recordings: Sequence[Clip], problems: list[str]) -> list[Clip]:
    """Check the ranges of each file. Those that overlap and agree in everything else become one."""
    ranged = {recording.filename for recording in recordings if recording.time_range}
    merged = [recording for recording in recordings if recording.filename not in ranged]
    by_file = defaultdict(list)
    for recording in recordings:
        if recording.filename in ranged:
            start, end = recording.time_range or (0.0, math.inf)
            if end < start:
                problems.append(located(recording, f"the range ends at {end:g} s, before it starts at {start:g} s."))
            elif end - start < SHORTEST_CLIP - 1e-6:
                problems.append(located(recording, f"{start:g} to {end:g} s is shorter than {SHORTEST_CLIP:g} s."))
            else:
                by_file[recording.filename].append((start, end, recording))

    for ranges in by_file.values():
        last, last_start, last_end = None, 0.0, 0.0
        for start, end, recording in sorted(ranges, key=lambda one: one[:2]):
            if last is None or start >= last_end - _OVERLAP_TOLERATED:
                last, last_start, last_end = recording, start, end
                merged.append(recording)
            elif all(getattr(last, key) == getattr(recording, key) for key in ("label", "group", "split", "fold")):
                last_end = max(last_end, end)
                last.time_range = (last_start, last_end)
            else:
                conflict = (
                    f"is labelled {last.label!r}" if last.label != recording.label else "is in another group or fold"
                )
                name = range_name(recording.filename, start, end)
                problems.append(
                    located(recording, f"{name} ({recording.label}) overlaps {last.origin}, which {conflict}.")
                )
                if end > last_end:
                    last, last_start, last_end = recording, start, end
    return merged


def _time_columns(rows: Sequence[Row], chosen: Columns) -> _TimeColumns | None:
    headers = rows[0].headers
    # UrbanSound8K's times say where each file was cut from, in a recording that is not there.
    already_cut = bare_name(headers.get("filename", "")) == "slicefilename" and not chosen.start
    if chosen.start is False or chosen.end is False or already_cut:
        return None
    given = {key for key in ("start", "end") if getattr(chosen, key)}
    words = {key: {key} if key in given else _words(header) for key, header in headers.items() if key[:4] != "own "}
    may_be_times = _STARTS | _ENDS | _DURATIONS | {"offset", "time"}
    words = {
        key: one for key, one in words.items() if key in given or (one & may_be_times and _holds_numbers(rows, key))
    }

    def named(wanted: set[str], but: str | None = None) -> str | None:
        """Of several, the one with the fewest other words."""
        found = [column for column in words if words[column] & wanted and not words[column] & _NOT_TIMES]
        return min((column for column in found if column != but), key=lambda column: len(words[column]), default=None)

    start, duration = named(_STARTS), named(_DURATIONS)
    if start is None and duration:
        start = next((column for column in words if words[column] - {"s", "sec"} in ({"offset"}, {"time"})), None)
    end = named(_ENDS) or named({"offset"}, but=start)
    where = rows[0].origin.rpartition(" row ")[0]
    if start is None:
        if end is not None and words[end] <= {"end", "stop", "time", "s", "sec"}:
            raise AscError(f"{where} has {headers[end]}, but no start. Add data.columns.start=NAME. {IGNORE_TIMES}")
        return None
    last = end or duration
    if last is None:
        raise AscError(f"{where} has {headers[start]}, but no end. Add data.columns.end=NAME. {IGNORE_TIMES}")
    for column in (start, last):
        if _words(headers[column]) & _OTHER_UNITS and not any(":" in row.cells[column] for row in rows):
            raise AscError(f"The column {headers[column]} of {where} is not in seconds. Convert it. {IGNORE_TIMES}")
    file_offset = next((column for column in words if words[column] >= {"file", "offset"}), None)
    return _TimeColumns(start, last, end is None, file_offset if words[start] >= {"begin"} else None)


@lru_cache
def _words(header: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()
    return set(_WORDS.findall(re.sub(r"(?<=[a-z])(start|onset)|(?<=^t)(end)", r" \1\2", spaced)))


def _holds_numbers(rows: Sequence[Row], column: str) -> bool:
    """Not the dates of the recordings, nor the stations of a ride."""
    cells = [row.cells[column] for row in rows if row.cells[column]]
    return 2 * sum(bool(re.match(r"[-+.,]?\d", cell)) and not _DATE.search(cell) for cell in cells) > len(cells)


def _unclear_numbers(cells: Sequence[str]) -> set[str]:
    """Cells such as 1,200 that may be either 1.2 or 1200, as far as the other cells tell."""
    candidates = {cell for cell in cells if _MAYBE_THOUSANDS.fullmatch(cell)}
    others = [cell for cell in cells if cell and cell not in candidates]
    decimal_marks = {mark for mark in ".," if any(mark in cell for cell in others)}
    # A program that writes 1.200 for 1.2 also writes 900.000, not 900.
    padded_among_whole = any(cell.isdecimal() and int(cell) for cell in others)
    return {
        cell
        for cell in candidates
        if cell[-4] not in decimal_marks
        and (cell[-4] == "," or decimal_marks or (padded_among_whole and cell[-1] == "0"))
    }


def _cell_seconds(text: str, header: str, unclear: Collection[str]) -> float:
    if not text:
        raise ValueError(f"{header} is empty. Give both times, or neither for the whole file")
    if text in unclear:
        whole, decimal = re.sub("[.,]", "", text), text.replace(",", ".").rstrip("0").rstrip(".")
        raise ValueError(f"{header} is {text}, which may be {decimal} or {whole}. Write it as one of these")
    in_milliseconds = _words(header) & _MILLISECONDS and "ss" not in _words(header) and ":" not in text  # not ss.msec
    return seconds(text) / 1000 if in_milliseconds else seconds(text)
