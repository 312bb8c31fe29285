"""A random forest as plain arrays, so that a model file depends on neither pickle nor scikit-learn."""

from typing import Any, NamedTuple

import numpy as np

_ROWS_AT_ONCE = 64


class Forest(NamedTuple):
    """Node numbers from 0 are splits; -1 and below are leaves, counted down."""

    roots: np.ndarray  # (trees,)
    features: np.ndarray  # (splits,)
    thresholds: np.ndarray  # (splits,)
    children: np.ndarray  # (splits, 2): at most the threshold, and above it
    leaves: np.ndarray  # (leaves, classes) of probabilities

    @classmethod
    def from_sklearn(cls, forest: Any, classes: int) -> "Forest":
        """Copy a fitted scikit-learn forest. Of the `classes`, those that it never saw get probability 0."""
        roots, features, thresholds, children, leaves = [], [], [], [], []
        splits_before = leaves_before = 0
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            is_split = tree.children_left >= 0
            number = np.where(is_split, splits_before + is_split.cumsum() - 1, -leaves_before - (~is_split).cumsum())
            roots.append(number[:1].astype(np.int32))
            features.append(tree.feature[is_split].astype(np.int32))
            thresholds.append(tree.threshold[is_split])
            children.append(number[np.c_[tree.children_left, tree.children_right][is_split]].astype(np.int32))
            votes = tree.value[~is_split, 0]
            leaves.append(np.zeros((len(votes), classes), np.float32))
            leaves[-1][:, forest.classes_] = votes / votes.sum(1, keepdims=True)
            splits_before, leaves_before = splits_before + len(features[-1]), leaves_before + len(votes)
        return cls(*map(np.concatenate, (roots, features, thresholds, children, leaves)))

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, inputs) to the mean of the trees' probabilities, (rows, classes)."""
        inputs = inputs.astype(np.float32)  # as scikit-learn rounds them
        return np.concatenate(
            [self._vote(inputs[row : row + _ROWS_AT_ONCE]) for row in range(0, len(inputs), _ROWS_AT_ONCE)]
        )

    def depth(self) -> int:
        """The most splits on a path from a root to a leaf."""
        nodes, depth = self.roots, 0
        while (nodes >= 0).any():
            nodes, depth = np.unique(self.children[nodes[nodes >= 0]]), depth + 1
        return depth

    def is_sound(self, inputs: int, classes: int) -> bool:
        """Whether every path stays within the arrays and ends in a leaf."""
        splits = len(self.features)
        shapes = [(len(self.roots),), (splits,), (splits,), (splits, 2), (len(self.leaves), classes)]
        if [array.shape for array in self] != shapes or not len(self.roots):
            return False
        nodes = np.concatenate([self.roots, self.children.ravel()])
        downwards = (self.children < 0) | (self.children > np.arange(splits)[:, None])
        in_range = ((self.features >= 0) & (self.features < inputs)).all()
        return bool(downwards.all() and in_range and -len(self.leaves) <= nodes.min() and nodes.max() < splits)

    def _vote(self, inputs: np.ndarray) -> np.ndarray:
        nodes = np.tile(self.roots, len(inputs))
        walking = np.flatnonzero(nodes >= 0)
        while len(walking):
            at = nodes[walking]
            above = inputs[walking // len(self.roots), self.features[at]] > self.thresholds[at]
            nodes[walking] = self.children[at, above.astype(np.intp)]
            walking = walking[nodes[walking] >= 0]
        return self.leaves[-1 - nodes].reshape(len(inputs), len(self.roots), -1).mean(1, dtype=np.float64)
