"""A run as one job of a sweep: skipped if done, left alone if another process has it, never fatal to the rest."""

import traceback
from collections.abc import Sequence
from contextlib import suppress

from filelock import FileLock, Timeout

from asc import hardware
from asc.console import duration, note
from asc.errors import AscError, describe_error
from asc.files import write_text
from asc.study.folder import Study
from asc.study.run import Run
from asc.study.settings import RunSettings
from asc.training.assembly import corpus_of, precision_of
from asc.training.fit import train_run
from asc.training.module import Diverged


def run_job(settings: RunSettings, overrides: Sequence[str], title: str, wait: bool) -> str | None:
    """Returns why the run failed, if it did."""
    assert settings.study is not None
    hardware.keep_freed_memory()
    study = Study(settings.study)
    run = study.run(settings.name)
    lock = FileLock(run.lock_file)
    try:
        while not _claim(lock, study, run, settings):
            if not wait:
                return None
            note(f"Waiting for {run.name}, which another process is training.")
            with lock:
                pass
        if not run.finished:
            _train(settings, study, run, overrides, title)
    except Exception as error:
        reason = describe_error(error)
        note(f"{title} failed: {reason}")
        if lock.is_locked:
            with suppress(OSError):
                write_text(run.failure_file, f"{reason}\n\n{traceback.format_exc()}")
                if isinstance(error, Diverged):
                    run.checkpoint_file.unlink(missing_ok=True)
        return reason
    finally:
        lock.release(force=True)
    return None


def _claim(lock: FileLock, study: Study, run: Run, settings: RunSettings) -> bool:
    """Check again what the command checked: a job may start much later, or beside another command."""
    manifest = corpus_of(settings).manifest
    with study.lock():
        study.check_settings(settings)
        if not study.holds(manifest):
            raise AscError(f"The data is no longer what {study} was started on. Run the command again.")
        settings.trainer.precision = precision_of(settings)  # under the study's lock, so that the first run decides
        run.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0.2)  # another command's look at the state takes the lock for an instant
        except Timeout:
            return False
        if not run.finished:
            run.write_settings(settings)
    return True


def _train(settings: RunSettings, study: Study, run: Run, overrides: Sequence[str], title: str) -> None:
    for stale in [run.failure_file, run.predictions_file, *run.folder.glob(".*.partial")]:
        stale.unlink(missing_ok=True)
    train_run(settings, study, overrides, title)
    run.checkpoint_file.unlink(missing_ok=True)
    note(f"{title} done in {duration(run.record['seconds'])}")
