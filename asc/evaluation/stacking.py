"""Fitting a random forest on the members' probabilities, within a bound on its size."""

import numpy as np
from pydantic import PositiveInt
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from asc.components import Section
from asc.hardware import cores
from asc.inference.forest import Forest

MOST_FOREST_BYTES = 50_000_000
_FEWEST_TREES = 10
# Searching for the best split costs clips times classes at each node, and the trees get about as deep as there are
# classes. Past this product, thresholds are drawn at random (Geurts et al., 2006).
_MOST_CLIPS_TIMES_CLASSES = 150_000


class ForestSettings(Section):
    """The most trees of a forest, and the fewest clips in a leaf."""

    trees: PositiveInt
    min_leaf: PositiveInt


def fit_forest(inputs: np.ndarray, targets: np.ndarray, classes: int, settings: ForestSettings, seed: int) -> Forest:
    """`inputs` is (clips, members x classes). The forest has fewer trees than asked if they would be too large."""
    leaf_bytes = 4 * classes + 20  # its probabilities, and the split above it
    most_leaves = MOST_FOREST_BYTES // (_FEWEST_TREES * leaf_bytes)
    kind = RandomForestClassifier if len(inputs) * classes <= _MOST_CLIPS_TIMES_CLASSES else ExtraTreesClassifier
    forest = kind(
        min(settings.trees, _FEWEST_TREES),
        min_samples_leaf=settings.min_leaf,
        max_leaf_nodes=most_leaves if len(inputs) > most_leaves * settings.min_leaf else None,
        random_state=seed,
        warm_start=True,
        n_jobs=cores() if len(inputs) > 1000 else 1,
    ).fit(inputs, targets)
    tree_bytes = leaf_bytes * np.mean([tree.get_n_leaves() for tree in forest.estimators_])
    trees = min(settings.trees, int(MOST_FOREST_BYTES / tree_bytes))
    if trees > forest.n_estimators:
        forest.set_params(n_estimators=trees).fit(inputs, targets)
    return Forest.from_sklearn(forest, classes)
