"""Weights & Biases: one run per model and one per ensemble, grouped by study. Audio is never logged."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asc.study.settings import Tracking

logger = logging.getLogger(__name__)

if TYPE_CHECKING:
    import wandb

START_SECONDS, FINISH_SECONDS = 30.0, 60.0  # the longest waits for W&B's server
_UNSENT_MARK = ".asc-unsent"  # in the folder of a run that asc logged, and that the server does not have in full


@contextmanager
def tracked(tracking: Tracking, folder: Path, *, run_id: str | None = None, **identity: Any) -> Iterator["wandb.Run"]:
    """A W&B run with its files in `folder`, closed whatever happens. It never prompts.

    Offline, the new run replaces those that asc logged in the folder before, so that a later sync finds no
    duplicates. Closing waits at most `FINISH_SECONDS` for the server, and its failure is only noted.
    """
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    def start(mode: Any) -> wandb.Run:
        if mode == "offline":
            _remove_earlier_runs(folder, run_id)
        folder.mkdir(parents=True, exist_ok=True)
        run = wandb.init(
            project=tracking.project,
            entity=tracking.entity,
            mode=mode,
            dir=folder,
            id=run_id,
            resume="allow" if run_id and mode == "online" else None,
            reinit="create_new",
            settings=wandb.Settings(
                console="off",
                disable_git=True,
                x_save_requirements=False,
                init_timeout=START_SECONDS,
                finish_timeout=FINISH_SECONDS,  # also bounds W&B's teardown when the process exits
                finish_timeout_raises=True,
            ),
            **identity,
        )
        if mode == "offline":
            _mark_unsent(run)
        return run

    try:
        run = start(_mode(tracking))
    except wandb.Error as error:
        logger.warning(f"W&B cannot be reached, so this run is logged offline: {error}")
        wandb.teardown()  # the failed start still holds the run id
        run = start("offline")
    try:
        yield run
    except BaseException:
        with suppress(Exception):  # a signal to the whole job has ended W&B's own process too
            run.finish(exit_code=1)
        raise
    try:
        run.finish(exit_code=0)
    except Exception as error:  # no trouble with W&B is worth a trained model
        reason = f"no answer in {FINISH_SECONDS:g} s" if isinstance(error, TimeoutError) else str(error)
        logger.warning(f"W&B did not get all of this run ({reason}). `asc dashboard sync` uploads it later.")
        with suppress(OSError):
            _mark_unsent(run)


def runs_to_sync(folder: Path) -> list[Path]:
    """The W&B runs in `folder` that were logged offline, or whose upload was given up."""
    marked = [mark.parent for mark in folder.glob(f"wandb/run-*/{_UNSENT_MARK}")]
    return sorted([*folder.glob("wandb/offline-run-*"), *marked])


def _mark_unsent(run: "wandb.Run") -> None:
    Path(run.settings.sync_dir, _UNSENT_MARK).touch()


def _remove_earlier_runs(folder: Path, run_id: str | None) -> None:
    """The folder may hold the user's own runs. Those of asc have the mark or, from older versions, the same id."""
    for earlier in runs_to_sync(folder):
        if (earlier / _UNSENT_MARK).exists() or (run_id and earlier.name.endswith(f"-{run_id}")):
            shutil.rmtree(earlier)


def _mode(tracking: Tracking) -> str:
    import wandb

    asked = tracking.mode if tracking.mode != "auto" else wandb.setup().settings.mode
    if asked in ("offline", "dryrun", "disabled"):
        return "disabled" if asked == "disabled" else "offline"
    if wandb.login(prompt=False, verify=False):
        return "online"
    if tracking.mode == "online":
        logger.warning("You are not logged in to W&B, so this run is logged offline. Log in with `wandb login`.")
    return "offline"
