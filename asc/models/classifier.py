"""A network together with everything that turns a clip's maps into class probabilities."""

from typing import Annotated, Literal

import torch
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from asc.audio.windows import window_starts
from asc.components import Spec, build
from asc.data.manifest import LONGEST_CLIP, SHORTEST_CLIP
from asc.errors import AscError
from asc.study.settings import Window

_MOST_CELLS = 50_000_000  # of a clip's windows together, in one channel


class Blueprint(BaseModel):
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
    pick_channels: list[NonNegativeInt] | None = None  # of a multichannel recorder
    code: dict[str, str] = {}  # a checksum for each part that is the user's own, by its target


class Classifier(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        window = blueprint.crop or Window(frames=blueprint.frames, hop=blueprint.frames)
        self.window = window.frames
        self.starts = window_starts(blueprint.frames, window.frames, window.hop)
        if window.frames > blueprint.frames or len(self.starts) * window.frames * blueprint.bands > _MOST_CELLS:
            raise AscError(
                f"Crops of {window.frames:,} frames, {window.hop:,} apart, are too long or too many for a clip of "
                f"{blueprint.frames:,} frames."
            )
        shape = {"channels": blueprint.channels, "frames": window.frames, "bands": blueprint.bands}
        self.normalise = build("normalisation", blueprint.normalisation, **shape)
        self.network = build(
            "network", blueprint.network, **shape, classes=blueprint.classes, cropping=blueprint.crop is not None
        ).to(memory_format=torch.channels_last)

    def forward(self, maps: Tensor) -> Tensor:
        """Clips, (batch, channels, frames, bands), to the mean of their windows' probabilities."""
        clips = self.normalise(maps).permute(0, 2, 3, 1)
        windows = torch.stack([clips[:, start : start + self.window] for start in self.starts], 1)
        logits = self.network(windows.flatten(0, 1).permute(0, 3, 1, 2))
        return logits.float().softmax(-1).unflatten(0, (-1, len(self.starts))).mean(1)
