"""Which runs a study should have, and the commands that train those it lacks."""

import math
from collections.abc import Sequence
from typing import Any

from asc.errors import some_of
from asc.evaluation import Fold
from asc.study.folder import Study
from asc.study.run import Run
from asc.study.settings import run_name
from asc.text import command, counted


class RunInventory:
    """Every member is expected on every fold, counting both finished runs and the last command's plan."""

    def __init__(self, study: Study, folds: Sequence[int] = ()) -> None:
        self.study = study
        plan = study.plan
        self.overrides: list[str] = plan["overrides"]
        records = [vars(run.record) for run in study.runs() if run.finished] + plan["runs"]
        self.axes: dict[str, dict[str, Any]] = {entry["member"]: entry["axes"] for entry in records}
        self.folds: list[int] = sorted({*folds, *(entry["fold"] for entry in records)} - {"all"})
        self.on_folds = sorted({entry["member"] for entry in records if entry["fold"] != "all"})
        on_all = {entry["member"] for entry in records if entry["fold"] == "all"}
        self.expected: list[tuple[str, Fold]] = [(member, fold) for member in self.on_folds for fold in self.folds]
        self.expected += [(member, "all") for member in sorted(on_all)]
        self.missing = [place for place in self.expected if not self.run(*place).finished]

    @property
    def has_complete_member(self) -> bool:
        """Whether any member has finished on all of its folds, or on the whole training split."""
        expected, missing = ({(name, fold == "all") for name, fold in one} for one in (self.expected, self.missing))
        return bool(expected - missing)

    def describe_missing(self) -> list[str]:
        """Lines that name the missing runs, and the commands that train them."""
        names = [self.run(*place).name for place in self.missing]
        lacks = f"{self.study} lacks {counted(len(names), 'run')}: {some_of(names, 48)}. To train:"
        return [lacks, *(f"  {line}" for line in self.commands(self.missing))]

    def run(self, member: str, fold: Fold) -> Run:
        """A member's run on a fold, finished or not."""
        return self.study.run(run_name(member, fold))

    def commands(self, places: Sequence[tuple[str, Fold]]) -> list[str]:
        """Commands that train these runs and no others that are unfinished."""
        if self.study.has_teachers:
            return [f"the `{command('distill')}` command of {self.study}, again"]
        members = list(dict.fromkeys(member for member, _ in places))
        together = self._sweep(members, [fold for _, fold in places])
        wanted = {*places, *(place for place in self.expected if place not in self.missing)}
        is_grid = math.prod(map(len, together.values())) == len(members) * len(together["fold"])
        if is_grid and all((member, fold) in wanted for member in members for fold in together["fold"]):
            sweeps = [together]
        else:
            sweeps = [self._sweep([one], [fold for member, fold in places if member == one]) for one in members]
        return [
            command("train", "-m", *self.overrides, *map(_override, sweep.items()), f"study={self.study}")
            for sweep in sweeps
        ]

    def _sweep(self, members: Sequence[str], folds: Sequence[Fold]) -> dict[str, list[Any]]:
        values: dict[str, list[Any]] = {}
        for member in members:
            for setting, value in self.axes[member].items():
                values.setdefault(setting, []).append(value)
        return {setting: list(dict.fromkeys(found)) for setting, found in (values | {"fold": list(folds)}).items()}


def _override(item: tuple[str, list[Any]]) -> str:
    setting, values = item
    return f"{setting}=" + ",".join(str(value).lower() if isinstance(value, bool) else str(value) for value in values)
