"""The papers' own figures, shown beside ours where the corpus is theirs. None was measured here."""

from typing import Any

YANG = {
    "source": "Yang, Shi and Li (DCASE 2019), Table 1",
    "split": "the Kaggle public leaderboard, after training on the whole development set",
    "systems": {
        "6models_rf": 0.843,
        "6models-4folds_rf": 0.840,
        "4models-4folds_rf": 0.833,
        "6models-4folds_avg": 0.830,
        "challenge baseline": 0.643,
    },
}

WANG = {
    "source": "Wang, Wang, Wu and Chang, Tables I and II",
    "split": "the TUT 2016 evaluation set, after training on the whole development set",
    "systems": {"AKCNN, 5x7": 0.867},
    "kernels": {
        "3x3": 0.823, "5x5": 0.856, "7x7": 0.841,
        "5x3": 0.846, "5x7": 0.867, "5x9": 0.856,
        "3x5": 0.856, "7x5": 0.849, "9x5": 0.844,
    },
    "classes": {
        "beach": 0.923, "bus": 0.923, "cafe/restaurant": 0.577, "car": 1.0, "city_center": 0.962,
        "forest_path": 1.0, "grocery_store": 0.885, "home": 0.885, "library": 0.462, "metro_station": 1.0,
        "office": 1.0, "park": 1.0, "residential_area": 0.846, "train": 0.539, "tram": 1.0,
    },
}  # fmt: skip


def paper_figures(corpus: str) -> dict[str, Any] | None:
    """The published figures for a corpus, or None if neither paper used it."""
    papers: dict[str, dict[str, Any]] = {"tau2019": YANG, "tut2016": WANG}
    return papers.get(corpus)
