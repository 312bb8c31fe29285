"""The members of an ensemble, as their predictions for the same clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from asc.evaluation import Fold
from asc.evaluation.metrics import Sample


@dataclass
class Member:
    """The runs that differ only in their fold."""

    name: str
    study: str
    axes: dict[str, Any]  # the settings that tell it from the study's other members
    uses_pae: bool
    predictions: dict[Fold, np.ndarray]  # (clips, classes); NaN where the run trained

    @property
    def folds(self) -> tuple[Fold, ...]:
        """The folds that it has a run on."""
        return tuple(self.predictions)

    @property
    def on_all(self) -> bool:
        """Whether it is one model on the whole training split."""
        return self.folds == ("all",)


@dataclass
class MemberPredictions:
    """Members, and the clips that they are scored on."""

    members: Sequence[Member]
    folds: list[int]  # those that have been trained
    classes: int
    targets: np.ndarray  # (clips,) class numbers; -1 where the label is withheld
    groups: np.ndarray  # (clips,)
    fold_numbers: np.ndarray  # (clips,); -1 in the test split
    restricted: bool = False  # some models may not learn from every training clip, so neither may what combines them

    @cached_property
    def test(self) -> np.ndarray:
        """The numbers of the test split's clips."""
        return np.flatnonzero(self.fold_numbers < 0)

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """The training clips that have a prediction from a model that did not train on them."""
        return np.flatnonzero(np.isin(self.fold_numbers, self.folds))

    @cached_property
    def unjudged_classes(self) -> np.ndarray:
        """Those that the models learn, but that no out-of-fold clip has. Nothing fitted on those clips knows them."""
        return np.setdiff1d(self.targets[self.fold_numbers >= 0], self.targets[self.out_of_fold])

    @property
    def cross_validated(self) -> bool:
        """Whether there is no labelled test split to score on."""
        return not (self.targets[self.test] >= 0).any()

    @property
    def scored(self) -> np.ndarray:
        """The numbers of the clips that all reported scores are taken on."""
        return self.out_of_fold if self.cross_validated else self.test

    @cached_property
    def sample(self) -> Sample:
        """The scored clips, for scores with intervals."""
        return Sample(self.targets[self.scored], self.groups[self.scored], self.classes)
