"""What a study has found so far, as arrays. The samplers keep no other state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from skytrail.arrays import Floats
from skytrail_export.tuning.cube import Cube

PROPOSAL = "choa-evol:proposal"
"""A trial's system attribute: the coordinates that were chosen for it, by name."""


@dataclass(frozen=True)
class History:
    points: Floats
    """A row for each finished trial, oldest first."""
    costs: Floats
    """A column for each objective. All are finite, and lower is better."""
    failed: NDArray[np.bool_]
    """Which gave no result. Their costs are the worst of the others."""
    pending: Floats
    """The points that other workers are trying."""
    branches: Floats
    """The finished trials that had no use for some parameters, with NaN for those."""

    @property
    def count(self) -> int:
        return len(self.points) + len(self.pending)


def signs(directions: Sequence[StudyDirection]) -> Floats:
    """What turns values into costs."""
    return np.array([-1.0 if direction == StudyDirection.MAXIMIZE else 1.0 for direction in directions])


def read_history(trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection], cube: Cube) -> History:
    # A failure says nothing of its values if they are being tried again, as a killed worker's are.
    standing = [trial.params for trial in trials if trial.state != TrialState.FAIL]
    trials = [t for t in trials if not (t.state == TrialState.FAIL and t.params in standing)]
    points = cube.points(trials)
    # One whose value is outside today's range would be mistaken for a trial inside it.
    is_given = np.array([[name in t.params for name in cube.names] for t in trials], bool).reshape(
        points.shape
    )
    is_outside = (is_given & np.isnan(points)).any(axis=1)
    for row, trial in enumerate(trials):
        if trial.state == TrialState.RUNNING and (proposal := trial.system_attrs.get(PROPOSAL)):
            points[row] = np.where(
                is_given[row], points[row], [proposal.get(n, math.nan) for n in cube.names]
            )
    is_usable = ~(is_outside | np.isnan(points).all(axis=1))
    trials, points = list(compress(trials, is_usable)), points[is_usable]
    finished = np.array([trial.state.is_finished() for trial in trials], bool)
    # Where a trial had no use for a parameter, its average is the value that misleads least.
    known = ~np.isnan(points)
    branches = points[finished & ~known.all(axis=1)]
    average = (np.nansum(points, axis=0) + 0.5e-6) / (known.sum(axis=0) + 1e-6)
    points = np.where(known, points, average)
    costs = _costs([trial for trial in trials if trial.state.is_finished()], signs(directions))
    failed = np.asarray(np.isnan(costs).any(axis=1))
    costs[failed] = 0 if failed.all() else costs[~failed].max(axis=0)
    return History(points[finished], costs, failed, points[~finished], branches)


def _costs(trials: Sequence[FrozenTrial], sign: Floats) -> Floats:
    """NaN where there is no result."""
    costs = np.full((len(trials), len(sign)), np.nan)
    for row, trial in enumerate(trials):
        if trial.state == TrialState.COMPLETE:
            costs[row] = sign * trial.values
    whole = np.isfinite(costs).all(axis=1)
    if not whole.any():
        return np.full_like(costs, np.nan)
    best, usual = np.quantile(costs[whole], [0, 0.5], axis=0)
    references = [trial for trial, is_whole in zip(trials, whole, strict=True) if is_whole]
    for row, trial in enumerate(trials):
        if trial.state == TrialState.PRUNED:
            costs[row] = np.maximum(sign * _outlook(trial, references), usual)
    return np.where(costs == np.inf, np.nan, np.maximum(costs, best))


def _outlook(pruned: FrozenTrial, completed: Sequence[FrozenTrial]) -> float:
    """Where a pruned trial would have ended, had it gone on from its last step as completed ones did."""
    step = pruned.last_step
    gains = [t.values[0] - t.intermediate_values[step] for t in completed if step in t.intermediate_values]
    return (
        math.nan if step is None or not gains else pruned.intermediate_values[step] + float(np.median(gains))
    )
