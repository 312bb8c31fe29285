"""Training on a part of the training split: the clips that a list names, or a share of the groups.

The other clips keep their folds, so every run is scored on the same clips as a run that trains on all.
"""

import logging
import math
import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import xxhash

from asc.audio.decoder import AudioInfo
from asc.data.corpora.base import listed_name
from asc.data.lists import Columns, Row, read_list, starts_with_audio
from asc.data.manifest import Clip
from asc.data.ranges import fold_in_times, split_range
from asc.errors import some_of
from asc.text import counted

logger = logging.getLogger(__name__)

_FEWEST_GROUPS = 2  # of a class: from two folds, so that one is left whichever fold is held out


def read_subset(path: Path, clips: Sequence[Clip], files: Mapping[str, AudioInfo], problems: list[str]) -> set[str]:
    """The names of the training clips that a list names: whole files, or time ranges of them."""
    rows = read_list(path, ["filename"], problems, header=not starts_with_audio(path))
    by_name, by_last_part = defaultdict(list), defaultdict(list)
    for clip in clips:
        name = _composed(split_range(clip.filename)[0])
        by_last_part[posixpath.basename(name)].append(clip)
        for spelling in {name, _composed(os.path.abspath(clip.path))}:
            by_name[spelling].append(clip)

    def named_by(row: Row) -> list[Clip]:
        row.cells["filename"], time_range = split_range(row.cells["filename"])
        name = _composed(listed_name(row))
        found = by_name.get(name) or by_name.get(os.path.abspath(path.parent / name)) or by_last_part.get(name, [])
        if len({clip.path for clip in found}) > 1:
            raise ValueError(f"several files are called {name}. Give its folder too")
        start, end = time_range or (0.0, math.inf)
        found = [clip for clip in found if start <= sum(clip.span) / 2 / files[clip.path].sample_rate < end]
        if not found:
            raise ValueError(f"the corpus has no clips of {name!r}{' at these times' if time_range else ''}")
        return found

    named: list[Clip] = []
    for row in fold_in_times(rows, Columns(), problems):
        try:
            named += named_by(row)
        except ValueError as error:
            problems.append(f"{row.origin}: {error}.")
    if test := sorted({clip.filename for clip in named if clip.split == "test"}):
        logger.warning(f"{path.name} names {counted(len(test), 'test clip')}, never trained on: {some_of(test, 3)}.")
    training = {clip.filename for clip in named if clip.split == "train"}
    if not training and not problems:
        problems.append(f"data.subset={path} names no training clips.")
    return training


def withhold(clips: Sequence[Clip], subset: Collection[str] | None, share: float | None) -> None:
    """Mark the training clips that are not in the subset, or not in this share of its groups. They have folds."""
    training = [clip for clip in clips if clip.split == "train"]
    listed = [clip for clip in training if subset is None or clip.filename in subset]
    if share is not None:
        groups = share_of_groups(listed, share)
        listed = [clip for clip in listed if clip.group in groups]
    kept = {clip.filename for clip in listed}
    for clip in training:
        clip.withheld = clip.filename not in kept


def share_of_groups(clips: Sequence[Clip], share: float) -> set[str]:
    """This share of each class's groups. Their order is fixed, so a larger share holds every smaller one."""
    by_class: dict[str, dict[str, int | None]] = defaultdict(dict)
    for clip in clips:
        by_class[clip.label][clip.group] = clip.fold
    chosen: set[str] = set()
    for fold_of in by_class.values():
        count = max(round(share * len(fold_of)), _FEWEST_GROUPS)
        chosen.update(_folds_in_turn(fold_of)[:count])
    return chosen


def _folds_in_turn(fold_of: Mapping[str, int | None]) -> list[str]:
    """The groups, shuffled by their names: one of each fold, then a second of each, and so on."""
    shuffled = sorted(fold_of, key=lambda group: xxhash.xxh64_digest(group.encode(), seed=1))
    taken: Counter[int | None] = Counter()
    turns = {}
    for group in shuffled:
        turns[group] = taken[fold_of[group]]
        taken[fold_of[group]] += 1
    return sorted(shuffled, key=turns.__getitem__)


def _composed(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)
