"""What holds a camera besides the athlete: what is expected of it, its surveyed place and its marks."""

from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail_calibration.rig import unknowns
from skytrail_calibration.rig.marks import Marked
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.rig.unknowns import HEADING, LATENCY, LENS, PLACE, TURN
from skytrail_calibration.shoot import View

DRIFT_MEMORY_S = 100.0

_CAUCHY_SIGMAS = 2.5
_MARK_SIGMA_PX, _MARKS_WORTH = 1.5, 8
"""More marks than that share their errors."""
_NUDGE_S = 1e-3


class Term(NamedTuple):
    """Weighted residuals that do not involve the path."""

    columns: Indices
    residual: Floats
    slopes: Floats
    cost: float


def robust_term(columns: Indices, residual: Floats, slopes: Floats, worth: float = 1.0) -> Term:
    """Rows of residuals in deviations, under Cauchy's cost: the athlete can overrule a lens or survey."""
    spread = 1 + (residual**2).sum(axis=1, keepdims=True) / _CAUCHY_SIGMAS**2
    weight = np.sqrt(worth / spread)
    cost = worth * _CAUCHY_SIGMAS**2 * float(np.log(spread).sum())
    return Term(
        columns, (residual * weight).ravel(), (slopes * weight[:, :, None]).reshape(-1, len(columns)), cost
    )


def marks_term(camera: RigCamera, view: View, marked: Marked, slots: Indices, knots: Indices) -> Term:
    def in_camera(time_s: Floats) -> tuple[Floats, Floats]:
        origin_m, enu_from_camera = camera.poses(view, time_s)
        return np.einsum("ni,nij->nj", marked.place_m - origin_m, enu_from_camera), enu_from_camera

    points, enu_from_camera = in_camera(marked.time_s)
    pixels = camera.lens.pixels(points)
    by_point, by_turn, by_lens = unknowns.slopes(camera.lens, points, pixels)
    by_place = -by_point @ enu_from_camera.swapaxes(1, 2)
    slopes, columns = [by_turn, by_lens], [slots[TURN], slots[LENS]]
    if camera.mounting:
        by_latency = (points - in_camera(marked.time_s + _NUDGE_S)[0]) / _NUDGE_S
        slopes.append(by_point @ np.stack([by_latency, np.cross(points, enu_from_camera[:, 2])], axis=2))
        knots_s = camera.mounting.drift[:, 0]
        slopes += [
            by_place * np.interp(marked.time_s, knots_s, one)[:, None, None] for one in np.eye(len(knots_s))
        ]
        columns += [slots[[LATENCY, HEADING]], knots.ravel()]
    else:
        slopes.append(by_place)
        columns.append(slots[PLACE])
    sigma_px = np.hypot(_MARK_SIGMA_PX, camera.lens.fx * marked.sigma_m / np.linalg.norm(points, axis=1))[
        :, None
    ]
    miss = np.nan_to_num(pixels - marked.pixel, nan=camera.lens.width) / sigma_px
    worth = min(_MARKS_WORTH / len(points), 1)
    return robust_term(
        np.concatenate(columns), miss, np.concatenate(slopes, axis=2) / sigma_px[:, :, None], worth
    )


def drift_term(knots_s: Floats, drift_m: Floats, sigma_m: float, columns: Indices) -> Term:
    """A receiver's error is smooth and slowly wrong: a first-order Gauss-Markov process."""
    kept = np.exp(-np.diff(knots_s) / DRIFT_MEMORY_S)
    slopes = (np.eye(len(knots_s)) - np.diag(kept, -1)) / (sigma_m * np.sqrt(1 - np.append(0, kept) ** 2))[
        :, None
    ]
    residual = slopes @ drift_m
    return Term(columns, residual, slopes, float(residual @ residual))
