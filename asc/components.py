"""Building the parts that settings name by `_target_`."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from asc.errors import AscError

Spec = dict[str, Any]
"""`_target_`, the import path of a class or function, and its arguments."""


def build(setting: str, spec: Mapping[str, Any], *args: Any, **offered: Any) -> Any:
    """Call a spec's target with its arguments, and with those of `offered` that it has a parameter for."""
    arguments = dict(spec)
    name = arguments.pop("_target_", "")
    target = resolve(setting, name)
    parameters = inspect.signature(target).parameters
    try:
        return target(*args, **{key: offered[key] for key in offered if key in parameters} | arguments)
    except ValidationError as error:
        raise AscError(explain(error, f"{setting}.")) from error
    except (TypeError, ValueError) as error:
        raise AscError(f"The {setting} settings do not suit {name}: {error}") from error


def resolve(setting: str, name: str) -> Any:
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
