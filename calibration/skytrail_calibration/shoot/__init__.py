"""A shoot: from the files in its folder to each camera's observations."""

from skytrail_calibration.shoot.model import (
    NO_TRACK,
    Flight,
    Mark,
    Observations,
    Offset,
    Poses,
    Shoot,
    Stamp,
    Survey,
    Video,
    View,
)
from skytrail_calibration.shoot.read import read_shoot

__all__ = [
    "NO_TRACK",
    "Flight",
    "Mark",
    "Observations",
    "Offset",
    "Poses",
    "Shoot",
    "Stamp",
    "Survey",
    "Video",
    "View",
    "read_shoot",
]
