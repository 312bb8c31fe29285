"""Times as people and recorders write them: a start in a file's name, and the length of a period."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePath

from asc.errors import AscError

DATE = r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])"
_DATE_AND_TIME = re.compile(
    DATE
    + r"""(?:[-_.$T\s]{0,3} | \sat\s)  # Song Meters write $ when their clock is set by GPS
    (\d\d | \d(?=[.:]\d\d[.:]\d\d)) [-_.:h]? (\d\d) (?:[-_.:m]? (\d\d))? (?!\d)
    (?:[\s_]? ([AP]M) (?![a-z\d]))?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PERIOD = re.compile(r"(\d*\.?\d+) ?([a-z]*)", re.ASCII)
_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_LONGEST_PERIOD = 366 * _UNITS["d"]


def start_time(filename: str) -> datetime | None:
    """The first date with a time of day in a file's name, as written there: time zones are not converted."""
    for match in _DATE_AND_TIME.finditer(PurePath(filename).name):
        year, month, day, hour, minute, second = (int(number or 0) for number in match.groups()[:6])
        if match[7] and 1 <= hour <= 12:
            hour = hour % 12 + (12 if match[7].upper() == "PM" else 0)
        with suppress(ValueError):  # some other number, which only looks like a time
            return datetime(year, month, day, hour, minute, second)
    return None


def period_length(every: str | float | timedelta) -> timedelta:
    """From text such as "90s", "15min", "1h" or "1d", or from seconds."""
    match = _PERIOD.fullmatch(str(every.total_seconds() if isinstance(every, timedelta) else every).strip().lower())
    if not match or match[2] not in _UNITS:
        raise AscError(f"A period is a number and s, min, h or d, such as 90s, 15min, 1h or 1d, not {every!r}.")
    seconds = float(match[1]) * _UNITS[match[2]]
    if not 1 <= seconds <= _LONGEST_PERIOD:
        raise AscError(f"A period lasts from 1s to 366d, not {every}.")
    return timedelta(seconds=seconds)


def elapsed(seconds: float, tenths: bool = False) -> str:
    """As in "36:05:20", or "36:05:20.5". Without `tenths`, they are shown only if there are any."""
    whole, tenth = divmod(round(10 * seconds), 10)
    text = f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
    return f"{text}.{tenth}" if tenths or tenth else text
