"""Hydra's command line: parsing it, composing configs from it, and putting its errors plainly."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import hydra
from hydra._internal.utils import get_args_parser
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
        parser = get_args_parser()
        flags = parser.parse_intermixed_args(arguments)
        self.config_name = config_name
        self.overrides = [_literal_path(override) for override in flags.overrides]
        if flags.config_dir:
            if not os.path.isdir(flags.config_dir):
                raise AscError(f"--config-dir {flags.config_dir} does not exist.")
            self.overrides.append(f"hydra.searchpath=[{quoted('file://' + os.path.abspath(flags.config_dir))}]")
        self.multirun: bool = flags.multirun
        GlobalHydra.instance().clear()
        if flags.cfg or flags.info or flags.hydra_help or flags.shell_completion:
            sys.argv[1:] = [_literal_path(argument) for argument in arguments]
            hydra.main("pkg://asc.conf", config_name, version_base="1.3")(lambda _: None)()
            sys.exit(0)
        if flags.config_name or flags.config_path:
            raise AscError("Add your own configs with --config-dir DIR, and choose them as in experiment=NAME.")
        self._check_syntax()
        hydra.initialize_config_module("asc.conf", job_name=config_name, version_base="1.3")
        self.loader = GlobalHydra.instance().config_loader()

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
