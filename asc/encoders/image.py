"""Any image network from timm, looking at a spectrogram."""

import math
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, PositiveInt, validate_call
from torch import Tensor
from torch.nn import functional as F

from asc.encoders.base import Encoder, fine_spectrogram, pool
from asc.models.backbone import TimmStages

_NATS_PER_DECIBEL = math.log(10) / 20
_KEPT_RANGE, _BLACK_TO_WHITE = 80 * _NATS_PER_DECIBEL, 44 * _NATS_PER_DECIBEL
_MEAN_GREY = 0.45  # of ImageNet


class ImageEncoder(Encoder):
    """Pools some stages of a timm network over time, for the lower and the upper half of the bands.

    Args:
        backbone: A name from timm's own list, such as "resnet50.a1_in1k".
        stages: The stages whose outputs are pooled, from 0. Any later stage is left out.
        weights: A checkpoint file. By default the weights come from the model hub.
        tile: A backbone that needs images of one size sees tiles of this many frames, each stretched to that size.
        stretch: Use such tiles with any other backbone too.
    """

    @validate_call
    def __init__(
        self,
        *,
        backbone: str,
        stages: Annotated[list[int], Field(min_length=1)],
        weights: Path | None = None,
        tile: PositiveInt = 128,
        stretch: bool = False,
    ) -> None:
        super().__init__()
        self.weights, self.spectrogram = weights, fine_spectrogram()
        self.body = TimmStages(3, backbone, stages, tile, stretch).to(memory_format=torch.channels_last)

    def load_pretrained(self) -> None:
        """From the model hub, or from `weights`."""
        self.body.load_pretrained(self.weights, "features.encoders.timm.weights")

    def picture(self, waveforms: Tensor) -> Tensor:
        """A grey image, (batch, 1, frames, bands). Black is 0 and white 1, but loud cells are not clipped."""
        [bands] = self.spectrogram(waveforms[:, None], [1])
        bands = torch.maximum(bands, bands.amax((2, 3), keepdim=True) - _KEPT_RANGE)
        return _MEAN_GREY + (bands - bands.mean((2, 3), keepdim=True)) / _BLACK_TO_WHITE

    def inputs(self, waveforms: Tensor) -> Tensor:
        """The picture in three colours, normalised as in the network's training: (batch, 3, frames, bands)."""
        facts = self.body.body.pretrained_cfg
        mean, deviation = (waveforms.new_tensor(facts[key])[:, None, None] for key in ("mean", "std"))
        return (self.picture(waveforms) - mean) / deviation

    def forward(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) to (batch, 6 x the stages' channels)."""
        pooled = []
        for stage in self.body.stage_outputs(self.inputs(waveforms).to(self.dtype)):
            halves = F.adaptive_avg_pool2d(stage.float(), (stage.shape[2], 2))
            pooled.append(pool(halves.permute(0, 2, 3, 1).flatten(2), waveforms))
        return torch.cat(pooled, 1)
