"""Finds gates in the videos, looking only beside the athlete's line."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail.detect.gates import PANEL_M, POLE_M, whole_gates
from skytrail.detect.interface import Detector
from skytrail.geometry.window import Window
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.sports.gates import Mark
from skytrail_ground.sports.locate import WORST_POLE_M, Slope, clustered, ray_through
from skytrail_ground.sports.motion import distances_m
from skytrail_ground.sports.pictures import pictures_of
from skytrail_ground.sports.results import Frame
from skytrail_ground.sports.signals import interpolated, leftwards, lengths

_WINDOW_M, _LEAST_PX, _STEP_M, _ASIDE_M = 6.0, 24.0, 1.5, (0.0, -2.5, 2.5)
_MOVING_STEP_S, _FIXED_FRAMES = 0.7, 3
_LEAST_RAYS = 2


def spotted_poles(
    detector: Detector, footage: Sequence[Footage], lines: Sequence[Trajectory], slope: Slope, frame: Frame
) -> list[Mark]:
    """From the videos of the longest run. A box is round a whole gate, so these are the gates' middles."""
    line = max(lines, key=lambda line: line.speed_m_s[_is_filmed(line, footage)].sum())
    stands_m = frame.to_rig(_stands_m(line))
    rays, votes = [], 0
    for video, rig_s, image in _frames(footage, line):
        stands_px = video.pixels(stands_m.reshape(-1, 3), rig_s).reshape(len(stands_m), -1, 2)
        per_m = video.lens.width / video.lens.fov_rad / _ranges_m(video, rig_s, stands_m, frame)
        boxes = [
            (box, stand)
            for stand, window in _windows(stands_px, per_m, image)
            for box in whole_gates(detector, image, window)
        ]
        for box, stand in _distinct(boxes):
            if ray := ray_through(video, rig_s, ((box[:2] + box[2:]) / 2).tolist(), frame):
                rays.append(ray)
                votes += _has_panel(box, stands_px[stand])
    half_m = PANEL_M / 2 if votes > 0 else 0.0
    return [
        Mark("", "detections", each.position_m - (0, 0, POLE_M / 2), each.sigma_m, half_m)
        for each in clustered(rays, slope, POLE_M / 2)
        if len(each.rays) >= _LEAST_RAYS and each.sigma_m < WORST_POLE_M
    ]


def _is_filmed(line: Trajectory, footage: Sequence[Footage]) -> NDArray[np.bool_]:
    """By a moving camera if there is one, since that comes close to every gate."""
    best = [video for video in footage if video.is_moving] or footage
    starts_s, ends_s = np.reshape([(video.start_s, video.end_s) for video in best], (-1, 2)).T
    return np.asarray(((starts_s <= line.time_s[:, None]) & (line.time_s[:, None] <= ends_s)).any(axis=1))


def _stands_m(line: Trajectory) -> Floats:
    """Places where a gate may stand: n x 4 x 3, the foot and top of each of its two poles."""
    gone_m = distances_m(line)
    at_m = np.arange(0, gone_m[-1] + _STEP_M, _STEP_M)
    middles_m, left = (
        interpolated(at_m, gone_m, line.position_enu_m),
        leftwards(interpolated(at_m, gone_m, line.velocity_enu_m_s)),
    )
    up_m = np.array([0, 0, POLE_M / 2])
    corners_m = np.stack(
        [side * PANEL_M / 2 * left + end * up_m for side in (-1, 1) for end in (-1, 1)], axis=1
    )
    return np.concatenate([(middles_m + aside_m * left)[:, None] + corners_m for aside_m in _ASIDE_M])


def _frames(footage: Sequence[Footage], line: Trajectory) -> Iterator[tuple[Footage, float, Image]]:
    for video in footage:
        start_s, end_s = max(line.time_s[0], video.start_s), min(line.time_s[-1], video.end_s)
        if start_s >= end_s or not video.path.is_file():
            continue
        # A fixed camera is looked at again only in case someone stood in the way.
        times_s = np.linspace(start_s, end_s, _FIXED_FRAMES, endpoint=False).tolist()
        for first_s, last_s in (
            [(start_s, end_s)] if video.is_moving else [(time_s, time_s + 0.1) for time_s in times_s]
        ):
            yield from ((video, *each) for each in pictures_of(video, first_s, last_s, _MOVING_STEP_S))


def _ranges_m(video: Footage, rig_s: float, stands_m: Floats, frame: Frame) -> Floats:
    pose = video.pose(rig_s)
    return lengths((stands_m[:, 0] - (np.nan if pose is None else pose[0])) @ frame.from_rig.T)


def _windows(stands_px: Floats, per_m: Floats, image: Image) -> Iterator[tuple[int, Window]]:
    """So that each place is well inside a window of about the right size."""
    centres_px = stands_px.mean(axis=1)
    is_wanted = (
        (centres_px > 0).all(axis=1)
        & (centres_px < image.shape[1::-1]).all(axis=1)
        & (per_m * POLE_M > _LEAST_PX)
    )
    while is_wanted.any():
        stand = int(is_wanted.argmax())
        side_px = float(_WINDOW_M * per_m[stand])
        x, y = centres_px[stand].tolist()
        yield stand, Window(x, y, side_px, side_px)
        is_inside = (np.abs(centres_px - centres_px[stand]) < 0.3 * side_px).all(axis=1)
        is_wanted &= ~(is_inside & (np.abs(np.log(per_m / per_m[stand])) < 0.4))


def _distinct(boxes: list[tuple[Floats, int]]) -> Iterator[tuple[Floats, int]]:
    """Windows overlap, and one gate in one frame is one sighting."""
    for index, (box, stand) in enumerate(boxes):
        if all(np.abs(box - other).max() > 0.3 * (box[3] - box[1]) for other, _ in boxes[:index]):
            yield box, stand


def _has_panel(box: Floats, stand_px: Floats) -> int:
    """1 if the box is shaped like a gate with a panel, -1 if like a lone pole, 0 if those look alike."""
    sizes_px = box[2:] - box[:2], np.ptp(stand_px[:2], axis=0), np.ptp(stand_px, axis=0)
    seen, pole, panel = (width / max(height, 1.0) for width, height in sizes_px)
    return 0 if not panel - pole > 0.2 else 1 if seen > (pole + panel) / 2 + 0.05 else -1
