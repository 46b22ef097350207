"""The way down the hill as one axis, so that runs on different lines can be timed at the same places."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import GAP_S, Trajectory
from skytrail_ground.sports.motion import MOVING_M_S, distances_m
from skytrail_ground.sports.signals import blurred, interpolated, leftwards, lengths, unit

WIDTH_M = 30.0
"""Whatever is further than this from the middle is not on the course."""
LEAST_M = 10.0
"""Anything shorter is no course."""

_STEP_M, _SMOOTHING_M = 0.5, 20.0
_BEYOND_M = 200.0
_RUN_UP_M = 2.0
_CANDIDATES, _FOLLOWING_SHARE = 12, 0.4
_LEAP_RATIO, _LEAP_M = 3.0, 1.0


class Course:
    """A line with its turns smoothed away. It carries straight on past both ends, for longer runs.

    A place along it stands for the upright plane that is square to it there.
    """

    def __init__(self, line: Trajectory) -> None:
        gone_m = distances_m(line)
        # Nobody can be timed where they stand, so it starts just after they are under way.
        start_m = gone_m[np.argmax(line.speed_m_s > MOVING_M_S)]
        at_m = np.arange(min(start_m, gone_m[-1] - LEAST_M), gone_m[-1], _STEP_M)
        middle_m = blurred(interpolated(at_m, gone_m, line.position_enu_m), _SMOOTHING_M / _STEP_M)
        beyond_m = np.arange(_STEP_M, _BEYOND_M, _STEP_M)[:, None]
        before_m, after_m = (
            end + beyond_m * unit(end - inner) for end, inner in (middle_m[:2], middle_m[:-3:-1])
        )
        self._nodes_m = np.concatenate([before_m[::-1], middle_m, after_m])
        along_m = np.concatenate([[0.0], np.cumsum(lengths(np.diff(self._nodes_m, axis=0)))])
        self._along_m = along_m - along_m[len(before_m)] - _RUN_UP_M
        self.length_m = float(self._along_m[-len(after_m) - 1])
        self._steps_m = np.gradient(self._nodes_m, axis=0)
        self._tree = KDTree(self._nodes_m[:, :2])

    def place(self, points_m: Floats) -> tuple[Floats, Floats]:
        """How far down the course, and how far to its left, on the map. NaN off the course."""
        apart_m, nodes = self._tree.query(points_m[:, :2], distance_upper_bound=WIDTH_M)
        nodes = np.minimum(nodes, len(self._nodes_m) - 1)
        offsets_m = np.where(
            np.isfinite(apart_m)[:, None], points_m[:, :2] - self._nodes_m[nodes, :2], np.nan
        )
        steps_m = self._steps_m[nodes]
        shares = (offsets_m * steps_m[:, :2]).sum(axis=1) / np.maximum(lengths(steps_m[:, :2]) ** 2, 1e-12)
        along_m = self._along_m[nodes] + shares.clip(-1, 1) * lengths(steps_m)
        return along_m, (offsets_m * leftwards(steps_m)[:, :2]).sum(axis=1)

    def point_m(self, along_m: Floats) -> Floats:
        return interpolated(along_m, self._along_m, self._nodes_m)

    def left(self, along_m: Floats) -> Floats:
        return leftwards(interpolated(along_m, self._along_m, self._steps_m))


@dataclass(frozen=True, eq=False)
class Passage:
    """A line on a course."""

    line: Trajectory
    along_m: Floats
    left_m: Floats

    @classmethod
    def of(cls, line: Trajectory, course: Course) -> "Passage":
        return cls(line, *course.place(line.position_enu_m))

    @cached_property
    def reached_m(self) -> Floats:
        return np.asarray(np.maximum.accumulate(np.nan_to_num(self.along_m, nan=-np.inf)))

    @cached_property
    def _is_step(self) -> NDArray[np.bool_]:
        """From each sample to the next: on the course, and no leap to a part of it that doubles back."""
        moved_m = lengths(np.diff(self.line.position_enu_m, axis=0))
        return np.asarray(np.diff(self.along_m) < _LEAP_RATIO * moved_m + _LEAP_M)

    @property
    def span_m(self) -> tuple[float, float]:
        """The first and the furthest place at which it was on the course."""
        first = int(np.argmax(np.isfinite(self.along_m)))
        return float(np.nan_to_num(self.along_m[first], nan=np.inf)), float(self.reached_m[-1])

    def covered_m(self, course: Course) -> float:
        """A gap counts, and a way round by another piste does not."""
        return float(np.diff(self.reached_m.clip(0, course.length_m))[self._is_step].sum())

    def follows(self, course: Course) -> bool:
        """Rather than crossing it, or sharing only the way to the lift."""
        own_m = float(lengths(np.ptp(self.line.position_enu_m, axis=0)))
        return self.covered_m(course) > max(LEAST_M, _FOLLOWING_SHARE * min(own_m, course.length_m))

    def time_s(self, along_m: Floats) -> Floats:
        """When it first passed each place. NaN in a gap, off the course, or at a standstill."""
        after = np.searchsorted(self.reached_m, along_m).clip(1, len(self.line) - 1)
        (from_m, to_m), (from_s, to_s) = (
            known[[after - 1, after]] for known in (self.along_m, self.line.time_s)
        )
        is_timed = (from_m <= along_m) & (along_m <= to_m) & (to_s - from_s <= GAP_S)
        is_timed &= (to_m - from_m > (to_s - from_s) * MOVING_M_S / 2) & self._is_step[after - 1]
        return np.asarray(
            from_s + (along_m - from_m) / np.where(is_timed, to_m - from_m, np.nan) * (to_s - from_s)
        )

    def at(self, time_s: Floats, values: Floats) -> Floats:
        """`values` has one for each sample."""
        return np.asarray(np.interp(time_s, self.line.time_s, values))

    def sigma_m(self, time_s: Floats) -> Floats:
        """Along any level direction."""
        return self.at(time_s, lengths(self.line.sigma_enu_m[:, :2]) / np.sqrt(2))

    def sigma_s(self, time_s: Floats, sigma_m: float | None = None) -> Floats:
        """Of when it passed a place, from `sigma_m`, or else from the line's own uncertainty."""
        level_m_s = self.at(time_s, lengths(self.line.velocity_enu_m_s[:, :2]))
        return np.asarray(
            (self.sigma_m(time_s) if sigma_m is None else sigma_m) / np.maximum(level_m_s, MOVING_M_S / 2)
        )


def course_of(lines: Sequence[Trajectory]) -> Course | None:
    """From the line, among the longest, that has most in common with all.

    None if nobody went anywhere, or only round and round.
    """
    spans_m = [float(lengths(np.ptp(line.position_enu_m[:, :2], axis=0))) for line in lines]
    longest = [lines[index] for index in np.argsort(spans_m)[-_CANDIDATES:] if spans_m[index] > 2 * LEAST_M]

    def shared_m(course: Course) -> float:
        return sum(Passage.of(line[::10], course).covered_m(course) for line in lines)

    courses = [
        course
        for line in longest
        if Passage.of(line, course := Course(line)).covered_m(course) > _FOLLOWING_SHARE * course.length_m
    ]
    return max(courses, key=shared_m, default=None)
