"""Weights & Biases: one run per model and one per ensemble, grouped by study. Audio is never logged."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asc.console import note
from asc.study.settings import Tracking

if TYPE_CHECKING:
    import wandb


@contextmanager
def tracked(tracking: Tracking, folder: Path, *, run_id: str | None = None, **identity: Any) -> Iterator["wandb.Run"]:
    """A W&B run with its files in `folder`, closed whatever happens. It never prompts.

    Offline, the new run replaces any earlier one in the folder, so that a later sync finds no duplicates.
    """
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    def start(mode: Any) -> wandb.Run:
        for earlier in folder.glob("wandb/offline-run-*") if mode == "offline" else []:
            shutil.rmtree(earlier)
        folder.mkdir(parents=True, exist_ok=True)
        return wandb.init(
            project=tracking.project,
            entity=tracking.entity,
            mode=mode,
            dir=folder,
            id=run_id,
            resume="allow" if run_id and mode == "online" else None,
            reinit="create_new",
            settings=wandb.Settings(console="off", disable_git=True, x_save_requirements=False, init_timeout=30),
            **identity,
        )

    try:
        run = start(_mode(tracking))
    except wandb.Error as error:
        note(f"W&B cannot be reached, so this run is logged offline: {error}")
        run = start("offline")
    try:
        yield run
    except BaseException:
        with suppress(Exception):  # a signal to the whole job has ended W&B's own process too
            run.finish(exit_code=1)
        raise
    run.finish(exit_code=0)


def _mode(tracking: Tracking) -> str:
    import wandb

    asked = tracking.mode if tracking.mode != "auto" else wandb.setup().settings.mode
    if asked in ("offline", "dryrun", "disabled"):
        return "disabled" if asked == "disabled" else "offline"
    if wandb.login(prompt=False, verify=False):
        return "online"
    if tracking.mode == "online":
        note("You are not logged in to W&B, so this run is logged offline. Log in with `wandb login`.")
    return "offline"
