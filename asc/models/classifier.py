"""A network together with everything that turns a clip's features into class probabilities."""

from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from asc.audio.windows import LONGEST_CLIP, SHORTEST_CLIP, Window, crop_starts
from asc.components import Spec, build
from asc.errors import AscError
from asc.features.base import EncoderSpec
from asc.files import fingerprint
from asc.models.layers import set_memory_format

_MOST_CELLS = 50_000_000  # of a clip's windows together, in one channel


class ModelSpec(BaseModel):
    """Plain values from which a classifier and its front end are rebuilt."""

    features: Spec
    channels: Literal[1, 2, 4]
    clip_seconds: Annotated[float, Field(ge=SHORTEST_CLIP, le=LONGEST_CLIP)]
    frames: PositiveInt
    bands: PositiveInt
    crop: Window | None
    normalisation: Spec
    network: Spec
    classes: PositiveInt
    bf16: bool  # it was trained so, and runs so wherever the hardware has it
    pick_channels: Annotated[list[NonNegativeInt], Field(min_length=1)] | None = None  # of a multichannel recorder
    channels_last: bool = True  # faster, but a network that calls `view` may need torch's usual memory format
    code: dict[str, str] = {}  # a checksum for each part that is the user's own, by its target
    encoders: dict[str, EncoderSpec] = {}  # the front end's, in the order of their embeddings

    @property
    def front_end_key(self) -> str:
        """The same for models that can share a front end."""
        return fingerprint(self.model_dump(include={"features", "encoders"}))


class Classifier(nn.Module):
    """Normalises a clip's features, cuts them into crops, and averages the network's probabilities over the crops.

    Args:
        spec: The shapes, and the parts to build.
        network: Used instead of building `spec.network`: (batch, channels, frames, bands) to logits.
    """

    def __init__(self, spec: ModelSpec, network: nn.Module | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.window, self.starts = crop_starts(spec.frames, spec.crop)
        hop = spec.crop.hop if spec.crop else spec.frames
        if self.window > spec.frames or len(self.starts) * self.window * spec.bands > _MOST_CELLS:
            raise AscError(
                f"Crops of {self.window:,} frames, {hop:,} apart, are too long or too many for a clip of "
                f"{spec.frames:,} frames."
            )
        shape = {"channels": spec.channels, "frames": self.window, "bands": spec.bands}
        blocks = [encoder.dimensions for encoder in spec.encoders.values()] or [spec.bands]
        self.normalise = build("normalisation", spec.normalisation, **shape, blocks=blocks)
        if network is None:
            network = build("network", spec.network, **shape, classes=spec.classes, cropping=spec.crop is not None)
        self.network: Any = network
        set_memory_format(network, torch.channels_last if spec.channels_last else torch.contiguous_format)
        if not spec.channels_last:
            network.register_forward_pre_hook(_contiguous)

    def forward(self, features: Tensor) -> Tensor:
        """The features of whole clips, (batch, channels, frames, bands), to probabilities, (batch, classes)."""
        clips = self.normalise(features).permute(0, 2, 3, 1)
        windows = torch.stack([clips[:, start : start + self.window] for start in self.starts], 1)
        logits = self.network(windows.flatten(0, 1).permute(0, 3, 1, 2))
        return logits.float().softmax(-1).unflatten(0, (-1, len(self.starts))).mean(1)


def _contiguous(network: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].clone(memory_format=torch.contiguous_format)
