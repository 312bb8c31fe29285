"""Anyone's own recordings: a folder with one sub-folder per class, a list, or annotations."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import ConfigDict

from asc.audio.search import find_audio, is_hidden
from asc.data.annotations import read_annotations
from asc.data.corpora.base import Corpus, listed_clip, require_folder
from asc.data.groups import Grouping, group_by_rule, infer_groups
from asc.data.lists import SPLIT_WORD, Columns, Row, bare_name, clean_name, read_list
from asc.data.manifest import Clip
from asc.data.ranges import fold_in_times, merge_ranges, split_range
from asc.errors import AscError, some_of

logger = logging.getLogger(__name__)

_COLUMNS = ("filename", "label", "group", "fold", "split")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_VALIDATION = {"val", "valid", "validation"}
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0*)?")  # spreadsheets may write 1 as 1.0 or 1,00


class Custom(Corpus):
    """`data=custom`: the user's own recordings.

    Attributes:
        root: The folder of the audio. Without a list or annotations, it has one sub-folder per class.
        manifest: A list of files and labels.
        annotations: A folder of Audacity label tracks or Raven selection tables.
        columns: The list's own names for its columns.
        group_by: What stays on one side of a split: auto, file, folder, a column, or a regular expression.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    root: Path | None = None
    manifest: Path | None = None
    annotations: Path | None = None
    columns: Columns = Columns()
    group_by: str = "auto"

    def recordings(self, problems: list[str]) -> list[Clip]:
        """The recordings from the list, the annotations or the class folders."""
        if self.root is not None:
            require_folder(self.root, "data.root")
        if self.manifest is not None and self.annotations is not None:
            raise AscError("Give either data.manifest or data.annotations, not both.")
        if self.manifest is not None:
            rows = read_list(self.manifest, ["filename", "label"], problems, columns=self.columns)
            rows = fold_in_times(rows, self.columns, problems)
            return self._from_rows(rows, self.manifest.name, self.root or self.manifest.parent, problems)
        if self.annotations is not None:
            require_folder(self.annotations, "data.annotations")
            root = self.root or self.annotations
            rows = read_annotations(self.annotations, root, self.columns, problems)
            return self._from_rows(rows, self.annotations.name, root, problems)
        if self.root is None:
            raise AscError("data=custom needs data.root=FOLDER, with a sub-folder per class, or data.manifest=LIST.")
        if self.columns != Columns():
            raise AscError("data.columns names the columns of a list. Give the list with data.manifest=LIST.")
        return _from_folders(self.root, problems)

    def group(self, recordings: list[Clip], problems: list[str], infer: bool) -> Grouping:
        """Keep the list's own groups; otherwise set them as `group_by` says."""
        if any(recording.group for recording in recordings):  # from the list's group column
            return Grouping()
        if self.group_by != "auto":
            return group_by_rule(recordings, self.group_by, problems)
        return infer_groups(recordings, self.folds) if infer else group_by_rule(recordings, "file", problems)

    def _from_rows(self, rows: Sequence[Row], name: str, folder: Path, problems: list[str]) -> list[Clip]:
        used = {column for row in rows for column, cell in row.cells.items() if cell}
        if bare_name(self.group_by) not in ("auto", "group", "groups", "groupid"):
            used.discard("group")
        details = sorted(used.difference(_COLUMNS))
        if "split" in used:
            _place_validation_rows(rows, name)
        elif self.columns.split is None:
            for column in details:
                values = {row.cells.get(column, "").lower() for row in rows}
                if len(values) > 1 and all(map(SPLIT_WORD.fullmatch, values)):
                    problems.append(
                        f"The column {column!r} of {name} looks like the split. "
                        f"If it is, add data.columns.split={column}; if not, data.columns.split=false."
                    )
        clips = [clip for row in rows if (clip := _listed_recording(row, folder, used, details, problems))]
        _find_in_sub_folders(clips, folder)

        numbers = sorted({clip.fold for clip in clips if clip.fold is not None})
        if numbers != list(range(len(numbers))):
            logger.warning(f"The folds {some_of(numbers, 10)} of {name} are fold=0 to fold={len(numbers) - 1} here.")
            renumbered: dict[int | None, int] = {number: index for index, number in enumerate(numbers)}
            for clip in clips:
                clip.fold = renumbered.get(clip.fold)
        return merge_ranges(clips, problems)


def _from_folders(root: Path, problems: list[str]) -> list[Clip]:
    clips = []
    for path in find_audio(root):
        relative = path.relative_to(root)
        name = relative.as_posix()
        if name.encode(errors="ignore").decode() != name:
            problems.append(f"The name of {str(path)!a} is not valid Unicode. Rename it.")
        elif len(relative.parts) == 1:
            problems.append(f"{path} has no class. Move it into its class's sub-folder.")
        else:
            clips.append(Clip(name, clean_name(relative.parts[0]), group="", path=str(path)))
    if not clips:
        raise AscError(f"{root} has no sub-folders with audio. Make one per class, or give data.manifest=LIST.")
    labels = {clip.label for clip in clips}
    if sum(bool(SPLIT_WORD.fullmatch(label)) for label in labels) > 1:
        raise AscError(
            f"The sub-folders of {root} look like splits, not classes. "
            "Give data.manifest=LIST with a split column, or point data.root at the training folder."
        )
    folders = {clean_name(path.name) for path in root.iterdir() if path.is_dir() and not is_hidden(path.name)}
    if folders - labels:
        logger.warning(f"These sub-folders hold no audio and are not classes: {some_of(sorted(folders - labels))}.")
    return clips


def _place_validation_rows(rows: Sequence[Row], name: str) -> None:
    """Folds do the validating here. So beside a test split these rows train, and without one they are scored."""
    splits = [row.cells.get("split", "").lower() for row in rows]
    if _VALIDATION.intersection(splits):
        role = "train" if "test" in map(_SPLITS.get, splits) else "test"
        logger.warning(f"The validation clips of {name} count as {role}ing clips here.")
        for row, split in zip(rows, splits, strict=True):
            if split in _VALIDATION:
                row.cells["split"] = role


def _listed_recording(
    row: Row, folder: Path, used: set[str], details: Sequence[str], problems: list[str]
) -> Clip | None:
    row = row._replace(cells=dict.fromkeys(used, "") | row.cells)  # annotation files differ in their columns
    try:
        row.cells["filename"], time_range = split_range(row.cells["filename"])
    except ValueError as error:
        problems.append(f"{row.origin}: {error}.")
        return None
    group = row.cells["group"] if "group" in used else ""
    clip = listed_clip(row, folder)
    if not clip.filename:
        problems.append(f"{row.origin} has no filename.")
        return None
    clip.group, clip.time_range = clean_name(group).casefold(), time_range
    clip.details = {column: clean_name(row.cells[column]) for column in details}
    if not clip.label:
        problems.append(f"{row.origin}: {clip.filename} has no label.")
    if errors := _SPREADSHEET_ERRORS & {clip.label, group}:
        problems.append(f"{row.origin} holds the spreadsheet error {min(errors)}.")
    if "group" in used and not group:
        problems.append(f"{row.origin}: {clip.filename} has no group, though other rows have.")
    _place(clip, row, used, problems)
    return clip


def _find_in_sub_folders(clips: Sequence[Clip], folder: Path) -> None:
    """Published lists often leave out the folders or the suffix. This only applies where no file is as listed."""
    if any("/" in clip.filename or os.path.isfile(clip.path) for clip in clips):
        return
    paths = defaultdict(list)
    for path in find_audio(folder, problems=[]):
        paths[path.name].append(path)
        paths[path.stem].append(path)
    for clip in clips:
        if len(paths[clip.filename]) == 1:
            clip.path = str(paths[clip.filename][0])


def _place(clip: Clip, row: Row, used: set[str], problems: list[str]) -> None:
    """Take the row's split and fold."""
    if "split" in used:
        clip.split = _SPLITS.get(row.cells["split"].lower(), "")
        if not clip.split:
            problems.append(f"{row.origin}: the split is {row.cells['split']!r}, not train, val or test.")
    if "fold" in used and clip.split == "train":
        if number := _WHOLE_NUMBER.fullmatch(row.cells["fold"]):
            clip.fold = int(number[1])
        else:
            problems.append(f"{row.origin}: the fold is {row.cells['fold']!r}, not a whole number from 0.")
