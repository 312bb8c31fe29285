"""The paper's systems: averages and random forests over members, scored by rules that leak nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from asc.evaluation import Fold
from asc.evaluation.calibration import cross_calibrated, fit_temperature
from asc.evaluation.members import Member, MemberPredictions
from asc.evaluation.metrics import Sample
from asc.evaluation.stacking import ForestSettings, fit_forest
from asc.inference.engine import tempered
from asc.inference.forest import Forest

_TREES_ON_TRIAL = 100  # enough to tell whether a forest beats the average


@dataclass
class System:
    """One way to combine members over folds: their average, or a random forest on their probabilities."""

    name: str
    members: Sequence[Member]
    folds: Sequence[Fold]
    uses_forest: bool
    forest: Forest | None = None  # fitted on all its folds' rows, for new recordings
    probabilities: np.ndarray | None = None  # (scored clips, classes)
    out_of_fold: np.ndarray | None = None  # (out-of-fold clips, classes), of the default system
    calibrates: str | None = None  # the system whose probabilities this one tempers
    temperature: float = 1.0


def plan_systems(ensemble: MemberPredictions) -> list[System]:
    """In the paper's order, named by their numbers of members and folds."""
    members = [member for member in ensemble.members if not member.on_all]
    on_all = [member for member in ensemble.members if member.on_all]
    without_pae = [member for member in members if not member.uses_pae]
    folds, systems = ensemble.folds, []
    if members and len(ensemble.test):  # where its labels are withheld, this system has no score
        systems.append(System(f"{len(members)}models_rf", members, folds[:1], True))
    fewest_folds = 2 if ensemble.cross_validated else 1  # cross-validation fits each fold's forest on the other folds
    if len(folds) >= fewest_folds:
        for chosen in {len(chosen): chosen for chosen in (members, without_pae) if chosen}.values():
            systems.append(System(f"{len(chosen)}models-{len(folds)}folds_rf", chosen, folds, True))
    if members:
        systems.append(System(f"{len(members)}models-{len(folds)}folds_avg", members, folds, False))
    if on_all:
        systems.append(System(f"{len(on_all)}models-all_avg", on_all, ["all"], False))
    if ensemble.restricted:  # a forest is fitted on every label of the folds
        return [system for system in systems if not system.uses_forest]
    return systems


def default_system(
    ensemble: MemberPredictions, systems: Sequence[System], settings: ForestSettings, seed: int
) -> System:
    """The average of all members and folds, unless their forest beats it beyond noise on the training folds."""
    mean = max(
        (system for system in systems if not system.uses_forest),
        key=lambda system: ("all" not in system.folds, len(system.members)),
    )
    if "all" not in mean.folds:
        mean.out_of_fold = np.mean([_out_of_fold(ensemble, member) for member in mean.members], 0)
    rivals = (one for one in systems if one.uses_forest and (one.members, one.folds) == (mean.members, mean.folds))
    forest = next(rivals, None)
    # One fold leaves no rows to try it on. A class that it never saw, it would never answer.
    if forest is None or len(forest.folds) < 2 or len(ensemble.unjudged_classes):
        return mean
    if ensemble.cross_validated:
        stacked = forest.probabilities
    else:
        trial = settings.model_copy(update={"trees": min(settings.trees, _TREES_ON_TRIAL)})
        stacked = _cross_validated_forest(ensemble, forest, trial, seed)
    assert stacked is not None and mean.out_of_fold is not None
    forest.out_of_fold = stacked
    clips = ensemble.out_of_fold
    sample = Sample(ensemble.targets[clips], ensemble.groups[clips], ensemble.classes)
    _, (least_gain, _) = sample.difference((sample.hits(stacked) - sample.hits(mean.out_of_fold))[None])
    return forest if least_gain > 0 else mean


def calibrated(ensemble: MemberPredictions, system: System) -> System | None:
    """The default system at the temperature that suits its out-of-fold predictions, if they cover every class."""
    if system.out_of_fold is None or system.probabilities is None:
        return None
    if len(ensemble.unjudged_classes) or ensemble.restricted:
        return None
    targets, groups = ensemble.targets[ensemble.out_of_fold], ensemble.groups[ensemble.out_of_fold]
    temperature = fit_temperature(system.out_of_fold, targets)
    if ensemble.cross_validated:  # these same clips are scored
        probabilities = cross_calibrated(system.probabilities, targets, groups)
    else:
        probabilities = tempered(system.probabilities, temperature)
    name = f"{system.name}_calibrated"
    return replace(system, name=name, probabilities=probabilities, calibrates=system.name, temperature=temperature)


def average(ensemble: MemberPredictions, members: Sequence[Member]) -> np.ndarray | None:
    """The members' mean on the scored clips. In cross-validation only a clip's own fold counts."""
    if not ensemble.cross_validated:
        return np.mean([member.predictions[fold][ensemble.scored] for member in members for fold in member.folds], 0)
    return None if members[0].on_all else np.mean([_out_of_fold(ensemble, member) for member in members], 0)


def validation_accuracy(ensemble: MemberPredictions, member: Member) -> float | None:
    """A member's out-of-fold accuracy, or None if it trained on all folds."""
    if member.on_all:
        return None
    return float((_out_of_fold(ensemble, member).argmax(1) == ensemble.targets[ensemble.out_of_fold]).mean())


def fit_system(ensemble: MemberPredictions, system: System, settings: ForestSettings, seed: int) -> None:
    """Set a system's `forest`, if it uses one, and its `probabilities`, if it can be scored."""
    if not system.uses_forest:
        system.probabilities = average(ensemble, system.members)
        return
    system.forest = _fit_on_folds(ensemble, system, system.folds, settings, seed)
    if not ensemble.cross_validated:
        scored = ensemble.scored
        by_fold = [np.hstack([one.predictions[fold][scored] for one in system.members]) for fold in system.folds]
        system.probabilities = np.mean([system.forest.predict_proba(inputs) for inputs in by_fold], 0)
    elif len(system.folds) > 1:
        system.probabilities = _cross_validated_forest(ensemble, system, settings, seed)


def _cross_validated_forest(
    ensemble: MemberPredictions, system: System, settings: ForestSettings, seed: int
) -> np.ndarray:
    """Each fold's clips, through a forest fitted on the other folds'."""
    inputs, fold_numbers = _forest_inputs(ensemble, system), ensemble.fold_numbers[ensemble.out_of_fold]
    probabilities = np.zeros((len(inputs), ensemble.classes))
    for fold in system.folds:
        forest = _fit_on_folds(ensemble, system, [other for other in system.folds if other != fold], settings, seed)
        probabilities[fold_numbers == fold] = forest.predict_proba(inputs[fold_numbers == fold])
    return probabilities


def _fit_on_folds(
    ensemble: MemberPredictions, system: System, folds: Sequence[Fold], settings: ForestSettings, seed: int
) -> Forest:
    rows = np.isin(ensemble.fold_numbers[ensemble.out_of_fold], folds)
    targets = ensemble.targets[ensemble.out_of_fold][rows]
    return fit_forest(_forest_inputs(ensemble, system)[rows], targets, ensemble.classes, settings, seed)


def _forest_inputs(ensemble: MemberPredictions, system: System) -> np.ndarray:
    return np.hstack([_out_of_fold(ensemble, member) for member in system.members])


def _out_of_fold(ensemble: MemberPredictions, member: Member) -> np.ndarray:
    clips = ensemble.out_of_fold
    probabilities = np.empty((len(clips), ensemble.classes), np.float32)
    for fold in ensemble.folds:
        own = ensemble.fold_numbers[clips] == fold
        probabilities[own] = member.predictions[fold][clips[own]]
    return probabilities
