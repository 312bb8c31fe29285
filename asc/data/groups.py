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

# The coarsest first. Each also counts with "id", "name" or "code" after it.
_COLUMNS = ["location", "site", "place", "station", "sensorid", "deployment", "identifier", "session", "speaker"]
_COLUMNS += ["recording", "recid", "srcfile", "sourcefile", "sourceid", "originalfile", "parentfile"]
_COLUMNS += ["fsid", "freesoundid", "videoid", "youtubeid", "ytid"]
# Folders that sort by format, device or processing. One recording may lie in several.
_NOT_A_PLACE = re.compile(
    r"(wav|mp3|flac|ogg|m4a|audio|mono|stereo|left|right|zoom|phone|device|mic|batch|part|chunk"
    r"|raw|clean|orig|original|aug|augmented|noise|noisy|pitch|reverb|slow|fast)s?\d*"
)

Keys = list[str]
"""One for each recording. Recordings with the same key belong together; an empty key says nothing."""


class Grouping(NamedTuple):
    """How the groups came about."""

    source: str = ""  # as in "by the column site"; empty where the corpus brings its own
    inferred: bool = False  # nobody declared them, so a user's own folds may cross them
    doubt: str = ""  # what suggests other groups, which could not be kept together as well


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
    placed = [False] * len(recordings)

    def take(source: str, alternatives: Sequence[Keys]) -> None:
        nonlocal groups, placed
        telling = [keys for keys in alternatives if _joins_files(recordings, keys)]
        for keys in _coarsest_first(recordings, telling, folds):
            joined = _joined(groups, keys)
            if len(set(joined)) == len(set(groups)):
                return
            # Two kinds of group that cut across each other can chain nearly everything into one.
            chained = bool(sources) and _largest(joined) > max(_largest(groups), len(recordings) / 2)
            if _are_enough(recordings, joined, folds) and not chained:
                groups, placed = joined, [known or bool(key) for known, key in zip(placed, keys, strict=True)]
                sources.append(source)
                return
        if telling:
            too_coarse.append((source, _joined(files, telling[-1])))

    columns = list(_grouping_columns(recordings))
    for column in columns:
        take(f"the column {column}", [_column_keys(recordings, column)])
    take("sub-folder", [_folder_keys(recordings)])
    by_name, doubt = _name_keys(recordings), ""
    take("file name", [["" if known else key for known, key in zip(placed, keys, strict=True)] for keys in by_name])
    if sources and (stem := _split_stem(recordings, groups, by_name[0])):
        doubt = f"Files named like {stem} lie in several groups, which are by {' and '.join(sources)}."

    if not sources and too_coarse:
        source, groups = too_coarse[-1]
        sources.append(source)
        if all(recording.fold is None for recording in recordings):
            raise AscError(_too_few_groups(source, groups, folds))
    elif not sources and columns:  # every file has a value of its own
        sources, groups = [f"the column {columns[0]}"], _joined(files, _column_keys(recordings, columns[0]))
    _set_groups(recordings, groups)
    return Grouping(" and ".join(sources), True, doubt) if sources else BY_FILE


def _name_keys(recordings: Sequence[Clip]) -> list[Keys]:
    """Stems, and stems by day. A leading number counts pieces if the rest of the name goes better with the class."""
    files, labels = [one.filename for one in recordings], [one.label for one in recordings]

    def merit(keys: Keys) -> tuple[bool, float]:
        return _joins_files(recordings, keys), len(set(keys)) / len(set(zip(keys, labels, strict=True)))

    usual, turned = stems(files, labels), stems(files, labels, number_last=True)
    number_last = merit(turned) > merit(usual)
    return [turned if number_last else usual, stems(files, labels, by_day=True, number_last=number_last)]


def _split_stem(recordings: Sequence[Clip], groups: Keys, keys: Keys) -> str | None:
    """A stem of one class that lies in several groups. Bare numbers and dates recur at every site, and do not count."""
    first: dict[tuple[str, str], str] = {}
    for recording, group, key in zip(recordings, groups, keys, strict=True):
        if "/" not in key and not key[-8:].isdecimal() and first.setdefault((recording.label, key), group) != group:
            return key
    return None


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
        for column in present:
            is_named = bare_name(column) in (name, f"{name}id", f"{name}name", f"{name}code")
            if is_named and len(set(_column_keys(recordings, column))) > 1:
                yield column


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
            telling = {(name, label) for name, label in pairs if _may_be_a_place(name, label)}
            for index, (name, recording) in enumerate(zip(names, recordings, strict=True)):
                if not keys[index] and (name, recording.label) in telling:
                    keys[index] = name.casefold()
    return keys


def _may_be_a_place(folder: str, label: str) -> bool:
    name = bare_name(folder)
    return name != bare_name(label) and not SPLIT_WORD.fullmatch(folder) and not _NOT_A_PLACE.fullmatch(name)


def _coarsest_first(recordings: Sequence[Clip], alternatives: Sequence[Keys], folds: int) -> Iterator[Keys]:
    """Each as it is, and then within each class: two classes may both have a site called north."""
    for keys in alternatives:
        within = [f"{recording.label}/{key}" if key else "" for recording, key in zip(recordings, keys, strict=True)]
        if _largest(keys) <= max(_largest(within), 1.5 * len(keys) / folds):  # or it would fill more than its fold
            yield keys
        yield within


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
    return max(Counter(filter(None, groups)).values())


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
        f"{folds} folds need {folds} groups, and two or more in half the classes. Add recordings from other places, "
        "or lower data.folds. If the files are really independent, add data.group_by=file."
    )
