"""The encoder of Whisper (Radford et al., 2022). It learnt speech, but its early layers hear the place too."""

import math
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from asc.encoders.transformer import TransformerEncoder
from asc.features.frontend import mel_filters

_N_FFT, _HOP = 400, 160


class WhisperEncoder(TransformerEncoder):
    """The position table is cut to the clip, so nothing is padded to 30 s. A longer clip is taken in equal parts."""

    model_type = "whisper"
    depth_key = "encoder_layers"
    size_keys = ("d_model", "encoder_attention_heads", "encoder_ffn_dim", "max_source_positions", "num_mel_bins")
    key_mapping: ClassVar[dict[str, str]] = {r"^(model\.)?encoder\.": ""}

    def body_class(self) -> Any:
        """The encoder alone."""
        from transformers.models.whisper import modeling_whisper

        return modeling_whisper.WhisperEncoder

    @cached_property
    def _filters(self) -> Tensor:
        return mel_filters(_N_FFT // 2 + 1, self.config["num_mel_bins"], self.sample_rate, "slaney", True)

    def inputs(self, waveforms: Tensor) -> Tensor:
        """Whisper's own log-mel spectrogram, (batch, bands, frames)."""
        window = torch.hann_window(_N_FFT, device=waveforms.device)
        spectrum = torch.stft(waveforms, _N_FFT, _HOP, window=window, return_complex=True)[..., :-1]
        bands = (self._filters.T.to(window.device) @ (spectrum.real**2 + spectrum.imag**2)).clamp_min(1e-10).log10()
        return (torch.maximum(bands, bands.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def forward(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) to (batch, 3 x layers x the model's width)."""
        inputs, body, windows = self.inputs(waveforms).to(self.dtype), self.body, []
        for part in inputs.tensor_split(math.ceil(inputs.shape[2] / (2 * body.max_source_positions)), 2):
            tokens = F.gelu(body.conv2(F.gelu(body.conv1(part)))).mT.contiguous()
            windows.append(self.layer_outputs(tokens + body.embed_positions.weight[: tokens.shape[1]]))
        return self.pooled(windows, waveforms)
