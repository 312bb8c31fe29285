"""Paired comparisons: the same clips, scored by two sides that differ in one thing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from asc.evaluation.members import Member, MemberPredictions
from asc.evaluation.metrics import Sample
from asc.evaluation.systems import System, average

# Any other axis is compared pairwise, or against its reference value where the study has that.
_QUESTIONS: dict[tuple[str, Any, Any], tuple[str, str, str]] = {
    ("channels", 4, 2): ("Does PAE help?", "PAE", "left/right"),
    ("channels", 4, 1): ("Does PAE beat mono?", "PAE", "mono"),
    ("channels", 2, 1): ("Does left/right beat mono?", "left/right", "mono"),
    ("cropping", True, False): ("Does cropping help?", "cropping", "full length"),
    ("network.weight_norm", True, False): ("Does weight normalisation help?", "weight normalisation", "plain weights"),
}
_REFERENCES = {"features.pae": "ls", "network.kernel": "5x7"}

Sides = dict[Any, tuple[list[Member], list[Member]]]  # by seed


def compare(ensemble: MemberPredictions, sample: Sample, systems: Sequence[System]) -> list[dict[str, Any]]:
    """The `comparisons` of `results.json`: along each setting, between studies, and forest against average."""
    members = [member for member in ensemble.members if not (ensemble.cross_validated and member.on_all)]
    comparisons = []
    for (question, *names), sides in [*_along_axes(members), *_between_studies(members)]:
        hits = np.array([[sample.hits(_mean(ensemble, side)) for side in pair] for pair in sides.values()])
        used = [[member.name for pair in sides.values() for member in pair[side]] for side in (0, 1)]
        comparisons.append(_judge(sample, question, names, used, hits))

    forests = [system for system in systems if system.uses_forest and system.probabilities is not None]
    averages = [system for system in systems if not system.uses_forest]
    for forest, mean in product(forests, averages):
        if (len(forest.members), list(forest.folds)) == (len(mean.members), list(mean.folds)):
            pair = [forest, mean]
            hits = np.array([[sample.hits(one.probabilities) for one in pair if one.probabilities is not None]])
            question, names = "Does the forest beat the average?", ["the forest", "the average"]
            comparisons.append(_judge(sample, question, names, [[one.name] for one in pair], hits))
            break
    return comparisons


def _judge(sample: Sample, question: str, names: list[str], used: list[list[str]], hits: np.ndarray) -> dict[str, Any]:
    """`hits` is (seeds, 2 sides, clips)."""
    by_seed = hits[:, 0] - hits[:, 1]
    difference, (low, high) = sample.difference(by_seed)
    better, verdict = None, "Within noise"
    if low > 0:
        better, verdict = names[0], "Yes"
    elif high < 0:
        better, verdict = names[1], f"No: {names[1]} is better"
    return {
        "question": question,
        "sides": [
            {"name": name, "accuracy": float(hits[:, side].mean()), "members": used[side]}
            for side, name in enumerate(names)
        ],
        "difference": difference,
        "interval": [low, high],
        "better": better,
        "verdict": verdict,
        "seeds": len(hits),
        "seed_deviation": float(by_seed.mean(1).std(ddof=1)) if len(hits) > 1 else None,
    }


def _along_axes(members: Sequence[Member]) -> Iterator[tuple[tuple[str, str, str], Sides]]:
    for setting in dict.fromkeys(key for member in members for key in member.axes if key != "seed"):
        values = list(dict.fromkeys(member.axes[setting] for member in members if setting in member.axes))
        for first, second in _value_pairs(setting, values):
            default = (f"Is {first} better than {second}?", str(first), str(second))
            question, *names = _QUESTIONS.get((setting, first, second), default)
            variants = _match(members, setting, first, second)
            for variant, sides in variants.items():
                yield (f"{question} ({variant})" if len(variants) > 1 else question, names[0], names[1]), sides


def _value_pairs(setting: str, values: list[Any]) -> list[tuple[Any, Any]]:
    if known := [(first, second) for key, first, second in _QUESTIONS if key == setting]:
        return [pair for pair in known if set(pair) <= set(values) and not (pair == (4, 1) and 2 in values)]
    if (reference := _REFERENCES.get(setting)) in values:
        return [(reference, value) for value in values if value != reference]
    return list(combinations(values, 2))


def _match(members: Sequence[Member], setting: str, first: Any, second: Any) -> dict[str, Sides]:
    """Pair members that agree on every other axis, so both sides are as large. Each PAE method stands alone."""
    variants: dict[str, Sides] = defaultdict(dict)
    for one in (member for member in members if member.axes.get(setting) == first):
        for other in (member for member in members if member.axes.get(setting) == second):
            shared = (one.axes.keys() & other.axes.keys()) - {setting}
            agree = all(one.axes[key] == other.axes[key] for key in shared)
            if agree and (one.study, one.folds) == (other.study, other.folds):
                variant = ", ".join(str(one.axes[key]) for key in sorted(one.axes.keys() - other.axes.keys()))
                sides = variants[variant].setdefault(one.axes.get("seed"), ([], []))
                sides[0].append(one)
                sides[1].append(other)
    return variants


def _between_studies(members: Sequence[Member]) -> Iterator[tuple[tuple[str, str, str], Sides]]:
    """Each study's average, seed against seed, so that running more seeds is no advantage."""
    for studies in combinations(dict.fromkeys(member.study for member in members), 2):
        first, second = ([member for member in members if member.study == study] for study in studies)
        seeds, other_seeds = ({member.axes.get("seed") for member in side} for side in (first, second))
        paired = sorted(seeds & other_seeds, key=str)
        pairs = zip(paired or sorted(seeds, key=str), paired or sorted(other_seeds, key=str), strict=False)
        sides: Sides = {one: (_with_seed(first, one), _with_seed(second, other)) for one, other in pairs}
        yield (f"Is {studies[0]} better than {studies[1]}?", studies[0], studies[1]), sides


def _with_seed(members: Sequence[Member], seed: Any) -> list[Member]:
    return [member for member in members if member.axes.get("seed") == seed]


def _mean(ensemble: MemberPredictions, members: Sequence[Member]) -> np.ndarray:
    probabilities = average(ensemble, members)
    assert probabilities is not None
    return probabilities
