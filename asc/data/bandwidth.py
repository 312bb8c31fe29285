"""Keeping the sample rate of a file from giving its class away."""

from collections import Counter
from collections.abc import Sequence

_USABLE_BAND = 0.85  # of half the sample rate: above it, each recorder's or resampler's own filter shows
_TELLING_GAP = 0.25  # between two classes, in the share of their clips that have a low rate


def shared_bandwidth(sample_rates: Sequence[int], labels: Sequence[str]) -> int | None:
    """The highest frequency in Hz that the features may use, or None where the rate does not go with the class.

    A few stray files at a low rate, spread over the classes or rare in each, do not cost all the others their band.
    """
    sizes, counts = Counter(labels), Counter(zip(sample_rates, labels, strict=True))
    low: Counter[str] = Counter()
    for rate in sorted(set(sample_rates))[:-1]:
        low.update({label: counts[rate, label] for label in sizes})
        shares = [low[label] / size for label, size in sizes.items()]
        if max(shares) - min(shares) >= _TELLING_GAP:
            return round(_USABLE_BAND * rate / 2)
    return None
