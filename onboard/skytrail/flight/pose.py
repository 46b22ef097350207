"""Where the vehicle and its camera were at a given time."""

import math
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.flight.profile import Mount
from skytrail.flight.telemetry import Telemetry
from skytrail.geometry import rotation

_ATTITUDE_LASTS_S = 0.1
"""A gimbal turns several degrees in this time, which is metres on the ground."""


class Motion(NamedTuple):
    position_ned_m: Floats
    velocity_ned_m_s: Floats


class Viewpoint(NamedTuple):
    position_ned_m: Floats
    ned_from_camera: Floats


def motion_at(vehicle: Telemetry, time_s: float) -> Motion:
    """Carried on past the last report: at 25 m/s, one that is 40 ms old is a metre out."""
    velocity = vehicle.velocity_ned_m_s.at(time_s) if vehicle.velocity_ned_m_s else np.zeros(3)
    ahead_s = max(vehicle.position_ned_m.age_s(time_s), 0.0)
    return Motion(vehicle.position_ned_m.at(time_s) + velocity * ahead_s, velocity)


class Carrier:
    """The gimbal or the airframe, with the camera's own turn on it."""

    def __init__(self, mount: Mount) -> None:
        self._is_fixed = mount.kind == "fixed"
        turn = rotation.from_angles(*map(math.radians, (mount.roll_deg, mount.pitch_deg, mount.yaw_deg)))
        self._carrier_from_camera = rotation.matrix(np.array(turn))

    def ned_from_camera(self, vehicle: Telemetry, time_s: float) -> Floats | None:
        attitudes = vehicle.ned_from_body if self._is_fixed else vehicle.ned_from_gimbal
        if attitudes.age_s(time_s) > _ATTITUDE_LASTS_S:
            return None
        turned: Floats = rotation.matrix(attitudes.at(time_s)).dot(self._carrier_from_camera)
        return turned
