"""Which clips of a corpus a model has trained on, or has heard the location of."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from asc.files import fingerprint


class Overlap(NamedTuple):
    """What a corpus shares with a model's training clips."""

    clips: np.ndarray  # (clips,) true where the model trained on the very audio
    groups: np.ndarray  # (clips,) true where it trained on the clip's group
    doubtful: list[str]  # other groups that are named like a training group, which may be chance


def find_overlap(
    digests: Sequence[str],
    groups: Sequence[str],
    trained_on: Collection[str],
    trained_groups: Collection[str],
    same_groups: bool | Literal["auto"],
) -> Overlap:
    """Compare each clip's digest and group with those of the training clips.

    Args:
        trained_groups: The `fingerprint` of each training group's name.
        same_groups: Whether a group with such a name is that group. Unrelated corpora share names such as "1", so
            "auto" wants proof: a group that has a training group's name and also holds training audio.
    """
    clips = np.array([digest in trained_on for digest in digests], bool)
    heard = {group for group, trained in zip(groups, clips, strict=True) if trained}
    named_alike = {group for group in set(groups) if fingerprint(group) in trained_groups}
    doubtful = []
    if same_groups is True or (same_groups == "auto" and heard & named_alike):
        heard |= named_alike
    elif same_groups == "auto":
        doubtful = sorted(named_alike)
    return Overlap(clips, np.array([group in heard for group in groups], bool), doubtful)
