"""What a study has found so far, as arrays. The samplers keep no other state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from skytrail.arrays import Floats
from skytrail_export.tuning.cube import Cube


@dataclass(frozen=True)
class History:
    points: Floats
    """A row for each finished trial, oldest first."""
    costs: Floats
    """A column for each objective. All are finite, and lower is better."""
    pending: Floats
    """The points that other workers are trying."""

    @property
    def count(self) -> int:
        return len(self.points) + len(self.pending)


def signs(directions: Sequence[StudyDirection]) -> Floats:
    """What turns values into costs."""
    return np.array([-1.0 if direction == StudyDirection.MAXIMIZE else 1.0 for direction in directions])


def read_history(trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection], cube: Cube) -> History:
    # A failure says nothing of its values if they are being tried again, as a killed worker's are.
    standing = [trial.params for trial in trials if trial.state != TrialState.FAIL]
    trials = [t for t in trials if t.params and not (t.state == TrialState.FAIL and t.params in standing)]
    points = np.array([cube.point(trial.params) for trial in trials]).reshape(-1, cube.size)
    # Where a trial had no use for a parameter, its average is the value that misleads least.
    known = ~np.isnan(points)
    average = (np.nansum(points, axis=0) + 0.5e-6) / (known.sum(axis=0) + 1e-6)
    points = np.where(known, points, average)
    finished = np.array([trial.state.is_finished() for trial in trials], bool)
    costs = _costs([trial for trial in trials if trial.state.is_finished()], signs(directions))
    return History(points[finished], costs, points[~finished])


def _costs(trials: Sequence[FrozenTrial], sign: Floats) -> Floats:
    costs = np.full((len(trials), len(sign)), np.nan)
    for row, trial in enumerate(trials):
        if trial.state == TrialState.COMPLETE:
            costs[row] = sign * trial.values
    whole = np.isfinite(costs).all(axis=1)
    if not whole.any():
        return np.zeros_like(costs)
    best, usual, poor, worst = np.quantile(costs[whole], [0, 0.5, 0.9, 1], axis=0)
    references = [trial for trial, is_whole in zip(trials, whole, strict=True) if is_whole]
    for row, trial in enumerate(trials):
        if trial.state == TrialState.PRUNED:
            costs[row] = np.maximum(sign * _outlook(trial, references), usual)
    # While all results are equal, a failure must still be worse than they are.
    costs = np.where(np.isnan(costs), poor + (worst == best), costs)
    return np.clip(costs, best, worst + (worst == best))


def _outlook(pruned: FrozenTrial, completed: Sequence[FrozenTrial]) -> float:
    """Where a pruned trial would have ended, had it gone on from its last step as completed ones did."""
    step = pruned.last_step
    gains = [t.values[0] - t.intermediate_values[step] for t in completed if step in t.intermediate_values]
    return (
        math.nan if step is None or not gains else pruned.intermediate_values[step] + float(np.median(gains))
    )
