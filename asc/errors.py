"""The one exception that a user can cause."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec

MOST_PROBLEMS_SHOWN = 200


class AscError(Exception):
    """Says what is wrong, where, and what to do. Commands print it without a traceback."""


class StorageError(AscError):
    """The disk or the cache has failed. The settings are not at fault, so the same command can try again."""


def describe_error(error: Exception) -> str:
    """For a message. A full disk is named as such."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" while writing {error.filename}" if error.filename else ""
        return f"The disk is full{where} ({error.strerror}). Make room, and run the same command again."
    return str(error) if isinstance(error, AscError | OSError) else f"{type(error).__name__}: {error}"


def refuse_any(problems: Sequence[str], where: str) -> None:
    """Raise one error that lists all the problems, if there are any."""
    if len(problems) == 1:
        raise AscError(problems[0])
    if problems:
        lines = list(problems[:MOST_PROBLEMS_SHOWN])
        if len(problems) > len(lines):
            lines.append(f"... and {len(problems) - len(lines):,} more")
        raise AscError("\n  ".join([f"{len(problems):,} problems in {where}:", *lines]))


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise `AscError`, naming the extra to install, unless all `modules` are installed."""
    if not all(map(find_spec, modules)):
        raise AscError(f'{purpose} needs its extra: in the project\'s folder, pip install -e ".[{extra}]"')


def some_of(names: Iterable[object], most: int = 6, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + rest


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, with a leading space; or "" if none is close."""
    close = get_close_matches(typed, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
