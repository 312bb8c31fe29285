"""What a search command asks for: its own settings, the starting settings, and the space. No audio is read here."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from omegaconf import DictConfig, OmegaConf
from optuna.distributions import CategoricalDistribution
from pydantic import Field

from asc.components import Section
from asc.errors import AscError
from asc.files import fingerprint
from asc.study.folder import OUTPUTS
from asc.study.settings import PLACE_SETTINGS, READING_SETTINGS, WEIGHT_SETTINGS, RunSettings, flatten
from asc.workflows.config import Composer, as_override, checked, config_groups, config_options, key_of, parse, plain
from asc.workflows.search_folder import Metric, Values
from asc.workflows.space import contains, distribution
from asc.workflows.sweep import Job, Sweep, folder_name

logger = logging.getLogger(__name__)

MOST_TRIALS = 1000
_METHOD = {"metric", "holdout", "prune"}
_SCORED_CLIPS = ("data", "fold", "same_groups", "seen_by", "init_from")  # these decide which clips there are


class TuneSettings(Section):
    """The settings that `asc tune` has beside those of `asc train`."""

    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)]
    out: Path | None
    metric: Metric
    holdout: Annotated[float, Field(ge=0.01, le=0.5)]
    prune: bool
    force: bool
    space: dict[str, Any]


class SearchPlan:
    """The checked settings of `asc tune`.

    Attributes:
        fixed: The overrides of `asc train` that give the starting settings.
        ranges: Each searched setting's sweep, as it is typed.
        start_values: The starting settings' values for those, where they have one.
    """

    def __init__(self, overrides: Sequence[str], config_dir: str | os.PathLike[str] | None = None) -> None:
        own = [item for item in overrides if _section_of(item) in TuneSettings.model_fields]
        self.sweep = Sweep(Composer("train", [item for item in overrides if item not in own], config_dir))
        composer = self.sweep.composer
        parsed = zip(composer.overrides, parse(composer.overrides), strict=True)
        typed = [item for item, override in parsed if override.is_sweep_override()]
        self.fixed = [item for item in composer.overrides if item not in typed]
        if self.sweep.names("study"):
            raise AscError("A search is not a study. Name its folder with out=DIR.")
        config = composer.compose(self.fixed)

        if not typed and "space" not in map(key_of, own):
            own.append(_default_space(config.experiment.name, config_dir))
        own_composer = Composer("tune", own, config_dir)
        self.settings = own_composer.settings(TuneSettings, own_composer.overrides)
        self.ranges = self._stored_ranges(config) | dict(item.split("=", 1) for item in typed)
        self._check_ranges()

        self.folder = (self.settings.out or self._default_folder(checked(RunSettings, plain(config)))).resolve()
        self.start = self.job({})
        if self.start.settings.trainer.devices > 1 or not config.hydra.launcher._target_.endswith(".BasicLauncher"):
            raise AscError("A search takes no launcher and no trainer.devices. Start the command once for each device.")
        starts = {key: OmegaConf.select(config, key_of(key)) for key in self.ranges}
        self.space = {key: distribution(f"{key}={values}", starts[key]) for key, values in self.ranges.items()}
        self.start_values = self._start_values(starts)
        self.starts_in_space = contains(self.space, self.start_values)

    def overrides(self, values: Values) -> list[str]:
        """Those of `asc train`, with these values of the searched settings."""
        kept = [item for item in self.fixed if key_of(item) not in map(key_of, values)]
        return [*kept, *(f"{key}={value}" for key, value in values.items())]

    def job(self, values: Values) -> Job:
        """A run with these values."""
        return self.sweep.job([*self.overrides(values), as_override("study", self.folder)])

    @property
    def identity(self) -> dict[str, Any]:
        """All that the trials depend on but the clips, by name."""
        start = self.start.settings
        ignored = (*PLACE_SETTINGS, *READING_SETTINGS, *WEIGHT_SETTINGS, "holdout")
        # What is left to asc is left out, so that a new setting does not end a stored search.
        facts = {key: value for key, value in start.flat.items() if not key.startswith(ignored) and value != "auto"}
        facts |= {f"the checksum of {key}": value for key, value in start.checksums.items()}
        facts |= {f"the range {key}": values.replace(" ", "") for key, values in self.ranges.items()}
        return facts | self.settings.model_dump(include=_METHOD)

    def _stored_ranges(self, config: DictConfig) -> dict[str, str]:
        """Those of the space's file, but for the settings that were typed or do not exist."""
        ranges = {}
        for key, values in flatten(self.settings.space).items():
            if OmegaConf.select(config, key, default=...) is ... and key not in config_groups():
                logger.warning(f"{key} is not searched, since this run has no such setting.")
            elif not self.sweep.names(key):
                ranges[key] = str(values)
        return ranges

    def _check_ranges(self) -> None:
        if not self.ranges:
            raise AscError("Nothing is left to search. Give a range, as in 'optimizer.lr=interval(1e-4,1e-2)'.")
        for key, values in self.ranges.items():
            if _section_of(key) in _SCORED_CLIPS:
                raise AscError(f"{key} cannot be searched, since all trials need the same clips. Use `asc train -m`.")
            if not parse([f"{key}={values}"])[0].is_sweep_override():
                raise AscError(f"The space has {key}: {values}, which is not an interval, a choice or a range.")

    def _start_values(self, starts: Mapping[str, Any]) -> Values:
        """This also composes each choice and the ends of the numbers, so that a wrong one stops the search at once."""
        values: Values = {}
        lows: Values = {}
        highs: Values = {}
        for key, one in self.space.items():
            if isinstance(one, CategoricalDistribution):  # a config group has no value to compare, only an effect
                for choice in map(str, one.choices):
                    if self.job({key: choice}).settings.flat == self.start.settings.flat:
                        values[key] = choice
            else:
                lows[key], highs[key] = one.low, one.high
                if type(starts[key]) in (int, float):
                    values[key] = starts[key]
        if lows:
            self.job(lows)
            self.job(highs)
        return values

    def _default_folder(self, settings: RunSettings) -> Path:
        """The same for commands that differ only in where they run, in `trials` or in a range's values."""
        changed = self.sweep.changes(settings, self.fixed) | settings.axes | {"fold": settings.fold}
        changed |= self.settings.model_dump(include=_METHOD)
        name = folder_name(["tune", str(settings.data.get("name")), settings.experiment.name], {})
        return OUTPUTS / f"{name}-{fingerprint([changed, sorted(self.ranges)])[:6]}"


def _section_of(override: str) -> str:
    return key_of(override).partition(".")[0]


def _default_space(experiment: str, config_dir: str | os.PathLike[str] | None) -> str:
    if experiment not in config_options("space", config_dir):
        raise AscError(
            f"experiment={experiment} has no space of its own. "
            "Give one, as in space=modern, or a range, as in 'optimizer.lr=interval(1e-4,1e-2)'."
        )
    return as_override("space", experiment)
