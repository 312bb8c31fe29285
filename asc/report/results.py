"""Every number that the ensemble reports, as the plain values of `results.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from asc.data.group_facts import group_facts
from asc.data.manifest import Clip
from asc.evaluation.baselines import baselines
from asc.evaluation.comparisons import compare
from asc.evaluation.members import Member
from asc.evaluation.metrics import Sample
from asc.evaluation.systems import System, average, validation_accuracy
from asc.report.costs import model_rows, student_rows, system_rows
from asc.report.papers import paper_figures
from asc.study.members import StudyPredictions

FORMAT_VERSION = 1
MISTAKES_SHOWN = 15
MOST_VALUES = 60  # a column with more is a note or an identifier, not something to break scores down by


def gather_results(
    ensemble: StudyPredictions, systems: Sequence[System], headline: System, home: Path
) -> dict[str, Any]:
    """Score the systems and members. Errors are broken down for `headline`; students are looked for under `home`."""
    manifest = ensemble.manifest
    clips = [manifest.clips[index] for index in ensemble.scored]
    scored_on = "cross-validation" if ensemble.cross_validated else "test"
    results: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "data": manifest.name,
        "synthetic": manifest.synthetic,
        "labels": manifest.labels,
        "scored_on": scored_on if clips else None,
        "clips": len(clips),
        "locations": len({clip.group for clip in clips}),
        "folds": ensemble.folds,
        "default_system": headline.name,
        "systems": {},
        "unscored_systems": [system.name for system in systems if system.probabilities is None],
        "members": {},
        "comparisons": [],
        "costs": [],
    }
    if not clips:
        return results

    sample = ensemble.sample
    for system in systems:
        if system.probabilities is not None:
            facts: dict[str, Any] = {"members": [member.name for member in system.members], "folds": list(system.folds)}
            if system.forest:
                facts["trees"] = len(system.forest.roots)
            results["systems"][system.name] = _scores(sample, system.probabilities) | facts
    for member in ensemble.members:
        if (probabilities := average(ensemble, [member])) is not None:
            results["members"][member.name] = _scores(sample, probabilities) | _member_facts(ensemble, member)
    results["comparisons"] = compare(ensemble, sample, systems)
    results["costs"] = [*system_rows(ensemble, systems), *model_rows(ensemble), *student_rows(ensemble, home)]
    results["groups"] = group_facts(manifest, ensemble.scored)
    files = [
        {"format": clip.audio_format, "seconds": clip.audio_seconds} for clip in manifest.clips if clip.audio_format
    ]
    results["baselines"] = baselines(ensemble, manifest.labels, files, results["groups"]["dominated"])
    results["max_frequency"] = manifest.max_frequency
    results["paper"] = paper_figures(manifest.name)

    assert headline.probabilities is not None
    hits = sample.hits(headline.probabilities)
    return results | {
        "confusion": sample.confusion(headline.probabilities).tolist(),
        "classes": _by_value(sample, hits, [clip.label for clip in clips]),
        "breakdowns": _breakdowns(ensemble, sample, clips, hits),
        "calibration": sample.calibration(headline.probabilities),
        "mistakes": _mistakes(clips, manifest.labels, headline.probabilities, hits),
    }


def _scores(sample: Sample, probabilities: np.ndarray) -> dict[str, Any]:
    confusion = sample.confusion(probabilities)
    recalls = [float(row[number] / row.sum()) if row.any() else None for number, row in enumerate(confusion)]
    return sample.scores(probabilities) | {"class_accuracies": recalls}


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


def _breakdowns(ensemble: StudyPredictions, sample: Sample, clips: Sequence[Clip], hits: np.ndarray) -> dict[str, Any]:
    """By each column of the list, and by whether the scoring models trained on a clip's city or device."""
    columns = {column: [clip.details[column] or "(blank)" for clip in clips] for column in clips[0].details}
    for column in sorted(columns.keys() & {"city", "device"}):
        folds_with: dict[str, set[int | None]] = {}
        for clip in ensemble.manifest.clips:
            if clip.split == "train":
                folds_with.setdefault(clip.details[column], set()).add(clip.fold)
        columns[f"{column} seen in training"] = [
            "seen" if folds_with.get(clip.details[column], set()) - {clip.fold} else "unseen" for clip in clips
        ]
    if ensemble.cross_validated:
        columns["fold"] = [str(clip.fold) for clip in clips]
    return {
        column: _by_value(sample, hits, values)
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
