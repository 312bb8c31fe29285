"""A run as one job of a sweep: skipped if done, left alone if another process has it, never fatal to the rest."""

import logging
import traceback
from contextlib import suppress

from filelock import FileLock, Timeout

from asc import hardware
from asc.errors import AscError, describe_error
from asc.files import write_text
from asc.study.recorder import Diverged
from asc.study.settings import RunSettings
from asc.text import duration
from asc.workflows.corpora import Corpora
from asc.workflows.devices import device_of, precision_of
from asc.workflows.run import train_run
from asc.workflows.sweep import Job

logger = logging.getLogger(__name__)


def run_job(job: Job, corpora: Corpora, wait: bool) -> str | None:
    """Returns why the run failed, if it did. With `wait`, a run that another process holds is waited for."""
    hardware.keep_freed_memory()
    run, lock = job.run, FileLock(job.run.lock_file)
    try:
        while not (settings := _claim(lock, job, corpora)):
            if not wait:
                return None
            logger.info(f"Waiting for {run.name}, which another process is training.")
            with lock:
                pass
        if not run.finished:
            for stale in [run.failure_file, run.predictions_file, *run.folder.glob(".*.partial")]:
                stale.unlink(missing_ok=True)
            train_run(job, settings, corpora.of(job))
            run.checkpoint_file.unlink(missing_ok=True)
            logger.info(f"{job.title} done in {duration(run.record.seconds)}")
    except Exception as error:
        reason = describe_error(error)
        logger.error(f"{job.title} failed: {reason}")
        if lock.is_locked:
            with suppress(OSError):
                write_text(run.failure_file, f"{reason}\n\n{traceback.format_exc()}")
                if isinstance(error, Diverged):
                    run.checkpoint_file.unlink(missing_ok=True)
        return reason
    finally:
        lock.release(force=True)
    return None


def _claim(lock: FileLock, job: Job, corpora: Corpora) -> RunSettings | None:
    """Take the run, and settle its settings. A job may start much later, or beside another, so all is checked again."""
    study, run = job.study, job.run
    manifest = corpora.of(job).extract(device_of(job.settings))
    with study.lock():
        study.check_settings(job.settings)
        if not study.holds(manifest):
            raise AscError(f"The data is no longer what {study} was started on. Run the command again.")
        settings = job.settings.with_precision(precision_of(job.settings))  # under the lock: the first run decides
        run.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0.2)  # another command's look at the state takes the lock for an instant
        except Timeout:
            return None
        if not run.finished:
            run.write_settings(settings)
    return settings
