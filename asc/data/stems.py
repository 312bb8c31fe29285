"""What file names say about the recording that a file was cut from."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from asc.inference.clock import DATE

_SEPARATORS = re.compile(r"[\s_.,()\[\]-]+")
_DIGIT = re.compile(r"\d")
_NUMBERED_WORD = re.compile(r"(\D*)\d+")
_DATE = re.compile(DATE + r"(?=\D|$|(?:\d\d){2,3}(?!\d))")
_ESC_NAME = re.compile(r"\d-(\d{3,})-[a-z](-\d+)?")  # fold, source, take and class
_NUMBER_FIRST = re.compile(r"(\d+)[\s_.-]+([^\W\d_].*)")
# What marks a piece or a changed copy of a recording, wherever in the name it stands.
_PIECE_MARK = re.compile(
    r"""(?<![a-z])(?:chunk|part|piece|seg|segment|slice|split|start|end|ch|channel|tr|aug)[\s_-]?\d+(?:\.\d+)?
    | (?<![a-z\d])(?:\d+of\d+ | (?:\d+h)?(?:\d+m)?\d+(?:\.\d+)?(?:s|ms|sec))(?![a-z\d])
    | (?:[\s_-]+(?:mono|left|right|copy|orig|original|aug|augmented|noise|noisy|pitch|reverb|[a-z]))+$
    | \(\d+\)$""",
    re.VERBOSE,
)
_LETTERED_TAKE = re.compile(r"([^\W\d]+\d+)[a-z]")
# What recorders, phones, archives and people call any recording.
_ANY_RECORDING = {"aud", "audio", "clip", "file", "img", "inat", "memo", "mov", "new", "rec", "record", "recording"}
_ANY_RECORDING |= {"sample", "sound", "ste", "take", "tascam", "track", "vid", "video", "voice", "wav", "zoom"}
_NEARLY_ALL = 0.9


class _Name(NamedTuple):
    """A name around its first number: `park-lyon-1012-43196-a` in the class park is park, lyon, 1012 and the rest."""

    lead: tuple[str, ...]  # what only names the class
    words: tuple[str, ...]
    number: str
    rest: tuple[str, ...]


def stems(
    filenames: Sequence[str], labels: Sequence[str], by_day: bool = False, number_last: bool = False
) -> list[str]:
    """For each file, the part of its name that the other pieces of its recording share.

    Args:
        by_day: A name with a date gives what stands before the date, as a site or a recorder does. With this, or
            where nothing telling stands there, the date is added.
        number_last: Read `002_walk` as `walk_002`.
    """
    names = [_unmarked(PurePosixPath(filename).stem.casefold(), number_last) for filename in filenames]
    places = zip(*map(_tokens, names), strict=False)
    shared = {tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, places)}  # a project or recorder
    class_words = {label: shared | set(_tokens(label.casefold())) for label in set(labels)}
    found = _stems(names, labels, class_words, by_day)
    # Words that cover a whole class (dog/bark_01, cat/meow_01) are another name for the class.
    sizes, renamed = Counter(labels), False
    for (label, stem), count in Counter(zip(labels, found, strict=True)).items():
        if count > 1 and count >= _NEARLY_ALL * sizes[label]:
            class_words[label] |= {word for word in _tokens(stem) if not _DIGIT.search(word) or len(word) <= 2}
            renamed = True
    return _stems(names, labels, class_words, by_day) if renamed else found


def _unmarked(name: str, number_last: bool) -> str:
    if _ESC_NAME.fullmatch(name):
        return name
    name = _PIECE_MARK.sub("", name).strip(" _-") or name
    if take := _LETTERED_TAKE.fullmatch(name):
        return take[1]
    if number_last and (parts := _NUMBER_FIRST.fullmatch(name)):
        return f"{parts[2]}_{parts[1]}"
    return name


def _stems(names: Sequence[str], labels: Sequence[str], class_words: dict[str, set[str]], by_day: bool) -> list[str]:
    parsed = [_parse(name, class_words[label]) for name, label in zip(names, labels, strict=True)]
    families = defaultdict(list)
    for name in parsed:
        if name.rest and name.number.isdecimal():
            families[name.lead, name.words].append(name)
    counting = {key for key, family in families.items() if _numbers_count_pieces(family)}

    found = []
    for text, name, label in zip(names, parsed, labels, strict=True):
        if date := _DATE.search(text):
            before = _tokens(text[: date.start()])
            tells = not by_day and set(before) - class_words[label] - _ANY_RECORDING
            words = [token for token in before if not token.isdecimal()]
            found.append("_".join(before if tells else [*words, "".join(date.groups())]))
        elif source := _ESC_NAME.fullmatch(text):
            found.append(source[1])
        elif name.rest and name.number.isdecimal() and (name.lead, name.words) in counting:
            found.append("_".join([*name.lead, *name.words]) or f"{label}_")
        else:
            found.append("_".join(_stem(name)) or f"{label}/{text}")  # only its own copies share this
    return found


def _tokens(text: str) -> list[str]:
    return [token for token in _SEPARATORS.split(text) if token]


def _parse(text: str, class_words: set[str]) -> _Name:
    tokens = _tokens(text)
    lead = next((place for place, token in enumerate(tokens) if token not in class_words), len(tokens))
    first = next((place for place in range(lead, len(tokens)) if _DIGIT.search(tokens[place])), len(tokens))
    number = tokens[first] if first < len(tokens) else ""
    words = tokens[lead:first]
    numbered = _NUMBERED_WORD.fullmatch(number)
    if numbered and not words and numbered[1] in class_words:  # park12 is park_12
        return _Name((*tokens[:lead], numbered[1]), (), number.removeprefix(numbered[1]), tuple(tokens[first + 1 :]))
    return _Name(tuple(tokens[:lead]), tuple(words), number, tuple(tokens[first + 1 :]))


def _numbers_count_pieces(family: Sequence[_Name]) -> bool:
    """Whether the first number of names with the same words tells pieces apart (walk_0_10), not recordings."""
    lengths = Counter(int(name.rest[0]) - int(name.number) for name in family if name.rest[0].isdecimal())
    length, count = lengths.most_common(1)[0] if lengths else (0, 0)
    if length > 0 and count > max(len(family) / 2, 1):
        return True
    all_differ = len({name.number for name in family}) == len(family)
    return all_differ and not _ANY_RECORDING.issuperset(family[0].words)


def _stem(name: _Name) -> list[str]:
    if name.rest:  # rec17_003, a001_0_10
        return [*name.lead, *name.words, name.number]
    numbered = _NUMBERED_WORD.fullmatch(name.number)
    if name.number and not numbered:  # a hash, say
        return [*name.lead, *name.words, name.number]
    glued = [numbered[1]] if numbered and numbered[1] else []
    if not _ANY_RECORDING.issuperset([*name.words, *(word for word in glued if len(word) > 2)]):
        return [*name.lead, *name.words, *glued]  # monday_003, monday003, monday
    return [*name.lead, *name.words, name.number] if glued else []  # rec17 belongs with rec17_003; clip_5 with nothing
