"""Building the parts that settings name by `_target_`."""

import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from asc.errors import AscError

Spec = dict[str, Any]
"""`_target_`, the import path of a class or function, and its arguments."""

Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """Checked settings. An unknown name is an error."""

    model_config = ConfigDict(extra="forbid")


def build(setting: str, spec: Mapping[str, Any], *args: Any, keywords: Any = None, **offered: Any) -> Any:
    """Call a spec's target with its arguments, and with those of `offered` that it has a parameter for.

    An argument that is a spec itself is built first, or with `_partial_: true` passed as a function. This is not
    Hydra's `instantiate`, since prediction does without Hydra.

    Args:
        setting: The spec's name in the settings, for messages.
        args: Positional arguments, such as an optimiser's weights.
        keywords: A dict of further arguments, which are passed as they are.
    """
    try:
        return _bound(setting, spec, offered)(*args, **(keywords or {}))
    except ValidationError as error:
        raise AscError(explain(error, f"{setting}.")) from error
    except (TypeError, ValueError, ImportError) as error:
        raise AscError(f"The {setting} settings do not suit {spec.get('_target_')}: {error}") from error


def targets_in(settings: Any) -> Iterator[str]:
    """Every `_target_` in nested dicts and lists."""
    if isinstance(settings, Mapping):
        if "_target_" in settings:
            yield str(settings["_target_"])
        settings = list(settings.values())
    if isinstance(settings, list):
        for value in settings:
            yield from targets_in(value)


def _bound(setting: str, spec: Mapping[str, Any], offered: Mapping[str, Any]) -> partial[Any]:
    if "_target_" not in spec:
        raise AscError(f"The setting {setting}._target_ is missing.")
    target = resolve(setting, spec["_target_"])
    parameters = inspect.signature(target).parameters
    arguments = {key: value for key, value in offered.items() if key in parameters}
    for key, value in spec.items():
        if key not in ("_target_", "_partial_"):
            arguments[key] = _nested(f"{setting}.{key}", value, offered)
    return partial(target, **arguments)


def _nested(setting: str, value: Any, offered: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_nested(setting, item, offered) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "_target_" not in value:
        return {key: _nested(f"{setting}.{key}", item, offered) for key, item in value.items()}
    return _bound(setting, value, offered) if value.get("_partial_") else build(setting, value, **offered)


def resolve(setting: str, name: str) -> Any:
    """The class or function at an import path."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise AscError(f"{setting}._target_={name} cannot be imported: {error}") from error


def explain(error: ValidationError, prefix: str = "") -> str:
    """One line for each setting that is wrong."""
    lines = []
    for problem in error.errors():
        setting = prefix + ".".join(str(part) for part in problem["loc"])
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            lines.append(f"There is no setting called {setting}.")
        elif problem["type"].startswith("missing"):
            lines.append(f"The setting {setting} is missing.")
        else:
            reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            lines.append(
                f"{setting}={problem['input']} is not valid: {reason}." if problem["loc"] else f"{reason.capitalize()}."
            )
    return "\n".join(lines)
