"""Fetching and unpacking a corpus. Whatever stops it, the same call resumes it."""

import hashlib
import json
import logging
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from asc.errors import AscError
from asc.files import cache_folder, require_space, write_text
from asc.progress import progress
from asc.text import size

logger = logging.getLogger(__name__)

UNPACKED_PER_BYTE = 1.4  # an upper estimate: PCM audio hardly compresses
ATTEMPTS = 8  # in a row without a new byte
FIRST_WAIT, LONGEST_WAIT = 1.0, 900.0
_TRY_LATER = {408, 425, 429, 500, 502, 503, 504}
_REFUSED = {401, 403}
_STAGING_MARK = ".asc-download"


class _Refused(AscError):
    """The server does not serve this program, though it may serve a browser."""


class Archive(NamedTuple):
    """A ZIP file to download, with its size in bytes. Without `md5`, the size is an estimate."""

    url: str
    size: int
    md5: str | None

    @property
    def name(self) -> str:
        """Its file name."""
        return self.url.rpartition("/")[2]

    def address(self, mirror: str | None) -> str:
        """Its URL, at the mirror if there is one."""
        return f"{mirror.rstrip('/')}/{self.name}" if mirror else self.url


class Download(NamedTuple):
    """A set of archives that unpack into one folder, called `name`."""

    name: str
    licence: str
    archives: tuple[Archive, ...]

    @property
    def size(self) -> int:
        """The bytes of all its archives."""
        return sum(archive.size for archive in self.archives)

    @property
    def folder(self) -> Path:
        """Appears in one rename, when every archive has been verified and unpacked."""
        return cache_folder() / "corpora" / self.name

    @property
    def staging(self) -> Path:
        """The folder that holds the download until it is complete."""
        return self.folder.with_name(f"{self.name}.partial")

    def marker(self, archive: Archive) -> Path:
        """The file whose presence says that an archive has been unpacked."""
        return self.staging / f"{archive.name}.unpacked"

    def remaining(self) -> list[Archive]:
        """The archives that are not unpacked yet."""
        return [archive for archive in self.archives if not self.marker(archive).exists()]


def fetch(downloads: Sequence[Download], mirror: str | None = None) -> None:
    """Download and unpack the sets that are not in the cache yet."""
    corpora = cache_folder() / "corpora"
    corpora.mkdir(parents=True, exist_ok=True)
    with FileLock(corpora / ".lock"):
        wanted = [download for download in downloads if not download.folder.exists()]
        for download in wanted:
            logger.info(f"{download.name}: {size(download.size)} to download, into {download.folder}")
            logger.info(f"Licence: {download.licence}.")
        if sizes := [archive.size for download in wanted for archive in download.remaining()]:
            # Archives that are here already, perhaps put by hand, need no more room.
            present = sum(path.stat().st_size for download in wanted for path in download.staging.glob("*.zip"))
            require_space(corpora, UNPACKED_PER_BYTE * sum(sizes) + max(sizes) - present, "The download")
        for download in wanted:
            (download.staging / "files").mkdir(parents=True, exist_ok=True)
            (download.staging / _STAGING_MARK).touch()
        try:
            for download in wanted:
                _fetch_set(download, mirror)
        except _Refused as error:
            raise AscError(f"{error}\n{_by_hand(wanted, mirror)}") from error


def clear_downloads() -> None:
    """Remove the corpora that are as asc unpacked them, and unfinished downloads. Says what stays, and why."""
    corpora = cache_folder() / "corpora"
    if not corpora.is_dir():
        return
    with FileLock(corpora / ".lock"):
        for folder in sorted(corpora.glob("*/")):
            if reason := _reason_to_keep(folder):
                logger.info(f"Kept {folder}: {reason}. Delete it by hand if you do not need it.")
            else:
                shutil.rmtree(folder)
                _record_of(folder).unlink(missing_ok=True)


def _reason_to_keep(folder: Path) -> str | None:
    """A corpus goes whole or not at all: a user's list needs its audio, and a remnant would pass for the corpus."""
    if folder.is_symlink():
        return "it is a link"
    if folder.suffix == ".partial" and (folder / _STAGING_MARK).exists():
        return None
    try:
        unpacked = json.loads(_record_of(folder).read_bytes())
    except (FileNotFoundError, ValueError):
        return "asc has no record of downloading it (versions up to 0.2.0 kept none)"
    for name, state in _file_states(folder).items():
        if unpacked.get(name) != state:
            return f"{name} was added or changed after the download"
    return None


def _record_of(folder: Path) -> Path:
    """Lists what asc unpacked. It lies beside the folder, so that a user's copy does not take it along."""
    return folder.with_name(f".{folder.name}.files.json")


def _file_states(folder: Path) -> dict[str, list[int]]:
    """The size and modification time of each file, by its path within the folder."""
    states = {}
    for path in folder.rglob("*"):
        if path.is_symlink() or not path.is_dir():
            status = path.lstat()
            states[path.relative_to(folder).as_posix()] = [status.st_size, status.st_mtime_ns]
    return states


def _by_hand(downloads: Sequence[Download], mirror: str | None) -> str:
    lines = ["Download these archives by hand, with a browser for example, and run the same command again."]
    for download in downloads:
        if not download.folder.exists():
            lines.append(f"Put into {download.staging}, without unpacking:")
            lines += [f"  {archive.address(mirror)}  as {archive.name}" for archive in download.remaining()]
    lines.append("If you have the whole corpus unpacked elsewhere, set data.root=FOLDER instead.")
    return "\n".join(lines)


def _fetch_set(download: Download, mirror: str | None) -> None:
    unpacked = download.staging / "files"
    remaining = download.remaining()
    before = download.size - sum(archive.size for archive in remaining)
    with progress(f"Downloading {download.name}", download.size, before) as advance:
        for archive in remaining:
            url = archive.address(mirror)
            path = download.staging / archive.name
            for last_try in (False, True):
                _transfer(url, path, archive, advance)
                if _verify_and_unpack(path, archive.md5, unpacked):
                    break
                advance(-path.stat().st_size)
                path.unlink()
                if last_try:
                    raise AscError(f"{url} failed its checksum twice. Try again later, or set data.mirror=URL.")
                logger.info(f"{archive.name} failed its checksum; downloading it again.")
            download.marker(archive).touch()
            path.unlink()
    inner = unpacked / download.name
    corpus = inner if inner.is_dir() else unpacked
    write_text(_record_of(download.folder), json.dumps(_file_states(corpus)))
    corpus.rename(download.folder)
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
    while not _is_complete(path, archive):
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
            if status in _REFUSED:
                if not path.stat().st_size:
                    path.unlink()  # or a browser saves the archive under another name
                raise _Refused(f"The server refused {url}: {reason}.") from error
            if (status and status not in _TRY_LATER) or failures >= ATTEMPTS or wait > LONGEST_WAIT:
                raise AscError(
                    f"Downloading {url} stopped: {reason}. The same command resumes from here later."
                ) from error
            logger.info(f"{archive.name}: {reason}; trying again in {wait:.0f} s.")
            time.sleep(wait)


def _is_complete(path: Path, archive: Archive) -> bool:
    if archive.md5:
        return path.stat().st_size >= archive.size
    return zipfile.is_zipfile(path)  # its size is only an estimate, but a ZIP file ends with its directory


def _request_rest(url: str, path: Path, advance: Callable[[float], None]) -> None:
    have = path.stat().st_size
    # Zenodo has refused the default agent of `requests`.
    headers = {"User-Agent": f"asc/{version('asc-lab')}", "Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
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
