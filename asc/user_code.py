"""A checksum of the user's own code behind a `_target_`, so that old weights never run through new code.

It covers the definitions that the target refers to, directly or not, in the user's own modules. Comments, docstrings,
formatting and unrelated definitions do not count.
"""

import ast
import inspect
import logging
import sys
import sysconfig
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from asc.components import targets_in
from asc.errors import AscError
from asc.files import fingerprint

logger = logging.getLogger(__name__)

_LIBRARIES = ("asc", "torch", "torchaudio", "torchvision", "torchmetrics", "pytorch_lightning", "timm", "transformers")
_WHOLE_MODULE = "*"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def code_checksums(settings: Any) -> dict[str, str]:
    """By target, for each `_target_` at any depth of the settings that is not part of asc or its libraries."""
    targets = sorted(target for target in set(targets_in(settings)) if target.partition(".")[0] not in _LIBRARIES)
    return {target: _checksum(target) for target in targets}


def _checksum(target: str) -> str:
    parts = target.replace(":", ".").split(".")
    for depth in range(len(parts) - 1, 0, -1):
        module = ".".join(parts[:depth])
        if _source_file(module):
            return fingerprint(sorted(_reachable(module, parts[depth])))
    return _checksum_in_notebook(parts)


def _checksum_in_notebook(parts: list[str]) -> str:
    """A notebook has no file, but keeps the source of its functions."""
    target = getattr(sys.modules.get(parts[0]), parts[-1], None)
    functions = vars(target).values() if inspect.isclass(target) else [target]
    try:
        return fingerprint([inspect.getsource(one) for one in functions if inspect.isfunction(one)])
    except OSError:
        return ""


def _reachable(first_module: str, first_name: str) -> set[str]:
    """The statements that a name depends on."""
    package = first_module.partition(".")[0]
    found: set[str] = set()
    pending, seen = [(first_module, first_name)], set()
    while pending:
        module, name = item = pending.pop()
        path = _source_file(module) if _is_users(module, package) else None
        if item in seen or path is None:
            continue
        seen.add(item)
        definitions = 0  # of this name so far: their order matters
        for statement in _statements(path, _running_source(module, path)):
            defined = _defined_names(statement)
            if defined and name not in defined and name != _WHOLE_MODULE:
                continue
            definitions += name in defined
            is_import = isinstance(statement, ast.Import | ast.ImportFrom)
            for node in ast.walk(statement):
                if isinstance(node, ast.Name):
                    pending.append((module, _WHOLE_MODULE if node.id == "globals" else node.id))
                elif isinstance(node, ast.Import | ast.ImportFrom):
                    for bound, source, imported in _imports(node, module, path):
                        if not is_import or name in (bound, _WHOLE_MODULE) or bound == _WHOLE_MODULE:
                            found.add(f"{bound} = {source}.{imported}")
                            pending += [(source, imported), (f"{source}.{imported}", _WHOLE_MODULE)]
            if not is_import:
                found.add(repr([definitions if name in defined else 0, _plain(statement)]))
    return found


def _is_users(module: str, package: str) -> bool:
    """The target's own package, and any other that is not an installed library."""
    top = module.partition(".")[0]
    if top == package:
        return True
    if top in _LIBRARIES or top in sys.stdlib_module_names:
        return False
    path = _source_file(top)
    installed = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    return path is None or not ("site-packages" in path.parts or any(map(path.is_relative_to, installed)))


def _source_file(module: str) -> Path | None:
    try:
        origin = getattr(sys.modules.get(module), "__file__", None) or getattr(find_spec(module), "origin", None)
    except (ImportError, ValueError, AttributeError):
        return None
    return Path(origin) if origin and origin.endswith(".py") and Path(origin).is_file() else None


def _running_source(module: str, path: Path) -> bytes:
    """The file as it was when asc first saw the module imported. Python runs that code until a reload."""
    source, spec = path.read_bytes(), getattr(sys.modules.get(module), "__spec__", None)
    if spec is None:
        return source
    running = vars(spec).setdefault("asc_source", source)  # a reload makes a new spec
    if running != source and vars(spec).get("asc_noticed") != source:
        vars(spec)["asc_noticed"] = source
        logger.warning(f"{path} has changed since it was imported. The old code runs until you reload it or restart.")
    return running


@lru_cache(maxsize=64)
def _statements(path: Path, source: bytes) -> list[ast.stmt]:
    try:
        body = ast.parse(source, path).body
    except SyntaxError as error:
        raise AscError(f"{path} is not valid Python: {error}") from error
    return [one for one in body if not _is_docstring(one) and not _is_for_show(one)]


def _defined_names(statement: ast.stmt) -> set[str]:
    """Empty for a statement that may affect anything, which then always counts."""
    if isinstance(statement, _Definition):
        # A decorator may enter it into a registry, from which anything can take it.
        return set() if statement.decorator_list else {statement.name}
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
    return set()


def _imports(node: ast.Import | ast.ImportFrom, module: str, path: Path) -> Iterator[tuple[str, str, str]]:
    """The name that each import binds, the module that it comes from, and its name there."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.asname or alias.name.partition(".")[0], alias.name, _WHOLE_MODULE
        else:
            package = module if path.name == "__init__.py" else module.rpartition(".")[0]
            source = resolve_name("." * node.level + (node.module or ""), package) if package else node.module
            yield alias.asname or alias.name, source or "", alias.name


def _plain(node: Any) -> Any:
    """Unlike `ast.dump`, the same on every version of Python: empty fields are left out."""
    if isinstance(node, list):
        return [_plain(one) for one in node if not _is_docstring(one)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _plain(value) for name, value in ast.iter_fields(node) if value is not None and value != []}
    return type(node).__name__, sorted(fields.items())


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_for_show(statement: ast.stmt) -> bool:
    return ast.unparse(statement).startswith(("if __name__ == '__main__'", "print(", "assert "))
