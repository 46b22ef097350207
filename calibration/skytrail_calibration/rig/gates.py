"""Surveyed gates, found in a camera's video, as marks.

The athlete alone can hardly tell a gimbal that is half a degree out from a line that lies 0.2 m aside.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail.camera.files import excerpt
from skytrail.detect.gates import PANEL_M, POLE_M, whole_gates
from skytrail.detect.interface import Detector
from skytrail.geometry.camera import Camera
from skytrail.geometry.rotation import nearest_rotation
from skytrail.geometry.window import Window
from skytrail_calibration.rig.marks import Marked
from skytrail_calibration.rig.meet import Beams
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.rig.tracks import TICK_S
from skytrail_calibration.shoot import View

_FIXED_FRAMES, _MOVING_FRAMES, _TRIALS = 2, 20, 200
_WINDOW_M, _LEAST_PX = 6.0, 16.0
_PASSED_M, _REACH_M, _SAME_SIZE_M = 5.0, 1.5, 0.25
_SIGMA_M, _AGREE_M = 0.06, 0.25
_FEWEST, _MAJORITY = 3, 0.6
"""Unless so many agree, and this share of those found, the course may have been set anew."""


class _Shot(NamedTuple):
    image: Image
    lens: Camera
    position_m: Floats
    enu_from_camera: Floats
    time_s: float

    def toward_m(self, points_m: Floats) -> Floats:
        return np.asarray((points_m - self.position_m) @ self.enu_from_camera)


def gate_marks(
    detector: Detector, view: View, camera: RigCamera, feet_m: Floats, path: Beams
) -> Marked | None:
    """`feet_m` are the turning poles', in the rig's frame. A gate gives a mark in each frame."""
    found = [
        (foot_m, shot.toward_m(foot_m), pixel, shot.time_s)
        for shot in _shots(view, camera, path)
        for foot_m in feet_m
        for pixel in _feet_px(detector, shot, foot_m, path.point_m)
    ]
    if len(found) < _FEWEST:
        return None
    place_m, toward_m, pixel, time_s = map(np.array, zip(*found, strict=True))
    agree = _agreeing(toward_m, camera.lens.rays(pixel))
    if agree.mean() < _MAJORITY or len(np.unique(place_m[agree], axis=0)) < _FEWEST:
        return None
    return Marked(place_m[agree], pixel[agree], _SIGMA_M, time_s[agree])


def _shots(view: View, camera: RigCamera, path: Beams) -> Iterator[_Shot]:
    """From while someone was on the course. A fixed camera needs several only if they stood in the way."""
    own_s, count = camera.clock.own_s(path.tick * TICK_S), _MOVING_FRAMES if view.flight else _FIXED_FRAMES
    moments = [
        (video, time_s)
        for video in view.videos
        for time_s in (own_s - video.start_s).tolist()
        if 0 <= time_s < video.duration_s
    ]
    for video, wanted_s in moments[len(moments) // (2 * count) :: len(moments) // count + 1]:
        with closing(excerpt(video.path, wanted_s, wanted_s + 1)) as pictures:
            for time_s, image in islice(pictures, 1):
                (position_m,), (enu_from_camera,) = camera.poses(view, np.array([video.start_s + time_s]))
                if image.shape[1::-1] == view.size:
                    yield _Shot(image, camera.lens, position_m, enu_from_camera, video.start_s + time_s)


def _feet_px(detector: Detector, shot: _Shot, foot_m: Floats, path_m: Floats) -> Iterator[Floats]:
    """By each box near the gate's place that has a gate's size. One that a crest cuts off has not."""
    top_m, out_m = foot_m + np.array([0, 0, POLE_M]), _panel_m(foot_m, path_m)
    corners_px = shot.lens.pixels(shot.toward_m(np.array([foot_m, top_m, foot_m + out_m, top_m + out_m])))
    per_m = shot.lens.fx / math.dist(foot_m, shot.position_m)
    if per_m * POLE_M < _LEAST_PX or not ((corners_px > 0) & (corners_px < shot.image.shape[1::-1])).all():
        return
    shapes = np.array([(some.min(axis=0), some.max(axis=0)) for some in (corners_px[:2], corners_px)])
    x, y = corners_px.mean(axis=0).tolist()
    for box in whole_gates(detector, shot.image, Window(x, y, _WINDOW_M * per_m, _WINDOW_M * per_m)):
        misses_px = box.reshape(2, 2) - shapes
        other_size_px = abs(misses_px[:, 1] - misses_px[:, 0]).max(axis=1)
        miss_px = misses_px[other_size_px.argmin()].mean(axis=0)
        if other_size_px.min() < _SAME_SIZE_M * per_m and np.linalg.norm(miss_px) < _REACH_M * per_m:
            yield corners_px[0] + miss_px


def _panel_m(foot_m: Floats, path_m: Floats) -> Floats:
    """From the turning pole to the other, which stands further from the line. NaN if nobody passed."""
    apart_m = np.linalg.norm(path_m - foot_m, axis=1)
    nearest = int(apart_m.argmin())
    east, north, _ = path_m[min(nearest + 1, len(path_m) - 1)] - path_m[max(nearest - 1, 0)]
    right = np.array([north, -east, 0.0]) / max(np.hypot(east, north), 1e-9)
    side = np.sign(right @ (foot_m - path_m[nearest])) if apart_m[nearest] < _PASSED_M else np.nan
    return np.asarray(PANEL_M * side * right)


def _agreeing(toward_m: Floats, rays: Floats) -> NDArray[np.bool_]:
    """The most marks that one turn of the camera puts in their places, trying the turns of some pairs."""
    seen_m = np.linalg.norm(toward_m, axis=1, keepdims=True) * rays
    pairs = np.random.default_rng(0).integers(len(rays), size=(_TRIALS, 2))
    turns = (nearest_rotation(toward_m[pair].T @ seen_m[pair]) for pair in pairs)
    agree = np.array([np.linalg.norm(seen_m @ turn.T - toward_m, axis=1) < _AGREE_M for turn in turns])
    return np.asarray(agree[agree.sum(axis=1).argmax()])
