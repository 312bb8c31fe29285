"""Showing the library's log and progress: on standard error, or in a notebook's cell."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from asc.progress import Advance, listener
from asc.text import duration

SECONDS_BETWEEN_LOG_LINES = 60
_SECONDS_BETWEEN_DRAWINGS = 0.5


@contextmanager
def display(bars: bool = True) -> Iterator[None]:
    """Show asc's messages and progress meanwhile. Without `bars`, or in a log file, progress is a line a minute."""
    if listener.get() is not None:
        yield
        return
    shown, logger = _Display(bars), logging.getLogger("asc")
    level, propagate, token = logger.level, logger.propagate, listener.set(shown.task)
    logger.addHandler(shown)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        listener.reset(token)
        logger.removeHandler(shown)
        logger.setLevel(level)
        logger.propagate = propagate


class _Display(logging.Handler):
    def __init__(self, bars: bool) -> None:
        super().__init__()
        # Markup is off because labels and paths are users' text.
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=self._console,
            transient=True,
            refresh_per_second=1 / _SECONDS_BETWEEN_DRAWINGS,
            speed_estimate_period=24 * 3600,
            redirect_stdout=False,
        )
        self._live = bars and self._console.is_terminal and not self._console.is_jupyter
        self._cell = None
        if self._console.is_jupyter:  # rich's own live display would need ipywidgets
            from IPython.display import display

            self._cell = display({"text/plain": ""}, raw=True, display_id=True)

    def emit(self, record: logging.LogRecord) -> None:
        if self._cell:
            print(record.getMessage())
        else:
            self._console.print(record.getMessage())

    @contextmanager
    def task(self, title: str, total: float, done: float) -> Iterator[Advance]:
        task_id = self._bars.add_task(title, total=total, completed=int(done))
        task, last_shown = self._bars.tasks[-1], time.monotonic()

        def advance(amount: float) -> None:
            nonlocal last_shown
            self._bars.advance(task_id, amount)
            pause = _SECONDS_BETWEEN_DRAWINGS if self._cell else SECONDS_BETWEEN_LOG_LINES
            if self._live or time.monotonic() - last_shown < pause:
                return
            last_shown = time.monotonic()
            if self._cell:
                self._cell.update(self._bars.make_tasks_table(self._bars.tasks))
            else:
                left = f", {duration(task.time_remaining)} left" if task.time_remaining else ""
                self._console.print(f"{title}: {task.percentage:.0f}%{left}")

        if self._live:
            self._bars.start()
        try:
            yield advance
        finally:
            self._bars.remove_task(task_id)
            if self._live and not self._bars.tasks:
                self._bars.stop()
            if self._cell and not self._bars.tasks:
                self._cell.update({"text/plain": ""}, raw=True)
