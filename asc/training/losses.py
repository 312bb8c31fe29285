"""Losses. Each takes logits and soft labels, both (batch, classes), and gives one number."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import nn


class WeightedCrossEntropy(nn.CrossEntropyLoss):
    """Cross-entropy with a weight for each class.

    Args:
        class_counts: The training clips of each class. `SceneModule` supplies them.
        weights: A weight for each class, in the order of the labels. "balanced" takes scikit-learn's rule,
            clips / (classes x the class's clips), so that every class counts alike.
    """

    def __init__(self, class_counts: Sequence[int], weights: Literal["balanced"] | Sequence[float]) -> None:
        counts = torch.tensor(class_counts, dtype=torch.float32)
        if weights == "balanced":
            weight = torch.where(counts > 0, counts.sum() / (counts.count_nonzero() * counts), 0)
        else:
            weight = torch.tensor(weights, dtype=torch.float32)
        if weight.shape != counts.shape or (weight < 0).any():
            raise ValueError(f"there should be {len(counts)} weights, one for each class, and none below zero")
        super().__init__(weight)
