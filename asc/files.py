"""Where files are kept, and writing them so that none is ever seen half-written."""

import csv
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import xxhash
from platformdirs import user_cache_path

from asc.console import size
from asc.errors import AscError

# A spreadsheet would run these as formulas. A leading apostrophe keeps them text.
_FORMULA = re.compile(r"'*(?![+-][\d.]+$)[=+\-@\t\r]")


def cache_folder() -> Path:
    return Path(os.environ.get("ASC_CACHE") or user_cache_path("asc")).expanduser().resolve()


def fingerprint(value: Any) -> str:
    """A short name for any JSON value."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def require_space(folder: Path, needed: float, purpose: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise AscError(
            f"{purpose} needs {size(needed)} in {folder}, which has {size(free)} free. "
            "Make room, or set ASC_CACHE to a folder on a larger disk."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    if path.is_symlink() or (path.exists() and not path.is_file()):  # /dev/stdout, say, must not be replaced
        path.write_bytes(content)
        return
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_array(path: Path, array: np.ndarray) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.save(file, array)


def print_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(
        ["'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        print_csv(file, rows)


def read_csv(path: Path) -> list[list[str]]:
    """The rows of a file that `write_csv` wrote."""
    with path.open(encoding="utf-8", newline="") as file:
        return [
            [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row] for row in csv.reader(file)
        ]
