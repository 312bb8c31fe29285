"""Audio without labels, for a student's teachers to judge, and which students must not hear it."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from asc.audio.decoder import SUFFIXES
from asc.audio.search import find_audio
from asc.data.corpora.base import Corpus, require_folder
from asc.data.index import CorpusIndex, index_corpus
from asc.data.manifest import Clip
from asc.data.ranges import split_range
from asc.data.stems import stems
from asc.errors import AscError
from asc.files import file_checksum, fingerprint

TEST_SPLIT = -1
_MOST_WORDS = 8  # of a group's name


class Unlabelled(Corpus):
    """The audio files anywhere under a folder."""

    root: Path

    def recordings(self, problems: list[str]) -> list[Clip]:
        """One for each file."""
        require_folder(self.root, "data.unlabelled")
        if not (paths := find_audio(self.root)):
            raise AscError(f"data.unlabelled={self.root} holds no audio files.")
        return [Clip(path.relative_to(self.root).as_posix(), "", "", path=str(path)) for path in paths]


def unlabelled_fingerprint(folder: Path) -> str:
    """Of the files' names and contents, wherever the folder lies."""
    recordings = Unlabelled(name="unlabelled", root=folder).recordings([])
    return fingerprint([(one.filename, file_checksum(Path(one.path))) for one in recordings])


def index_unlabelled(folder: Path, like: CorpusIndex) -> CorpusIndex:
    """The folder's recordings, cut into clips as a corpus's are."""
    seconds, channels = like.clip_seconds, like.corpus.pick_channels
    return index_corpus(Unlabelled(name="unlabelled", root=folder, clip_seconds=seconds, pick_channels=channels))


def folds_of(unlabelled: Sequence[Clip], corpus: Sequence[Clip], group_by: str) -> dict[str, frozenset[int]]:
    """For each unlabelled file, by its path, the folds that it may share audio or a group with, or `TEST_SPLIT`.

    One sign is enough, since a wrong suspicion only costs some audio: the same file or samples, the same name or stem
    of a name, a match of the pattern `group_by`, or a group's name among the words of the file's path.
    """
    clips, own = [*corpus, *unlabelled], len(corpus)
    names, labels = [split_range(clip.filename)[0] for clip in clips], [clip.label for clip in clips]
    # Which part of a name is its stem depends on the names around it, so they are read both together and apart.
    together, apart = stems(names, labels), stems(names[:own], labels[:own]) + stems(names[own:], labels[own:])
    stems_of = [[_words(stem) for stem in both if "/" not in stem] for both in zip(together, apart, strict=True)]

    known: dict[object, set[int]] = defaultdict(set)
    by_stem = defaultdict(set)
    for clip, name, own_stems in zip(corpus, names, stems_of, strict=False):
        fold = TEST_SPLIT if clip.fold is None else clip.fold
        for sign in (*_identities(clip, name), _words(posixpath.basename(clip.group))):
            known[sign].add(fold)
        for stem in own_stems:
            by_stem[stem].add(fold)
    for stem, folds in by_stem.items():
        if len(folds) == 1:  # one that the corpus itself has in several folds names no group
            known[stem] |= folds
    known.pop((), None)

    found: dict[str, frozenset[int]] = defaultdict(frozenset)
    for clip, name, own_stems in zip(unlabelled, names[own:], stems_of[own:], strict=True):
        root = Path(clip.path).parents[name.count("/")].name
        signs = [*_identities(clip, name), *own_stems, *_phrases(_words(f"{root}/{name}"))]
        with suppress(re.error, IndexError):  # `group_by` need not be a pattern
            if match := re.search(group_by, posixpath.basename(name)):
                signs.append(_words(match[1] or ""))
        found[clip.path] = found[clip.path].union(*(known.get(sign, ()) for sign in signs))
    return found


def _identities(clip: Clip, name: str) -> list[str]:
    """What a copy may share with it. One in another format keeps only the name."""
    return [os.path.realpath(clip.path), clip.digest, f"named {_words(posixpath.basename(name))}"]


def _words(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.casefold())
    return tuple(re.findall(r"[^\W_]+", str(path.with_suffix("") if path.suffix in SUFFIXES else path)))


def _phrases(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for first in range(len(words)):
        for end in range(first + 1, min(first + _MOST_WORDS, len(words)) + 1):
            yield words[first:end]
