"""Which parts of the line are runs, and not lift rides, waiting or someone's stroll."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, uniform_filter1d

from skytrail.arrays import Floats, Indices
from skytrail_ground.fusion.trajectory import RATE_HZ, Run, Trajectory

_STILL_M_S, _FAST_M_S, _LIFT_M_S, _FASTEST_M_S = 0.7, 4.0, 7.0, 45.0
_USUAL_TOP_SPEED_M_S = 15.0
"""Stands in for the scale, where that is unknown."""
_LEAST_S, _LEAST_PATH_M = 1.5, 15.0
_RUN_UP_S, _PAUSE_S, _LONGEST_GAP_S = 4.0, 3.0, 90.0
_PROGRESS_S = 6.0
"""A lift goes the wrong way for longer than this, and a halfpipe's wall does not."""
_ONE_WAY, _BACKWARDS, _DOWNHILL = 0.3, 0.05, 0.03
_ONWARD_M_S = 2.5
_FREE_GAP_S = 60.0


def split_runs(
    stretches: Sequence[Trajectory], *, scale_known: bool = True, up_known: bool = True
) -> tuple[list[Run], Trajectory]:
    """The runs, and all the rest. Movement that has no course, such as a flight, is kept whole."""
    line = Trajectory.joined(stretches)
    smooth = [uniform_filter1d(part.velocity_enu_m_s, RATE_HZ, axis=0, mode="nearest") for part in stretches]
    top_speed = np.percentile(np.linalg.norm(np.concatenate(smooth), axis=1), 99)
    unit = 1.0 if scale_known else top_speed / _USUAL_TOP_SPEED_M_S
    velocities_m_s = [velocity / unit for velocity in smooth]
    onward = _course(velocities_m_s, up_known)
    if onward is None:
        gaps = np.diff(line.time_s, prepend=-np.inf) > _FREE_GAP_S
        return numbered_runs(line, gaps.cumsum())
    ids = _marked(line.time_s, line.position_enu_m / unit, velocities_m_s, onward)
    seconds, path_m = (np.bincount(ids, each) / RATE_HZ for each in (None, line.speed_m_s / unit))
    kept = (seconds > _LEAST_S) & (path_m > _LEAST_PATH_M)
    kept[0] = False
    return numbered_runs(line, np.where(kept, kept.cumsum(), 0)[ids])


def numbered_runs(line: Trajectory, ids: Indices) -> tuple[list[Run], Trajectory]:
    """The runs that `ids` marks, and the samples that it marks 0."""
    spans = [(number, span[0]) for number, span in enumerate(find_objects(ids), 1) if span]
    return [Run(n, usual_name(n), line[span][ids[span] == n]) for n, span in spans], line[ids == 0]


def numbered_athletes(line: Trajectory, ids: Indices) -> list[Run]:
    """The athletes of a team, whose samples are in order of time but share their times."""
    order = ids.argsort(kind="stable")
    numbers, firsts = np.unique(ids[order], return_index=True)
    return [
        Run(number, usual_name(number, is_team=True), line[rows])
        for number, rows in zip(numbers.tolist(), np.split(order, firsts[1:]), strict=True)
    ]


def usual_name(number: int, *, is_team: bool = False) -> str:
    return f"{'Athlete' if is_team else 'Run'} {number}"


def _course(velocities_m_s: Sequence[Floats], up_known: bool) -> Floats | None:
    """The way that runs make progress, if the fast movement has one."""
    velocity_m_s = np.concatenate(velocities_m_s)
    speed_m_s = np.linalg.norm(velocity_m_s, axis=1)
    steady = [uniform_filter1d(part, int(_PROGRESS_S * RATE_HZ), axis=0) for part in velocities_m_s]
    is_steady = np.linalg.norm(velocity_m_s - np.concatenate(steady), axis=1) < 0.1 * speed_m_s
    is_lift = is_steady & (speed_m_s < _LIFT_M_S) & ((velocity_m_s[:, 2] > 0) | (not up_known))
    # With no limit, one wild second would outweigh a whole run.
    weight = ((speed_m_s > _FAST_M_S) & ~is_lift) * speed_m_s.clip(max=_USUAL_TOP_SPEED_M_S) ** 2
    if not weight.any():
        return None
    heading = velocity_m_s / speed_m_s.clip(_STILL_M_S)[:, None]
    mean = weight @ heading / weight.sum()
    backwards = weight[heading @ mean < -0.3 * np.linalg.norm(mean)].sum() / weight.sum()
    if np.linalg.norm(mean) < _ONE_WAY or backwards > _BACKWARDS or (up_known and mean[2] > -_DOWNHILL):
        return None
    return np.array([0.0, 0.0, -1.0]) if up_known else np.asarray(mean / np.linalg.norm(mean))


def _bouts(velocity_m_s: Floats, onward: Floats) -> list[slice]:
    """Fast movement along the course, with the start and the stop that belong to it."""
    speed_m_s, gain_m_s = np.linalg.norm(velocity_m_s, axis=1), velocity_m_s @ onward
    progresses = uniform_filter1d(gain_m_s, int(_PROGRESS_S * RATE_HZ), mode="reflect") > 0
    fast = (speed_m_s > _FAST_M_S) & progresses & (gain_m_s > 0)
    near = maximum_filter1d(fast, int(2 * _RUN_UP_S * RATE_HZ))
    moving = near & (speed_m_s > _STILL_M_S) & (progresses | (gain_m_s > 0))
    # With a second's standing at each end, the start and the finish lines are crossed within it.
    return [
        span for (span,) in find_objects(label(maximum_filter1d(moving, 2 * RATE_HZ))[0]) if fast[span].any()
    ]


def _marked(time_s: Floats, position_m: Floats, velocities_m_s: Sequence[Floats], onward: Floats) -> Indices:
    """A number for each run, on the samples of all its bouts and of the pauses seen between them."""
    ids, first, last = np.zeros(len(time_s), np.int64), 0, 0
    for velocity_m_s in velocities_m_s:
        for bout in _bouts(velocity_m_s, onward):
            start, is_seen = first + bout.start, last >= first
            moved_m, gap_s = position_m[start] - position_m[last], time_s[start] - time_s[last]
            goes_on = ids[last] > 0 and _goes_on(moved_m, gap_s, onward, is_seen=is_seen)
            ids[last if goes_on and is_seen else start : first + bout.stop] = ids[last] + (not goes_on)
            last = first + bout.stop - 1
        first += len(velocity_m_s)
    return ids


def _goes_on(moved_m: Floats, gap_s: float, onward: Floats, *, is_seen: bool) -> bool:
    """After a short pause, or further down the course by as much as the time out of sight allows."""
    distance_m, is_further = np.linalg.norm(moved_m), moved_m @ onward > 0
    if distance_m > _LEAST_PATH_M + (_FASTEST_M_S if is_further else _FAST_M_S) * min(gap_s, _LONGEST_GAP_S):
        return False
    return bool(
        gap_s < _PAUSE_S
        or (not is_seen and is_further and gap_s < _LONGEST_GAP_S and distance_m > _ONWARD_M_S * gap_s)
    )
