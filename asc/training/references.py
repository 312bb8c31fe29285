"""Choosing the clips by which a model file tells unknown audio."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor

from asc.data.datamodule import SceneDataModule
from asc.inference.novelty import fit_detector, summarise

_MOST_CLIPS = 1000


def novelty_tensors(name: str, data: SceneDataModule) -> dict[str, Tensor]:
    """For the model called `name`, from its training clips alone."""
    clips = _spread_over_groups(data, data.train_clips)
    summaries = torch.cat([summarise(features).cpu() for features, _ in data.whole_clips(clips)])
    return fit_detector(name, summaries, torch.from_numpy(data.manifest.group_numbers[clips]))


def _spread_over_groups(data: SceneDataModule, clips: np.ndarray) -> np.ndarray:
    """A random clip of each group, then a second of each, and so on, so that long recordings crowd none out."""
    shuffled, taken, turns = np.random.default_rng(0).permutation(clips), Counter[int](), []
    for group in data.manifest.group_numbers[shuffled].tolist():
        turns.append(taken[group])
        taken[group] += 1
    return np.sort(shuffled[np.argsort(turns, kind="stable")[:_MOST_CLIPS]])
