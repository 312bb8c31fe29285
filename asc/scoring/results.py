"""Every number that the ensemble reports, as the plain values of `results.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from asc.data.manifest import Clip
from asc.scoring.baselines import baselines
from asc.scoring.comparisons import compare
from asc.scoring.costs import model_rows, student_rows, system_rows
from asc.scoring.groups import group_facts
from asc.scoring.metrics import Sample
from asc.scoring.panel import Member, Panel
from asc.scoring.papers import paper_figures
from asc.scoring.systems import System, average, validation_accuracy

FORMAT_VERSION = 1
MISTAKES_SHOWN = 15
MOST_VALUES = 60  # a column with more is a note or an identifier, not something to break scores down by


def gather_results(panel: Panel, systems: Sequence[System], headline: System, home: Path) -> dict[str, Any]:
    manifest = panel.manifest
    clips = [manifest.clips[index] for index in panel.scored]
    results: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "data": manifest.name,
        "synthetic": manifest.synthetic,
        "labels": manifest.labels,
        "scored_on": None if not clips else "cross-validation" if panel.cross_validated else "test",
        "clips": len(clips),
        "locations": len({clip.group for clip in clips}),
        "folds": panel.folds,
        "default_system": headline.name,
        "systems": {},
        "unscored_systems": [system.name for system in systems if system.probabilities is None],
        "members": {},
        "comparisons": [],
        "costs": [],
    }
    if not clips:
        return results

    sample = panel.sample
    for system in systems:
        if system.probabilities is not None:
            facts: dict[str, Any] = {"members": [member.name for member in system.members], "folds": list(system.folds)}
            if system.forest:
                facts["trees"] = len(system.forest.roots)
            results["systems"][system.name] = _scores(sample, system.probabilities) | facts
    for member in panel.members:
        if (probabilities := average(panel, [member])) is not None:
            results["members"][member.name] = _scores(sample, probabilities) | _member_facts(panel, member)
    results["comparisons"] = compare(panel, sample, systems)
    results["costs"] = [*system_rows(panel, systems), *model_rows(panel), *student_rows(panel, home)]
    results["groups"] = group_facts(manifest, panel.scored)
    results["baselines"] = baselines(manifest, panel.scored, sample, results["groups"]["dominated"])
    results["max_frequency"] = manifest.max_frequency
    results["paper"] = paper_figures(manifest.name)

    assert headline.probabilities is not None
    hits = sample.hits(headline.probabilities)
    return results | {
        "confusion": sample.confusion(headline.probabilities).tolist(),
        "classes": _by_value(sample, hits, [clip.label for clip in clips]),
        "breakdowns": _breakdowns(panel, sample, clips, hits),
        "calibration": sample.calibration(headline.probabilities),
        "mistakes": _mistakes(clips, manifest.labels, headline.probabilities, hits),
    }


def _scores(sample: Sample, probabilities: np.ndarray) -> dict[str, Any]:
    confusion = sample.confusion(probabilities)
    recalls = [float(row[number] / row.sum()) if row.any() else None for number, row in enumerate(confusion)]
    return sample.scores(probabilities) | {"class_accuracies": recalls}


def _member_facts(panel: Panel, member: Member) -> dict[str, Any]:
    return {
        "study": member.study.name,
        "axes": member.axes,
        "folds": list(member.folds),
        "validation_accuracy": validation_accuracy(panel, member),
    }


def _by_value(sample: Sample, hits: np.ndarray, values: Sequence[str]) -> dict[str, dict[str, Any]]:
    names, numbers = np.unique(values, return_inverse=True)
    table = {}
    for number, name in enumerate(names):
        part = sample.subset(numbers == number)
        table[str(name)] = part.accuracy(hits[numbers == number]) | {
            "clips": len(part.targets),
            "locations": part.locations,
        }
    return table


def _breakdowns(panel: Panel, sample: Sample, clips: Sequence[Clip], hits: np.ndarray) -> dict[str, Any]:
    """By each column of the list, and by whether the scoring models trained on a clip's city or device."""
    columns = {column: [clip.details[column] or "(blank)" for clip in clips] for column in clips[0].details}
    for column in sorted(columns.keys() & {"city", "device"}):
        folds_with: dict[str, set[int | None]] = {}
        for clip in panel.manifest.clips:
            if clip.split == "train":
                folds_with.setdefault(clip.details[column], set()).add(clip.fold)
        columns[f"{column} seen in training"] = [
            "seen" if folds_with.get(clip.details[column], set()) - {clip.fold} else "unseen" for clip in clips
        ]
    if panel.cross_validated:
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
