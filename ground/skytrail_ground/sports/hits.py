"""A halfpipe's hits: each flight above a lip, fitted as a parabola under gravity."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory
from skytrail_ground.sports.flights import Flight, acceleration_of
from skytrail_ground.sports.pipe import Lips
from skytrail_ground.sports.results import Hit, Measure
from skytrail_ground.sports.signals import lengths, stretches

LEAST_HEIGHT_M = 0.3

_NEAR_PEAK_S, _LEAST_SEEN_S, _LONGEST_GAP_S = 0.4, 0.3, 3.0
_TOUCHING_S = 0.08
"""So soon after passing the lip, the skis or the board may still be on the wall."""
_STEEP_M, _STEEP_SIGMA, _STEEP_SAMPLES = 3.0, 0.05, 5
"""This far below the lip the wall is so steep that the rider rises and falls nearly freely: to within this
share of the depth. A few samples from there stand in for half a flight that was not seen."""
_WOBBLE_M, _WOBBLE_M_S, _WOBBLE_S = 0.2, 2.0, 0.4
_STANDING_M = 1.8
"""Someone on the deck is less than this above the lip."""


class _Fit(NamedTuple):
    part: Trajectory
    flight: Flight
    apex_s: float
    height_m: float

    @property
    def half_s(self) -> float:
        """Over a straight lip, the height is a parabola with the same curvature as the flight."""
        return math.sqrt(2 * max(self.height_m, 0) / GRAVITY_M_S2)

    @property
    def misfit_m(self) -> float:
        return math.sqrt(np.mean((self.flight.at(self.part.time_s) - self.part.position_enu_m)[:, 2] ** 2))


def above_lip_m(line: Trajectory, lips: Lips) -> Floats:
    """Above the nearer lip."""
    is_left = lips.axes.local(line.position_enu_m)[:, 1] > 0
    return np.where(is_left, *(lips.above_m(line.position_enu_m, wall) for wall in (1, -1)))


def hits_of(line: Trajectory, lips: Lips) -> list[Hit]:
    above_m, left_m = above_lip_m(line, lips), lips.axes.local(line.position_enu_m)[:, 1]
    found = []
    for wall in (1, -1):
        for rows in stretches((above_m > -_STEEP_M) & (wall * left_m > 0), line.time_s, _LONGEST_GAP_S):
            fit = _fitted(line[rows], above_m[rows], lips, wall)
            if fit and _is_a_hit(fit, line.time_s[rows], above_m[rows]):
                found.append(_hit(fit, line, lips, wall))
    found.sort(key=lambda hit: hit.apex_s)
    return [replace(hit, number=number) for number, hit in enumerate(found, 1)]


def _fitted(visit: Trajectory, above_m: Floats, lips: Lips, wall: int) -> _Fit | None:
    """The fit grows from the peak, so that a slide along the deck after a bad landing stays out of it."""
    apex_s, reach_s = float(visit.time_s[above_m.argmax()]), _NEAR_PEAK_S
    for _ in range(4):
        is_used = np.abs(visit.time_s - apex_s) <= reach_s
        middle = int(np.searchsorted(visit.time_s, apex_s))
        is_used[max(middle - _STEEP_SAMPLES, 0) : middle + _STEEP_SAMPLES + 1] = True
        if np.ptp(visit.time_s[is_used]) < _LEAST_SEEN_S:
            return None
        flight = Flight.through(part := visit[is_used])
        before_m, at_m, after_m = lips.above_m(flight.at(apex_s + np.array([-0.2, 0, 0.2])), wall).tolist()
        climb_s = (after_m - before_m) / 0.4 / GRAVITY_M_S2
        fit = _Fit(part, flight, apex_s + climb_s, at_m + GRAVITY_M_S2 * climb_s**2 / 2)
        apex_s, reach_s = fit.apex_s, max(fit.half_s - _TOUCHING_S, _NEAR_PEAK_S)
    return fit


def _is_a_hit(fit: _Fit, time_s: Floats, above_m: Floats) -> bool:
    """Rather than a turn on the wall, a fall in a gap, standing on the deck, or dropping in from it."""
    part, take_off_s = fit.part, fit.apex_s - fit.half_s
    climbs_m_s = fit.flight.velocity_at(part.time_s)[:, 2] - part.velocity_enu_m_s[:, 2]
    if (
        fit.height_m < LEAST_HEIGHT_M
        or fit.misfit_m > _WOBBLE_M + 2 * part.sigma_enu_m[:, 2].mean()
        or np.abs(climbs_m_s).mean() > _WOBBLE_M_S
        or (above_m[time_s < take_off_s - _NEAR_PEAK_S] > 0).any()
    ):
        return False
    if fit.height_m > _STANDING_M:
        return True
    came_up = (above_m[time_s < fit.apex_s] < 0).any()
    return bool(came_up and abs(acceleration_of(part)[2] / GRAVITY_M_S2 + 1) < 0.5)


def _hit(fit: _Fit, line: Trajectory, lips: Lips, wall: int) -> Hit:
    depth_m = min(lips.above_m(fit.part.position_enu_m, wall).min(), 0)
    sigma_m = math.hypot(_sigma_m(fit), lips.sigma_m, _STEEP_SIGMA * depth_m)
    time_s = fit.apex_s + fit.half_s * np.linspace(-1, 1, 41)
    arc_m, (take_off_s, landing_s) = fit.flight.at(time_s), time_s[[0, -1]].tolist()
    travel_m, share = float(lengths(arc_m[-1] - arc_m[0])), sigma_m / (2 * fit.height_m)
    seen_s = np.count_nonzero(line.between(take_off_s, landing_s).views) / RATE_HZ
    return Hit(
        number=0,
        wall="left" if wall > 0 else "right",
        take_off_s=take_off_s,
        apex_s=fit.apex_s,
        landing_s=landing_s,
        height_m=Measure(fit.height_m, sigma_m),
        air_time_s=Measure(2 * fit.half_s, 2 * fit.half_s * share),
        travel_m=Measure(travel_m, math.hypot(travel_m * share, sigma_m)),
        take_off_m_s=Measure(float(lengths(fit.flight.velocity_at(time_s)[0])), 2 * sigma_m / fit.half_s),
        seen=min(float(seen_s) / (2 * fit.half_s - 1 / RATE_HZ), 1.0),
        arc_enu_m=arc_m,
    )


def _sigma_m(fit: _Fit) -> float:
    """The line's error lasts the whole flight, and the misfit averages out. Both grow in unseen parts."""
    independent = max(len(fit.part) / RATE_HZ / _WOBBLE_S, 1)
    reach = math.sqrt(1 + (fit.apex_s - fit.flight.time_s) ** 2 / fit.part.time_s.var())
    lasting_m = 1 / math.sqrt(np.mean(np.maximum(fit.part.sigma_enu_m[:, 2], 1e-3) ** -2))
    return reach * math.hypot(lasting_m, fit.misfit_m / math.sqrt(independent))
