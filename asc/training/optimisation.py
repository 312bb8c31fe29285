"""From the forms in which an optimiser and a schedule can be given, to what Lightning takes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.optim.lr_scheduler import CyclicLR, LambdaLR, OneCycleLR, ReduceLROnPlateau

from asc.components import Spec, build

Factory = Spec | Callable[..., Any]
"""A spec with a `_target_`, or a function such as `functools.partial(torch.optim.Adam, lr=1e-3)`."""


def make_optimizer(
    optimizer: Factory, groups: list[dict[str, Any]], device: torch.device, clips_gradients: bool = False
) -> torch.optim.Optimizer:
    """`groups` are torch's parameter groups. One may have a `scale`, which multiplies its learning rate."""
    fast = {"fused" if device.type == "cuda" and not clips_gradients else "foreach": True}
    if clips_gradients and isinstance(optimizer, Mapping):  # in mixed precision, Lightning cannot clip for a fused one
        optimizer = {key: value for key, value in optimizer.items() if key != "fused"}
    made = build("optimizer", optimizer, groups, **fast) if isinstance(optimizer, Mapping) else optimizer(groups)
    for group in made.param_groups:
        group["lr"] *= group.pop("scale", 1)
    return made


def make_scheduler(scheduler: Factory, optimizer: torch.optim.Optimizer, steps: float) -> dict[str, Any]:
    """Lightning's description of a scheduler.

    Args:
        scheduler: Makes one of torch's schedulers from the optimiser; that is stepped each epoch, or for OneCycleLR
            and CyclicLR each batch. Or a schedule,
            from a step and the number of steps to a factor on the learning rate; that is stepped each batch.
        steps: Of the whole run.
    """
    if isinstance(scheduler, Mapping):
        made = build("schedule", scheduler, optimizer=optimizer, total_steps=steps)
    else:
        parameters = inspect.signature(scheduler).parameters.values()
        is_schedule = sum(parameter.default is parameter.empty for parameter in parameters) == 2
        made = scheduler if is_schedule else scheduler(optimizer)
    if callable(made):
        return {"scheduler": LambdaLR(optimizer, lambda step: made(min(step, steps - 1), steps)), "interval": "step"}
    if isinstance(made, ReduceLROnPlateau):
        return {"scheduler": made, "monitor": "val/loss", "strict": False}  # not every epoch is validated
    return {"scheduler": made, "interval": "step" if isinstance(made, OneCycleLR | CyclicLR) else "epoch"}
