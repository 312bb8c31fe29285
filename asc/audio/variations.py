"""Excerpts, variations and mixtures of waveforms, (samples, channels).

Their features are cached, so a change here has to raise `asc.features.cache.VERSION`.
"""

import math

import numpy as np
import scipy.fft

from asc.audio.waveform import fit_length, resample

_BLOCK = 512  # samples with one level
_KEPT_RANGE = 1e-8  # of power, under the loudest block
_FLAT = 1e-7
_MOST_STRETCH = 0.15  # the speed changes by a factor of up to exp of this
_KNOTS, _DECIBELS, _CORNER = 6, 5.0, 200  # of a frequency response: its points, their deviation, and Hz


def excerpt(
    waveform: np.ndarray, rate: int, place: float, seconds: float, new_rate: int, vary: np.random.Generator | None
) -> np.ndarray:
    """`seconds` of it at `new_rate`. A shorter waveform is looped.

    Args:
        place: From 0 to 1. Loud stretches take up more of that range, so that few excerpts miss a brief sound.
        vary: If given, draws another speed, with the pitch that follows from it, and another frequency response.
    """
    heard_as = rate * math.exp(vary.uniform(-_MOST_STRETCH, _MOST_STRETCH)) if vary else rate
    length = math.ceil(seconds * heard_as)
    start = max(0, min(_sample_at(waveform, place) - length // 2, len(waveform) - length))
    cut = fit_length(resample(waveform[start : start + length], heard_as, new_rate), round(seconds * new_rate))
    return _coloured(cut, new_rate, vary) if vary else cut


def mixed(first: np.ndarray, second: np.ndarray, weight: float) -> np.ndarray:
    """Both at one level, with `weight` and the rest. The result has the first's level, since some models go by it."""
    level, other_level = float(first.std()), float(second.std())
    if min(level, other_level) < _FLAT:
        return first
    matched = level / other_level * (second - second.mean(0))
    return (weight * first + (1 - weight) * matched) / math.hypot(weight, 1 - weight)


def _sample_at(waveform: np.ndarray, place: float) -> int:
    blocks = waveform[: len(waveform) // _BLOCK * _BLOCK].reshape(-1, _BLOCK * waveform.shape[1])
    powers = np.einsum("bs,bs->b", blocks, blocks).astype(float)
    if not powers.any():
        return 0
    levels = np.log(np.maximum(powers, _KEPT_RANGE * powers.max()))
    shares = np.cumsum(levels - levels.min() + 1e-3)
    return int(np.searchsorted(shares, place * shares[-1])) * _BLOCK


def _coloured(waveform: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    size = scipy.fft.next_fast_len(len(waveform), real=True)
    pitch = np.log1p(scipy.fft.rfftfreq(size, 1 / rate) / _CORNER)
    decibels = np.interp(pitch, np.linspace(0, pitch[-1], _KNOTS), random.normal(0, _DECIBELS, _KNOTS))
    gains = (10 ** (decibels[:, None] / 20)).astype(np.float32)
    return scipy.fft.irfft(scipy.fft.rfft(waveform, size, axis=0) * gains, size, axis=0)[: len(waveform)]
