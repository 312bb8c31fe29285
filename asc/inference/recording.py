"""Files and arrays behind one interface, so that prediction treats them alike."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard, TypeVar, Union, cast

import numpy as np

from asc.audio.decoder import AudioFile
from asc.audio.search import find_audio
from asc.audio.waveform import check_rate, check_samples
from asc.errors import AscError
from asc.text import counted

if TYPE_CHECKING:
    import torch

Waveform = Union[np.ndarray, "torch.Tensor"]
Audio = str | os.PathLike[str] | Waveform
Source = TypeVar("Source", bound=Audio)
MOST_ARRAY_CHANNELS = 16
_ARRAY_NAME = "The waveform"
BLOCKS_NAME = "The stream"
_SAMPLES_PER_BLOCK = 2**20


class AudioArray:
    """An array is (samples,), (channels, samples) or (samples, channels); integers are scaled to one."""

    def __init__(self, source: Waveform, sample_rate: float | None) -> None:
        self._waveform = _samples_first(_as_array(source))
        self.sample_rate, self.channels = checked_rate(sample_rate), self._waveform.shape[1]
        self.estimated_seconds = len(self._waveform) / self.sample_rate

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole waveform, as float32 arrays of shape (samples, channels)."""
        for start in range(0, len(self._waveform), _SAMPLES_PER_BLOCK):
            block = _as_float(self._waveform[start : start + _SAMPLES_PER_BLOCK])
            check_samples(block, _ARRAY_NAME)
            yield block


Recording = AudioFile | AudioArray


def open_recording(source: Audio, sample_rate: float | None) -> AbstractContextManager[Recording]:
    """Open a file or a waveform, for use in a `with` statement. Only a waveform needs `sample_rate`."""
    if isinstance(source, str | os.PathLike):
        return AudioFile(os.fspath(source))
    return nullcontext(AudioArray(source, sample_rate))


def checked_rate(sample_rate: float | None) -> int:
    """A waveform's sample rate, as a whole number."""
    try:
        rate = float(sample_rate)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise AscError("A waveform needs its sample rate, one number, as in predict(waveform, 48000).") from None
    check_rate(rate, _ARRAY_NAME)
    return round(rate)


def checked_blocks(blocks: Iterable[Waveform]) -> Iterator[np.ndarray]:
    """Blocks of live audio as float32, (samples, channels). They are copies, since recorders reuse their buffers."""
    channels = 0
    for source in [blocks] if hasattr(blocks, "shape") else blocks:  # the rows of one array are no blocks
        array = _as_array(cast(Waveform, source))
        block = array[:, None] if array.ndim == 1 else array
        if block.ndim != 2 or not 0 < block.shape[1] <= MOST_ARRAY_CHANNELS:
            raise AscError(f"A block is (samples,) or (samples, channels), not {array.shape}.")
        if not len(block):
            continue
        channels = channels or block.shape[1]
        if block.shape[1] != channels:
            raise AscError(f"{BLOCKS_NAME} began with {counted(channels, 'channel')}, and now has {block.shape[1]}.")
        samples = _as_float(block.copy())
        check_samples(samples, BLOCKS_NAME)
        yield samples


def check_rate_is_used(sources: Sequence[Audio], sample_rate: float | None) -> None:
    """Raise `AscError` if a sample rate is given although every source is a file."""
    if sample_rate is not None and sources and all(isinstance(source, str | os.PathLike) for source in sources):
        raise AscError("sample_rate is for waveforms: a file has its own, and is resampled as needed. Leave it out.")


def name_of(source: Audio) -> str:
    """What messages call a recording."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else _ARRAY_NAME


def as_batch(sources: Audio | Sequence[Audio]) -> Sequence[Audio] | None:
    """The items of a list or of a (batch, channels, samples) array. None for a single recording."""
    if isinstance(sources, np.ndarray) or _is_tensor(sources):
        return list(sources) if sources.ndim == 3 else None
    return list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str | bytes) else None


def find_recordings(sources: Iterable[Source], problems: list[str]) -> list[Source | Path]:
    """The sources, with each folder replaced by its audio files, and each file only once.

    Folders that cannot be read, or hold no audio, are added to `problems`.
    """
    recordings: dict[object, Source | Path] = {}
    for number, source in enumerate(sources):
        if not isinstance(source, str | os.PathLike):
            recordings[number] = source
            continue
        known, found = len(problems), [Path(source)]
        if os.path.isdir(source):
            found = sorted(find_audio(Path(source), problems), key=_by_number)
        if not found and len(problems) == known:
            problems.append(f"{source} holds no audio files.")
        for path in found:
            recordings.setdefault((os.path.realpath(path.parent), path.name), path)
    return list(recordings.values())


def _by_number(path: Path) -> list[str | int]:
    """2.wav comes before 10.wav."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def _is_tensor(source: object) -> TypeGuard["torch.Tensor"]:
    """Without importing torch: whoever has a tensor has done so."""
    return "torch" in sys.modules and isinstance(source, sys.modules["torch"].Tensor)


def _as_array(source: Waveform) -> np.ndarray:
    if _is_tensor(source):
        source = source.detach().cpu()
        source = (source.float() if source.is_floating_point() else source).numpy()
    if not isinstance(source, np.ndarray) or source.dtype.kind not in "fiu":
        kind = getattr(source, "dtype", type(source).__name__)
        raise AscError(f"Audio is a path, or an array or tensor of real samples, not {kind}.")
    if source.dtype.kind in "iu" and source.itemsize == 8:
        raise AscError("The scale of 64-bit integer samples is unknown. Convert them to floats from -1 to 1.")
    return source


def _samples_first(source: np.ndarray) -> np.ndarray:
    if source.size == 0:
        raise AscError("The waveform is empty.")
    waveform = source[:, None] if source.ndim == 1 else source
    if waveform.ndim != 2 or min(waveform.shape) > MOST_ARRAY_CHANNELS:
        raise AscError(
            f"A waveform is (samples,), (channels, samples) or (samples, channels), not {source.shape}. "
            "A batch is a list, or (batch, channels, samples)."
        )
    return waveform if waveform.shape[0] > waveform.shape[1] else waveform.T


def _as_float(waveform: np.ndarray) -> np.ndarray:
    samples = np.ascontiguousarray(waveform, np.float32)
    if waveform.dtype.kind == "f":
        return samples
    scaled = samples / np.float32(2 ** (8 * waveform.itemsize - 1))
    return scaled - np.float32(1) if waveform.dtype.kind == "u" else scaled
