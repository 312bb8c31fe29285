"""Learning-rate schedules: the factor on the learning rate at a batch, out of a run's total."""

import math
from typing import Annotated

from pydantic import Field, NonNegativeFloat
from pydantic.dataclasses import dataclass


@dataclass(config={"extra": "forbid"})
class InverseTime:
    """1 / (1 + decay x step), which is what Keras means by decay."""

    decay: NonNegativeFloat

    def __call__(self, step: int, total: int) -> float:
        """The factor on the learning rate."""
        return 1 / (1 + self.decay * step)


@dataclass(config={"extra": "forbid"})
class WarmCosine:
    """A linear rise, then half a cosine down to zero."""

    warm_up: Annotated[float, Field(ge=0, lt=1)]  # the share of the run over which the rate rises

    def __call__(self, step: int, total: int) -> float:
        """The factor on the learning rate."""
        done = (step + 0.5) / total
        if done < self.warm_up:
            return done / self.warm_up
        return (1 + math.cos(math.pi * (done - self.warm_up) / (1 - self.warm_up))) / 2
