"""A shoot: from the files in its folder to each camera's observations."""

from skytrail_calibration.shoot.model import (
    ENU_FROM_NED,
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
    "ENU_FROM_NED",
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
