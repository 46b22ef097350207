"""From the occupancy map's peaks to athletes, by the k shortest paths through them.

The flow graph's costs can look only one link ahead, which would let two players who cross bounce off each
other. So it is solved again with the velocities with which the last paths arrive at and leave each node.
"""

import math
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices, compiled
from skytrail.team.settings import Records
from skytrail_ground.association.flow import (
    END,
    UNUSED,
    Links,
    Nodes,
    path_numbers,
    shortest_paths_in_batches,
)
from skytrail_ground.fusion.team.spots import PEOPLE_PER_M2, SPOT

MEMORY_S = 4.0
"""How long a velocity lasts."""

_PASSES, _LINKS_EACH = 3, 6
_BATCH_S, _OVERLAP_S = 120.0, 20.0
_SKIP_S, _SKIP_TICKS, _REJOIN_S, _VELOCITY_S = 0.5, 3, 15.0, 0.45
_FASTEST_M_S, _FIRST_SPEED_M_S, _LEAST_SPEED_M_S = 14.0, 2.0, 0.6
_MOST_LOG_ODDS, _MISS_COST, _END_COSTS = 5.0, 2.0, (3.5, 7.0)
_MISSES = 12.0
"""Someone who has been missed this often is hidden, and more misses say nothing new."""
_FORESIGHT_ODDS, _VELOCITY_TICKS = 6.0, 3
_UNKNOWN, _LEAST_S, _LEAST_LOG_ODDS = 1e4, 0.45, -1.5


class Paths(NamedTuple):
    athlete: Indices
    """For each node, from 0 in order of appearance, or -1."""
    speed_m_s: float
    """The root mean square along each axis."""
    steps: tuple[Floats, Floats]
    """Forwards and backwards: the rows of `_ends` for the nodes on paths, and the time to the next node."""

    def expected(self, moments_s: Floats, tick_s: float) -> list[tuple[Records, Indices]]:
        """Where each path's past, and then its future, puts someone: spots and their moments."""
        found, usual = [], self.speed_m_s**2
        for way, steps in zip((1, -1), self.steps, strict=True):
            near_s = moments_s[[0, -1]] + np.array([-1, 1]) * (_SKIP_TICKS + 0.5) * tick_s
            steps = steps[slice(*steps[:, 0].searchsorted(near_s))]
            own, ticks = np.nonzero(steps[:, 9:] > (np.arange(_SKIP_TICKS) + 0.5) * tick_s)
            rows, ahead_s = steps[own], (ticks + 1) * tick_s
            time_s = rows[:, 0] + way * ahead_s
            tick = moments_s.searchsorted(time_s - tick_s / 2).clip(max=len(moments_s) - 1)
            share = usual / (usual + rows[:, 8])
            spread = share * rows[:, 8] * ahead_s**2 + 2 * usual / MEMORY_S * ahead_s**3 / 3
            xx, xy, yy = rows[:, 3] + spread, rows[:, 4], rows[:, 5] + spread
            spots, area = np.zeros(len(rows), SPOT), xx * yy - xy**2
            spots["x"], spots["y"] = rows[:, 1:3].T + way * ahead_s * share * rows[:, 6:8].T
            spots["xx"], spots["xy"], spots["yy"] = yy / area, -xy / area, xx / area
            spots["gain"] = np.log(_FORESIGHT_ODDS / (PEOPLE_PER_M2 * math.tau * np.sqrt(area)))
            kept = abs(moments_s[tick] - time_s) < tick_s / 2
            found.append((spots[kept], tick[kept]))
        return found


def link(nodes: Records, time_s: Floats, tick_s: float, earlier: Paths | None) -> Paths:
    """The nodes are in order of time."""
    places = np.column_stack([time_s, *(nodes[name] for name in ("x", "y", "xx", "xy", "yy"))])
    log_odds, skip_s = nodes["log_odds"].clip(max=_MOST_LOG_ODDS), max(_SKIP_S, _SKIP_TICKS * tick_s)
    speed_m_s, end_cost = earlier.speed_m_s if earlier else _FIRST_SPEED_M_S, sum(_END_COSTS) / 2
    tails, heads = _ends(places, np.full(len(nodes), END), tick_s, speed_m_s)
    for _ in range(_PASSES):
        following = _solve(tails, heads, -log_odds, end_cost, (skip_s + tick_s / 2, tick_s, speed_m_s))
        following = _without_ghosts(following, log_odds, tick_s)
        tails, heads = _ends(places, following, tick_s, speed_m_s)
        linked, starts = np.flatnonzero(following >= 0), max((following == END).sum(), 1)
        end_cost = float(np.clip(math.log(1 + len(linked) / starts), *_END_COSTS))
        speed_m_s = _speed_m_s(tails[linked])

    # Whole paths are now the nodes, and may be joined over a longer time out of sight.
    numbers = path_numbers(following)
    used = np.flatnonzero(numbers >= 0)
    first, last = np.zeros((2, numbers.max(initial=-1) + 1), np.int64)
    first[numbers[used[::-1]]], last[numbers[used]] = used[::-1], used
    costs = np.full(len(first), -3 * end_cost)
    joined = _solve(tails[last], heads[first], costs, end_cost, (_REJOIN_S, tick_s, speed_m_s))
    until_s, since_s = np.full((2, len(nodes)), np.inf)
    until_s[linked] = since_s[following[linked]] = time_s[following[linked]] - time_s[linked]
    steps = np.column_stack([tails[used], until_s[used]]), np.column_stack([heads[used], since_s[used]])
    return Paths(np.append(path_numbers(joined), -1)[numbers], speed_m_s, steps)


def _solve(
    tails: Floats, heads: Floats, costs: Floats, end_cost: float, settings: tuple[float, float, float]
) -> Indices:
    start_s = np.ascontiguousarray(heads[:, 0])

    def links_from(first: int, stop: int) -> Links:
        earliest = start_s.searchsorted(tails[first:stop, 0], "right")
        targets, link_costs = _links(tails[first:stop], heads, earliest, *settings)
        sources, slots = np.nonzero(link_costs < 2 * end_cost)
        return Links(sources + first, targets[sources, slots], link_costs[sources, slots])

    ends = np.full(len(costs), end_cost)
    return shortest_paths_in_batches(Nodes(costs, ends, ends), start_s, links_from, _BATCH_S, _OVERLAP_S)


def _ends(places: Floats, following: Indices, tick_s: float, speed_m_s: float) -> tuple[Floats, Floats]:
    """Rows of time, x, y, their covariance (3), a velocity (2) and its variance: arriving, and leaving."""
    own, steps = np.arange(len(places)), max(round(_VELOCITY_S / tick_s), _VELOCITY_TICKS)
    after, before = np.where(following >= 0, following, own), own.copy()
    before[following[following >= 0]] = own[following >= 0]
    return _with_velocity(places, before, steps, speed_m_s), _with_velocity(places, after, steps, speed_m_s)


def _with_velocity(places: Floats, way: Indices, steps: int, speed_m_s: float) -> Floats:
    """From the node that lies some steps along the path, which is the node itself at its end."""
    other = way
    for _ in range(steps - 1):
        other = way[other]
    far = places[other]
    apart_s = far[:, 0] - places[:, 0]
    is_alone, apart_s = apart_s == 0, np.where(apart_s == 0, 1.0, apart_s)
    variance = (far[:, 3] + far[:, 5] + places[:, 3] + places[:, 5]) / (2 * apart_s**2)
    variance += 2 * speed_m_s**2 / MEMORY_S * abs(apart_s) / 3
    velocity_m_s = (far[:, 1:3] - places[:, 1:3]) / apart_s[:, None]
    return np.column_stack([places, velocity_m_s, np.where(is_alone, _UNKNOWN, variance)])


def _without_ghosts(following: Indices, log_odds: Floats, tick_s: float) -> Indices:
    """A false box that lasts makes a smooth path too, but the other cameras go on denying it."""
    numbers = path_numbers(following) + 1
    count, total = np.bincount(numbers), np.bincount(numbers, log_odds)
    is_real = (total > _LEAST_LOG_ODDS * count) & ((count - 1) * tick_s > _LEAST_S)
    return np.where(is_real[numbers] & (numbers > 0), following, UNUSED)


def _speed_m_s(rows: Floats) -> float:
    squares = (rows[rows[:, 8] < _UNKNOWN, 6:8] ** 2).clip(max=_FASTEST_M_S**2)
    return max(math.sqrt(squares.mean()), _LEAST_SPEED_M_S) if len(squares) else _FIRST_SPEED_M_S


@compiled
def _links(
    tails: Floats, heads: Floats, earliest: Indices, longest_s: float, tick_s: float, speed_m_s: float
) -> tuple[Indices, Floats]:
    """Each tail's cheapest heads: minus the log of how much likelier it is to be them than someone new.

    Velocity is an Ornstein-Uhlenbeck process, and errors have heavy tails.
    """
    targets, costs = np.zeros((len(tails), _LINKS_EACH), np.int64), np.full((len(tails), _LINKS_EACH), np.inf)
    usual = speed_m_s**2
    for source in range(len(tails)):
        a, worst = tails[source], 0
        share = usual / (usual + a[8])
        vx, vy, doubt = share * a[6], share * a[7], share * a[8]
        for target in range(earliest[source], len(heads)):
            gap_s, dx, dy = heads[target, 0] - a[0], heads[target, 1] - a[1], heads[target, 2] - a[2]
            if gap_s > longest_s:
                break
            xx, xy, yy = a[3] + heads[target, 3], a[4] + heads[target, 4], a[5] + heads[target, 5]
            if dx * dx + dy * dy > (min(_FASTEST_M_S, 7 * speed_m_s) * gap_s) ** 2 + 25 * (xx + yy):
                continue
            b, kept = heads[target], math.exp(-gap_s / MEMORY_S)
            carry_s = MEMORY_S * (1 - kept)
            spread = carry_s**2 * doubt + usual * MEMORY_S * (2 * gap_s - carry_s * (3 - kept))
            shared = carry_s * (kept * doubt + usual * (1 - kept))
            turning = kept**2 * doubt + usual * (1 - kept**2) + b[8]
            turn_x, turn_y = b[6] - kept * vx, b[7] - kept * vy
            dx, dy = (
                dx - carry_s * vx - shared / turning * turn_x,
                dy - carry_s * vy - shared / turning * turn_y,
            )
            xx, yy = xx + spread - shared**2 / turning, yy + spread - shared**2 / turning
            area = xx * yy - xy * xy
            misfit = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / area + (
                turn_x**2 + turn_y**2
            ) / turning
            anyone = (1 + (b[6] ** 2 + b[7] ** 2) / (usual + b[8]) / 8) ** -5 / (usual + b[8])
            cost = math.log(
                PEOPLE_PER_M2 * math.tau * math.sqrt(area) * turning * anyone * (1 + misfit / 8) ** 6
            )
            cost += _MISS_COST * math.log(min(max(gap_s / tick_s, 1.0), _MISSES))
            if cost < costs[source, worst]:
                targets[source, worst], costs[source, worst] = target, cost
                for slot in range(_LINKS_EACH):
                    worst = slot if costs[source, slot] > costs[source, worst] else worst
    return targets, costs
