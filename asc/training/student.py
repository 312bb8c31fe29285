"""The LightningModule that learns from the labels and from what teachers made of the same clips."""

import numpy as np
import torch
from pydantic import PositiveFloat, validate_call
from torch import Tensor
from torch.nn import functional as F

from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.models.classifier import Classifier
from asc.study.folder import Study
from asc.study.settings import RunSettings, Share
from asc.training.module import SceneModule


class StudentModule(SceneModule):
    """Without `teachers`, the fingerprint that `asc.distill` gives them, it trains on the labels alone."""

    table: Tensor  # a row per clip: its label, then the teachers' softened probabilities

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        classifier: Classifier,
        settings: RunSettings,
        teachers: str | None,
        teacher_share: Share,
        temperature: PositiveFloat,
    ) -> None:
        super().__init__(classifier, settings)
        self.teachers, self.teacher_share, self.temperature = teachers, teacher_share, temperature

    def connect(self, data: SceneDataModule) -> None:
        if self.teachers is None:
            return
        assert self.settings.study is not None
        path = Study(self.settings.study).lesson_file(self.teachers, self.settings.fold)
        if not path.exists():
            raise AscError(f"The teachers' answers, {path}, are missing. `python -m asc.distill` writes them.")
        softened = (torch.from_numpy(np.load(path)).log() / self.temperature).softmax(1)
        table = torch.cat([super().labels(data.targets), softened], 1)
        self.register_buffer("table", table.to(data.maps.device), persistent=False)
        data.train_targets = torch.arange(len(table))

    def labels(self, targets: Tensor) -> Tensor:
        return self.table[targets] if self.teachers else super().labels(targets)

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.teachers is None:
            return super().criterion(logits, labels)
        own, taught = labels.chunk(2, 1)  # mixup has blended both alike
        imitation = F.kl_div((logits / self.temperature).log_softmax(1), taught, reduction="batchmean")
        return F.cross_entropy(logits, own).lerp(self.temperature**2 * imitation, self.teacher_share)
