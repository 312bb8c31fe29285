"""Ridge regression on one-hot labels, in closed form.

With rows X, labels Y and a penalty p, the weights are W = (X'X + pI)^-1 X'Y = X' (XX' + pI)^-1 Y. The smaller of the
two matrices is inverted. With P = (XX' + pI)^-1, the model that was fitted without the rows g answers them with
Y_g - P_gg^-1 (PY)_g, so every group is held out in turn at the cost of one fit (An, Liu and Venkatesh, 2007).
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_SCALES = [2 ** (step / 8) for step in range(49)]  # 1 to 64
_USUAL_SCALE = 8.0


def fit_ridge(batches: Iterable[tuple[Tensor, Tensor]], rows: int, dimensions: int, penalty: float) -> Tensor:
    """From batches of rows, (batch, dimensions), and targets, (batch, classes), to weights, (dimensions, classes)."""
    if rows <= dimensions:
        inputs, targets = (torch.cat(parts) for parts in zip(*batches, strict=True))
        return inputs.T @ _solve((inputs @ inputs.T).double(), targets, penalty)
    covariance = products = torch.zeros((), dtype=torch.float64)
    for inputs, targets in batches:
        covariance = (inputs.T @ inputs).double().add_(covariance)
        products = (inputs.T @ targets).double().add_(products)
    return _solve(covariance, products, penalty)


def choose_penalty(
    inputs: Tensor, labels: Tensor, groups: Tensor, penalties: Sequence[float], start: Tensor, judged: Tensor
) -> tuple[float, float]:
    """The penalty, and the factor from outputs to logits, with the least log loss on held-out groups.

    Args:
        inputs: (rows, dimensions).
        labels: One-hot, (rows, classes).
        groups: A number for each row.
        start: The outputs of an earlier model, or zeros. The regression adds to them.
        judged: True for the rows that the earlier model has not seen.
    """
    same_group, labels = (groups[:, None] == groups).double(), labels.double()
    learnable = judged & ((((1 - same_group) @ labels) * labels).sum(1) > 0)  # another group has the row's class
    if not learnable.any():
        return sorted(penalties)[len(penalties) // 2], _USUAL_SCALE
    kernel, losses = (inputs @ inputs.T).double(), {}
    doubt = 1 / (int(learnable.sum()) + 2)  # Platt's: a few clips without a mistake do not prove certainty
    for penalty in penalties:
        outputs = (start + held_out_outputs(kernel, labels - start, same_group, penalty))[learnable]
        for scale in _SCALES:
            losses[penalty, scale] = float(F.cross_entropy(scale * outputs, labels[learnable], label_smoothing=doubt))
    return min(losses, key=losses.__getitem__)


def held_out_outputs(kernel: Tensor, labels: Tensor, same_group: Tensor, penalty: float) -> Tensor:
    """Each row's outputs, (rows, classes), from the model that was fitted without its group."""
    inverse = torch.linalg.inv(kernel + penalty * torch.eye(len(kernel), device=kernel.device))
    return labels - torch.linalg.solve(inverse * same_group, inverse @ labels)


def _solve(matrix: Tensor, right_side: Tensor, penalty: float) -> Tensor:
    matrix.diagonal().add_(penalty)
    return torch.cholesky_solve(right_side.double(), torch.linalg.cholesky(matrix)).float()
