"""What a model says about one recording, over time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

SILENT, UNKNOWN = "(silent)", "unknown"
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
    novelty: np.ndarray  # (clips, systems); above 1 a clip is unlike the training audio. NaN where that is not known
    embeddings: np.ndarray | None = None  # (clips, dimensions), if they were asked for; zeros in silence
    label_unknown: bool = False  # whether such a clip gets the label "unknown" instead of its likeliest class

    @property
    def overall(self) -> np.ndarray:
        """The mean over the clips that are not silent, (systems, classes)."""
        return np.nanmean(self.probabilities, 0)

    def segments(self, labels: Sequence[str], system: int = 0) -> list[Segment]:
        """A segment for each clip, from the system at this position. Every output takes its labels from here."""
        segments = []
        for number, (start, end) in enumerate(pairwise(self.bounds)):
            row = self.probabilities[number, system]
            if np.isnan(row[0]):
                segments.append(Segment(start, end, None, None))
            elif self.label_unknown and self.novelty[number, system] > 1:
                segments.append(Segment(start, end, UNKNOWN, row))
            else:
                segments.append(Segment(start, end, labels[row.argmax()], row))
        return segments

    def as_one_clip(self) -> "Prediction":
        """The mean of the probabilities. It is unknown if most of the clips that are not silent are."""
        heard = ~np.isnan(self.probabilities[:, 0, 0])
        novelty = np.quantile(self.novelty[heard], 0.5, axis=0, method="lower", keepdims=True)
        return Prediction([0.0, self.bounds[-1]], self.overall[None], novelty, None, self.label_unknown)

    def whole(self, labels: Sequence[str], system: int = 0) -> Segment:
        """The recording as one segment."""
        return self.as_one_clip().segments(labels, system)[0]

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
        bounds = np.array(self.bounds)
        lengths, middles = np.diff(bounds), (bounds[:-1] + bounds[1:]) / 2
        reach = np.maximum(seconds, lengths) / 2  # less would give the same mean, with more rounding error

        def integrate(values: np.ndarray) -> np.ndarray:
            running = np.append(0, np.cumsum(values * lengths))
            return np.interp(middles + reach, bounds, running) - np.interp(middles - reach, bounds, running)

        def smooth(values: np.ndarray) -> np.ndarray:
            missing = np.isnan(values)
            sums, weights = (np.apply_along_axis(integrate, 0, one) for one in (np.nan_to_num(values), ~missing))
            return sums / np.where(missing, np.nan, weights)

        return self._replace(probabilities=smooth(self.probabilities), novelty=smooth(self.novelty))
