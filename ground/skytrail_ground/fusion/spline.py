"""The unknowns of the smoother: a cubic spline for the line, and slow errors."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail_calibration.rig.spline import CUBIC_BASIS
from skytrail_ground.fusion.skyline import Equations, Solution

KNOT_S = 0.08
"""Fine enough that the stiffness, and not the knots, limits how sharply the line can turn."""

_TRUST = 4.0
"""How many independent measurements a first guess of a variance is worth."""


class Spline:
    def __init__(self, start_s: float, end_s: float) -> None:
        self.knots_s = start_s + KNOT_S * np.arange(-1, int((end_s - start_s) / KNOT_S) + 3)
        self.last_s = np.repeat(self.knots_s, 3)
        self.columns: Indices = np.arange(len(self.last_s))


class Samples:
    """The line, or one of its derivatives, at fixed times."""

    def __init__(self, spline: Spline, time_s: Floats, derivative: int = 0) -> None:
        along = (time_s - spline.knots_s[1]) / KNOT_S
        self._spline, self._first = spline, along.astype(np.int64).clip(0, len(spline.knots_s) - 4)
        polynomial = np.polynomial.polynomial.polyder(CUBIC_BASIS, derivative, 1 / KNOT_S)
        self._weights = np.vander(along - self._first, len(polynomial), increasing=True) @ polynomial

    @cached_property
    def _columns(self) -> Indices:
        """(n, 4, 3). They are known only once the unknowns have been arranged."""
        return np.asarray(self._spline.columns.reshape(-1, 3)[self._first[:, None] + np.arange(4)])

    def value(self, unknowns: Floats) -> Floats:
        return np.asarray(np.einsum("nk,nka->na", self._weights, unknowns[self._columns]))

    def along(self, directions: Floats) -> tuple[Indices, Floats]:
        """The columns and values of its component along each of (n, 3) directions."""
        values = self._weights[:, :, None] * directions[:, None, :]
        return self._columns.reshape(-1, 12), values.reshape(-1, 12)


class Pace(NamedTuple):
    step_s: float
    memory_s: float
    most: float = 1.0
    """The largest spread that the data may give it. With 1, the spread is not learnt."""


class Drift:
    """An error that forgets itself (Gauss-Markov), of spread 1 until the data say otherwise."""

    def __init__(self, time_s: Floats, pace: Pace) -> None:
        self.time_s, self._pace, self._variance = time_s, pace, 1.0
        self.is_slow = pace.memory_s > 1
        steps = np.floor(time_s / pace.step_s)
        self._knots = np.union1d(steps, steps + 1)
        self._before, self._share = np.searchsorted(self._knots, steps), time_s / pace.step_s - steps
        self.last_s = (self._knots + 1) * pace.step_s + 3 * KNOT_S
        self.columns: Indices = np.arange(len(self._knots))

    def times(self, effect: Floats | float) -> tuple[Indices, Floats]:
        """The columns and values of the error at each of its times, multiplied by its effect there."""
        columns = self.columns[self._before[:, None] + (0, 1)]
        return columns, np.column_stack([(1 - self._share) * effect, self._share * effect])

    def value(self, unknowns: Floats) -> Floats:
        columns, values = self.times(1.0)
        return np.asarray((values * unknowns[columns]).sum(axis=1))

    def equations(self) -> Equations:
        kept = np.exp(-np.diff(self._knots, prepend=-np.inf) * self._pace.step_s / self._pace.memory_s)
        columns = np.column_stack([np.append(self.columns[0], self.columns[:-1]), self.columns])
        values = np.column_stack([-kept, np.ones(len(kept))])
        return Equations(columns, values, np.zeros(len(kept)), 1 / (self._variance * (1 - kept**2)))

    def learn(self, solution: Solution) -> None:
        if self._pace.most > 1:
            squares, freedom = misfit(self.equations(), solution)
            variance = (self._variance * squares.sum() + _TRUST) / (freedom.sum() + _TRUST)
            self._variance = min(variance, self._pace.most**2)


def arrange(parts: Sequence[Spline | Drift]) -> int:
    """Number all the unknowns in order of time, which keeps the equations narrow. Returns their count."""
    rank = np.concatenate([part.last_s for part in parts]).argsort(kind="stable").argsort()
    for part, columns in zip(
        parts, np.split(rank, np.cumsum([len(part.last_s) for part in parts])), strict=False
    ):
        part.columns = columns
    return len(rank)


def misfit(equations: Equations, solution: Solution) -> tuple[Floats, Floats]:
    """Each row's squared residual in variances, and the share of a degree of freedom that it keeps.

    Over any group of rows, the ratio of their sums is the factor by which its variance is out (Förstner).
    """
    value, variance = solution.of(equations.columns, equations.values)
    return (value - equations.target) ** 2 * equations.weight, (1 - variance * equations.weight).clip(1e-6, 1)
