"""An encoder without weights."""

import torch
from torch import Tensor

from asc.encoders.base import Encoder, fine_spectrogram


class BandStatistics(Encoder):
    """Each log-mel band's mean, deviation and change from frame to frame."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrogram = fine_spectrogram()

    def forward(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) to (batch, 3 x bands)."""
        bands = self.spectrogram(waveforms[:, None], [1])[0][:, 0]
        return torch.cat([bands.mean(1), (bands.std(1) + 1e-3).log(), bands.diff(dim=1).abs().mean(1)], 1)
