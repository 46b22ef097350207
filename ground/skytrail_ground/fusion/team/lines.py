"""Each athlete's smooth line, off the grid: fitted to the boxes of every frame that are matched to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices, compiled
from skytrail.team.matching import best_matching
from skytrail.team.settings import Records
from skytrail_ground.fusion.skyline import Equations, solve
from skytrail_ground.fusion.team.paths import MEMORY_S, Paths
from skytrail_ground.fusion.team.scene import Scene
from skytrail_ground.fusion.trajectory import TEAM_RATE_HZ

FILL_S = 1.2
"""The longest time out of sight that is filled in."""

_STEP_S = 1 / TEAM_RATE_HZ
_FRAMES_AT_ONCE = 1000
_GATE, _SLACK_M = 25.0, 0.1


class Knots(NamedTuple):
    """A row for each athlete's every step, by athlete and then by time."""

    athlete: Indices
    step: Indices
    """The time, times TEAM_RATE_HZ."""


class Pull(NamedTuple):
    """What the sightings say of each knot."""

    information: Floats
    """xx, xy and yy, and that matrix times the place."""
    views: Indices


class Fit(NamedTuple):
    place_m: Floats
    velocity_m_s: Floats
    variance_m2: Floats
    speed_variance: Floats


def knots_of(nodes: Records, time_s: Floats, paths: Paths) -> tuple[Knots, Pull]:
    """The knots of every stretch in sight, with the pull of the paths' own nodes."""
    rows = np.flatnonzero(paths.athlete >= 0)
    rows = rows[paths.athlete[rows].argsort(kind="stable")]
    athlete, step = paths.athlete[rows], np.round(time_s[rows] * TEAM_RATE_HZ).astype(np.int64)
    apart = np.diff(step, prepend=0)
    goes_on = (np.diff(athlete, prepend=-1) == 0) & (apart <= FILL_S * TEAM_RATE_HZ)
    added = np.where(goes_on, apart, 1)
    at = added.cumsum() - 1
    knots = Knots(athlete.repeat(added), np.arange(added.sum()) + (step - at).repeat(added))
    x, y, xx, xy, yy = (nodes[name][rows] for name in ("x", "y", "xx", "xy", "yy"))
    information = np.zeros((added.sum(), 5))
    information[at] = (np.array([yy, -xy, xx, yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy**2)).T
    return knots, Pull(information, np.zeros(len(information), np.int64))


def fitted(knots: Knots, pull: Pull, speed_m_s: float) -> Fit:
    starts = np.flatnonzero(np.diff(knots.athlete, prepend=-1))[1:]
    parts = zip(np.split(knots.step, starts), np.split(pull.information, starts), strict=True)
    return Fit(*map(np.concatenate, zip(*(_fitted(*part, speed_m_s) for part in parts), strict=True)))


def _fitted(step: Indices, information: Floats, speed_m_s: float) -> Fit:
    own, (xx, xy, yy, east, north) = np.arange(len(step)), information.T
    columns, ones = 2 * own[:, None] + np.arange(2), np.ones(len(own))
    after, before = own + (np.diff(step, append=-np.inf) == 1), own - (np.diff(step, prepend=np.inf) == 1)
    # The two rows of the information's Cholesky factor. Where there is none, a faint pull holds the knot.
    xx, yy = xx + 1e-9, yy + 1e-9
    rest = yy - xy**2 / xx
    blocks = [
        Equations(columns, np.column_stack([ones, xy / xx]), east / xx, xx),
        Equations(columns[:, 1:].copy(), ones[:, None], (north - xy / xx * east) / rest, rest),
    ]
    inner = (after - before == 2) * 1.0
    weight = inner * 3 * MEMORY_S / (4 * speed_m_s**2 * _STEP_S**3)
    three = 2 * np.column_stack([before, own, after])
    blocks += [Equations(three + axis, np.outer(ones, [1, -2, 1]), 0 * ones, weight) for axis in range(2)]
    solution = solve(2 * len(own), blocks)
    slope = np.outer(TEAM_RATE_HZ / (after - before).clip(1), [-1, 0, 1]) * (after > before)[:, None]
    places = [solution.of(columns[:, axis, None].copy(), ones[:, None]) for axis in range(2)]
    speeds = [solution.of(three + axis, slope) for axis in range(2)]
    place_m, variance_m2 = np.transpose(places, (1, 2, 0))
    velocity_m_s, variances = np.transpose(speeds, (1, 2, 0))
    return Fit(place_m, velocity_m_s, variance_m2, variances.mean(axis=1))


def matched(scene: Scene, knots: Knots, fit: Fit) -> tuple[Sequence[Indices], Pull]:
    """For each view, the knot of each of its boxes or -1; and the pull of those boxes."""
    by_time = knots.step.argsort(kind="stable")
    steps, lines = knots.step[by_time], np.hstack([fit.place_m, fit.velocity_m_s, fit.variance_m2])
    pull, owners = Pull(np.zeros((len(steps), 5)), np.zeros(len(steps), np.int64)), []
    for watch, habits in zip(scene.watches, scene.habits, strict=True):
        owner, frames = np.full(len(watch.seen), -1), np.arange(len(watch.frames_s))
        for some in np.split(frames, frames[_FRAMES_AT_ONCE::_FRAMES_AT_ONCE]):
            boxes, frame = watch.boxes(some)
            watch.put(boxes, scene.ground, habits)
            step = np.round(watch.frames_s[some] * TEAM_RATE_HZ).astype(np.int64)
            first, stop = steps.searchsorted(step), steps.searchsorted(step, "right")
            starts, columns, gains, rivals = _rivals(boxes, frame, step, first, stop, by_time, lines)
            chosen = np.append(rivals, -1)[best_matching(starts, columns, gains, int((stop - first).sum()))]
            owner[boxes["row"]] = chosen
            # Errors of posture last, so frames that come faster than the steps add little.
            _add(pull.information, boxes, chosen, knots.step, lines, min(watch.period_s / _STEP_S, 1.0))
        pull.views[:] += _lately(knots, owner, watch.period_s)
        owners.append(owner)
    return owners, pull


def _lately(knots: Knots, owner: Indices, period_s: float) -> Indices:
    """1 for the knots at which this camera's nearest frame has the athlete."""
    seen, near = np.zeros(len(knots.step), np.int64), np.flatnonzero(np.bincount(owner[owner >= 0]))
    reach = int(0.51 * period_s * TEAM_RATE_HZ)
    for shift in range(-reach, reach + 1):
        at = (near + shift).clip(0, len(seen) - 1)
        seen[
            at[(knots.athlete[at] == knots.athlete[near]) & (knots.step[at] == knots.step[near] + shift)]
        ] = 1
    return seen


@compiled
def _rivals(
    boxes: Records,
    frame: Indices,
    step: Indices,
    first: Indices,
    stop: Indices,
    by_time: Indices,
    lines: Floats,
) -> tuple[Indices, Indices, Floats, Indices]:
    """The graph for `best_matching`, from boxes to the athletes in their frames, and each edge's knot."""
    starts, count, offsets = np.zeros(len(boxes) + 1, np.int64), 0, np.cumsum(stop - first) - stop
    columns = np.empty((stop - first)[frame].sum(), np.int64)
    gains, knots = np.empty(len(columns)), np.empty_like(columns)
    for row, box in enumerate(boxes):
        late_s, scale = (
            box["time_s"] - step[frame[row]] * _STEP_S,
            1 / (box["xx"] * box["yy"] - box["xy"] ** 2),
        )
        own_xx, xy, own_yy = box["yy"] * scale, -box["xy"] * scale, box["xx"] * scale
        for at in range(first[frame[row]], stop[frame[row]]):
            k = by_time[at]
            dx, dy = (
                lines[k, 0] + late_s * lines[k, 2] - box["x"],
                lines[k, 1] + late_s * lines[k, 3] - box["y"],
            )
            xx, yy = own_xx + lines[k, 4] + _SLACK_M**2, own_yy + lines[k, 5] + _SLACK_M**2
            area, distance = xx * yy - xy * xy, yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy
            if distance < _GATE * area:
                fit = np.sqrt(scale / area) / (1 + distance / area / 8) ** 5
                columns[count], gains[count], knots[count] = (
                    at + offsets[frame[row]],
                    box["gain"] + np.log(fit),
                    k,
                )
                count += 1
        starts[row + 1] = count
    return starts, columns[:count], gains[:count], knots[:count]


@compiled
def _add(
    information: Floats, boxes: Records, knots: Indices, step: Indices, lines: Floats, share: float
) -> None:
    for row, box in enumerate(boxes):
        k = knots[row]
        if k >= 0:
            late_s = box["time_s"] - step[k] * _STEP_S
            x, y = box["x"] - late_s * lines[k, 2], box["y"] - late_s * lines[k, 3]
            dx, dy = x - lines[k, 0], y - lines[k, 1]
            weight = share / (1 + (box["xx"] * dx * dx + 2 * box["xy"] * dx * dy + box["yy"] * dy * dy) / 12)
            xx, xy, yy = weight * box["xx"], weight * box["xy"], weight * box["yy"]
            for column, value in enumerate((xx, xy, yy, xx * x + xy * y, xy * x + yy * y)):
                information[k, column] += value
