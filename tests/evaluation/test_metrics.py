import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

from asc.evaluation.metrics import Sample, class_scores
from asc.inference.forest import Forest


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
@given(st.integers(0, 10_000), st.integers(2, 12), st.integers(1, 200))
def test_metrics_equal_scikit_learns(seed, classes, clips):
    random = np.random.default_rng(seed)
    targets = random.integers(classes, size=clips)
    probabilities = softmax(8 * random.normal(size=(clips, classes)), 1).astype(np.float32)
    sample, predicted = Sample(targets, random.integers(20, size=clips), classes), probabilities.argmax(1)
    scores, labels = sample.scores(probabilities), list(range(classes))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(targets, predicted))
    assert scores["class_averaged_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(targets, predicted))
    assert scores["log_loss"] == pytest.approx(
        metrics.log_loss(targets, probabilities, labels=labels), rel=1e-4, abs=1e-6
    )
    np.testing.assert_array_equal(
        sample.confusion(probabilities), metrics.confusion_matrix(targets, predicted, labels=labels)
    )
    by_class = [list(one.values()) for one in class_scores(sample.confusion(probabilities))]
    expected = metrics.precision_recall_fscore_support(targets, predicted, labels=labels, zero_division=np.nan)
    np.testing.assert_allclose(np.array(by_class, float).T, expected[:3])


def simulated(random, locations, mean_ease):
    """Locations differ in size and difficulty, so their clips err together. Returns two rival models too."""
    group = np.repeat(np.arange(locations), random.integers(5, 30, locations))
    targets = random.integers(2, size=locations)[group]
    ease = random.normal(mean_ease, 1.5, locations)[group]
    rivals = []
    for edge in (0.3, 0):
        right = expit(ease + edge + random.normal(0, 0.7, locations)[group] + random.normal(0, 1, len(group)))
        rivals.append(np.where(targets[:, None] == np.arange(2), right[:, None], 1 - right[:, None]))
    return Sample(targets, group, 2), rivals


@pytest.mark.parametrize(("locations", "ease"), [(30, 1.2), (150, 1.2), (60, 3.2)])
def test_intervals_cover_the_truth_about_95_times_in_100(locations, ease):
    random = np.random.default_rng(0)
    world, (first, second) = simulated(random, 100_000, ease)
    truth = world.scores(first) | {"difference": (world.hits(first) - world.hits(second)).mean()}
    pairs = {
        "accuracy": "interval",
        "class_averaged_accuracy": "class_averaged_interval",
        "log_loss": "log_loss_interval",
    }
    covered, by_clips = [], []
    for _ in range(300):
        sample, (first, second) = simulated(random, locations, ease)
        scores = sample.scores(first)
        intervals = {key: scores[name] for key, name in pairs.items()}
        intervals["difference"] = sample.difference((sample.hits(first) - sample.hits(second))[None])[1]
        covered.append([low <= truth[key] <= high for key, (low, high) in intervals.items()])
        by_clips.append(
            abs(scores["accuracy"] - truth["accuracy"]) < 1.96 * sample.hits(first).std() / len(first) ** 0.5
        )
    print("coverage", np.mean(covered, 0), "by clips", np.mean(by_clips))
    assert np.all(np.abs(np.mean(covered, 0) - 0.95) <= 0.03)
    assert np.mean(by_clips) < 0.75, "the simulation should punish resampling clips"


def test_a_perfect_score_on_few_locations_is_not_certain_and_one_error_does_not_raise_its_bound():
    sample = Sample(np.zeros(400, int), np.arange(400) // 40, 2)
    perfect, nearly = (sample.accuracy((np.arange(400) >= errors) * 1.0)["interval"][0] for errors in (0, 1))
    assert perfect < 0.75 and nearly < perfect + 0.01


def test_a_handful_of_clips_settles_nothing_and_seeds_that_disagree_widen_the_interval():
    sample = Sample(np.zeros(400, int), np.arange(300), 2)
    few, some, many = (np.arange(300) < count for count in (4, 30, 56))
    assert sample.difference(np.array([few], float))[1][0] < 0
    assert sample.difference(np.array([some, some], float))[1][0] > 0
    assert sample.difference(np.array([few, many], float))[1][0] < 0


@given(st.integers(0, 1000), st.integers(1, 5))
def test_a_stored_forest_equals_scikit_learns(seed, present):
    random = np.random.default_rng(seed)
    inputs = random.dirichlet(np.ones(6), 160).round(random.integers(1, 9))
    targets = random.choice(random.choice(7, present, replace=False), 80)
    fitted = RandomForestClassifier(5, min_samples_leaf=2, random_state=0).fit(inputs[:80], targets)
    stored = Forest.from_sklearn(fitted, 7)
    assert stored.is_sound(6, 7) and not stored.is_sound(6, 8)
    np.testing.assert_allclose(
        stored.predict_proba(inputs)[:, fitted.classes_], fitted.predict_proba(inputs), atol=1e-6
    )
