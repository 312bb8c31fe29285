"""A study goes on with the defaults that it was started with, where a later release has changed them."""

from collections.abc import Collection, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from asc.study.settings import RunSettings

# Up to 0.3.0, for `modern` and the recipes that build on it. None means that there was no such setting.
EARLIER_DEFAULTS: dict[str, Any] = {
    "features.keep_level": None,
    "features.n_fft": 2048,
    "features.mel_scale": "slaney",
    "augment.band_shift.most": 4,
}


def has_earlier_defaults(stored: Mapping[str, Any]) -> bool:
    """Whether a run's flat settings are from before 0.4.0, which brought `init_from`."""
    return "init_from" not in stored


def with_earlier_defaults(settings: RunSettings, stored: Mapping[str, Any], typed: Collection[str]) -> RunSettings:
    """`stored` are the flat settings of one of the study's runs. What the user has typed is never replaced."""
    if not has_earlier_defaults(stored):
        return settings
    if settings.flat.get("features.keep_level"):  # that is what its absence meant
        typed = set(typed) - {"features.keep_level"}
    tree = settings.model_dump()
    for setting, earlier in EARLIER_DEFAULTS.items():
        if setting in settings.flat and setting not in typed and stored.get(setting) == earlier:
            *sections, name = setting.split(".")
            section = reduce(getitem, sections, tree)
            if earlier is None:
                del section[name]
            else:
                section[name] = earlier
    return RunSettings(**tree)
