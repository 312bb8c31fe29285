"""Clips that a model has trained on: recording them, and keeping them out of a later study's scores."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from asc.data.manifest import Clip, Manifest
from asc.evaluation import Fold
from asc.evaluation.overlap import find_overlap
from asc.inference.trained_on import TrainedOn, hashed
from asc.text import counted

logger = logging.getLogger(__name__)

_LOSSLESS = re.compile(r"\.(wave?|flac|aif[fc]?)(#t=.*)?$", re.IGNORECASE)


class Seen(NamedTuple):
    """What an earlier model has trained on, and whether groups of the same names are the same places."""

    trained_on: TrainedOn
    same_groups: bool

    def keep_in_training(self, clips: Sequence[Clip], folds: int) -> list[Clip]:
        """Put the groups that it knows into one more fold, which no run holds out. Returns the other clips."""
        digests, groups, others = [clip.digest for clip in clips], [clip.group for clip in clips], []
        overlap = find_overlap(digests, groups, self.trained_on, self.same_groups)
        for clip, is_known in zip(clips, overlap.groups, strict=True):
            if is_known and clip.label:
                clip.split, clip.fold = "train", folds
            else:
                others.append(clip)
        logger.info(
            f"The earlier model has trained on the groups of {counted(len(clips) - len(others), 'clip')}. "
            f"The runs train on those, and only the other {len(others):,} can be scored."
        )
        if overlap.groups.any() and not overlap.clips.any():
            logger.warning(
                "Those groups are known only by their names. If they are other places, add same_groups=false."
            )
        if not self.trained_on.complete:
            logger.warning("The earlier model does not record all its training clips, so the scores may be too high.")
        return others


def training_record(manifest: Manifest, fold: Fold, as_version1: bool) -> TrainedOn:
    """What a fold's run trains on or chooses by. Studies of version 1 decode lossy files to other samples."""
    clips = [manifest.clips[number] for number in manifest.train(fold)]
    complete = not as_version1 or all(_LOSSLESS.search(clip.filename) for clip in clips)
    digests, groups = (frozenset(hashed(getattr(clip, key)) for clip in clips) for key in ("digest", "group"))
    return TrainedOn(digests, groups, complete)
