"""A search on disk: what it was started with, and a small file for each trial. Several processes can share it."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from asc.errors import AscError, some_of
from asc.files import shown, write_json

FORMAT_VERSION = 1

Metric = Literal["log_loss", "accuracy"]
Values = dict[str, int | float | str]
"""The searched settings, by name."""


class Trial(BaseModel):
    """One set of values, and what came of it. Number 0 has the starting settings."""

    number: int
    values: Values
    in_space: bool = True  # starting settings outside the space are only there for comparison
    state: Literal["running", "complete", "pruned", "diverged", "failed"] = "running"
    reason: str = ""  # why it failed
    epochs: int = 0
    seconds: float = 0.0
    rungs: dict[int, float] = Field(default_factory=dict)  # the objective after each epoch that could have pruned it
    objective: float | None = None  # lower is better
    accuracy: float | None = None  # on the groups that the trials are compared on
    log_loss: float | None = None
    set_aside: str = ""  # 1 for each right clip and 0 for each wrong one; nothing chooses by it


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """The complete ones, the best first."""
    complete = [trial for trial in trials if trial.state == "complete"]
    return sorted(complete, key=lambda trial: (trial.objective, trial.log_loss))


class SearchFolder:
    """A trial's process holds its lock. The system frees that on any kill, which tells the others to take it over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._elsewhere = "Give another folder with out=DIR, or delete this one."

    def __str__(self) -> str:
        return shown(self.path)

    def _lock(self) -> FileLock:
        """Held while the search's own files are checked or written."""
        return FileLock(self.path / ".lock")

    def adopt(self, settings: Mapping[str, Any], clips: str) -> None:
        """Record all that the trials depend on, or refuse it if the search was started with something else."""
        file = self.path / "search.json"
        if self.path.is_file() or (any(self.path.glob("[!.]*")) and not file.exists()):
            raise AscError(f"{self} is neither a search nor an empty folder. Give another with out=DIR.")
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            if not file.exists():
                write_json(file, {"version": FORMAT_VERSION, "clips": clips, "settings": settings})
        with _reading(file, self._elsewhere):
            stored = json.loads(file.read_bytes())
            if stored["version"] != FORMAT_VERSION:
                raise AscError(f"{self} has format version {stored['version']}. Upgrade asc to open it.")
            before, clips_before = dict(stored["settings"]), stored["clips"]
        if changed := [key for key in before | dict(settings) if before.get(key) != settings.get(key)]:
            values = (f"{key}={before.get(key)}, not {settings.get(key)}" for key in changed)
            raise AscError(f"{self} was started with {some_of(values, 4, '; ')}. {self._elsewhere}")
        if clips_before != clips:
            raise AscError(f"{self} was started on other clips, labels, groups or folds. {self._elsewhere}")

    def trials(self) -> list[Trial]:
        """By number."""
        trials = []
        for file in sorted(self.path.glob("trials/[0-9]*.json")):
            with _reading(file, "Delete it, and run the command again."):
                trials.append(Trial.model_validate_json(file.read_bytes()))
        return trials

    def write(self, trial: Trial) -> None:
        """Whole or not at all."""
        write_json(self.folder_of(trial).with_suffix(".json"), trial.model_dump())

    def folder_of(self, trial: Trial) -> Path:
        """For the files of the user's own loggers and callbacks. Without any, it is not made."""
        return self.path / "trials" / f"{trial.number:04}"

    @contextmanager
    def claim(self, propose: Callable[[Sequence[Trial]], Trial | None]) -> Iterator[Trial | None]:
        """Hold a trial that was interrupted, or else the new one that `propose` makes from all so far, if any."""
        with self._lock():
            trial, lock = self._interrupted()
            if not trial and (trial := propose(self.trials())):
                self.write(trial)
                lock = self._lock_of(trial)
                lock.acquire()
        try:
            yield trial
        finally:
            if lock:
                lock.release()

    def _interrupted(self) -> tuple[Trial | None, FileLock | None]:
        for trial in self.trials():
            if trial.state == "running":
                lock = self._lock_of(trial)
                with suppress(Timeout):
                    lock.acquire(timeout=0)
                    if trial in self.trials():  # its process may have finished it just now
                        return trial, lock
                    lock.release()
        return None, None

    def _lock_of(self, trial: Trial) -> FileLock:
        return FileLock(self.path / "trials" / f".{trial.number}.lock")


@contextmanager
def _reading(file: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise AscError(f"{shown(file)} is damaged. {advice}") from error
