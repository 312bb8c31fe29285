"""Accuracy beside cost, for everything that a user could ship: systems, single models and students."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from asc.errors import AscError
from asc.inference.cost import Cost
from asc.scoring.metrics import Sample
from asc.scoring.panel import Panel
from asc.scoring.systems import System, average
from asc.study.folder import Study, difference
from asc.study.sources import why_stale

Row = dict[str, Any]


def system_rows(panel: Panel, systems: Sequence[System]) -> Iterator[Row]:
    """A system costs what the model file runs for it: every fold's models, and the forest."""
    for system in systems:
        if system.probabilities is not None:
            costs = [member.cost for member in system.members for _ in system.folds]
            forest = Cost(sum(array.nbytes for array in system.forest or []), 0)
            total = None if None in costs else Cost(*map(sum, zip(forest, *filter(None, costs), strict=True)))
            yield _row(system.name, "system", panel.sample, panel.sample.hits(system.probabilities), total)


def model_rows(panel: Panel, kind: str = "model", prefix: str = "") -> Iterator[Row]:
    """One model of each member: its cost, and the mean accuracy of the folds' models, each on its own."""
    for member in panel.members if len(panel.scored) else []:
        if (probabilities := average(panel, [member])) is not None:
            by_fold = [one[panel.scored] for one in member.predictions.values()]
            hits = np.mean([*map(panel.sample.hits, [probabilities] if panel.cross_validated else by_fold)], 0)
            yield _row(prefix + member.name, kind, panel.sample, hits, member.cost)


def student_rows(panel: Panel, home: Path) -> Iterator[Row]:
    """The finished students in the folders under `home`, if they are scored on the very clips that the panel is."""
    for study in (Study(folder) for folder in sorted(home.glob("*/")) if Study(folder).has_teachers):
        if why_stale(study.folder):
            continue
        with suppress(AscError):  # one that is unfinished or damaged should not cost its teachers their report
            students = Panel([study], quiet=True)
            if not difference(students.manifest, panel.manifest) and np.array_equal(students.scored, panel.scored):
                yield from model_rows(students, "student", f"{study.name}/")


def _row(name: str, kind: str, sample: Sample, hits: np.ndarray, cost: Cost | None) -> Row:
    return {"name": name, "kind": kind, **sample.accuracy(hits)} | (
        cost._asdict() if cost else dict.fromkeys(Cost._fields)
    )
