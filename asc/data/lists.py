"""Reading lists as spreadsheets and people save them."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from asc.audio.decoder import SUFFIXES
from asc.errors import AscError, some_of

MOST_ROWS = 1_000_000
MOST_BYTES = 256_000_000
SPLIT_WORD = re.compile(r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?|fold\W?_?\d+", re.IGNORECASE)
_LINES_BEFORE_HEADER = 50
_AUDIO_NAME = re.compile("|".join(rf"\{suffix}\b" for suffix in SUFFIXES), re.IGNORECASE)
_DELIMITERS = "\t;,|"
_OTHER_NAMES = {
    "filename": ["file", "path", "filepath", "fname", "slicefilename", "audiofilename", "audiofile", "audiopath"],
    "label": ["scenelabel", "class", "category", "scene", "eventlabel", "classname", "labels", "species", "annotation"],
    "group": ["groups", "groupid"],
    "fold": ["folds"],
    "split": ["splits"],
}


class Columns(BaseModel):
    """A list's own names for its columns. None finds a usual name, and False says that there is no such column."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    filename: str | None = None
    label: str | None = None
    start: Literal[False] | str | None = None
    end: Literal[False] | str | None = None
    fold: Literal[False] | str | None = None
    split: Literal[False] | str | None = None


class Row(NamedTuple):
    """One row of a list, with its cells by column name."""

    origin: str  # the list's name and the row's number, as a spreadsheet shows it
    cells: dict[str, str]
    headers: Mapping[str, str]  # each column's name as the list spells it


def read_list(
    path: Path, required: Sequence[str], problems: list[str], header: bool = True, columns: Columns | None = None
) -> list[Row]:
    """The rows of a delimited list, by lower-case column name. Rows that cannot be read go to `problems`.

    A list without a header is tab-separated, and `required` names its columns.
    """
    text = read_text(path)
    chosen = columns.model_dump(exclude_none=True) if columns else {}
    delimiter, header_row, spelled = _find_header(path, text, required, columns) if header else ("\t", 0, [*required])
    keys = _column_names(spelled, chosen)
    headers = {key: name for key, name in zip(keys, spelled, strict=True) if key}
    rows, name = [], path.name
    try:
        for number, cells in islice(_numbered_rows(text, delimiter), header_row, None):
            if not any(cells) or (cells[0].startswith("# ") and not any(cells[1:])):
                continue
            if cells[0].lower() == spelled[0].lower() and _column_names(cells, chosen)[: len(keys)] == keys:
                continue  # lists joined end to end repeat their header
            origin = f"{name} row {number}"
            if header and any(cells[len(keys) :]):
                problems.append(
                    f"{origin} has more cells than the header names. Name every column, and quote any {delimiter!r}."
                )
            elif _swallows_rows(cells, keys, delimiter):
                problems.append(f"{origin} runs over several lines. Is a closing quote missing?")
            else:
                cells += [""] * (len(keys) - len(cells))
                rows.append(Row(origin, {key: cell for key, cell in zip(keys, cells, strict=False) if key}, headers))
    except csv.Error as error:
        raise AscError(f"{path} cannot be read as a list: {error}. Is a closing quote missing?") from error
    return rows


def starts_with_audio(path: Path) -> bool:
    """Whether a list's first line names an audio file, so that it has no header."""
    return bool(_AUDIO_NAME.search(read_text(path).lstrip().partition("\n")[0]))


def clean_name(text: str) -> str:
    """One spelling for names that look alike: composed accents and single plain spaces."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\u200b", "").split()))


def bare_name(text: str) -> str:
    """`File Name` and `file_name` are both `filename`."""
    return re.sub(r"[\W_]", "", clean_name(text).lower())


def read_text(path: Path) -> str:
    """A list's text, from UTF-8, UTF-16 or Windows-1252."""
    if not path.is_file():
        raise AscError(f"The list {path} does not exist." if not path.exists() else f"{path} is not a file.")
    if path.stat().st_size > MOST_BYTES:
        raise AscError(f"{path} is too large for a list: the limit is {MOST_BYTES // 10**6} MB.")
    content = path.read_bytes()
    try:
        text = content.decode("utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")  # Excel's plain "CSV"
    if "\0" in text:
        raise AscError(f'{path} is not a text file. From a spreadsheet, save it as "CSV UTF-8".')
    if text.count("\n") > MOST_ROWS + _LINES_BEFORE_HEADER:
        raise AscError(f"{path} is too long: the limit is {MOST_ROWS:,} rows.")
    return text.replace("\ufeff", "").rstrip("\x1a")


def _swallows_rows(cells: Sequence[str], columns: Sequence[str], delimiter: str) -> bool:
    """A note may run over several lines. A name may not, nor may a cell hold what looks like further rows."""
    return any(
        column in _OTHER_NAMES or line.count(delimiter) >= len(columns) - 1 or _AUDIO_NAME.search(line)
        for column, cell in zip(columns, cells, strict=False)
        for line in cell.split("\n")[1:]
    )


def _numbered_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    for number, cells in enumerate(lines, 1):
        yield number, [cell.strip() for cell in cells] or [""]


def _find_header(path: Path, text: str, required: Sequence[str], columns: Columns | None) -> tuple[str, int, list[str]]:
    """The delimiter, the header's row number and its cells: the first row that has the required columns."""
    chosen = columns.model_dump(exclude_none=True) if columns else {}
    wanted = list(dict.fromkeys([*required, *(key for key, name in chosen.items() if name)]))
    nearest: tuple[list[str], list[str]] = (wanted, [])  # what is missing, and what is there
    for delimiter in _DELIMITERS:
        for number, cells in islice(_numbered_rows(text[:100_000], delimiter), _LINES_BEFORE_HEADER):
            keys = _column_names(cells, chosen)
            missing = [key for key in wanted if key not in keys]
            if not missing:
                if len(cells) == 1 and set(cells[0]) & set(_DELIMITERS):
                    continue  # such as ",filename": another delimiter will find it
                if twice := {key for key in keys if key and keys.count(key) > 1}:
                    raise AscError(f"{path} has more than one column called {', '.join(sorted(twice))}.")
                return delimiter, number, cells[: max(place for place, key in enumerate(keys, 1) if key)]
            found = [cell for cell in cells if cell]
            if (-len(missing), len(found)) > (-len(nearest[0]), len(nearest[1])):
                nearest = missing, found
    missing, found = nearest
    if len(found) == 2 and _AUDIO_NAME.search(found[0]) and list(required) == ["filename", "label"] and not chosen:
        delimiter = next(one for one in _DELIMITERS if one in text.strip().partition("\n")[0] or one == "|")
        return delimiter, 0, list(required)  # a bare list of files and labels, as DCASE's were until 2017
    if not found:
        raise AscError(f"{path} is empty.")
    advice = f", and name any other with data.columns.{missing[0]}=NAME" if columns else ""
    raise AscError(
        f"{path} has no column called {' or '.join(chosen.get(key, key) for key in missing)}. "
        f"Its header seems to be: {some_of((repr(cell[:40]) for cell in found), 20)}. Separate columns by commas, "
        f"semicolons or tabs, under a header row{advice}."
    )


def _column_names(cells: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """Lower case, with the chosen or usual names of the columns that asc knows replaced by its own."""
    bare = [bare_name(cell) for cell in cells]
    own = {bare_name(name): key for key, name in chosen.items() if name}
    for key, others in _OTHER_NAMES.items():
        usual = next((name for name in (key, *others) if name in bare and name not in own), None)
        if usual and key not in chosen:
            own[usual] = key
    names = [clean_name(cell).lower() for cell in cells]
    names = [f"own {name}" if name in chosen else name for name in names]  # it would pass for the chosen one
    return [own.get(spelling, name) for spelling, name in zip(bare, names, strict=True)]
