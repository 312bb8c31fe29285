"""A study goes on with the defaults that it was started with, where a later release has changed them."""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from asc.study.settings import RunSettings

# The default now, and before. None means that there was no such setting.
_MICROPHONE = {
    "augment.microphone._target_": ("asc.training.augment.Microphone", None),
    "augment.microphone.deviation": (0.4, None),
    "augment.microphone.ripples": (5, None),
    "augment.microphone.probability": (0.5, None),
}
_COMPACT = {
    "network._target_": ("asc.models.residual.CompactCNN", "asc.models.mobile.MobileCNN"),
    "network.widths": ([16, 32, 64], [16, 32, 40, 56]),
    "network.expansion": (None, 2),
    "network.hidden": (64, 96),
}
_STUDENT = {
    "features.n_fft": (2048, 1024),
    "features.mel_scale": (200, "slaney"),
    "module.mixtures": (2, None),
    "module.embedding_weight": (4.0, None),
    "trainer.max_epochs": (40, 70),
    # These differ only under asc distill.
    "augment.time_shift.stretch": (0, 0.15),
    "augment.freq_mixstyle.probability": (0, 0.1),
    "augment.mixup.alpha": (0, 0.1),
    "augment.spec_augment.frames": (0, 0.2),
    "augment.spec_augment.bands": (0, 0.15),
}
_MODERN = {
    "features.keep_level": (False, None),
    "features.n_fft": (4096, 2048),
    "features.mel_scale": (200, "slaney"),
    "augment.band_shift.most": (0, 4),
}
_MARKERS = ("augment.microphone._target_", "init_from")  # settings that 0.5.0 and 0.4.0 brought


def release_age(stored: Mapping[str, Any]) -> int:
    """From a run's flat settings: 2 if it is from before 0.4.0, 1 if it may be from before 0.5.0, and else 0."""
    return max((age for age, marker in enumerate(_MARKERS, 1) if marker not in stored), default=0)


def earlier_defaults(settings: RunSettings) -> Iterator[dict[str, Any]]:
    """For each age from 1, the flat settings of a run that had all its release's defaults, as far as they matter."""
    for age in range(1, len(_MARKERS) + 1):
        earlier = {setting: before for setting, (_, before) in _changes(settings, age).items() if before is not None}
        yield earlier | dict.fromkeys(_MARKERS[age:])


def with_earlier_defaults(settings: RunSettings, stored: Mapping[str, Any], typed: Collection[str]) -> RunSettings:
    """`stored` are the flat settings of one of the study's runs. What the user has typed is never replaced."""
    tree = settings.model_dump()
    for setting, (now, earlier) in _changes(settings, release_age(stored)).items():
        is_default = settings.flat.get(setting) == now and setting not in typed
        means_the_same = setting == "features.keep_level" and settings.flat.get(setting) is True
        if (is_default or means_the_same) and stored.get(setting) == earlier:
            *sections, name = setting.split(".")
            section = reduce(getitem, sections, tree)
            if earlier is None:
                del section[name]
            else:
                section[name] = earlier
    return RunSettings(**tree)


def _changes(settings: RunSettings, age: int) -> dict[str, tuple[Any, Any]]:
    changes = _MODERN if age > 1 else {}
    if age > 0 and settings.experiment.name in ("modern", "student"):
        changes = changes | _MICROPHONE
    if age > 0 and settings.network["_target_"] == _COMPACT["network._target_"][0]:
        changes = changes | _COMPACT
    if age > 0 and settings.experiment.name == "student":
        changes = changes | _STUDENT
    return changes
