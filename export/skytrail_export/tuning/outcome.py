"""What a study found, and its tables."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from skytrail.errors import SkytrailError
from skytrail.results import whole_file
from skytrail_export.tuning import plots
from skytrail_export.tuning.history import signs
from skytrail_export.tuning.pareto import chebyshev, normalised, times_dominated
from skytrail_export.tuning.problem import Problem
from skytrail_export.tuning.worker import FAILURE, INITIAL, counted

OUTCOME_FILES = _VALUES, _TRIALS, _CONVERGENCE, _PARETO = (
    "values.csv",
    "trials.csv",
    "convergence.png",
    "pareto.png",
)


@dataclass(frozen=True)
class Outcome:
    trials: list[FrozenTrial]
    """All that were charged to the budget."""
    front: list[FrozenTrial]
    best: FrozenTrial
    initial: FrozenTrial | None
    """None if the initial values diverged."""


def find_outcome(study: optuna.Study) -> Outcome:
    trials = [trial for trial in counted(study.trials) if trial.state.is_finished()]
    completed = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if not completed:
        cause = trials[-1].user_attrs.get(FAILURE, "pruned")
        raise SkytrailError(f"none of the {len(trials)} trials gave a result; the last: {cause}")
    costs = signs(study.directions) * np.array([trial.values for trial in completed])
    rows = np.flatnonzero(times_dominated(costs) == 0)
    front = [completed[row] for row in rows]
    # Against the range of all trials, so that a goal in which the front hardly varies decides nothing.
    best = front[chebyshev(normalised(costs[rows], costs), np.ones(costs.shape[1])).argmin()]
    return Outcome(trials, front, best, next((t for t in completed if INITIAL in t.user_attrs), None))


def write_outcome(outcome: Outcome, problem: Problem, folder: Path) -> None:
    _write_table(folder / _VALUES, _values(outcome, problem))
    _write_table(folder / _TRIALS, _trials(outcome, problem))
    with whole_file(folder / _CONVERGENCE) as path:
        plots.convergence(outcome.trials, outcome.initial, problem.goals).savefig(path)
    if len(problem.goals) > 1:
        with whole_file(folder / _PARETO) as path:
            plots.pareto(outcome.trials, outcome.front, outcome.best, outcome.initial, problem.goals).savefig(
                path
            )


def as_text(outcome: Outcome, problem: Problem) -> str:
    rows = [
        [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in _values(outcome, problem)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _values(outcome: Outcome, problem: Problem) -> list[list[Any]]:
    best, goals = outcome.best, problem.goals
    initial = outcome.initial.values if outcome.initial else ["diverged"] * len(goals)
    return [
        ["name", "initial", "tuned", "note"],
        *([name, each.initial, best.params[name], each.note] for name, each in problem.parameters.items()),
        *(
            [goal.name, initial[at], best.values[at], f"reached in trial {best.number}"]
            for at, goal in enumerate(goals)
        ),
    ]


def _trials(outcome: Outcome, problem: Problem) -> Iterable[Sequence[Any]]:
    yield ["trial", "state", "on_front", *(goal.name for goal in problem.goals), *problem.parameters]
    for trial in outcome.trials:
        values = trial.values if trial.state == TrialState.COMPLETE else [""] * len(problem.goals)
        params = (trial.params.get(name, "") for name in problem.parameters)
        yield [trial.number, trial.state.name.lower(), int(trial in outcome.front), *values, *params]


def _write_table(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with whole_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
