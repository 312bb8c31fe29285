"""An image network from timm, as a classifier of mel features."""

from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
from pydantic import PositiveInt, validate_call
from torch import Tensor, nn

from asc.audio.windows import window_starts
from asc.errors import AscError, require_extra, suggest
from asc.models.layers import PoolOverTime


class TimmStages(nn.Module):
    """A timm network up to some of its stages. Building it downloads nothing; `load_pretrained` does.

    The arguments are those of `Backbone`.
    """

    def __init__(self, channels: int, backbone: str, stages: list[int], tile: int, stretch: bool) -> None:
        super().__init__()
        self.name, self.channels, self.stages, self.tile = backbone, channels, stages, tile
        try:
            self.body = self._create(channels)
        except (RuntimeError, IndexError, AssertionError) as error:
            raise AscError(f"timm cannot take the stages {stages} from {backbone}: {error}") from error
        facts = self.body.pretrained_cfg
        any_size = not (stretch or facts.get("fixed_input_size") or facts.get("min_input_size"))
        self.image_size = None if any_size else tuple(facts["input_size"][1:])
        self._outputs_nhwc = getattr(self.body, "output_fmt", "NCHW") == "NHWC"

    def stage_outputs(self, features: Tensor) -> list[Tensor]:
        """From (batch, channels, frames, bands) to each stage's maps, with the same axes."""
        images, tiles = features.transpose(2, 3).flip(2), 1  # upright, as a spectrogram is drawn
        if self.image_size:
            starts = window_starts(images.shape[3], self.tile, self.tile)
            images, tiles = torch.stack([images[..., start : start + self.tile] for start in starts], 1), len(starts)
            images = nn.functional.interpolate(images.flatten(0, 1), self.image_size, mode="bilinear")
        outputs = []
        for stage in self.body(images.contiguous(memory_format=torch.channels_last)):
            cells = stage.permute(0, 2, 1, 3) if self._outputs_nhwc else stage.permute(0, 3, 2, 1)
            outputs.append(cells.unflatten(0, (-1, tiles)).flatten(1, 2).permute(0, 3, 1, 2))
        return outputs

    def load_pretrained(self, file: Path | None, setting: str) -> None:
        """From the model hub, or from the file that `setting` names.

        Unless there are three channels, they share the colours' summed filters, so that each starts alike.
        """
        overlay = {"file": str(file)} if file else None
        try:
            if file:
                self._check_fits(file, setting)
            colours = 3 if self.channels == 3 else 1
            loaded = self._create(colours, pretrained=True, pretrained_cfg_overlay=overlay).state_dict()
        except AscError:
            raise
        except Exception as error:  # timm passes on the errors of the hub's client and of each file format
            source = f"from {file}" if file else f"from the model hub; to use a copy, add {setting}=FILE"
            reason = str(error).strip().partition("\n")[0]
            raise AscError(f"The weights of {self.name} cannot be loaded {source}. ({reason})") from error
        self.body.load_state_dict(
            {
                key: loaded[key] if loaded[key].shape == own.shape else loaded[key].expand_as(own) / own.shape[1]
                for key, own in self.body.state_dict().items()
            }
        )

    def _check_fits(self, file: Path, setting: str) -> None:
        """timm passes over whatever does not match when it builds only part of a network, so build the whole."""
        import timm

        weights = timm.models.load_state_dict(str(file))
        if any(key.startswith("models/") for key in weights):
            raise AscError(f"{setting}={file} is one of asc's models, not a timm checkpoint of {self.name}.")
        whole: Any = timm.create_model(self.name)
        own, heads = whole.state_dict(), whole.pretrained_cfg.get("classifier") or ()
        head = tuple(f"{name}." for name in ([heads] if isinstance(heads, str) else heads))
        if own.keys() & weights.keys():  # in timm's names; its classifier is not used, and may be any or none
            weights |= {key: tensor for key, tensor in own.items() if key.startswith(head)}
        try:
            timm.create_model(self.name, pretrained=True, pretrained_cfg_overlay={"state_dict": weights})
        except RuntimeError as error:
            mismatches = [shorten(line, 200) for line in str(error).splitlines()[1:4]] or [str(error)]
            raise AscError("\n  ".join([f"{setting}={file} does not fit {self.name}:", *mismatches])) from error

    def _create(self, channels: int, **options: Any) -> Any:
        require_extra("pretrained", "A timm backbone", "timm")
        import timm

        architecture, _, tag = self.name.partition(".")
        # Only timm's own list: a name like hf-hub:... in a model file would make opening it fetch from anywhere.
        if not timm.is_model(architecture) or (tag and self.name not in timm.list_pretrained(f"{architecture}.*")):
            raise AscError(f"timm has no backbone called {self.name}.{suggest(self.name, timm.list_pretrained())}")
        return timm.create_model(self.name, in_chans=channels, features_only=True, out_indices=self.stages, **options)


class Backbone(TimmStages):
    """A timm network with a linear head.

    Args:
        channels: The input's channels.
        classes: The number of logits.
        backbone: A name from timm's own list, such as "resnet18.a1_in1k".
        stages: The stages whose outputs are pooled and classified. Any later stage is left out.
        tile: A backbone that needs images of one size, as most transformers do, sees the features in tiles of this
            many frames, each stretched to that size.
        stretch: Use such tiles with any other backbone too.
    """

    @validate_call
    def __init__(
        self, *, channels: int, classes: int, backbone: str, stages: list[int], tile: PositiveInt, stretch: bool
    ) -> None:
        super().__init__(channels, backbone, stages, tile, stretch)
        dimensions = sum(self.body.feature_info.channels())
        self.pool = PoolOverTime()
        self.head = nn.Sequential(_StandardiseEmbedding(dimensions), nn.Linear(dimensions, classes))

    def forward(self, features: Tensor) -> Tensor:
        """Features, (batch, channels, frames, bands), to logits, (batch, classes)."""
        return self.head(torch.cat([self.pool(stage) for stage in self.stage_outputs(features)], 1))


class _StandardiseEmbedding(nn.BatchNorm1d):
    """Backbones differ widely in the scale of their outputs."""

    def forward(self, embedding: Tensor) -> Tensor:
        if self.training and len(embedding) == 1:  # an epoch's last batch may have no deviation to take
            return nn.functional.batch_norm(embedding, self.running_mean, self.running_var, self.weight, self.bias)
        return super().forward(embedding)
