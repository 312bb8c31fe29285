"""A fixed bank of clips and their mixtures, which the teachers judge and the student trains on."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import xxhash

from asc.audio.waveform import fit_length, resample
from asc.data.decoding import digested, read_clips
from asc.data.index import CorpusIndex
from asc.data.manifest import Clip
from asc.errors import AscError
from asc.evaluation import Fold

MOST_MIXTURES = 10_000  # a large corpus has variety of its own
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


class Mixture(NamedTuple):
    """Two clips at one level, each rolled in time by a share of its length. The first has `weight`."""

    first: Source
    second: Source
    weight: float
    shifts: tuple[float, float]

    @property
    def digest(self) -> str:
        """Its name in the feature cache."""
        recipe = f"{self.first.clip.digest} {self.second.clip.digest} {self.weight} {self.shifts}"
        return xxhash.xxh3_128_hexdigest(recipe.encode())


class Bank:
    """The clips, and `per_clip` mixtures for each. It is the same for the same clips, and making it reads no audio.

    Two clips are mixed only if the same students may hear them, so the students of all folds share one bank. The files
    are taken in random order, and a clip's partner is drawn from a reservoir sample of the clips up to it. So each file
    is read once, and few clips are in memory.

    Attributes:
        items: Each clip, as a mixture with itself, and then the real mixtures.
        digests: Their names in the feature cache.
    """

    def __init__(self, sources: Sequence[Source], per_clip: int) -> None:
        random, rate = np.random.default_rng(0), min(per_clip, MOST_MIXTURES / len(sources))
        pools: dict[object, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
        for source in sources:
            pools[source.folds, bool(source.clip.label)][source.clip.path].append(source)
        self.mixtures: list[Mixture] = []
        self._in_turn: list[Source] = []
        for pool in pools.values():
            files, partners = list(pool.values()), list[Source]()
            clips = (one for file in random.permutation(len(files)) for one in sorted(files[file], key=_span))
            for count, source in enumerate(clips):
                self._in_turn.append(source)
                if count < _PARTNERS:
                    partners.append(source)
                elif (place := random.integers(count + 1)) < _PARTNERS:
                    partners[place] = source
                while len(self.mixtures) < round(len(self._in_turn) * rate):
                    partner, shifts = partners[random.integers(len(partners))], (random.random(), random.random())
                    self.mixtures.append(Mixture(source, partner, random.uniform(0.5, 1), shifts))
        self.items = [*(Mixture(one, one, 1.0, (0.0, 0.0)) for one in sources), *self.mixtures]
        self.digests = [*(one.clip.digest for one in sources), *(one.digest for one in self.mixtures)]

    def heard_by(self, fold: Fold) -> np.ndarray:
        """The numbers of the items that a fold's student may hear."""
        return np.flatnonzero([fold not in item.first.folds for item in self.items])

    def waveforms(self, mixtures: Sequence[Mixture]) -> Iterator[tuple[str, np.ndarray, int]]:
        """The digest, the samples, (samples, channels), and the sample rate of some of `self.mixtures`, in order."""
        last_use = {id(one): mixture for mixture in mixtures for one in (mixture.first, mixture.second)}
        arriving, held = _read([one for one in self._in_turn if id(one) in last_use]), dict[int, np.ndarray]()
        for mixture in mixtures:
            first, second = id(mixture.first), id(mixture.second)
            while first not in held or second not in held:
                source, samples = next(arriving)
                held[id(source)] = samples
            yield mixture.digest, _mix(mixture, held[first], held[second]), mixture.first.sample_rate
            held = {key: samples for key, samples in held.items() if last_use[key] is not mixture}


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
            yield by_number[number], waveform if waveform.shape[1] <= 2 else waveform.mean(1, keepdims=True)


def _mix(mixture: Mixture, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """At the first clip's sample rate and level, since some models go by the level."""
    rate, weight = mixture.first.sample_rate, mixture.weight
    length = round(mixture.first.origin.clip_seconds * rate)
    both = (first, resample(second, mixture.second.sample_rate, rate))
    first, second = (
        np.roll(fit_length(one, length), round(shift * length), 0)
        for one, shift in zip(both, mixture.shifts, strict=True)
    )
    gain = float(first.std()) / max(float(second.std()), 1e-12)
    return (weight * first + (1 - weight) * gain * second) / math.hypot(weight, 1 - weight)
