"""`init_from=MODEL`: which of the file's models a run starts from, and the settings that follow from it."""

from collections.abc import Collection
from typing import Any

from asc.components import targets_in
from asc.errors import AscError, some_of
from asc.inference.model_file import OWN_PARTS, read_model_file
from asc.inference.trained_on import TrainedOn
from asc.models.classifier import ModelSpec
from asc.study.settings import RunSettings, flatten
from asc.study.sources import find_model_file

_PARTS = ("features", "normalisation", "network")


def with_earlier_model(settings: RunSettings, typed: Collection[str]) -> RunSettings:
    """The run takes the earlier model's features and network, and cuts its clips alike so that they are recognised."""
    given = [find_model_file(path).resolve() for path in (settings.init_from, settings.seen_by) if path]
    if len(set(given)) > 1:
        raise AscError("With init_from, seen_by is that same model. Leave seen_by out.")
    description, tensors = read_model_file(given[0])
    tree: dict[str, Any] = settings.model_dump() | {"seen_by": given[0]}
    spec = next(iter(description.models.values()))
    if settings.init_from:
        if not TrainedOn.read(tensors).complete and "seen_by" not in typed:
            raise AscError(
                f"{given[0]} does not record all the clips that it trained on, so they could be scored as unseen. "
                "For a model from before 0.4.0, running asc ensemble on its study again adds most records. "
                "To go on with a score that may be too high, add seen_by=null."
            )
        spec = description.models[choose_model(description.models, settings, typed)]
        tree |= _inherited(spec) | {"init_from": given[0]}
        if "max_frequency" in spec.features and "data.max_frequency" not in typed:
            tree["features"]["max_frequency"] = spec.features["max_frequency"]
    if "data.clip_seconds" in typed and settings.data["clip_seconds"] != spec.clip_seconds:
        raise AscError(f"{given[0]} has clips of {spec.clip_seconds:g} s. Leave out data.clip_seconds.")
    tree["data"]["clip_seconds"] = spec.clip_seconds
    if "pick_channels" in settings.data and "data.pick_channels" not in typed:
        tree["data"]["pick_channels"] = spec.pick_channels
    return RunSettings(**tree)


def choose_model(models: dict[str, ModelSpec], settings: RunSettings, typed: Collection[str] | None = None) -> str:
    """A model with the run's kind of network and its `typed` settings; by default all. The folds take turns."""
    # A file cannot bring code of its own: only asc's classes are taken, and those that the settings name anyway.
    allowed = set(targets_in([getattr(settings, part) for part in _PARTS])).union(*OWN_PARTS.values())
    fitting, problems = [], []
    for name, spec in models.items():
        own, targets = flatten(_inherited(spec)), set(targets_in([getattr(spec, part) for part in _PARTS]))
        differing = [key for key in own if (typed is None or key in typed) and own[key] != settings.flat.get(key)]
        if spec.network["_target_"] != settings.network["_target_"]:
            problems.append(f"has the network {spec.network['_target_']}")
        elif targets - allowed:
            problems.append(f"is built from {some_of(sorted(targets - allowed))}")
        elif differing:
            problems.append(f"has {some_of(f'{key}={own[key]}' for key in differing)}")
        else:
            fitting.append(name)
    if not fitting:
        raise AscError(
            f"No model in init_from={settings.init_from} suits experiment={settings.experiment.name} with these "
            f"settings. The first {problems[0]}. Give the experiment and the settings that it was trained with."
        )

    def likeness(name: str) -> tuple[bool, bool]:
        return models[name].channels == settings.channels, (models[name].crop is not None) == settings.cropping

    best = _inherited(models[max(fitting, key=likeness)])
    alike = [name for name in fitting if _inherited(models[name]) == best]
    return alike[0 if settings.fold == "all" else settings.fold % len(alike)]


def _inherited(spec: ModelSpec) -> dict[str, Any]:
    inherited = spec.model_dump(include={*_PARTS, "channels"})
    inherited["features"].pop("max_frequency", None)  # the new corpus may lower it
    inherited["cropping"] = spec.crop is not None
    if spec.crop:
        inherited["crop"] = spec.crop.model_dump()
    return inherited
