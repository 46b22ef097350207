"""Our variant: the chimps hunt on a surrogate, and only their best find costs a trial.

Only differences between points appear, so no part of a range is favoured.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from skytrail.arrays import Floats
from skytrail_export.tuning.chimps import LEADERS, chaos, hunt
from skytrail_export.tuning.cube import Cube
from skytrail_export.tuning.history import History
from skytrail_export.tuning.pareto import chebyshev, normalised
from skytrail_export.tuning.surrogate import Surrogate

_OPENING_TRIALS, _OPENING_SD = 8, 0.2
_MODELLED = 110
"""The most trials in the surrogate, whose cost grows with the cube of this."""
_TROOP, _CANDIDATES, _STRAYS = 12, 64, 16
_ROUNDS, _NARROWING = 6, 0.7
_RADIUS_PER_F = 0.16
_FIRST_HOPE, _LAST_HOPE = 1.5, 0.5
"""Standard deviations in a candidate's favour."""
_OUTLYING = 40
"""Times the distance from the best cost to the median."""
_TOLERATED_RISK = 0.25


def scatter(
    centre: Floats, cube: Cube, rng: np.random.Generator, count: int, widening: float = 1.0
) -> Floats:
    """Points around `centre`, with any of the choices."""
    sd = widening * np.maximum(_OPENING_SD, cube.cells)
    points = _reflected(centre + sd * rng.normal(size=(count, cube.size)))
    return cube.snap(np.where(cube.is_choice, rng.random(points.shape), points))


def propose(history: History, cube: Cube, budget: int, rng: np.random.Generator) -> Floats:
    opening = min(_OPENING_TRIALS, max(budget // 3, LEADERS))
    results = history.costs[~history.failed]
    if len(history.points) < opening or not (results != results[:1]).any():
        return _opening_move(history, cube, rng, opening)
    progress = min((history.count - opening + 1) / max(budget - opening + 1, 1), 1.0)
    f = _f(history.count % LEADERS, progress, max((budget - opening) / LEADERS, 2))
    screen = _Screen(history, cube, rng)
    troop = screen.points[np.argsort(screen(screen.points, 0.0))[:_TROOP]]
    radius = max(math.sqrt(troop[:LEADERS, ~cube.is_choice].var(axis=0).sum() / cube.size), _RADIUS_PER_F * f)
    elbow_room = radius * math.sqrt(cube.size) / 4
    kept: Floats = rng.random((_STRAYS, cube.size))
    for _ in range(_ROUNDS):
        candidates = cube.snap(np.vstack([_moves(troop, cube, f, radius, rng), kept]))
        costs = screen(candidates, _FIRST_HOPE + progress * (_LAST_HOPE - _FIRST_HOPE))
        troop = candidates[np.lexsort([costs, _crowding(candidates, history, elbow_room)])[:_TROOP]]
        kept, radius = troop[:LEADERS], radius * _NARROWING
    return np.asarray(troop[0])


def _opening_move(history: History, cube: Cube, rng: np.random.Generator, opening: int) -> Floats:
    """Around the first trial, which is usually the defaults; ever wider while nothing makes a difference."""
    first = np.vstack([history.points, history.pending, np.full(cube.size, 0.5)])[0]
    candidates = scatter(first, cube, rng, _CANDIDATES, max(len(history.points) / opening, 1))
    return np.asarray(candidates[_crowding(candidates, history, 0).argmin()])


def _f(group: int, progress: float, rounds: float) -> float:
    """ChOA2's four curves from 2.5 to 0.5, one for each kind of chimp."""
    attacker = 2.5 - 2 * math.log(max(progress * rounds, 1)) / math.log(rounds)
    chaser = 0.5 + 2 * math.exp(-16 * progress**2)
    return (attacker, 2.5 - 2 * progress**3, chaser, 0.5 + 2 * (1 - progress) ** 2)[group]


class _Screen:
    """Gives any point one expected cost. Each trial weighs the objectives anew."""

    def __init__(self, history: History, cube: Cube, rng: np.random.Generator) -> None:
        self._cube, self._weights = cube, rng.dirichlet(np.ones(history.costs.shape[1]))
        is_sound = ~(history.failed | _collapsed(history.costs))
        is_sound = is_sound if is_sound.sum() > 1 else np.ones_like(is_sound)
        costs = normalised(history.costs, history.costs[is_sound])
        # The best and the latest.
        priority = np.arange(len(costs))
        priority[np.argsort(chebyshev(costs, self._weights))[: _MODELLED // 2]] = len(costs)
        rows = np.argsort(priority, kind="stable")[-_MODELLED:]
        points, costs, is_sound = history.points[rows], costs[rows], is_sound[rows]
        self.points, features = points[is_sound], cube.features(points)
        # A cliff among the costs would spoil the fit of the slopes beside it, so it has a model of its own.
        self._costs = [Surrogate(features[is_sound], column) for column in costs[is_sound].T]
        self._risk = None if is_sound.all() else Surrogate(features, 1.0 - is_sound, rough=True)

    def __call__(self, points: Floats, hope: float) -> Floats:
        features = self._cube.features(points)
        costs = chebyshev(
            np.column_stack([each.predict(features, hope) for each in self._costs]), self._weights
        )
        if self._risk is None:
            return costs
        # Failures teach the other models nothing, so those would promise much there for ever.
        risk = self._risk.predict(features, 0)
        costs = np.where(risk > 0.5, np.maximum(costs, 0), costs)
        return np.asarray(costs + np.maximum(risk - _TOLERATED_RISK, 0))


def _collapsed(costs: Floats) -> NDArray[np.bool_]:
    """Which rows are far worse than the rest."""
    low, high = np.quantile(costs, [0, 0.5], axis=0)
    return np.asarray(((costs > high + _OUTLYING * (high - low)) & (high > low)).any(axis=1))


def _moves(troop: Floats, cube: Cube, f: float, radius: float, rng: np.random.Generator) -> Floats:
    """Half of the candidates hunt, and half are relocated beside a leader."""
    leaders, shape = troop[:LEADERS], (_CANDIDATES, cube.size)
    reach, m, x = np.maximum(radius, cube.cells), chaos(rng, shape, 4), rng.choice(troop, _CANDIDATES)
    hunted = hunt(
        rng, leaders, f, lambda leader, c: np.maximum(c * m * np.abs(leader - x), reach / f), _CANDIDATES
    )
    changed = rng.random(shape) < 0.5
    changed[np.arange(_CANDIDATES), rng.integers(cube.size, size=_CANDIDATES)] = True
    relocated = rng.choice(leaders, _CANDIDATES) + changed * rng.choice([-1, 1], shape) * reach * m
    moved = _reflected(np.vstack([hunted, relocated]))
    # Choices have no order and no mean: each is a leader's, or now and then any.
    is_new = rng.random(moved.shape) < 1 / (2 + cube.is_choice.sum())
    choices = np.where(is_new, rng.random(moved.shape), rng.choice(leaders, len(moved)))
    return np.where(cube.is_choice, choices, moved)


def _crowding(candidates: Floats, history: History, elbow_room: float) -> Floats:
    """2 for a repeat, 1 for being near what another worker is trying, else 0."""
    to_pending = cdist(candidates, history.pending).min(axis=1, initial=np.inf)
    to_any = np.minimum(cdist(candidates, history.points).min(axis=1, initial=np.inf), to_pending)
    # To differ only in what a trial never asked for is to repeat it.
    is_same_branch = (np.nansum(abs(candidates[:, None] - history.branches), axis=2) < 1e-9).any(axis=1)
    return np.where((to_any < 1e-9) | is_same_branch, 2.0, to_pending < elbow_room)


def _reflected(points: Floats) -> Floats:
    return np.asarray(1 - np.abs(points % 2 - 1))
