"""The cameras of a lens or rig file, in Skytrail's conventions."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera

OPENCV_FROM_CAMERA = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
"""OpenCV's axes are right, down and forward, and Skytrail's forward, right and down."""


class Pose(NamedTuple):
    position: Floats
    """In the file's unit."""
    world_from_camera: Floats

    @classmethod
    def from_opencv(cls, camera_from_world: Floats, translation: Floats | Sequence[float]) -> "Pose":
        """A point p of the world is at `camera_from_world @ p + translation`, in OpenCV's axes."""
        is_rigid = abs(camera_from_world @ camera_from_world.T - np.eye(3)).max() < 1e-3
        if not (is_rigid and np.linalg.det(camera_from_world) > 0 and np.isfinite(translation).all()):
            raise SkytrailError("a camera's pose is not a rotation and a finite translation")
        return cls(-camera_from_world.T @ translation, camera_from_world.T @ OPENCV_FROM_CAMERA)


class Entry(NamedTuple):
    name: str
    lens: Camera
    pose: Pose | None = None
    clock_offset_s: float = 0.0
    """The rig's time when the camera's reads zero."""


class Cameras(NamedTuple):
    entries: list[Entry]
    unit_m: float | None = None
    """None where the format does not say."""
    z_is_up: bool = False

    def only(self, names: Sequence[str]) -> "Cameras":
        known = {entry.name: entry for entry in self.entries}
        if missing := [name for name in names if name not in known]:
            raise SkytrailError(f"there is no camera {missing[0]!r}, only {', '.join(known)}")
        return self._replace(entries=[known[name] for name in dict.fromkeys(names)])

    def poses(self) -> list[Pose]:
        """Refuses cameras that do not make a rig."""
        poses = {entry.name: entry.pose for entry in self.entries if entry.pose}
        if unplaced := [entry.name for entry in self.entries if not entry.pose]:
            raise SkytrailError(f"{unplaced[0]} has a lens but no pose, so this is not a rig")
        for one, other in combinations(poses, 2):
            if np.allclose(np.append(*poses[one]), np.append(*poses[other]), rtol=1e-7):
                raise SkytrailError(
                    f"{one} and {other} have the very same pose, so they are recordings of one camera, or "
                    "one is a copy or was never placed; pick the others with "
                    "`skytrail calibrate convert --camera`"
                )
        return list(poses.values())
