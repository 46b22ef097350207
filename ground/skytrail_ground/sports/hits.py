"""A halfpipe's hits: each flight above a lip, fitted as a parabola under gravity."""

import math
from dataclasses import replace

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory
from skytrail_ground.sports.flights import Flight, acceleration_of
from skytrail_ground.sports.motion import GRAVITY_M_S2
from skytrail_ground.sports.pipe import Lips
from skytrail_ground.sports.results import Hit, Measure
from skytrail_ground.sports.signals import lengths, stretches

LEAST_HEIGHT_M = 0.3

_NEAR_PEAK_S, _LEAST_SEEN_S, _LONGEST_GAP_S = 0.4, 0.3, 2.0
_TOUCHING_S = 0.08
"""So soon after passing the lip, the skis or the board may still be on the wall."""
_WOBBLE_M, _WOBBLE_S = 0.2, 0.4
_STANDING_M = 1.8
"""Someone on the deck is less than this above the lip."""


def above_lip_m(line: Trajectory, lips: Lips) -> Floats:
    """Above the nearer lip."""
    is_left = lips.axes.local(line.position_enu_m)[:, 1] > 0
    return np.where(is_left, *(lips.above_m(line.position_enu_m, wall) for wall in (1, -1)))


def hits_of(line: Trajectory, lips: Lips) -> list[Hit]:
    above_m, left_m = above_lip_m(line, lips), lips.axes.local(line.position_enu_m)[:, 1]
    found = []
    for wall in (1, -1):
        for rows in stretches((above_m > 0) & (wall * left_m > 0), line.time_s, _LONGEST_GAP_S):
            if hit := _hit(line, line[rows], lips, wall):
                found.append(hit)
    return [
        replace(hit, number=number) for number, hit in enumerate(sorted(found, key=lambda hit: hit.apex_s), 1)
    ]


def _hit(line: Trajectory, aloft: Trajectory, lips: Lips, wall: int) -> Hit | None:
    """The fit grows from the peak, so that a slide along the deck after a bad landing stays out of it."""
    peak_s = float(aloft.time_s[lips.above_m(aloft.position_enu_m, wall).argmax()])
    apex_s, half_s = peak_s, _NEAR_PEAK_S
    for _ in range(3):
        reach_s = max(half_s - _TOUCHING_S, _NEAR_PEAK_S)
        part = line.between(min(apex_s - reach_s, peak_s), max(apex_s + reach_s, peak_s))
        if len(part) < _LEAST_SEEN_S * RATE_HZ:
            return None
        flight = Flight.through(part)
        # Over a straight lip, the height is a parabola with the same curvature as the flight.
        before_m, at_m, after_m = lips.above_m(flight.at(apex_s + np.array([-0.2, 0, 0.2])), wall).tolist()
        climb_m_s = (after_m - before_m) / 0.4
        apex_s, height_m = apex_s + climb_m_s / GRAVITY_M_S2, at_m + climb_m_s**2 / (2 * GRAVITY_M_S2)
        if height_m < LEAST_HEIGHT_M:
            return None
        half_s = math.sqrt(2 * height_m / GRAVITY_M_S2)
    if not _is_a_hit(part, aloft, flight, apex_s - half_s, height_m):
        return None
    sigma_m = math.hypot(_sigma_m(part, flight, apex_s), lips.sigma_m)
    arc_m = flight.at(apex_s + half_s * np.linspace(-1, 1, 41))
    air_time = Measure(2 * half_s, half_s * sigma_m / height_m)
    travel_m = float(lengths(arc_m[-1] - arc_m[0]))
    take_off_m_s = flight.velocity_m_s - (0, 0, GRAVITY_M_S2 * (apex_s - half_s - flight.time_s))
    return Hit(
        number=0,
        wall="left" if wall > 0 else "right",
        take_off_s=apex_s - half_s,
        apex_s=apex_s,
        landing_s=apex_s + half_s,
        height_m=Measure(height_m, sigma_m),
        air_time_s=air_time,
        travel_m=Measure(travel_m, math.hypot(travel_m * air_time.sigma / air_time.value, sigma_m)),
        take_off_m_s=Measure(float(lengths(take_off_m_s)), 2 * sigma_m / half_s),
        seen=min(
            int(np.count_nonzero(line.between(apex_s - half_s, apex_s + half_s).views))
            / (2 * half_s * RATE_HZ - 1),
            1.0,
        ),
        arc_enu_m=arc_m,
    )


def _is_a_hit(
    part: Trajectory, aloft: Trajectory, flight: Flight, take_off_s: float, height_m: float
) -> bool:
    """Rather than standing on the deck, or dropping in from it."""
    misfit_m = np.sqrt(np.mean((flight.at(part.time_s) - part.position_enu_m)[:, 2] ** 2))
    if misfit_m > _WOBBLE_M + 2 * part.sigma_enu_m[:, 2].mean():
        return False
    late_s = aloft.time_s[0] - take_off_s
    if height_m > _STANDING_M:
        return bool(late_s > -_NEAR_PEAK_S)
    rose_past_lip = abs(late_s) < 2 * _TOUCHING_S
    return bool(rose_past_lip and abs(acceleration_of(part)[2] / GRAVITY_M_S2 + 1) < 0.5)


def _sigma_m(part: Trajectory, flight: Flight, apex_s: float) -> float:
    """The line's error lasts the whole flight, and the misfit averages out. Both grow in unseen parts."""
    misfits_m = (flight.at(part.time_s) - part.position_enu_m)[:, 2]
    independent = max(len(part) / RATE_HZ / _WOBBLE_S, 1)
    reach = math.sqrt(1 + (apex_s - flight.time_s) ** 2 / part.time_s.var())
    lasting_m = 1 / math.sqrt(np.mean(np.maximum(part.sigma_enu_m[:, 2], 1e-3) ** -2))
    return reach * math.hypot(lasting_m, math.sqrt(np.mean(misfits_m**2) / independent))
