"""A training command's jobs: all composed before any starts, then handed to Hydra's launcher."""

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import read_write

from asc.commands.composer import Composer, key_of, quoted
from asc.errors import AscError
from asc.files import fingerprint
from asc.study.folder import OUTPUTS, Study
from asc.study.settings import PATH_SETTINGS, RunSettings

MOST_JOBS = 5000
_LONGEST_NAME = 90


@dataclass
class Job:
    overrides: list[str]
    settings: RunSettings
    study: Study

    @property
    def shared_overrides(self) -> list[str]:
        """What a command needs, beside axes and folds, to add runs to this study."""
        own = {"study", "fold", *(axis.setting for axis in self.settings.experiment.axes)}
        return [override for override in self.overrides if key_of(override) not in own]


class Sweep:
    """Without `-m`, a sweep of one job."""

    folder_option = "study"

    def __init__(self, arguments: Sequence[str]) -> None:
        self.composer = Composer("train", arguments)
        self._defaults: dict[tuple[str, ...], RunSettings] = {}
        self._moved: dict[Path, Path | None] = {}

    def names(self, setting: str) -> bool:
        return setting in map(key_of, self.composer.overrides)

    def jobs(self) -> list[Job]:
        overrides = self.composer.overrides
        if not self.composer.multirun:
            return [self.job(overrides)]
        sweeper = self.composer.compose(overrides, RunMode.MULTIRUN).hydra.sweeper
        if not sweeper._target_.endswith(".BasicSweeper"):
            raise AscError("Sweeps are grids: only Hydra's basic sweeper is supported.")
        implied = [f"{key}={values}" for key, values in (sweeper.params or {}).items() if not self.names(key)]
        # Folds vary fastest, so that members finish one by one and share their features on the device.
        ordered = sorted([*overrides, *implied], key=lambda override: key_of(override) == "fold")
        try:
            parsed = OverridesParser.create(self.composer.loader).parse_overrides(ordered)
            [grid] = BasicSweeper.split_arguments(parsed, None)
        except HydraException as error:
            raise AscError(str(error)) from error
        if len(grid) > MOST_JOBS:
            raise AscError(f"This sweep has {len(grid):,} jobs; the limit is {MOST_JOBS:,}.")
        return [self.job(overrides) for overrides in grid]

    def job(self, overrides: Sequence[str]) -> Job:
        settings = self.composer.settings(RunSettings, overrides)
        folder = settings.study or self.default_folder(settings, overrides)
        if folder.is_file():
            raise AscError(f"{self.folder_option}={folder} is a file, not a folder.")
        settings.study = folder.resolve()
        return Job(list(overrides), settings, Study(settings.study, self.folder_option))

    def launch(self, jobs: Sequence[Job], task: Callable[..., Any], at_once: int) -> list[Any]:
        """Run `task(folder, places, config)` for each job, through whichever launcher was chosen.

        `places` is how many jobs may run side by side on this machine, by default `at_once`, with their locks in
        `folder`. It is 0 where jobs take turns or a cluster places them.
        """
        logs = jobs[0].study.folder / "hydra" / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}"
        config = self.composer.compose([*jobs[0].overrides, f"hydra.sweep.dir={quoted(str(logs))}"], RunMode.MULTIRUN)
        options = config.hydra.launcher
        places = min(at_once, len(jobs)) if options._target_.endswith((".JoblibLauncher", ".LocalLauncher")) else 0
        if options._target_.endswith(".JoblibLauncher"):
            if options.backend not in (None, "loky"):
                raise AscError("Runs need processes of their own: leave hydra.launcher.backend at loky.")
            with read_write(options):
                places = options.n_jobs = min(options.n_jobs, len(jobs)) if options.n_jobs > 0 else places
        context = HydraContext(self.composer.loader, Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=context, task_function=partial(task, logs, places), config=config
        )
        overrides = [[*job.overrides, f"study={quoted(str(job.study.folder))}"] for job in jobs]
        return [result.return_value for result in launcher.launch(overrides, initial_job_idx=0)]

    def default_folder(self, settings: RunSettings, overrides: Sequence[str]) -> Path:
        words = [str(settings.data.get("name")), settings.experiment.name]
        folder = OUTPUTS / folder_name(words, self.changes(settings, overrides))
        if folder not in self._moved:
            self._moved[folder] = None if folder.exists() else _moved_study(settings, folder_name(words, {}))
        return self._moved[folder] or folder

    def changes(self, settings: RunSettings, overrides: Sequence[str]) -> dict[str, Any]:
        """The shared settings that differ from the defaults of the data and the experiment."""
        choices = tuple(item for item in overrides if key_of(item) in ("data", "experiment", "hydra.searchpath"))
        if choices not in self._defaults:
            self._defaults[choices] = self.composer.settings(RunSettings, choices)
        return {key: settings.flat.get(key) for key in sorted(settings.differences(self._defaults[choices].flat))}


def _moved_study(settings: RunSettings, prefix: str) -> Path | None:
    """A default folder is named after absolute paths. This finds it once it has moved together with them."""
    for folder in sorted(OUTPUTS.glob(f"{prefix}-*-{'[0-9a-f]' * 6}/")):
        run = next((run for run in Study(folder).runs() if run.holds_work), None)
        if run is None or Path(run.settings["study"]).name != folder.name:
            continue
        stored = dict(run.settings)
        if settings.trainer.precision == "auto":
            stored["trainer.precision"] = "auto"
        for key in (*PATH_SETTINGS, "module.weights"):
            if stored.get(key) and stored[key] != settings.flat.get(key):
                from_study = os.path.relpath(stored[key], stored["study"])
                stored[key] = os.path.abspath(folder / from_study)
        if not settings.differences(stored):
            return folder
    return None


def folder_name(words: Sequence[str], changed: dict[str, Any]) -> str:
    words = list(words)
    for key, value in changed.items():
        path = Path(str(value))
        words.append(
            f"{key}-{value}" if key not in PATH_SETTINGS else path.parent.name if path.is_file() else path.name
        )
    exact = "-".join(words)
    name = re.sub(r"[^\w.-]+", "_", exact, flags=re.ASCII)[:_LONGEST_NAME]
    return name if name == exact and not changed.keys() & PATH_SETTINGS else f"{name}-{fingerprint(changed)[:6]}"
