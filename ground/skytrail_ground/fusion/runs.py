"""Which parts of the line are runs, and not lift rides, waiting or someone's stroll."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, uniform_filter1d

from skytrail.arrays import Floats, Indices
from skytrail_ground.fusion.trajectory import RATE_HZ, Run, Trajectory

_FAST_M_S, _STILL_M_S = 4.0, 0.7
_USUAL_TOP_SPEED_M_S = 15.0
"""Stands in for the scale, where that is unknown."""
_LEAST_PATH_M = 15.0
_RUN_UP_S, _PAUSE_S, _LONGEST_GAP_S = 4.0, 3.0, 90.0
_PROGRESS_S = 6.0
"""A lift goes the wrong way for longer than this, and a halfpipe's wall does not."""
_ONE_WAY, _BACKWARDS, _DOWNHILL = 0.3, 0.08, 0.03
_ONWARD_M_S = 2.5
_FREE_GAP_S = 60.0


def split_runs(
    stretches: Sequence[Trajectory], *, scale_known: bool = True, up_known: bool = True
) -> tuple[list[Run], Trajectory]:
    """The runs, and all the rest. Movement that has no course, such as a flight, is kept whole."""
    line = Trajectory.joined(stretches)
    velocities = [
        uniform_filter1d(part.velocity_enu_m_s, RATE_HZ, axis=0, mode="nearest") for part in stretches
    ]
    velocity_m_s = np.concatenate(velocities)
    unit = (
        1.0 if scale_known else np.percentile(np.linalg.norm(velocity_m_s, axis=1), 99) / _USUAL_TOP_SPEED_M_S
    )
    onward = _course(velocity_m_s / unit, up_known)
    ids = np.zeros(len(line), np.int64)
    if onward is None:
        ids += np.cumsum(np.diff(line.time_s, prepend=-np.inf) > _FREE_GAP_S)
    else:
        firsts, last = np.cumsum([0, *map(len, stretches)]), None
        for first, velocity in zip(firsts, velocities, strict=False):
            for bout in _bouts(velocity / unit, onward):
                start, end = first + bout.start, first + bout.stop
                goes_on = last is not None and _goes_on(
                    line, last, start, onward, unit, is_seen=last >= first
                )
                number = 1 if last is None else ids[last] + (not goes_on)
                ids[last + 1 if goes_on and last is not None and last >= first else start : end] = number
                last = end - 1
        ids = _long_enough(ids, line.speed_m_s / unit)
    return numbered_runs(line, ids)


def numbered_runs(line: Trajectory, ids: Indices) -> tuple[list[Run], Trajectory]:
    """The runs that `ids` marks, and the samples that it marks 0."""
    spans = [(number, span[0]) for number, span in enumerate(find_objects(ids), 1) if span]
    return [Run(n, usual_name(n), line[span][ids[span] == n]) for n, span in spans], line[ids == 0]


def usual_name(number: int) -> str:
    return f"Run {number}"


def _course(velocity_m_s: Floats, up_known: bool) -> Floats | None:
    """The way that runs make progress, if the fast movement has one."""
    speed_m_s = np.linalg.norm(velocity_m_s, axis=1)
    weight = (speed_m_s > _FAST_M_S) * speed_m_s**3
    if not weight.any():
        return None
    heading = velocity_m_s / speed_m_s.clip(_STILL_M_S)[:, None]
    mean = weight @ heading / weight.sum()
    backwards = weight[heading @ mean < -0.5 * np.linalg.norm(mean)].sum() / weight.sum()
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


def _goes_on(line: Trajectory, end: int, start: int, onward: Floats, unit: float, *, is_seen: bool) -> bool:
    """After a short pause, or further down the course by as much as the time out of sight allows."""
    gap_s = line.time_s[start] - line.time_s[end]
    moved_m = (line.position_enu_m[start] - line.position_enu_m[end]) / unit
    distance_m = np.linalg.norm(moved_m)
    if gap_s < _PAUSE_S:
        return bool(moved_m @ onward > 0 or distance_m < _LEAST_PATH_M + _USUAL_TOP_SPEED_M_S * gap_s)
    return bool(
        not is_seen and gap_s < _LONGEST_GAP_S and moved_m @ onward > 0 and distance_m > _ONWARD_M_S * gap_s
    )


def _long_enough(ids: Indices, speed_m_s: Floats) -> Indices:
    kept = np.bincount(ids, speed_m_s) / RATE_HZ > _LEAST_PATH_M
    kept[0] = False
    return np.asarray((np.cumsum(kept) * kept)[ids])
