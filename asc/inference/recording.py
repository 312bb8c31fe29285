"""Files and arrays behind one interface, so that prediction treats them alike."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from asc.data import audio
from asc.errors import AscError

Audio = str | os.PathLike[str] | np.ndarray | torch.Tensor
MOST_ARRAY_CHANNELS = 16


class Recording:
    """An array is (samples,), (channels, samples) or (samples, channels); integers are scaled to one."""

    def __init__(self, source: Audio, sample_rate: float | None = None) -> None:
        self._waveform: np.ndarray | None = None
        if isinstance(source, str | os.PathLike):
            self.name = os.fspath(source)
            self.samples, self.sample_rate, self.channels, _ = audio.read_header(Path(source))
            return
        self.name = "The waveform"
        self._waveform = _samples_first(source)
        try:
            sample_rate = float(sample_rate)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise AscError("A waveform needs its sample rate, one number, as in predict(waveform, 48000).") from None
        audio.check_rate(sample_rate, self.name)
        self.samples, self.channels = self._waveform.shape
        self.sample_rate = round(sample_rate)

    def read(self, spans: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
        if self._waveform is None:
            yield from audio.read_spans(self.name, spans)
            return
        for start, stop in spans:
            waveform = _as_float(self._waveform[start:stop])
            audio.check_samples(waveform, self.name)
            yield waveform


def as_batch(sources: Audio | Sequence[Audio]) -> Sequence[Audio] | None:
    """The items of a list or of a (batch, channels, samples) array. None for a single recording."""
    if isinstance(sources, np.ndarray | torch.Tensor):
        return list(sources) if sources.ndim == 3 else None
    return list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str | bytes) else None


def _samples_first(source: np.ndarray | torch.Tensor) -> np.ndarray:
    if isinstance(source, torch.Tensor):
        source = source.detach().cpu()
        source = (source.float() if source.is_floating_point() else source).numpy()
    if not isinstance(source, np.ndarray) or source.dtype.kind not in "fiu":
        kind = getattr(source, "dtype", type(source).__name__)
        raise AscError(f"Audio is a path, or an array or tensor of real samples, not {kind}.")
    if source.size == 0:
        raise AscError("The waveform is empty.")
    waveform = source[:, None] if source.ndim == 1 else source
    if waveform.ndim != 2 or min(waveform.shape) > MOST_ARRAY_CHANNELS:
        raise AscError(
            f"A waveform is (samples,), (channels, samples) or (samples, channels), not {source.shape}. "
            "A batch is a list, or (batch, channels, samples)."
        )
    if source.dtype.kind in "iu" and source.itemsize == 8:
        raise AscError("The scale of 64-bit integer samples is unknown. Convert them to floats from -1 to 1.")
    return waveform if waveform.shape[0] > waveform.shape[1] else waveform.T


def _as_float(waveform: np.ndarray) -> np.ndarray:
    samples = np.ascontiguousarray(waveform, np.float32)
    if waveform.dtype.kind == "f":
        return samples
    return samples / np.float32(2 ** (8 * waveform.itemsize - 1)) - np.float32(waveform.dtype.kind == "u")
