"""Handing jobs to whichever of Hydra's launchers was chosen. No other file uses Hydra's internals."""

import os
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, read_write

from asc.commands.signals import job_signals
from asc.console import display
from asc.errors import AscError
from asc.workflows.config import configs, quoted
from asc.workflows.devices import Slots, device_of, jobs_that_fit
from asc.workflows.sweep import Job
from asc.workflows.train import Task


def launch(jobs: Sequence[Job], task: Task) -> list[str | None]:
    """Run the task for each job: in turn, side by side with joblib, or on a cluster."""
    first = jobs[0]
    logs = first.study.folder / "hydra" / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}"
    with configs() as hydra:
        loader = hydra.config_loader
        overrides = [*first.overrides, f"hydra.sweep.dir={quoted(str(logs))}"]
        config = loader.load_configuration("train", overrides, RunMode.MULTIRUN)
        options, places = config.hydra.launcher, 0  # no places where jobs take turns, or a cluster places them
        if options._target_.endswith((".JoblibLauncher", ".LocalLauncher")):
            places = min(jobs_that_fit(device_of(first.settings), first.settings.trainer.devices), len(jobs))
        if options._target_.endswith(".JoblibLauncher"):
            if options.backend not in (None, "loky"):
                raise AscError("Runs need processes of their own: leave hydra.launcher.backend at loky.")
            with read_write(options):
                places = options.n_jobs = min(options.n_jobs, len(jobs)) if options.n_jobs > 0 else places
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(loader, Callbacks(config)),
            task_function=partial(_run, jobs, task, Slots(logs, places)),
            config=config,
        )
        return [result.return_value for result in launcher.launch([job.overrides for job in jobs], initial_job_idx=0)]


@job_signals()
def _run(jobs: Sequence[Job], task: Task, slots: Slots, _: DictConfig) -> str | None:
    """Runs in this process, or wherever the launcher sends it."""
    job = jobs[HydraConfig.get().job.num]
    place = slots.taken(device_of(job.settings), job.settings.trainer.devices) if slots.places else nullcontext()
    with display(bars=slots.places <= 1), place:  # several workers' bars would draw over each other
        return task(job)
