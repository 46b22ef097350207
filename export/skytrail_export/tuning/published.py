"""ChOA (Khishe and Mosavi), CHOA-EVOL (Wu, Shi and Khishe), and their forms for several objectives.

The equations multiply positions, so they favour the origin: it is put at the middle of every range.
"""

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_export.tuning.chimps import LEADERS, chaos, hunt
from skytrail_export.tuning.history import History
from skytrail_export.tuning.pareto import normalised, times_dominated

POPULATION = 10
_ARCHIVE = 100
_GRID_CELLS, _GRID_PADDING = 10, 0.1


def propose(history: History, budget: int, rng: np.random.Generator, *, relocate: bool) -> Floats:
    """One chimp's next position. A round is ten trials, and `relocate` turns ChOA into CHOA-EVOL."""
    (rounds, member), size = divmod(history.count, POPULATION), history.points.shape[1]
    points, costs = 2 * history.points[: rounds * POPULATION] - 1, history.costs[: rounds * POPULATION]
    if len(points) < POPULATION:
        return rng.random((size,))
    leaders = points[_leaders(costs, rng)]
    troop, x = points[-POPULATION:], points[-POPULATION + member]
    if relocate:
        x = _relocated(member, troop, costs[-POPULATION:], leaders, rng)
    f = 2.5 * max(1 - rounds * POPULATION / budget, POPULATION / budget)
    m = chaos(rng, (size,), rounds)
    (moved,) = hunt(rng, leaders, f, lambda leader, c: np.abs(c * leader - m * x), 1)
    return np.asarray((moved.clip(-1, 1) + 1) / 2)


def _relocated(
    member: int, troop: Floats, costs: Floats, leaders: Floats, rng: np.random.Generator
) -> Floats:
    """The worse half goes to a leader or anywhere; the better half to those whose cost is most unusual."""
    step = rng.uniform(-1, 1, troop.shape[1])
    if member in np.argsort(times_dominated(costs), kind="stable")[POPULATION // 2 :]:
        homes = np.vstack([leaders, np.zeros_like(step)])
    else:
        scaled = normalised(costs, costs)
        gaps = np.sort(np.abs(scaled[:, None] - scaled).sum(axis=2), axis=1)[:, 1]
        homes = troop[np.argsort(-gaps)[:LEADERS]]
    return np.asarray(rng.choice(homes) + step)


def _leaders(costs: Floats, rng: np.random.Generator) -> NDArray[np.int_]:
    """The four best; or, with several objectives, four from the emptier parts of the archive."""
    if costs.shape[1] == 1:
        return np.argsort(costs[:, 0], kind="stable")[:LEADERS]
    archive = np.flatnonzero(times_dominated(costs) == 0)
    while len(archive) > _ARCHIVE:
        archive = np.delete(archive, rng.choice(len(archive), p=_chances(costs[archive], 2)))
    return rng.choice(archive, LEADERS, replace=len(archive) < LEADERS, p=_chances(costs[archive], -4))


def _chances(costs: Floats, power: float) -> Floats:
    """A grid cell is drawn by its count to this power, and then one of its members."""
    padded = (normalised(costs, costs) + _GRID_PADDING) / (1 + 2 * _GRID_PADDING)
    _, cells, counts = np.unique(
        np.floor(padded * _GRID_CELLS), axis=0, return_inverse=True, return_counts=True
    )
    weights = counts[cells.ravel()] ** (power - 1.0)
    return np.asarray(weights / weights.sum())
