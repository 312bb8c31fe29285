"""Which clips of a corpus a model has trained on, or has heard the location of."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from asc.inference.trained_on import TrainedOn, hashed


class Overlap(NamedTuple):
    """What a corpus shares with a model's training clips."""

    clips: np.ndarray  # (clips,) true where the model trained on the very audio
    groups: np.ndarray  # (clips,) true where it trained on the clip's group
    doubtful: list[str]  # other groups that are named like a training group, which may be chance


def find_overlap(
    digests: Sequence[str],
    groups: Sequence[str],
    trained_on: TrainedOn,
    same_groups: bool | Literal["auto"],
) -> Overlap:
    """Compare each clip's digest and group with those of the training clips.

    Args:
        same_groups: Whether a group named like a training group is that group. Unrelated corpora share names such
            as "1", so "auto" wants proof: a group that has a training group's name and also holds training audio.
    """
    clips = np.array([hashed(digest) in trained_on.clips for digest in digests], bool)
    heard = {group for group, trained in zip(groups, clips, strict=True) if trained}
    named_alike = {group for group in set(groups) if hashed(group) in trained_on.groups}
    doubtful = []
    if same_groups is True or (same_groups == "auto" and heard & named_alike):
        heard |= named_alike
    elif same_groups == "auto":
        doubtful = sorted(named_alike)
    return Overlap(clips, np.array([group in heard for group in groups], bool), doubtful)
