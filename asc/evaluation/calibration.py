"""Temperature scaling (Guo et al., 2017): one number that makes probabilities as sure as they are right."""

import numpy as np

from asc.inference.engine import tempered

_TEMPERATURES = 2 ** np.linspace(-3, 3, 73)
_PARTS = 5


def fit_temperature(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """The one with the least log loss on these held-out predictions, (clips, classes). Without any, it is 1."""
    if not len(targets):
        return 1.0
    flawless = (probabilities.argmax(1) == targets).all()
    doubt = 1 / (len(targets) + 2) if flawless else 0  # Platt's: a few clips without a mistake do not prove certainty

    def loss(temperature: float) -> float:
        losses = -np.log(tempered(probabilities, temperature))
        return (1 - doubt) * losses[np.arange(len(targets)), targets].mean() + doubt * losses.mean()

    return float(min(_TEMPERATURES, key=loss))


def cross_calibrated(probabilities: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each clip's probabilities at a temperature that was fitted on other groups."""
    parts, calibrated = np.unique(groups, return_inverse=True)[1] % _PARTS, np.empty(probabilities.shape)
    for own in (parts == number for number in range(_PARTS)):
        calibrated[own] = tempered(probabilities[own], fit_temperature(probabilities[~own], targets[~own]))
    return calibrated
