"""A study goes on with the defaults that it was started with, where a later release has changed them."""

from collections.abc import Collection, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from asc.study.settings import RunSettings

# The default of `modern` now, and up to 0.3.0. None means that there was no such setting.
_CHANGED: dict[str, tuple[Any, Any]] = {
    "features.keep_level": (False, None),
    "features.n_fft": (4096, 2048),
    "features.mel_scale": (200, "slaney"),
    "augment.band_shift.most": (0, 4),
}
EARLIER_DEFAULTS = {setting: earlier for setting, (_, earlier) in _CHANGED.items()}


def has_earlier_defaults(stored: Mapping[str, Any]) -> bool:
    """Whether a run's flat settings are from before 0.4.0, which brought `init_from`."""
    return "init_from" not in stored


def with_earlier_defaults(settings: RunSettings, stored: Mapping[str, Any], typed: Collection[str]) -> RunSettings:
    """`stored` are the flat settings of one of the study's runs. What the user has typed is never replaced."""
    if not has_earlier_defaults(stored):
        return settings
    tree = settings.model_dump()
    for setting, (now, earlier) in _CHANGED.items():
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
