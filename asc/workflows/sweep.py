"""A training command's jobs: all are composed and checked before any starts."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asc.errors import AscError
from asc.files import fingerprint
from asc.study.earlier_defaults import earlier_defaults, release_age, with_earlier_defaults
from asc.study.folder import OUTPUTS, Study
from asc.study.run import Run
from asc.study.settings import PATH_SETTINGS, RunSettings
from asc.workflows.config import Composer, key_of, parse

MOST_JOBS = 5000
_LONGEST_NAME = 90
_SHORT_NAME = 48
_MODEL_SETTINGS = ("init_from", "seen_by")


@dataclass(eq=False)
class Job:
    """One run that is asked for."""

    overrides: list[str]
    settings: RunSettings
    study: Study
    title: str = ""  # in messages

    @property
    def run(self) -> Run:
        """Its folder."""
        return self.study.run(self.settings.name)

    @property
    def version(self) -> int:
        """The format version of its study, which decides how its corpus is read."""
        return self.settings.study_version or self.study.version

    @property
    def shared_overrides(self) -> list[str]:
        """What a command needs, beside axes and folds, to add runs to this study."""
        own = {"study", "fold", *(axis.setting for axis in self.settings.experiment.axes)}
        return [override for override in self.overrides if key_of(override) not in own]


class Sweep:
    """The jobs that some overrides ask for: with `multirun` a grid, and otherwise one."""

    folder_option = "study"

    def __init__(self, composer: Composer, multirun: bool = False) -> None:
        self.composer, self.multirun = composer, multirun
        self._defaults: dict[tuple[str, ...], RunSettings] = {}
        self._moved: dict[Path, Path | None] = {}

    def names(self, setting: str) -> bool:
        """Whether the user typed it."""
        return setting in map(key_of, self.composer.overrides)

    def jobs(self) -> list[Job]:
        """Folds vary fastest, so that members finish one by one and share their features on the device."""
        overrides = self.composer.overrides
        if not self.multirun:
            return [self.job(overrides)]
        folds = [item for item in overrides if key_of(item) == "fold"]
        grid = []
        for choices in map(self._without_idle_encoders, _grid([item for item in overrides if item not in folds])):
            sweeper = self.composer.compose(choices).hydra.sweeper
            if not sweeper._target_.endswith(".BasicSweeper"):
                raise AscError("Sweeps are grids: only Hydra's basic sweeper is supported. To search, use asc tune.")
            implied = [f"{key}={values}" for key, values in (sweeper.params or {}).items() if not self.names(key)]
            grid += [[*choices, *rest] for rest in _grid([*implied, *folds])]
            _check_size(len(grid))
        return [self.job(one) for one in grid]

    def job(self, overrides: Sequence[str]) -> Job:
        """The job with exactly these overrides."""
        settings = self.composer.settings(RunSettings, overrides)
        folder = settings.study or self._earlier_folder(settings, overrides)
        folder = folder or self.default_folder(settings, overrides, self.changes(settings, overrides))
        if folder.is_file():
            raise AscError(f"{self.folder_option}={folder} is a file, not a folder.")
        study = Study(folder.resolve(), self.folder_option)
        typed = list(map(key_of, overrides))
        if settings.init_from or settings.seen_by:
            from asc.workflows.init_from import with_earlier_model  # it imports torch

            settings = with_earlier_model(settings, [key for key in typed if self.names(key)])
        if run := study.run_with_work(settings.name):
            settings = with_earlier_defaults(settings, run.settings, typed)
        settings.study = study.folder
        return Job(list(overrides), settings, study)

    def default_folder(self, settings: RunSettings, overrides: Sequence[str], changed: dict[str, Any]) -> Path:
        """Named after the data, the experiment and whatever else was changed."""
        words = [str(settings.data.get("name")), settings.experiment.name]
        folder = named_folder(OUTPUTS, words, changed)
        if folder not in self._moved:
            self._moved[folder] = None if folder.exists() else _moved_study(settings, overrides, folder_name(words, {}))
        return self._moved[folder] or folder

    def changes(self, settings: RunSettings, overrides: Sequence[str]) -> dict[str, Any]:
        """The shared settings that differ from the defaults of the data and the experiment."""
        return _changes(settings, self._defaults_for(overrides))

    def _defaults_for(self, overrides: Sequence[str]) -> RunSettings:
        choices = tuple(item for item in overrides if key_of(item) in ("data", "experiment", "hydra.searchpath"))
        if choices not in self._defaults:
            self._defaults[choices] = self.composer.settings(RunSettings, choices)
        return self._defaults[choices]

    def _earlier_folder(self, settings: RunSettings, overrides: Sequence[str]) -> Path | None:
        """The study that an earlier release named after what differed from its own defaults, if there is one."""
        for stored in earlier_defaults(settings):
            earlier = with_earlier_defaults(settings, stored, list(map(key_of, overrides)))
            defaults = with_earlier_defaults(self._defaults_for(overrides), stored, [])
            folder = self.default_folder(settings, overrides, _changes(earlier, defaults))
            run = Study(folder).run_with_work(settings.name)
            if run and release_age(run.settings) == release_age(stored):
                return folder
        return None

    def _without_idle_encoders(self, choices: Sequence[str]) -> list[str]:
        """In a sweep over experiments, the encoders' settings are for those that have encoders."""
        others = [item for item in choices if not key_of(item).startswith(("encoder", "features.encoders."))]
        several = any(key_of(item) == "experiment" and "," in item for item in self.composer.overrides)
        if several and len(others) < len(choices) and "encoders" not in self.composer.compose(others).features:
            return others
        return list(choices)


def _changes(settings: RunSettings, defaults: RunSettings) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for key in sorted(settings.differences(defaults.flat)):
        if key.startswith("features.encoders.") and key not in settings.flat:
            changed[key.split(".")[2]] = "off"  # one word for all the settings of an encoder that is left out
        else:
            changed[key] = settings.flat.get(key)
    return changed


def _grid(overrides: Sequence[str]) -> list[list[str]]:
    """Every combination. A setting that is given twice keeps its last values."""
    axes = {}
    for text, override in zip(overrides, parse(overrides), strict=True):
        key = override.get_key_element()
        if not override.is_sweep_override():
            axes[key] = [text]
        elif override.is_discrete_sweep():
            axes[key] = [
                f"{key}={value}" for value in itertools.islice(override.sweep_string_iterator(), MOST_JOBS + 1)
            ]
        else:
            raise AscError(f"{text} is not a grid. Give its values, as in {key}=1,2,3.")
    _check_size(math.prod(map(len, axes.values())))
    return [list(one) for one in itertools.product(*axes.values())]


def _check_size(jobs: int) -> None:
    if jobs > MOST_JOBS:
        raise AscError(f"This sweep has {jobs:,} jobs or more; the limit is {MOST_JOBS:,}.")


def _moved_study(settings: RunSettings, overrides: Sequence[str], prefix: str) -> Path | None:
    """A default folder is named after absolute paths. This finds it once it has moved together with them."""
    for folder in sorted(OUTPUTS.glob(f"{prefix}*-{'[0-9a-f]' * 6}/")):
        run = Study(folder).run_with_work(settings.name)
        if run is None or Path(run.settings["study"]).name != folder.name:
            continue
        stored = dict(run.settings)
        if settings.trainer.precision == "auto":
            stored["trainer.precision"] = "auto"
        for key in (*PATH_SETTINGS, "module.weights"):
            if stored.get(key) and stored[key] != settings.flat.get(key):
                from_study = os.path.relpath(stored[key], stored["study"])
                stored[key] = os.path.abspath(folder / from_study)
        if not with_earlier_defaults(settings, stored, list(map(key_of, overrides))).differences(stored):
            return folder
    return None


def named_folder(parent: Path, words: Sequence[str], changed: dict[str, Any]) -> Path:
    """With a short name. Up to 0.4.0 no name was shortened, and those studies go on where they are."""
    folder = parent / folder_name(words, changed)
    return folder if folder.exists() else parent / _short_name(words, changed)


def folder_name(words: Sequence[str], changed: dict[str, Any]) -> str:
    """Safe to type. A checksum is added where the words alone would not tell two studies apart."""
    exact = "-".join([*words, *(_word(key, value) for key, value in changed.items())])
    name = _typable(exact)[:_LONGEST_NAME]
    if name == exact and not changed.keys() & {*PATH_SETTINGS, *_MODEL_SETTINGS}:
        return name
    return f"{name}-{fingerprint(changed)[:6]}"


def _short_name(words: Sequence[str], changed: dict[str, Any]) -> str:
    """A long name keeps the last part of each setting's name, as many settings as fit, and a checksum of all."""
    if len(name := folder_name(words, changed)) <= _SHORT_NAME or not changed:
        return name
    name = _typable("-".join(words))
    for key, value in changed.items():
        word = _typable(_word(key, value).replace(key, key.rpartition(".")[2], 1))
        if len(f"{name}-{word}") <= _SHORT_NAME:
            name += f"-{word}"
    return f"{name}-{fingerprint(changed)[:6]}"


def _word(key: str, value: Any) -> str:
    path = Path(str(value))
    if key == "data.subset":
        return path.stem
    if key in PATH_SETTINGS:
        return path.parent.name if path.is_file() else path.name
    return key if key in _MODEL_SETTINGS else f"{key}-{value}"


def _typable(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII)
