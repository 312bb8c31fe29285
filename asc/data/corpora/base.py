"""What a corpus has to provide."""

import os
import posixpath
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from asc.audio.windows import LONGEST_CLIP, SHORTEST_CLIP
from asc.data.download import Download, fetch
from asc.data.groups import Grouping
from asc.data.lists import Row, clean_name
from asc.data.manifest import Clip
from asc.errors import AscError
from asc.text import size


class NotDownloaded(AscError):
    """Lets a command add how to fetch the corpus with the settings that it was given."""


class Corpus(BaseModel):
    """The `data` settings, and the recordings that they stand for."""

    model_config = ConfigDict(extra="forbid")

    name: str
    clip_seconds: Annotated[float, Field(ge=SHORTEST_CLIP, le=LONGEST_CLIP)] | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 4  # where the corpus brings none of its own
    pick_channels: Annotated[list[NonNegativeInt], Field(min_length=1, max_length=64)] | None = None
    max_frequency: Annotated[int, Field(ge=500)] | Literal["auto"] | None = "auto"  # Hz
    subset: Path | None = None  # a list of the only clips to train on
    share: Annotated[float, Field(gt=0, le=1)] | None = None  # of the training groups, to train on

    synthetic: ClassVar[bool] = False
    official: ClassVar[bool] = False  # published splits are kept, flaws and all, so that scores compare

    @abstractmethod
    def recordings(self, problems: list[str]) -> list[Clip]:
        """One `Clip` per file, without opening any. Whatever is wrong with the lists goes to `problems`."""

    def group(self, recordings: list[Clip], problems: list[str], infer: bool) -> Grouping:
        """Set the groups, if `recordings` left that open. Without `infer`, only those that were declared."""
        return Grouping()

    def fetch(self) -> None:
        """Download what is not on disk yet."""


class PublicCorpus(Corpus):
    """A published corpus: in the cache, or under `root` as its archives unpack."""

    root: Path | None = None
    mirror: str | None = None  # a URL under which the archives lie, by their official names

    official: ClassVar[bool] = True

    @abstractmethod
    def downloads(self) -> list[Download]:
        """The sets that these settings use, the one with the training clips first."""

    def fetch(self) -> None:
        """Download the sets that the cache lacks, unless `root` is given."""
        if self.root is None:
            fetch(self.downloads(), self.mirror)

    def folder(self, download: Download) -> Path:
        """Where a set lies. `root` is the first set's folder, or the folder that holds the sets."""
        if self.root is None:
            return download.folder
        require_folder(self.root, "data.root")
        if (self.root / download.name).is_dir():
            return self.root / download.name
        return self.root if download == self.downloads()[0] else self.root.parent / download.name

    def existing_folder(self, download: Download, marker: str, advice: str = "") -> Path:
        """A set's folder, which must hold the file or folder `marker`. `advice` is added to the error if not."""
        folder = self.folder(download)
        if (folder / marker).exists():
            return folder
        if self.root is None:
            raise NotDownloaded(f"{download.name} is not on disk; it is a download of {size(download.size)}.")
        raise AscError(f"{folder / marker} does not exist: {folder} should hold {download.name} as it unpacks.{advice}")


def require_folder(path: Path, setting: str) -> None:
    """Raise `AscError`, naming the setting, unless `path` is a folder."""
    if not path.is_dir():
        raise AscError(f"{setting}={path} {'is not a folder' if path.exists() else 'does not exist'}.")


def listed_name(row: Row) -> str:
    """A row's file name, normalised and with forward slashes."""
    name = row.cells["filename"].replace("\\", "/")
    return posixpath.normpath(name) if name else ""


def listed_clip(row: Row, folder: Path, group: str = "", split: str = "train") -> Clip:
    """The recording that a row names. Without a group, it is a group of its own."""
    name = listed_name(row)
    label = clean_name(row.cells.get("label", ""))
    return Clip(name, label, group or name, split, path=os.path.join(folder, name), origin=row.origin)
