"""The line through one chain of candidates, fitted to every ray at its own time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_calibration.shoot import NO_TRACK
from skytrail_ground.fusion.candidates import FRAMES_APART_S, TICK_S, Candidates
from skytrail_ground.fusion.chains import BRIDGE_S
from skytrail_ground.fusion.sightings import Floor, Sightings
from skytrail_ground.fusion.skyline import Equations, Solution, solve
from skytrail_ground.fusion.spline import Samples, Spline, arrange
from skytrail_ground.fusion.terms import Bearings, Ranges, Stiffness, Term
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory

_ROUNDS = 8
_GATE_SIGMAS = 5.0
_PASSING_S = 4.0
_CHAIN_ERROR_M = 0.05
_FIRST_GUESS_M = 100.0
"""A faint pull to the chain, so that no direction is ever left free."""


def smoothed(chain: Candidates, views: Sequence[Sightings], floor: Floor | None) -> Trajectory | None:
    """None if too few rays agree with the chain to say anything."""
    ticks_s = chain.tick * TICK_S
    start_s, end_s = ticks_s[0] - TICK_S, ticks_s[-1] + TICK_S
    spline = Spline(start_s, end_s)
    first_m = _through(chain, spline.knots_s)
    nearby = filter(len, (view.between(start_s, end_s) for view in views))
    shared_s = ticks_s[chain.views > 1]
    bearings = [
        Bearings(spline, seen, trust, ~_covered(seen.time_s, shared_s))
        for seen, trust in (_agreeing(view, chain) for view in nearby)
        if len(seen)
    ]
    if not bearings:
        return None
    ranges = _ranges(spline, chain, bearings, floor)
    solution = _fitted(spline, first_m, [Stiffness(spline), *bearings, *ranges])

    time_s = np.arange(np.ceil(start_s * RATE_HZ), np.floor(end_s * RATE_HZ) + 1) / RATE_HZ
    seeing = np.array([_covered(time_s, term.seen.time_s[term.is_true]) for term in bearings]).reshape(
        -1, len(time_s)
    )
    count = seeing.sum(axis=0)
    ranged = np.any([_covered(time_s, term.time_s) for term in ranges], axis=0)
    kept = _covered(time_s, time_s[count + ranged >= 2], BRIDGE_S)
    if not kept.any():
        return None
    position_m, velocity_m_s, variance_m2, speed_variance = _sampled(spline, solution, time_s)
    variance_m2 += _rig_variance_m2(time_s, position_m, [term.seen for term in bearings], seeing)
    return Trajectory(time_s, position_m, velocity_m_s, np.sqrt(variance_m2), np.sqrt(speed_variance), count)[
        kept
    ]


def _through(chain: Candidates, time_s: Floats) -> Floats:
    """Straight between the candidates, and straight on beyond them."""
    ticks_s, place_m = chain.tick * TICK_S, chain.position_m
    before = (np.searchsorted(ticks_s, time_s) - 1).clip(0, len(ticks_s) - 2)
    share = (time_s - ticks_s[before]) / np.diff(ticks_s)[before]
    return np.asarray(place_m[before] + share[:, None] * np.diff(place_m, axis=0)[before])


def _agreeing(view: Sightings, chain: Candidates) -> tuple[Sightings, Floats]:
    """Of each frame, the sighting nearest to the chain if it is near at all, and how far to trust it."""
    offset_m = _through(chain, view.time_s) - view.origin_m
    range_m = np.linalg.norm(offset_m, axis=1)
    miss_rad = np.linalg.norm(offset_m / range_m[:, None] - view.direction, axis=1)
    sigmas = miss_rad / np.hypot(view.whole_sigma_rad(), _CHAIN_ERROR_M / range_m)
    sigmas[_only_in_passing(view, sigmas < _GATE_SIGMAS)] = np.inf
    order = np.lexsort((sigmas, view.frame_s))
    rows = order[np.unique(view.frame_s[order], return_index=True)[1]]
    rows = rows[sigmas[rows] < _GATE_SIGMAS]
    return view[rows], 1 / (1 + sigmas[rows] ** 2) ** 2


def _only_in_passing(view: Sightings, is_near: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The sightings of people who are near the athlete in the picture for a moment, and mostly are not."""
    passing = np.zeros(len(view), bool)
    for track in set(view.track[is_near].tolist()) - {NO_TRACK}:
        rows = np.flatnonzero(view.track == track)
        first, end = np.searchsorted(view.frame_s[rows], view.frame_s[rows] + [[-_PASSING_S], [_PASSING_S]])
        near = np.append(0, np.cumsum(is_near[rows]))
        passing[rows] = near[end] - near[first] < 0.5 * (end - first)
    return passing


def _ranges(
    spline: Spline, chain: Candidates, bearings: Sequence[Bearings], floor: Floor | None
) -> list[Ranges]:
    """The floor wherever the athlete is not seen to be in the air. Size only where nothing else will do."""
    ticks_s, terms = chain.tick * TICK_S, list[Ranges]()
    grounded = np.zeros(len(ticks_s), bool)
    if floor:
        normal = floor.normal(chain.position_m)
        variance_m2 = np.einsum("ni,nij,nj->n", normal, chain.covariance_m2, normal) + floor.sigma_m**2
        clearance_m = np.abs(floor.clearance_m(chain.position_m))
        grounded = clearance_m < np.where(chain.views > 1, 2 * np.sqrt(variance_m2), 0.01)
        if grounded.any():
            terms.append(Ranges.by_floor(spline, ticks_s[grounded], floor, chain.views[grounded] == 1))
    for seen in (term.seen for term in bearings if term.seen.moving):
        rows = _covered(seen.time_s, ticks_s[(chain.views == 1) & ~grounded]) & (seen.range_m > 0)
        if rows.any():
            terms.append(Ranges.by_size(spline, seen[rows]))
    return terms


def _fitted(spline: Spline, first_m: Floats, terms: Sequence[Term]) -> Solution:
    drifts = [drift for term in terms for drift in term.drifts]
    unknowns = np.zeros(arrange([spline, *drifts]))
    unknowns[spline.columns] = first_m.ravel()
    ones = np.ones(first_m.size)
    pull = Equations(spline.columns[:, None], ones[:, None], first_m.ravel(), ones / _FIRST_GUESS_M**2)

    def solved(*, loose: bool) -> Solution:
        blocks = [block for term in terms for block in term.equations(unknowns, loose=loose)]
        return solve(len(unknowns), [pull, *blocks, *(drift.equations() for drift in drifts)])

    for _ in range(_ROUNDS):
        solution = solved(loose=False)
        unknowns = solution.unknowns
        for part in (*terms, *drifts):
            part.learn(solution)
    return solved(loose=True)._replace(unknowns=unknowns)


def _covered(time_s: Floats, known_s: Floats, apart_s: float = FRAMES_APART_S) -> NDArray[np.bool_]:
    """Which times lie between two known ones that are close together."""
    known_s = np.append(np.sort(known_s), np.nan)
    before, after = np.searchsorted(known_s, time_s, "right") - 1, np.searchsorted(known_s, time_s)
    return np.asarray(known_s[after] - known_s[before] <= apart_s)


def _sampled(spline: Spline, solution: Solution, time_s: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    position, velocity = Samples(spline, time_s), Samples(spline, time_s, 1)
    velocity_m_s = velocity.value(solution.unknowns)
    ahead = velocity_m_s / np.linalg.norm(velocity_m_s, axis=1, keepdims=True).clip(1e-12)
    variance_m2 = np.column_stack([solution.of(*position.along(axis[None]))[1] for axis in np.eye(3)])
    return (
        position.value(solution.unknowns),
        velocity_m_s,
        variance_m2,
        solution.of(*velocity.along(ahead))[1],
    )


def _rig_variance_m2(
    time_s: Floats, position_m: Floats, views: Sequence[Sightings], seeing: NDArray[np.bool_]
) -> Floats:
    """Fixed cameras were calibrated together, so their errors are shared and no residual shows them."""
    total_m2, count = np.zeros((len(time_s), 3)), np.zeros(len(time_s))
    for view, sees in zip(views, seeing, strict=True):
        if not view.moving:
            range_m = np.linalg.norm(position_m[sees] - view.origin_m[0], axis=1, keepdims=True)
            total_m2[sees] += view.position_sigma_m[0] ** 2 + (range_m * view.attitude_sigma_rad[0]) ** 2
            count += sees
    return np.asarray(total_m2 / count.clip(1)[:, None])
