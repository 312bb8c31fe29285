"""A study goes on with the defaults that it was started with, where a later release has changed them."""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from asc.study.settings import RunSettings

# The default now, and before. None means that there was no such setting.
_COMPACT = {
    "network._target_": ("asc.models.residual.CompactCNN", "asc.models.mobile.MobileCNN"),
    "network.widths": ([16, 32, 64], [16, 32, 40, 56]),
    "network.expansion": (None, 2),
    "network.hidden": (64, 96),
}
_STUDENT_FEATURES = {"features.n_fft": (2048, 1024), "features.mel_scale": (200, "slaney")}
_STUDENT = {
    "module.mixtures": (3, None),
    "module.embedding_weight": (16.0, None),
    "module.teacher_share": (0.4, 0.7),
    "module.temperature": (1.0, 2.0),
    "trainer.max_epochs": (40, 70),
    "excerpts.frames": (64, 96),
    "excerpts.least_per_epoch": (1920, 1280),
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
_MARKERS = [("data.subset", "module.mixtures"), ("init_from",)]  # settings that 0.5.0 and 0.4.0 brought


def release_age(stored: Mapping[str, Any]) -> int:
    """From a run's flat settings: 2 if it is from before 0.4.0, 1 if it may be from before 0.5.0, and else 0."""
    return max((age for age, markers in enumerate(_MARKERS, 1) if not stored.keys() & markers), default=0)


def earlier_defaults(settings: RunSettings) -> Iterator[dict[str, Any]]:
    """For each age from 1, the flat settings of a run that had all its release's defaults, as far as they matter."""
    for age in range(1, len(_MARKERS) + 1):
        changes = _changes(settings, age, typed=())
        earlier = {setting: before for setting, (_, before) in changes.items() if before is not None}
        yield earlier | {markers[0]: None for markers in _MARKERS[age:]}


def with_earlier_defaults(settings: RunSettings, stored: Mapping[str, Any], typed: Collection[str]) -> RunSettings:
    """`stored` are the flat settings of one of the study's runs. What the user has typed is never replaced."""
    tree, age = settings.model_dump(), release_age(stored)
    for setting, (now, earlier) in _changes(settings, age, typed).items():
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


def _changes(settings: RunSettings, age: int, typed: Collection[str]) -> dict[str, tuple[Any, Any]]:
    changes: dict[str, tuple[Any, Any]] = dict(_MODERN) if age > 1 else {}
    if age > 0 and settings.features.get("sample_rate") == 24_000:
        changes |= _STUDENT_FEATURES
    if age > 0 and settings.module.get("_target_") == "asc.training.student.StudentModule":
        changes |= _STUDENT if "network" in typed else _STUDENT | _COMPACT
    return changes
