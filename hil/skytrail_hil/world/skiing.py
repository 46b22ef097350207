"""How a skier moves along a line: speed from gravity, drag and grip, lean from the turn, a tuck, a fall."""

import math
from dataclasses import dataclass

import numpy as np

from skytrail.arrays import Floats, compiled
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_hil.world import body, paths
from skytrail_hil.world.course import BRAKING_M_S2
from skytrail_hil.world.ground import Ground

RATE_HZ = 50

_SNOW_FRICTION = 0.04
_DRAG_PER_M = 0.0028
_GRIP_M_S2 = 19.0
_SKATING_M_S, _SKATING_M_S2 = 5.0, 2.0
_GOING_DOWN_S = 0.5
_LYING_RAD = math.radians(88)


@dataclass(frozen=True)
class Fall:
    share: float
    """Of the line."""
    slowing_m_s2: float
    spin_rad: float


@dataclass(frozen=True)
class Run:
    states: Floats
    """RATE_HZ rows a second, from a standing start to a stop."""
    fall_s: float | None = None

    @property
    def duration_s(self) -> float:
        return (len(self.states) - 1) / RATE_HZ

    def time_near_s(self, place_ne_m: Floats) -> float:
        return float(np.linalg.norm(self.states[:, :2] - place_ne_m, axis=1).argmin()) / RATE_HZ


def standing(ground: Ground, place_ne_m: Floats, heading_rad: float) -> Run:
    return Run(_states(ground, place_ne_m[None], np.array([heading_rad])))


def ski(
    ground: Ground,
    line_ne_m: Floats,
    limit_m_s: Floats | float,
    tucks: bool = False,
    fall: Fall | None = None,
) -> Run:
    """Ski a line as fast as the slope, the edges and the limit at each of its points allow."""
    speed_m_s = _speeds_m_s(ground, line_ne_m, limit_m_s)
    at = round(fall.share * (len(line_ne_m) - 1)) if fall else 0
    if fall:
        line_ne_m, speed_m_s = _with_slide(ground, line_ne_m[: at + 1], speed_m_s[: at + 1], fall)
    along_m = paths.distances_m(ground.under(line_ne_m))
    passed_s = np.concatenate([[0.0], np.cumsum(2 * np.diff(along_m) / (speed_m_s[1:] + speed_m_s[:-1]))])
    time_s = np.arange(math.ceil(passed_s[-1] * RATE_HZ) + 2) / RATE_HZ
    # Integrating the speed keeps it smooth where the line's points are far apart in time.
    speed_m_s = np.interp(time_s, passed_s, speed_m_s)
    gone_m = (np.cumsum(speed_m_s) - speed_m_s / 2) / RATE_HZ
    rows = paths.interpolated(gone_m, along_m, np.column_stack([line_ne_m, paths.headings_rad(line_ne_m)]))
    states = _states(ground, rows[:, :2], rows[:, 2])
    states[1:-1, body.VELOCITY] = np.gradient(states[:, body.POSITION], 1 / RATE_HZ, axis=0)[1:-1]
    _add_technique(states, speed_m_s, tucks)
    if fall:
        _add_fall(states, time_s - passed_s[at], fall)
    return Run(states, float(passed_s[at]) if fall else None)


def _states(ground: Ground, places_ne_m: Floats, headings_rad: Floats) -> Floats:
    states = np.zeros((len(places_ne_m), body.STATE_SIZE))
    states[:, body.POSITION], states[:, body.GRADIENT] = (
        ground.under(places_ne_m),
        ground.gradients(places_ne_m),
    )
    states[:, body.HEADING] = headings_rad
    return states


def _speeds_m_s(ground: Ground, line_ne_m: Floats, limit_m_s: Floats | float) -> Floats:
    line_ned_m = ground.under(line_ne_m)
    along_m = paths.distances_m(line_ned_m)
    curvature = np.abs(np.gradient(paths.headings_rad(line_ne_m), along_m)) + 1e-9
    limits_m_s = np.minimum(limit_m_s, np.sqrt(_GRIP_M_S2 / curvature))
    return _glide(np.diff(along_m), np.diff(line_ned_m[:, 2]), limits_m_s, curvature, BRAKING_M_S2)


@compiled
def _glide(
    steps_m: Floats, drops_m: Floats, limits_m_s: Floats, curvature: Floats, braking_m_s2: float
) -> Floats:
    squares = np.zeros(len(limits_m_s))
    for i, step_m in enumerate(steps_m[:-1]):
        # Snow drags in proportion to the load on the skis, which a carve multiplies.
        load_m_s2 = GRAVITY_M_S2 + 2.5 * squares[i] * curvature[i]
        gain_m_s2 = GRAVITY_M_S2 * drops_m[i] / step_m - _SNOW_FRICTION * load_m_s2 - _DRAG_PER_M * squares[i]
        skated = min(squares[i] + 2 * _SKATING_M_S2 * step_m, _SKATING_M_S**2)
        squares[i + 1] = min(max(squares[i] + 2 * gain_m_s2 * step_m, skated), limits_m_s[i + 1] ** 2)
    for i in range(len(steps_m) - 1, -1, -1):
        squares[i] = min(squares[i], squares[i + 1] + 2 * braking_m_s2 * steps_m[i])
    return np.sqrt(squares)


def _with_slide(ground: Ground, line_ne_m: Floats, speed_m_s: Floats, fall: Fall) -> tuple[Floats, Floats]:
    """With the edges gone, the skier carries straight on."""
    step_ne_m = line_ne_m[-1] - line_ne_m[-2]
    count = math.ceil(speed_m_s[-1] ** 2 / (2 * fall.slowing_m_s2) / np.linalg.norm(step_ne_m)) + 2
    slide_ne_m = line_ne_m[-1] + np.arange(count)[:, None] * step_ne_m
    squares = speed_m_s[-1] ** 2 - 2 * fall.slowing_m_s2 * paths.distances_m(ground.under(slide_ne_m))
    slid = slice(1, int(np.argmax(squares <= 0)) + 1)
    return np.vstack([line_ne_m, slide_ne_m[slid]]), np.append(speed_m_s, np.sqrt(squares[slid].clip(0)))


def _add_technique(states: Floats, speed_m_s: Floats, tucks: bool) -> None:
    turning_m_s2 = paths.smoothed(speed_m_s * np.gradient(states[:, body.HEADING]) * RATE_HZ, 0.06 * RATE_HZ)
    states[:, body.LEAN] = np.arctan(turning_m_s2 / GRAVITY_M_S2)
    states[:, body.STANCE] = paths.ramp(speed_m_s, 0.0, 5.0)
    left_s = np.arange(len(states))[::-1] / RATE_HZ
    if tucks:
        tuck = paths.ramp(speed_m_s, 12, 17) * paths.ramp(abs(turning_m_s2), 8, 4) * paths.ramp(left_s, 5, 6)
        states[:, body.TUCK] = paths.smoothed(tuck, 0.2 * RATE_HZ).clip(0, 1)


def _add_fall(states: Floats, since_s: Floats, fall: Fall) -> None:
    """The skier goes down on the inside of the turn, and spins as they slide."""
    before = states[max(int(np.searchsorted(since_s, -0.15)), 0)].copy()
    fallen, is_down = paths.ramp(since_s, 0.0, _GOING_DOWN_S), since_s > -0.15
    lying_rad = math.copysign(_LYING_RAD, before[body.LEAN])
    states[:, body.FALLEN] = fallen
    states[is_down, body.LEAN] = before[body.LEAN] + fallen[is_down] * (lying_rad - before[body.LEAN])
    states[:, body.TUCK] = np.where(is_down, before[body.TUCK] * (1 - fallen), states[:, body.TUCK])
    states[:, body.HEADING] += fall.spin_rad * paths.ramp(since_s, 0.0, max(since_s[-1], _GOING_DOWN_S))
