"""Where a halfpipe's lips are: from marks on them, or else from where the rider leaves the walls."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.sports.flights import Flight
from skytrail_ground.sports.gates import Mark
from skytrail_ground.sports.results import Pipe
from skytrail_ground.sports.signals import leftwards, stretches, unit

_TAKE_OFF_SIGMA_M, _ONE_HIT_SIGMA_M = 0.5, 0.8
_WALL_SHARE, _FLOOR_M = 0.4, 2.0
"""How much of the way from a flight to the middle is wall, and how far from the middle the floor is flat."""
_LEAST_SPAN_M = 15.0
_PITCHES_RAD = np.radians(np.arange(8, 26))
_UPRIGHTS_M = np.arange(0.5, 10, 0.02)
_SHORT_OF_UPRIGHT = math.tan(math.radians(6))
"""Walls are cut to end at about 82°, and the rider's push makes their own way a little steeper."""
_CENTRE_M = 0.9
"""From the wall to the rider's centre."""


class Axes(NamedTuple):
    """Level and down the pipe, to its left, and plumb, from above the middle of its floor."""

    origin_m: Floats
    rows: Floats

    def local(self, points_enu_m: Floats) -> Floats:
        return np.asarray((points_enu_m - self.origin_m) @ self.rows.T)


@dataclass(frozen=True, eq=False)
class Lips:
    source: Literal["survey", "taps", "take-offs"]
    axes: Axes
    rise: float
    """For each level metre down the pipe, so below zero."""
    walls: dict[int, Floats]
    """Points along a lip in the pipe's axes, in order. 1 is the left wall, and -1 the right."""
    sigma_m: float

    def above_m(self, points_enu_m: Floats, wall: int) -> Floats:
        """Plumb, over the lip beside each point. A lip that is not marked is level with the other."""
        along_m, _, up_m = self.axes.local(points_enu_m).T
        lip_m = self.walls[wall if wall in self.walls else -wall]
        level_m = np.interp(along_m, lip_m[:, 0], lip_m[:, 2] - self.rise * lip_m[:, 0])
        return np.asarray(up_m - self.rise * along_m - level_m)

    def described(self) -> Pipe:
        lines_m: list[Floats] = [lip_m @ self.axes.rows + self.axes.origin_m for lip_m in self.walls.values()]
        return Pipe(self.source, lines_m, math.degrees(math.atan(-self.rise)), self.sigma_m)


def find_lips(
    marks: Sequence[Mark], lines: Sequence[Trajectory], flights: Sequence[Sequence[Flight]]
) -> Lips | None:
    """`flights` are those of each line."""
    axes = _axes(lines, flights)
    if marks and (lips := _marked(marks, axes, lines)):
        return lips
    return _from_take_offs(axes, lines, flights) if any(flights) else None


def _axes(lines: Sequence[Trajectory], flights: Sequence[Sequence[Flight]]) -> Axes:
    """Flights run along the walls, and the middle lies between them, or else towards the rest of the ride."""
    every = [flight for own in flights for flight in own]
    ways = [flight.velocity_m_s for flight in every] or [line.velocity_enu_m_s.mean(axis=0) for line in lines]
    middle_m = np.concatenate([line.position_enu_m for line in lines]).mean(axis=0)
    axes = _axes_along(np.sum(ways, axis=0), middle_m)
    if not every:
        return axes
    ends_m = np.concatenate([flight.at(flight.time_s + np.array([-0.7, 0.7])) for flight in every])
    axes = _aligned(axes, ends_m)
    left_m = axes.local(ends_m)[:, 1]
    if left_m.min() < 0 < left_m.max():
        middle_m = (
            middle_m + axes.rows[1] * (np.median(left_m[left_m > 0]) + np.median(left_m[left_m < 0])) / 2
        )
    return Axes(middle_m, axes.rows)


def _axes_along(way: Floats, origin_m: Floats) -> Axes:
    left = leftwards(way)
    return Axes(origin_m, np.array([np.cross(left, (0, 0, 1)), left, (0, 0, 1)]))


def _aligned(axes: Axes, points_enu_m: Floats) -> Axes:
    """Turned to run along the two rows that these points make, one on each wall."""
    for _ in range(2):
        if (slopes := _slopes(axes.local(points_enu_m), 5.0)) is not None:
            axes = _axes_along(unit(axes.rows[0] + slopes[1] * axes.rows[1]), axes.origin_m)
    return axes


def _slopes(local_m: Floats, least_m: float) -> Floats | None:
    """How each axis changes down the pipe, within each wall. None if the points are too close together."""
    walls = [local_m[is_own] for is_own in (local_m[:, 1] > 0, local_m[:, 1] <= 0) if is_own.any()]
    if max(np.ptp(wall[:, 0]) for wall in walls) < least_m:
        return None
    offsets_m = np.concatenate([wall - wall.mean(axis=0) for wall in walls])
    return np.asarray(offsets_m[:, 0] @ offsets_m / (offsets_m[:, 0] @ offsets_m[:, 0]))


def _floor_m(axes: Axes, lines: Sequence[Trajectory]) -> Floats:
    """Where the rider crosses the floor, in the pipe's axes."""
    crossed = []
    for line in lines:
        across_m_s = np.abs(line.velocity_enu_m_s @ axes.rows[1])
        local_m = axes.local(line.position_enu_m)
        crossed.append(local_m[(np.abs(local_m[:, 1]) < _FLOOR_M) & (across_m_s > 0.6 * line.speed_m_s)])
    return np.concatenate(crossed)


def _floor_rise(floor_m: Floats) -> float | None:
    """None unless it was crossed at more than one place."""
    if not len(floor_m) or np.ptp(floor_m[:, 0]) < _LEAST_SPAN_M:
        return None
    return float(np.polyfit(floor_m[:, 0], floor_m[:, 2], 1)[0])


def _marked(marks: Sequence[Mark], axes: Axes, lines: Sequence[Trajectory]) -> Lips | None:
    """None if neither the marks nor the floor tell the pitch."""
    places_m = np.array([mark.position_m for mark in marks])
    axes = _aligned(axes, places_m)
    local_m = axes.local(places_m)
    local_m, slopes = local_m[np.argsort(local_m[:, 0])], _slopes(local_m, _LEAST_SPAN_M)
    if (rise := _floor_rise(_floor_m(axes, lines)) if slopes is None else float(slopes[2])) is None:
        return None
    walls = {wall: own for wall in (1, -1) if len(own := local_m[wall * local_m[:, 1] > 0])}
    sigma_m = float(np.median([mark.sigma_m for mark in marks]))
    source: Literal["survey", "taps"] = "taps" if marks[-1].source == "taps" else "survey"
    return Lips(source, axes, rise, walls, math.hypot(sigma_m, 0.2) if slopes is None else sigma_m)


def _from_take_offs(
    axes: Axes, lines: Sequence[Trajectory], flights: Sequence[Sequence[Flight]]
) -> Lips | None:
    """Where the curve that the rider takes up the walls has become as steep as a lip."""
    visits = [visit for line, own in zip(lines, flights, strict=True) for visit in _visits(axes, line, own)]
    if not visits or not len(floor_m := _floor_m(axes, lines)):
        return None
    floor_rise = _floor_rise(floor_m)
    rises = -np.tan(_PITCHES_RAD) if floor_rise is None else [floor_rise]
    _, level_m, rise = min((*_lip_level(visits, floor_m, rise), float(rise)) for rise in rises)
    walls = {}
    for wall in (1, -1):
        if own := [visit[:, 1:] for visit in visits if wall * visit[0, 2] > 0]:
            along_m, left_m, _ = np.concatenate(own).T
            ends_m = np.array([along_m.min(), along_m.max()])
            walls[wall] = np.column_stack([ends_m, [np.median(left_m)] * 2, level_m + rise * ends_m])
    return Lips("take-offs", axes, rise, walls, _ONE_HIT_SIGMA_M if floor_rise is None else _TAKE_OFF_SIGMA_M)


def _visits(axes: Axes, line: Trajectory, flights: Sequence[Flight]) -> Iterator[Floats]:
    """Each flight with the wall before and after it: rows of time, and place in the pipe's axes."""
    for flight in flights:
        part = line.between(flight.time_s - 2.5, flight.time_s + 2.5)
        local_m = axes.local(part.position_enu_m)
        aside_m = np.abs(local_m[:, 1] - axes.local(flight.at(part.time_s))[:, 1])
        wall_m = _WALL_SHARE * abs(axes.local(flight.position_m)[1])
        for rows in stretches(aside_m < wall_m):
            is_own = part.time_s[rows][0] <= flight.time_s <= part.time_s[rows][-1]
            if is_own and max(aside_m[rows][[0, -1]]) > wall_m / 2:
                yield np.column_stack([part.time_s[rows] - flight.time_s, local_m[rows]])


def _lip_level(visits: Sequence[Floats], floor_m: Floats, rise: float) -> tuple[float, float]:
    """The least misfit, and the level that gives it.

    Across the pipe each flight is a straight line in time, and all share one quarter of an ellipse that leads
    up to it from the floor. The bend at the lip alone is too slight to show through a rider's own movements.
    """
    heights_m = [visit[:, 3] - rise * visit[:, 1] for visit in visits]
    bottom_m = float(np.median(floor_m[:, 2] - rise * floor_m[:, 0]))
    talls_m = _UPRIGHTS_M[bottom_m + _UPRIGHTS_M < max(height_m.max() for height_m in heights_m) + 1]
    total, products, squares = 0.0, np.zeros(len(talls_m)), np.full(len(talls_m), 1e-12)
    for visit, height_m in zip(visits, heights_m, strict=True):
        below = (1 - (height_m[:, None] - bottom_m) / talls_m).clip(0, 1)
        columns = np.column_stack([np.abs(visit[:, 2]), 1 - np.sqrt(1 - below**2)])
        straight, _ = np.linalg.qr(np.vander(visit[:, 0], 2))
        columns -= straight @ (straight.T @ columns)
        total += columns[:, 0] @ columns[:, 0]
        products += columns[:, 0] @ columns[:, 1:]
        squares += (columns[:, 1:] ** 2).sum(axis=0)
    misfits = total - products**2 / squares
    best = int(misfits.argmin())
    tall_m, wide_m = talls_m[best], max(-products[best] / squares[best], talls_m[best] / 2)
    return float(misfits[best]), float(
        bottom_m + tall_m - _SHORT_OF_UPRIGHT * (tall_m**2 / wide_m + _CENTRE_M)
    )
