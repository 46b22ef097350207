"""A view's poses as rays in the rig's frame and time."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats
from skytrail_calibration.rig.model import RigCamera, between
from skytrail_calibration.shoot import View
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.pose.skeleton import HIPS, KNEES, LOWER_BODY, MIRRORED, SHOULDERS, UPPER_BODY, mean_of
from skytrail_ground.sports.signals import lengths, unit

_LEAST_CONFIDENCE, _FEWEST_JOINTS = 0.2, 4
_ERROR, _LEAST_ERROR_PX = 0.015, 0.6
"""Of a joint that the network is sure of: a share of the body's size in the picture, and in pixels."""
_LONGEST_STEP_S, _SAME_MOMENT_S = 0.13, 0.004
_DRIFT_FRAMES = 10


@dataclass(frozen=True, eq=False)
class PoseRays:
    """Parallel arrays in order of frames."""

    frame_s: Floats
    time_s: Floats
    """When the pose's own rows of the picture were exposed."""
    origin_m: Floats
    direction: Floats
    """n x 17 x 3, NaN for a joint that was not seen."""
    sigma_rad: Floats
    size_rad: Floats
    """The diagonal of the box round the joints."""
    middle: Floats
    """Towards about the centre of mass."""

    @classmethod
    def of(cls, view: View, camera: RigCamera, own_s: Floats, poses: Floats) -> "PoseRays":
        whole = (poses[:, :, 2] >= _LEAST_CONFIDENCE).sum(axis=1) >= _FEWEST_JOINTS
        own_s, pixel, confidence = own_s[whole], poses[whole, :, :2], poses[whole, :, 2]
        unseen = np.where(confidence >= _LEAST_CONFIDENCE, 0, np.nan)[:, :, None]
        seen = pixel + unseen
        size_px = lengths(np.fmax.reduce(seen, axis=1) - np.fmin.reduce(seen, axis=1)).clip(1)
        exposed_s = camera.exposed_s(own_s, mean_of(seen))
        origin_m, enu_from_camera = camera.poses(view, exposed_s)
        ahead = camera.lens.rays(pixel.reshape(-1, 2)).reshape(*confidence.shape, 3)
        sigma_px = np.hypot(_ERROR * size_px, _LEAST_ERROR_PX)[:, None] / np.sqrt(confidence.clip(1e-3))
        direction = (ahead @ enu_from_camera.swapaxes(1, 2) + unseen).astype(np.float32)
        trunk = mean_of(direction[:, SHOULDERS + HIPS + HIPS + KNEES])
        return cls(
            camera.clock.rig_s(own_s),
            camera.clock.rig_s(exposed_s),
            origin_m,
            direction,
            sigma_px / camera.lens.fy,
            size_px / camera.lens.fy,
            unit(np.where(np.isnan(trunk), mean_of(direction), trunk)),
        )

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "PoseRays":
        return PoseRays(*(getattr(self, part.name)[rows] for part in fields(self)))

    def steadied(self, line: Trajectory) -> "PoseRays":
        """A drone's slow errors of place and attitude are as large as a limb. The line shows them."""
        offset_m = line.position_at(self.time_s) - self.origin_m
        miss_m = offset_m - lengths(offset_m)[:, None] * self.middle
        return replace(self, origin_m=self.origin_m + gaussian_filter1d(miss_m, _DRIFT_FRAMES, axis=0))

    def at(self, time_s: Floats) -> "PoseRays":
        """One athlete's, between their frames, since cameras do not expose together."""
        before, share = between(self.time_s, time_s)
        after = np.minimum(before + 1, len(self) - 1)
        near, far = self[np.where(share < 0.5, before, after)], self[np.where(share < 0.5, after, before)]
        share = np.minimum(share, 1 - share)
        is_bridged = (np.abs(far.time_s - near.time_s) <= _LONGEST_STEP_S) & (share > 0)
        # The network may call a side left in one frame and right in the next.
        onward, middle = far.direction, (far.middle - near.middle)[:, None]
        for half in (UPPER_BODY, LOWER_BODY):
            keep, swap = (
                mean_of(lengths(each[:, half] - middle - near.direction[:, half]), axis=1)
                for each in (onward, onward[:, MIRRORED])
            )
            onward[swap < keep, half] = onward[swap < keep][:, MIRRORED[half]]
        step = onward - near.direction
        # A joint that is missing from the other frame, or leaps there, moves with the body.
        is_sound = lengths(step - middle) < near.size_rad[:, None] / 3
        direction = near.direction + share[:, None, None] * np.where(is_sound[:, :, None], step, middle)
        direction[~is_bridged & (np.abs(near.time_s - time_s) > _SAME_MOMENT_S)] = np.nan
        origin_m = near.origin_m + share[:, None] * (far.origin_m - near.origin_m)
        return PoseRays(time_s, time_s, origin_m, unit(direction), near.sigma_rad, near.size_rad, near.middle)
