"""The command lines of the verbs that take settings."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from asc.errors import AscError


def parse_settings(verb: str, arguments: Sequence[str]) -> argparse.Namespace:
    """Hydra's usual flags, and `overrides`. Hydra's own parser cannot be built on Python 3.14."""
    parser = argparse.ArgumentParser(f"asc {verb}", usage=f"asc {verb} [SETTING=VALUE ...]; see --help", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--run", "-r", action="store_false", dest="multirun")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--package", "-p")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=topics)
    if verb == "distill":
        parser.add_argument("--trust", action="store_true")
    flags = parser.parse_intermixed_args(arguments)
    if (flags.resolve or flags.package) and not flags.cfg:
        raise AscError("--resolve and --package go with --cfg job.")
    return flags


def show_if_asked(flags: argparse.Namespace, config_name: str, overrides: Sequence[str]) -> None:
    """For `--cfg` and `--info`: print, and exit."""
    from asc.workflows.config import Composer, configs

    if flags.cfg or flags.info:
        Composer(config_name).compose(overrides)  # so that a mistake is put plainly
        with configs() as hydra:
            if flags.cfg:
                hydra.show_cfg(config_name, list(overrides), flags.cfg, flags.package, flags.resolve)
            else:
                hydra.show_info(flags.info, config_name, list(overrides))
        sys.exit(0)


def study_folder(argument: str) -> Path:
    """An argparse type, for verbs whose only setting is `study=DIR`."""
    if not argument.startswith("study="):
        raise AscError(f"{argument} is not understood: the only setting here is study=DIR.")
    return Path(argument.removeprefix("study=")).expanduser()
