"""The LightningModule of a linear probe, which is solved and not trained."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, validate_call
from torch import Tensor
from torch.nn import functional as F

from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.models.linear import LinearHead
from asc.training.module import Batch, SceneModule
from asc.training.ridge import choose_penalty, fit_ridge

_MOST_CLIPS_FOR_CHOOSING = 1500
_CLIPS_PER_BATCH = 2048
_LARGEST_MATRIX = 20_000  # rows; it then takes 3.2 GB, twice


class ProbeModule(SceneModule):
    """Fits a `LinearHead` by ridge regression before the first step. An epoch then only scores it.

    Args:
        penalties: The ridge penalties to choose from, on groups held out of the training clips.
        **options: As for `SceneModule`.
    """

    @validate_call
    def __init__(
        self,
        network: Any = None,
        *,
        penalties: Annotated[list[Annotated[float, Field(ge=1e-3)]], Field(min_length=1)] = (0.01, 0.1, 1.0),  # type: ignore[assignment]
        **options: Any,
    ) -> None:
        super().__init__(network, **options)
        self._keep(penalties=penalties)
        self.penalties, self.penalty, self.automatic_optimization = penalties, 0.0, False

    def build(self, data: SceneDataModule, bf16: bool) -> None:
        """Also refuses what cannot be solved."""
        super().build(data, bf16)
        if not isinstance(self.classifier.network, LinearHead) or data.crop:
            raise AscError("experiment=probe solves for network=linear on whole clips, and takes no other network.")
        clips = sum(clip.split == "train" for clip in data.corpus.index.clips)
        if min(clips, dimensions := self.classifier.network.dense.in_features) > _LARGEST_MATRIX:
            raise AscError(
                f"A probe takes at most {_LARGEST_MATRIX:,} clips or {_LARGEST_MATRIX:,} dimensions, and this one has "
                f"{clips:,} and {dimensions:,}. Use fewer channels or encoders."
            )

    @torch.no_grad()
    def initialise(self, data: SceneDataModule) -> None:
        """Choose the penalty, and solve. The penalty pulls the weights towards zero, or to the earlier model's."""
        head, manifest, clips = self.classifier.network, data.manifest, data.train_clips
        head.dense.weight.zero_()
        head.dense.bias.zero_()
        super().initialise(data)
        start = torch.cat([head.dense.weight.T, head.dense.bias[None]])

        sample = np.sort(np.random.default_rng(0).permutation(clips)[:_MOST_CLIPS_FOR_CHOOSING])
        inputs, labels = self._rows(*next(iter(replace(data.whole_clips(sample), batch_size=len(sample)))))
        groups = torch.as_tensor(manifest.group_numbers[sample], device=self.device)
        unseen = torch.as_tensor(~np.isin(sample, manifest.known_before), device=self.device)
        judged = unseen if self.earlier else torch.ones_like(unseen)
        self.penalty, scale = choose_penalty(inputs, labels, groups, self.penalties, inputs @ start, judged)

        rows = (self._rows(*batch) for batch in replace(data.whole_clips(clips), batch_size=_CLIPS_PER_BATCH))
        residuals = ((inputs, labels - inputs @ start) for inputs, labels in rows)
        weights = start + fit_ridge(residuals, len(clips), len(start), self.penalty)
        head.dense.weight.copy_(weights[:-1].T)
        head.dense.bias.copy_(weights[-1])
        head.scale.fill_(scale)

    def configure_optimizers(self) -> None:
        """None."""

    @torch.no_grad()
    def training_step(self, batch: Batch, batch_idx: int) -> None:  # type: ignore[override]
        """Logs the loss and the chosen penalty."""
        loss = self._step_loss(*batch, self.classifier.network)
        self.log_dict(
            {"train/loss": loss, "penalty": self.penalty}, on_step=False, on_epoch=True, batch_size=len(batch[1])
        )

    def _rows(self, features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """With a last column of ones, for the bias."""
        return F.pad(self.classifier.normalise(features).flatten(1), (0, 1), value=1), self.soft_labels(targets)
