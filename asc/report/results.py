"""Every number that an ensemble or an evaluation reports, as the plain values of `results.json`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from asc.data.group_facts import group_facts
from asc.data.manifest import Clip, Manifest
from asc.evaluation.baselines import baselines
from asc.evaluation.comparisons import compare
from asc.evaluation.members import Member, MemberPredictions
from asc.evaluation.metrics import Sample, class_scores
from asc.evaluation.systems import System, average, validation_accuracy
from asc.report.costs import model_rows, student_rows, system_rows
from asc.report.papers import paper_figures
from asc.study.members import StudyPredictions

FORMAT_VERSION = 1
MISTAKES_SHOWN = 15
MOST_VALUES = 60  # a column with more is a note or an identifier, not something to break scores down by
# Rules of thumb. A class needs more groups if it has too few, or if it has few and its recall is weak.
TOO_FEW_GROUPS, FEW_GROUPS, WEAK_RECALL = 5, 20, 0.7


def gather_results(
    ensemble: StudyPredictions, systems: Sequence[System], headline: System, home: Path
) -> dict[str, Any]:
    """Score the systems and members. Errors are broken down for `headline`; students are looked for under `home`."""
    manifest = ensemble.manifest
    results = _outline(manifest, ensemble, "cross-validation" if ensemble.cross_validated else "test", headline.name)
    results["unscored_systems"] = [system.name for system in systems if system.probabilities is None]
    if not results["clips"]:
        return results

    sample = ensemble.sample
    for system in systems:
        if system.probabilities is not None:
            facts: dict[str, Any] = {"members": [member.name for member in system.members], "folds": list(system.folds)}
            if system.forest:
                facts["trees"] = len(system.forest.roots)
            if system.calibrates:
                facts["temperature"] = system.temperature
            results["systems"][system.name] = _scores(sample, system.probabilities) | facts
    for member in ensemble.members:
        if (probabilities := average(ensemble, [member])) is not None:
            results["members"][member.name] = _scores(sample, probabilities) | _member_facts(ensemble, member)
    plain = [system for system in systems if not system.calibrates]  # a temperature changes no label and no cost
    results["comparisons"] = compare(ensemble, sample, plain)
    results["costs"] = [*system_rows(ensemble, plain), *model_rows(ensemble), *student_rows(ensemble, home)]
    results["paper"] = paper_figures(manifest.name)
    if len(manifest.known_before):
        unscored = [label for number, label in enumerate(manifest.labels) if number not in sample.targets]
        results["known_before"] = {"clips": len(manifest.known_before), "unscored_labels": unscored}
    assert headline.probabilities is not None
    return results | _analysis(manifest, ensemble, headline.probabilities)


def evaluation_results(manifest: Manifest, system: str, probabilities: np.ndarray) -> dict[str, Any]:
    """The same keys for one system's `probabilities`, (clips, classes), on a manifest that is all test split."""
    groups = np.array([clip.group for clip in manifest.clips])
    scored = MemberPredictions([], [], len(manifest.labels), manifest.targets, groups, manifest.fold_numbers)
    results = _outline(manifest, scored, "evaluation", system)
    results["systems"][system] = _scores(scored.sample, probabilities) | {"members": [], "folds": []}
    return results | {"paper": None} | _analysis(manifest, scored, probabilities)


def _outline(manifest: Manifest, ensemble: MemberPredictions, scored_on: str, system: str) -> dict[str, Any]:
    """The keys that are there even if nothing is scored."""
    return {
        "version": FORMAT_VERSION,
        "data": manifest.name,
        "synthetic": manifest.synthetic,
        "labels": manifest.labels,
        "scored_on": scored_on if len(ensemble.scored) else None,
        "clips": len(ensemble.scored),
        "locations": len(set(ensemble.groups[ensemble.scored])),
        "folds": ensemble.folds,
        "default_system": system,
        "systems": {},
        "unscored_systems": [],
        "members": {},
        "comparisons": [],
        "costs": [],
    }


def _analysis(manifest: Manifest, ensemble: MemberPredictions, probabilities: np.ndarray) -> dict[str, Any]:
    """The baselines, and where the system with these probabilities errs."""
    clips, sample = [manifest.clips[index] for index in ensemble.scored], ensemble.sample
    hits, confusion = sample.hits(probabilities), sample.confusion(probabilities)
    groups = group_facts(manifest, ensemble.scored)
    training = [clip for clip in manifest.clips if clip.split == "train"]
    files = []
    if training:  # the baseline that sees only the files has to be fitted
        files = [
            {"format": clip.audio_format, "seconds": clip.audio_seconds} for clip in manifest.clips if clip.audio_format
        ]
    by_label = dict(zip(manifest.labels, class_scores(confusion), strict=True))
    classes = _by_value(sample, hits, [clip.label for clip in clips])
    classes = {label: part | by_label[label] for label, part in classes.items()}
    return {
        "groups": groups,
        "baselines": baselines(ensemble, manifest.labels, files, groups["dominated"]),
        "max_frequency": manifest.max_frequency,
        "confusion": confusion.tolist(),
        "classes": classes,
        "needs_locations": _needs_locations(classes, training or clips),
        "breakdowns": _breakdowns(manifest, ensemble, clips, hits),
        "calibration": sample.calibration(probabilities),
        "mistakes": _mistakes(clips, manifest.labels, probabilities, hits),
    }


def _scores(sample: Sample, probabilities: np.ndarray) -> dict[str, Any]:
    recalls = [scores["recall"] for scores in class_scores(sample.confusion(probabilities))]
    return sample.scores(probabilities) | {"class_accuracies": recalls}


def _needs_locations(classes: dict[str, dict[str, Any]], clips: Sequence[Clip]) -> list[dict[str, Any]]:
    """The classes that have too few groups among `clips`, the weakest first."""
    counts = Counter(label for label, _ in {(clip.label, clip.group) for clip in clips})
    needy = []
    for label, part in classes.items():
        if counts[label] < (FEW_GROUPS if part["recall"] < WEAK_RECALL else TOO_FEW_GROUPS):
            needy.append({"label": label, "locations": counts[label], "recall": part["recall"]})
    return sorted(needy, key=lambda one: (one["recall"], one["locations"]))


def _member_facts(ensemble: StudyPredictions, member: Member) -> dict[str, Any]:
    return {
        "study": member.study,
        "axes": member.axes,
        "folds": list(member.folds),
        "validation_accuracy": validation_accuracy(ensemble, member),
    }


def _by_value(sample: Sample, hits: np.ndarray, values: Sequence[str]) -> dict[str, dict[str, Any]]:
    names, numbers = np.unique(values, return_inverse=True)
    table = {}
    for number, name in enumerate(names):
        part = sample.subset(numbers == number)
        counts = {"clips": len(part.targets), "locations": part.locations}
        table[str(name)] = part.accuracy(hits[numbers == number]) | counts
    return table


def _breakdowns(
    manifest: Manifest, ensemble: MemberPredictions, clips: Sequence[Clip], hits: np.ndarray
) -> dict[str, Any]:
    """By each column of the list, and by whether the scoring models trained on a clip's city or device."""
    columns = {column: [clip.details[column] or "(blank)" for clip in clips] for column in clips[0].details}
    for column in sorted(columns.keys() & {"city", "device"}):
        folds_with: dict[str, set[int | None]] = {}
        for clip in manifest.clips:
            if clip.split == "train":
                folds_with.setdefault(clip.details[column], set()).add(clip.fold)
        columns[f"{column} seen in training"] = [
            "seen" if folds_with.get(clip.details[column], set()) - {clip.fold} else "unseen" for clip in clips
        ]
    if ensemble.cross_validated:
        columns["fold"] = [str(clip.fold) for clip in clips]
    return {
        column: _by_value(ensemble.sample, hits, values)
        for column, values in sorted(columns.items())
        if 1 < len(set(values)) <= MOST_VALUES
    }


def _mistakes(clips: Sequence[Clip], labels: Sequence[str], probabilities: np.ndarray, hits: np.ndarray) -> list[Any]:
    """The most confident one of each location, so that one bad recording does not fill the list."""
    wrong = np.flatnonzero(hits == 0)
    worst: dict[str, dict[str, Any]] = {}
    for index in wrong[np.argsort(-probabilities[wrong].max(1), kind="stable")]:
        clip, row = clips[index], probabilities[index]
        mistake = {"filename": clip.filename, "label": clip.label, "predicted": labels[row.argmax()]}
        worst.setdefault(clip.group, mistake | {"confidence": float(row.max())})
        if len(worst) == MISTAKES_SHOWN:
            break
    return list(worst.values())
