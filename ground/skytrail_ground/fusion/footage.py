"""Where a video lies in the rig's time and space, so that the line can be drawn on it."""

import math
from bisect import bisect
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry import rotation
from skytrail.geometry.camera import Camera

_POSE_LASTS_S = 0.25


@dataclass(frozen=True, eq=False)
class Footage:
    """One video file. Its own time runs from 0 at its first frame."""

    camera: str
    path: Path
    lens: Camera
    start_s: float
    end_s: float
    """On the rig's clock."""
    rate: float
    """Seconds of the video in one of the rig's."""
    poses: Floats
    """(n, 8): rig time, east, north, up, and `enu_from_camera` as w, x, y, z. A fixed camera has one row."""

    @property
    def is_moving(self) -> bool:
        return len(self.poses) > 1

    def video_s(self, rig_s: float) -> float:
        return (rig_s - self.start_s) * self.rate

    def rig_s(self, video_s: float) -> float:
        return self.start_s + video_s / self.rate

    def pose(self, rig_s: float) -> tuple[Floats, Floats] | None:
        """The camera's position and `enu_from_camera`, or None where a moving camera's is unknown."""
        if not self.is_moving:
            return self.poses[0, 1:4], rotation.matrix(self.poses[0, 4:])
        after = min(max(bisect(self.poses[:, 0], rig_s), 1), len(self.poses) - 1)
        early, late = self.poses[after - 1 : after + 1]
        if min(abs(early[0] - rig_s), abs(late[0] - rig_s)) > _POSE_LASTS_S:
            return None
        share = min(max((rig_s - early[0]) / (late[0] - early[0]), 0.0), 1.0)
        attitude = (1 - share) * early[4:] + math.copysign(share, early[4:] @ late[4:]) * late[4:]
        return early[1:4] + share * (late[1:4] - early[1:4]), rotation.matrix(attitude)

    def pixels(self, points_enu_m: Floats, rig_s: float) -> Floats:
        """(n, 2): where points appear in the frame taken at `rig_s`. NaN where they are not imaged."""
        if (pose := self.pose(rig_s)) is None:
            return np.full((len(points_enu_m), 2), np.nan)
        position_enu_m, enu_from_camera = pose
        return self.lens.pixels((points_enu_m - position_enu_m) @ enu_from_camera)
