"""What has to hold before anything is trained. Each check adds to one list of problems."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from asc.data.lists import MOST_ROWS
from asc.data.manifest import Clip, Manifest
from asc.errors import AscError, some_of
from asc.text import counted

logger = logging.getLogger(__name__)

ONE_CLASS = "The corpus has one class"

MOST_CLASSES = 1000


def located(clip: Clip, problem: str) -> str:
    """A problem, prefixed with the row that lists the clip, if there is one."""
    return f"{clip.origin}: {problem}" if clip.origin else problem


def check_recordings(recordings: Sequence[Clip], official: bool, problems: list[str]) -> list[Clip]:
    """Check a corpus's lists. Returns each file or range once, sorted, so that the order of rows changes nothing."""
    if len(recordings) > MOST_ROWS:
        raise AscError(f"The corpus has {len(recordings):,} files; the limit is {MOST_ROWS:,}.")
    unique: dict[tuple[str, tuple[float, ...]], Clip] = {}
    for recording in recordings:
        first = unique.setdefault((recording.filename, recording.time_range or ()), recording)
        if first is not recording:
            problems.append(located(recording, f"{recording.filename} is listed twice; see {first.origin}."))
        elif official and recording.split == "train" and not recording.label:
            problems.append(located(recording, f"{recording.filename} has no label."))
    _check_labels(recordings, problems)
    return [unique[name] for name in sorted(unique)]


def _check_labels(recordings: Sequence[Clip], problems: list[str]) -> None:
    first = {recording.label: recording for recording in reversed(recordings) if recording.label}
    if len(first) > MOST_CLASSES:
        raise AscError(f"The corpus has {len(first):,} different labels; the limit is {MOST_CLASSES:,}.")
    spellings = defaultdict(list)
    for label in sorted(first):
        spellings[label.lower()].append(f"{label!r} ({first[label].origin or first[label].filename})")
    for same in spellings.values():
        if len(same) > 1:
            problems.append(f"The labels {' and '.join(same)} differ only by case. Spell them alike.")
    for label in first:
        if not label.isascii() and (garbled := label.encode().decode("cp1252", "replace")) in first:
            problems.append(
                f"The labels {label!r} and {garbled!r} are one word in two encodings. Save the list as UTF-8."
            )
    if len(first) == 1:
        problems.append(f"{ONE_CLASS}, {next(iter(first))!r}; a classifier needs two or more.")


def check_groups(recordings: Sequence[Clip], kept: bool, problems: list[str]) -> None:
    """Find groups on two sides of the list's own splits. That is a problem unless the splits are `kept`."""
    placed = [recording for recording in recordings if recording.split and recording.group]
    folds = {recording.fold for recording in placed if recording.fold is not None}
    if len(folds) == 1:
        problems.append("Every training clip is in the same fold. Give two or more, or leave the column out.")
    first: dict[str, Clip] = {}
    crossing: dict[str, str] = {}
    for recording in placed:
        if folds and recording.split == "train" and recording.fold is None:
            continue  # its fold has been reported as unreadable
        other = first.setdefault(recording.group, recording)
        if (other.split, other.fold) != (recording.split, recording.fold):
            crossing.setdefault(
                recording.group, f"{_side(other)} ({other.origin}) and {_side(recording)} ({recording.origin})"
            )
    if not kept:
        problems += [
            f"The group {group!r} is in {sides}. Keep each group on one side." for group, sides in crossing.items()
        ]
    elif crossing:
        logger.warning(f"The list's own splits are kept, though these groups cross them: {some_of(crossing)}.")


def check_copies(clips: Sequence[Clip], official: bool, problems: list[str]) -> None:
    """Find identical audio that is, or could be put, on both sides of a split."""
    first: dict[str, Clip] = {}
    pairs = {}
    for clip in clips:
        other = first.setdefault(clip.digest, clip)
        unplaced = clip.split == "train" and clip.fold is None
        if (other.split, other.fold) != (clip.split, clip.fold):
            pair = f"{other.filename} in {_side(other)} and {clip.filename} in {_side(clip)}"
        elif unplaced and other.group != clip.group:
            pair = f"{other.filename} and {clip.filename}, which the folds could separate,"
        else:
            continue
        pairs[other.path, clip.path] = f"{pair} hold identical audio"
    if not official:
        problems += [f"{pair}. Remove one of them." for pair in pairs.values()]
    elif pairs:
        logger.warning(f"The official lists are kept, though {some_of(pairs.values(), 3)}.")


def note_absent_classes(manifest: Manifest) -> None:
    """Warn of each fold whose training or validation clips lack a class."""

    def absent(rows: np.ndarray) -> list[str]:
        present = set(manifest.targets[rows].tolist())
        return [label for number, label in enumerate(manifest.labels) if number not in present]

    for fold in range(manifest.folds):
        lacks = {"training": absent(manifest.train(fold)), "validation": absent(manifest.val(fold))}
        if parts := [f"no {kind} clips of {some_of(labels, 4)}" for kind, labels in lacks.items() if labels]:
            logger.warning(f"Fold {fold} has {'; '.join(parts)}.")


def check_stereo(channels: int, not_stereo: Sequence[str], kind: str, advice: str = "") -> None:
    """Raise `AscError` if the channel mode needs stereo and some files are not. `kind` says what they are."""
    if channels > 1 and not_stereo:
        raise AscError(
            f"channels={channels} needs two different channels, which {counted(len(not_stereo), 'file')} "
            f"{'lacks' if len(not_stereo) == 1 else 'lack'}: {some_of(not_stereo, 3)} ({kind}). Use channels=1{advice}."
        )


def _side(clip: Clip) -> str:
    if clip.split == "test":
        return "the test split"
    return "the training split" if clip.fold is None else f"fold {clip.fold}"
