"""The few settings that tell some runs apart, as a user would name them."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from asc.study.settings import PLACE_SETTINGS

_NOT_COMPARED = ("seed", "fold", "hydra", *PLACE_SETTINGS)


class Configured(NamedTuple):
    """How a run was set up."""

    settings: Mapping[str, Any]  # all of them, by dotted name
    overrides: Sequence[str]  # as typed
    axes: Collection[str] = ()


def differing_settings(runs: Sequence[Configured]) -> list[dict[str, str]]:
    """For each run, its values of the settings that are not the same in all.

    A choice such as `experiment=probe` stands for the dozens of settings that it brings. Those are named only where
    they were typed too, or differ between runs with the same choices.
    """
    names = list(dict.fromkeys(name for run in runs for name in run.settings))
    single = {name for name in names if not any(other.startswith(f"{name}.") for other in names)}
    choices = [_choices(run, single) for run in runs]
    columns = {
        name: [one.get(name, "default") for one in choices]
        for name in dict.fromkeys(name for one in choices for name in one)
    }
    alike = defaultdict(list)
    for run, chosen in zip(runs, choices, strict=True):
        alike[frozenset(chosen.items())].append(run)
    typed = {name for run in runs for name in [*map(_name, run.overrides), *run.axes]}
    for name in (name for name in names if name in single):
        groups = list(alike.values())
        if name in typed:
            groups.append([run for run in runs if name in run.settings])
        if any(run.settings.get(name) != group[0].settings.get(name) for group in groups for run in group):
            columns[name] = [_text(run.settings.get(name)) for run in runs]
    columns = {
        name: _without_common_folder(values)
        for name, values in columns.items()
        if len(set(values)) > 1 and not name.startswith(_NOT_COMPARED)
    }
    return [{name: values[number] for name, values in columns.items()} for number in range(len(runs))]


def _choices(run: Configured, single: Collection[str]) -> dict[str, str]:
    """What was typed for whole groups of settings, such as `network=mobile` or `~augment.mixup`."""
    typed = defaultdict(list)
    for override in run.overrides:
        if _name(override) not in single:
            value = override.partition("=")[2]
            typed[_name(override)].append(f"no {value}".strip() if override.startswith("~") else value)
    defaults = {name: str(run.settings.get(f"{name}.name")) for name in ("experiment", "data")}
    return defaults | {name: " ".join(values) for name, values in typed.items()}


def _name(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def _without_common_folder(values: list[str]) -> list[str]:
    folders = [os.path.dirname(value) for value in values if os.path.isabs(value)]
    if not folders:
        return values
    common = os.path.commonpath(folders)
    return [os.path.relpath(value, common) if os.path.isabs(value) else value for value in values]
