"""Accuracy beside cost, for everything that a user could ship: systems, single models and students."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from asc.errors import AscError
from asc.evaluation.metrics import Sample
from asc.evaluation.systems import System, average
from asc.inference.cost import Cost
from asc.study.folder import Study, difference
from asc.study.members import StudyPredictions, cost_together
from asc.study.sources import why_stale

Row = dict[str, Any]


def system_rows(ensemble: StudyPredictions, systems: Sequence[System]) -> Iterator[Row]:
    """A system costs what the model file runs for it: every fold's models, and the forest."""
    for system in systems:
        if system.probabilities is not None:
            names = {member.name for member in system.members}
            total = cost_together([member for member in ensemble.members if member.name in names], len(system.folds))
            if total and system.forest:
                total = Cost(total.weight_bytes + sum(array.nbytes for array in system.forest), total.multiply_adds)
            yield _row(system.name, "system", ensemble.sample, ensemble.sample.hits(system.probabilities), total)


def model_rows(ensemble: StudyPredictions, kind: str = "model", prefix: str = "") -> Iterator[Row]:
    """One model of each member: its cost, and the mean accuracy of the folds' models, each on its own."""
    if not len(ensemble.scored):
        return
    for member in ensemble.members:
        if (probabilities := average(ensemble, [member])) is not None:
            by_fold = [one[ensemble.scored] for one in member.predictions.values()]
            scored = [probabilities] if ensemble.cross_validated else by_fold
            hits = np.mean([ensemble.sample.hits(one) for one in scored], 0)
            yield _row(prefix + member.name, kind, ensemble.sample, hits, cost_together([member]))


def student_rows(ensemble: StudyPredictions, home: Path) -> Iterator[Row]:
    """The finished students in the folders under `home`, if they are scored on the same clips as the ensemble."""
    for study in (Study(folder) for folder in sorted(home.glob("*/")) if Study(folder).has_teachers):
        if why_stale(study.folder):
            continue
        with suppress(AscError):  # one that is unfinished or damaged should not cost its teachers their report
            students = StudyPredictions([study], quiet=True)
            same_data = not difference(students.manifest, ensemble.manifest)
            if same_data and np.array_equal(students.scored, ensemble.scored):
                yield from model_rows(students, "student", f"{study.name}/")


def _row(name: str, kind: str, sample: Sample, hits: np.ndarray, cost: Cost | None) -> Row:
    cost_fields = cost._asdict() if cost else dict.fromkeys(Cost._fields)
    return {"name": name, "kind": kind, **sample.accuracy(hits), **cost_fields}
