"""What a study searches and how a trial is judged, apart from how the search runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution


class Parameter(NamedTuple):
    initial: Any
    """Tried first. It lies in the distribution."""
    distribution: BaseDistribution
    note: str = ""
    """Stands beside it in the table of values."""


class Goal(NamedTuple):
    name: str
    maximise: bool = True


class Diverged(Exception):
    """A trial's values gave no usable result. The message is one line; the study goes on."""


@dataclass(frozen=True)
class Problem:
    name: str
    parameters: Mapping[str, Parameter]
    goals: Sequence[Goal]
    """With several, the trial that is handed over is the Pareto front's most even compromise."""
    evaluate: Callable[[optuna.Trial], Sequence[float]]
    """Gives a value for each goal from `trial.params`, which is already filled."""
    conditions: Mapping[str, Any]
    """As JSON, all else that the values depend on. A study made under other conditions is not resumed."""


def report(trial: optuna.Trial, step: int, value: float) -> None:
    """Record a trial's progress, and end the trial if it is among the weak. Several goals are not pruned."""
    if len(trial.study.directions) == 1:
        trial.report(value, step)
        if trial.should_prune():
            raise optuna.TrialPruned
