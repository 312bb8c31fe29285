"""What can be scored without listening, to read a headline against."""

from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from asc.data.manifest import Manifest
from asc.scoring.metrics import Sample

_CLEARLY_MORE = 0.05  # in accuracy, and outside the noise as well


def baselines(manifest: Manifest, scored: np.ndarray, sample: Sample, over_groups: bool) -> dict[str, Any]:
    """The accuracy of always guessing the largest class, and of guessing from a file's format and length alone.

    With `over_groups`, they are means over groups, as the headline then is.
    """

    def weighed(hits: np.ndarray) -> np.ndarray:
        return sample.group_means(hits) if over_groups else hits.astype(float)

    largest = max(np.unique(sample.targets), key=lambda target: weighed(sample.targets == target).mean())
    guessed = weighed(sample.targets == largest)
    found: dict[str, Any] = {"largest_class": {"label": manifest.labels[largest], "accuracy": float(guessed.mean())}}
    if manifest.clips[0].audio_format:  # studies of format version 1 did not record it
        rows = sample.of_groups if over_groups else sample
        hits = weighed(_guess_from_files(manifest, scored) == sample.targets)
        gain, (least_gain, _) = rows.difference((hits - guessed)[None])
        found["format_and_length"] = rows.accuracy(hits) | {"clearly_more": gain >= _CLEARLY_MORE and least_gain > 0}
    return found


def _guess_from_files(manifest: Manifest, scored: np.ndarray) -> np.ndarray:
    """A class for each scored clip, from a decision tree that is held out from it as the models are."""
    facts = [{"format": clip.audio_format, "seconds": clip.audio_seconds} for clip in manifest.clips]
    inputs = DictVectorizer(sparse=False, dtype=np.float32).fit_transform(facts)
    guesses, folds = np.empty(len(scored), int), manifest.fold_numbers[scored]
    for fold in np.unique(folds):
        training = manifest.train("all" if fold < 0 else int(fold))
        tree = DecisionTreeClassifier(min_samples_leaf=2, max_leaf_nodes=4 * len(manifest.labels), random_state=0)
        tree.fit(inputs[training], manifest.targets[training])
        guesses[folds == fold] = tree.predict(inputs[scored[folds == fold]])
    return guesses
