"""Which runs an ensemble or a student was made from, so that it never passes for current once they have changed."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from asc.errors import AscError, some_of
from asc.files import file_checksum, shown
from asc.study.folder import Study
from asc.study.run import Run
from asc.study.settings import run_name
from asc.text import command

logger = logging.getLogger(__name__)

SOURCES_FILE = "sources.json"
FORMAT_VERSION = 1
_WITHOUT_SOURCES = ("0.1.0", "0.2.0")


def describe_sources(folder: Path, runs: Sequence[Run]) -> bytes:
    """The contents of `sources.json` in a folder that is made from these runs. Its paths are relative."""
    studies: dict[Path, dict[str, str]] = {}
    for run in runs:
        studies.setdefault(run.folder.parent.parent, {})[run.name] = file_checksum(run.model_file)
    described = [
        {"study": os.path.relpath(study, folder.resolve()), "data": Study(study).fingerprint, "runs": checksums}
        for study, checksums in studies.items()
    ]
    home = os.path.relpath(folder.resolve(), next(iter(studies)))  # which tells the folder from copies of it
    return json.dumps({"version": FORMAT_VERSION, "folder": home, "studies": described}, indent=2).encode()


def why_stale(folder: Path) -> str | None:
    """What has changed under an ensemble's folder or a student's study. Sources that are gone have not changed."""
    try:
        record = json.loads((folder / SOURCES_FILE).read_bytes())
        sources = record["studies"]
        if (folder / sources[0]["study"] / record["folder"]).resolve() != folder.resolve():
            return None
    except (OSError, ValueError, LookupError, TypeError):
        return _why_stale_without_sources(folder)
    for source in sources:
        study = Study((folder / source["study"]).resolve())
        if not study.exists:
            continue
        if study.fingerprint != source["data"]:
            return f"{study} now has other clips or labels"
        files = {name: study.run(name).model_file for name in source["runs"]}
        changed = [
            name for name, path in files.items() if path.exists() and file_checksum(path) != source["runs"][name]
        ]
        if changed:
            return f"{some_of(changed, 3)} in {study} {'has' if len(changed) == 1 else 'have'} been trained again"
        if not any(map(Path.exists, files.values())) and any(run.finished for run in study.runs()):
            return f"{study} now has other runs"
        if study.has_teachers and (reason := why_stale(study.folder)):
            return reason
    return None


def _why_stale_without_sources(folder: Path) -> str | None:
    """Before 0.3.0 nothing was recorded. But a run that it used, and that a later release trained, is another."""
    study, student = Study(folder.parent), Study(folder)
    if not study.exists:
        return None
    newer = {
        run.name for run in study.runs() if run.finished and run.record.versions["asc-lab"] not in _WITHOUT_SOURCES
    }
    made_from, replaced = None, False
    if student.has_teachers:
        teachers = {path.stem for path in folder.glob("teachers/*.npy") if "-" not in path.stem}
        present = {file_checksum(run.model_file) for run in study.runs() if run.finished}
        made_from, replaced = student.fingerprint, bool(newer and teachers - present)
    with suppress(OSError, ValueError, KeyError, TypeError):
        results = json.loads((folder / "results.json").read_bytes())
        made_from = results["provenance"]["data_fingerprint"]
        used = {run_name(name, fold) for name, member in results["members"].items() for fold in member["folds"]}
        replaced = bool(used & newer)
    if made_from and (replaced or made_from != study.fingerprint or study.stored_version != 1):
        return f"{study} has been trained again"
    return None


def find_model_file(path: Path) -> Path:
    """The model file that a path stands for, unless the runs that it was made from have changed.

    In a folder that is its own model, its student that trained on every clip, its ensemble's, or its only run's.
    """
    found = _model_in(path) if path.is_dir() else path
    if found.resolve().name != "model.safetensors":
        return found
    folder = found.resolve().parent
    is_student = folder.parent.name == "runs" and Study(folder.parent.parent).has_teachers
    if reason := why_stale(folder.parent.parent if is_student else folder):
        advice = f"Delete {shown(folder.parent.parent)} and run asc distill" if is_student else "Run asc ensemble"
        raise AscError(
            f"{shown(found)} is out of date: {reason}. {advice} again. To keep using this file, copy it elsewhere."
        )
    return found


def study_of(model_file: Path) -> Study | None:
    """The study of a run's or an ensemble's model file. A copy elsewhere has none."""
    folder = model_file.resolve().parent
    home = folder.parent.parent if folder.parent.name == "runs" else folder.parent
    with suppress(OSError, ValueError, LookupError, TypeError):
        home = (folder / json.loads((folder / SOURCES_FILE).read_bytes())["studies"][0]["study"]).resolve()
    is_own = model_file.resolve().name == "model.safetensors"
    return Study(home) if is_own and any(run.finished for run in Study(home).runs()) else None


def _model_in(folder: Path) -> Path:
    students = sorted(folder.glob("runs/*-foldall/model.safetensors")) if Study(folder).has_teachers else []
    if len(students) > 1:
        raise AscError(f"{folder} has several students. Name one: {some_of(one.parent for one in students)}.")
    if students:
        return students[0]
    for pattern in ("model.safetensors", "ensemble/model.safetensors", "runs/*/model.safetensors"):
        if len(found := list(folder.glob(pattern))) == 1:
            return found[0]
    if found:
        raise AscError(
            f"{folder} has no ensemble yet. Run `{command('ensemble', f'study={folder}')}`, or name one run."
        )
    raise AscError(f"{folder} holds no model.safetensors.")
