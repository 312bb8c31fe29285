"""The one rule that cuts recordings into clips, and clips into crops or segments."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from asc.components import Section
from asc.errors import AscError

SHORTEST_CLIP, LONGEST_CLIP = 0.1, 120.0  # seconds
SHORTEST_HOP = 0.01  # seconds

Span = tuple[int, int]
"""A first sample, and the sample after the last."""


class Window(Section):
    """Crops of `frames` frames, whose starts are `hop` frames apart."""

    frames: PositiveInt
    hop: PositiveInt


class Excerpts(Section):
    """Random excerpts of `frames` frames. An epoch covers the training clips once, with `least_per_epoch` or more."""

    frames: PositiveInt
    least_per_epoch: NonNegativeInt = 0


def window_starts(total: int, length: int, hop: int) -> list[int]:
    """Where each window starts. A last one, flush with the end, is added if half a hop is left over."""
    last = max(total - length, 0)
    starts = list(range(0, last + 1, hop))
    if 2 * (last - starts[-1]) >= hop:
        starts.append(last)
    return starts


def crop_starts(frames: int, crop: Window | None) -> tuple[int, list[int]]:
    """The length of a clip's crops, and where each starts. Without a crop, the clip is its only one."""
    window = crop or Window(frames=frames, hop=frames)
    return window.frames, window_starts(frames, window.frames, window.hop)


def check_hop(hop_seconds: float, clip_seconds: float) -> None:
    """Raise `AscError` unless clips that start this far apart cover all of a recording."""
    if not SHORTEST_HOP <= hop_seconds <= clip_seconds:
        raise AscError(
            f"The hop is from {SHORTEST_HOP:g} s to the model's clip length, {clip_seconds:g} s, not {hop_seconds:g}."
        )


def clip_spans(samples: int, sample_rate: int, clip_seconds: float, hop_seconds: float | None = None) -> list[Span]:
    """A recording's clips, a hop apart; by default that is their length. Up to a clip and half a hop stays one clip."""
    length, hop = _in_samples(sample_rate, clip_seconds, hop_seconds)
    if samples <= length + hop / 2:
        return [(0, samples)]
    return [(start, start + length) for start in window_starts(samples, length, hop)]


def cut_clips(
    blocks: Iterable[np.ndarray], sample_rate: int, clip_seconds: float, hop_seconds: float | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """The clips of `clip_spans`, from a recording whose length is not known beforehand.

    Args:
        blocks: The recording in order, each block (samples, channels).

    Yields:
        The sample up to which a clip stands for the recording, and the clip. A clip stands for the hop around its
        middle, so every sample counts once. The first and the last clip also stand for the recording's two ends.
    """
    length, hop = _in_samples(sample_rate, clip_seconds, hop_seconds)
    reach = (length + hop) // 2
    buffer, start = _Buffer(), 0
    for block in blocks:
        buffer.add(block)
        while buffer.end - start > length + 1.5 * hop:  # what remains is several clips, so the rule applies to it alike
            yield start + reach, buffer.take(start, start + length)
            start += hop
    *earlier, last = clip_spans(buffer.end - start, sample_rate, clip_seconds, hop_seconds)
    for first, end in earlier:
        yield start + first + reach, buffer.take(start + first, start + end)
    yield buffer.end, buffer.take(start + last[0], start + last[1])


def arriving_clips(
    blocks: Iterable[np.ndarray], sample_rate: int, clip_seconds: float, hop_seconds: float | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """The same clips with their first samples, each as soon as its last block has arrived."""
    length, hop = _in_samples(sample_rate, clip_seconds, hop_seconds)
    buffer, start = _Buffer(), 0
    for block in blocks:
        buffer.add(block)
        while buffer.end >= start + length:
            yield start, buffer.take(start, start + length)
            start += hop
    tail = max(start - 2 * hop, 0)  # holds the last two clips, so the rule applies to it as to the whole
    first, end = clip_spans(buffer.end - tail, sample_rate, clip_seconds, hop_seconds)[-1]
    if end and tail + first > start - hop:  # a last clip that is flush with the end, or the only, short one
        yield tail + first, buffer.take(tail + first, tail + end)


def _in_samples(sample_rate: int, clip_seconds: float, hop_seconds: float | None) -> tuple[int, int]:
    return round(clip_seconds * sample_rate), round((hop_seconds or clip_seconds) * sample_rate)


def cut_spans(blocks: Iterable[np.ndarray], spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """The samples of each span. Spans are in order of their starts, and may overlap."""
    buffer, pending = _Buffer(), deque(spans)
    for block in blocks:
        buffer.add(block)
        while pending and pending[0][1] <= buffer.end:
            yield buffer.take(*pending.popleft())
        buffer.forget_before(pending[0][0] if pending else buffer.end)


class _Buffer:
    """The blocks that are still needed: the samples from `start` to `end` of a recording."""

    def __init__(self) -> None:
        self._blocks: deque[np.ndarray] = deque()
        self.start = self.end = 0

    def add(self, block: np.ndarray) -> None:
        self._blocks.append(block)
        self.end += len(block)

    def forget_before(self, sample: int) -> None:
        while self._blocks and self.start + len(self._blocks[0]) <= sample:
            self.start += len(self._blocks.popleft())

    def take(self, first: int, end: int) -> np.ndarray:
        self.forget_before(first)
        parts, position = [], self.start
        for block in self._blocks:
            if position < end:
                parts.append(block[max(first - position, 0) : end - position])
            position += len(block)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
