"""The LightningModule that learns from the labels, and from what its teachers make of the same audio."""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, validate_call
from torch import Tensor, nn
from torch.nn import functional as F

from asc.components import Share
from asc.data.batches import Examples, FeatureTable
from asc.data.datamodule import SceneDataModule
from asc.errors import AscError
from asc.inference.trained_on import TrainedOn, hashed
from asc.training.graphs import Network
from asc.training.module import SceneModule
from asc.training.transfer import output_layer

UNLABELLED = -1


class SoftTargets(NamedTuple):
    """A row for each excerpt and mixture that a student may hear."""

    digests: np.ndarray  # by which its features are cached
    clips: np.ndarray  # (rows, 2): the numbers of the two clips that were mixed, or UNLABELLED
    labels: np.ndarray  # (rows, classes): the clips' labels, blended; for unlabelled audio, the probabilities
    probabilities: np.ndarray  # (rows, classes): the teachers' mean
    embeddings: np.ndarray  # (rows, dimensions): the principal components of the teachers' embeddings
    sources: np.ndarray  # the digest of the first clip


class StudentModule(SceneModule):
    """Knowledge distillation (Hinton et al., 2015) with a hint (Romero et al., 2015).

    Without soft targets it trains on the labels alone.

    Args:
        soft_targets: A `SoftTargets`.
        teachers: Their fingerprint, which `asc distill` sets.
        unlabelled: The fingerprint of `data.unlabelled`, which `asc distill` sets.
        mixtures: How many mixtures the teachers judge for each plain excerpt.
        teacher_share: The weight of the divergence from the teachers; the labels' loss has the rest.
        temperature: Softens the teachers' and the student's probabilities alike.
        embedding_weight: The weight of the squared error with which a dense layer, which is not kept, predicts the
            teachers' embedding from the student's.
        **options: As for `SceneModule`.
    """

    table: Tensor  # a row for each example: its label, the softened probabilities and the embedding

    @validate_call
    def __init__(
        self,
        network: Any = None,
        *,
        soft_targets: Any = None,
        teachers: str | None = None,
        unlabelled: str | None = None,
        mixtures: NonNegativeInt = 0,
        teacher_share: Share = 0.7,
        temperature: PositiveFloat = 2.0,
        embedding_weight: NonNegativeFloat = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(network, **options)
        self._keep(teachers=teachers, unlabelled=unlabelled, mixtures=mixtures, teacher_share=teacher_share)
        self._keep(temperature=temperature, embedding_weight=embedding_weight)
        self.soft_targets: SoftTargets | None = soft_targets
        self.teachers, self.teacher_share, self.temperature = teachers, teacher_share, temperature
        self.embedding_weight = embedding_weight
        self.projection: nn.Linear | None = None
        self._embedding = torch.empty(0)

    def setup(self, stage: str) -> None:
        """For training, also puts the examples that the teachers have judged in the place of the training clips."""
        super().setup(stage)
        if stage == "fit" and self.soft_targets is not None:
            self._take_examples(self._data, self.soft_targets)
        elif stage == "fit" and self.teachers:
            raise AscError("The teachers' soft targets are missing. `python -m asc.distill` writes them.")

    def soft_labels(self, targets: Tensor) -> Tensor:
        """With teachers, the numbers of examples to their rows of `table`."""
        return super().soft_labels(targets) if self.soft_targets is None else self.table[targets]

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The labels' loss, blended with the divergence from the teachers, plus the error of the embedding."""
        if self.soft_targets is None:
            return super().criterion(logits, labels)
        classes = logits.shape[1]
        own, taught, embedding = labels.tensor_split([classes, 2 * classes], 1)  # mixup has blended all alike
        imitation = F.cross_entropy(logits / self.temperature, taught)
        loss = super().criterion(logits, own).lerp(self.temperature**2 * imitation, self.teacher_share)
        if self.projection is None:
            return loss
        pooled = self._embedding.reshape(len(logits), -1, self.projection.in_features).mean(1)
        return loss + self.embedding_weight * F.mse_loss(self.projection(pooled).float(), embedding)

    def _step_loss(self, features: Tensor, targets: Tensor, network: Network) -> Tensor:
        def keep_embedding(layer: nn.Module, inputs: tuple[Tensor]) -> None:
            self._embedding = inputs[0]

        if self.projection is None:
            return super()._step_loss(features, targets, network)
        with self.classifier.get_submodule(self._output).register_forward_pre_hook(keep_embedding):
            return super()._step_loss(features, targets, network)

    def _take_examples(self, data: SceneDataModule, targets: SoftTargets) -> None:
        heard = np.isin(targets.clips, [UNLABELLED, *data.train_clips]).all(1)  # `holdout` may have taken some
        targets = SoftTargets(*(column[heard] for column in targets))
        softened = (torch.from_numpy(targets.probabilities).log() / self.temperature).softmax(1)
        columns = [torch.from_numpy(targets.labels), softened]
        self._output = output_layer(self.classifier) or ""
        if self.embedding_weight and self._output:
            # Label smoothing blends in the mean of a whole row, which the embedding must not make negative.
            columns.append(torch.from_numpy(targets.embeddings - targets.embeddings.mean(1, keepdims=True)))
            inputs = cast(nn.Linear, self.classifier.get_submodule(self._output)).in_features
            self.projection = nn.Linear(inputs, columns[2].shape[1])
        self.register_buffer("table", torch.cat(columns, 1).float(), persistent=False)

        store = data.corpus.store(data.channels, data.example_seconds)
        features = FeatureTable.of(store, targets.digests.tolist(), data.table.device)
        data.examples = Examples(
            features, features.first_frames, torch.arange(len(self.table)), len({*targets.sources})
        )
        unlabelled = targets.sources[targets.clips[:, 0] == UNLABELLED].tolist()
        self._trained_on["unlabelled"] = TrainedOn(frozenset(map(hashed, unlabelled)), complete=True)
