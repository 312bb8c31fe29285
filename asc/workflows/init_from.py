"""`init_from=MODEL`: which of the file's models a run starts from, and the settings that follow from it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from asc.components import targets_in
from asc.errors import AscError, some_of
from asc.inference.model_file import read_model_file
from asc.inference.trained_on import TrainedOn
from asc.models.classifier import ModelSpec
from asc.study.settings import RunSettings, flatten
from asc.study.sources import find_model_file

_PARTS = ("features", "normalisation", "network")


def with_earlier_model(settings: RunSettings, typed: Collection[str]) -> RunSettings:
    """The run takes the earlier model's features, network and clip length. The recipe says only how it trains."""
    tree = settings.model_dump()
    if settings.seen_by:
        tree["seen_by"] = find_model_file(settings.seen_by).resolve()
    if settings.init_from:
        path = tree["init_from"] = find_model_file(settings.init_from).resolve()
        description, tensors = read_model_file(path)
        if TrainedOn.read(tensors) or "seen_by" not in typed:
            if tree["seen_by"] not in (None, path):
                raise AscError("With init_from, seen_by is that same model. Leave seen_by out.")
            tree["seen_by"] = path
        spec = description.models[choose_model(description.models, settings, typed)]
        tree |= _inherited(spec) | {"data": settings.data | {"clip_seconds": spec.clip_seconds}}
    return RunSettings(**tree)


def choose_model(models: dict[str, ModelSpec], settings: RunSettings, typed: Collection[str] | None = None) -> str:
    """A model with the run's classes of parts and its `typed` settings; by default all. The folds take turns."""
    wanted = sorted(targets_in([getattr(settings, part) for part in _PARTS]))
    fitting, problems = [], []
    for name, spec in models.items():
        own = flatten(_inherited(spec)) | {"data.clip_seconds": spec.clip_seconds}
        differing = [key for key in own if (typed is None or key in typed) and own[key] != settings.flat.get(key)]
        # Only classes that the settings name anyway are taken, so the file cannot bring code of its own.
        if (targets := sorted(targets_in([getattr(spec, part) for part in _PARTS]))) != wanted:
            problems.append(f"is built from {some_of(target.rpartition('.')[2] for target in targets)}")
        elif differing:
            problems.append(f"has {some_of(f'{key}={own[key]}' for key in differing)}")
        else:
            fitting.append(name)
    if not fitting:
        raise AscError(
            f"No model in init_from={settings.init_from} suits experiment={settings.experiment.name} with these "
            f"settings. The first {problems[0]}. Give the experiment and the settings that it was trained with."
        )
    fitting = [name for name in fitting if models[name].channels == settings.channels] or fitting
    alike = [name for name in fitting if _inherited(models[name]) == _inherited(models[fitting[0]])]
    return alike[0 if settings.fold == "all" else settings.fold % len(alike)]


def read_trained_on(path: Path) -> TrainedOn:
    """What the model of `seen_by` has trained on."""
    if trained_on := TrainedOn.read(read_model_file(path)[1]):
        return trained_on
    raise AscError(
        f"{path} does not record which clips it trained on, so they could be scored as unseen. Run asc ensemble on "
        "its study again, which adds that. If it knows none of these places, add seen_by=null."
    )


def _inherited(spec: ModelSpec) -> dict[str, Any]:
    inherited = spec.model_dump(include={*_PARTS, "channels"})
    inherited["features"].pop("max_frequency", None)  # that follows from the new corpus
    inherited["cropping"] = spec.crop is not None
    if spec.crop:
        inherited["crop"] = spec.crop.model_dump()
    return inherited
