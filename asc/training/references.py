"""Choosing and embedding the clips by which a model file tells unknown audio."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor

from asc.data.datamodule import SceneDataModule
from asc.inference.model import InferenceModel
from asc.inference.novelty import fit_detector

_MOST_CLIPS = 1000


def novelty_tensors(name: str, model: InferenceModel, data: SceneDataModule) -> dict[str, Tensor]:
    """For the model called `name`, which was trained on `data`. The threshold comes from the validation clips."""

    def embed(clips: np.ndarray) -> Tensor:
        return torch.cat([model.with_embeddings(features)[1].cpu() for features, _ in data.whole_clips(clips)])

    training, held_out = (_spread_over_groups(data, clips) for clips in (data.train_clips, data.val_clips))
    groups = torch.from_numpy(data.manifest.group_numbers[training])
    return fit_detector(name, embed(training), groups, embed(held_out) if len(held_out) else None)


def _spread_over_groups(data: SceneDataModule, clips: np.ndarray) -> np.ndarray:
    """A random clip of each group, then a second of each, and so on, so that long recordings crowd none out."""
    shuffled, taken, turns = np.random.default_rng(0).permutation(clips), Counter[int](), []
    for group in data.manifest.group_numbers[shuffled].tolist():
        turns.append(taken[group])
        taken[group] += 1
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:_MOST_CLIPS]])
