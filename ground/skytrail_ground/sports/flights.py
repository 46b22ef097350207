"""Free flight: finding it, fitting it, and what it tells of up and of scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import correlate1d
from scipy.spatial import KDTree

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory
from skytrail_ground.sports.signals import leftwards, lengths, stretches, unit

FALLING_M_S2 = np.array([0.0, 0.0, -GRAVITY_M_S2])

_HALF_S = 0.5
"""The middle of a spinning rider's box wobbles too much for an acceleration over less than twice this."""
_OFF_GRAVITY = 0.3
_WALL_TO_WALL_S, _WALL_TO_WALL_M = 8.0, (5.0, 30.0)
_LEAST_FLIGHTS = 3


@dataclass(frozen=True, eq=False)
class Flight:
    """A parabola under gravity alone."""

    time_s: float
    position_m: Floats
    velocity_m_s: Floats
    """Both at that time."""

    @classmethod
    def through(cls, part: Trajectory) -> "Flight":
        weights = 1 / np.maximum(lengths(part.sigma_enu_m), 0.01)
        time_s = float(np.average(part.time_s, weights=weights**2))
        since_s = part.time_s - time_s
        straight_m = part.position_enu_m - np.outer(since_s**2 / 2, FALLING_M_S2)
        velocity_m_s, position_m = np.polyfit(since_s, straight_m, 1, w=weights)
        return cls(time_s, position_m, velocity_m_s)

    def at(self, time_s: Floats) -> Floats:
        since_s = (time_s - self.time_s)[:, None]
        return np.asarray(self.position_m + since_s * self.velocity_m_s + since_s**2 / 2 * FALLING_M_S2)

    def velocity_at(self, time_s: Floats) -> Floats:
        return np.asarray(self.velocity_m_s + np.outer(time_s - self.time_s, FALLING_M_S2))


def acceleration_of(part: Trajectory) -> Floats:
    """Of the parabola that fits best, whatever gravity is."""
    return np.asarray(2 * np.polyfit(part.time_s - part.time_s[0], part.position_enu_m, 2)[0])


def flights_of(line: Trajectory) -> list[Flight]:
    """Each fitted to the second in the middle of it."""
    steady_m_s2 = _steady_accelerations(line)
    flights = []
    # A wobble may break one flight in two, but the next is seconds away.
    is_falling = lengths(steady_m_s2 - FALLING_M_S2) < _OFF_GRAVITY * GRAVITY_M_S2
    times_s = line.time_s[is_falling]
    for rows in stretches(np.ones(len(times_s), bool), times_s, 2 * _HALF_S):
        middle_s = (times_s[rows][0] + times_s[rows][-1]) / 2
        half_s = max(middle_s - times_s[rows][0], _HALF_S) + 0.5 / RATE_HZ
        flights.append(Flight.through(line.between(middle_s - half_s, middle_s + half_s)))
    return flights


def _steady_accelerations(line: Trajectory) -> Floats:
    """Of a parabola through the second round each sample. NaN where too little of that was seen."""
    half = round(_HALF_S * RATE_HZ)
    rows = np.cumsum(
        np.rint(np.diff(line.time_s, prepend=line.time_s[0]) * RATE_HZ).clip(max=2 * half)
    ).astype(int)
    grid = np.zeros((rows[-1] + 1, 4))
    grid[rows, 0], grid[rows, 1:] = 1, line.position_enu_m - line.position_enu_m[0]
    since_s = np.arange(-half, half + 1) / RATE_HZ
    sums = np.stack(
        [correlate1d(grid, since_s**power, axis=0, mode="constant")[rows] for power in range(5)], 1
    )
    inverse = np.linalg.inv(sums[:, np.add.outer(range(3), range(3)), 0] + 1e-9 * np.eye(3))
    whole = 1 / (len(since_s) * np.var(since_s**2))
    found = 2 * np.einsum("np,npi->ni", inverse[:, 2], sums[:, :3, 1:])
    return np.where(inverse[:, 2, 2:] < 2 * whole, found, np.nan)


def crossings(flights: Sequence[Flight]) -> int:
    """How often a flight follows one that ran the same way, a pipe's width beside it."""
    count = 0
    for first, second in pairwise(flights):
        left = leftwards(first.velocity_m_s + second.velocity_m_s)
        apart_m = abs((second.position_m - first.position_m) @ left)
        is_parallel = max(abs(unit(flight.velocity_m_s) @ left) for flight in (first, second)) < 0.4
        # A racer's two jumps are mostly one below the other.
        is_parallel &= apart_m > 0.3 * lengths(second.position_m - first.position_m)
        is_next = (
            second.time_s - first.time_s < _WALL_TO_WALL_S
            and _WALL_TO_WALL_M[0] < apart_m < _WALL_TO_WALL_M[1]
        )
        count += bool(is_parallel and is_next)
    return count


def commonest_acceleration(lines: Sequence[Trajectory]) -> Floats | None:
    """In any frame and unit. A pipe's rider spends more time falling freely than on any other one thing."""
    found = np.concatenate([_steady_accelerations(line)[::5] for line in lines])
    typical = np.median(np.concatenate([line.speed_m_s for line in lines]))
    # In a second, a fall changes the velocity by about as much as there is of it.
    found = found[lengths(found) > 0.4 * typical][:2000]
    if not len(found):
        return None
    near = KDTree(found).query_ball_point(found, 0.12 * lengths(found))
    return np.asarray(np.median(found[max(near, key=len)], axis=0))


def pooled_gravity(parts: Sequence[Trajectory]) -> tuple[Floats, float] | None:
    """The acceleration that these flights share, and its sigma as a share of it. None if they share none."""
    if len(parts) < _LEAST_FLIGHTS:
        return None
    each = np.array([acceleration_of(part) for part in parts])
    # The variance of a fitted acceleration falls with the fifth power of the time.
    weights = np.array([np.ptp(part.time_s) ** 5 for part in parts])
    mean = np.average(each, axis=0, weights=weights)
    spread = math.sqrt(np.average(lengths(each - mean) ** 2, weights=weights) / 3) / float(lengths(mean))
    return (mean, spread / math.sqrt(len(parts) - 1)) if spread < 0.1 else None
