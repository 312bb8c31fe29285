"""What can be scored without listening, to read a headline against."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from asc.evaluation.members import MemberPredictions

_CLEARLY_MORE = 0.05  # in accuracy, and outside the noise as well


def baselines(
    ensemble: MemberPredictions, labels: Sequence[str], files: Sequence[dict[str, Any]], over_groups: bool
) -> dict[str, Any]:
    """The accuracy of always guessing the largest class, and of guessing from a file's format and length alone.

    With `over_groups`, they are means over groups, as the headline then is. `files` has each clip's format and
    length, or is empty where the study did not record them.
    """
    sample = ensemble.sample

    def weighed(hits: np.ndarray) -> np.ndarray:
        return sample.group_means(hits) if over_groups else hits.astype(float)

    largest = max(np.unique(sample.targets), key=lambda target: weighed(sample.targets == target).mean())
    guessed = weighed(sample.targets == largest)
    found: dict[str, Any] = {"largest_class": {"label": labels[largest], "accuracy": float(guessed.mean())}}
    if files:
        rows = sample.of_groups if over_groups else sample
        hits = weighed(_guess_from_files(ensemble, files) == sample.targets)
        gain, (least_gain, _) = rows.difference((hits - guessed)[None])
        found["format_and_length"] = rows.accuracy(hits) | {"clearly_more": gain >= _CLEARLY_MORE and least_gain > 0}
    return found


def _guess_from_files(ensemble: MemberPredictions, files: Sequence[dict[str, Any]]) -> np.ndarray:
    """A class for each scored clip, from a decision tree that is held out from it as the models are."""
    scored = ensemble.scored
    inputs = DictVectorizer(sparse=False, dtype=np.float32).fit_transform(files)
    guesses, folds = np.empty(len(scored), int), ensemble.fold_numbers[scored]
    for fold in np.unique(folds):
        training = (ensemble.fold_numbers >= 0) & (ensemble.fold_numbers != fold)
        tree = DecisionTreeClassifier(min_samples_leaf=2, max_leaf_nodes=4 * ensemble.classes, random_state=0)
        tree.fit(inputs[training], ensemble.targets[training])
        guesses[folds == fold] = tree.predict(inputs[scored[folds == fold]])
    return guesses
