"""Reporting progress. The library draws nothing itself: whoever wants to show progress listens for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float, float], AbstractContextManager[Advance]]

listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def progress(title: str, total: float, done: float = 0) -> AbstractContextManager[Advance]:
    """A piece of work of size `total`, of which `done` is done already. Yields the function that advances it."""
    show = listener.get()
    return show(title, total, done) if show else nullcontext(lambda _: None)


@contextmanager
def watched_progress(title: str, total: int, count: Callable[[], int]) -> Iterator[None]:
    """For work that other processes may be doing: `count` says how much is done."""
    over = threading.Event()

    def watch(advance: Advance) -> None:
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
