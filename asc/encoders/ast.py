"""The Audio Spectrogram Transformer (Gong, Chung and Glass, 2021), which learnt the sounds of AudioSet."""

import json
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchaudio.compliance import kaldi

from asc.encoders.transformer import TransformerEncoder

_CLASS_TOKENS = 2


class ASTEncoder(TransformerEncoder):
    """A clip is padded to the model's 10.24 s, as in its training, and a longer one is taken in equal parts.

    Only the patches that hold audio are pooled.
    """

    model_type = "audio-spectrogram-transformer"
    depth_key = "num_hidden_layers"
    size_keys = (
        *("hidden_size", "num_attention_heads", "intermediate_size", "layer_norm_eps"),
        *("patch_size", "frequency_stride", "time_stride", "max_length", "num_mel_bins"),
    )

    def body_class(self) -> Any:
        """The model without its classifier."""
        from transformers import ASTModel

        return ASTModel

    def load_pretrained(self) -> None:
        """Also takes the mean and deviation of the model's training features."""
        super().load_pretrained()
        extractor = json.loads(self.file("preprocessor_config.json").read_bytes())
        self.config |= {key: extractor[key] for key in ("mean", "std")}

    def inputs(self, waveforms: Tensor) -> list[tuple[Tensor, int]]:
        """For each part of the clips, Kaldi's filter banks, (batch, max_length, bands), and the frames with audio."""
        config, parts = self.config, []
        options = {"sample_frequency": self.sample_rate, "window_type": "hanning"}
        banks = torch.stack(
            [kaldi.fbank(one[None], num_mel_bins=config["num_mel_bins"], **options) for one in waveforms]
        )
        for part in banks.tensor_split(math.ceil(banks.shape[1] / config["max_length"]), 1):
            padded = F.pad(part, (0, 0, 0, config["max_length"] - part.shape[1]))
            parts.append(((padded - config["mean"]) / (2 * config["std"]), part.shape[1]))
        return parts

    def forward(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) to (batch, 3 x layers x the model's width)."""
        grid, windows = self.body.embeddings.get_shape(self.body.config), []
        for banks, frames in self.inputs(waveforms):
            heard = math.ceil(frames / self.config["time_stride"])
            outputs = self.layer_outputs(self.body.embeddings(banks.to(self.dtype)))
            windows.append([one[:, _CLASS_TOKENS:].float().unflatten(1, grid).mean(1)[:, :heard] for one in outputs])
        return self.pooled(windows, waveforms)
