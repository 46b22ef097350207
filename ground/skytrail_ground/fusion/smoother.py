"""The line through one chain of candidates, fitted to every ray at its own time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_ground.fusion.agreeing import agreeing
from skytrail_ground.fusion.candidates import FRAMES_APART_S, TICK_S, Candidates
from skytrail_ground.fusion.chains import BRIDGE_S
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.sightings import Sightings, is_near
from skytrail_ground.fusion.skyline import Equations, Solution, solve
from skytrail_ground.fusion.spline import Samples, Spline, arrange
from skytrail_ground.fusion.terms import Bearings, Ranges, Round, Stiffness, Term
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory

_ROUNDS = (Round.ERRORS, Round.LINE, Round.LINE) * 2 + (Round.LINE,)
_PART_TICKS, _OVERLAP_TICKS = 1500, 100
_ALONE_S = 0.3
_WORST_SPEED_SIGMA_M_S = 5.0
"""Past this, a place is so loose that the line may be hopping from one person to another."""
_FIRST_GUESS_M = 100.0
"""A faint pull to the chain, so that no direction is ever left free."""


def smoothed(chain: Candidates, views: Sequence[Sightings], floor: Floor | None) -> list[Trajectory]:
    """Its unbroken stretches. To bound the memory, a long chain is fitted in parts, cut where it is slow."""
    cuts, parts = [0], []
    while len(chain.tick) - cuts[-1] > 2 * _PART_TICKS:
        first = cuts[-1] + _PART_TICKS // 2
        place_m = chain.position_m[first : first + _PART_TICKS]
        cuts.append(first + 10 + int(np.linalg.norm(place_m[20:] - place_m[:-20], axis=1).argmin()))
    edges_s = [-np.inf, *(chain.tick[cuts[1:]] * TICK_S + 0.5 / RATE_HZ), np.inf]
    for (first, end), between_s in zip(pairwise([*cuts, len(chain.tick)]), pairwise(edges_s), strict=True):
        rows = slice(max(first - _OVERLAP_TICKS, 0), end + _OVERLAP_TICKS)
        if line := _line(chain.rows(rows), views, floor):
            parts.append(line.between(*between_s))
    return Trajectory.joined(parts).segments() if parts else []


def _line(chain: Candidates, views: Sequence[Sightings], floor: Floor | None) -> Trajectory | None:
    """None if too few rays agree with the chain to say anything."""
    ticks_s = chain.tick * TICK_S
    start_s, end_s = ticks_s[0] - TICK_S, ticks_s[-1] + TICK_S
    spline = Spline(start_s, end_s)
    first_m = chain.position_at(spline.knots_s)
    nearby = filter(len, (view.between(start_s, end_s) for view in views))
    shared_s = ticks_s[chain.views > 1]
    bearings = [
        Bearings(spline, seen, trust, ~is_near(seen.time_s, shared_s, _ALONE_S))
        for seen, trust in (agreeing(view, chain) for view in nearby)
        if len(seen)
    ]
    if not bearings:
        return None
    ranges = _ranges(spline, chain, bearings, floor)
    solution = _fitted(spline, first_m, [Stiffness(spline), *bearings, *ranges])

    time_s = np.arange(np.ceil(start_s * RATE_HZ), np.floor(end_s * RATE_HZ) + 1) / RATE_HZ
    count = np.sum([_covered(time_s, term.seen.time_s[term.is_true]) for term in bearings], axis=0)
    ranged = np.any([_covered(time_s, term.time_s) for term in ranges], axis=0)
    kept = _covered(time_s, time_s[count + ranged >= 2], BRIDGE_S)
    if not kept.any():
        return None
    position_m, velocity_m_s, variance_m2, speed_variance = _sampled(spline, solution, time_s)
    # Fixed cameras were placed with the rest, so all share an error that no residual shows.
    if shared_m := [term.seen.position_sigma_m.mean() for term in bearings if not term.seen.moving]:
        variance_m2 += np.median(shared_m) ** 2
    line = Trajectory(time_s, position_m, velocity_m_s, np.sqrt(variance_m2), np.sqrt(speed_variance), count)
    return line[kept & (speed_variance < _WORST_SPEED_SIGMA_M_S**2)]


def _ranges(
    spline: Spline, chain: Candidates, bearings: Sequence[Bearings], floor: Floor | None
) -> list[Ranges]:
    """The floor wherever the athlete is not seen to be in the air. Size only where nothing else will do."""
    ticks_s, terms = chain.tick * TICK_S, list[Ranges]()
    if floor:
        variance_m2 = floor.variance_m2(chain.position_m, chain.covariance_m2) + floor.sigma_m**2
        clearance_m = np.abs(floor.clearance_m(chain.position_m))
        grounded = (clearance_m < 2 * np.sqrt(variance_m2)) & ~chain.by_size
        if grounded.any():
            alone = ~is_near(ticks_s[grounded], ticks_s[chain.views > 1], _ALONE_S)
            terms.append(Ranges.by_floor(spline, ticks_s[grounded], floor, alone))
    for seen in (term.seen for term in bearings if term.seen.moving):
        rows = _covered(seen.time_s, ticks_s[chain.by_size]) & (seen.range_m > 0)
        if rows.any():
            terms.append(Ranges.by_size(spline, seen[rows]))
    return terms


def _fitted(spline: Spline, first_m: Floats, terms: Sequence[Term]) -> Solution:
    drifts = [drift for term in terms for drift in term.drifts]
    unknowns = np.zeros(arrange([spline, *drifts]))
    unknowns[spline.columns] = first_m.ravel()
    ones = np.ones(first_m.size)
    pull = Equations(spline.columns[:, None], ones[:, None], first_m.ravel(), ones / _FIRST_GUESS_M**2)

    def solved(this: Round) -> Solution:
        blocks = [block for term in terms for block in term.equations(unknowns, this)]
        return solve(len(unknowns), [pull, *blocks, *(drift.equations() for drift in drifts)])

    is_slow = np.zeros(len(unknowns), bool)
    is_slow[np.concatenate([drift.columns for drift in drifts if drift.is_slow])] = True
    for this in _ROUNDS:
        solution, is_errors = solved(this), this is Round.ERRORS
        unknowns = np.where(is_slow == is_errors, solution.unknowns, unknowns)
        for drift in drifts:
            if drift.is_slow == is_errors:
                drift.learn(solution)
        for term in () if is_errors else terms:
            term.learn(solution)
    return solved(Round.UNCERTAINTY)._replace(unknowns=unknowns)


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
