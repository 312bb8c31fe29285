"""A fixed bank of excerpts and their mixtures, which the teachers judge and the student trains on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import xxhash

from asc.audio.variations import excerpt, mixed
from asc.audio.waveform import mixed_down
from asc.data.decoding import digested, read_clips
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip
from asc.errors import AscError
from asc.evaluation import Fold

MOST_MIXTURES = 20_000  # a large corpus has variety of its own
_PARTNERS = 32  # the clips that are in memory at a time


class Source(NamedTuple):
    """A clip of a corpus, or of the unlabelled audio."""

    origin: CorpusIndex
    number: int  # in `origin.clips`
    folds: frozenset[int]  # whose students must not hear it

    @property
    def clip(self) -> Clip:
        """Its place, label and digest."""
        return self.origin.clips[self.number]

    @property
    def sample_rate(self) -> int:
        """Its file's, in Hz."""
        return self.origin.files[self.clip.path].sample_rate


class Item(NamedTuple):
    """An excerpt of the first clip with `weight`, and one of the second with the rest."""

    first: Source
    second: Source
    weight: float
    places: tuple[float, float]  # from 0 to 1
    variation: int | None = None  # seeds a change of each excerpt's speed and frequency response

    @property
    def digest(self) -> str:
        """Its name in the cache."""
        recipe = f"{self.first.clip.digest} {self.second.clip.digest} {self.weight} {self.places} {self.variation}"
        return xxhash.xxh3_128_hexdigest(recipe.encode())


class Bank:
    """Excerpts of `seconds` that cover each clip, and `mixtures` more for each of those. Making it reads no audio.

    Two clips are mixed only if the same students may hear them, so the students of all folds share one bank. The files
    are taken in random order, and a clip's partner is drawn from a reservoir sample of the clips up to it. So each file
    is read once, and few clips are in memory. The same clips always give the same bank.
    """

    def __init__(self, sources: Sequence[Source], seconds: float, mixtures: int) -> None:
        self.seconds, self.items = seconds, list[Item]()
        self._in_turn: list[Source] = []
        random, plain = np.random.default_rng(0), round(sources[0].origin.clip_seconds / seconds)
        per_clip = plain + min(plain * mixtures, MOST_MIXTURES / len(sources))
        pools: dict[object, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
        for source in sources:
            pools[source.folds, bool(source.clip.label)][source.clip.path].append(source)
        for pool in pools.values():
            files, partners = list(pool.values()), list[Source]()
            clips = (one for file in random.permutation(len(files)) for one in sorted(files[file], key=_span))
            for count, source in enumerate(clips):
                self._in_turn.append(source)
                if count < _PARTNERS:
                    partners.append(source)
                elif (place := random.integers(count + 1)) < _PARTNERS:
                    partners[place] = source
                self.items += [Item(source, source, 1.0, ((part + 0.5) / plain, 0.0)) for part in range(plain)]
                while len(self.items) < round(len(self._in_turn) * per_clip):
                    self.items.append(_mixture(source, partners[random.integers(len(partners))], random))

    def heard_by(self, fold: Fold) -> np.ndarray:
        """The numbers of the items that a fold's student may hear."""
        return np.flatnonzero([fold not in item.first.folds for item in self.items])

    def with_clips(self, items: Sequence[Item]) -> Iterator[tuple[Item, np.ndarray, np.ndarray]]:
        """Some of `self.items`, in order, each with the samples of its two clips."""
        last_use = {id(one): item for item in items for one in (item.first, item.second)}
        arriving, held = _read([one for one in self._in_turn if id(one) in last_use]), dict[int, np.ndarray]()
        for item in items:
            first, second = id(item.first), id(item.second)
            while first not in held or second not in held:
                source, samples = next(arriving)
                held[id(source)] = samples
            yield item, held[first], held[second]
            held = {key: samples for key, samples in held.items() if last_use[key] is not item}

    def waveform(self, item: Item, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(samples, channels), at the first clip's sample rate."""
        rate, (place, other_place) = item.first.sample_rate, item.places
        random = None if item.variation is None else np.random.default_rng(item.variation)
        own = excerpt(first, rate, place, self.seconds, rate, random)
        if item.weight == 1:
            return own
        return mixed(
            own, excerpt(second, item.second.sample_rate, other_place, self.seconds, rate, random), item.weight
        )


def _mixture(source: Source, partner: Source, random: np.random.Generator) -> Item:
    """Half are only mixed, a quarter only varied, and a quarter both."""
    kind, places = random.random(), (random.random(), random.random())
    variation = int(random.integers(2**62)) if kind < 0.5 else None
    if kind < 0.25:
        return Item(source, source, 1.0, places, variation)
    return Item(source, partner, random.uniform(0.5, 1), places, variation)


def _span(source: Source) -> tuple[int, int]:
    return source.clip.span


def _read(sources: Sequence[Source]) -> Iterator[tuple[Source, np.ndarray]]:
    for _, group in groupby(sources, key=lambda one: (id(one.origin), one.clip.path, one.folds)):
        by_number = {one.number: one for one in group}
        origin = next(iter(by_number.values())).origin
        for number, samples in read_clips(origin, list(by_number)):
            if isinstance(samples, AscError):
                raise samples
            waveform, _ = digested(origin, origin.clips[number], samples)
            yield by_number[number], waveform if waveform.shape[1] <= 2 else mixed_down(waveform)
