"""Fitting an ensemble's systems, scoring them, and writing the results."""

import io
import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import Field, NonNegativeInt

from asc.components import Section
from asc.errors import AscError
from asc.evaluation.stacking import ForestSettings
from asc.evaluation.suspects import held_out_probabilities
from asc.evaluation.systems import calibrated, default_system, fit_system, plan_systems
from asc.files import fingerprint, print_csv, shown
from asc.outputs import Outputs
from asc.progress import progress
from asc.report.dashboard import log_ensemble
from asc.report.page import render_report
from asc.report.players import AudioMode, Player, make_players
from asc.report.provenance import provenance
from asc.report.recordings import find_clips
from asc.report.results import gather_results
from asc.report.suspects import SUSPECTS_FILE, suspect_rows
from asc.report.wording import SYNTHETIC, cautions, headline, headline_score, scored_on
from asc.study.ensemble_file import ensemble_file
from asc.study.folder import OUTPUTS, Study, trained_last
from asc.study.members import StudyPredictions
from asc.study.run import Run
from asc.study.settings import Tracking
from asc.study.sources import SOURCES_FILE, describe_sources, why_stale
from asc.workflows.config import Composer, checked

logger = logging.getLogger(__name__)


Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Results:
    """An ensemble's or evaluation's scores. Each table is a list of rows, which `pandas.DataFrame` takes as it is.

    Attributes:
        system: The name of the default system.
        accuracy: The headline: its accuracy over clips, or where one group dominates, over groups. None if no
            clip is held out.
        interval: The 95% interval of `accuracy`.
        cautions: Why the headline may promise too much.
        systems: A row of scores for each system; `members` has the same for each member.
        classes: The default system's precision, recall and F1 for each class.
        comparisons: Paired differences between settings.
        path: The folder with report.html, results.json and suspects.csv, and an ensemble's model.safetensors.
        raw: The contents of results.json.
    """

    system: str
    accuracy: float | None
    interval: tuple[float, float] | None
    cautions: list[str]
    systems: Rows = field(repr=False)
    members: Rows = field(repr=False)
    classes: Rows = field(repr=False)
    comparisons: Rows = field(repr=False)
    path: Path = field(repr=False)
    raw: dict[str, Any] = field(repr=False)

    def __repr__(self) -> str:
        lines = [" ".join(headline(self.raw))] if self.raw["scored_on"] else []
        if self.raw["synthetic"]:
            lines.append(SYNTHETIC)
        return f"<Results: {' '.join([*lines, scored_on(self.raw), *self.cautions])}>"


class StudyChoice(Section):
    """The settings that say which studies to use, and where the outcome goes."""

    study: Path | Annotated[list[Path], Field(min_length=1)] | None
    out: Path | None
    partial: bool


class EnsembleSettings(StudyChoice):
    """Every setting of `asc ensemble`."""

    force: bool
    audio: AudioMode
    seed: NonNegativeInt
    forest: ForestSettings
    wandb: dict[str, Any]


def open_studies(choice: StudyChoice) -> StudyPredictions:
    """The members of the chosen studies."""
    studies = chosen_studies(choice.study or trained_last())
    logger.info(f"Study   {', '.join(map(str, studies))}{'' if choice.study else ' (trained last)'}")
    return StudyPredictions(studies, choice.partial)


def chosen_studies(named: Path | Sequence[Path]) -> list[Study]:
    """Each once. A student whose teachers have changed is refused."""
    folders = [named] if isinstance(named, Path) else named
    studies = list({study.folder: study for study in (Study.open(folder) for folder in folders)}.values())
    for study in studies:
        if study.has_teachers and (reason := why_stale(study.folder)):
            raise AscError(f"{study} is out of date: {reason}. Delete it, and run asc distill again.")
    return studies


def tracking_like(run: Run, given: dict[str, Any]) -> Tracking:
    """A command's `wandb` settings, with the run's own where they are null."""
    values = {key: run.settings.get(f"wandb.{key}") if value is None else value for key, value in given.items()}
    return checked(Tracking, values, "wandb.")


def home_of(members: StudyPredictions) -> Path:
    """Where the ensemble and the students go by default."""
    if len(members.studies) == 1:
        return members.studies[0].folder
    name = "+".join(study.name for study in members.studies)
    return OUTPUTS.resolve() / (name if len(name) <= 200 else f"{name[:200]}-{fingerprint(name)[:6]}")


def ensemble(composer: Composer) -> Results:
    """Write the model file, the results and the report. Only the report's players need more than the studies."""
    settings = composer.settings(EnsembleSettings, composer.overrides)
    members = open_studies(settings)
    home = home_of(members)
    name, folder = home.name, settings.out or home / "ensemble"
    refuse_run(folder, "the ensemble")
    outputs = result_files(folder, force=settings.force or (not settings.out and _holds_results(folder)))
    wandb_settings = tracking_like(members.members[0].first_run, settings.wandb)

    systems = plan_systems(members)
    if len(members.manifest.known_before) and len(members.unjudged_classes):  # its score would flatter such a forest
        systems = [system for system in systems if not system.uses_forest]
    if len({member.folds for member in members.members}) > 1:
        logger.info("The fold=all models form a system of their own; only models on the same folds can share a forest.")
    with progress("Fitting the systems", len(systems)) as advance:
        for system in systems:
            fit_system(members, system, settings.forest, settings.seed)
            advance(1)
    default = default_system(members, systems, settings.forest, settings.seed)
    if better := calibrated(members, default):
        systems, default = [*systems, better], better
    results = gather_results(members, systems, default, home)
    results["provenance"] = provenance(members, settings.model_dump(mode="json"), composer.overrides)

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        outputs.write(folder / "model.safetensors", ensemble_file(members, systems, default))
        outputs.write(folder / SOURCES_FILE, describe_sources(folder, members.runs))
        outputs.write(folder / SUSPECTS_FILE, as_csv(suspect_rows(members.manifest, *held_out_probabilities(members))))
        write_results(outputs, folder, name, results, members)
        log_ensemble(wandb_settings, folder, name, results)
    return summarise(results, folder)


def refuse_run(folder: Path, writer: str) -> None:
    """Raise `AscError` if `out` is a run's folder. Not even `force` replaces its files."""
    if folder.resolve().parent.name == "runs" and Study(folder.resolve().parent.parent).exists:
        raise AscError(f"out={shown(folder)} is a run, which {writer} would overwrite.")


def _holds_results(folder: Path) -> bool:
    """A study's own ensemble is replaced even where the guard does not know it, as after a move to another machine."""
    return (folder / "results.json").is_file() and b'"default_system"' in (folder / "results.json").read_bytes()


def summarise(raw: dict[str, Any], folder: Path) -> Results:
    """The contents of results.json in `folder`, as an object."""

    def rows(key: str, column: str) -> Rows:
        return [{column: name} | values for name, values in raw.get(key, {}).items()]

    accuracy, interval = None, None
    if raw["scored_on"]:
        accuracy, (low, high) = headline_score(raw)
        interval = low, high
    tables = rows("systems", "system"), rows("members", "member"), rows("classes", "label"), raw["comparisons"]
    warnings = cautions(raw) if raw["scored_on"] else []
    return Results(raw["default_system"], accuracy, interval, warnings, *tables, folder, raw)


def result_files(folder: Path, force: bool) -> Outputs:
    """The guard for an ensemble's folder."""
    names = ["model.safetensors", SOURCES_FILE, SUSPECTS_FILE, "results.json", "report.html"]
    return Outputs("ensemble", [folder / name for name in names], [], force, "force=true")


def write_results(
    outputs: Outputs, folder: Path, name: str, results: dict[str, Any], members: StudyPredictions
) -> None:
    """results.json and report.html."""
    outputs.write(folder / "results.json", as_json(results))
    page = render_report(name, results, _players(results, members, folder), members)
    outputs.write(folder / "report.html", page.encode())


def _players(results: dict[str, Any], members: StudyPredictions, folder: Path) -> dict[str, Player]:
    names = {mistake["filename"] for mistake in results.get("mistakes", [])}
    mode = results["provenance"].get("audio", "link")
    if mode == "none" or not names or not (index := find_clips(members, names)):
        return {}
    digests = {clip.filename: clip.digest for clip in members.manifest.clips if clip.filename in names}
    return make_players(index, digests, folder, mode)


def as_json(results: dict[str, Any]) -> bytes:
    """The bytes of results.json."""
    return (json.dumps(results, indent=2, ensure_ascii=False) + "\n").encode()


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """The bytes of a CSV file, escaped as by `print_csv`."""
    text = io.StringIO()
    print_csv(text, rows)
    return text.getvalue().encode()
