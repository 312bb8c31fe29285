"""Checks and changes of waveforms: float32 arrays of shape (samples, channels)."""

import numpy as np
import soxr

from asc.errors import AscError

LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
LOUDEST_SAMPLE = 2.0**32  # float files are sometimes scaled like integers; far beyond that, powers overflow


def check_rate(sample_rate: float, name: str) -> None:
    """Raise `AscError` for a sample rate that is not supported. `name` is the audio's, for the message."""
    if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
        raise AscError(
            f"{name} has a sample rate of {sample_rate:g} Hz; {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz is supported."
        )


def check_samples(waveform: np.ndarray, name: str) -> None:
    """Raise `AscError` for samples that are NaN, infinite or too large to square."""
    peak = max(waveform.max(), -waveform.min())
    if not np.isfinite(peak):
        raise AscError(f"{name} holds NaN or infinite samples.")
    if peak > LOUDEST_SAMPLE:
        raise AscError(f"{name} is damaged: it holds samples as large as {peak:.1e}.")


def resample(waveform: np.ndarray, rate: float, new_rate: int) -> np.ndarray:
    """Resample (samples, channels) from `rate` to `new_rate` Hz, with soxr at high quality."""
    if rate == new_rate:
        return waveform
    resampled = soxr.resample(np.asfortranarray(waveform), rate, new_rate, quality="HQ")  # faster channel by channel
    # Rounding the length up, as librosa does, keeps the last frame equal to the papers' features.
    missing = int(-(-len(waveform) * new_rate // rate)) - len(resampled)
    return np.hstack([resampled.T, np.zeros((waveform.shape[1], missing), np.float32)]).T if missing > 0 else resampled


def fit_length(waveform: np.ndarray, samples: int) -> np.ndarray:
    """Trim or loop. Padding with silence would shift the statistics that the networks pool."""
    if len(waveform) >= samples:
        return waveform[:samples]
    return np.resize(waveform, (samples, waveform.shape[1]))


def mixed_down(waveform: np.ndarray) -> np.ndarray:
    """The mean of the channels, (samples, 1)."""
    first, *others = waveform.T  # NumPy's mean over so short an axis is ten times as slow
    if not others:
        return waveform
    total = sum(others, first)
    total /= waveform.shape[1]
    return total[:, None]


def as_input(waveform: np.ndarray, rate: float, new_rate: int, seconds: float | None, fewest: int) -> np.ndarray:
    """What a front end takes: (1 or 2, samples) at `new_rate`, trimmed or looped to `seconds` and `fewest` samples."""
    waveform = waveform[: round(seconds * rate)] if seconds else waveform
    if waveform.shape[1] > 2:
        waveform = waveform.mean(1, keepdims=True)
    waveform = resample(waveform, rate, new_rate)
    samples = round(seconds * new_rate) if seconds else len(waveform)
    return np.array(fit_length(waveform, max(samples, fewest)).T, order="C")


def without_gaps(waveform: np.ndarray, rate: int) -> np.ndarray:
    """Without each 10 ms in which all samples are exactly zero, as from a dropout or from padding."""
    block = rate // 100
    sounding = np.count_nonzero(waveform[::block], axis=1) > 0  # the sparse look settles nearly every block
    for number in np.flatnonzero(~sounding):
        sounding[number] = waveform[number * block : (number + 1) * block].any()
    return waveform if sounding.all() else waveform[sounding.repeat(block)[: len(waveform)]]


def is_silent(waveform: np.ndarray) -> bool:
    """Whether every sample is exactly zero."""
    return not (waveform[::1000].any() or waveform.any())  # the sparse look settles nearly every clip
