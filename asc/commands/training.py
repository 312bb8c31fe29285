"""`asc.train`: check everything, say what will happen, launch, and sum up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from asc import hardware
from asc.commands.composer import checked, key_of
from asc.commands.corpus import describe_corpus, describe_groups, note_band_limit, readable_corpus
from asc.commands.describe import print_runs
from asc.commands.signals import job_signals
from asc.commands.sweep import Job, Sweep
from asc.console import counted, hide_progress, note, watched_progress
from asc.data.checks import note_absent_classes
from asc.errors import AscError, some_of
from asc.study.folder import Study
from asc.study.idle_settings import idle_settings
from asc.study.settings import RunSettings
from asc.training.assembly import check_suits, corpus_of, crop_fits, device_of, precision_of, version_of
from asc.training.devices import Slots, jobs_that_fit

_Titles = dict[tuple[str, str], tuple[str, list[str]]]  # by study and run: its title and shared overrides


def train(sweep: Sweep, jobs: Sequence[Job], before_runs: Callable[[Study, list[RunSettings]], None]) -> int:
    """`before_runs` is called for each study, once it has passed its checks and has its folder."""
    hardware.keep_freed_memory()
    studies: dict[str, dict[str, Job]] = defaultdict(dict)
    for job in jobs:
        job = fitted_to_corpus(sweep, job)
        check_suits(job.settings, corpus_of(job.settings))
        job.study.check_settings(job.settings)
        runs = studies[str(job.study)]
        _check_together(next(iter(runs.values()), job), job)
        runs.setdefault(job.settings.name, job)  # an axis without effect repeats a run
    groups = [list(runs.values()) for runs in studies.values()]
    rehearse_jobs([job for group in groups for job in group if not _is_done(job)])
    for group in groups:
        _open_study(group)
        _note_idle_settings(sweep, group)
        before_runs(group[0].study, [job.settings for job in group])

    failures = _launch(sweep, [job for group in groups for job in group])
    for group in groups:
        print_runs(group[0].study, [job.settings.name for job in group])
    if failures:
        note(f"\n{counted(len(failures), 'run')} failed; the same command tries again.")
        for name, reason in failures.items():
            note(f"  {name}: {reason}")
        return 1
    note()
    return 0


def fitted_to_corpus(sweep: Sweep, job: Job) -> Job:
    """Unless the user asked for cropping, clips that are shorter than a crop go without."""
    corpus = readable_corpus(job)
    if job.settings.cropping and not sweep.names("cropping") and not crop_fits(job.settings, corpus):
        return sweep.job([*(item for item in job.overrides if not item.startswith("cropping=")), "cropping=false"])
    return job


def _check_together(first: Job, job: Job) -> None:
    if differing := job.settings.differences(first.settings.flat):
        raise AscError(
            f"One study cannot hold several values of {some_of(differing)}. "
            f"Leave out {job.study.option}=, and each value gets a study of its own."
        )


def _is_done(job: Job) -> bool:
    return job.study.run(job.settings.name).finished


def rehearse_jobs(jobs: Sequence[Job]) -> None:
    for job in {(str(job.study), job.settings.member): job for job in jobs}.values():
        from asc.training.fit import rehearse  # Lightning takes seconds to import, and a finished sweep needs none

        rehearse(job.settings)


def _open_study(jobs: Sequence[Job]) -> None:
    """Announce a study's jobs, finish the checks on its audio, and write its folder."""
    settings, study = jobs[0].settings, jobs[0].study
    corpus = corpus_of(settings)
    members, folds = (dict.fromkeys(getattr(job.settings, key) for job in jobs) for key in ("member", "fold"))
    done = _count_done(jobs)
    note(f"Models  {len(jobs)} of {settings.experiment.name}" + (f", {done} already done" if done else ""))
    note(f"        {some_of(members, 12)}; fold {some_of(folds, 12)}; {counted(settings.trainer.max_epochs, 'epoch')}")
    note(f"Data    {describe_corpus(corpus)}")
    note(f"Groups  {describe_groups(corpus.survey)}")
    note(f"Device  {hardware.describe(device_of(settings))}, {precision_of(settings)}")
    note(f"Study   {study}\n")

    manifest = corpus.manifest
    corpus.require_layout(max(job.settings.channels for job in jobs))
    note_band_limit(corpus.survey)
    note_absent_classes(manifest)
    with study.lock():
        study.adopt(manifest, version_of(settings))
        study.write_plan(jobs[0].shared_overrides, [job.settings for job in jobs])


def _note_idle_settings(sweep: Sweep, jobs: Sequence[Job]) -> None:
    settings = jobs[0].settings
    own_folds, device = corpus_of(settings).survey.has_own_folds, device_of(settings)
    typed = map(key_of, sweep.composer.overrides)
    for line in idle_settings(typed, [job.settings for job in jobs], own_folds, device.type == "cuda"):
        note(line)
    if precision_of(settings) == "bf16-mixed" and not hardware.has_bf16(device):
        note("This study trains in bf16, which this hardware only emulates: it will be slow.")


def _launch(sweep: Sweep, jobs: Sequence[Job]) -> dict[str, str]:
    """Train what is unfinished, then wait for what other processes hold. Returns the failures by run."""
    failures: dict[tuple[str, str], str] = {}
    titles = {
        _key(job): (f"[{number}/{len(jobs)}] {job.settings.name}", job.shared_overrides)
        for number, job in enumerate(jobs, 1)
    }
    at_once = jobs_that_fit(device_of(jobs[0].settings), jobs[0].settings.trainer.devices)
    for wait in (False, True):
        if pending := [job for job in jobs if not _is_done(job) and _key(job) not in failures]:
            try:
                with watched_progress("All runs", len(pending), partial(_count_done, pending)):
                    reasons = sweep.launch(pending, partial(_task, titles, wait), at_once)
            except AscError:
                raise
            except Exception as error:  # a worker or a cluster job died without a word, as when memory runs out
                reason = f"the launcher stopped: {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
                reasons = [None if _is_done(job) else reason for job in pending]
            failures |= {_key(job): reason for job, reason in zip(pending, reasons, strict=True) if reason}
    several = len({job.study.folder for job in jobs}) > 1
    return {f"{Path(study).name}: " * several + name: reason for (study, name), reason in failures.items()}


def _count_done(jobs: Sequence[Job]) -> int:
    return sum(map(_is_done, jobs))


def _key(job: Job) -> tuple[str, str]:
    return str(job.study.folder), job.settings.name


@job_signals()
def _task(titles: _Titles, wait: bool, folder: Path, places: int, config: DictConfig) -> str | None:
    """Runs in this process, or wherever the launcher sends it."""
    from asc.training.job import run_job

    settings = checked(RunSettings, config)
    title, overrides = titles[str(settings.study), settings.name]
    if places > 1:
        hide_progress()  # the workers' bars would draw over each other
    with Slots(folder, places).taken(device_of(settings), settings.trainer.devices) if places else nullcontext():
        return run_job(settings, overrides, title, wait)
