"""The feature cache: one memory-mapped file per front end and channel mode, with a row per distinct clip."""

import logging
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock

from asc.errors import StorageError
from asc.files import cache_folder, fingerprint, write_text

logger = logging.getLogger(__name__)

VERSION = 2  # raise it when the same settings start to give other features
_FILES = ("maps.f16", "index", "seal")
_ENTRY = np.dtype([("digest", "S32"), ("checksum", "<u8")])


class FeatureStore:
    """Half-precision features of shape (frames, bands, channels), found by the digest of their audio.

    Rows are only appended, so readers need no lock. Whenever the files are not as the last writer left
    them, every row is tested against its checksum and those that fail are forgotten.
    """

    def __init__(self, identity: Any, shape: tuple[int, int, int]) -> None:
        self.shape = shape
        self.row_bytes = 2 * math.prod(shape)
        self.folder = cache_folder() / "features" / fingerprint([VERSION, identity, shape])
        self._features, self._index, self._seal = (self.folder / name for name in _FILES)
        self.rows: dict[str, int] = {}
        self._length = 0
        self._adding = threading.Lock()

    @contextmanager
    def locked(self) -> Iterator["FeatureStore"]:
        """Brings `rows` up to date and allows `add`. Another process's turn comes afterwards."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            if not self._is_sealed():
                self._repair()
            entries = np.fromfile(self._index, _ENTRY)
            self.rows = {digest.decode(): row for row, digest in enumerate(entries["digest"]) if digest}
            self._length = len(entries)
            yield self
            if self._length > len(entries):
                self._write_seal()

    def add(self, digest: str, features: np.ndarray) -> None:
        """Append one clip's float16 features, (frames, bands, channels), unless present. Call it inside `locked`."""
        entry = np.array((digest, _checksum(digest.encode(), features.data)), _ENTRY).tobytes()
        with self._adding:
            if digest not in self.rows:
                with self._features.open("ab") as file:
                    file.write(features.data)
                with self._index.open("ab") as file:
                    file.write(entry)
                self.rows[digest] = self._length
                self._length += 1

    def rows_of(self, digests: Sequence[str]) -> np.ndarray:
        """The numbers of their rows. Call it inside `locked`."""
        if any(digest not in self.rows for digest in digests):
            raise StorageError("The feature cache was cleared or damaged while in use. Run the command again.")
        return np.array([self.rows[digest] for digest in digests])

    def open(self) -> np.ndarray:
        """Every row, as (rows, frames, bands, channels), read from disk on demand."""
        return np.memmap(self._features, np.float16, "r", shape=(self._length, *self.shape))

    def _state(self) -> str:
        return str([(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, (self._features, self._index))])

    def _is_sealed(self) -> bool:
        try:
            return self._seal.read_bytes() == self._state().encode()
        except FileNotFoundError:
            return False

    def _write_seal(self) -> None:
        for path in (self._features, self._index):
            with path.open("ab") as file:
                os.fsync(file.fileno())
        write_text(self._seal, self._state())

    def _repair(self) -> None:
        self._features.touch()
        self._index.touch()
        entries = np.fromfile(self._index, _ENTRY, self._index.stat().st_size // _ENTRY.itemsize)
        intact = np.zeros(len(entries), bool)
        with self._features.open("rb") as file:
            for row, (digest, checksum) in enumerate(entries.tolist()):
                intact[row] = _checksum(digest, file.read(self.row_bytes)) == checksum
        if damaged := np.count_nonzero(entries["digest"][~intact]):
            logger.warning(f"The feature cache had {damaged:,} damaged entries; they will be rebuilt.")
        entries["digest"][~intact] = b""
        length = len(np.trim_zeros(intact, "b"))
        os.truncate(self._features, length * self.row_bytes)
        entries[:length].tofile(self._index)
        self._write_seal()


def _checksum(digest: bytes, row: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(row, seed=xxhash.xxh3_64_intdigest(digest))


def clear_features() -> None:
    """Empty the cache. It waits for writers; processes that are reading keep their files until they close them."""
    for index in (cache_folder() / "features").glob("*/index"):
        store = [index.with_name(name) for name in _FILES]
        if store[0].exists():  # ASC_CACHE may be a folder that holds other things too
            with FileLock(index.with_name("lock")):
                for path in store:
                    path.unlink(missing_ok=True)
