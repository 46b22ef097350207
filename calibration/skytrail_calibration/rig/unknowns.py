"""What the adjustment may change in a camera, what is expected of each, and how pixels answer."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera
from skytrail_calibration.rig.model import Clock, Mounting, RigCamera
from skytrail_calibration.rig.tracks import Track

# A camera's slots. For a moving one, PLACE and NEXT_PLACE are the knots of its drift on either side.
TURN, PLACE, OFFSET, RATE, READOUT, LENS = slice(0, 3), slice(3, 6), 6, 7, 8, slice(9, 18)
HEADING, LATENCY, NEXT_PLACE, RANGE = 18, 19, slice(20, 23), 23
WANDER, NEXT_WANDER = 18, 19
"""A fixed camera has these in their stead: the knots of its clock's wander on either side."""
FIXED_SLOTS, MOVING_SLOTS = 20, 24

_RATE_SIGMA = 1e-4
_READOUT_S, _READOUT_SIGMA_S = 0.015, 0.01
_LATENCY_SIGMA_S, _RANGE_SIGMA = 0.008, 0.5
"""The second is the share of a range's deviation that lasts all day, as a terrain model's bias does."""
# The logarithms of the focal length and of the pixels' shape, the centre in widths, k1, k2, k3, p1 and p2.
_CALIBRATED = np.array([0.005, 0.001, 0.004, 0.004, 0.01, 0.01, 0.01, 0.0005, 0.0005])
_NOMINAL = np.array([0.05, 0.001, 0.01, 0.01, 0.05, 0.02, 0.01, 0.0005, 0.0005])
_UNKNOWN = np.array([0.5, 0.001, 0.01, 0.01, 0.15, 0.05, 0.01, 0.0005, 0.0005])
_NUDGE = 1e-6


def lens_sigmas(track: Track) -> Floats:
    return _UNKNOWN if track.view.lens is None else _NOMINAL if track.view.lens_is_guess else _CALIBRATED


def _coefficients(lens: Camera) -> list[int]:
    return [0, 1, 2] if lens.fisheye else [0, 1, 4, 2, 3]


def _padded(lens: Camera) -> Floats:
    return np.pad(
        np.array(lens.distortion, float), (0, max((4 if lens.fisheye else 5) - len(lens.distortion), 0))
    )


def _lens_values(lens: Camera) -> Floats:
    shape = [math.log(lens.fx), math.log(lens.fy / lens.fx), lens.cx / lens.width, lens.cy / lens.width]
    return np.concatenate([shape, _padded(lens)[_coefficients(lens)], [0, 0]])[:9]


def stepped_lens(lens: Camera, step: Floats) -> Camera:
    distortion, rows = _padded(lens), _coefficients(lens)
    distortion[rows] += step[4 : 4 + len(rows)]
    zoom, shape, right, down = step[:4].clip(-1, 1).tolist()
    return replace(
        lens,
        fx=lens.fx * math.exp(zoom),
        fy=lens.fy * math.exp(zoom + shape),
        cx=lens.cx + right * lens.width,
        cy=lens.cy + down * lens.width,
        distortion=tuple(distortion.tolist()),
    )


def knots_of(camera: RigCamera) -> Floats:
    """What changes slowly, after a column of times: a moving camera's drift or a fixed one's wander."""
    if camera.mounting:
        return camera.mounting.drift
    return np.zeros((0, 2)) if camera.wander is None else camera.wander


def stepped(camera: RigCamera, step: Floats, knots_step: Floats, pivot_s: float) -> RigCamera:
    """The clock's rate changes about `pivot_s`, so that it does not fight with the offset."""
    mounting, clock = camera.mounting, camera.clock
    # Along an arc, since a camera is loosest in swinging round the track.
    shift_m = step[PLACE] + np.cross(camera.enu_from_camera @ step[TURN], step[PLACE]) / 2
    knots = knots_of(camera) + np.pad(knots_step, ((0, 0), (1, 0)))
    if mounting:
        mounting = Mounting(
            mounting.heading_rad + step[HEADING],
            mounting.latency_s + step[LATENCY],
            knots,
            mounting.range_scale + step[RANGE],
        )
    return replace(
        camera,
        lens=stepped_lens(camera.lens, step[LENS]),
        position_m=camera.position_m if mounting else camera.position_m + shift_m,
        enu_from_camera=camera.enu_from_camera @ Rotation.from_rotvec(step[TURN]).as_matrix(),
        clock=Clock(clock.offset_s + step[OFFSET] - step[RATE] * pivot_s, clock.rate + step[RATE]),
        readout_s=camera.readout_s + step[READOUT],
        mounting=mounting,
        wander=None if camera.wander is None else knots,
    )


def strains(camera: RigCamera, track: Track) -> tuple[Floats, Floats]:
    """How far each slot is from what is expected, and the deviation expected. Infinite where nothing is."""
    strain, sigma = np.zeros(MOVING_SLOTS), np.full(MOVING_SLOTS, np.inf)
    strain[RATE], sigma[RATE] = camera.clock.rate - 1, _RATE_SIGMA
    strain[READOUT], sigma[READOUT] = camera.readout_s - _READOUT_S, _READOUT_SIGMA_S
    strain[LENS], sigma[LENS] = _lens_values(camera.lens) - _lens_values(track.lens), lens_sigmas(track)
    if camera.mounting and track.view.flight:
        strain[TURN] = Rotation.from_matrix(camera.enu_from_camera).as_rotvec()
        sigma[TURN] = sigma[HEADING] = max(np.median(track.view.flight.path.attitude_sigma_rad), 1e-4)
        strain[HEADING] = camera.mounting.heading_rad
        strain[LATENCY], sigma[LATENCY] = camera.mounting.latency_s, _LATENCY_SIGMA_S
        strain[RANGE] = camera.mounting.range_scale - 1
        sigma[RANGE] = _RANGE_SIGMA * np.median((track.range_m[:, 1] / track.range_m[:, 0]).tolist() or 1)
    return strain, sigma


class Slopes(NamedTuple):
    by_point: Floats
    """n x 2 x 3, for a step of the point in the camera's axes."""
    by_turn: Floats
    by_lens: Floats


def slopes(lens: Camera, points: Floats, pixels: Floats) -> Slopes:
    """By small steps, so that the one camera model serves. They are 0 at the rim of what it images."""
    nudge = _NUDGE * np.linalg.norm(points, axis=1, keepdims=True)
    by_point = np.stack([(lens.pixels(points + nudge * axis) - pixels) / nudge for axis in np.eye(3)], axis=2)
    by_lens = np.zeros((len(points), 2, 9))
    by_lens[:, :, 0] = pixels - (lens.cx, lens.cy)
    by_lens[:, 1, 1] = by_lens[:, 1, 0]
    by_lens[:, 0, 2] = by_lens[:, 1, 3] = lens.width
    for slot in range(4, 9):
        by_lens[:, :, slot] = (stepped_lens(lens, _NUDGE * np.eye(9)[slot]).pixels(points) - pixels) / _NUDGE
    by_point[np.isnan(by_point)], by_lens[np.isnan(by_lens)] = 0.0, 0.0
    return Slopes(by_point, np.cross(by_point, points[:, None]), by_lens)
