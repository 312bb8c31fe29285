"""A study's folder: runs on the same clips and folds."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from asc.data.manifest import Clip, Manifest
from asc.errors import AscError, some_of
from asc.evaluation import Fold
from asc.files import read_csv, shown, write_csv, write_json, write_text
from asc.study.run import Run
from asc.study.settings import READING_SETTINGS, Precision, RunSettings

FORMAT_VERSION = 2  # version 1 had no audio columns, and read its corpus in other ways
OUTPUTS = Path("outputs")
_LAST_STUDY = OUTPUTS / ".last-study"
_CLIP_COLUMNS = ["filename", "label", "group", "split", "fold", "digest"]
_AUDIO_COLUMNS = ["audio_format", "audio_seconds"]


class Study:
    """The folder on disk. Making one reads nothing."""

    def __init__(self, folder: Path, option: str = "study") -> None:
        """`option` is the setting with which the command names this folder."""
        self.folder, self.name, self.option = folder, folder.name, option
        self._elsewhere = f"Give another folder with {option}=DIR, or delete this one."

    def __str__(self) -> str:
        return shown(self.folder)

    @classmethod
    def open(cls, folder: Path | None) -> "Study":
        """An existing study; by default the one trained last from this working directory."""
        folder = folder or trained_last()[-1]
        if not folder.exists():
            several = " Several studies are typed as 'study=[DIR,DIR]'." if "," in str(folder) else ""
            raise AscError(f"The study {folder} does not exist.{several}")
        if not (folder / "study.json").exists():
            raise AscError(f"{folder} is not a study: it has no study.json.")
        return cls(folder.resolve())

    def run(self, name: str) -> Run:
        """The run of this name, which need not exist yet."""
        return Run(self.folder / "runs" / name)

    def runs(self) -> list[Run]:
        """Every run that has a folder, by name."""
        return [Run(folder) for folder in sorted((self.folder / "runs").glob("[!.]*/"))]

    def run_with_work(self, preferred: str) -> Run | None:
        """A run that shows the study's settings: the one of this name, or else any other."""
        return next((run for run in [self.run(preferred), *self.runs()] if run.holds_work), None)

    @property
    def has_teachers(self) -> bool:
        """Whether it is a student's study."""
        return (self.folder / "teachers").is_dir()

    def soft_targets_file(self, fold: Fold) -> Path:
        """In a student's study: what a fold's student learns from."""
        return self.folder / "teachers" / f"fold{fold}.npz"

    def lock(self) -> FileLock:
        """Held while the study's own files are checked or written."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    @property
    def exists(self) -> bool:
        """Whether the folder holds a study."""
        return (self.folder / "study.json").exists()

    @property
    def fingerprint(self) -> str | None:
        """Of its clips, labels and folds."""
        return self._read_json("study.json").get("fingerprint")

    @property
    def stored_version(self) -> int | None:
        """The format version in study.json."""
        return self._read_json("study.json").get("version") if self.exists else None

    @property
    def version(self) -> int:
        """That of its stored work, which it keeps. A study without work starts anew."""
        if self.stored_version == 1 and any(run.holds_work for run in self.runs()):
            return 1
        return FORMAT_VERSION

    @cached_property
    def manifest(self) -> Manifest:
        """Its clips, labels and folds, checked against their fingerprint."""
        facts = self._read_json("study.json")
        if facts.get("version") not in (1, FORMAT_VERSION):
            raise AscError(f"{self} has format version {facts.get('version')}. Upgrade asc to open it.")
        try:
            header, *rows = read_csv(self.folder / "clips.csv")
            columns = _columns(facts["version"], "withheld" in facts)
            clips = [_clip(columns, header, row) for row in rows]
            manifest = Manifest(**facts["data"], clips=clips)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise AscError(f"{self.folder / 'clips.csv'} or study.json is damaged: {error}") from error
        if not self.holds(manifest):
            raise AscError(f"{self.folder / 'clips.csv'} has been changed since the study was trained.")
        return manifest

    @property
    def plan(self) -> dict[str, Any]:
        """The last training command: its shared `overrides`, and the `runs` that it asked for."""
        return self._read_json("plan.json")

    def write_plan(self, overrides: Sequence[str], runs: Sequence[RunSettings]) -> None:
        """Record what a training command asks for."""
        planned = [{"member": run.member, "fold": run.fold, "axes": run.axes} for run in runs]
        write_json(self.folder / "plan.json", {"overrides": list(overrides), "runs": planned})

    def precision_for(self, name: str) -> Precision | None:
        """The precision that this run has to train in, if the study has settled on one."""
        runs = (run for run in [self.run(name), *self.runs()] if run.holds_work)
        return next((run.precision for run in runs if run.precision), None)

    def check_settings(self, settings: RunSettings) -> None:
        """Refuse a run whose settings differ from those that the study's work was done with."""
        if Path(settings.data.get("manifest") or "").resolve() == self.folder / "clips.csv":
            raise AscError(f"{self}/clips.csv is an input, and would be overwritten. Give another {self.option}=DIR.")
        other = self.run_with_work(settings.name)
        if other is None:
            return
        stored = other.settings | {"trainer.precision": other.precision or settings.trainer.precision}
        if settings.trainer.precision == "auto":  # it follows the study
            stored["trainer.precision"] = "auto"
        compared = settings.checksums.keys() & other.checksums.keys()  # by their contents, wherever they lie
        differing = [key for key in settings.differences(stored) if not key.startswith((*READING_SETTINGS, *compared))]
        if other.name == settings.name:
            differing += [key for key, value in settings.axes.items() if other.settings.get(key) != value]
        if differing:
            values = (f"{key}={stored.get(key)}, not {settings.flat.get(key)}" for key in differing)
            raise AscError(f"{other.name} in {self} was trained with {some_of(values, 4, '; ')}. {self._elsewhere}")
        if changed := sorted(key for key in compared if settings.checksums[key] != other.checksums[key]):
            raise AscError(
                f"{some_of(changed)} has changed since {other.name} in {self} was trained. {self._elsewhere}"
            )

    def adopt(self, manifest: Manifest, version: int) -> None:
        """Record the clips and folds, or refuse them if the study's work was done on others."""
        marker = self.folder / ".asc-study"
        if not marker.exists() and not (self.exists and any(self.folder.glob("runs/*/run.json"))):
            for name in ("clips.csv", "plan.json", "study.json", "sources.json"):
                if (self.folder / name).exists():
                    raise AscError(
                        f"{self} is not a study, and its {name} would be overwritten. Give another {self.option}=DIR."
                    )
        marker.touch()
        if (self.folder / "study.json").exists() and any(run.holds_work for run in self.runs()):
            if not self.holds(manifest):
                change = difference(self.manifest, manifest) or "data.subset now names other clips"
                raise AscError(f"{self} was trained on other data: {change}. {self._elsewhere}")
        else:
            (self.folder / "study.json").unlink(missing_ok=True)
        details = sorted({column for clip in manifest.clips for column in clip.details})
        columns = _columns(version, bool(manifest.withheld_fingerprint))
        rows = (
            [*(getattr(clip, key) for key in columns), *(clip.details.get(key, "") for key in details)]
            for clip in manifest.clips
        )
        write_csv(self.folder / "clips.csv", [columns + details, *rows])
        keys = ["name", "synthetic", "clip_seconds", "folds", "labels"]
        if version > 1:
            keys += ["grouped_by", "group_doubt", "max_frequency"]
        data = {key: getattr(manifest, key) for key in keys}
        facts = {"version": version, "fingerprint": manifest.fingerprint, "data": data}
        if manifest.withheld_fingerprint:
            facts["withheld"] = manifest.withheld_fingerprint
        write_json(self.folder / "study.json", facts)

    def holds(self, manifest: Manifest) -> bool:
        """Whether it was started on exactly these clips, with the same ones withheld from training."""
        withheld = self._read_json("study.json").get("withheld")
        return self.fingerprint == manifest.fingerprint and withheld == manifest.withheld_fingerprint

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise AscError(f"{self.folder / name} cannot be read: {error}") from error


def mark_as_last(studies: Sequence[Study]) -> None:
    """Make these the studies that commands take by default."""
    with suppress(OSError):  # only a convenience, and the working directory may be read-only
        write_text(_LAST_STUDY, "\n".join(map(str, studies)))


def trained_last() -> list[Path]:
    """The study that was trained last, after those of the same sweep that can be combined with it."""
    studies = [Study(folder) for folder in last_sweep()]
    if not all(study.exists for study in studies):
        return [study.folder for study in studies]  # opening them will name the one that is gone
    return [study.folder for study in studies if study.fingerprint == studies[-1].fingerprint]


def last_sweep() -> list[Path]:
    """The studies of the last training command in this working directory."""
    if not _LAST_STUDY.exists():
        raise AscError("Nothing has been trained here yet. Run `python -m asc.train`, or give study=DIR.")
    return [Path(line) for line in _LAST_STUDY.read_text("utf-8").split("\n")]


def _columns(version: int, withholds: bool) -> list[str]:
    columns = _CLIP_COLUMNS if version == 1 else _CLIP_COLUMNS + _AUDIO_COLUMNS
    return [*columns, "withheld"] if withholds else columns


def _clip(columns: Sequence[str], header: Sequence[str], row: Sequence[str]) -> Clip:
    own = len(columns)
    filename, label, group, split, fold, digest, *audio = row[:own]
    details = dict(zip(header[own:], row[own:], strict=True))
    clip = Clip(filename, label, group, split, int(fold) if fold else None, details, digest=digest)
    if "audio_format" in columns:
        clip.audio_format, clip.audio_seconds = audio[0], float(audio[1])
    clip.withheld = "withheld" in columns and row[own - 1] == "True"
    return clip


def difference(old: Manifest, new: Manifest) -> str | None:
    """The first thing in which `old` differs, in words."""
    if old.clip_seconds != new.clip_seconds:
        return f"its clips last {old.clip_seconds:g} s, not {new.clip_seconds:g} s"
    before, after = ({clip.filename: clip for clip in manifest.clips} for manifest in (old, new))
    if added := sorted(after.keys() - before.keys()):
        return f"it lacks {some_of(added, 3)}"
    if removed := sorted(before.keys() - after.keys()):
        return f"it also had {some_of(removed, 3)}"
    for field, word in [("digest", "audio"), ("label", "label"), ("group", "group"), ("fold", "fold or split")]:
        if changed := [name for name in before if getattr(before[name], field) != getattr(after[name], field)]:
            return f"the {word} of {some_of(changed, 3)} differs"
    return "the classes differ" if old.labels != new.labels else None
