"""Anyone's own recordings: a folder with one sub-folder per class, or a list."""

import re
from pathlib import Path

from asc.console import note
from asc.data.audio import find_audio, is_hidden
from asc.data.corpora.base import Corpus, listed_clip, require_folder
from asc.data.lists import Row, clean_name, read_list
from asc.data.manifest import Clip
from asc.errors import AscError, some_of

_COLUMNS = ("filename", "label", "group", "fold", "split")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_WORD = re.compile(r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?|fold\W?_?\d+", re.IGNORECASE)
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0*)?")  # spreadsheets may write 1 as 1.0 or 1,00


class Custom(Corpus):
    root: Path | None = None
    manifest: Path | None = None

    def recordings(self, problems: list[str]) -> list[Clip]:
        if self.root is not None:
            require_folder(self.root, "data.root")
        if self.manifest is not None:
            return _from_list(self.manifest, self.root or self.manifest.parent, problems)
        if self.root is None:
            raise AscError("data=custom needs data.root=FOLDER, with a sub-folder per class, or data.manifest=LIST.")
        return _from_folders(self.root, problems)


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
            clips.append(Clip(name, clean_name(relative.parts[0]), group=name, path=str(path)))
    if not clips:
        raise AscError(f"{root} has no sub-folders with audio. Make one per class, or give data.manifest=LIST.")
    labels = {clip.label for clip in clips}
    if sum(bool(_SPLIT_WORD.fullmatch(label)) for label in labels) > 1:
        raise AscError(
            f"The sub-folders of {root} look like splits, not classes. "
            "Give data.manifest=LIST with a split column, or point data.root at the training folder."
        )
    folders = {clean_name(path.name) for path in root.iterdir() if path.is_dir() and not is_hidden(path.name)}
    if folders - labels:
        note(f"These sub-folders hold no audio and are not classes: {some_of(sorted(folders - labels))}.")
    return clips


def _from_list(path: Path, folder: Path, problems: list[str]) -> list[Clip]:
    rows = read_list(path, ["filename", "label"], problems)
    used = {column for row in rows for column, cell in row.cells.items() if cell}
    if rows and "group" not in used:
        note(f"{path.name} has no group column, so each file counts as a location of its own.")
    details = sorted(used.difference(_COLUMNS))
    for column in details if "split" not in used else []:
        values = {row.cells[column].lower() for row in rows}
        if len(values) > 1 and all(map(_SPLIT_WORD.fullmatch, values)):
            problems.append(f"The column {column!r} of {path.name} looks like the split. Call it split, or remove it.")
    clips = []
    for row in rows:
        clip = listed_clip(row, folder, clean_name(row.cells.get("group", "")).casefold())
        clip.details = {column: clean_name(row.cells[column]) for column in details}
        if not clip.filename:
            problems.append(f"{row.origin} has no filename.")
            continue
        if not clip.label:
            problems.append(f"{row.origin}: {clip.filename} has no label.")
        if errors := _SPREADSHEET_ERRORS & {clip.label, row.cells.get("group")}:
            problems.append(f"{row.origin} holds the spreadsheet error {min(errors)}.")
        if "group" in used and not row.cells["group"]:
            problems.append(f"{row.origin}: {clip.filename} has no group, though other rows have.")
        _place(clip, row, used, problems)
        clips.append(clip)

    numbers = sorted({clip.fold for clip in clips if clip.fold is not None})
    if numbers != list(range(len(numbers))):
        note(f"The folds {some_of(numbers, 10)} of {path.name} are fold=0 to fold={len(numbers) - 1} here.")
        renumbered: dict[int | None, int] = {number: index for index, number in enumerate(numbers)}
        for clip in clips:
            clip.fold = renumbered.get(clip.fold)
    return clips


def _place(clip: Clip, row: Row, used: set[str], problems: list[str]) -> None:
    """Take the row's split and fold."""
    if "split" in used:
        clip.split = _SPLITS.get(row.cells["split"].lower(), "")
        if not clip.split:
            problems.append(
                f"{row.origin}: the split is {row.cells['split']!r}, not train or test. "
                "Validation clips are training clips; their fold decides when they are held out."
            )
    if "fold" in used and clip.split == "train":
        if number := _WHOLE_NUMBER.fullmatch(row.cells["fold"]):
            clip.fold = int(number[1])
        else:
            problems.append(f"{row.origin}: the fold is {row.cells['fold']!r}, not a whole number from 0.")
