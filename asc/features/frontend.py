"""The one front end, from waveforms to mel features, for training, prediction and export alike."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import torch
import torchaudio
from pydantic import Field, PositiveFloat, PositiveInt, validate_call
from torch import Tensor

from asc.audio.waveform import HIGHEST_RATE, LOWEST_RATE
from asc.errors import AscError
from asc.features.base import USUAL_LEVEL, FrontEnd
from asc.features.pae import Method, power, primary_part, to_planes

_LOWEST_HEARD = 20  # Hz; an offset or infrasound must not set the level
_BANDS_PER_BLOCK = 16
_MOST_CELLS = 50_000_000  # of a clip's spectrum, in one channel


class MelFrontEnd(FrontEnd):
    """Waveforms to mel features in any channel mode, always in float32.

    Args:
        sample_rate: In Hz. `to_input` resamples to it.
        n_fft: The FFT size. Frames are centred, with reflection padding.
        window: The STFT's periodic window.
        window_length: In samples; by default `n_fft`.
        hop: The samples from one frame to the next.
        bands: The number of mel filters, from 0 Hz to half the sample rate.
        mel_scale: The formula that spaces the filters. A number is the frequency in Hz at which the spacing turns from
            linear to logarithmic; "htk" has 700, and a lower one gives more bands to hums and rumbles.
        scale: With "perceptual" the filters average A-weighted decibels. With "log" they sum magnitudes,
            Slaney-normalised, and a natural log follows.
        floor: The smallest value that enters the logarithm.
        top_db: For "perceptual": the range that is kept under the peak of each channel of each clip.
        pae: The method of primary-ambient extraction, for channel mode 4. See `asc.features.pae`.
        pae_bands: The number of frequency bands in which PAE is estimated separately.
        max_frequency: In Hz. Above it, the spectrum counts as silent.
        keep_level: If false, each clip is first scaled to one level, so that the recorder's gain does not matter.
    """

    a_weighting: Tensor
    filters: Tensor

    @validate_call
    def __init__(
        self,
        *,
        sample_rate: Annotated[int, Field(ge=LOWEST_RATE, le=HIGHEST_RATE)],
        n_fft: Annotated[int, Field(ge=16, le=2**16)],
        window: Literal["hann", "hamming"],
        window_length: PositiveInt | None = None,
        hop: PositiveInt,
        bands: Annotated[int, Field(gt=0, le=1024)],
        mel_scale: Literal["htk", "slaney"] | PositiveFloat,
        scale: Literal["perceptual", "log"],
        floor: PositiveFloat,
        top_db: PositiveFloat = 80,
        pae: Method = "ls",
        pae_bands: Annotated[int, Field(gt=0, le=256)] = 1,
        max_frequency: PositiveInt | None = None,
        keep_level: bool = True,
    ) -> None:
        super().__init__()
        if (window_length or n_fft) > n_fft:
            raise ValueError("window_length is larger than n_fft")
        self.sample_rate, self.n_fft, self.hop, self.bands = sample_rate, n_fft, hop, bands
        self.fewest_samples = n_fft // 2 + 1
        self.scale, self.floor, self.top_db = scale, floor, top_db
        self.pae, self.pae_bands, self.keep_level = pae, pae_bands, keep_level
        self._shared: list[Any] = [sample_rate, n_fft, window, window_length, hop, bands, mel_scale, scale, floor]
        self._shared.append(top_db)
        self.stft = torchaudio.transforms.Spectrogram(
            n_fft, window_length, hop, window_fn=getattr(torch, f"{window}_window"), power=None, center=False
        )
        self.stft.register_buffer("window", self.stft.window, persistent=False)  # it is no weight of an encoder

        bins = n_fft // 2 + 1
        self._heard_bins = min(bins, 1 + (max_frequency or sample_rate) * n_fft // sample_rate)
        if self._heard_bins < bins:
            self._shared.append(self._heard_bins)
        if not keep_level:
            self._shared.append("one level")
        filters = mel_filters(bins, bands, sample_rate, mel_scale, equal_areas=scale == "log")
        if not filters.any(0).all():
            raise ValueError(f"{bands} bands are too many for n_fft={n_fft}: some would hold no bin")
        if scale == "perceptual":
            filters = filters / filters.sum(0)
        weighting = _a_weighting(torch.linspace(0, sample_rate / 2, bins, dtype=torch.float64)).float()
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("a_weighting", weighting @ filters, persistent=False)
        # Each filter is narrow, so a few small products skip the zeros that fill most of the matrix.
        self._blocks = []
        for first in range(0, bands, _BANDS_PER_BLOCK):
            columns = slice(first, first + _BANDS_PER_BLOCK)
            used = filters[:, columns].any(1).nonzero()
            self._blocks.append((slice(int(used[0]), int(used[-1]) + 1), columns))

    def identity(self, channel_mode: int) -> list[Any]:
        """The settings that a channel mode's features depend on, as the key of their cache."""
        pae_settings = [self.pae, self.pae_bands] if channel_mode == 4 else []
        return [channel_mode, *self._shared, *pae_settings]

    def frames(self, seconds: float) -> int:
        """The number of frames in a clip of this length."""
        return 1 + self.samples(seconds) // self.hop

    def check_length(self, seconds: float) -> None:
        """Raise `AscError` if the spectrum of a clip of this length would take too much memory."""
        cells = self.frames(seconds) * (self.n_fft // 2 + 1)
        if cells > _MOST_CELLS:
            raise AscError(
                f"With n_fft={self.n_fft} and hop={self.hop}, the spectrum of a clip of {seconds:g} s has {cells:,} "
                f"values; the limit is {_MOST_CELLS:,}."
            )

    def forward(self, waveform: Tensor, channel_modes: Sequence[int]) -> list[Tensor]:
        """Compute the features of several channel modes from a single STFT.

        Args:
            waveform: (..., 1 or 2, samples). Channel modes 2 and 4 need two channels.
            channel_modes: Any of 1, 2 and 4.

        Returns:
            For each channel mode, (..., channels, frames, bands).
        """
        with torch.autocast(waveform.device.type, enabled=False):
            half = self.n_fft // 2  # reflected here, in a quarter of the time that torch's padding takes
            padded = torch.cat(
                [waveform[..., 1 : half + 1].flip(-1), waveform, waveform[..., -half - 1 : -1].flip(-1)], -1
            )
            planes = to_planes(self.stft(padded.float()))
            if self._heard_bins < planes.shape[-1]:
                planes = planes * (torch.arange(planes.shape[-1], device=planes.device) < self._heard_bins)
            last = len(channel_modes) - 1
            powers = (self._powers(planes, mode, in_place=place == last) for place, mode in enumerate(channel_modes))
            return [torch.cat([self._mel(part) for part in parts], -3) for parts in powers]

    def _powers(self, planes: Tensor, channel_mode: int, in_place: bool) -> Iterator[Tensor]:
        """Power spectra, (..., channels, frames, bins). With `in_place`, `planes` may be overwritten."""
        # Channels are combined before they are squared: the expanded square cancels in float32.
        if channel_mode == 1 and planes.shape[-4] == 2:
            planes = planes[..., :1, :, :, :].lerp(planes[..., 1:, :, :, :], 0.5)
        if not self.keep_level:
            planes = planes * (USUAL_LEVEL / self._level(planes))
        if channel_mode == 4:
            direction, source = primary_part(planes, self.pae, self.pae_bands)
            yield direction.squeeze(-3).square() * power(source)
            planes = planes.addcmul_(-direction, source) if in_place else torch.addcmul(planes, -direction, source)
        yield power(planes)

    def _level(self, planes: Tensor) -> Tensor:
        """Each clip's root mean square over all channels, by Parseval's theorem, within the band that is heard."""
        first_bin = max(2, _LOWEST_HEARD * self.n_fft // self.sample_rate)
        per_frame = torch.linalg.vector_norm(planes[..., first_bin:], dim=-1, keepdim=True).square()
        mean_square = 4 * per_frame.mean((-4, -3, -2), keepdim=True) / (self.n_fft * self.stft.window.square().sum())
        return mean_square.sqrt().clamp_min(1e-12)

    def _mel(self, powers: Tensor) -> Tensor:
        if self.scale == "log":
            return self._filter(powers.sqrt_()).clamp_min_(self.floor).log_()
        peak = powers.amax((-2, -1), keepdim=True)  # of this channel of this clip alone
        floor = (peak * 10 ** (-self.top_db / 10)).clamp_min(self.floor)
        # log2 is the fastest of torch's logarithms, and the filters are linear, so the rest can follow them.
        return self._filter(powers.clamp_min_(floor).log2_()) * (10 * np.log10(2)) + self.a_weighting

    def _filter(self, spectra: Tensor) -> Tensor:
        return torch.cat([spectra[..., bins] @ self.filters[bins, bands] for bins, bands in self._blocks], -1)


def mel_filters(bins: int, bands: int, sample_rate: int, mel_scale: str | float, equal_areas: bool) -> Tensor:
    """Triangular filters up to half the sample rate, (bins, bands), of equal area or else of height 1."""
    if isinstance(mel_scale, str):
        norm = "slaney" if equal_areas else None
        return torchaudio.functional.melscale_fbanks(bins, 0.0, sample_rate / 2, bands, sample_rate, norm, mel_scale)
    hertz = torch.linspace(0, sample_rate / 2, bins)
    edges = mel_scale * torch.linspace(0, math.log1p(sample_rate / 2 / mel_scale), bands + 2).expm1()
    widths, offsets = edges.diff().clamp_min(hertz[1]), hertz[:, None] - edges[1:-1]  # no filter falls between two bins
    filters = (1 - torch.maximum(-offsets / widths[:-1], offsets / widths[1:])).clamp_min(0)
    return filters / (hertz[1] * filters.sum(0)) if equal_areas else filters


def _a_weighting(hertz: Tensor) -> Tensor:
    """The A curve of IEC 61672 in dB, floored at -80."""
    squared = hertz**2
    low, lower_mid, upper_mid, high = (squared + pole**2 for pole in (20.598997, 107.65265, 737.86223, 12194.217))
    gain = 12194.217**2 * squared**2 / (low * (lower_mid * upper_mid).sqrt() * high)
    return (2 + 20 * gain.log10()).clamp_min(-80)
