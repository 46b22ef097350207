"""ArduCopter's velocity control: a jerk-limited target that moves, and position loops that chase it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_hil.aircraft.airframe import Airframe

DEFAULTS = {
    "ANGLE_MAX": 3000.0,
    "GUID_TIMEOUT": 3.0,
    "PSC_JERK_XY": 5.0,
    "PSC_JERK_Z": 5.0,
    "WPNAV_ACCEL": 250.0,
    "WPNAV_ACCEL_Z": 100.0,
    "WPNAV_SPEED": 1000.0,
    "WPNAV_SPEED_DN": 150.0,
    "WPNAV_SPEED_UP": 250.0,
}
"""ArduCopter 4.6's, in its units: centidegrees, seconds, m/s3, cm/s2 and cm/s."""
RACING = {
    "ANGLE_MAX": 5500.0,
    "GUID_TIMEOUT": 0.5,
    "PSC_JERK_XY": 20.0,
    "PSC_JERK_Z": 20.0,
    "WPNAV_ACCEL": 500.0,
    "WPNAV_ACCEL_Z": 500.0,
    "WPNAV_SPEED": 3000.0,
    "WPNAV_SPEED_DN": 1200.0,
    "WPNAV_SPEED_UP": 500.0,
}

_POSITION_GAIN = 1.0
_VELOCITY_GAIN, _INTEGRAL_GAIN, _DAMPING = 2.0, 1.0, 0.25
_CLIMB_GAIN = 5.0


@dataclass(slots=True)
class _Target:
    """Where the autopilot means the vehicle to be. A vertical one uses only the real parts."""

    most_m_s2: float
    most_m_s3: float
    position_m: complex
    velocity_m_s: complex
    acceleration_m_s2: complex = 0j

    def steer(self, velocity_m_s: complex, acceleration_m_s2: complex, dt_s: float) -> None:
        """The limit holds for the correction alone: a demanded acceleration comes on top."""
        error_m_s = velocity_m_s - self.velocity_m_s
        closing_m_s2 = _closing(error_m_s, self.most_m_s3 / self.most_m_s2, self.most_m_s3)
        wanted_m_s2 = _shortened(closing_m_s2, self.most_m_s2) + acceleration_m_s2
        self.acceleration_m_s2 += _shortened(wanted_m_s2 - self.acceleration_m_s2, self.most_m_s3 * dt_s)


class Controller:
    """Like ArduCopter's, it reads its parameters once, on entering a mode, and caps no demanded speed."""

    def __init__(self, airframe: Airframe, parameters: Mapping[str, float], trim_m_s2: complex = 0j) -> None:
        self.trim_m_s2 = trim_m_s2
        """The integrator, which comes to hold the drag."""
        self._airframe = airframe
        self._most_m_s2 = GRAVITY_M_S2 * math.tan(math.radians(parameters["ANGLE_MAX"] / 100))
        self._most_correction_m_s = parameters["WPNAV_SPEED"] / 100
        self._level = _Target(
            parameters["WPNAV_ACCEL"] / 100,
            parameters["PSC_JERK_XY"],
            airframe.position_m,
            airframe.velocity_m_s,
        )
        self._vertical = _Target(
            parameters["WPNAV_ACCEL_Z"] / 100, parameters["PSC_JERK_Z"], airframe.down_m, airframe.down_m_s
        )
        self._blocked = self._error_m_s = 0j

    def tilt(self, velocity_m_s: complex, acceleration_m_s2: complex, dt_s: float) -> complex:
        target, airframe = self._level, self._airframe
        # At full lean the target waits for the vehicle.
        if not (
            self._is_blocked(target.velocity_m_s)
            and self._is_blocked(target.position_m - airframe.position_m)
        ):
            target.position_m += target.velocity_m_s * dt_s
        if not (
            self._is_blocked(target.acceleration_m_s2)
            and self._is_blocked(self._error_m_s)
            and self._is_blocked(target.velocity_m_s)
        ):
            target.velocity_m_s += target.acceleration_m_s2 * dt_s
        target.steer(velocity_m_s, acceleration_m_s2, dt_s)

        closing_m_s = _closing(target.position_m - airframe.position_m, _POSITION_GAIN, target.most_m_s2)
        error_m_s = (
            target.velocity_m_s + _shortened(closing_m_s, self._most_correction_m_s) - airframe.velocity_m_s
        )
        change_m_s2 = _shortened((error_m_s - self._error_m_s) / dt_s, self._most_m_s2)
        self._error_m_s = error_m_s
        if not self._is_blocked(error_m_s):
            self.trim_m_s2 += _INTEGRAL_GAIN * error_m_s * dt_s
        wanted_m_s2 = (
            target.acceleration_m_s2 + _VELOCITY_GAIN * error_m_s + _DAMPING * change_m_s2 + self.trim_m_s2
        )
        self._blocked = wanted_m_s2 if abs(wanted_m_s2) > self._most_m_s2 else 0j
        return _shortened(wanted_m_s2, self._most_m_s2) / GRAVITY_M_S2

    def sink_m_s2(self, down_m_s: float, down_m_s2: float, dt_s: float) -> float:
        """It knows nothing of `tilt`, so a vehicle that falls behind still descends on schedule."""
        target, airframe = self._vertical, self._airframe
        target.position_m += target.velocity_m_s * dt_s
        target.velocity_m_s += target.acceleration_m_s2 * dt_s
        target.steer(down_m_s, down_m_s2, dt_s)
        wanted_m_s = target.velocity_m_s + _closing(
            target.position_m - airframe.down_m, _POSITION_GAIN, target.most_m_s2
        )
        return (target.acceleration_m_s2 + _CLIMB_GAIN * (wanted_m_s - airframe.down_m_s)).real

    def _is_blocked(self, way: complex) -> bool:
        return (way * self._blocked.conjugate()).real > 0


def _closing(error: complex, gain: float, braking: float) -> complex:
    """The rate at which to close an error: proportional when near, and what `braking` can undo when far."""
    size, near = abs(error), braking / gain**2
    return error * (gain if size <= near else math.sqrt(2 * braking * (size - near / 2)) / size)


def _shortened(vector: complex, length: float) -> complex:
    size = abs(vector)
    return vector * (length / size) if size > length else vector
