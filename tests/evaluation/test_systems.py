"""Choosing the default system and bounding the forests, on simulated members."""

import numpy as np
import pytest
from scipy.special import softmax

from asc.evaluation import stacking
from asc.evaluation.members import Member, MemberPredictions
from asc.evaluation.stacking import ForestSettings, fit_forest
from asc.evaluation.systems import default_system, fit_system, plan_systems

SETTINGS = ForestSettings(trees=20, min_leaf=2)


def chosen(training_shift, test_shift):
    """Members whose classes are shifted are wrong in a way that only a forest can undo."""
    random, targets = np.random.default_rng(0), np.arange(400) % 4
    shifted = (targets + np.repeat([training_shift, test_shift], [300, 100])) % 4

    def member():
        predictions = {fold: softmax(2 * np.eye(4)[shifted] + random.normal(size=(400, 4)), 1) for fold in range(3)}
        return Member("member", "study", {}, False, predictions)

    folds = np.repeat([0, 1, 2, -1], 100)
    panel = MemberPredictions([member(), member()], [0, 1, 2], 4, targets, np.arange(400), folds)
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
