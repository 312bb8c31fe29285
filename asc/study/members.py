"""The members of one or more studies, with their predictions joined to the same clips."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asc.errors import AscError, some_of
from asc.evaluation import Fold
from asc.evaluation.members import Member, MemberPredictions
from asc.inference.cost import Cost, cost_of
from asc.inference.model import frozen
from asc.inference.model_file import read_classifier
from asc.study.folder import Study, difference
from asc.study.inventory import RunInventory
from asc.study.run import Run

logger = logging.getLogger(__name__)


@dataclass
class StoredMember(Member):
    """A member with its runs on disk."""

    runs: dict[Fold, Run]

    @property
    def first_run(self) -> Run:
        """The run of its first fold, for what all of its runs share."""
        return next(iter(self.runs.values()))

    @cached_property
    def cost(self) -> Cost | None:
        """Of one network. A run that did not record it is counted here, unless that would run foreign code."""
        run = self.first_run
        if run.record.cost:
            return Cost(**run.record.cost)
        with suppress(AscError):
            spec, weights = read_classifier(run.model_file, trust=False)
            return cost_of(frozen(spec, weights), weights)
        return None


def cost_together(members: Sequence[StoredMember], folds: int = 1) -> Cost | None:
    """Of this many models of each member. Encoders are stored once, and run once for each channel mode."""
    networks = [member.cost for member in members if member.cost]
    if len(networks) < len(members):
        return None
    stored: dict[str, int] = {}
    passes = {}
    for run in (member.first_run for member in members):
        if encoders := run.record.encoder_cost:
            features = [(key, str(value)) for key, value in run.settings.items() if key.startswith("features.")]
            stored |= run.record.encoders or {}
            passes[*features, run.settings["channels"]] = encoders["multiply_adds"]
    weight_bytes = folds * sum(cost.weight_bytes for cost in networks) + sum(stored.values())
    return Cost(weight_bytes, folds * sum(cost.multiply_adds for cost in networks) + sum(passes.values()))


class StudyPredictions(MemberPredictions):
    """The finished members of some studies. `partial` accepts missing runs, and `quiet` does not look for them."""

    members: list[StoredMember]

    def __init__(self, studies: Sequence[Study], partial: bool = False, quiet: bool = False) -> None:
        self.studies = list(studies)
        self.manifest = studies[0].manifest
        for study in studies[1:]:
            if change := difference(study.manifest, self.manifest):
                raise AscError(f"{study} has other clips or folds than {studies[0]}: {change}.")
        self.folds = sorted({fold for study in studies for fold in RunInventory(study).folds})
        self.inventories = [RunInventory(study, self.folds) for study in studies]
        if not quiet:
            self._report_missing(partial)

        members = [member for inventory in self.inventories for member in self._members(inventory)]
        if not members:
            raise AscError("No member has all of its runs yet.")
        repeats = Counter(member.name for member in members)
        for member in members:
            if repeats[member.name] > 1:
                member.name = f"{member.study}:{member.name}"
        manifest = self.manifest
        groups = np.array([clip.group for clip in manifest.clips])
        super().__init__(members, self.folds, len(manifest.labels), manifest.targets, groups, manifest.fold_numbers)
        self.restricted = any(len(study.manifest.withheld) for study in studies)

    @property
    def runs(self) -> list[Run]:
        """Every run of every member."""
        return [run for member in self.members for run in member.runs.values()]

    def _members(self, inventory: RunInventory) -> list[StoredMember]:
        grouped: dict[tuple[str, bool], dict[Fold, Run]] = {}
        for name, fold in inventory.expected:
            grouped.setdefault((name, fold == "all"), {})[fold] = inventory.run(name, fold)
        study, members = inventory.study.name, []
        if [other.name for other in self.studies].count(study) > 1:
            study = f"study{self.studies.index(inventory.study) + 1}"
        for (name, on_all), runs in grouped.items():
            if all(run.finished for run in runs.values()):
                predictions = {fold: run.read_predictions(self.manifest) for fold, run in runs.items()}
                uses_pae = next(iter(runs.values())).settings["channels"] == 4
                title = f"{name}-all" if on_all and self.folds else name
                members.append(StoredMember(title, study, inventory.axes[name], uses_pae, predictions, runs))
        return members

    def _report_missing(self, partial: bool) -> None:
        lines = [line for inventory in self.inventories if inventory.missing for line in inventory.describe_missing()]
        if lines and not partial:
            raise AscError("\n".join([*lines, "Or add partial=true to continue with the members that are complete."]))
        untrained = [fold for fold in range(self.manifest.folds) if fold not in self.folds]
        if not lines:
            for inventory in self.inventories:
                if places := [(member, fold) for member in inventory.on_folds for fold in untrained]:
                    lines.append(f"{inventory.study} has no runs on fold {some_of(untrained)}. To add them:")
                    lines += [f"  {command}" for command in inventory.commands(places)]
        for line in lines:
            logger.warning(line)
