"""Numbers, commands and tables as text."""

import re
import shlex
from collections.abc import Iterable, Sequence
from datetime import timedelta

from rich.cells import cell_len

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def command(verb: str, *arguments: str) -> str:
    """As it is typed into a shell."""
    return shlex.join(["python", "-m", f"asc.{verb}", *arguments])


def counted(number: int, noun: str) -> str:
    """As in "1 clip" and "1,200 classes"."""
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def size(n_bytes: float) -> str:
    """Bytes in kB, MB or GB."""
    for scale, unit in [(1e9, "GB"), (1e6, "MB")]:
        if n_bytes >= scale:
            return f"{n_bytes / scale:,.1f} {unit}"
    return f"{n_bytes / 1e3:,.1f} kB"


def millions(count: float) -> str:
    """As in "6.6 M"."""
    return f"{count / 1e6:,.1f} M"


def duration(seconds: float) -> str:
    """As in "12.5 s", or from one minute on "0:03:20"."""
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def printable(text: str) -> str:
    """Users' text, without the characters that would command the terminal."""
    return _CONTROL.sub("?", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """A row a line, never wrapped, so that it can be searched. Columns past `text_columns` hold numbers."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (cell + gaps[place] if place < text_columns else gaps[place] + cell for place, cell in enumerate(row))
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def study_option(folders: Sequence[object]) -> str:
    """The setting that names one study, or several."""
    names = ",".join(map(str, folders))
    return f"study=[{names}]" if len(folders) > 1 else f"study={names}"
