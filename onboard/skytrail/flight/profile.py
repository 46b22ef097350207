"""The settings of a flight: the `[follow]` and `[mount]` tables of `drone.toml`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from skytrail.settings import Table

MIN_CLEARANCE_M = 8.0
"""From the ground vertically, and from people horizontally. No setting lowers it."""
NO_TERRAIN_SPEED_M_S = 10.0
_STEADY_SPEED_M_S = 12.0
_RACING = {
    "shot": "lane",
    "behind_m": 16.0,
    "aside_m": 20.0,
    "height_m": 24.0,
    "max_speed_m_s": 30.0,
    "max_acceleration_m_s2": 6.0,
    "max_jerk_m_s3": 15.0,
}


class Profile(Table):
    """How closely and how fast the vehicle follows. The defaults are slow and far."""

    profile: Literal["steady", "racing"] = Field(
        default="steady",
        description="racing changes the defaults below to a lane at up to 30 m/s. "
        "It needs terrain, a corridor and safe autopilot parameters.",
    )
    shot: Literal["behind", "lane", "lead", "orbit", "tripod"] = Field(
        default="behind",
        description="behind, lane (beside the athlete's line), lead, orbit or tripod (gimbal only).",
    )
    behind_m: float = Field(
        default=30.0, ge=10, le=100, description="How far behind, ahead (lead) or out (orbit)."
    )
    aside_m: float = Field(
        default=20.0,
        ge=15,
        le=60,
        description="How far the lane is beside the line, on the side where it starts.",
    )
    height_m: float = Field(default=20.0, ge=12, le=100, description="Above the ground under the vehicle.")
    max_speed_m_s: float = Field(default=5.0, ge=1, le=35, description="Horizontally. Over 12 needs racing.")
    max_acceleration_m_s2: float = Field(default=2.0, ge=0.5, le=10, description="Horizontally.")
    max_jerk_m_s3: float = Field(default=5.0, ge=1, le=40, description="Lower is smoother, and lags more.")
    athlete_height_m: float = Field(
        default=1.7, ge=0.8, le=2.3, description="Standing, for the range by size."
    )
    min_battery_percent: float = Field(
        default=25.0, ge=0, le=90, description="Below this, the vehicle holds."
    )

    @property
    def racing(self) -> bool:
        return self.profile == "racing"

    @model_validator(mode="before")
    @classmethod
    def _racing_defaults(cls, given: Any) -> Any:
        return _RACING | given if isinstance(given, dict) and given.get("profile") == "racing" else given

    @model_validator(mode="after")
    def _speed_needs_racing(self) -> "Profile":
        if self.max_speed_m_s > _STEADY_SPEED_M_S and not self.racing:
            raise ValueError(f'max_speed_m_s over {_STEADY_SPEED_M_S:g} needs profile = "racing"')
        if self.racing and self.shot not in ("lane", "tripod"):
            raise ValueError(f"the {self.shot} shot crosses the athlete's line; racing takes lane or tripod")
        return self


class Mount(Table):
    """How the camera is carried."""

    kind: Literal["gimbal", "fixed"] = Field(
        default="gimbal",
        description="gimbal, or fixed to the airframe, which then turns to face the athlete.",
    )
    pitch_deg: float = Field(
        default=0.0,
        ge=-90,
        le=30,
        description="The camera's tilt up from the gimbal's axis, or from the nose.",
    )
    yaw_deg: float = Field(default=0.0, ge=-180, le=180, description="Its turn to the right, likewise.")
    roll_deg: float = Field(
        default=0.0,
        ge=-180,
        le=180,
        description="Its lean to the right. `skytrail calibrate gimbal` measures all three.",
    )
