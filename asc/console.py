"""The terminal: results go to standard output, notes and progress to standard error."""

import re
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

SECONDS_BETWEEN_LOG_LINES = 60
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

# Markup is off because labels and paths are users' text.
_notes = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeRemainingColumn(),
    TextColumn("left"),
    console=_notes,
    transient=True,
    refresh_per_second=2,
    speed_estimate_period=24 * 3600,
    redirect_stdout=False,
)


def note(text: str = "") -> None:
    _notes.print(text)


def command(verb: str, *arguments: str) -> str:
    """As it is typed into a shell."""
    return shlex.join(["python", "-m", f"asc.{verb}", *arguments])


def counted(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def size(n_bytes: float) -> str:
    scale, unit = (1e9, "GB") if n_bytes >= 1e9 else (1e6, "MB") if n_bytes >= 1e6 else (1e3, "kB")
    return f"{n_bytes / scale:,.1f} {unit}"


def millions(count: float) -> str:
    return f"{count / 1e6:,.1f} M"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def printable(text: str) -> str:
    """Users' text, without the characters that would command the terminal."""
    return _CONTROL.sub("?", text)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1, file: TextIO | None = None
) -> None:
    """A row a line, never wrapped, so that it can be searched. Columns past `text_columns` hold numbers."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (cell + gaps[place] if place < text_columns else gaps[place] + cell for place, cell in enumerate(row))
        print("  ".join(padded).rstrip(), file=file)


@contextmanager
def progress(title: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
    """A bar with the time left; in a log file, a line a minute. Yields the function that advances it."""
    task_id = _bars.add_task(title, total=total, completed=int(done))
    task = _bars.tasks[-1]
    last_line = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal last_line
        _bars.advance(task_id, amount)
        if not _notes.is_terminal and time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            left = f", {duration(task.time_remaining)} left" if task.time_remaining else ""
            note(f"{title}: {task.percentage:.0f}%{left}")

    if _notes.is_terminal:
        _bars.start()
    try:
        yield advance
    finally:
        _bars.remove_task(task_id)
        if _notes.is_terminal and not _bars.tasks:
            _bars.stop()


@contextmanager
def watched_progress(title: str, total: int, count: Callable[[], int]) -> Iterator[None]:
    """A bar for work that other processes may be doing: `count` says how much is done."""
    over = threading.Event()

    def watch(advance: Callable[[float], None]) -> None:
        done = 0
        while not over.wait(1):
            if (now := count()) > done:
                advance(now - done)
                done = now

    with progress(title, total) as advance:
        watcher = threading.Thread(target=watch, args=[advance], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()


def hide_progress() -> None:
    _bars.disable = True
