"""The base class of the encoders, and how their frames are pooled."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asc.features.frontend import MelFrontEnd

_STRETCHES = 5


class Encoder(nn.Module):
    """Waveforms, (batch, samples), to embeddings, (batch, dimensions). Its weights never change.

    A subclass defines `forward`. If its weights come from elsewhere, it fetches them in `load_pretrained`, not in
    `__init__`, so that a model file opens offline.

    Attributes:
        sample_rate: Of the waveforms, in Hz.
        body: The part that runs in bf16 where the hardware has it, or None.
        config: Numbers that `restore` needs to rebuild the body. The model file keeps them.
    """

    sample_rate = 44_100

    def __init__(self) -> None:
        super().__init__()
        self.body: Any = None
        self.config: dict[str, Any] = {}

    def load_pretrained(self) -> None:
        """Take the publisher's weights."""

    def restore(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        """Take the `config` and the state dict that a model file holds."""
        self.config = dict(config)
        self.load_state_dict(weights)

    @property
    def dtype(self) -> torch.dtype:
        """What the body takes."""
        return next(self.body.parameters()).dtype


def pool(frames: Tensor, waveforms: Tensor) -> Tensor:
    """Frames, (batch, frames, dimensions), to (batch, 3 x dimensions).

    The mean tells the background. The mean weighted by loudness tells the foreground, however much silence lies
    around it. The mean of the peaks of five stretches tells brief sounds that come again.
    """
    frames = frames.float()
    # The change from sample to sample is hardly moved by wind and rumble.
    loudness = F.adaptive_avg_pool1d(waveforms.diff().abs()[:, None], frames.shape[1]) + 1e-12
    foreground = (loudness / loudness.sum(2, keepdim=True) @ frames)[:, 0]
    peaks = [stretch.amax(1) for stretch in frames.tensor_split(min(_STRETCHES, frames.shape[1]), 1)]
    return torch.cat([frames.mean(1), foreground, torch.stack(peaks).mean(0)], 1)


def fine_spectrogram() -> MelFrontEnd:
    """128 bands at 44.1 kHz, 7 Hz apart at the bottom: hums and rumbles tell much about a place."""
    return MelFrontEnd(
        sample_rate=44_100, n_fft=4096, window="hann", hop=1024, bands=128, mel_scale=200, scale="log", floor=1e-5
    )
