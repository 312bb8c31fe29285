"""The members of one or more studies, with their predictions joined to the same clips."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from asc.console import counted, note
from asc.data.manifest import Fold
from asc.errors import AscError, some_of
from asc.inference.cost import Cost, cost_of
from asc.inference.model_file import read_classifier
from asc.inference.served import frozen
from asc.scoring.metrics import Sample
from asc.study.census import Census
from asc.study.folder import Study, difference
from asc.study.run import Run


@dataclass
class Member:
    name: str
    study: Study
    axes: dict[str, Any]
    runs: dict[Fold, Run]
    predictions: dict[Fold, np.ndarray]  # (clips, classes); NaN where the run trained

    @property
    def folds(self) -> tuple[Fold, ...]:
        return tuple(self.runs)

    @property
    def on_all(self) -> bool:
        return self.folds == ("all",)

    @property
    def first_run(self) -> Run:
        return next(iter(self.runs.values()))

    @property
    def uses_pae(self) -> bool:
        return self.first_run.settings["channels"] == 4

    @cached_property
    def cost(self) -> Cost | None:
        """Of one model. A run that did not record it is counted here, unless that would run foreign code."""
        run = self.first_run
        if "cost" in run.record:
            return Cost(**run.record["cost"])
        with suppress(AscError):
            blueprint, weights = read_classifier(run.model_file, trust=False)
            return cost_of(frozen(blueprint, weights), weights)
        return None


class Panel:
    def __init__(self, studies: Sequence[Study], partial: bool = False, quiet: bool = False) -> None:
        self.studies = list(studies)
        self.manifest = studies[0].manifest
        for study in studies[1:]:
            if change := difference(study.manifest, self.manifest):
                raise AscError(f"{study} has other clips or folds than {studies[0]}: {change}.")
        self.folds = sorted({fold for study in studies for fold in Census(study).folds})
        self.censuses = [Census(study, self.folds) for study in studies]
        if not quiet:
            self._report_missing(partial)

        self.members = [member for census in self.censuses for member in self._members(census)]
        if not self.members:
            raise AscError("No member has all of its runs yet.")
        repeats = Counter(member.name for member in self.members)
        prefixes = [study.name for study in studies]
        for member in self.members:
            if repeats[member.name] > 1:
                alike = prefixes.count(member.study.name) > 1
                prefix = f"study{self.studies.index(member.study) + 1}" if alike else member.study.name
                member.name = f"{prefix}:{member.name}"

    @property
    def runs(self) -> list[Run]:
        return [run for member in self.members for run in member.runs.values()]

    @property
    def cross_validated(self) -> bool:
        return not self.manifest.has_test_labels

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """The clips that have a prediction from a model that did not train on them."""
        return np.flatnonzero(np.isin(self.manifest.fold_numbers, self.folds))

    @property
    def scored(self) -> np.ndarray:
        return self.out_of_fold if self.cross_validated else self.manifest.test

    @cached_property
    def sample(self) -> Sample:
        groups = [self.manifest.clips[index].group for index in self.scored]
        return Sample(self.manifest.targets[self.scored], groups, len(self.manifest.labels))

    def _members(self, census: Census) -> list[Member]:
        grouped: dict[tuple[str, bool], dict[Fold, Run]] = {}
        for name, fold in census.expected:
            grouped.setdefault((name, fold == "all"), {})[fold] = census.run(name, fold)
        return [
            Member(
                name + "-all" * (on_all and bool(self.folds)),
                census.study,
                census.axes[name],
                runs,
                {fold: run.read_predictions(self.manifest) for fold, run in runs.items()},
            )
            for (name, on_all), runs in grouped.items()
            if all(run.finished for run in runs.values())
        ]

    def _report_missing(self, partial: bool) -> None:
        lines = []
        for census in self.censuses:
            if census.missing:
                names = [census.run(*place).name for place in census.missing]
                lines.append(f"{census.study} lacks {counted(len(names), 'run')}: {some_of(names, 48)}. To train:")
                lines += [f"  {command}" for command in census.commands(census.missing)]
        if lines and not partial:
            raise AscError("\n".join([*lines, "Or add partial=true to go on with the members that are complete."]))
        untrained = [fold for fold in range(self.manifest.folds) if fold not in self.folds]
        for census in self.censuses if untrained and not lines else []:
            if places := [(member, fold) for member in census.on_folds for fold in untrained]:
                lines.append(f"{census.study} has no runs on fold {some_of(untrained)}. To add them:")
                lines += [f"  {command}" for command in census.commands(places)]
        for line in lines:
            note(line)
