"""Forms of the STFT, the resampler and pooling that make small, fast ONNX graphs.

Their matrices are computed from ranges of numbers, so a graph holds only the formula, which is worked out on loading.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from asc.audio.waveform import resample
from asc.errors import AscError

# A windowed sinc, fitted to the impulse response of soxr at high quality.
_CUTOFF, _HALF_WIDTH, _TAPER = 0.95685, 104, 14.0  # of the lower rate's band; in that rate's samples
_FEWEST_PHASES = 128  # outputs for each step of the convolution: with few, it is no matrix product, and slow
_LARGEST_KERNEL = 4_000_000


class ExportableOperations(torch.overrides.TorchFunctionMode):
    """Meanwhile, these forms stand in for torch's own, in any front end."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        stand_ins: dict[Any, Any] = {torch.stft: _stft, torch.istft: _istft, F.adaptive_avg_pool1d: _adaptive_mean}
        stand_ins |= {torch.fft.rfft: _rfft, torch.fft.irfft: _irfft}
        return stand_ins.get(function, function)(*args, **(kwargs or {}))


def resampled(signals: Tensor, rate: int, new_rate: int) -> Tensor:
    """(signals, samples) at another rate: by soxr, or in an exported graph by a filter like soxr's."""
    if not torch.compiler.is_exporting():
        waveform = resample(signals.cpu().numpy().T, rate, new_rate)
        return torch.from_numpy(np.array(waveform.T, order="C")).to(signals.device)
    phases, stride, reach = filter_sizes(rate, new_rate)
    lower, samples = min(phases, stride), math.ceil(signals.shape[1] * phases / stride)
    offsets = torch.arange(-reach, stride + reach) * phases - torch.arange(phases)[:, None] * stride
    times = offsets * (lower / (phases * stride))
    inside = (1 - (times / _HALF_WIDTH) ** 2).clamp_min(0)
    window = (_TAPER * (inside.sqrt() - 1)).exp() * (inside > 0)
    kernel = torch.sinc(_CUTOFF * times) * window * (_CUTOFF * lower / stride)
    outputs = F.conv1d(F.pad(signals, (reach, reach + stride))[:, None], kernel[:, None], stride=stride)
    return outputs.mT.flatten(1)[:, :samples]


def filter_sizes(rate: int, new_rate: int) -> tuple[int, int, int]:
    """The outputs and the inputs of one step of the resampler, and how many inputs it reads to either side."""
    divisor = math.gcd(rate, new_rate)
    repeats = math.ceil(_FEWEST_PHASES * divisor / new_rate)
    phases, stride = repeats * new_rate // divisor, repeats * rate // divisor
    reach = math.ceil(_HALF_WIDTH * max(1, rate / new_rate))
    if phases * (stride + 2 * reach) > _LARGEST_KERNEL:
        raise AscError(
            f"A graph cannot resample {rate:,} Hz to {new_rate:,} Hz: their ratio is no simple fraction. "
            "Choose a usual rate, such as 16000, 44100 or 48000. asc predict takes any rate."
        )
    return phases, stride, reach


def _stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    **_: Any,
) -> Tensor:
    """`torch.stft` of real signals. onnxruntime's own STFT takes several times as long as a small network."""
    hop, signals = hop_length or n_fft // 4, input.reshape(-1, input.shape[-1])
    if center:
        signals = F.pad(signals, (n_fft // 2, n_fft // 2), pad_mode)
    count, hops = 1 + (signals.shape[1] - n_fft) // hop, math.ceil(n_fft / hop)
    blocks = F.pad(signals, (0, (count + hops - 1) * hop - signals.shape[1])).unflatten(1, (-1, hop))
    frames = torch.cat([blocks[:, first : first + count] for first in range(hops)], 2)[..., :n_fft]
    window = torch.ones(win_length or n_fft) if window is None else window
    margin = n_fft - len(window)
    window = F.pad(window, (margin // 2, margin - margin // 2)) / (n_fft**0.5 if normalized else 1)
    planes = _dft((frames * window).flatten(0, 1)).unflatten(0, (*input.shape[:-1], count))
    return torch.view_as_complex(planes.movedim(-1, -3).contiguous())


def _dft(frames: Tensor) -> Tensor:
    """(frames, samples) to (frames, real and imaginary, bins), as two matrix products (Cooley and Tukey, 1965).

    A frame is read as a matrix. The first product transforms its columns, and the second its rows.
    """
    count, size = frames.shape
    rows = max(divisor for divisor in range(1, math.isqrt(size) + 1) if size % divisor == 0)
    columns, row = size // rows, torch.arange(rows)
    of_columns = torch.stack(_waves(row[:, None] * row, rows), 1).flatten(0, 1)
    bins = row[:, None, None] + rows * torch.arange(columns // 2 + 1)
    real, imaginary = _waves(torch.arange(columns)[:, None] * bins, size)
    of_rows = torch.cat([torch.cat([real, imaginary], 2), torch.cat([-imaginary, real], 2)], 1)
    halfway = (of_columns @ frames.reshape(count, rows, columns)).reshape(count, rows, 2 * columns)
    return (halfway.transpose(0, 1) @ of_rows).permute(1, 2, 0).reshape(count, 2, -1)[..., : size // 2 + 1]


def _istft(input: Tensor, n_fft: int, hop_length: int, window: Tensor, **_: Any) -> Tensor:
    """`torch.istft` of (signals, bins, frames), for centred frames of an even size. ONNX has none."""
    bins = torch.arange(n_fft // 2 + 1)[:, None]
    shares = torch.where(bins % (n_fft // 2) == 0, 1.0, 2.0) / n_fft
    waves = torch.cat([wave * shares for wave in _waves(bins * torch.arange(n_fft), n_fft)]) * window
    frames = waves.T @ torch.view_as_real(input).movedim(-1, 1).flatten(1, 2)
    length = n_fft + hop_length * (frames.shape[2] - 1)

    def overlap_and_add(frames: Tensor) -> Tensor:
        return F.fold(frames, (1, length), (1, n_fft), stride=(1, hop_length))[:, 0, 0, n_fft // 2 : -n_fft // 2]

    return overlap_and_add(frames) / overlap_and_add((window**2)[None, :, None].expand(1, -1, frames.shape[2]))


def _rfft(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """In double precision: over a whole clip, onnxruntime's rounding would fill a band that should be silent."""
    return torch.view_as_complex(torch.view_as_real(torch.fft.rfft(input.double(), *args, **kwargs)).float())


def _irfft(input: Tensor, n: int) -> Tensor:
    """The same for the inverse, of a spectrum that lacks its top bins. torch cannot export complex padding."""
    planes = F.pad(torch.view_as_real(input), (0, 0, 0, n // 2 + 1 - input.shape[-1]))
    return torch.fft.irfft(torch.view_as_complex(planes.double()), n).float()


def _waves(turns: Tensor, period: int) -> tuple[Tensor, Tensor]:
    """The two parts of exp(-2 pi i turns / period), for whole numbers of turns."""
    angles = (turns % period) * (2 * math.pi / period)
    return angles.cos(), -angles.sin()


def _adaptive_mean(input: Tensor, output_size: int) -> Tensor:
    """`adaptive_avg_pool1d`, which torch exports as one addition for each value of a window."""
    length, steps = input.shape[-1], torch.arange(output_size)
    if length % output_size == 0:
        return input.unflatten(-1, (output_size, -1)).mean(-1)
    starts, ends = steps * length // output_size, ((steps + 1) * length + output_size - 1) // output_size
    running = F.pad(input.double().cumsum(-1), (1, 0))
    return (running.index_select(-1, ends) - running.index_select(-1, starts)).float() / (ends - starts)
