"""Fetching and unpacking a corpus. Whatever stops it, the same call goes on where it was."""

import hashlib
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from asc.console import note, progress, size
from asc.errors import AscError
from asc.files import cache_folder, require_space

UNPACKED_PER_BYTE = 1.4  # an upper estimate: PCM audio hardly compresses
ATTEMPTS = 8  # in a row without a new byte
FIRST_WAIT, LONGEST_WAIT = 1.0, 900.0
_TRY_LATER = {408, 425, 429, 500, 502, 503, 504}


class Archive(NamedTuple):
    url: str
    size: int
    md5: str | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Download(NamedTuple):
    """A set of archives that unpack into one folder, called `name`."""

    name: str
    licence: str
    archives: tuple[Archive, ...]

    @property
    def size(self) -> int:
        return sum(archive.size for archive in self.archives)

    @property
    def folder(self) -> Path:
        """Appears in one rename, when every archive has been verified and unpacked."""
        return cache_folder() / "corpora" / self.name

    @property
    def staging(self) -> Path:
        return self.folder.with_name(f"{self.name}.partial")

    def marker(self, archive: Archive) -> Path:
        return self.staging / f"{archive.name}.unpacked"

    def remaining(self) -> list[Archive]:
        return [archive for archive in self.archives if not self.marker(archive).exists()]


def fetch(downloads: Sequence[Download], mirror: str | None = None) -> None:
    corpora = cache_folder() / "corpora"
    corpora.mkdir(parents=True, exist_ok=True)
    with FileLock(corpora / ".lock"):
        wanted = [download for download in downloads if not download.folder.exists()]
        for download in wanted:
            note(f"{download.name}: {size(download.size)} to download, into {download.folder}")
            note(f"Licence: {download.licence}.")
        if sizes := [archive.size for download in wanted for archive in download.remaining()]:
            require_space(corpora, UNPACKED_PER_BYTE * sum(sizes) + max(sizes), "The download")
        for download in wanted:
            _fetch_set(download, mirror)


def _fetch_set(download: Download, mirror: str | None) -> None:
    unpacked = download.staging / "files"
    unpacked.mkdir(parents=True, exist_ok=True)
    remaining = download.remaining()
    before = download.size - sum(archive.size for archive in remaining)
    with progress(f"Downloading {download.name}", download.size, before) as advance:
        for archive in remaining:
            url = f"{mirror.rstrip('/')}/{archive.name}" if mirror else archive.url
            path = download.staging / archive.name
            for last_try in (False, True):
                _transfer(url, path, archive, advance)
                if _verify_and_unpack(path, archive.md5, unpacked):
                    break
                advance(-path.stat().st_size)
                path.unlink()
                if last_try:
                    raise AscError(f"{url} failed its checksum twice. Try again later, or set data.mirror=URL.")
                note(f"{archive.name} failed its checksum; downloading it again.")
            download.marker(archive).touch()
            path.unlink()
    inner = unpacked / download.name
    (inner if inner.is_dir() else unpacked).rename(download.folder)
    shutil.rmtree(download.staging)


def _verify_and_unpack(path: Path, md5: str | None, folder: Path) -> bool:
    with path.open("rb") as file:
        if md5 and hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() != md5:
            return False
        try:
            zipfile.ZipFile(file).extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            return False
    return True


def _transfer(url: str, path: Path, archive: Archive, advance: Callable[[float], None]) -> None:
    """Complete the file at `path`, through broken connections and a busy server."""
    path.touch()
    furthest = path.stat().st_size
    advance(furthest)
    failures = 0
    while not (archive.md5 and path.stat().st_size >= archive.size):
        try:
            _request_rest(url, path, advance)
            return
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            reason = f"HTTP {status}" if status else "the connection failed"
            failures = 1 if path.stat().st_size > furthest else failures + 1
            furthest = max(furthest, path.stat().st_size)
            wait = max(FIRST_WAIT * 2 ** (failures - 1), _asked_wait(error.response))
            if isinstance(error, ValueError):
                raise AscError(f"{url} is not an address that can be downloaded: {error}") from error
            if (status and status not in _TRY_LATER) or failures >= ATTEMPTS or wait > LONGEST_WAIT:
                raise AscError(
                    f"Downloading {url} stopped: {reason}. The same command goes on from here later."
                ) from error
            note(f"{archive.name}: {reason}; trying again in {wait:.0f} s.")
            time.sleep(wait)


def _request_rest(url: str, path: Path, advance: Callable[[float], None]) -> None:
    have = path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == 416:  # nothing is left; the checksum decides
            return
        response.raise_for_status()
        resumed = response.status_code == 206
        if not resumed:
            advance(-have)
        with path.open("ab" if resumed else "wb") as file:
            for chunk in response.iter_content(2**16):
                advance(file.write(chunk))


def _asked_wait(response: requests.Response | None) -> float:
    try:
        return 0 if response is None else Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0
