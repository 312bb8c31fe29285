"""`asc.ensemble`: fit the systems, score them, and write the results."""

import json
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import Field, NonNegativeInt

from asc.commands.composer import Composer, checked_values
from asc.console import command, note, print_table, printable, progress
from asc.errors import AscError
from asc.files import shown
from asc.outputs import Outputs
from asc.scoring.bundle import ensemble_file
from asc.scoring.dashboard import log_ensemble
from asc.scoring.panel import Panel
from asc.scoring.provenance import provenance
from asc.scoring.report import render_report
from asc.scoring.results import gather_results
from asc.scoring.stacking import ForestSettings
from asc.scoring.systems import default_system, fit_system, plan_systems
from asc.scoring.wording import (
    SYNTHETIC,
    cautions,
    guessing,
    headline,
    points,
    points_interval,
    scored_on,
    share_interval,
)
from asc.study.folder import OUTPUTS, Study
from asc.study.settings import Section, Tracking
from asc.study.sources import SOURCES_FILE, describe_sources


class StudyChoice(Section):
    study: Path | Annotated[list[Path], Field(min_length=1)] | None
    out: Path | None
    partial: bool


class EnsembleSettings(StudyChoice):
    force: bool
    seed: NonNegativeInt
    forest: ForestSettings
    wandb: dict[str, Any]


def open_panel(choice: StudyChoice) -> Panel:
    folders = choice.study if isinstance(choice.study, list) else [choice.study]
    studies = list({study.folder: study for study in (Study.open(folder) for folder in folders)}.values())
    note(f"Study   {', '.join(map(str, studies))}" + " (trained last)" * (not choice.study))
    return Panel(studies, choice.partial)


def home_of(panel: Panel) -> Path:
    """Where the ensemble and the students go by default."""
    if len(panel.studies) == 1:
        return panel.studies[0].folder
    return OUTPUTS.resolve() / "+".join(study.name for study in panel.studies)[:200]


def ensemble(composer: Composer) -> None:
    settings = composer.settings(EnsembleSettings, composer.overrides)
    panel = open_panel(settings)
    home = home_of(panel)
    name, folder = home.name, settings.out or home / "ensemble"
    if folder.resolve().parent.name == "runs" and Study(folder.resolve().parent.parent).exists:
        raise AscError(f"out={shown(folder)} is a run, which the ensemble would overwrite.")
    outputs = result_files(folder, force=settings.force or not settings.out)
    trained_with = panel.members[0].first_run.settings
    tracking = {
        key: trained_with.get(f"wandb.{key}") if value is None else value for key, value in settings.wandb.items()
    }
    wandb_settings = checked_values(Tracking, tracking, "wandb.")

    systems = plan_systems(panel)
    if len({member.folds for member in panel.members}) > 1:
        note("The fold=all models form a system of their own; only models on the same folds can share a forest.")
    with progress("Fitting the systems", len(systems)) as advance:
        for system in systems:
            fit_system(panel, system, settings.forest, settings.seed)
            advance(1)
    default = default_system(panel, systems, settings.forest, settings.seed)
    results = gather_results(panel, systems, default, home)
    results["provenance"] = provenance(panel, settings.model_dump(mode="json"), composer.overrides)

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        outputs.write(folder / "model.safetensors", ensemble_file(panel, systems, default))
        outputs.write(folder / SOURCES_FILE, describe_sources(folder, panel.runs))
        write_results(outputs, folder, name, results, panel)
        _print_results(results)
        log_ensemble(wandb_settings, folder, name, results)
    note(f"\nReport  {shown(folder / 'report.html')}")
    note(f"Next: {command('predict', shown(folder / 'model.safetensors'))} AUDIO...")


def result_files(folder: Path, force: bool) -> Outputs:
    paths = [folder / name for name in ("model.safetensors", SOURCES_FILE, "results.json", "report.html")]
    return Outputs("ensemble", paths, [], force, "force=true")


def write_results(outputs: Outputs, folder: Path, name: str, results: dict[str, Any], panel: Panel) -> None:
    outputs.write(folder / "results.json", (json.dumps(results, indent=2, ensure_ascii=False) + "\n").encode())
    outputs.write(folder / "report.html", render_report(name, results, panel).encode())


def _print_results(results: dict[str, Any]) -> None:
    print(f"\n{scored_on(results)}")
    if results["scored_on"]:
        for line in [" ".join(headline(results)), guessing(results), *cautions(results)]:
            print(printable(line))
    for kind in ("system", "member"):
        rows = [
            [
                name,
                f"{score['accuracy']:.1%}",
                share_interval(score["interval"]),
                f"{score['class_averaged_accuracy']:.1%}",
                f"{score['log_loss']:.3f}",
            ]
            for name, score in results[f"{kind}s"].items()
        ]
        if rows:
            print()
            print_table([kind, "accuracy", "95% interval", "class-averaged", "log loss"], rows)
    if results["scored_on"] and results["unscored_systems"]:
        print(
            f"\nAlso in the model file, with no held-out clips to score them: {', '.join(results['unscored_systems'])}."
        )
    if results["comparisons"]:
        print()
        rows = [
            [one["question"], one["verdict"], points(one["difference"]), points_interval(one["interval"])]
            for one in results["comparisons"]
        ]
        print_table(["question", "answer", "points", "95% interval"], rows, text_columns=2)
        if all(one["seeds"] == 1 for one in results["comparisons"]):
            print("\nThe spread between seeds is missing from these; it counts where both sides have several.")
    if paper := results.get("paper"):
        print(f"\nTheirs, not measured here: {paper['source']}, on {paper['split']}.\n")
        print_table(
            ["their system", "their accuracy"], [[key, f"{value:.1%}"] for key, value in paper["systems"].items()]
        )
    if results["synthetic"]:
        print(f"\n{SYNTHETIC}")
