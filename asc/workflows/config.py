"""Composing settings with Hydra, and putting its errors plainly."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from asc.components import explain
from asc.errors import AscError, suggest
from asc.study.settings import PATH_SETTINGS, READING_SETTINGS, WEIGHT_SETTINGS, flatten

Settings = TypeVar("Settings", bound=BaseModel)
Overrides = Mapping[str, Any] | Sequence[str]
"""Settings by name, as in `{"trainer.max_epochs": 5}`, or as they are typed, as in `["channels=1,2"]`."""

_PATHS = ("study", "model", "out", *WEIGHT_SETTINGS, *PATH_SETTINGS)
_TEXTS = ("data.group_by", "data.columns.")  # a regular expression, or a header such as Begin Time (s)
_READABLE = re.compile(r"""[\w,]*|'.*'|".*\"""", re.ASCII)


@contextmanager
def configs() -> Iterator[Any]:
    """Hydra, set to asc's configs. Whatever state the caller's own Hydra had comes back afterwards."""
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_module("asc.conf", job_name="asc", version_base="1.3"):
            yield GlobalHydra.instance().hydra
    finally:
        GlobalHydra.instance().hydra = callers


def config_options(group: str, config_dir: str | os.PathLike[str] | None = None) -> list[str]:
    """The choices of a config group, such as `data`."""
    own = [path.stem for path in Path(config_dir, group).glob("*.yaml")] if config_dir else []
    with configs() as instance:
        return instance.config_loader.get_group_options(group) + own


class Composer:
    """One of the configs in conf/, with overrides as a user types them.

    Args:
        config_name: "train", "ensemble", "evaluate" or "distill".
        config_dir: A folder of the user's own configs.

    Attributes:
        overrides: With paths made absolute, and text quoted for Hydra.
    """

    def __init__(
        self, config_name: str, overrides: Sequence[str] = (), config_dir: str | os.PathLike[str] | None = None
    ) -> None:
        self.config_name = config_name
        self.overrides = [_literal_path(override) for override in overrides]
        if config_dir:
            if not os.path.isdir(config_dir):
                raise AscError(f"--config-dir {config_dir} does not exist.")
            self.overrides.append(f"hydra.searchpath=[{quoted('file://' + os.path.abspath(config_dir))}]")
        parse(self.overrides)

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """The config with exactly these overrides, and Hydra's own section."""
        try:
            with configs():
                return hydra.compose(self.config_name, list(overrides), return_hydra_config=True)
        except (HydraException, OmegaConfBaseException) as error:
            raise AscError(self._plainly(error, overrides)) from error

    def settings(self, model: type[Settings], overrides: Sequence[str]) -> Settings:
        """The same, checked by a pydantic model."""
        return checked(model, plain(self.compose(overrides)))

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
        if setting == "encoder":
            return " It is for experiment=probe."
        with configs() as instance:
            groups = instance.config_loader.list_groups("")
        choices = [item for item in overrides if key_of(item) in set(groups) - {setting} and "," not in item]
        known = [*groups, *flatten(plain(self.compose(choices)))]
        if setting.startswith(READING_SETTINGS) and "data=custom" not in overrides:
            return " Name the corpus too, as in data=custom."
        if setting in known:
            return " Another of these settings has removed it."
        nested = [name for name in known if name.endswith(f".{setting}")]
        return f" Did you mean {nested[0]}?" if nested else suggest(setting, known)


def parse(overrides: Sequence[str]) -> list[Override]:
    """In Hydra's grammar. A mistake is named, with the quoted form to type."""
    parsed = []
    with configs() as instance:
        for override in overrides:
            try:
                parsed += OverridesParser.create(instance.config_loader).parse_overrides([override])
            except OverrideParseException as error:
                key, equals, value = override.partition("=")
                advice = f'Quote the value: "{key}={quoted(value)}"' if equals else "Settings are typed as NAME=VALUE."
                raise AscError(f"Hydra cannot read {override}. {advice}") from error
    return parsed


def as_override(name: str, *values: Any) -> str:
    """Python values as Hydra's command line has them. Several make a sweep."""

    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ",".join(f"{key}:{text(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list | tuple):
            return "[" + ",".join(map(text, value)) + "]"
        if isinstance(value, str | os.PathLike):
            word = os.fspath(value)
            return word if re.fullmatch(r"[A-Za-z][\w.-]*", word, re.ASCII) else quoted(word)
        return "null" if value is None else str(value)

    if not values:
        raise AscError(f"{name} needs at least one value.")
    return f"{name}={','.join(map(text, values))}"


def as_typed(overrides: Overrides) -> list[str]:
    """As they would be on the command line."""
    if isinstance(overrides, Mapping):
        return [as_override(name, value) for name, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides)


def data_settings(data: str | os.PathLike[str], config_dir: str | os.PathLike[str] | None) -> list[str]:
    """The overrides for a corpus's name, a folder with one sub-folder per class, or a list."""
    path = Path(data).expanduser()
    if isinstance(data, str) and data in config_options("data", config_dir):
        return [f"data={data}"]
    if not path.exists():
        raise AscError(f"{path} is neither a folder nor a list, nor one of {', '.join(config_options('data'))}.")
    return ["data=custom", as_override("data.root" if path.is_dir() else "data.manifest", path)]


def checked(model: type[Settings], values: dict[str, Any], prefix: str = "") -> Settings:
    """The values as a pydantic model. `prefix` is their place in the settings, for messages."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise AscError(explain(error, prefix)) from error


def plain(config: DictConfig) -> dict[str, Any]:
    """Resolved, as dicts and lists, without Hydra's own section."""
    with _naming_bad_values():
        values = {str(key): config[key] for key in config if key != "hydra"}
        return {
            key: OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
            for key, value in values.items()
        }


def key_of(override: str) -> str:
    """The setting that an override names."""
    return override.partition("=")[0].lstrip("+~")


def quoted(text: str) -> str:
    """A value that Hydra takes literally."""
    return text if re.fullmatch(r"/[\w/.+-]*", text, re.ASCII) else QuotedString(text, Quote.single).with_quotes()


def _literal_path(override: str) -> str:
    """Quote text and paths, made absolute: Hydra's grammar refuses accents and brackets, and splits at commas."""
    key, equals, value = override.partition("=")
    if key.startswith(_TEXTS) and not _READABLE.fullmatch(value):
        return f"{key}={quoted(value)}"
    is_path = key.lstrip("+") in _PATHS
    if kind := re.fullmatch(r"\+*features\.encoders\.\w+\.(weights|model)", key):  # a model may be a name on the hub
        is_path = kind[1] == "weights" or os.path.isdir(os.path.expanduser(value))
    if not is_path or not equals or value == "null" or "${" in value:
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
    if key.lstrip("+") == "data.subset" and not os.path.exists(value):  # a sweep over lists
        return f"{key}=" + ",".join(path if path == "null" else absolute(path) for path in value.split(","))
    return f"{key}={absolute(value)}"


@contextmanager
def _naming_bad_values() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise AscError(f"The setting {error.full_key} has no value: {str(error).splitlines()[0]}") from error
