"""Reading lists as spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from asc.data.audio import SUFFIXES
from asc.errors import AscError

MOST_ROWS = 1_000_000
MOST_BYTES = 256_000_000
_LINES_BEFORE_HEADER = 50
_AUDIO_NAME = re.compile("|".join(rf"\{suffix}\b" for suffix in SUFFIXES), re.IGNORECASE)
_DELIMITERS = "\t;,|"
_OTHER_NAMES = {
    "filename": ["file", "path", "filepath"],
    "label": ["scenelabel", "class", "category"],
    "group": ["groups", "groupid"],
    "fold": ["folds"],
    "split": ["splits"],
}


class Row(NamedTuple):
    origin: str  # the list's name and the row's number, as a spreadsheet shows it
    cells: dict[str, str]


def read_list(path: Path, required: Sequence[str], problems: list[str], header: bool = True) -> list[Row]:
    """The rows of a delimited list, by lower-case column name. Rows that cannot be read go to `problems`.

    A list without a header is tab-separated, and `required` names its columns.
    """
    text = _read_text(path)
    delimiter, header_row, columns = _find_header(path, text, required) if header else ("\t", 0, list(required))
    rows, name = [], path.name
    try:
        for number, cells in islice(_numbered_rows(text, delimiter), header_row, None):
            if not any(cells) or (cells[0].startswith("# ") and not any(cells[1:])):
                continue
            if cells[0].lower() == columns[0] and _column_names(cells)[: len(columns)] == columns:
                continue  # lists joined end to end repeat their header
            origin = f"{name} row {number}"
            if header and any(cells[len(columns) :]):
                problems.append(
                    f"{origin} has more cells than the header names. Name every column, and quote any {delimiter!r}."
                )
            elif _swallows_rows(cells, columns, delimiter):
                problems.append(f"{origin} runs over several lines. Is a closing quote missing?")
            else:
                cells += [""] * (len(columns) - len(cells))
                rows.append(Row(origin, {key: cell for key, cell in zip(columns, cells, strict=False) if key}))
    except csv.Error as error:
        raise AscError(f"{path} cannot be read as a list: {error}. Is a closing quote missing?") from error
    return rows


def clean_name(text: str) -> str:
    """One spelling for names that look alike: composed accents and single plain spaces."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\u200b", "").split()))


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise AscError(f"The list {path} does not exist." if not path.exists() else f"{path} is not a file.")
    if path.stat().st_size > MOST_BYTES:
        raise AscError(f"{path} is too large for a list: the limit is {MOST_BYTES // 10**6} MB.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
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


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, the header's row number and its names: the first row that has the required columns."""
    for delimiter in _DELIMITERS:
        for number, cells in islice(_numbered_rows(text[:100_000], delimiter), _LINES_BEFORE_HEADER):
            columns = _column_names(cells)
            if set(required) <= set(columns):
                if twice := {column for column in columns if column and columns.count(column) > 1}:
                    raise AscError(f"{path} has more than one column called {', '.join(sorted(twice))}.")
                return delimiter, number, columns[: max(place for place, name in enumerate(columns, 1) if name)]
    raise AscError(
        f"{path} has no header row with the columns {' and '.join(required)}, separated by commas, "
        f"semicolons or tabs. It starts with: {text.strip()[:80].partition(chr(10))[0]!r}"
    )


def _column_names(cells: Sequence[str]) -> list[str]:
    columns = [clean_name(cell).lower() for cell in cells]
    bare = [re.sub(r"[\W_]", "", column) for column in columns]
    for name, others in _OTHER_NAMES.items():
        found = next((spelling for spelling in (name, *others) if spelling in bare), None)
        columns = [name if spelling == found else column for column, spelling in zip(columns, bare, strict=True)]
    return columns
