import numpy as np
import pytest

from asc.evaluation.metrics import Sample
from asc.evaluation.ranking import standings

LOCATIONS, CLIPS = 40, 5
SAMPLE = Sample(np.zeros(LOCATIONS * CLIPS, int), np.repeat(np.arange(LOCATIONS), CLIPS), 2)


def simulated(random, skills, seeds):
    """Locations are hard for all, each setting has locations that suit it, and each seed has its luck."""
    ease = random.normal(size=LOCATIONS)
    hits = []
    for skill, count in zip(skills, seeds, strict=True):
        odds = skill + ease + random.normal(size=LOCATIONS) + random.normal(0, 0.2, (count, 1))
        hits.append((random.logistic(size=(count, LOCATIONS * CLIPS)) < odds.repeat(CLIPS, 1)).astype(float))
    return hits


@pytest.mark.parametrize("seeds", [[3] * 8, [1, 2, 3, 5] * 2])
def test_equal_settings_are_seldom_called_worse_though_the_best_is_chosen_on_the_same_clips(seeds):
    random, corrected, plain = np.random.default_rng(0), [], []
    for _ in range(100):
        hits = simulated(random, [0.5] * 8, seeds)
        corrected.append(any(one.verdict == "worse" for one in standings(SAMPLE, hits)))
        best = max(hits, key=np.mean)
        plain.append(any(SAMPLE.difference_with(one.mean(0) - best.mean(0), [])[1][1] < 0 for one in hits))
    assert np.mean(corrected) <= 0.05 < np.mean(plain)


def test_a_poor_setting_is_called_worse_by_the_difference_of_the_means():
    hits = simulated(np.random.default_rng(1), [-1, 1.5, 1.5], [3, 2, 1])
    poor, *others = found = standings(SAMPLE, hits)
    assert poor.verdict == "worse" and {one.verdict for one in others} == {"best", "within noise"}
    assert poor.difference == pytest.approx(hits[0].mean() - max(one.accuracy for one in found))
    assert poor.deviation == pytest.approx(np.std(hits[0].mean(1), ddof=1)) and found[2].deviation is None


def test_seeds_that_disagree_widen_the_interval():
    steady, best = np.tile([[1.0, 0, 0, 1]], (2, 50)), np.ones((2, 200))
    erratic = np.array([np.ones(200), np.zeros(200)])
    assert standings(SAMPLE, [steady, best])[0].verdict == "worse"
    assert standings(SAMPLE, [erratic, best])[0].verdict == "within noise"
