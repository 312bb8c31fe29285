"""Folds that keep each group whole and spread each class evenly."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import xxhash

from asc.data.manifest import Clip
from asc.errors import AscError


def assign_folds(clips: Sequence[Clip], folds: int) -> None:
    """Give each training clip its fold."""
    training = [clip for clip in clips if clip.split == "train"]
    fold_of = fold_of_groups(training, folds)
    for clip in training:
        clip.fold = fold_of[clip.group]


def held_out_groups(clips: Sequence[Clip], share: float) -> set[str]:
    """About this share of some training clips, as whole groups with the classes in proportion."""
    groups = len({clip.group for clip in clips})
    fold_of = fold_of_groups(clips, max(2, min(round(1 / share), groups)))
    return {group for group, fold in fold_of.items() if fold == 0}


def fold_of_groups(training: Sequence[Clip], folds: int) -> dict[str, int]:
    """A fold for each group: the largest group first, into the fold that has least of its classes.

    This is the greedy rule of scikit-learn's StratifiedGroupKFold. That class takes about a minute for
    250,000 groups and its folds change between releases, which would orphan stored studies. These depend
    only on the groups and labels of the training clips, not on their order, the seed or the test split.
    """
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for clip in training:
        counts = groups[clip.group]
        counts[clip.label] = counts.get(clip.label, 0) + 1
    if len(groups) < folds:
        raise AscError(
            f"{folds} folds need at least {folds} groups of training clips (recordings or locations), "
            f"and there are {len(groups)}. Add recordings, or lower data.folds."
        )

    class_sizes = Counter(clip.label for clip in training)
    shares = {label: [0.0] * folds for label in class_sizes}
    fold_sizes = [0] * folds
    fold_of = {}
    for name in sorted(groups, key=lambda name: (-sum(groups[name].values()), xxhash.xxh64_digest(name.encode()))):
        costs = [0.0] * folds
        for label, count in sorted(groups[name].items()):
            costs = [cost + share * count for cost, share in zip(costs, shares[label], strict=True)]
        fold = fold_of[name] = min(zip(costs, fold_sizes, range(folds), strict=True))[2]
        for label, count in groups[name].items():
            shares[label][fold] += count / class_sizes[label] ** 2
            fold_sizes[fold] += count
    return fold_of
