"""Distilling: check the student's budget, compute the soft targets, train it like any run, and add it to the report."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import PositiveFloat

from asc.components import Section
from asc.data.unlabelled import unlabelled_fingerprint
from asc.errors import AscError
from asc.files import shown
from asc.inference.cost import Cost, cost_of
from asc.inference.model_file import stored_weights
from asc.report.costs import student_rows
from asc.report.provenance import ensemble_command
from asc.study.folder import FORMAT_VERSION, Study, difference
from asc.study.members import StudyPredictions
from asc.study.settings import RunSettings
from asc.study.sources import why_stale
from asc.text import counted
from asc.workflows.config import Composer, as_override, config_options, key_of, quoted
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of
from asc.workflows.ensemble import Rows, StudyChoice, home_of, open_studies, result_files, write_results
from asc.workflows.sweep import Job, Sweep, named_folder
from asc.workflows.teachers import Teachers
from asc.workflows.train import Launcher, Trained, fitted_to_corpus, in_turn, train

logger = logging.getLogger(__name__)

_OWN_SETTINGS = ("study.", "out.", "partial.", "budget.", "data.unlabelled.")
_INHERITED = ("data", "wandb")


class Budget(Section):
    """The most that a student may cost: bytes of weights, and MACs per second of audio."""

    weight_bytes: PositiveFloat
    multiply_adds: PositiveFloat


class MoreData(Section):
    """Audio for the teachers to judge, beside their own corpus."""

    unlabelled: Path | None


class DistillSettings(StudyChoice):
    """The settings that `asc distill` has beside those of `asc train`."""

    budget: Budget | None
    data: MoreData


class StudentSweep(Sweep):
    """Its studies lie beside the ensemble, named after what was changed in the student's recipe."""

    folder_option = "out"

    def __init__(self, composer: Composer, home: Path, typed: Sequence[str]) -> None:
        super().__init__(composer, multirun=True)
        self.home, self.own_data = home, {"data.subset", "data.share"} & set(map(key_of, typed))

    def default_folder(self, settings: RunSettings, overrides: Sequence[str], changed: dict[str, Any]) -> Path:
        """The data and the teachers are the study's, so they are not named."""
        inherited = {key for key in changed if key.startswith("data.") and key not in self.own_data}
        own = {key: value for key, value in changed.items() if key not in {*inherited, "module.teachers"}}
        return named_folder(self.home, [settings.experiment.name], own)


class Distillation:
    """A student for some studies.

    Args:
        overrides: The settings of `asc distill`, as they are typed.
        trust: Let the studies run code from outside asc.
        config_dir: A folder of the user's own configs.

    Attributes:
        sweep: The student's jobs, as `asc train -m` would take them.
    """

    def __init__(self, overrides: Sequence[str], trust: bool, config_dir: str | os.PathLike[str] | None = None) -> None:
        own = [item for item in overrides if f"{key_of(item)}.".startswith(_OWN_SETTINGS)]
        typed = [item for item in overrides if item not in own]
        if "experiment" in map(key_of, typed):
            raise AscError("A student is always experiment=student. To change its network, give network=NAME.")
        composer = Composer("distill", own)
        self.settings = composer.settings(DistillSettings, composer.overrides)
        self.members = members = open_studies(self.settings)
        self.teachers = teachers = Teachers(members, trust)

        folds = [*members.folds, "all"] if members.cross_validated else ["all"]
        base = ["experiment=distilled", *_inherited(members, trust), f"module.teachers={quoted(teachers.fingerprint)}"]
        base += [f"channels={max(one.spec.channels for one in teachers.all)}", as_override("fold", *folds)]
        if members.studies[0].version != FORMAT_VERSION:
            base.append(f"study_version={members.studies[0].version}")
        if seen_by := members.members[0].first_run.settings.get("seen_by"):
            same_groups = members.members[0].first_run.settings["same_groups"]
            base += [as_override("seen_by", Path(seen_by)), as_override("same_groups", same_groups)]
        if unlabelled := self.settings.data.unlabelled:
            base.append(f"module.unlabelled={quoted(unlabelled_fingerprint(unlabelled))}")
        if self.settings.out:
            base.append(f"study={self.settings.out}")
        base = [item for item in base if key_of(item) not in map(key_of, typed)]
        self.sweep = StudentSweep(Composer("train", [*base, *typed], config_dir), home_of(members), typed)

    def run(self, launcher: Launcher = in_turn) -> tuple[Trained, Rows]:
        """Train the students. Also returns the report's table of costs, if they have joined it."""
        jobs, corpora = self.sweep.jobs(), Corpora()
        try:
            corpora.of(jobs[0])
        except AscError as error:
            advice = "A student needs the audio. If it has moved, give data.root or data.manifest."
            raise AscError(f"{error}\n{advice}") from error
        jobs = [fitted_to_corpus(self.sweep, job, corpora) for job in jobs]
        for job in jobs:
            _check(job, self.teachers, self.members, corpora)
        logger.info(f"Teachers {counted(len(self.teachers.all), 'model')}")
        for name, job in {f"{job.study.name}/{job.settings.member}": job for job in jobs}.items():
            if not job.run.finished:
                logger.info(f"{name} has {_within_budget(job, corpora, self.settings.budget)}.")

        judge = partial(self.teachers.write_soft_targets, corpora=corpora, unlabelled=self.settings.data.unlabelled)
        trained = train(self.sweep, jobs, corpora, launcher, judge)
        return trained, [] if trained.failures else _add_to_report(self.members, self.sweep.home, jobs[-1].study)


def _inherited(members: StudyPredictions, trust: bool) -> list[str]:
    """The teachers' data and W&B settings."""
    overrides = members.inventories[0].overrides
    inherited = [item for item in overrides if key_of(item).partition(".")[0] in _INHERITED]
    if "data" not in map(key_of, inherited):
        inherited.insert(0, f"data={members.manifest.name}")
    if trust:
        return inherited + [item for item in overrides if key_of(item) == "hydra.searchpath"]
    corpus = str(members.members[0].first_run.settings.get("data._target_"))
    built_in = [f"data={name}" for name in config_options("data")]
    foreign = [item for item in inherited if "_target_" in item or (key_of(item) == "data" and item not in built_in)]
    if foreign or not corpus.startswith("asc.data.corpora."):
        raise AscError(f"{members.studies[0]} has a corpus that is not part of asc. If you trust it, add --trust.")
    return inherited


def _check(job: Job, teachers: Teachers, members: StudyPredictions, corpora: Corpora) -> None:
    teachers.of(job.settings.fold)
    if job.study.folder in [study.folder for study in members.studies]:
        raise AscError(f"out={job.study} is the teachers' own study. Name another folder.")
    for run in (run for run in job.study.runs() if run.holds_work):
        if not run.settings.get("module.teachers"):
            raise AscError(f"out={job.study} is a study, but not a student's. Name another folder.")
        if run.settings["module.teachers"] != job.settings.module.get("teachers"):
            raise AscError(f"{job.study} was trained with other teachers. Delete it, or give another out=DIR.")
    manifest = corpora.of(job).extract(device_of(job.settings))
    if change := difference(members.manifest, manifest):
        raise AscError(f"{members.studies[0]} was trained on other data than there is now: {change}.")
    withheld = {clip.filename for clip in manifest.clips if clip.withheld}
    for study in members.studies:
        if any(clip.filename in withheld and not clip.withheld for clip in study.manifest.clips):
            raise AscError(
                f"{study} has trained on clips that the student's data.subset or data.share leaves out, and would pass "
                "them on. With study=DIR, name only teachers of the student's own subset."
            )


def _within_budget(job: Job, corpora: Corpora, budget: Budget | None) -> Cost:
    from asc.workflows.run import dry_run  # Lightning is slow to import

    classifier = dry_run(job, corpora.of(job)).classifier
    cost = cost_of(classifier, stored_weights(classifier, job.settings.stored_as))
    if budget and (cost.weight_bytes > budget.weight_bytes or cost.multiply_adds > budget.multiply_adds):
        raise AscError(
            f"The student has {cost}; the budget is {Cost(int(budget.weight_bytes), int(budget.multiply_adds))}. "
            "Narrow the network, or lift it with budget=null."
        )
    return cost


def _add_to_report(members: StudyPredictions, home: Path, study: Study) -> Rows:
    """Only the students' rows change. The ensemble's model file stays as it is."""
    folder, students = home / "ensemble", list(student_rows(members, home))
    if study.folder.parent != home or not any(row["name"].startswith(f"{study.name}/") for row in students):
        reason = "it lacks some of its teachers' folds" if len(members.scored) else "no clip is held out to score it"
        reason = reason if study.folder.parent == home else f"it is not in {shown(home)}"
        logger.info(f"{study} is not in the report: {reason}.")
        return []
    results = _current_results(folder, members)
    costs = [row for row in results.get("costs", []) if row["kind"] != "student"] + students
    if results:
        with FileLock(folder / ".lock"):
            write_results(result_files(folder, force=True), folder, home.name, results | {"costs": costs}, members)
        logger.info(f"Report  {shown(folder / 'report.html')}")
    else:
        logger.info(f"To see it beside its teachers: {ensemble_command(members)}")
    return costs


def _current_results(folder: Path, members: StudyPredictions) -> dict[str, Any]:
    """The ensemble's results, if this release wrote them and they are those of these members and clips."""
    names = [member.name for member in members.members if not (member.on_all and members.cross_validated)]
    with suppress(OSError, ValueError, KeyError):
        results = json.loads((folder / "results.json").read_bytes())
        scored = results["provenance"]["data_fingerprint"], results["folds"], list(results["members"])
        if (
            results["costs"]
            and "unscored_systems" in results
            and not why_stale(folder)
            and scored == (members.manifest.fingerprint, members.folds, names)
        ):
            return results
    return {}
