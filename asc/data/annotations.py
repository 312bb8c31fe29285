"""Audacity label tracks and Raven selection tables, as the rows of a list."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from asc.audio.search import find_audio, is_hidden
from asc.data.lists import Columns, Row, bare_name, clean_name, read_list, read_text
from asc.data.ranges import fold_in_times, split_range
from asc.errors import AscError, some_of
from asc.text import counted

logger = logging.getLogger(__name__)

_SUFFIXES = (".txt", ".tsv", ".csv")
_LABEL_TRACK = re.compile(r'\s*"?-?\d[\d.,:Ee+-]*"?\s+"?-?\d')
_RAVEN_HEADER = re.compile(r"begin.time", re.IGNORECASE)
_RAVENS_OWN = re.compile(r"selection|view|channel|begin .*|end .*|.*\(.*\)")  # these describe a box, not a recording
_ADDED_TO_NAME = re.compile(r"[ ._-]+(labels?|annotations?|selections?|table(\.\d+)?|birdnet|txt)$")


def read_annotations(folder: Path, root: Path, columns: Columns, problems: list[str]) -> list[Row]:
    """A row for each labelled stretch. Each file under `folder` is named after its recording under `root`."""
    recordings = defaultdict(list)
    names = [path.relative_to(root).as_posix() for path in find_audio(root)]
    for name in names:
        for key in {PurePosixPath(name).name, PurePosixPath(name).stem}:
            recordings[clean_name(key).casefold()].append(name)

    rows, annotated = [], set()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.suffix.lower() not in _SUFFIXES or any(map(is_hidden, relative.parts)) or not path.is_file():
            continue
        try:
            text = read_text(path)
            candidates = _named_after(relative, recordings)
            if len(candidates) > 1:
                raise AscError(f"{path} may belong to {' or '.join(candidates)}. Give it that folder and whole name.")
            if not candidates and (_LABEL_TRACK.match(text) or _RAVEN_HEADER.search(text[:10_000])):
                raise AscError(f"{path} is not named after any recording in {root}.")
            if candidates and text.strip():
                rows += _read_table(path, text, candidates[0], columns, problems)
                annotated.add(candidates[0])
        except AscError as error:
            problems.append(str(error))
    if not rows and not problems:
        raise AscError(f"data.annotations={folder} holds no labels for the recordings in {root}.")
    if unused := [name for name in names if name not in annotated and not problems]:
        logger.warning(f"Left out for lack of annotations: {counted(len(unused), 'recording')} ({some_of(unused, 3)}).")
    return _labelled_stretches(rows)


def _named_after(path: Path, recordings: Mapping[str, list[str]]) -> list[str]:
    """`walk.txt`, `walk.wav.txt`, `walk_labels.txt` and `walk.Table.1.selections.txt` all name `walk.wav`."""
    name, shortened = clean_name(path.stem).casefold(), 1
    while name not in recordings and shortened:
        name, shortened = _ADDED_TO_NAME.subn("", name, count=1)
    found = recordings.get(name, [])
    return [one for one in found if Path(one).parent == path.parent] or found


def _read_table(path: Path, text: str, recording: str, columns: Columns, problems: list[str]) -> list[Row]:
    if _LABEL_TRACK.match(text):
        rows = read_list(path, ["start", "end", "label"], problems, header=False)
        rows = [row for row in rows if row.cells["start"] != "\\"]  # a label's frequency range
        columns = Columns()
    else:
        rows = read_list(path, ["label"], problems, columns=columns)
    columns_of_files = ("beginfile", "beginpath", "endfile", "endpath", "filename")
    sources = {cell for row in rows for key, cell in row.cells.items() if cell and bare_name(key) in columns_of_files}
    others = {PureWindowsPath(source).stem.casefold() for source in sources} - {Path(recording).stem.casefold()}
    if others:
        raise AscError(
            f"{path} has selections in {some_of(sorted(others), 3)}, not only in {recording}. Save one table for each "
            "recording, or give this one as data.manifest, with 'data.columns.filename=Begin File'."
        )
    for row in rows:
        row.cells["filename"] = recording
    timed = []
    for row in fold_in_times(rows, columns, problems):
        if "#t=" not in row.cells["filename"]:
            raise AscError(f"{row.origin} has no start and end. Name their columns with data.columns.start and end.")
        timed.append(
            row._replace(cells={key: cell for key, cell in row.cells.items() if not _RAVENS_OWN.fullmatch(key)})
        )
    return timed


def _labelled_stretches(rows: list[Row]) -> list[Row]:
    kept, skipped = [], []
    for row in rows:
        start, end = split_range(row.cells["filename"])[1] or (0, 0)
        if row.cells["label"] and start != end:
            kept.append(row)
        else:
            skipped.append(row.origin)
    if skipped:
        logger.warning(f"Left out as points in time, or as without a label: {some_of(skipped, 3)}.")
    return kept
