"""A search space: Hydra's sweeps as Optuna's distributions, and the choice of the next settings to try."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from hydra.core.override_parser.types import IntervalSweep, RangeSweep
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from asc.errors import AscError
from asc.workflows.config import parse
from asc.workflows.search_folder import Trial, Values

Distribution = CategoricalDistribution | FloatDistribution | IntDistribution
Space = Mapping[str, Distribution]

_RANDOM_TRIALS = 5  # before TPE has enough to go by
_MOST_DRAWS = 1000  # for settings that have not been tried
_MOST_STEPS = 100_000


def distribution(text: str, start: Any) -> Distribution:
    """Of a sweep such as `optimizer.lr=tag(log,interval(1e-4,1e-2))`. `start` is the setting's value without it.

    A choice is kept as the text that Hydra takes, so it may be a list or a config group's option.
    """
    [override] = parse([text])
    sweep = override.value()
    tags: set[str] = getattr(sweep, "tags", set())
    if tags - {"log"} or (tags and override.is_choice_sweep()):
        raise AscError(f"{text} cannot be searched: the only tag is log, on an interval or a range.")
    try:
        if isinstance(sweep, IntervalSweep):
            return _interval(sweep, "log" in tags, start)
        if isinstance(sweep, RangeSweep):
            return _range(sweep, "log" in tags)
        return CategoricalDistribution(list(dict.fromkeys(override.sweep_string_iterator())))
    except ValueError as error:
        raise AscError(f"{text} cannot be searched: {error}") from error


def contains(space: Space, values: Mapping[str, Any]) -> bool:
    """Whether a trial could draw these values."""
    try:
        create_trial(params=dict(values), distributions=dict(space), value=0)
    except (ValueError, TypeError):
        return False
    return True


def next_values(space: Space, trials: Sequence[Trial], seed: Sequence[int]) -> Values | None:
    """Settings that none of the trials has, or None if there are no more.

    Optuna's study is built anew from the trials, so their files are all that a search has to keep.
    """
    tried = [trial for trial in trials if trial.in_space]
    entropy = int(np.random.SeedSequence(seed).generate_state(1)[0])
    study = optuna.create_study(sampler=TPESampler(seed=entropy, n_startup_trials=_RANDOM_TRIALS))
    for trial in tried:
        facts: dict[str, Any] = {"params": trial.values, "distributions": dict(space)}
        if trial.state == "complete":
            study.add_trial(create_trial(value=trial.objective, **facts))
        elif trial.state != "running":  # TPE would ignore a failed trial, but it avoids a pruned one
            study.add_trial(create_trial(state=TrialState.PRUNED, intermediate_values=trial.rungs, **facts))
    for draw in range(_MOST_DRAWS):
        values = {key: _rounded(value, space[key]) for key, value in study.ask(dict(space)).params.items()}
        if all(values != trial.values for trial in tried):
            return values
        if draw == 0:  # TPE would keep to its favourite
            study = optuna.create_study(sampler=RandomSampler(seed=entropy))
    return None


def _interval(sweep: IntervalSweep, log: bool, start: Any) -> Distribution:
    low, high = sweep.start, sweep.end
    if low is None or high is None or not -math.inf < low < high < math.inf:
        raise ValueError("an interval goes from a lower number to a higher one.")
    # Hydra reads interval(8,64) as real numbers, which a setting such as batch_size would refuse.
    counts = type(start) is int and low % 1 == high % 1 == 0 and high - low > 1
    if counts or type(low) is int:
        return IntDistribution(int(low), int(high), log=log)
    return FloatDistribution(low, high, log=log)


def _range(sweep: RangeSweep, log: bool) -> Distribution:
    values = list(itertools.islice(sweep.range(), _MOST_STEPS + 1)) if sweep.step else []
    if not 0 < len(values) <= _MOST_STEPS:
        raise ValueError(f"a range needs 1 to {_MOST_STEPS:,} values.")
    low, high, step = round(min(values), 12), round(max(values), 12), abs(sweep.step)
    if type(low) is int:
        return IntDistribution(low, int(high), log=log, step=int(step))
    return FloatDistribution(low, high, log=log, step=step)


def _rounded(value: Any, distribution: Distribution) -> Any:
    """Short enough to type: three digits, and more in a narrow interval such as 0.999 to 0.9999."""
    if not isinstance(distribution, FloatDistribution):
        return value
    if distribution.step:
        return round(value, 12)
    low, high = distribution.low, distribution.high
    digits = 3 + round(math.log10(max(abs(low), abs(high)) / (high - low)))
    return min(max(float(f"{value:.{digits}g}"), low), high)
