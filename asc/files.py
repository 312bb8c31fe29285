"""Where files are kept, and writing them so that none is ever seen half-written."""

import csv
import glob
import hashlib
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import xxhash
from platformdirs import user_cache_path

from asc.errors import StorageError
from asc.text import size

# A spreadsheet would run these as formulas. A leading apostrophe keeps them text.
_FORMULA = re.compile(r"'*(?![+-][\d.]+$)[=+\-@\t\r]")


def cache_folder() -> Path:
    """`ASC_CACHE`, or else the user's usual cache folder."""
    return Path(os.environ.get("ASC_CACHE") or user_cache_path("asc")).expanduser().resolve()


def fingerprint(value: Any) -> str:
    """A short name for any JSON value."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def file_checksum(path: Path) -> str:
    """The XXH3 hash of a file's contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def require_space(folder: Path, needed: float, purpose: str) -> None:
    """Make `folder`, and raise `AscError` unless its disk has `needed` bytes free."""
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise StorageError(
            f"{purpose} needs {size(needed)} in {folder}, which has {size(free)} free. "
            "Make room, or set ASC_CACHE to a folder on a larger disk."
        )


def is_stream(path: Path) -> bool:
    """Whether it is /dev/stdout, a pipe or the like, which is written to and never replaced."""
    if re.match(r"/dev/(std|fd/)|/proc/", os.path.abspath(path)):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """The file, or the one that it links to, is replaced only once the new one is whole and on disk."""
    if is_stream(path):
        with path.open("ab") as stream:
            stream.write(content)
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name}." if len(os.fsencode(path.name)) < 200 else f".{fingerprint(path.name)}."
    scratch = path.with_name(f"{prefix}{uuid.uuid4().hex[:8]}.partial")
    try:
        with scratch.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        superseded = isinstance(error, FileNotFoundError) and path.exists()  # by a writer that has just tidied up
        if not superseded:
            raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)
    for leftover in path.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.partial"):  # of writers that were killed
        leftover.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    """Write indented JSON atomically."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_array(path: Path, array: np.ndarray) -> None:
    """Write a `.npy` file atomically."""
    buffer = io.BytesIO()
    np.save(buffer, array)
    write_bytes(path, buffer.getbuffer())


def print_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Write rows to an open file. Cells that a spreadsheet would run as formulas are escaped."""
    csv.writer(file, lineterminator="\n").writerows(
        ["'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, escaped as by `print_csv`."""
    text = io.StringIO()
    print_csv(text, rows)
    write_text(path, text.getvalue())


def class_columns(labels: Sequence[str], other_columns: Sequence[str]) -> list[str]:
    """A header for each class's probability: its label, or `label (class)` where another column has that name."""
    taken, columns = {*labels, *other_columns}, []
    for label in labels:
        column = label
        while label in other_columns and column in taken:
            column += " (class)"
        columns.append(column)
    return columns


def read_csv(path: Path) -> list[list[str]]:
    """The rows of a file that `write_csv` wrote."""
    with path.open(encoding="utf-8", newline="") as file:
        return [
            [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row] for row in csv.reader(file)
        ]
