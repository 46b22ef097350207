"""A competition halfpipe cut into the slope, and a rider who goes down it from wall to wall.

The pipe's own axes run along it, to the right, and up square to its floor, from the middle of the floor.
"""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_hil.world import body, paths
from skytrail_hil.world.course import BRAKING_M_S2
from skytrail_hil.world.ground import Ground
from skytrail_hil.world.hill import PISTE_ORIGIN, Hill
from skytrail_hil.world.skiing import RATE_HZ, Run

# A 22-foot pipe.
WALL_M, LIP_M, PITCH_RAD, _VERT_RAD = 6.7, 10.25, math.radians(18), math.radians(82)
"""The lip is WALL_M above the floor and LIP_M from its middle."""
STRETCH_M = 100.0
"""How much of the pipe a camera films."""

_RADIUS_M = WALL_M / (1 - math.cos(_VERT_RAD))
_FLAT_M = LIP_M - _RADIUS_M * math.sin(_VERT_RAD)
_ALONG_M_S2, _DOWN_M_S2 = GRAVITY_M_S2 * math.sin(PITCH_RAD), GRAVITY_M_S2 * math.cos(PITCH_RAD)
_CELL_M, _MARGIN_M = 0.25, 100.0
_CENTRE_M = 0.9
_PUSH_POWER = 6
_PUSH_M = (_RADIUS_M - _CENTRE_M) * math.cos(_VERT_RAD) * _VERT_RAD / _PUSH_POWER
_CENTRE_AT_LIP_M = LIP_M - _CENTRE_M * math.sin(_VERT_RAD) - _PUSH_M, WALL_M + _CENTRE_M * math.cos(_VERT_RAD)
_START_M, _GLIDE_S, _HOP_M_S = LIP_M + 1.5, 3.5, 1.2
_M_PER_HIT = 34.0
_STEPS = np.linspace(0, 1, 240)
_TIME, _ALONG_M_S, _RIGHT, _UP, _ROLL, _SPIN, _TUCK, _FLIP = range(8)


class Hit(NamedTuple):
    """Of the centre of mass, from when it rises past the lip until it falls past it."""

    wall: Literal["left", "right"]
    take_off_s: float
    air_time_s: float
    height_m: float
    """Plumb above the lip beside it."""
    spin_deg: float
    """About the rider's own long axis, to their left. A straight air has some 90 degrees of it."""
    trick_deg: int
    """That as riders count it, with 180 for a straight air."""
    flips: int


class Pipe:
    def __init__(self, length_m: float, start_s: float, flips: bool, rng: np.random.Generator) -> None:
        # Along the ground's grid, the lips are straight.
        heading_rad, self._side = math.pi / 2 * rng.integers(-1, 3), rng.choice([-1, 1])
        cos, sin = round(math.cos(heading_rad)), round(math.sin(heading_rad))
        self._ne_from_level = np.array([[cos, -sin], [sin, cos]], float)
        down, level = math.sin(PITCH_RAD), math.cos(PITCH_RAD)
        self._ned_from_pipe = np.array(
            [[cos * level, -sin, cos * down], [sin * level, cos, sin * down], [down, 0, -level]]
        )
        rows = _ride(max(round(length_m / _M_PER_HIT), 1), self._side, flips, rng)
        speed_m_s = rows[:, _ALONG_M_S]
        centre_m = np.column_stack([(np.cumsum(speed_m_s) - speed_m_s / 2) / RATE_HZ, rows[:, [_RIGHT, _UP]]])
        states = self._states(rows, centre_m, rng.uniform(1.65, 1.9))
        self.run, self.hits = Run(states), _hits(rows, start_s, centre_m, states[:, body.HEADING])
        self._ends_m = 8.0, float(centre_m[centre_m[:, 2] > WALL_M / 2, 0].max()) + 8.0
        self.hill = self._hill(float(centre_m[-1, 0]))

    @property
    def marks_ned_m(self) -> dict[str, Floats]:
        """What a surveyor would measure: the ends and the middle of each lip."""
        return {
            f"lip-{wall}-{number}": self._ned(np.array([along_m, right_m, WALL_M]))
            for wall, right_m in (("left", -LIP_M), ("right", LIP_M))
            for number, along_m in enumerate(np.linspace(*self._ends_m, 3), 1)
        }

    def viewpoints(self, count: int) -> list[tuple[Floats, Floats]]:
        """Cameras' places and aims: in pairs on masts beside the lips, each looking up its own stretch."""
        stretches = math.ceil(count / 2)
        views = []
        for index in range(count):
            along_m = np.interp(index // 2 + 0.5, (0, stretches), self._ends_m)
            eye_m = np.array([along_m + 80, (-1) ** index * (LIP_M + 5), WALL_M + 6])
            views.append((self._ned(eye_m), self._ned(np.array([along_m, 0, WALL_M]))))
        return views

    def _ned(self, points_m: Floats) -> Floats:
        return np.asarray((points_m - (0, self._side * _START_M, WALL_M)) @ self._ned_from_pipe.T)

    def _states(self, rows: Floats, centre_m: Floats, stature_m: float) -> Floats:
        states = np.zeros((len(rows), body.STATE_SIZE))
        roll_rad, (_, right_m_s, up_m_s) = rows[:, _ROLL], np.gradient(centre_m, 1 / RATE_HZ, axis=0).T
        across_m_s = right_m_s * np.cos(roll_rad) + up_m_s * np.sin(roll_rad)
        facing_rad = paths.smoothed(np.arctan2(across_m_s, rows[:, _ALONG_M_S] + 0.5), 0.1 * RATE_HZ)
        heading_rad = math.atan2(*self._ne_from_level[::-1, 0])
        states[:, body.HEADING] = heading_rad + facing_rad + rows[:, _SPIN]
        states[:, body.STANCE] = paths.ramp(rows[:, _ALONG_M_S], 0.0, 3.0)
        states[:, body.TUCK], states[:, body.STATURE] = rows[:, _TUCK], stature_m
        up = np.column_stack([0 * roll_rad, -np.sin(roll_rad), np.cos(roll_rad)]) @ self._ned_from_pipe.T
        axes = np.cross((0, 0, -1), up)
        states[:, body.TILT] = axes * (np.arccos(-up[:, 2]) / np.linalg.norm(axes, axis=1))[:, None]
        states[:, body.FLIP] = np.outer(rows[:, _FLIP], self._ned_from_pipe[:, 0])
        # The body turns about its centre of mass, which alone follows the parabola.
        states[:, body.POSITION] = self._ned(centre_m) - body.mass_centres(body.skeletons(states))
        states[:, body.VELOCITY] = np.gradient(self._ned(centre_m), 1 / RATE_HZ, axis=0)
        states[[0, -1], body.VELOCITY] = 0
        return states

    def _hill(self, stop_m: float) -> Hill:
        level = math.cos(PITCH_RAD)
        down_m = np.arange(0, stop_m * level, paths.STEP_M)
        middle_m = -self._side * _START_M
        centre_ne_m = np.column_stack([down_m, np.full(len(down_m), middle_m)]) @ self._ne_from_level.T
        low_m, high_m = np.floor(centre_ne_m.min(axis=0) - _MARGIN_M), centre_ne_m.max(axis=0) + _MARGIN_M
        nodes_ne_m = np.stack(np.meshgrid(*map(np.arange, low_m, high_m, [_CELL_M] * 2), indexing="ij"), -1)
        down_m, right_m = np.moveaxis(nodes_ne_m @ self._ne_from_level, -1, 0)
        curved_m = np.abs(right_m - middle_m).clip(_FLAT_M, LIP_M) - _FLAT_M
        wall_m = _RADIUS_M - np.sqrt(_RADIUS_M**2 - curved_m**2)
        top_m, bottom_m = (end_m * level for end_m in self._ends_m)
        cut_m = (WALL_M - wall_m) * paths.ramp(down_m, top_m - 20, top_m)
        cut_m += wall_m * paths.ramp(down_m, bottom_m, bottom_m + 25)
        heights_m = -down_m * math.tan(PITCH_RAD) - cut_m / level
        return Hill(PISTE_ORIGIN, Ground(heights_m, (float(low_m[0]), float(low_m[1])), _CELL_M), centre_ne_m)


def _ride(count: int, side: int, flips: bool, rng: np.random.Generator) -> Floats:
    """The centre's motion and the body's attitude, RATE_HZ rows a second."""
    rises_m = rng.uniform(2.2, 5.2, count)
    rises_m[0] = rng.uniform(1.8, 3.0)
    parts, landing_m_s = _drop_in(side)
    # From a stream of their own, so that they change nothing else of the run.
    somersaults = flips * rng.spawn(1)[0].choice([0, 1, 1, 2], count).clip(max=rises_m // 2)
    for rise_m, somersault in zip(rises_m, somersaults, strict=True):
        take_off_m_s, side = math.sqrt(2 * _DOWN_M_S2 * rise_m), -side
        parts.append(_crossing(parts[-1][-1], side, (landing_m_s, take_off_m_s), rng.uniform(4.0, 5.5)))
        spin_rad, flip_rad = math.tau * rng.choice([-2, -1, 0, 1, 2]), math.tau * side * somersault
        parts.append(_flight(parts[-1][-1], take_off_m_s, spin_rad, flip_rad))
        landing_m_s = take_off_m_s
    parts += _run_out(parts[-1][-1], landing_m_s)
    rows = np.concatenate([parts[0][:1], *(part[1:] for part in parts)])
    return paths.interpolated(np.arange(0, rows[-1, _TIME] + 2 / RATE_HZ, 1 / RATE_HZ), rows[:, _TIME], rows)


def _from(last: Floats, time_s: Floats) -> Floats:
    """Rows that carry on from `last`, sliding freely down the pipe."""
    rows = np.tile(last, (len(time_s), 1))
    rows[:, _TIME] += time_s
    rows[:, _ALONG_M_S] += _ALONG_M_S2 * time_s
    return rows


def _drop_in(side: int) -> tuple[list[Floats], float]:
    """A glide along the deck and a hop over the lip, and how fast that meets the wall."""
    glide = _from(np.array([0, 0, side * _START_M, WALL_M + _CENTRE_M, 0, 0, 0, 0]), _GLIDE_S * _STEPS)
    glide[:, _ALONG_M_S] *= 0.7
    glide[:, _RIGHT] -= side * (_START_M - LIP_M) * _STEPS**3
    landing_m_s = math.sqrt(_HOP_M_S**2 + 2 * _DOWN_M_S2 * (WALL_M + _CENTRE_M - _CENTRE_AT_LIP_M[1]))
    time_s = (_HOP_M_S + landing_m_s) / _DOWN_M_S2 * _STEPS
    hop = _from(glide[-1], time_s)
    hop[:, _RIGHT] = side * (LIP_M + (_CENTRE_AT_LIP_M[0] - LIP_M) * _STEPS)
    hop[:, _UP] += _HOP_M_S * time_s - _DOWN_M_S2 * time_s**2 / 2
    hop[:, _ROLL] = side * _VERT_RAD * paths.ramp(_STEPS, 0, 1)
    return [glide, hop], landing_m_s


def _section(side: int) -> Floats:
    """The centre's way from the far lip to this side's: rows of right, up and roll.

    It ends upright although the wall does not, as a rider's push keeps the flight off the deck.
    """
    angle_rad = _VERT_RAD * _STEPS
    right_m = _FLAT_M + (_RADIUS_M - _CENTRE_M) * np.sin(angle_rad) - _PUSH_M * _STEPS**_PUSH_POWER
    up_m = _RADIUS_M - (_RADIUS_M - _CENTRE_M) * np.cos(angle_rad)
    wall = np.column_stack([side * right_m, up_m, side * angle_rad])
    return np.concatenate([wall[::-1] * (-1, 1, -1), wall])


def _riding(last: Floats, section: Floats, squares_m2_s2: Floats, along_m_s: float) -> Floats:
    """`squares_m2_s2` is the speed across the pipe. The edges bring that along it to `along_m_s`."""
    speed_m_s = np.sqrt(squares_m2_s2)
    steps_s = 2 * np.diff(paths.distances_m(section[:, :2])) / (speed_m_s[1:] + speed_m_s[:-1])
    time_s = np.concatenate([[0], np.cumsum(steps_s)])
    rows = _from(last, time_s)
    rows[:, _ALONG_M_S] -= (rows[-1, _ALONG_M_S] - along_m_s) * paths.ramp(time_s, 0, time_s[-1])
    rows[:, _RIGHT:_SPIN] = section
    return rows


def _crossing(last: Floats, side: int, lips_m_s: tuple[float, float], along_m_s: float) -> Floats:
    """Pumping makes up the difference between the speeds at the two lips."""
    section = _section(side)
    pumped = np.linspace(lips_m_s[0] ** 2, lips_m_s[1] ** 2, len(section))
    return _riding(last, section, pumped + 2 * _DOWN_M_S2 * (_CENTRE_AT_LIP_M[1] - section[:, 1]), along_m_s)


def _flight(last: Floats, take_off_m_s: float, spin_rad: float, flip_rad: float) -> Floats:
    time_s = 2 * take_off_m_s / _DOWN_M_S2 * _STEPS
    rows = _from(last, time_s)
    rows[:, _UP] += take_off_m_s * time_s - _DOWN_M_S2 * time_s**2 / 2
    rows[:, [_SPIN, _FLIP]] += np.outer(paths.ramp(_STEPS, 0, 1), (spin_rad, flip_rad))
    rows[:, _TUCK] = 0.8 * np.sin(math.pi * _STEPS) ** 2
    return rows


def _run_out(last: Floats, landing_m_s: float) -> list[Floats]:
    """Down the wall, round into the fall line, and to a stop."""
    side = -int(np.sign(last[_RIGHT]))
    section = _section(side)[: len(_STEPS)]
    flat = section[-1] + np.outer(_STEPS[1:], (2 * side * _FLAT_M, 0, 0))
    section = np.concatenate([section, flat])
    gone_m = paths.distances_m(section[:, :2])
    squares = landing_m_s**2 + 2 * _DOWN_M_S2 * (_CENTRE_AT_LIP_M[1] - section[:, 1])
    turn = _riding(last, section, squares * (1 - (gone_m / gone_m[-1]) ** 2), last[_ALONG_M_S] + 2)
    stop = _from(turn[-1], turn[-1, _ALONG_M_S] / BRAKING_M_S2 * _STEPS)
    stop[:, _ALONG_M_S] = turn[-1, _ALONG_M_S] * (1 - _STEPS)
    return [turn, stop]


def _hits(rows: Floats, start_s: float, centre_m: Floats, heading_rad: Floats) -> list[Hit]:
    above_m = (centre_m[:, 2] - WALL_M) / math.cos(PITCH_RAD)
    # The first crossing is the drop in.
    at = np.flatnonzero(np.diff(above_m > 0))[1:]
    crossed_s = start_s + rows[at, _TIME] + above_m[at] / (above_m[at] - above_m[at + 1]) / RATE_HZ
    hits = []
    for (up, up_s), (down, down_s) in list(pairwise(zip(at, crossed_s.tolist(), strict=True)))[::2]:
        is_right, turns = centre_m[up, 1] > 0, np.rint((rows[down] - rows[up]) / math.tau)
        hits.append(
            Hit(
                "right" if is_right else "left",
                up_s,
                down_s - up_s,
                float(above_m[up:down].max()),
                math.degrees(heading_rad[up] - heading_rad[down]),
                (180 if is_right else -180) - 360 * int(turns[_SPIN]),
                abs(int(turns[_FLIP])),
            )
        )
    return hits
