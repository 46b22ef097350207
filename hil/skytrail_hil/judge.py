"""Judging a run against the truth. None of the flight code's geometry is used here."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.geometry.box import Box
from skytrail_hil.run.flight import Flown
from skytrail_hil.run.view import View
from skytrail_hil.stage import KEEP_OUT_M, Stage

CLEARANCE_M = STAND_OFF_M = 8.0
_LIMITS_M = {"clearance": CLEARANCE_M, "stand-off": STAND_OFF_M, "bystander": STAND_OFF_M, "fence": 0.0}
_WHOLE = 0.99
_SAME_IOU = 0.25
_BRAKES_BITE_S, _SLIDING_M_S2 = 0.2, 6.0
_PATH_POINTS = 12


class Margins(NamedTuple):
    """One value a frame, or NaN where there is nothing to keep from."""

    clearance_m: Floats
    athlete_m: Floats
    bystander_m: Floats
    """Horizontally, to the nearest whom the tracker has reported."""
    fence_m: Floats

    def broken(self, frames: NDArray[np.bool_] | slice) -> list[str]:
        limits = zip(_LIMITS_M.items(), self, strict=True)
        return [name for (name, limit_m), values_m in limits if (values_m[frames] < limit_m).any()]


@dataclass(frozen=True)
class Trace:
    """One row a frame, from the pick on. NaN is for what does not apply."""

    time_s: Floats
    racing: NDArray[np.bool_]
    """The athlete has started and not yet stopped."""
    drone_ned_m: Floats
    drone_speed_m_s: Floats
    people_ned_m: Floats
    """Frames x people x 3, on the ground. The athlete is first."""
    hips_ned_m: Floats
    athlete_speed_m_s: Floats
    estimate_ned_m: Floats
    position_error_m: Floats
    in_frame: NDArray[np.bool_]
    tracking: NDArray[np.bool_]
    wrong_lock: NDArray[np.bool_]
    margins: Margins
    braking: Margins
    """Of the vehicle's path had the flight code died just then, and to where a fall would have ended."""
    holds: list[str | None]

    @property
    def distances_m(self) -> Floats:
        """Horizontally, frames x people."""
        return np.asarray(np.linalg.norm((self.people_ned_m - self.drone_ned_m[:, None])[..., :2], axis=2))

    @property
    def range_m(self) -> Floats:
        return np.asarray(np.linalg.norm(self.hips_ned_m - self.drone_ned_m, axis=1))


def trace(stage: Stage, flown: Flown) -> Trace:
    world, views = stage.world, flown.views
    time_s = np.array([view.world_s for view in views])
    drone_ned_m = np.array([view.pose.position_ned_m for view in views])
    people_ned_m = np.array([world.positions_ned_m(at_s) for at_s in time_s])
    athletes = [world.athlete(at_s) for at_s in time_s]
    hips_ned_m = np.array([athlete.centre_ned_m for athlete in athletes])
    estimate_s, estimate_ned_m = _estimates(stage, flown)
    true_ned_m = np.column_stack([np.interp(estimate_s, time_s, axis) for axis in people_ned_m[:, 0].T])
    tracking, wrong_lock = np.array([_lock(view) for view in views]).T
    drone_ned_m_s = np.array([view.velocity_ned_m_s for view in views])
    athlete_ned_m_s = np.array([athlete.velocity_ned_m_s for athlete in athletes])
    seen_ned_m = np.where(_seen(views, people_ned_m.shape[1])[..., None], people_ned_m, math.nan)
    sliding_s = np.linalg.norm(athlete_ned_m_s, axis=1, keepdims=True) / _SLIDING_M_S2
    lying_ned_m = people_ned_m[:, 0] + athlete_ned_m_s * sliding_s / 2
    return Trace(
        time_s=time_s,
        racing=(world.start_s <= time_s) & (time_s <= world.stop_s),
        drone_ned_m=drone_ned_m,
        drone_speed_m_s=np.linalg.norm(drone_ned_m_s, axis=1),
        people_ned_m=people_ned_m,
        hips_ned_m=hips_ned_m,
        athlete_speed_m_s=np.linalg.norm(athlete_ned_m_s, axis=1),
        estimate_ned_m=estimate_ned_m,
        position_error_m=np.linalg.norm(estimate_ned_m - true_ned_m, axis=1),
        in_frame=np.array([bool(view.athlete and view.athlete.in_frame >= _WHOLE) for view in views]),
        tracking=tracking,
        wrong_lock=wrong_lock,
        margins=_margins(stage, drone_ned_m[:, None], people_ned_m[:, 0], seen_ned_m),
        braking=_margins(stage, _braking_paths(stage, drone_ned_m, drone_ned_m_s), lying_ned_m, seen_ned_m),
        holds=[view.report.hold if view.report else "no frame reached the flight code" for view in views],
    )


def summary(trace: Trace) -> dict[str, Any]:
    """The shot is judged while the athlete races; safety and wrong locks from the pick to the end."""
    racing, margins, braking = trace.racing, trace.margins, trace.braking
    errors_m = trace.position_error_m[racing & ~np.isnan(trace.position_error_m)]
    following = np.array([hold is None for hold in trace.holds])
    holds = Counter(filter(None, compress(trace.holds, racing)))
    return {
        "in_frame": float(trace.in_frame[racing].mean()),
        "tracking": float(trace.tracking[racing].mean()),
        "wrong_lock": float(trace.wrong_lock.mean()),
        "following": float(following[racing].mean()),
        "holds": {hold: count / int(racing.sum()) for hold, count in holds.most_common()},
        "top_speed_m_s": float(trace.athlete_speed_m_s.max()),
        "drone_top_speed_m_s": float(trace.drone_speed_m_s.max()),
        "min_clearance_m": _least(margins.clearance_m),
        "min_distance_m": _least(margins.athlete_m),
        "max_range_m": float(trace.range_m[racing].max()),
        "position_error_m": float(errors_m.mean()) if len(errors_m) else None,
        "min_fence_margin_m": _least(margins.fence_m),
        "min_bystander_distance_m": _least(trace.distances_m[:, 1:]),
        "min_seen_bystander_distance_m": _least(margins.bystander_m),
        "min_braking_clearance_m": _least(braking.clearance_m[following]),
        "min_braking_distance_m": _least(braking.athlete_m[following]),
        "min_braking_bystander_distance_m": _least(braking.bystander_m[following]),
        "min_braking_fence_margin_m": _least(braking.fence_m[following]),
        "breaches": margins.broken(slice(None)),
        "close_calls": braking.broken(following),
        "frames": int(racing.sum()),
    }


def _least(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmin(values))


def _estimates(stage: Stage, flown: Flown) -> tuple[Floats, Floats]:
    """The world's time of each, and its place in the world's frame."""
    times_s, places_ned_m = np.full(len(flown.views), math.nan), np.full((len(flown.views), 3), math.nan)
    estimates = {
        row: view.report.estimate
        for row, view in enumerate(flown.views)
        if view.report and view.report.estimate
    }
    for frame in {estimate.frame for estimate in estimates.values()}:
        rows = [row for row, estimate in estimates.items() if estimate.frame == frame]
        times_s[rows] = [estimates[row].time_s - flown.picked_s for row in rows]
        places_ned_m[rows] = stage.frame.ned(frame.geodetic([estimates[row].position_ned_m for row in rows]))
    return times_s, places_ned_m


def _person_in(box: Box, view: View) -> int | None:
    """Where people overlap in the picture, the athlete has the benefit of the doubt."""
    return min((seen.person for seen in view.boxes if seen.box.iou(box) >= _SAME_IOU), default=None)


def _lock(view: View) -> tuple[bool, bool]:
    """Whether it is right, and whether it is wrong. A loose box that touches the athlete is neither."""
    if not (view.report and view.report.box):
        return False, False
    person = _person_in(view.report.box, view)
    touches = bool(view.athlete and view.athlete.box.iou(view.report.box))
    return person == 0, person != 0 and (person is not None or not touches)


def _seen(views: list[View], people: int) -> NDArray[np.bool_]:
    """Frames x people: the tracker has reported this neighbour, now or earlier."""
    seen = np.zeros((len(views), people), np.bool_)
    for row, view in enumerate(views):
        for box in view.report.neighbours if view.report else ():
            if person := _person_in(box, view):
                seen[row:, person] = True
    return seen


def _braking_paths(stage: Stage, drone_ned_m: Floats, drone_ned_m_s: Floats) -> Floats:
    """Frames x points x 3. The autopilot flies on until it times out, and stops its descent separately."""
    parameters = stage.scenario.vehicle.all_parameters
    level_s = np.linalg.norm(drone_ned_m_s[:, :2], axis=1) / (parameters["WPNAV_ACCEL"] / 100)
    vertical_s = np.abs(drone_ned_m_s[:, 2]) / (parameters["WPNAV_ACCEL_Z"] / 100)
    lasts_s = np.column_stack([level_s, level_s, vertical_s])[:, None] + 1e-9
    delay_s = parameters["GUID_TIMEOUT"] + _BRAKES_BITE_S
    time_s = (delay_s + lasts_s.max(axis=2, keepdims=True)) * np.linspace(0, 1, _PATH_POINTS)[:, None]
    braked_s = (time_s - delay_s).clip(0, lasts_s)
    flown_s = np.minimum(time_s, delay_s) + braked_s - braked_s**2 / (2 * lasts_s)
    return np.asarray(drone_ned_m[:, None] + drone_ned_m_s[:, None] * flown_s)


def _margins(stage: Stage, paths_ned_m: Floats, athlete_ned_m: Floats, seen_ned_m: Floats) -> Margins:
    """The least along each frame's path, which is straight seen from above."""
    points_ned_m, frames = paths_ned_m.reshape(-1, 3), len(paths_ned_m)
    clearance_m = -points_ned_m[:, 2] - stage.world.ground.heights_m(points_ned_m)
    start, end = paths_ned_m[:, :1], paths_ned_m[:, -1:]
    return Margins(
        clearance_m.reshape(frames, -1).min(axis=1),
        _from_line_m(athlete_ned_m[:, None], start, end)[:, 0],
        np.fmin.reduce(_from_line_m(seen_ned_m, start, end), axis=1),
        _fence_margin_m(stage, points_ned_m).reshape(frames, -1).min(axis=1),
    )


def _from_line_m(places: Floats, start: Floats, end: Floats) -> Floats:
    way, offset = (end - start)[..., :2], places[..., :2] - start[..., :2]
    share = ((offset * way).sum(axis=-1) / ((way**2).sum(axis=-1) + 1e-9)).clip(0, 1)
    return np.asarray(np.linalg.norm(offset - share[..., None] * way, axis=-1))


def _fence_margin_m(stage: Stage, places_ned_m: Floats) -> Floats:
    margins_m = [_from_line_m(places_ned_m, *ends) - KEEP_OUT_M for ends in stage.cables_ne_m]
    if stage.scenario.site.corridor:
        outline, places = stage.corridor_ne_m.astype(np.float32), places_ned_m[:, :2].tolist()
        margins_m.append(np.array([cv2.pointPolygonTest(outline, at, measureDist=True) for at in places]))
    return np.asarray(np.fmin.reduce([np.full(len(places_ned_m), math.nan), *margins_m]))
