"""One run's folder. It counts as finished once `predictions.csv`, which is written last, exists."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from filelock import FileLock, Timeout

from asc.data.manifest import Manifest
from asc.errors import AscError
from asc.evaluation import Fold
from asc.files import class_columns, read_csv, write_csv, write_json, write_text
from asc.study.settings import Precision, RunSettings, flatten

State = Literal["done", "running", "failed", "interrupted", "missing"]
_COLUMNS = ["filename", "split", "label"]


@dataclass(frozen=True)
class RunRecord:
    """What a finished run recorded in run.json. Accuracies are None where it had no such clips."""

    name: str
    member: str
    fold: Fold
    val_accuracy: float | None
    test_accuracy: float | None
    seconds: float
    path: Path = field(repr=False)
    axes: dict[str, Any] = field(repr=False)
    hardware: str = field(repr=False)
    precision: Precision = field(repr=False)
    versions: dict[str, str] = field(repr=False)
    cost: dict[str, int] | None = field(repr=False)  # runs of 0.1.0 have none
    encoder_cost: dict[str, int] | None = field(repr=False)  # of frozen encoders, beside `cost`
    encoders: dict[str, int] | None = field(repr=False)  # the bytes of each, by the checksum of its weights


class Run:
    """The folder on disk. Making one reads nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.model_file = folder / "model.safetensors"
        self.predictions_file = folder / "predictions.csv"
        self.checkpoint_file = folder / "checkpoint.pt"
        self.failure_file = folder / "failure.txt"
        self.example_file = folder / "example.npy"  # the features of the study's first clip, for the report
        self.lock_file = folder / ".lock"

    @property
    def finished(self) -> bool:
        """Whether its model and its predictions are both there."""
        return self.predictions_file.exists() and self.model_file.exists()

    @property
    def state(self) -> State:
        """As `asc status` shows it."""
        if self.finished:
            return "done"
        if self._is_locked():
            return "running"
        if self.failure_file.exists():
            return "failed"
        return "interrupted" if self.checkpoint_file.exists() else "missing"

    @property
    def holds_work(self) -> bool:
        """Whether there is something here that a run with other settings would destroy."""
        files = (self.predictions_file, self.model_file, self.checkpoint_file)
        return (self.folder / "config.yaml").exists() and (any(map(Path.exists, files)) or self._is_locked())

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As stored, by dotted name. They are not validated, so that older runs keep opening."""
        try:
            return flatten(yaml.safe_load((self.folder / "config.yaml").read_bytes()))
        except (OSError, yaml.YAMLError, AttributeError) as error:
            raise self._damaged("config.yaml", "cannot be read") from error

    @cached_property
    def record(self) -> RunRecord:
        """Of a finished run."""
        try:
            stored = json.loads((self.folder / "run.json").read_bytes())
            scores = {f"{split}_accuracy": stored["accuracy"].get(split) for split in ("val", "test")}
            facts = {
                key: stored[key] for key in ("member", "fold", "seconds", "axes", "hardware", "precision", "versions")
            }
            costs = {key: stored.get(key) for key in ("cost", "encoder_cost", "encoders")}
            return RunRecord(name=self.name, path=self.folder, **costs, **scores, **facts)
        except (OSError, ValueError, KeyError) as error:
            raise self._damaged("run.json", "cannot be read") from error

    @property
    def precision(self) -> Precision | None:
        """The one that it trains in. Runs of 0.2.0 that were left to choose recorded it only at their end."""
        if self.settings["trainer.precision"] != "auto":
            return self.settings["trainer.precision"]
        return self.record.precision if self.finished else None

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of the user's own code and weights, as they were when it started. Runs of 0.2.0 have none."""
        try:
            return json.loads((self.folder / "checksums.json").read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise self._damaged("checksums.json", "cannot be read") from error

    def write_settings(self, settings: RunSettings) -> None:
        """Write config.yaml, and the checksums of what it only names."""
        if settings.checksums:
            write_json(self.folder / "checksums.json", settings.checksums)
        else:
            (self.folder / "checksums.json").unlink(missing_ok=True)
        text = yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        write_text(self.folder / "config.yaml", text)

    def write_record(self, record: dict[str, Any]) -> None:
        """Write run.json."""
        write_json(self.folder / "run.json", record)

    def write_curves(self, curves: Sequence[dict[str, float]]) -> None:
        """Write curves.csv, a row per epoch."""
        columns = list(dict.fromkeys(column for row in curves for column in row))
        write_csv(self.folder / "curves.csv", [columns, *([row.get(key, "") for key in columns] for row in curves)])

    def read_curves(self) -> list[dict[str, float]]:
        """A row per epoch, without the metrics that the epoch lacks."""
        try:
            columns, *rows = read_csv(self.folder / "curves.csv")
            return [{key: float(cell) for key, cell in zip(columns, row, strict=True) if cell} for row in rows]
        except (OSError, ValueError) as error:
            raise self._damaged("curves.csv", "cannot be read") from error

    def write_predictions(self, manifest: Manifest, clips: np.ndarray, probabilities: np.ndarray) -> None:
        """`probabilities` is (clips, classes), for the clips with these numbers."""
        rows = [_COLUMNS + class_columns(manifest.labels, _COLUMNS)]
        for index, row in zip(clips, probabilities.tolist(), strict=True):
            clip = manifest.clips[index]
            split = "test" if clip.split == "test" else "val"
            rows.append([clip.filename, split, clip.label, *(f"{value:.7g}" for value in row)])
        write_csv(self.predictions_file, rows)

    def read_predictions(self, manifest: Manifest) -> np.ndarray:
        """(clips, classes), joined to the manifest by name. The rows of clips that it trained on are NaN."""
        held_out = np.concatenate([manifest.val(self.record.fold), manifest.test])
        wanted = {manifest.clips[index].filename: index for index in held_out}
        probabilities = np.full((len(manifest.clips), len(manifest.labels)), np.nan, np.float32)
        try:
            header, *rows = read_csv(self.predictions_file)
            if header[3:] not in (class_columns(manifest.labels, _COLUMNS), manifest.labels):
                raise self._damaged("predictions.csv", "has other classes than the study")
            if len(rows) != len(wanted) or {row[0] for row in rows} != wanted.keys():
                raise self._damaged("predictions.csv", "does not hold exactly the run's held-out clips")
            if rows:
                probabilities[[wanted[row[0]] for row in rows]] = np.array([row[3:] for row in rows], float)
        except (ValueError, IndexError) as error:
            raise self._damaged("predictions.csv", "cannot be read") from error
        if not (np.allclose(probabilities[held_out].sum(1), 1, atol=1e-3) and (probabilities[held_out] >= 0).all()):
            raise self._damaged("predictions.csv", "holds values that are not probabilities")
        return probabilities

    def _is_locked(self) -> bool:
        if not self.lock_file.exists():
            return False
        try:
            with FileLock(self.lock_file, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only study
            return False

    def _damaged(self, name: str, problem: str) -> AscError:
        return AscError(f"{self.folder / name} {problem}. Restore it, or delete that run and train it again.")
