"""Lap splits, from where each swimmer was seen along their lane."""

import csv
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.table import read_table
from skytrail.team.sport import Timing

LAPS_FILE, PLACES_FILE = "laps.csv", "lanes.csv"

_END_SHARE = 0.3
"""Of the length: a swimmer who gets this near one wall, and then the other, has swum a lap."""
_APPROACH_M, _APPROACH_S = 2.0, 3.0
"""The pace is taken over the last seconds before this distance, within which spray hides a swimmer."""
_UNSEEN_M = 5.0
"""The farthest from a wall that a touch is foretold from."""
_TURNING_M, _RESTING_M = 1.0, 0.6
"""How near a box's middle is seen to come to a wall."""
_STILL_S, _STILL_M, _GONE = 1.0, 0.6, 0.5
"""A swimmer has gone once a side of their box has moved this share of its diagonal."""
_REST_S, _TOGETHER_S = 5.0, 2.0
_LEAST_M_S, _USUAL_M_S = 0.3, 1.8


class Lap(NamedTuple):
    """One length. `lap`, `distance_m` and `total_s` count from `since`: the "start", or else the first "turn"
    that was seen. `end_s` is on the recording's clock. After a turn that was not seen, `split_s` is NaN."""

    id: int
    lane: int
    lap: int
    distance_m: float
    split_s: float
    total_s: float
    end_s: float
    since: str


class Course(NamedTuple):
    """Parallel arrays, for the frames in which a swimmer was seen."""

    times_s: Floats
    along_m: Floats
    sides_px: Floats


class _Visit(NamedTuple):
    """To a wall. What was not seen is NaN."""

    touch_s: float
    """When an outstretched hand reaches it."""
    start_s: float
    """The signal, if they set off from rest."""
    came_s: float
    left_s: float
    """Roughly, from where they were last seen before it and first seen after."""

    @property
    def has_start(self) -> bool:
        """One that is later than the swimmer must have left was taken from their wake."""
        return self.start_s < self.left_s + _TOGETHER_S


def time_laps(
    courses: Mapping[int, Course], length_m: float, timing: Timing, *, are_walls_sure: bool
) -> list[Lap]:
    """By lane. Where the walls' places are not sure, they are taken from where swimmers turn."""
    visits = {lane: list(_visits(each, length_m, timing, are_walls_sure)) for lane, each in courses.items()}
    starts_s = np.array([visit.start_s for each in visits.values() for visit in each if visit.has_start])
    return [lap for lane, each in visits.items() for lap in _laps(lane, each, starts_s, length_m, timing)]


def _laps(
    lane: int, visits: list[_Visit], starts_s: Floats, length_m: float, timing: Timing
) -> Iterator[Lap]:
    count, since, origin_s, begun_s = 0, "turn", math.nan, math.nan
    for visit in visits:
        turns = visit.left_s - visit.came_s < _REST_S
        count, end_s = count + 1, visit.touch_s + turns * timing.turn_s
        if not math.isnan(end_s - origin_s):
            yield Lap(lane, lane, count, count * length_m, end_s - begun_s, end_s - origin_s, end_s, since)
        begun_s = end_s if turns else _common_start(visit, starts_s)
        if not turns or math.isnan(origin_s):
            count, since, origin_s = 0, "turn" if turns else "start", begun_s


def _common_start(visit: _Visit, starts_s: Floats) -> float:
    """Those who go together had one signal, so an early or a slow starter is timed as the others are."""
    if not visit.has_start:
        together = starts_s[np.abs(starts_s - visit.left_s) < 2 * _TOGETHER_S]
    else:
        together = starts_s[np.abs(starts_s - visit.start_s) < _TOGETHER_S]
    return float(np.median(together)) if len(together) else math.nan


def _visits(course: Course, length_m: float, timing: Timing, are_walls_sure: bool) -> Iterator[_Visit]:
    """Coming back to the same wall, as after a false start, is all one visit."""
    along_m = _steadied(course.along_m)
    ends = (along_m > (1 - _END_SHARE) * length_m).astype(int) - (along_m < _END_SHARE * length_m)
    if not len(near := np.flatnonzero(ends)):
        return
    if near[0] > 0:  # They were first seen on their way, but others may have shown the signal.
        swum_m = along_m[0] if ends[near[0]] > 0 else length_m - along_m[0]
        yield _Visit(math.nan, math.nan, -math.inf, course.times_s[0] - swum_m / _USUAL_M_S)
    for rows in np.split(near, np.flatnonzero(np.diff(ends[near])) + 1):
        during = slice(rows[0], rows[-1] + 2)
        times_s = course.times_s[during]
        from_wall_m = length_m - along_m[during] if ends[rows[0]] > 0 else along_m[during]
        if not are_walls_sure:
            from_wall_m = from_wall_m - _wall_m(times_s, from_wall_m)
        yield _visit(Course(times_s, from_wall_m, course.sides_px[during]), timing)


def _wall_m(times_s: Floats, from_wall_m: Floats) -> float:
    """Where the wall must be, if they came to it and then stayed or left."""
    came, left = from_wall_m[[0, -1]] > from_wall_m.min() + 1
    resting = _rests(times_s, from_wall_m)
    if came and resting.any() and np.ptp(times_s[resting]) > _STILL_S / 2:
        return float(np.median(from_wall_m[resting]) - _RESTING_M)
    return float(from_wall_m.min() - _TURNING_M) if came and (left or resting.any()) else 0.0


def _visit(course: Course, timing: Timing) -> _Visit:
    times_s, from_wall_m, sides_px = course
    resting = np.flatnonzero(_rests(times_s, from_wall_m))
    start_s = _gone_s(times_s, sides_px, resting[-1]) - timing.block_s if len(resting) else math.nan
    there = np.flatnonzero(from_wall_m <= max(from_wall_m.min(), _APPROACH_M))
    away = np.flatnonzero(from_wall_m > max(from_wall_m.min(), _APPROACH_M) + 1)
    came, away = there[0], away[away > there[-1]]
    return _Visit(
        _touch_s(times_s[: came + 1], from_wall_m[: came + 1], timing),
        start_s,
        times_s[came] + from_wall_m[came] / _USUAL_M_S
        if from_wall_m[0] > from_wall_m[came] + 1
        else -math.inf,
        times_s[away[0]] - from_wall_m[away[0]] / _USUAL_M_S if len(away) else math.nan,
    )


def _steadied(values: Floats) -> Floats:
    return np.asarray(
        np.median(np.lib.stride_tricks.sliding_window_view(np.pad(values, 2, "edge"), 5), axis=1)
    )


def _rests(times_s: Floats, from_wall_m: Floats) -> NDArray[np.bool_]:
    """Which sightings end a second without moving."""
    before, half = times_s.searchsorted([times_s - _STILL_S, times_s - _STILL_S / 2])
    moved_m = np.abs(from_wall_m - from_wall_m[[before, half]]).max(axis=0)
    return np.asarray((times_s - times_s[before] > 0.75 * _STILL_S) & (moved_m < _STILL_M))


def _gone_s(times_s: Floats, sides_px: Floats, rested: int) -> float:
    first = times_s.searchsorted(times_s[rested] - _STILL_S)
    rest_px = np.median(sides_px[first : rested + 1], axis=0)
    moved = np.abs(sides_px[first:] - rest_px).max(axis=1) / np.hypot(*(rest_px[2:] - rest_px[:2]))
    gone = first + np.flatnonzero((moved > _GONE) & (times_s[first:] > times_s[rested] - _STILL_S / 2))
    is_seen = len(gone) and times_s[gone[0]] - times_s[gone[0] - 1] < _STILL_S / 2
    return float(times_s[gone[0]] + times_s[gone[0] - 1]) / 2 if is_seen else math.nan


def _touch_s(times_s: Floats, from_wall_m: Floats, timing: Timing) -> float:
    """Foretold from an approach."""
    first = times_s.searchsorted(times_s[-1] - _APPROACH_S)
    if from_wall_m[-1] > _UNSEEN_M or times_s[-1] - times_s[first] < _APPROACH_S / 4:
        return math.nan
    slope, last_m = np.polyfit(times_s[first:] - times_s[-1], from_wall_m[first:], 1)
    return float(times_s[-1] + (timing.reach_m - last_m) / slope) if -slope > _LEAST_M_S else math.nan


def write_laps(path: Path, laps: list[Lap]) -> None:
    rows = (
        (*lap[:3], f"{lap.distance_m:g}", *(f"{each:.2f}".replace("nan", "") for each in lap[4:7]), lap.since)
        for lap in laps
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Lap._fields, *rows])


def read_laps(path: Path) -> list[Lap]:
    table = read_table(path, Lap._fields, words=("since",), may_be_empty=True)
    numbers = table.numbers(*Lap._fields[:-1])
    is_missing = np.isnan(np.delete(numbers, Lap._fields.index("split_s"), axis=1))
    table.refuse(np.asarray(is_missing.any(axis=1)), "a number is missing")
    return [
        Lap(int(row[0]), int(row[1]), int(row[2]), row[3], row[4], row[5], row[6], since)
        for row, since in zip(numbers.tolist(), table.columns["since"], strict=True)
    ]


def write_places(path: Path, places: Floats) -> None:
    np.savetxt(path, places, "%d,%d,%.2f", header="frame,lane,along_m", comments="", encoding="utf-8")
