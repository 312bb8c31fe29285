"""Scores with 95% intervals. Clips of one location err together, so locations are resampled, not clips.

This is a cluster bootstrap: each resample draws G locations from the G that there are, with replacement. Below, V is
the variance of a score over the resamples, times G / (G - 1), and t(f) is Student's 97.5% quantile for f degrees of
freedom. The imagined locations in the formulas are this project's own additions for small G.

Sources:
    Wilson (1927), "Probable inference, the law of succession, and statistical inference": the score interval.
    Korn and Graubard (1998): an effective sample size from the estimated variance of a proportion.
    Satterthwaite (1946) and Welch (1947): the degrees of freedom of a sum of variances.
    Efron and Tibshirani (1993), "An Introduction to the Bootstrap": the bootstrap-t interval.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

RESAMPLES = 2000
CALIBRATION_BINS = 10
_MOST_CLUSTERS = 2000  # more locations than this are pooled at random, which keeps the variance
_FEWEST_FOR_LOSS_INTERVAL = 5
_SMALLEST_PROBABILITY = np.finfo(np.float32).eps  # scikit-learn's floor for such input

Interval = list[float]
Variance = tuple[float, int]  # with its degrees of freedom


class Sample:
    """Scored clips. All their intervals share the same seeded resamples.

    Args:
        targets: (clips,) true class numbers.
        groups: (clips,) the location of each clip.
        classes: The number of classes.
    """

    def __init__(self, targets: np.ndarray, groups: Sequence[str] | np.ndarray, classes: int) -> None:
        self.targets, self.groups, self.classes = targets, np.asarray(groups), classes
        names, numbers = np.unique(self.groups, return_inverse=True)
        self.locations = len(names)
        self._group_numbers = numbers
        self._clusters = min(self.locations, _MOST_CLUSTERS)
        self._random = np.random.default_rng(0)
        self._cluster_of = (self._random.permutation(self.locations) % self._clusters)[numbers]

    def subset(self, rows: np.ndarray) -> "Sample":
        """The sample of some clips, given as a mask or as their numbers."""
        return Sample(self.targets[rows], self.groups[rows], self.classes)

    @cached_property
    def of_groups(self) -> "Sample":
        """A row for each group, for intervals in which every group counts alike."""
        return Sample(np.zeros(self.locations, int), np.arange(self.locations), self.classes)

    def group_means(self, values: np.ndarray) -> np.ndarray:
        """(clips,) to the mean of each group, (groups,)."""
        return np.bincount(self._group_numbers, values) / np.bincount(self._group_numbers)

    def hits(self, probabilities: np.ndarray) -> np.ndarray:
        """(clips, classes) to (clips,): 1 where the most probable class is the true one, else 0."""
        return (probabilities.argmax(1) == self.targets).astype(float)

    def scores(self, probabilities: np.ndarray) -> dict[str, Any]:
        """Accuracy over clips, classes and groups, and log loss, with intervals, from (clips, classes)."""
        hits = self.hits(probabilities)
        losses = -np.log(probabilities[np.arange(len(hits)), self.targets].clip(_SMALLEST_PROBABILITY, 1).astype(float))
        right, total = self._by_class(hits), self._by_class(np.ones(len(hits)))
        class_average = float(_mean_recall(right.sum(0), total.sum(0)))
        resampled = _mean_recall(self._draws @ right, self._draws @ total)
        over_groups = self.of_groups.accuracy(self.group_means(hits))
        return self.accuracy(hits) | {
            "class_averaged_accuracy": class_average,
            "class_averaged_interval": self._share_interval(class_average, resampled),
            "group_averaged_accuracy": over_groups["accuracy"],
            "group_averaged_interval": over_groups["interval"],
            "log_loss": float(losses.mean()),
            "log_loss_interval": self._loss_interval(losses),
        }

    def accuracy(self, hits: np.ndarray) -> dict[str, Any]:
        """The mean of `hits`, (clips,), and its interval. `_share_interval` gives the formula."""
        return {"accuracy": float(hits.mean()), "interval": self._share_interval(hits.mean(), self._resampled(hits))}

    def difference(self, by_seed: np.ndarray) -> tuple[float, Interval]:
        """The mean of paired differences in hits, (seeds, clips), and its interval.

            mean +- t(f) sqrt(a + b)        f = (a + b)^2 / (a^2 / (G - 1) + b^2 / (seeds - 1))

        `a = V + 2 w^2` is the variance from the locations, where `w` is the mean absolute contribution to the
        difference of those locations that contribute. `b` is the variance of the seeds' means over their number; it is
        left out for one seed. `f` is Welch and Satterthwaite's.
        """
        seeds = len(by_seed)
        from_seeds = [(by_seed.mean(1).var(ddof=1) / seeds, seeds - 1)] if seeds > 1 else []
        return self.difference_with(by_seed.mean(0), from_seeds)

    def difference_with(
        self, differences: np.ndarray, from_seeds: Sequence[Variance], comparisons: int = 1
    ) -> tuple[float, Interval]:
        """As `difference`, for (clips,) and any parts of `b`. The 5% of errors are shared among the `comparisons`."""
        mean = float(differences.mean())
        if self._clusters < 2:
            return mean, [-1.0, 1.0]
        # One imagined location in favour of each side, so that a few lucky ones settle nothing.
        swings = np.abs(np.bincount(self._cluster_of, differences))
        swing = (swings[swings > 0].mean() if swings.any() else 1) / len(differences)
        parts = [(self._variance(self._resampled(differences)) + 2 * swing**2, self._clusters - 1), *from_seeds]
        variance = sum(part for part, _ in parts)
        freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)  # Welch and Satterthwaite
        margin = float(stats.t.ppf(1 - 0.025 / comparisons, freedom) * np.sqrt(variance))
        return mean, [max(mean - margin, -1), min(mean + margin, 1)]

    def confusion(self, probabilities: np.ndarray) -> np.ndarray:
        """Counts, true classes down and predicted ones across."""
        cells = self.targets * self.classes + probabilities.argmax(1)
        return np.bincount(cells, minlength=self.classes**2).reshape(self.classes, self.classes)

    def calibration(self, probabilities: np.ndarray) -> dict[str, Any]:
        """Accuracy in equally wide bins of confidence, from (clips, classes).

        The expected calibration error is the mean of |confidence - accuracy| over the bins, weighted by their clips.
        """
        confidence, hits = probabilities.max(1), self.hits(probabilities)
        number = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        bins = [
            {
                "confidence": float(confidence[rows].mean()),
                "accuracy": float(hits[rows].mean()),
                "clips": int(rows.sum()),
            }
            for rows in (number == one for one in np.unique(number))
        ]
        error = sum(abs(one["confidence"] - one["accuracy"]) * one["clips"] for one in bins) / len(hits)
        return {"expected_error": error, "mean_confidence": float(confidence.mean()), "bins": bins}

    @cached_property
    def _draws(self) -> np.ndarray:
        """How often each resample holds each location."""
        chances = np.full(self._clusters, 1 / self._clusters)
        return self._random.multinomial(self._clusters, chances, RESAMPLES).astype(float)

    def _resampled(self, values: np.ndarray) -> np.ndarray:
        return self._draws @ np.bincount(self._cluster_of, values) / (self._draws @ np.bincount(self._cluster_of))

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        cells = self._cluster_of * self.classes + self.targets
        return np.bincount(cells, values, self._clusters * self.classes).reshape(self._clusters, self.classes)

    def _variance(self, resampled: np.ndarray) -> float:
        return float(resampled.var()) * self._clusters / (self._clusters - 1)  # resampling understates it by this much

    def _share_interval(self, share: float, resampled: np.ndarray) -> Interval:
        """Wilson's interval for a share `p`, with the effective sample size `n` and `z = t(G - 1)`.

            (p + z^2 / 2n +- z sqrt(p (1 - p) / n + (z / 2n)^2)) / (1 + z^2 / n)
            n = min(q (1 - q) / U, clips)
            q = (p G + 1/2) / (G + 1)       U = (V G^2 + (q^2 + (1 - q)^2) / 2) / (G + 1)^2

        Plain percentiles are too narrow for few locations, and have no width at all for a perfect score.
        """
        if self._clusters < 2:
            return [0.0, 1.0]
        # Half an imagined location that is all wrong, and half that is all right: the sample may have missed both.
        count, z = self.locations, stats.t.ppf(0.975, self._clusters - 1)
        padded = (share * count + 0.5) / (count + 1)
        variance = (self._variance(resampled) * count**2 + (padded**2 + (1 - padded) ** 2) / 2) / (count + 1) ** 2
        size = min(padded * (1 - padded) / variance, len(self.targets))
        centre, margin = share + z**2 / (2 * size), z * np.sqrt(share * (1 - share) / size + (z / (2 * size)) ** 2)
        low, high = (float(end / (1 + z**2 / size)) for end in (centre - margin, centre + margin))
        return [max(min(low, float(share)), 0.0), min(max(high, float(share)), 1.0)]

    def _loss_interval(self, losses: np.ndarray) -> Interval | None:
        """The bootstrap-t on a log scale, as suits a mean that a few large losses pull upwards.

        The ends are `m exp(-T e)`, where `m` is the mean loss and `e` the standard error of `log m` over locations.
        `T` is the 97.5% and the 2.5% quantile of `log(m* / m) / e*`, with a star for a resample's values.
        """
        if self._clusters < _FEWEST_FOR_LOSS_INTERVAL or not losses.any():
            return None
        sums, sizes = np.bincount(self._cluster_of, losses + 1e-12), np.bincount(self._cluster_of)
        draws = np.vstack([np.ones(self._clusters), self._draws])  # the sample itself comes first
        means = draws @ sums / (draws @ sizes)
        squares = draws @ sums**2 - 2 * means * (draws @ (sums * sizes)) + means**2 * (draws @ sizes**2)
        errors = np.sqrt(squares.clip(1e-30)) / (draws @ sums)
        steps = np.quantile(np.log(means[1:] / means[0]) / errors[1:], [0.975, 0.025])
        ends = np.log(means[0]) - steps * errors[0]
        return np.exp(np.minimum(ends, np.log(-np.log(_SMALLEST_PROBABILITY)))).tolist()


def class_scores(confusion: np.ndarray) -> list[dict[str, float | None]]:
    """Each class's precision, recall and F1, from `Sample.confusion`. A score is None where it would be 0 / 0."""

    def ratio(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    return [
        {"precision": ratio(right, predicted), "recall": ratio(right, true), "f1": ratio(2 * right, true + predicted)}
        for right, true, predicted in zip(confusion.diagonal(), confusion.sum(1), confusion.sum(0), strict=True)
    ]


def _mean_recall(right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Over the classes that have clips."""
    return (right / np.maximum(total, 1)).sum(-1) / (total > 0).sum(-1)
