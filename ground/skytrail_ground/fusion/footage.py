"""Where a video lies in the rig's time and space, so that the line can be drawn on it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from skytrail.arrays import Floats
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
            return self.poses[0, 1:4], Rotation.from_quat(self.poses[0, [5, 6, 7, 4]]).as_matrix()
        after = int(np.searchsorted(self.poses[:, 0], rig_s).clip(1, len(self.poses) - 1))
        pair = self.poses[after - 1 : after + 1]
        if np.abs(pair[:, 0] - rig_s).min() > _POSE_LASTS_S:
            return None
        share = float(np.interp(rig_s, pair[:, 0], [0, 1]))
        turn = Slerp([0, 1], Rotation.from_quat(pair[:, [5, 6, 7, 4]]))(share)
        return pair[0, 1:4] + share * (pair[1, 1:4] - pair[0, 1:4]), turn.as_matrix()

    def pixels(self, points_enu_m: Floats, rig_s: float) -> Floats:
        """(n, 2): where points appear in the frame taken at `rig_s`. NaN where they are not imaged."""
        if (pose := self.pose(rig_s)) is None:
            return np.full((len(points_enu_m), 2), np.nan)
        position_enu_m, enu_from_camera = pose
        return self.lens.pixels((points_enu_m - position_enu_m) @ enu_from_camera)
