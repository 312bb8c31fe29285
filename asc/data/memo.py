"""Remembers what was learnt about audio files, so that unchanged ones are not opened again."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any, TypeVar

import xxhash
from filelock import FileLock

from asc.errors import AscError
from asc.files import cache_folder

Result = TypeVar("Result")


def stamp(path: str) -> str:
    """Changes whenever the file does. The change time catches tools that restore the modification time."""
    stat = os.stat(path)
    return xxhash.xxh3_128_hexdigest(ascii((path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())


def recall(keys: Iterable[str]) -> dict[str, Any]:
    """The stored values of those keys that are known."""
    query = "SELECT key, value FROM memo WHERE key IN (SELECT value FROM json_each(?))"
    wanted = json.dumps(list(keys))
    return _with_database(lambda db: {key: json.loads(value) for key, value in db.execute(query, [wanted])})


def remember(values: Mapping[str, Any]) -> None:
    """Store JSON values by key."""
    rows = [(key, json.dumps(value)) for key, value in values.items()]
    if rows:
        _with_database(lambda db: db.executemany("REPLACE INTO memo VALUES (?, ?)", rows).rowcount)


def _with_database(work: Callable[[sqlite3.Connection], Result]) -> Result:
    path = cache_folder() / "features" / "audio-2.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)

    def attempt() -> Result:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
            return work(db)

    with FileLock(path.with_suffix(".lock")):
        try:
            return attempt()
        except (sqlite3.DatabaseError, ValueError):
            path.unlink(missing_ok=True)  # damaged, and all of it can be learnt again
        try:
            return attempt()
        except sqlite3.DatabaseError as error:
            raise AscError(f"The cache at {path} cannot be written: {error}.") from error
