"""`suspects.csv`: the clips whose labels are worth checking come first."""

from collections.abc import Iterator, Sequence

import numpy as np

from asc.data.manifest import Manifest
from asc.evaluation.suspects import rank_suspects

SUSPECTS_FILE = "suspects.csv"


def suspect_rows(manifest: Manifest, clips: np.ndarray, probabilities: np.ndarray) -> Iterator[Sequence[object]]:
    """The header, and a row for each clip with these numbers. `probabilities` is (clips, classes), held out."""
    yield ["filename", "group", "label", "label_probability", "predicted", "predicted_probability"]
    targets = manifest.targets[clips]
    for index in rank_suspects(targets, probabilities):
        clip, row = manifest.clips[clips[index]], probabilities[index]
        given, predicted = row[targets[index]], manifest.labels[row.argmax()]
        yield [clip.filename, clip.group, clip.label, f"{given:.4g}", predicted, f"{row.max():.4g}"]
