"""The paper's systems: averages and random forests over members, scored by rules that leak nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asc.data.manifest import Fold
from asc.inference.forest import Forest
from asc.scoring.metrics import Sample
from asc.scoring.panel import Member, Panel
from asc.scoring.stacking import ForestSettings, fit_forest

_TREES_ON_TRIAL = 100  # enough to tell whether a forest beats the average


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
    if members and len(panel.manifest.test):  # where its labels are withheld, this system has no score
        systems.append(System(f"{len(members)}models_rf", members, folds[:1], True))
    if len(folds) > panel.cross_validated:  # cross-validation fits each fold's forest on the other folds
        for chosen in {len(chosen): chosen for chosen in (members, without_pae) if chosen}.values():
            systems.append(System(f"{len(chosen)}models-{len(folds)}folds_rf", chosen, folds, True))
    if members:
        systems.append(System(f"{len(members)}models-{len(folds)}folds_avg", members, folds, False))
    if on_all:
        systems.append(System(f"{len(on_all)}models-all_avg", on_all, ["all"], False))
    return systems


def default_system(panel: Panel, systems: Sequence[System], settings: ForestSettings, seed: int) -> System:
    """The average of all members and folds, unless their forest beats it beyond noise on the training folds."""
    mean = max(
        (system for system in systems if not system.uses_forest),
        key=lambda system: ("all" not in system.folds, len(system.members)),
    )
    rivals = (one for one in systems if one.uses_forest and (one.members, one.folds) == (mean.members, mean.folds))
    forest = next(rivals, None)
    if forest is None or len(forest.folds) < 2:  # one fold leaves no rows to try it on
        return mean
    if panel.cross_validated:
        stacked = forest.probabilities
    else:
        trial = settings.model_copy(update={"trees": min(settings.trees, _TREES_ON_TRIAL)})
        stacked = _cross_validated_forest(panel, forest, trial, seed)
    assert stacked is not None
    manifest, clips = panel.manifest, panel.out_of_fold
    sample = Sample(manifest.targets[clips], [manifest.clips[index].group for index in clips], len(manifest.labels))
    averaged = np.mean([_out_of_fold(panel, member) for member in mean.members], 0)
    _, (least_gain, _) = sample.difference((sample.hits(stacked) - sample.hits(averaged))[None])
    return forest if least_gain > 0 else mean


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
    system.forest = _fit_on_folds(panel, system, system.folds, settings, seed)
    if not panel.cross_validated:
        by_fold = [np.hstack([one.predictions[fold][panel.scored] for one in system.members]) for fold in system.folds]
        system.probabilities = np.mean([system.forest.predict_proba(inputs) for inputs in by_fold], 0)
    elif len(system.folds) > 1:
        system.probabilities = _cross_validated_forest(panel, system, settings, seed)


def _cross_validated_forest(panel: Panel, system: System, settings: ForestSettings, seed: int) -> np.ndarray:
    """Each fold's clips, through a forest fitted on the other folds'."""
    inputs, fold_numbers = _forest_inputs(panel, system), panel.manifest.fold_numbers[panel.out_of_fold]
    probabilities = np.zeros((len(inputs), len(panel.manifest.labels)))
    for fold in system.folds:
        forest = _fit_on_folds(panel, system, [other for other in system.folds if other != fold], settings, seed)
        probabilities[fold_numbers == fold] = forest.predict_proba(inputs[fold_numbers == fold])
    return probabilities


def _fit_on_folds(panel: Panel, system: System, folds: Sequence[Fold], settings: ForestSettings, seed: int) -> Forest:
    manifest = panel.manifest
    rows = np.isin(manifest.fold_numbers[panel.out_of_fold], folds)
    targets = manifest.targets[panel.out_of_fold][rows]
    return fit_forest(_forest_inputs(panel, system)[rows], targets, len(manifest.labels), settings, seed)


def _forest_inputs(panel: Panel, system: System) -> np.ndarray:
    return np.hstack([_out_of_fold(panel, member) for member in system.members])


def _out_of_fold(panel: Panel, member: Member) -> np.ndarray:
    clips = panel.out_of_fold
    probabilities = np.empty((len(clips), len(panel.manifest.labels)), np.float32)
    for fold in panel.folds:
        own = panel.manifest.fold_numbers[clips] == fold
        probabilities[own] = member.predictions[fold][clips[own]]
    return probabilities
