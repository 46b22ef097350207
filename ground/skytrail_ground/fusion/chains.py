"""Which candidates are the athlete: the best path through the day, by dynamic programming.

A candidate scores for each camera that sees it, much more if it is moving, and more again if the drone
follows it. A path pays for every step that no person could have made, and is cut there.
"""

import math
from bisect import bisect
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices, compiled
from skytrail_ground.fusion.candidates import TICK_S, Candidates

BRIDGE_S = 0.7
"""The longest that a chain goes without a candidate."""

_STANDING, _MOVING_M_S = 0.15, 6.0
_FOLLOWED = 1.5
_CUT = 4.0
_LEAST_TICKS = 5
_GLIMPSE_TICKS, _ASTRAY_M, _DETOUR_M = 30, 10.0, 15.0

_FASTEST_M_S, _SWERVE_M_S, _SWERVE_M_S2 = 40.0, 6.0, 8.0
_VELOCITY_MEMORY_S = 0.4
_GATE_SIGMAS = 3.0
_FREE_MISS_M, _HOP_PER_M = 2.0, 0.3
"""Were a wide miss free, a path could hop among bystanders by way of loose places, and seem to be moving."""


def athlete_chains(parts: Sequence[Candidates]) -> list[Candidates]:
    """Unbroken stretches of the athlete's line, in order of time."""
    everyone = Candidates.joined(parts)
    if not len(everyone.tick):
        return []
    everyone = everyone.rows(np.argsort(everyone.tick, kind="stable"))
    path, is_cut = _best_path(
        everyone.tick,
        everyone.position_m,
        everyone.covariance_m2,
        everyone.views - everyone.doubt,
        everyone.followed,
        everyone.who,
    )
    chains = (_trimmed(rows, everyone.tick[rows]) for rows in np.split(path, np.flatnonzero(is_cut)))
    kept = _without_glimpses([everyone.rows(rows) for rows in chains if len(rows) >= _LEAST_TICKS])
    return [
        chain
        for at, chain in enumerate(kept)
        if not (0 < at < len(kept) - 1 and _is_detour(kept[at - 1], chain, kept[at + 1]))
    ]


def _is_detour(before: Candidates, chain: Candidates, after: Candidates) -> bool:
    """The drone's ray to the athlete may for a moment meet another camera's ray to a bystander."""
    left_m, back_m = before.position_m[-1], after.position_m[0]
    further_m = math.dist(left_m, chain.position_m[0]) + math.dist(chain.position_m[-1], back_m)
    is_brief = after.tick[0] - before.tick[-1] <= _GLIMPSE_TICKS
    return bool(is_brief and further_m - math.dist(left_m, back_m) > _DETOUR_M)


def _without_glimpses(chains: list[Candidates]) -> list[Candidates]:
    """While the athlete is hidden, the path takes anyone, even where the athlete could not have got to."""
    lasting = [chain for chain in chains if _lasts(chain)]
    starts = [chain.tick[0] for chain in lasting]

    def is_reachable(chain: Candidates) -> bool:
        at = bisect(starts, chain.tick[0])
        pairs = [(one, chain) for one in lasting[:at][-1:]] + [(chain, one) for one in lasting[at : at + 1]]
        return all(
            math.dist(a.position_m[-1], b.position_m[0])
            < _ASTRAY_M + _FASTEST_M_S * TICK_S * (b.tick[0] - a.tick[-1])
            for a, b in pairs
        )

    return [
        chain
        for chain in chains
        if _lasts(chain) or chain.followed.any() or _is_fast(chain) or is_reachable(chain)
    ]


def _lasts(chain: Candidates) -> bool:
    """Someone who only stands there is no more the athlete for doing so long."""
    low_m, high_m = np.percentile(chain.position_m, [5, 95], axis=0)
    has_moved = math.dist(low_m, high_m) > _ASTRAY_M
    return len(chain.tick) > _GLIMPSE_TICKS and (has_moved or bool(chain.followed.any()))


def _is_fast(chain: Candidates) -> bool:
    blur_m = _GATE_SIGMAS * math.sqrt(chain.covariance_m2[[0, -1]].sum(axis=0).trace())
    return bool(math.dist(*chain.position_m[[0, -1]]) - blur_m > _MOVING_M_S * TICK_S * np.ptp(chain.tick))


def _trimmed(rows: Indices, tick: Indices) -> Indices:
    """A lone candidate at either end has nothing to bear it out."""
    close = np.flatnonzero(np.diff(tick) <= 2)
    return rows[close[0] : close[-1] + 2] if len(close) else rows[:0]


@compiled
def worth(views: float, followed: bool, speed_m_s: float) -> float:
    """How much someone looks like the athlete."""
    moving = min(max(speed_m_s, 0.0) / _MOVING_M_S, 1.0) ** 2
    if followed:
        return views * (1 + moving) / 2 + _FOLLOWED + moving
    return views * (_STANDING + moving)


@compiled
def _within(x: float, y: float, z: float, a: Floats, b: Floats, radius_m: float) -> bool:
    """Whether a miss lies within a ball, widened by the errors of two places."""
    ball = (radius_m / _GATE_SIGMAS) ** 2
    xx, yy, zz = a[0, 0] + b[0, 0] + ball, a[1, 1] + b[1, 1] + ball, a[2, 2] + b[2, 2] + ball
    xy, xz, yz = a[0, 1] + b[0, 1], a[0, 2] + b[0, 2], a[1, 2] + b[1, 2]
    y, z = y - xy / xx * x, z - xz / xx * x
    yy, yz, zz = yy - xy * xy / xx, yz - xy * xz / xx, zz - xz * xz / xx
    return bool(x * x / xx + y * y / yy + (z - yz / yy * y) ** 2 / (zz - yz * yz / yy) < _GATE_SIGMAS**2)


@compiled
def _best_path(
    tick: Indices,
    place: Floats,
    covariance: Floats,
    views: Floats,
    followed: NDArray[np.bool_],
    who: Indices,
) -> tuple[Indices, NDArray[np.bool_]]:
    count = len(tick)
    # Each candidate keeps the velocity of the best path to it, and how wrong that has lately been.
    score, velocity, doubt_m_s = np.zeros(count), np.zeros((count, 3)), np.full(count, _FASTEST_M_S)
    previous, is_cut = np.full(count, -1), np.ones(count, np.bool_)
    oldest, now, leader = 0, 0, -1
    for i in range(count):
        while tick[now] < tick[i]:
            leader = now if leader < 0 or score[now] > score[leader] else leader
            now += 1
        while (tick[i] - tick[oldest]) * TICK_S > BRIDGE_S + 1e-6:
            oldest += 1
        lead = score[leader] if leader >= 0 else 0.0
        # After a silence a new chain is free, or a short one with no rival would be left out.
        previous[i], score[i] = leader, lead - (_CUT if leader >= oldest else 0.0)
        for j in range(now - 1, oldest - 1, -1):
            if score[j] < score[i] or (who[i, 0] == who[j, 0] >= 0 and who[i, 1] != who[j, 1]):
                continue
            dt_s = (tick[i] - tick[j]) * TICK_S
            x = place[i, 0] - place[j, 0] - velocity[j, 0] * dt_s
            y = place[i, 1] - place[j, 1] - velocity[j, 1] * dt_s
            z = place[i, 2] - place[j, 2] - velocity[j, 2] * dt_s
            radius_m = (doubt_m_s[j] + _SWERVE_M_S + _SWERVE_M_S2 * dt_s) * dt_s
            miss_m = math.sqrt(x * x + y * y + z * z)
            kept = score[j] - _HOP_PER_M * max(miss_m - _FREE_MISS_M, 0.0)
            if kept >= score[i] and _within(x, y, z, covariance[i], covariance[j], radius_m):
                share = 1 - math.exp(-dt_s / _VELOCITY_MEMORY_S)
                previous[i], score[i], is_cut[i] = j, kept, False
                for axis, along_m in enumerate((x, y, z)):
                    velocity[i, axis] = velocity[j, axis] + share * along_m / dt_s
                doubt_m_s[i] = doubt_m_s[j] + share * (miss_m / dt_s - doubt_m_s[j])
        # A place that only jitters is not moving.
        jitter_m_s = (
            doubt_m_s[i] / 2
            + math.sqrt(covariance[i, 0, 0] + covariance[i, 1, 1] + covariance[i, 2, 2]) / _VELOCITY_MEMORY_S
        )
        speed_m_s = math.sqrt(velocity[i, 0] ** 2 + velocity[i, 1] ** 2 + velocity[i, 2] ** 2) - jitter_m_s
        score[i] += worth(views[i], followed[i], speed_m_s)
    path, length, at = np.empty(count, np.int64), 0, np.argmax(score)
    while at >= 0:
        length += 1
        path[count - length], at = at, previous[at]
    return path[count - length :], is_cut[path[count - length :]]
