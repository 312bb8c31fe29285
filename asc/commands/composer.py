"""Hydra's command line: parsing it, composing configs from it, and putting its errors plainly."""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from asc.components import explain
from asc.errors import AscError, suggest
from asc.study.settings import PATH_SETTINGS, READING_SETTINGS, flatten

Settings = TypeVar("Settings", bound=BaseModel)

_PATHS = ("study", "out", "module.weights", *PATH_SETTINGS)
_TEXTS = ("data.group_by", "data.columns.")  # a regular expression, or a header such as Begin Time (s)
_READABLE = re.compile(r"""[\w,]*|'.*'|".*\"""", re.ASCII)


class Composer:
    def __init__(self, config_name: str, arguments: Sequence[str]) -> None:
        parser = _hydra_flags()
        flags = parser.parse_intermixed_args(arguments)
        self.config_name = config_name
        self.overrides = [_literal_path(override) for override in flags.overrides]
        if flags.config_dir:
            if not os.path.isdir(flags.config_dir):
                raise AscError(f"--config-dir {flags.config_dir} does not exist.")
            self.overrides.append(f"hydra.searchpath=[{quoted('file://' + os.path.abspath(flags.config_dir))}]")
        self.multirun: bool = flags.multirun
        GlobalHydra.instance().clear()
        if flags.config_name:
            raise AscError("Add your own configs with --config-dir DIR, and choose them as in experiment=NAME.")
        self._check_syntax()
        hydra.initialize_config_module("asc.conf", job_name=config_name, version_base="1.3")
        self.loader = GlobalHydra.instance().config_loader()
        if flags.cfg or flags.info or flags.hydra_help:
            self._show(flags, parser)
            sys.exit(0)
        if flags.resolve or flags.package:
            raise AscError("--resolve and --package go with --cfg job.")

    def _show(self, flags: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
        self.compose(self.overrides)  # a mistake is put plainly
        instance = GlobalHydra.instance().hydra
        assert instance is not None
        if flags.cfg:
            instance.show_cfg(self.config_name, self.overrides, flags.cfg, flags.package, flags.resolve)
        elif flags.info:
            instance.show_info(flags.info, self.config_name, self.overrides)
        else:
            instance.hydra_help(self.config_name, parser, flags)

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        try:
            return self.loader.load_configuration(self.config_name, list(overrides), mode)
        except (HydraException, OmegaConfBaseException) as error:
            raise AscError(self._plainly(error, overrides)) from error

    def settings(self, model: type[Settings], overrides: Sequence[str]) -> Settings:
        return checked(model, self.compose(overrides))

    def _check_syntax(self) -> None:
        for override in self.overrides:
            try:
                OverridesParser.create().parse_overrides([override])
            except OverrideParseException as error:
                key, equals, value = override.partition("=")
                advice = f'Quote the value: "{key}={quoted(value)}"' if equals else "Settings are typed as NAME=VALUE."
                raise AscError(f"Hydra cannot read {override}. {advice}") from error

    def _plainly(self, error: Exception, overrides: Sequence[str]) -> str:
        message = str(error)
        if isinstance(error, MissingConfigException) and error.options:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            return (
                f"{group}={name} does not exist.{suggest(name, error.options)} Choose from {', '.join(error.options)}."
            )
        if unknown := re.match(r"Could not override '([^']+)'", message):
            return f"There is no setting called {unknown[1]}.{self._advice(unknown[1], overrides)}"
        if swept := re.match(r"Ambiguous value for argument '(.+)'", message):
            return f"{swept[1]} is a sweep, which only `asc.train -m` runs."
        return " ".join(filter(None, [message.partition("\n\n")[0], str(error.__cause__ or "").partition("\n")[0]]))

    def _advice(self, setting: str, overrides: Sequence[str]) -> str:
        groups = self.loader.list_groups("")
        choices = [override for override in overrides if key_of(override) in groups and "," not in override]
        known = [*groups, *flatten(plain(self.compose(choices)))]
        if setting.startswith(READING_SETTINGS) and "data=custom" not in overrides:
            return " Name the corpus too, as in data=custom."
        if setting in known:
            return " Another of these settings has removed it."
        nested = [name for name in known if name.endswith(f".{setting}")]
        return f" Did you mean {nested[0]}?" if nested else suggest(setting, known)


def _hydra_flags() -> argparse.ArgumentParser:
    """Hydra's own parser cannot be built on Python 3.14."""
    parser = argparse.ArgumentParser("asc", usage="asc VERB [-m] [SETTING=VALUE ...]", add_help=False)
    parser.add_argument("overrides", nargs="*", help="settings, as NAME=VALUE")
    parser.add_argument("--multirun", "-m", action="store_true", help="run a sweep")
    parser.add_argument("--run", "-r", action="store_false", dest="multirun", help="run one job (the default)")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="print the settings")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: fill in interpolations")
    parser.add_argument("--package", "-p", help="with --cfg: print only this section")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=topics, help="print how they are composed")
    parser.add_argument("--config-dir", "-cd", help="add your own configs")
    parser.add_argument("--config-name", "-cn", "--config-path", "-cp", help="not supported")
    parser.add_argument("--hydra-help", action="store_true", help="print this help")
    return parser


def checked(model: type[Settings], config: DictConfig) -> Settings:
    return checked_values(model, plain(config))


def checked_values(model: type[Settings], values: dict[str, Any], prefix: str = "") -> Settings:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise AscError(explain(error, prefix)) from error


def plain(config: DictConfig) -> dict[str, Any]:
    with _naming_bad_values():
        values = {str(key): config[key] for key in config if key != "hydra"}
        return {
            key: OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
            for key, value in values.items()
        }


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(text: str) -> str:
    """A value that Hydra takes literally."""
    return text if re.fullmatch(r"/[\w/.+-]*", text, re.ASCII) else QuotedString(text, Quote.single).with_quotes()


def _literal_path(override: str) -> str:
    """Quote text and paths, made absolute: Hydra's grammar refuses accents and brackets, and splits at commas."""
    key, equals, value = override.partition("=")
    if key.startswith(_TEXTS) and not _READABLE.fullmatch(value):
        return f"{key}={quoted(value)}"
    if key.lstrip("+") not in _PATHS or not equals or value == "null" or "${" in value:
        return override
    if not value:
        raise AscError(f"{key}= needs a path.")
    if value[0] + value[-1] in ("''", '""'):
        value = value[1:-1]

    def absolute(path: str) -> str:
        return quoted(os.path.abspath(os.path.expanduser(path)))

    if key == "study" and value[0] + value[-1] == "[]":
        paths = re.findall(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))""", value[1:-1])
        return f"{key}=[" + ",".join(absolute("".join(path).strip()) for path in paths) + "]"
    return f"{key}={absolute(value)}"


@contextmanager
def _naming_bad_values() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise AscError(f"The setting {error.full_key} has no value: {str(error).splitlines()[0]}") from error
