"""A search's best settings as a config file for `asc train`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from asc.files import shown
from asc.workflows.config import Composer, config_groups, key_of, parse, quoted

CONFIG_FILE = Path("tuned/best.yaml")
# A study is named after these as they are typed, and the file should suit other data too.
_STAY_TYPED = ("experiment", "data", "fold", "init_from", "seen_by", "same_groups", "hydra")


def tuned_config(composer: Composer, overrides: Sequence[str], folder: Path) -> tuple[str, list[str]]:
    """The text of the file in a search's folder, and the arguments with which `asc train` takes it."""
    config = composer.compose(overrides)
    own_folders = list(config.hydra.searchpath)
    groups, values = config_groups(), OmegaConf.create()
    added: list[Any] = []
    replaced: list[Any] = []
    arguments = []
    for item, override in zip(overrides, parse(overrides), strict=True):
        key = key_of(item)
        if key == "hydra.searchpath":
            continue
        if re.split(r"[./]", key)[0] in _STAY_TYPED or override.is_delete():  # a file cannot delete a setting
            arguments.append(item)
        elif key in groups or key in config.hydra.runtime.choices:
            if override.is_add():
                added.append({f"/{key}": override.value()})
            else:
                replaced.append({f"override /{key}": override.value()})
        else:
            key = re.sub(r"\.\d+(\..*)?$", "", key)  # a file sets a list as a whole
            OmegaConf.update(values, key, OmegaConf.select(config, key))
    text = "# @package _global_\n"
    if added or replaced:
        text += OmegaConf.to_yaml({"defaults": [*added, "_self_", *replaced]})
    if values:
        text += OmegaConf.to_yaml(values)
    if own_folders:  # --config-dir takes only one
        arguments.append(f"hydra.searchpath=[{','.join(map(quoted, [*own_folders, f'file://{folder}']))}]")
    else:
        arguments += ["--config-dir", shown(folder)]
    return text, [*arguments, "+tuned=best"]
