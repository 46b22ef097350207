"""One camera of a lens or rig file, in Skytrail's conventions."""

from typing import NamedTuple

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera


class Pose(NamedTuple):
    position_m: Floats
    world_from_camera: Floats
    """The camera's axes are forward, right and down."""


class Entry(NamedTuple):
    name: str
    lens: Camera
    pose: Pose | None = None
