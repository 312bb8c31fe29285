"""From the forms in which an optimiser and a schedule can be given, to what Lightning takes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

from asc.components import Spec, build

Factory = Spec | Callable[..., Any]
"""A spec with a `_target_`, or a function such as `functools.partial(torch.optim.Adam, lr=1e-3)`."""


def make_optimizer(optimizer: Factory, groups: list[dict[str, Any]], device: torch.device) -> torch.optim.Optimizer:
    """`groups` are torch's parameter groups. One may have a `scale`, which multiplies its learning rate."""
    fast = {"fused" if device.type == "cuda" else "foreach": True}
    made = build("optimizer", optimizer, groups, **fast) if isinstance(optimizer, Mapping) else optimizer(groups)
    for group in made.param_groups:
        group["lr"] *= group.pop("scale", 1)
    return made


def make_scheduler(scheduler: Factory, optimizer: torch.optim.Optimizer, steps: float) -> dict[str, Any]:
    """Lightning's description of a scheduler.

    Args:
        scheduler: Makes one of torch's schedulers from the optimiser; that is stepped each epoch. Or a schedule,
            from a step and the number of steps to a factor on the learning rate; that is stepped each batch.
        steps: Of the whole run.
    """
    if isinstance(scheduler, Mapping):
        made = build("schedule", scheduler, optimizer=optimizer)
    else:
        parameters = inspect.signature(scheduler).parameters.values()
        is_schedule = sum(parameter.default is parameter.empty for parameter in parameters) == 2
        made = scheduler if is_schedule else scheduler(optimizer)
    if callable(made):
        return {"scheduler": LambdaLR(optimizer, lambda step: made(min(step, steps - 1), steps)), "interval": "step"}
    return {"scheduler": made, "monitor": "val/loss" if isinstance(made, ReduceLROnPlateau) else None}
