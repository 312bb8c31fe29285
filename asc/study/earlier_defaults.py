"""A study goes on with the defaults that it was started with, where a later release has changed them."""

from collections.abc import Collection, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from asc.study.settings import RunSettings

# Up to 0.3.0, for `modern` and the recipes that build on it. None means that there was no such setting.
_EARLIER: dict[str, Any] = {
    "features.keep_level": None,
    "features.n_fft": 2048,
    "features.mel_scale": "slaney",
    "augment.band_shift.most": 4,
}


def with_earlier_defaults(settings: RunSettings, stored: Mapping[str, Any], typed: Collection[str]) -> RunSettings:
    """`stored` are the flat settings of one of the study's runs. What the user has typed is never replaced."""
    if "features.keep_level" in stored or "features.keep_level" not in settings.flat:
        return settings
    tree = settings.model_dump()
    for setting, earlier in _EARLIER.items():
        if setting in settings.flat and setting not in typed and stored.get(setting) == earlier:
            *sections, name = setting.split(".")
            section = reduce(getitem, sections, tree)
            if earlier is None:
                del section[name]
            else:
                section[name] = earlier
    return RunSettings(**tree)
