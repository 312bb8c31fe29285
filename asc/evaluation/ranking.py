"""Several settings against the best of them, on the same clips.

The best is chosen by these same scores, so any pair might have been the one that is shown. The intervals of the
differences therefore hold for all k (k - 1) / 2 pairs at once, by Bonferroni's correction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asc.evaluation.metrics import Sample, Variance


@dataclass(frozen=True)
class Standing:
    """One setting's scores, as shares from 0 to 1."""

    seeds: int
    accuracy: float  # the mean over the seeds
    deviation: float | None  # the standard deviation over the seeds, if there are several
    low: float  # the 95% interval over locations
    high: float
    verdict: str  # best, within noise or worse; empty if there is no other setting
    difference: float | None = None  # from the best
    difference_low: float | None = None
    difference_high: float | None = None


def standings(sample: Sample, hits: Sequence[np.ndarray]) -> list[Standing]:
    """`hits` has an array for each setting, (seeds, clips). The numbers of seeds may differ."""
    best = int(np.argmax([one.mean() for one in hits]))
    pairs, luck = math.comb(len(hits), 2), _seed_variances(hits)
    found = []
    for number, own in enumerate(hits):
        score = sample.accuracy(own.mean(0))
        deviation = float(own.mean(1).std(ddof=1)) if len(own) > 1 else None
        low, high = score["interval"]
        scores = len(own), score["accuracy"], deviation, low, high
        if number == best:
            found.append(Standing(*scores, "best" if len(hits) > 1 else ""))
        else:
            differences = own.mean(0) - hits[best].mean(0)
            from_seeds = [luck[number], luck[best]] if luck else []
            difference, (least, most) = sample.difference_with(differences, from_seeds, pairs)
            found.append(Standing(*scores, "worse" if most < 0 else "within noise", difference, least, most))
    return found


def _seed_variances(hits: Sequence[np.ndarray]) -> list[Variance]:
    """Of each setting's mean. One with a single seed is taken to vary as the others do. Empty if all have one."""
    means = [one.mean(1) for one in hits]
    freedom = sum(len(one) - 1 for one in means)
    if not freedom:
        return []
    pooled = sum(one.var() * len(one) for one in means) / freedom
    return [(one.var(ddof=1) / len(one), len(one) - 1) if len(one) > 1 else (pooled, freedom) for one in means]
