"""Which recordings belong together, and so have to stay on one side of every split."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asc.data.checks import located
from asc.data.lists import SPLIT_WORD, bare_name
from asc.data.manifest import Clip
from asc.data.stems import stems
from asc.errors import AscError, some_of

# The coarsest first. Each also counts with "id" or "name" after it.
_COLUMNS = ["location", "site", "place", "station", "deployment", "identifier", "session", "recording"]
_COLUMNS += ["srcfile", "sourcefile", "fsid", "video", "ytid"]

Keys = list[str]
"""One for each recording. Recordings with the same key belong together; an empty key says nothing."""


class Grouping(NamedTuple):
    """How the groups came about."""

    source: str = ""  # as in "by the column site"; empty where the corpus brings its own
    inferred: bool = False  # nobody declared them, so a user's own folds may cross them


BY_FILE = Grouping("file", inferred=True)


def group_by_rule(recordings: Sequence[Clip], rule: str, problems: list[str]) -> Grouping:
    """Set each recording's group as `data.group_by` says: file, folder, a column, or a regular expression."""
    if rule == "file":
        _set_groups(recordings, [recording.filename for recording in recordings])
        return BY_FILE
    columns = sorted({column for recording in recordings for column in recording.details})
    if rule == "folder":
        source, keys = "folder", [posixpath.dirname(recording.filename) or "." for recording in recordings]
    elif column := next((column for column in columns if bare_name(column) == bare_name(rule)), None):
        source, keys = f"the column {column}", _column_keys(recordings, column)
    else:
        pattern = _pattern(rule, columns)
        matches = [pattern.search(posixpath.basename(recording.filename)) for recording in recordings]
        source, keys = f"the pattern {rule}", [(match[1] or "") if match else "" for match in matches]
    for recording, key in zip(recordings, keys, strict=True):
        recording.group = key or recording.filename
        if not key:
            problems.append(located(recording, f"{source.capitalize()} gives no group for {recording.filename}."))
    return Grouping(source)


def infer_groups(recordings: Sequence[Clip], folds: int) -> Grouping:
    """Set each recording's group from its columns, folders and name, as coarsely as leaves enough for the folds."""
    files = [recording.filename for recording in recordings]
    groups = files
    sources: list[str] = []
    too_coarse: list[tuple[str, Keys]] = []
    explained = [False] * len(recordings)

    def take(source: str, *alternatives: Keys) -> None:
        nonlocal groups, explained
        telling = [keys for keys in alternatives if _joins_files(recordings, keys)]
        for keys in _coarsest_first(recordings, telling):
            joined = _joined(groups, keys)
            # Two kinds of group that cut across each other can chain nearly everything into one.
            chained = bool(sources) and _largest(joined) > max(_largest(groups), len(recordings) / 2)
            if _are_enough(recordings, joined, folds) and not chained:
                groups, explained = joined, [known or bool(key) for known, key in zip(explained, keys, strict=True)]
                sources.append(source)
                return
        if telling:
            too_coarse.append((source, _joined(files, telling[-1])))

    columns = list(_grouping_columns(recordings))
    for column in columns:
        take(f"the column {column}", _column_keys(recordings, column))
    take("sub-folder", _folder_keys(recordings))
    if not all(explained):
        labels = [recording.label for recording in recordings]
        by_name = [stems(files, labels, by_day) for by_day in (False, True)]
        take(
            "file name", *(["" if known else key for known, key in zip(explained, one, strict=True)] for one in by_name)
        )

    if not sources and too_coarse:
        source, groups = too_coarse[-1]
        sources.append(source)
        if all(recording.fold is None for recording in recordings):
            raise AscError(_too_few_groups(source, groups, folds))
    elif not sources and columns:  # every file has a value of its own
        sources, groups = [f"the column {columns[0]}"], _joined(files, _column_keys(recordings, columns[0]))
    _set_groups(recordings, groups)
    return Grouping(" and ".join(sources), inferred=True) if sources else BY_FILE


def _set_groups(recordings: Sequence[Clip], groups: Keys) -> None:
    for recording, group in zip(recordings, groups, strict=True):
        recording.group = group


def _pattern(rule: str, columns: Sequence[str]) -> re.Pattern[str]:
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise AscError(f"data.group_by={rule} is not a valid regular expression: {error}.") from error
    if not pattern.groups:
        choices = ", ".join(["auto", "file", "folder", *columns])
        raise AscError(f"data.group_by={rule} is neither one of {choices}, nor a regular expression with a (group).")
    return pattern


def _grouping_columns(recordings: Sequence[Clip]) -> Iterator[str]:
    present = sorted({column for recording in recordings for column in recording.details})
    for name in _COLUMNS:
        yield from (column for column in present if bare_name(column) in (name, f"{name}id", f"{name}name"))


def _column_keys(recordings: Sequence[Clip], column: str) -> Keys:
    return [recording.details.get(column, "").casefold() for recording in recordings]


def _folder_keys(recordings: Sequence[Clip]) -> Keys:
    """The outermost folder that is not shared by all, and names neither the class nor a split."""
    folders = [recording.filename.split("/")[:-1] for recording in recordings]
    keys = [""] * len(recordings)
    for depth in range(max(map(len, folders), default=0)):
        names = [parts[depth] if depth < len(parts) else "" for parts in folders]
        pairs = set(zip(names, (recording.label for recording in recordings), strict=True))
        if len(pairs) > len({label for _, label in pairs}):  # some class lies in several
            telling = {
                (name, label)
                for name, label in pairs
                if not SPLIT_WORD.fullmatch(name) and bare_name(name) != bare_name(label)
            }
            for index, (name, recording) in enumerate(zip(names, recordings, strict=True)):
                if not keys[index] and (name, recording.label) in telling:
                    keys[index] = name.casefold()
    return keys


def _coarsest_first(recordings: Sequence[Clip], alternatives: Sequence[Keys]) -> Iterator[Keys]:
    """Each as it is, and then within each class: two classes may both have a site called north."""
    for keys in alternatives:
        yield keys
        yield [f"{recording.label}/{key}" if key else "" for recording, key in zip(recordings, keys, strict=True)]


def _joins_files(recordings: Sequence[Clip], keys: Keys) -> bool:
    """Whether two files of one class share a key."""
    first: dict[tuple[str, str], str] = {}
    return any(
        key and first.setdefault((recording.label, key), recording.filename) != recording.filename
        for recording, key in zip(recordings, keys, strict=True)
    )


def _joined(groups: Keys, keys: Keys) -> Keys:
    """The groups, merged wherever they share a key. Each is named after its first key in alphabetical order."""
    parents: dict[tuple[int, str], tuple[int, str]] = {}

    def root(node: tuple[int, str]) -> tuple[int, str]:
        while node in parents:
            parents[node] = parents.get(parents[node], parents[node])  # keeps the paths short
            node = parents[node]
        return node

    for group, key in zip(groups, keys, strict=True):
        if key:
            first, second = sorted([root((0, key)), root((1, group))])
            if first != second:
                parents[second] = first
    return [root((1, group))[1] for group in groups]


def _largest(groups: Keys) -> int:
    return max(Counter(groups).values())


def _are_enough(recordings: Sequence[Clip], groups: Keys, folds: int) -> bool:
    """A class can only be scored if it has two groups: one to learn from, and one to be scored on."""
    by_class = defaultdict(set)
    for recording, group in zip(recordings, groups, strict=True):
        if recording.split == "train":
            by_class[recording.label].add(group)
    lone = sum(len(found) == 1 for found in by_class.values())
    return len(set().union(*by_class.values())) >= folds and 2 * lone <= len(by_class)


def _too_few_groups(source: str, groups: Keys, folds: int) -> str:
    names = sorted(set(groups))
    return (
        f"By {source}, the recordings belong together as {some_of(names)}. That is too few for a fair score: "
        f"{folds} folds need {folds} groups, and two or more in most classes. Add recordings from other places, "
        "or lower data.folds. If the files are really independent, add data.group_by=file."
    )
