"""The settings of one run, checked, and the names that follow from them."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from asc.audio.windows import Excerpts, Window
from asc.components import Section, Share, Spec
from asc.files import file_checksum
from asc.user_code import code_checksums

# Where a run happens and where it reports. Where the audio lies matters as little: its digests are compared.
PLACE_SETTINGS = (
    "study",  # and study_version
    "wandb.",
    "logger.",
    "speed.",
    "trainer.accelerator",
    "data.mirror",
    "experiment.axes",
    "experiment.layouts",
)
PATH_SETTINGS = ("data.root", "data.manifest", "data.annotations", "data.subset")
WEIGHT_SETTINGS = ("module.weights", "init_from", "seen_by")  # files that are compared by their contents
# These only say how to arrive at the clips, labels and groups, which are compared themselves.
READING_SETTINGS = (*PATH_SETTINGS, "data.columns.", "data.group_by")

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


class Axis(Section):
    """A setting that tells a study's members apart, and how it shows in their names."""

    setting: str
    tag: str = "{}"
    tags: tuple[str, str] | None = None  # for false and true
    usual: Any = None  # this value is left out of names
    only_with: dict[str, Any] = Field(default_factory=dict)  # without these settings, the axis has no effect

    def name(self, value: Any) -> str:
        """How a value shows in a member's name."""
        if value == self.usual:
            return ""
        return self.tags[bool(value)] if self.tags else self.tag.format(value)


class Experiment(Section):
    """A recipe's name and axes. `layouts` are the channel modes that are cached together."""

    name: str
    layouts: list[Literal[1, 2, 4]]
    axes: list[Axis]


class TrainerSettings(BaseModel):
    """The arguments of Lightning's Trainer."""

    model_config = ConfigDict(extra="allow")

    max_epochs: PositiveInt
    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    precision: Literal["auto", Precision]
    devices: PositiveInt

    @field_validator("precision", mode="before")
    @classmethod
    def _spell_out(cls, value: Any) -> Any:
        return {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}.get(str(value), value)


class Speed(Section):
    """Ways to compute the same thing faster."""

    cuda_graphs: bool | Literal["auto"]
    compile: bool | Literal["auto"]


class Tracking(Section):
    """Where W&B runs go."""

    mode: Literal["auto", "online", "offline", "disabled"]
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]{1,128}$")]
    entity: str | None


class RunSettings(Section):
    """Every setting of `asc train`, for one run."""

    study: Path | None
    study_version: Literal[1, 2] | None
    experiment: Experiment
    data: Spec
    fold: NonNegativeInt | Literal["all"]
    seed: NonNegativeInt
    init_from: Path | None
    seen_by: Path | None
    same_groups: bool | None
    channels: Literal[1, 2, 4]
    cropping: bool
    crop: Window | None
    excerpts: Excerpts | None
    features: Spec
    normalisation: Spec
    network: Spec
    module: Spec
    augment: dict[str, Spec | None]
    loss: Spec
    batch_size: PositiveInt
    optimizer: Spec
    schedule: Spec | None
    average_last: Share
    stored_as: Literal["float16"] | None
    trainer: TrainerSettings
    callbacks: dict[str, Spec | None]
    holdout: Annotated[float, Field(ge=0, le=0.5)] | Literal["auto"]
    logger: dict[str, Spec | None]
    speed: Speed
    wandb: Tracking

    @field_validator("fold", mode="before")
    @classmethod
    def _number_or_all(cls, value: Any) -> Any:
        if value != "all" and not (type(value) is int and value >= 0):
            raise ValueError("it should be a number from 0, or all")
        return value

    @cached_property
    def flat(self) -> dict[str, Any]:
        """By dotted name."""
        return flatten(self.model_dump(mode="json"))

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of what the settings only name: the user's own code, by its target, and the files of weights."""
        found = code_checksums(self.model_dump(exclude={"data", "logger"}))  # a corpus is compared by its clips
        for setting in WEIGHT_SETTINGS:
            path = self.flat.get(setting)
            if isinstance(path, str) and Path(path).is_file():
                found[setting] = file_checksum(Path(path))
        return found

    @cached_property
    def axes(self) -> dict[str, Any]:
        """The values of the axes that have an effect on this run."""
        return {
            axis.setting: self.flat[axis.setting]
            for axis in self.experiment.axes
            if axis.setting in self.flat
            and all(self.flat[setting] == value for setting, value in axis.only_with.items())
        }

    @cached_property
    def member(self) -> str:
        """The name that the run shares with its other folds."""
        names = (axis.name(self.axes[axis.setting]) for axis in self.experiment.axes if axis.setting in self.axes)
        return "-".join(filter(None, names)) or self.experiment.name

    @property
    def name(self) -> str:
        """The run's name, and its folder's."""
        return run_name(self.member, self.fold)

    def with_precision(self, precision: Precision) -> "RunSettings":
        """The same, with `trainer.precision=auto` settled."""
        settings = self.model_dump()
        settings["trainer"]["precision"] = precision
        return RunSettings(**settings)

    def is_shared(self, setting: str) -> bool:
        """Whether all the runs of a study have to agree on a setting."""
        axes = [axis.setting for axis in self.experiment.axes]
        return setting not in ("fold", *axes) and not setting.startswith(PLACE_SETTINGS)

    @property
    def shared(self) -> dict[str, Any]:
        """Those settings, by dotted name."""
        return {setting: value for setting, value in self.flat.items() if self.is_shared(setting)}

    def differences(self, other: Mapping[str, Any]) -> list[str]:
        """The shared settings in which this run differs from another's flat settings."""
        # A setting that is newer than the other run, and left to asc, follows that run's study.
        settings = dict.fromkeys([*(key for key, value in self.flat.items() if value != "auto"), *other])
        return [key for key in settings if self.is_shared(key) and self.flat.get(key) != other.get(key)]


def run_name(member: str, fold: int | str) -> str:
    """Such as ch4-crop-fold2."""
    return f"{member}-fold{fold}"


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted name."""
    flat = {}
    for key, value in tree.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value})
    return flat
