"""Learning-rate schedules: the factor on the optimiser's rate at a batch, out of a run's total."""

from pydantic import NonNegativeFloat
from pydantic.dataclasses import dataclass


@dataclass(config={"extra": "forbid"})
class InverseTime:
    decay: NonNegativeFloat

    def __call__(self, step: int, total: int) -> float:
        return 1 / (1 + self.decay * step)
