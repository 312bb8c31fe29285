"""Clips that a model has trained on: recording them, and keeping them out of a later study's scores."""

import logging
from collections.abc import Sequence

from asc.data.manifest import Clip, Manifest
from asc.errors import some_of
from asc.evaluation import Fold
from asc.evaluation.overlap import find_overlap
from asc.inference.trained_on import TrainedOn
from asc.text import counted

logger = logging.getLogger(__name__)


def training_keys(manifest: Manifest, fold: Fold) -> TrainedOn:
    """What a fold's run trains on or chooses by."""
    clips = [manifest.clips[number] for number in manifest.train(fold)]
    return TrainedOn.of((clip.digest for clip in clips), (clip.group for clip in clips))


def keep_in_training(clips: Sequence[Clip], seen: TrainedOn, folds: int) -> list[Clip]:
    """Put the groups that an earlier model knows into a fold that no run holds out. Returns the other clips."""
    overlap = find_overlap([clip.digest for clip in clips], [clip.group for clip in clips], seen, "auto")
    others = []
    for clip, is_known in zip(clips, overlap.groups, strict=True):
        if is_known and clip.label:
            clip.split, clip.fold = "train", folds
        else:
            others.append(clip)
    logger.info(
        f"The earlier model has trained on the groups of {counted(len(clips) - len(others), 'clip')}. Every run trains "
        f"on those, and only the other {len(others):,} can be scored."
    )
    if overlap.doubtful:
        logger.warning(
            f"The groups {some_of(overlap.doubtful, 3)} are named like the earlier model's, but share no audio with "
            "them. If they are the same places, the scores are too high: add one of the earlier clips to the corpus."
        )
    return others
