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
        """Choose the penalty, and solve."""
        super().initialise(data)
        clips, dense = data.train_clips, self.classifier.network.dense
        sample = np.sort(np.random.default_rng(0).permutation(clips)[:_MOST_CLIPS_FOR_CHOOSING])
        groups = np.unique([data.manifest.clips[number].group for number in sample], return_inverse=True)[1]
        inputs, labels = self._rows(*next(iter(replace(data.whole_clips(sample), batch_size=len(sample)))))
        self.penalty, scale = choose_penalty(inputs, labels, torch.from_numpy(groups).to(self.device), self.penalties)

        batches = (self._rows(*batch) for batch in replace(data.whole_clips(clips), batch_size=_CLIPS_PER_BATCH))
        weights = fit_ridge(batches, len(clips), inputs.shape[1], self.penalty)
        dense.weight.copy_(weights[:-1].T)
        dense.bias.copy_(weights[-1])
        self.classifier.network.scale.fill_(scale)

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
