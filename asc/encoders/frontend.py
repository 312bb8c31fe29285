"""The front end of `experiment=probe`: each channel of a clip becomes one embedding."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt, validate_call
from torch import Tensor, nn

from asc import hardware
from asc.encoders.base import Encoder
from asc.errors import AscError
from asc.features.base import USUAL_LEVEL, EncoderSpec, FrontEnd
from asc.features.exportable import resampled
from asc.features.pae import Method, primary_ambient
from asc.models.layers import count_multiply_adds
from asc.tensors import checksum_of, part

_SECONDS_PER_BATCH = 20
_PAE_FFT = 2048
_LARGEST_VALUE = 60_000.0  # the cache holds half precision


class EmbeddingFrontEnd(FrontEnd):
    """Runs frozen encoders on each channel, and joins their embeddings into one frame.

    The encoders' weights are rounded to bf16, so that all hardware uses the very same ones.

    Args:
        encoders: By name. One that is None is left out.
        keep_level: If false, each clip is first scaled to one level, so that the recorder's gain does not matter.
        bf16: Run the encoders in bf16 where the hardware has it.
        pae: The method of primary-ambient extraction, for channel mode 4. See `asc.features.pae`.
        pae_bands: The number of frequency bands in which PAE is estimated separately.
        max_frequency: In Hz. Above it, the spectrum counts as silent.
    """

    sample_rate = 44_100
    fewest_samples = 4096

    @validate_call
    def __init__(
        self,
        *,
        encoders: dict[str, Any],
        keep_level: bool = False,
        bf16: bool = True,
        pae: Method = "ls",
        pae_bands: Annotated[int, Field(gt=0, le=256)] = 1,
        max_frequency: PositiveInt | None = None,
    ) -> None:
        super().__init__()
        chosen = {name: encoder for name, encoder in sorted(encoders.items()) if encoder is not None}
        if not chosen or not all(isinstance(encoder, Encoder) for encoder in chosen.values()):
            raise ValueError("it needs one or more encoders, each a subclass of asc.encoders.base.Encoder")
        self.encoders: Any = nn.ModuleDict(chosen)
        self.keep_level, self.bf16, self.max_frequency = keep_level, bf16, max_frequency
        self.pae, self.pae_bands = pae, pae_bands
        self._stored: dict[str, Tensor] = {}
        self._multiply_adds: dict[float, int] = {}

    def load_pretrained(self) -> None:
        """Take the publishers' weights, and learn the embeddings' sizes."""
        for name, encoder in self.encoders.items():
            encoder.load_pretrained()
            if encoder.body is not None:
                encoder.body.bfloat16()
            weights = {key: tensor.clone() for key, tensor in encoder.state_dict().items()}
            checksum = checksum_of(weights)
            self._stored |= {f"encoders/{checksum}/{key}": tensor for key, tensor in weights.items()}
            dimensions = self._dimensions(encoder)
            self.encoder_specs[name] = EncoderSpec(checksum=checksum, config=encoder.config, dimensions=dimensions)
        self.bands = sum(spec.dimensions for spec in self.encoder_specs.values())

    def restore(self, specs: Mapping[str, EncoderSpec], tensors: Mapping[str, Tensor]) -> None:
        """Take the weights from the tensors of a model file."""
        for name, encoder in self.encoders.items():
            try:
                encoder.restore(specs[name].config, part(tensors, f"encoders/{specs[name].checksum}/"))
                if self._dimensions(encoder) != specs[name].dimensions:
                    raise ValueError("its embedding has another size")
            except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
                raise AscError(f"The encoder {name} cannot be rebuilt from this model file: {error}") from error
        self.encoder_specs, self.bands = dict(specs), sum(spec.dimensions for spec in specs.values())

    def stored_weights(self) -> dict[str, Tensor]:
        """What `load_pretrained` took, under the names that it has in a model file."""
        return self._stored

    def identity(self, channel_mode: int) -> list[Any]:
        """The encoders' own settings are added by whoever has them."""
        pae_settings = [self.pae, self.pae_bands] if channel_mode == 4 else []
        encoders = {name: spec.model_dump() for name, spec in self.encoder_specs.items()}
        return [channel_mode, encoders, self.keep_level, self.bf16, self.max_frequency, *pae_settings]

    def frames(self, seconds: float) -> int:
        """One, whatever the length."""
        return 1

    def clips_per_batch(self, seconds: float) -> int:
        """Enough for large matrix products."""
        return max(1, round(_SECONDS_PER_BATCH / seconds))

    def multiply_adds(self, seconds: float) -> int:
        """The encoders' MACs for one channel of a clip of this length."""
        if seconds not in self._multiply_adds:
            clip = self._device_marker.new_zeros(1, self.samples(seconds))
            self._multiply_adds[seconds] = count_multiply_adds(self._embed, clip)
        return self._multiply_adds[seconds]

    def to(self, *args: Any, **kwargs: Any) -> "EmbeddingFrontEnd":
        """Also takes the precision that is fastest on the new device."""
        super().to(*args, **kwargs)
        for encoder in self.encoders.values():
            self._settle(encoder)
        return self

    def forward(self, waveform: Tensor, channel_modes: Sequence[int]) -> list[Tensor]:
        """Waveforms, (..., 1 or 2, samples), to embeddings, (..., channels, 1, dimensions), for each channel mode."""
        with torch.autocast(waveform.device.type, enabled=False):
            signals = [self._signals(waveform.float(), mode) for mode in channel_modes]
            return [self._embed(one.flatten(0, -2)).reshape(*one.shape[:-1], 1, -1) for one in signals]

    def _signals(self, waveform: Tensor, channel_mode: int) -> Tensor:
        """What the encoders hear: (..., channels, samples)."""
        samples = waveform.shape[-1]
        if channel_mode == 1:
            waveform = waveform.mean(-2, keepdim=True)
        waveform = waveform - waveform.mean(-1, keepdim=True)
        if self.max_frequency:  # before the level is taken, which would otherwise tell of the band above
            heard_bins = 1 + self.max_frequency * samples // self.sample_rate
            waveform = torch.fft.irfft(torch.fft.rfft(waveform)[..., :heard_bins], samples)
        if not self.keep_level:
            level = waveform.square().mean((-2, -1), keepdim=True).sqrt()
            waveform = waveform * (USUAL_LEVEL / level.clamp_min(1e-12))
        if channel_mode < 4:
            return waveform
        frame: Any = {"n_fft": _PAE_FFT, "hop_length": _PAE_FFT // 2}
        frame["window"] = torch.hann_window(_PAE_FFT, device=waveform.device)
        padded = nn.functional.pad(waveform.flatten(0, -2), (0, _PAE_FFT))  # so that two frames cover every sample
        spectrum = torch.stft(padded, **frame, return_complex=True).unflatten(0, (-1, 2))
        primary = primary_ambient(spectrum, self.pae, self.pae_bands)[0]
        primary = torch.istft(primary.flatten(0, 1), **frame)[:, :samples].reshape(waveform.shape)
        return torch.cat([primary, waveform - primary], -2)

    def _embed(self, signals: Tensor) -> Tensor:
        """(signals, samples) to (signals, dimensions)."""
        at_rate = {self.sample_rate: signals}
        for rate in {encoder.sample_rate for encoder in self.encoders.values()} - at_rate.keys():
            at_rate[rate] = resampled(signals, self.sample_rate, rate)
        embeddings = [encoder(at_rate[encoder.sample_rate]).float() for encoder in self.encoders.values()]
        return torch.cat(embeddings, 1).clamp(-_LARGEST_VALUE, _LARGEST_VALUE)

    def _settle(self, encoder: Encoder) -> None:
        encoder.eval().requires_grad_(False)
        if encoder.body is not None:
            fast = self.bf16 and hardware.has_bf16(self._device_marker.device)
            encoder.body.to(torch.bfloat16 if fast else torch.float32)

    def _dimensions(self, encoder: Encoder) -> int:
        self._settle(encoder)
        with torch.no_grad():
            embedding = encoder(torch.zeros(1, encoder.sample_rate // 4))
        if embedding.ndim != 2:
            raise AscError(f"{type(encoder).__name__} should give (batch, dimensions), not {tuple(embedding.shape)}.")
        return embedding.shape[1]
