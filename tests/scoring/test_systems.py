"""Choosing the default system and bounding the forests, on simulated members."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from asc.data.manifest import Clip, Manifest
from asc.scoring import stacking
from asc.scoring.stacking import ForestSettings, fit_forest
from asc.scoring.systems import default_system, fit_system, plan_systems

SETTINGS = ForestSettings(trees=20, min_leaf=2)


def chosen(training_shift, test_shift):
    """Members whose classes are shifted are wrong in a way that only a forest can undo."""
    random, targets = np.random.default_rng(0), np.arange(400) % 4
    clips = [
        Clip(str(row), str(target), str(row), *(("train", row // 100) if row < 300 else ("test", None)))
        for row, target in enumerate(targets)
    ]
    shifted = (targets + np.repeat([training_shift, test_shift], [300, 100])) % 4

    def member():
        predictions = {fold: softmax(2 * np.eye(4)[shifted] + random.normal(size=(400, 4)), 1) for fold in range(3)}
        return SimpleNamespace(on_all=False, uses_pae=False, folds=range(3), predictions=predictions)

    panel = SimpleNamespace(manifest=Manifest("simulated", True, 1, 3, list("0123"), clips), folds=[0, 1, 2])
    vars(panel).update(
        members=[member(), member()], cross_validated=False, out_of_fold=np.arange(300), scored=np.arange(300, 400)
    )
    systems = plan_systems(panel)
    for system in systems:
        fit_system(panel, system, SETTINGS, 0)
    return default_system(panel, systems, SETTINGS, 0).name


@pytest.mark.parametrize("test_shift", [0, 1])
def test_the_forest_ships_only_where_the_training_folds_show_its_worth(test_shift):
    assert (chosen(0, test_shift), chosen(1, test_shift)) == ("2models-3folds_avg", "2models-3folds_rf")


@pytest.mark.parametrize("classes", [10, 500])
def test_a_forest_keeps_within_its_size(classes, monkeypatch):
    monkeypatch.setattr(stacking, "MOST_FOREST_BYTES", 40_000 * classes)
    targets = np.arange(3000) % classes
    inputs = softmax(6 * np.eye(classes)[targets] + np.random.default_rng(0).normal(size=(3000, classes)), 1)
    inputs[::4] = inputs[::4][::-1]
    forest = fit_forest(inputs, targets, classes, ForestSettings(trees=500, min_leaf=2), 0)
    assert sum(array.nbytes for array in forest) < 1.1 * stacking.MOST_FOREST_BYTES and 10 <= len(forest.roots) < 500
    assert (forest.predict_proba(inputs[:200]).argmax(1) == targets[:200]).mean() > 0.7
