"""The paper's systems: averages and random forests over members, scored by rules that leak nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier

from asc.data.manifest import Fold
from asc.hardware import cores
from asc.inference.forest import Forest
from asc.scoring.panel import Member, Panel
from asc.study.settings import Section


class ForestSettings(Section):
    trees: PositiveInt
    min_leaf: PositiveInt


@dataclass
class System:
    name: str
    members: Sequence[Member]
    folds: Sequence[Fold]
    uses_forest: bool
    forest: Forest | None = None  # fitted on all its folds' rows, for new recordings
    probabilities: np.ndarray | None = None  # for the panel's scored clips


def plan_systems(panel: Panel) -> list[System]:
    """In the paper's order, named by their numbers of members and folds."""
    members = [member for member in panel.members if not member.on_all]
    on_all = [member for member in panel.members if member.on_all]
    without_pae = [member for member in members if not member.uses_pae]
    folds, systems = panel.folds, []
    if members and not panel.cross_validated:
        systems.append(System(f"{len(members)}models_rf", members, folds[:1], True))
    if len(folds) > panel.cross_validated:  # cross-validation fits each fold's forest on the other folds
        for chosen in {len(chosen): chosen for chosen in (members, without_pae) if chosen}.values():
            systems.append(System(f"{len(chosen)}models-{len(folds)}folds_rf", chosen, folds, True))
    if members:
        systems.append(System(f"{len(members)}models-{len(folds)}folds_avg", members, folds, False))
    if on_all:
        systems.append(System(f"{len(on_all)}models-all_avg", on_all, ["all"], False))
    return systems


def default_system(systems: Sequence[System]) -> System:
    """The forest over all members and folds. One member leaves a forest nothing to weigh, so then the average."""

    def rank(system: System) -> tuple[bool, int, int, bool]:
        members = len(system.members)
        return "all" not in system.folds, members, len(system.folds), system.uses_forest == (members > 1)

    return max(systems, key=rank)


def average(panel: Panel, members: Sequence[Member]) -> np.ndarray | None:
    """The members' mean on the scored clips. In cross-validation only a clip's own fold counts."""
    if not panel.cross_validated:
        return np.mean([member.predictions[fold][panel.scored] for member in members for fold in member.folds], 0)
    return None if members[0].on_all else np.mean([_out_of_fold(panel, member) for member in members], 0)


def validation_accuracy(panel: Panel, member: Member) -> float | None:
    if member.on_all:
        return None
    return float((_out_of_fold(panel, member).argmax(1) == panel.manifest.targets[panel.out_of_fold]).mean())


def fit_system(panel: Panel, system: System, settings: ForestSettings, seed: int) -> None:
    if not system.uses_forest:
        system.probabilities = average(panel, system.members)
        return
    manifest, classes = panel.manifest, len(panel.manifest.labels)
    inputs = np.hstack([_out_of_fold(panel, member) for member in system.members])
    targets, fold_numbers = manifest.targets[panel.out_of_fold], manifest.fold_numbers[panel.out_of_fold]

    def fitted(folds: Sequence[Fold]) -> RandomForestClassifier:
        rows = np.isin(fold_numbers, folds)
        forest = RandomForestClassifier(settings.trees, min_samples_leaf=settings.min_leaf, random_state=seed)
        forest.set_params(n_jobs=cores() if rows.sum() > 1000 else 1).fit(inputs[rows], targets[rows])
        return forest.set_params(n_jobs=1)  # threads would add the trees up in any order

    def predicted(forest: RandomForestClassifier, rows: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(rows), classes))
        probabilities[:, forest.classes_] = forest.predict_proba(rows)  # a class may be absent from its rows
        return probabilities

    forest = fitted(system.folds)
    system.forest = Forest.from_sklearn(forest, classes)
    if panel.cross_validated:
        system.probabilities = np.zeros((len(inputs), classes))
        for fold in system.folds:
            others = [other for other in system.folds if other != fold]
            system.probabilities[fold_numbers == fold] = predicted(fitted(others), inputs[fold_numbers == fold])
    else:
        by_fold = [np.hstack([one.predictions[fold][panel.scored] for one in system.members]) for fold in system.folds]
        system.probabilities = predicted(forest, np.vstack(by_fold)).reshape(len(by_fold), -1, classes).mean(0)


def _out_of_fold(panel: Panel, member: Member) -> np.ndarray:
    clips = panel.out_of_fold
    probabilities = np.empty((len(clips), len(panel.manifest.labels)), np.float32)
    for fold in panel.folds:
        own = panel.manifest.fold_numbers[clips] == fold
        probabilities[own] = member.predictions[fold][clips[own]]
    return probabilities
