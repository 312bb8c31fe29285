"""What a model says about one recording, over time."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SILENT = "(silent)"
LEAST_SHARE_OF_ONE_SCENE = 0.75  # below this a recording is mixed; a few stray clips do not make it so


class Segment(NamedTuple):
    """A stretch of a recording. Where it is silent it has no label and no probabilities."""

    start: float
    end: float
    label: str | None
    probabilities: np.ndarray | None


class Prediction(NamedTuple):
    """A recording's clips, with each system's probabilities."""

    bounds: list[float]  # seconds: one more than there are clips, and where clips overlap, what each stands for
    probabilities: np.ndarray  # (clips, systems, classes); NaN in silence

    @property
    def overall(self) -> np.ndarray:
        """The mean over the clips that are not silent, (systems, classes)."""
        return np.nanmean(self.probabilities, 0)

    def segments(self, labels: Sequence[str], system: int = 0) -> list[Segment]:
        """A segment for each clip, from the system at this position. Every output takes its labels from here."""
        return [
            Segment(start, end, None, None) if np.isnan(row[0]) else Segment(start, end, labels[row.argmax()], row)
            for start, end, row in zip(self.bounds, self.bounds[1:], self.probabilities[:, system], strict=False)
        ]

    def whole(self, labels: Sequence[str], system: int = 0) -> Segment:
        """The recording as one segment."""
        [segment] = Prediction([0.0, self.bounds[-1]], self.overall[None]).segments(labels, system)
        return segment

    def mixture(self, labels: Sequence[str], system: int = 0) -> dict[str, float]:
        """Each label's share of the time that is not silent, largest first. Empty if one label fits the recording."""
        seconds: dict[str, float] = defaultdict(float)
        for segment in self.segments(labels, system):
            if segment.label is not None:
                seconds[segment.label] += segment.end - segment.start
        total = sum(seconds.values())
        shares = {label: seconds[label] / total for label in sorted(seconds, key=lambda label: -seconds[label])}
        share = shares.get(self.whole(labels, system).label or SILENT, 0)
        return shares if round(share, 6) < LEAST_SHARE_OF_ONE_SCENE else {}

    def smoothed(self, seconds: float) -> "Prediction":
        """Each clip gets the mean of the `seconds` around its middle. Silence stays, and has no weight."""
        bounds, silent = np.array(self.bounds), np.isnan(self.probabilities)
        lengths, middles = np.diff(bounds), (bounds[:-1] + bounds[1:]) / 2
        reach = np.maximum(seconds, lengths) / 2  # less would give the same mean, with more rounding error

        def integrate(values: np.ndarray) -> np.ndarray:
            running = np.append(0, np.cumsum(values * lengths))
            return np.interp(middles + reach, bounds, running) - np.interp(middles - reach, bounds, running)

        sums = np.apply_along_axis(integrate, 0, np.nan_to_num(self.probabilities))
        weights = np.apply_along_axis(integrate, 0, ~silent)
        return self._replace(probabilities=sums / np.where(silent, np.nan, weights))
