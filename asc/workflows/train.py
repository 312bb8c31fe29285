"""Training a sweep: check everything, say what will happen, and hand the jobs to a launcher."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from asc import hardware
from asc.data.checks import note_absent_classes
from asc.data.corpus_features import CorpusFeatures
from asc.errors import AscError, describe_error, some_of
from asc.progress import watched_progress
from asc.study.folder import Study, mark_as_last
from asc.study.idle_settings import idle_settings
from asc.text import counted
from asc.workflows.config import key_of
from asc.workflows.corpora import Corpora, describe_corpus, describe_groups, note_band_limit, note_withheld
from asc.workflows.devices import device_of, precision_of
from asc.workflows.sweep import Job, Sweep

logger = logging.getLogger(__name__)

Task = Callable[[Job], str | None]
Launcher = Callable[[Sequence[Job], Task], list[str | None]]
"""Runs the task for each job, in this process or elsewhere, and returns the results in order."""


@dataclass
class Trained:
    """The jobs of each study, and why any of them failed, by run."""

    jobs: list[list[Job]]
    failures: dict[str, str]

    @property
    def studies(self) -> list[Study]:
        """One for each list of jobs."""
        return [jobs[0].study for jobs in self.jobs]

    def describe_failures(self) -> str:
        """A line for each."""
        lines = (f"{name}: {reason}" for name, reason in self.failures.items())
        return "\n  ".join([f"{counted(len(self.failures), 'run')} failed; the same command tries again.", *lines])


def in_turn(jobs: Sequence[Job], task: Task) -> list[str | None]:
    """The plainest launcher."""
    return [task(job) for job in jobs]


def train(
    sweep: Sweep,
    jobs: Sequence[Job],
    corpora: Corpora,
    launcher: Launcher = in_turn,
    before_runs: Callable[[Sequence[Job]], None] | None = None,
) -> Trained:
    """Train the jobs that are not finished.

    `before_runs` is called for each study, once it has its folder. Without it, the studies become the default ones.
    """
    hardware.keep_freed_memory()
    jobs = [_in_study_of_its_data(sweep, fitted_to_corpus(sweep, job, corpora), corpora) for job in jobs]
    by_study = _checked_by_study(jobs)
    jobs = [job for group in by_study for job in group]
    dry_runs([job for job in jobs if not job.run.finished], corpora)
    for group in by_study:
        _open_study(sweep, group, corpora)
        if before_runs:
            before_runs(group)
    if not before_runs:
        mark_as_last([group[0].study for group in by_study])
    for number, job in enumerate(jobs, 1):
        job.title = f"[{number}/{len(jobs)}] {job.settings.name}"

    failures: dict[Job, str] = {}
    for wait in (False, True):  # first what is free, then what other processes hold
        if pending := [job for job in jobs if not job.run.finished and job not in failures]:
            reasons = _launch(launcher, pending, partial(_task, corpora=corpora, wait=wait))
            failures |= {job: reason for job, reason in zip(pending, reasons, strict=True) if reason}
    names = {job: f"{job.study.name}: {job.run.name}" if len(by_study) > 1 else job.run.name for job in failures}
    return Trained(by_study, {names[job]: reason for job, reason in failures.items()})


def fitted_to_corpus(sweep: Sweep, job: Job, corpora: Corpora) -> Job:
    """Unless the user asked for cropping, clips that are shorter than a crop go without."""
    frames, crop = corpora.of(job).frames, job.settings.crop
    if job.settings.cropping and crop and crop.frames > frames and not sweep.names("cropping"):
        return sweep.job([*(item for item in job.overrides if key_of(item) != "cropping"), "cropping=false"])
    return job


def _in_study_of_its_data(sweep: Sweep, job: Job, corpora: Corpora) -> Job:
    """A probe is fitted in seconds, so changed clips or encoders get the next free default folder, not a refusal."""
    corpus, study = corpora.of(job), job.study
    if not corpus.front_end.encoder_specs or sweep.names("study"):
        return job
    number = 1
    while study.run_with_work(job.run.name) and not (
        _has_same_encoders(study, corpus) and study.holds(corpus.extract(device_of(job.settings)))
    ):
        number += 1
        study = Study(job.study.folder.with_name(f"{job.study.name}-{number}"))
    return Job(job.overrides, job.settings.model_copy(update={"study": study.folder}), study)


def _has_same_encoders(study: Study, corpus: CorpusFeatures) -> bool:
    sizes = corpus.front_end.encoder_sizes()
    return not sizes or all(run.record.encoders == sizes for run in study.runs() if run.finished)


def dry_runs(jobs: Sequence[Job], corpora: Corpora) -> None:
    """Check each job's fold, and build one run of each member."""
    if not jobs:
        return  # Lightning takes seconds to import, and a finished sweep needs none
    from asc.workflows.parts import make_data
    from asc.workflows.run import dry_run

    for job in jobs:
        make_data(job.settings, corpora.of(job))
    for job in {(job.study.folder, job.settings.member): job for job in jobs}.values():
        dry_run(job, corpora.of(job))


def _checked_by_study(jobs: Sequence[Job]) -> list[list[Job]]:
    studies: dict[str, dict[str, Job]] = defaultdict(dict)
    for job in jobs:
        job.study.check_settings(job.settings)
        runs = studies[str(job.study)]
        first = next(iter(runs.values()), job)
        if differing := job.settings.differences(first.settings.flat):
            raise AscError(
                f"One study cannot hold several values of {some_of(differing)}. "
                f"Leave out {job.study.option}=, and each value gets a study of its own."
            )
        runs.setdefault(job.settings.name, job)  # an axis without effect repeats a run
    return [list(runs.values()) for runs in studies.values()]


def _open_study(sweep: Sweep, jobs: Sequence[Job], corpora: Corpora) -> None:
    """Announce a study's jobs, finish the checks on its audio, and write its folder."""
    settings, study, corpus = jobs[0].settings, jobs[0].study, corpora.of(jobs[0])
    runs, device, precision = [job.settings for job in jobs], device_of(settings), precision_of(settings)
    members, folds = dict.fromkeys(run.member for run in runs), dict.fromkeys(run.fold for run in runs)
    done = f", {_count_done(jobs)} already done" if _count_done(jobs) else ""
    logger.info(
        f"Models  {len(jobs)} of {settings.experiment.name}{done}\n"
        f"        {some_of(members, 12)}; fold {some_of(folds, 12)}; {counted(settings.trainer.max_epochs, 'epoch')}\n"
        f"Data    {describe_corpus(corpus.index)}\n"
        f"Groups  {describe_groups(corpus.index)}\n"
        f"Device  {hardware.describe(device)}, {precision}\n"
        f"Study   {study}\n"
    )
    if not _has_same_encoders(study, corpus):
        raise AscError(f"The encoders' weights have changed since {study} was fitted. Give another study=DIR.")
    manifest = corpus.extract(device)
    corpus.require_channels(max(run.channels for run in runs))
    if empty := [fold for fold in folds if fold != "all" and not len(manifest.val(fold))]:
        usable = [*(fold for fold in range(manifest.folds) if len(manifest.val(fold))), "all"]
        raise AscError(
            f"Fold {some_of(empty)} has no clips to score: the earlier model has trained on too many of the groups. "
            f"Choose from fold={some_of(usable, 99, ',')}, or add recordings from new places."
        )
    note_withheld(manifest)
    note_band_limit(corpus.index)
    note_absent_classes(manifest)
    typed = map(key_of, sweep.composer.overrides)
    for line in idle_settings(typed, runs, corpus.index.has_own_folds, device.type == "cuda"):
        logger.warning(line)
    if precision == "bf16-mixed" and not hardware.has_bf16(device):
        logger.warning("This study trains in bf16, which this hardware only emulates: it will be slow.")
    with study.lock():
        study.adopt(manifest, jobs[0].version)
        study.write_plan(jobs[0].shared_overrides, runs)


def _launch(launcher: Launcher, jobs: Sequence[Job], task: Task) -> list[str | None]:
    try:
        with watched_progress("All runs", len(jobs), partial(_count_done, jobs)):
            return launcher(jobs, task)
    except AscError:
        raise
    except Exception as error:  # a worker or a cluster job died without a word, as when memory runs out
        reason = "the launcher stopped: " + describe_error(error).strip().partition("\n")[0]
        return [None if job.run.finished else reason for job in jobs]


def _count_done(jobs: Sequence[Job]) -> int:
    return sum(job.run.finished for job in jobs)


def _task(job: Job, corpora: Corpora, wait: bool) -> str | None:
    from asc.workflows.job import run_job

    return run_job(job, corpora, wait)
