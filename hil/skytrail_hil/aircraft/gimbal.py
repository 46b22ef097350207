"""A stabilised gimbal that lags its demand, and is wrong about where it points."""

import math
from random import Random

from skytrail.arrays import Floats
from skytrail.geometry import rotation
from skytrail_hil.aircraft.airframe import clamp

_LAG_S = 0.1
_RATE_RAD_S = math.radians(150)
_PITCH_RANGE_RAD = (math.radians(-90), math.radians(25))


class Gimbal:
    """Pitch is from the horizon and yaw from north, both as the gimbal believes them."""

    def __init__(self, random: Random, pitch_rad: float, yaw_rad: float, bias_rad: float = 0.0) -> None:
        self.pitch_rad, self.yaw_rad = self.demand_rad = (pitch_rad, yaw_rad)
        self.stuck = False
        way_rad = random.uniform(0, math.tau)
        self.gimbal_from_camera = rotation.matrix(
            rotation.quaternion(bias_rad * math.sin(way_rad), bias_rad * math.cos(way_rad))
        )

    def advance(self, dt_s: float) -> None:
        if self.stuck:
            return
        pitch_rad = min(max(self.demand_rad[0], _PITCH_RANGE_RAD[0]), _PITCH_RANGE_RAD[1])
        share, most_rad = -math.expm1(-dt_s / _LAG_S), _RATE_RAD_S * dt_s
        self.pitch_rad += clamp((pitch_rad - self.pitch_rad) * share, most_rad)
        # Left unwrapped, so that it can be interpolated.
        self.yaw_rad += clamp(rotation.wrap(self.demand_rad[1] - self.yaw_rad) * share, most_rad)

    def ned_from_camera(self, pitch_rad: float, yaw_rad: float) -> Floats:
        """Where the camera truly points when the gimbal believes these angles."""
        return rotation.matrix(rotation.quaternion(pitch_rad, yaw_rad)) @ self.gimbal_from_camera
