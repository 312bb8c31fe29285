"""What the channels of a clip, (samples, channels), really hold."""

from collections.abc import Sequence

import numpy as np

from asc.errors import AscError

_DEAD = 10 ** (-30 / 10)  # a channel's power against the other's
_HISS = 10 ** (-60 / 10)  # of full scale: an input with nothing plugged in stays below this
_CANCELLED = 10 ** (-15 / 10)  # the mix's power against the channels' mean
# What two channels do not share, against what they do. Real binaural scenes stay above -17 dB, and above -7 dB once
# their rumble is filtered out. Mono through MP3, AAC, Vorbis or Opus stays below -28 and -14 dB.
_UNSHARED, _UNSHARED_WITHOUT_RUMBLE = 10 ** (-24 / 10), 10 ** (-12 / 10)
_SAMPLES_LOOKED_AT = 20_000


def pick(waveform: np.ndarray, channels: Sequence[int] | None, name: str) -> np.ndarray:
    """The chosen channels in their given order, or without a choice all of them."""
    if channels is None:
        return waveform
    check_pick(waveform.shape[1], channels, name)
    return np.ascontiguousarray(waveform[:, channels])


def check_pick(available: int, channels: Sequence[int], name: str) -> None:
    """Raise `AscError` if the file `name`, which has `available` channels, lacks one of `channels`."""
    if max(channels) >= available:
        has = "is mono" if available == 1 else f"has channels 0 to {available - 1}"
        raise AscError(f"{name} {has}, so data.pick_channels={list(channels)} cannot be taken from it.")


def repair(waveform: np.ndarray) -> np.ndarray:
    """Where one of two channels is dead, or the channels cancel in a mix, all become copies of the loudest."""
    if waveform.shape[1] == 1:
        return waveform
    covariance = _covariance(waveform[:: _step(waveform)])
    powers = covariance.diagonal()
    dead = len(powers) == 2 and (powers.min() < _DEAD * powers.max() or _is_unplugged(waveform, covariance))
    cancelled = covariance.mean() < _CANCELLED * powers.mean() / (len(powers) - 1)
    if dead or cancelled:
        return np.repeat(waveform[:, [powers.argmax()]], len(powers), axis=1)
    return waveform


def is_dual_mono(waveform: np.ndarray) -> bool:
    """Whether two channels hold one signal, apart from its gain and a codec's noise."""
    if waveform.shape[1] != 2:
        return False
    step = _step(waveform)
    slopes = waveform[1::step] - waveform[:-1:step]
    return _unshared(waveform[::step]) < _UNSHARED and _unshared(slopes) < _UNSHARED_WITHOUT_RUMBLE


def _is_unplugged(waveform: np.ndarray, covariance: np.ndarray) -> bool:
    """Whether the weaker of two channels is faint white noise that has nothing to do with the other."""
    weak, strong = sorted(covariance.diagonal())
    if weak >= min(_HISS, strong / 4) or covariance[0, 1] ** 2 > 0.05**2 * weak * strong:
        return False
    channel, step = waveform[:, covariance.diagonal().argmin()], _step(waveform)
    return bool((channel[1::step] - channel[:-1:step]).var() > weak)  # for white noise it is twice as large


def _step(waveform: np.ndarray) -> int:
    return len(waveform) // _SAMPLES_LOOKED_AT | 1


def _covariance(samples: np.ndarray) -> np.ndarray:
    channels = np.array(samples.T, np.float64, order="C")
    count = max(len(samples), 1)
    channels -= channels.sum(1, keepdims=True) / count
    return np.einsum("is,js->ij", channels, channels) / count


def _unshared(samples: np.ndarray) -> float:
    """The smaller principal component over the larger, with both channels at one level."""
    (left, shared), (_, right) = _covariance(samples)
    correlation = abs(shared) / np.sqrt(left * right) if left * right else 1.0
    return float((1 - correlation) / (1 + correlation))
