"""The LightningModule that learns from the labels and from its teachers' soft targets."""

from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, validate_call
from torch import Tensor
from torch.nn import functional as F

from asc.components import Share
from asc.errors import AscError
from asc.training.module import SceneModule


class StudentModule(SceneModule):
    """Knowledge distillation (Hinton et al., 2015). Without soft targets it trains on the labels alone.

    Args:
        soft_targets: The teachers' probabilities for every clip of the corpus, (clips, classes).
        teachers: Their fingerprint, which `asc distill` sets.
        teacher_share: The weight of the divergence from the teachers; the labels' loss has the rest.
        temperature: Softens the teachers' and the student's probabilities alike.
        **options: As for `SceneModule`.
    """

    table: Tensor  # a row per clip: its label, then the teachers' softened probabilities

    @validate_call
    def __init__(
        self,
        network: Any = None,
        *,
        soft_targets: Any = None,
        teachers: str | None = None,
        teacher_share: Share = 0.7,
        temperature: PositiveFloat = 2.0,
        **options: Any,
    ) -> None:
        super().__init__(network, **options)
        self._keep(teachers=teachers, teacher_share=teacher_share, temperature=temperature)
        self.soft_targets: np.ndarray | None = soft_targets
        self.teachers, self.teacher_share, self.temperature = teachers, teacher_share, temperature

    def setup(self, stage: str) -> None:
        """For training, also joins each clip's label and soft targets."""
        super().setup(stage)
        if stage != "fit":
            return
        if self.soft_targets is not None:
            data = self._data
            softened = (torch.from_numpy(self.soft_targets).log() / self.temperature).softmax(1)
            self.register_buffer("table", torch.cat([super().soft_labels(data.targets), softened], 1), persistent=False)
            data.train_targets = torch.arange(len(self.table))  # so that a batch names its clips, not their classes
        elif self.teachers:
            raise AscError("The teachers' soft targets are missing. `python -m asc.distill` writes them.")

    def soft_labels(self, targets: Tensor) -> Tensor:
        """With teachers, clip numbers to (batch, 2 x classes): the label, then the soft targets."""
        return super().soft_labels(targets) if self.soft_targets is None else self.table[targets]

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The labels' loss, blended with the divergence from the teachers."""
        if self.soft_targets is None:
            return super().criterion(logits, labels)
        own, taught = labels.chunk(2, 1)  # mixup has blended both alike
        imitation = F.kl_div((logits / self.temperature).log_softmax(1), taught, reduction="batchmean")
        return super().criterion(logits, own).lerp(self.temperature**2 * imitation, self.teacher_share)
