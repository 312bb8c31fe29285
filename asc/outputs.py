"""The one guard for files that a user names as outputs."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import xxhash

from asc.errors import AscError
from asc.files import cache_folder, file_checksum, is_stream, shown, write_bytes


class Outputs:
    """Checks its paths at once, before any work, and remembers what it writes by checksum.

    A file is replaced if it is empty, or is exactly what the same command once wrote. A result that was edited by
    hand is the user's.

    Args:
        command: Whose results these are, such as "predict".
        paths: Every file that will be written.
        inputs: Files that are read. These are never replaced.
        force: Replace any other file too.
        force_option: How the command spells that, for the message.
    """

    def __init__(
        self, command: str, paths: Sequence[Path], inputs: Iterable[Path], force: bool, force_option: str = "--force"
    ) -> None:
        self._command, self._ledger = command, cache_folder() / "written"
        files = [path for path in paths if not is_stream(path)]
        seen: set[object] = set()
        for path in files:
            if _identity(path) in seen:
                raise AscError(f"{shown(path)} is named for two results.")
            seen.add(_identity(path))
            if path.is_dir():
                raise AscError(f"{shown(path)} is a folder; name a file to write.")
            if blocking := next((parent for parent in path.parents if parent.is_file()), None):
                raise AscError(f"{shown(path)} cannot be written: {shown(blocking)} is a file, not a folder.")
        for path in inputs:
            if _identity(path) in seen:
                raise AscError(f"{shown(path)} is an input of this command, so it cannot be an output too.")
        for path in files:
            if not force and path.exists() and path.stat().st_size and not self._is_own(path):
                raise AscError(
                    f"{shown(path)} exists, and is not an unchanged result of asc {command}. "
                    f"Name another file, or replace it with {force_option}."
                )

    def write(self, path: Path, content: bytes) -> None:
        """Write one of the files, and record its checksum so that a later run may replace it."""
        with suppress(OSError):  # without a cache that can be written, a rerun asks for force
            self._ledger.parent.mkdir(parents=True, exist_ok=True)
            with self._ledger.open("a") as ledger:
                ledger.write(f"{self._command} {xxhash.xxh3_64_hexdigest(content)}\n")
        write_bytes(path, content)

    def _is_own(self, path: Path) -> bool:
        if not self._ledger.exists():
            return False
        return f"{self._command} {file_checksum(path)}\n".encode() in self._ledger.read_bytes()


def _identity(path: Path) -> object:
    """The same for every spelling of a path, and for links to its file."""
    try:
        status = path.stat()
        return status.st_dev, status.st_ino
    except OSError:
        return os.path.realpath(path)
