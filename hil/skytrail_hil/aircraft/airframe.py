"""A multicopter as a point mass that tilts its thrust."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail.geometry.rotation import wrap

_TILT_LAG_S = 0.08
"""Twice over: the autopilot smooths its attitude target, and the airframe follows that."""
_THRUST_LAG_S = 0.08
_THRUST_M_S2 = (0.1 * GRAVITY_M_S2, 2.5 * GRAVITY_M_S2)
_YAW_LAG_S = 0.25
_YAW_RATE_RAD_S = math.radians(90)


class Drag(NamedTuple):
    """The deceleration is (linear + quadratic * airspeed) * airspeed."""

    linear_per_s: float
    quadratic_per_m: float


STOCK = Drag(0.342, 0.0188)
"""The quad of ArduCopter's simulator: 10.5 m/s at 30 degrees of lean, 15.5 at 45."""
LOW_DRAG = Drag(0.2, 0.0054)
"""28 m/s in level flight at 45 degrees."""


@dataclass(slots=True)
class Airframe:
    drag: Drag = LOW_DRAG
    position_m: complex = 0j
    down_m: float = 0.0
    heading_rad: float = 0.0
    turn_rad_s: float = 0.0
    velocity_m_s: complex = 0j
    down_m_s: float = 0.0
    tilt: complex = 0j
    """The way that the thrust leans, as long as the tangent of the lean."""
    tilt_target: complex = 0j
    sink_m_s2: float = 0.0

    def advance(
        self, tilt: complex, sink_m_s2: float, heading_rad: float, wind_m_s: complex, dt_s: float
    ) -> None:
        """Follow a demand for tilt, downward acceleration and heading."""
        share = -math.expm1(-dt_s / _TILT_LAG_S)
        self.tilt += (self.tilt_target - self.tilt) * share
        self.tilt_target += (tilt - self.tilt_target) * share
        self.sink_m_s2 += (sink_m_s2 - self.sink_m_s2) * -math.expm1(-dt_s / _THRUST_LAG_S)
        self.turn_rad_s = clamp(wrap(heading_rad - self.heading_rad) / _YAW_LAG_S, _YAW_RATE_RAD_S)
        self.heading_rad = wrap(self.heading_rad + self.turn_rad_s * dt_s)
        air_m_s = self.velocity_m_s - wind_m_s
        drag_per_s = self.drag_per_s(math.hypot(abs(air_m_s), self.down_m_s))
        # The air carries part of the weight in a descent, which leaves less thrust to lean on.
        weight_m_s2 = GRAVITY_M_S2 - drag_per_s * self.down_m_s
        upright = 1 / math.hypot(1, abs(self.tilt))
        lift_m_s2 = min(
            max(weight_m_s2 - self.sink_m_s2, _THRUST_M_S2[0] * upright), _THRUST_M_S2[1] * upright
        )
        self.velocity_m_s += (lift_m_s2 * self.tilt - drag_per_s * air_m_s) * dt_s
        self.down_m_s += (weight_m_s2 - lift_m_s2) * dt_s
        self.position_m += self.velocity_m_s * dt_s
        self.down_m += self.down_m_s * dt_s

    def drag_per_s(self, airspeed_m_s: float) -> float:
        return self.drag.linear_per_s + self.drag.quadratic_per_m * airspeed_m_s

    @property
    def roll_pitch_rad(self) -> tuple[float, float]:
        tilt = self.tilt * cmath.rect(1, -self.heading_rad)
        pitch_rad = -math.atan(tilt.real)
        return math.atan(tilt.imag * math.cos(pitch_rad)), pitch_rad


def clamp(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value
