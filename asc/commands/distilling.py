"""`asc.distill`: check the student's budget, ask the teachers, train it like any run, and put it in the report."""

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import PositiveFloat

from asc.commands.composer import Composer, key_of, quoted
from asc.commands.corpus import readable_corpus
from asc.commands.describe import print_costs
from asc.commands.ensembling import StudyChoice, home_of, open_panel, result_files, write_results
from asc.commands.sweep import Job, Sweep, folder_name
from asc.commands.training import fitted_to_corpus, train
from asc.console import command, counted, note
from asc.errors import AscError
from asc.files import shown
from asc.inference.cost import Cost, cost_of
from asc.inference.model_file import stored_weights
from asc.scoring.costs import student_rows
from asc.scoring.panel import Panel
from asc.scoring.provenance import ensemble_command
from asc.study.folder import FORMAT_VERSION, Study, difference
from asc.study.settings import RunSettings, Section
from asc.study.sources import why_stale
from asc.training.assembly import blueprint_of, check_suits, try_classifier
from asc.training.teachers import Teachers

_OWN_SETTINGS = ("study", "out", "partial", "budget")
_INHERITED = ("data", "wandb")


class Budget(Section):
    weight_bytes: PositiveFloat
    multiply_adds: PositiveFloat


class DistillSettings(StudyChoice):
    budget: Budget | None


class StudentSweep(Sweep):
    """Its studies lie beside the ensemble, named after what was changed in the student's recipe."""

    folder_option = "out"

    def __init__(self, base: Sequence[str], typed: Sequence[str], home: Path) -> None:
        named = set(map(key_of, typed))
        super().__init__([*(item for item in base if key_of(item) not in named), *typed])
        self.home = home

    def default_folder(self, settings: RunSettings, overrides: Sequence[str]) -> Path:
        changed = self.changes(settings, overrides)
        own = {key: value for key, value in changed.items() if not key.startswith(("data.", "module.teachers"))}
        return self.home / folder_name([settings.experiment.name], own)


def distill(arguments: Sequence[str]) -> int:
    trust = "--trust" in arguments
    own = [item for item in arguments if key_of(item).partition(".")[0] in _OWN_SETTINGS]
    typed = [item for item in arguments if item not in (*own, "--trust", "-m", "--multirun")]
    if "experiment" in map(key_of, typed):
        raise AscError("A student is always experiment=student. To change its network, give network=NAME.")
    composer = Composer("distill", own)
    settings = composer.settings(DistillSettings, composer.overrides)
    panel = open_panel(settings)
    teachers, home = Teachers(panel, trust), home_of(panel)

    base = ["experiment=student", *_inherited(panel, trust), f"module.teachers={quoted(teachers.fingerprint)}"]
    if panel.studies[0].version != FORMAT_VERSION:
        base.append(f"study_version={panel.studies[0].version}")
    folds = [*(panel.folds if panel.cross_validated else []), "all"]
    base.append(f"channels={max(one.blueprint.channels for one in teachers.all)}")
    if not any(item.startswith(("--cfg", "--info", "-c", "-i")) for item in typed):  # these print, and take no sweep
        base += ["-m", f"fold={','.join(map(str, folds))}"]
    sweep = StudentSweep(base + [f"study={settings.out}"] * bool(settings.out), typed, home)
    jobs = sweep.jobs()
    try:
        readable_corpus(jobs[0])
    except AscError as error:
        raise AscError(
            f"{error}\nA student needs the audio. If it has moved, give data.root or data.manifest."
        ) from error
    jobs = [fitted_to_corpus(sweep, job) for job in jobs]
    for job in jobs:
        _check(job, teachers, panel)
    note(f"Teachers {counted(len(teachers.all), 'model')}")
    for name, job in {f"{job.study.name}/{job.settings.member}": job for job in jobs}.items():
        print(f"{name} has {_within_budget(job, settings.budget)}.")

    if status := train(sweep, jobs, teachers.write_lessons):
        return status
    _add_to_report(panel, home, jobs[-1].study)
    shipped = jobs[-1].study.run(jobs[-1].settings.name)
    note(f"Next: {command('predict', shown(shipped.model_file))} AUDIO...")
    return 0


def _inherited(panel: Panel, trust: bool) -> list[str]:
    """The teachers' data and W&B settings."""
    overrides = panel.censuses[0].overrides
    inherited = [item for item in overrides if key_of(item).partition(".")[0] in _INHERITED]
    if "data" not in map(key_of, inherited):
        inherited.insert(0, f"data={panel.manifest.name}")
    if trust:
        return inherited + [item for item in overrides if key_of(item) == "hydra.searchpath"]
    corpus = str(panel.members[0].first_run.settings.get("data._target_"))
    built_in = [f"data={file.name.removesuffix('.yaml')}" for file in (resources.files("asc.conf") / "data").iterdir()]
    foreign = [item for item in inherited if "_target_" in item or (key_of(item) == "data" and item not in built_in)]
    if foreign or not corpus.startswith("asc.data.corpora."):
        raise AscError(f"{panel.studies[0]} has a corpus that is not part of asc. If you trust it, add --trust.")
    return inherited


def _check(job: Job, teachers: Teachers, panel: Panel) -> None:
    teachers.of(job.settings.fold)
    if job.study.folder in [study.folder for study in panel.studies]:
        raise AscError(f"out={job.study} is the teachers' own study. Name another folder.")
    for run in (run for run in job.study.runs() if run.holds_work):
        if not run.settings.get("module.teachers"):
            raise AscError(f"out={job.study} is a study, but not a student's. Name another folder.")
        if run.settings["module.teachers"] != job.settings.module.get("teachers"):
            raise AscError(f"{job.study} was trained with other teachers. Delete it, or give another out=DIR.")
    corpus = readable_corpus(job)
    if change := difference(panel.manifest, corpus.manifest):
        raise AscError(f"{panel.studies[0]} was trained on other data than there is now: {change}.")
    check_suits(job.settings, corpus)


def _within_budget(job: Job, budget: Budget | None) -> Cost:
    classifier = try_classifier(blueprint_of(job.settings, readable_corpus(job)))
    cost = cost_of(classifier, stored_weights(classifier, job.settings.stored_as))
    if budget and (cost.weight_bytes > budget.weight_bytes or cost.multiply_adds > budget.multiply_adds):
        raise AscError(
            f"The student has {cost}; the budget is {Cost(int(budget.weight_bytes), int(budget.multiply_adds))}. "
            "Narrow the network, or lift it with budget=null."
        )
    return cost


def _add_to_report(panel: Panel, home: Path, study: Study) -> None:
    """Only the students' rows change. The ensemble's model file stays as it is."""
    folder, students = home / "ensemble", list(student_rows(panel, home))
    if study.folder.parent != home or not any(row["name"].startswith(f"{study.name}/") for row in students):
        reason = "it lacks some of its teachers' folds" if len(panel.scored) else "no clip is held out to score it"
        reason = reason if study.folder.parent == home else f"it is not in {shown(home)}"
        note(f"{study} is not in the report: {reason}.")
        return
    results = _current_results(folder, panel)
    costs = [row for row in results.get("costs", []) if row["kind"] != "student"] + students
    print_costs(costs, panel.manifest.synthetic)
    if not results:
        note(f"\nTo see it beside its teachers: {ensemble_command(panel)}")
        return
    with FileLock(folder / ".lock"):
        write_results(result_files(folder, force=True), folder, home.name, results | {"costs": costs}, panel)
    note(f"\nReport  {shown(folder / 'report.html')}")


def _current_results(folder: Path, panel: Panel) -> dict[str, Any]:
    """The ensemble's results, if this release wrote them and they are those of the panel's members and clips."""
    members = [member.name for member in panel.members if not (member.on_all and panel.cross_validated)]
    with suppress(OSError, ValueError, KeyError):
        results = json.loads((folder / "results.json").read_bytes())
        scored = results["provenance"]["data_fingerprint"], results["folds"], list(results["members"])
        if (
            results["costs"]
            and "unscored_systems" in results
            and not why_stale(folder)
            and scored == (panel.manifest.fingerprint, panel.folds, members)
        ):
            return results
    return {}
