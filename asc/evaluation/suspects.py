"""Finding wrong labels with models that did not train on them."""

import numpy as np

from asc.evaluation.members import MemberPredictions


def held_out_probabilities(ensemble: MemberPredictions) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the labelled clips that some run held out, and the mean of those runs, (clips, classes)."""
    sums = np.zeros((len(ensemble.targets), ensemble.classes))
    counts = np.zeros(len(ensemble.targets))
    for member in ensemble.members:
        for probabilities in member.predictions.values():
            held_out = ~np.isnan(probabilities[:, 0])
            sums[held_out] += probabilities[held_out]
            counts += held_out
    clips = np.flatnonzero((counts > 0) & (ensemble.targets >= 0))
    return clips, sums[clips] / counts[clips, None]


def rank_suspects(targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The rows of (clips, classes), by rising probability of their own label.

    The margin to the best other class does worse: it ranks the model's usual confusions above wrong labels.
    """
    return np.argsort(probabilities[np.arange(len(targets)), targets], kind="stable")
