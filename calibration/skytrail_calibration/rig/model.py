"""A calibrated rig. Places are east-north-up; cameras are forward-right-down."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail_calibration.shoot import Poses, View

Problem: TypeAlias = Literal[
    "no-track",
    "no-overlap",
    "straight-line",
    "several-offsets",
    "several-poses",
    "stabilisation",
    "poor-fit",
    "weak",
    "moved",
    "lens",
    "survey",
    "scale",
]


class Finding(NamedTuple):
    problem: Problem
    camera: str
    """A view's name, or empty where it concerns the whole rig."""
    text: str
    """One line: what is wrong, and what to do about it."""


class Clock(NamedTuple):
    offset_s: float = 0.0
    """The rig's time when the camera's reads zero."""
    rate: float = 1.0
    """The rig's seconds in one of the camera's."""

    def rig_s(self, own_s: Floats) -> Floats:
        return self.offset_s + self.rate * own_s

    def own_s(self, rig_s: Floats) -> Floats:
        return (rig_s - self.offset_s) / self.rate


class Quality(NamedTuple):
    """How well a camera fits. The uncertainties are standard deviations, and NaN where unknown."""

    residual_px: float = math.nan
    """Root mean square along each axis, over the sightings that fit."""
    sightings: int = 0
    """Those that another camera saw too."""
    outliers: int = 0
    position_sigma_m: float = math.nan
    angle_sigma_rad: float = math.nan
    clock_sigma_s: float = math.nan
    path_sigma_m: float = math.nan
    """Along each axis: how far the errors of the whole rig move the athlete, where this camera sees them."""


class Rays(NamedTuple):
    """Row for row with a view's observations."""

    time_s: Floats
    """On the rig's clock, when the sighting's row of the picture was exposed."""
    origin_m: Floats
    direction: Floats
    """Unit vectors."""
    sigma_rad: Floats
    """Across the ray, each way: the residual of the fit if there was one, else the sighting's own."""


@dataclass(frozen=True, eq=False)
class Mounting:
    """What a moving camera's log gets wrong. Its `enu_from_camera` holds how it sits in the gimbal."""

    heading_rad: float = 0.0
    """Turns the logged attitude about the vertical, anticlockwise."""
    latency_s: float = 0.0
    """How much older a picture is than the log says."""
    drift: Floats = field(default_factory=lambda: np.zeros((1, 4)))
    """Rows of time on the camera's clock and the metres to add to the logged position, straight between."""

    range_scale: float = 1.0
    """What the drone's own ranges to the athlete must be multiplied by."""

    def drift_m(self, own_s: Floats) -> Floats:
        return np.column_stack([np.interp(own_s, self.drift[:, 0], axis) for axis in self.drift[:, 1:].T])


@dataclass(frozen=True, eq=False)
class RigCamera:
    """One view of a shoot, under the same name."""

    name: str
    lens: Camera
    position_m: Floats = field(default_factory=lambda: np.zeros(3))
    """Unused by a moving camera."""
    enu_from_camera: Floats = field(default_factory=lambda: np.eye(3))
    """For a moving camera, the logged camera from the true one."""
    clock: Clock = field(default_factory=Clock)
    readout_s: float = 0.0
    """The rolling shutter, from the top row to the bottom. A frame's time is that of its middle row."""
    mounting: Mounting | None = None
    """None for a fixed camera."""
    quality: Quality = field(default_factory=Quality)
    wander: Floats | None = None
    """Rows of a frame's time and the seconds to add to it, straight between, for a clock that is uneven."""

    def rays(self, view: View) -> Rays:
        seen = view.observations
        own_s = self.exposed_s(seen.time_s, seen.pixel)
        origin_m, enu_from_camera = self.poses(view, own_s)
        direction = np.einsum("nij,nj->ni", enu_from_camera, self.lens.rays(seen.pixel))
        sigma_px = seen.sigma_px
        if self.quality.residual_px > 0 and len(seen):
            sigma_px = sigma_px * (self.quality.residual_px / np.median(sigma_px))
        focal_px = math.sqrt(self.lens.fx * self.lens.fy)
        return Rays(self.clock.rig_s(own_s), origin_m, direction, sigma_px / focal_px)

    def exposed_s(self, frame_s: Floats, pixel: Floats) -> Floats:
        """When these pixels were exposed, on the camera's clock."""
        if self.wander is not None:
            frame_s = frame_s + np.interp(frame_s, *self.wander.T)
        return np.asarray(frame_s + self.readout_s * (pixel[:, 1] / self.lens.height - 0.5))

    def poses(self, view: View, own_s: Floats) -> tuple[Floats, Floats]:
        """Positions (n x 3) and `enu_from_camera` (n x 3 x 3) for pictures with these times."""
        if view.flight is None:
            count = len(own_s)
            return np.tile(self.position_m, (count, 1)), np.tile(self.enu_from_camera, (count, 1, 1))
        mounting = self.mounting or Mounting()
        position_m, logged = logged_at(view.flight.path, own_s - mounting.latency_s)
        return position_m + mounting.drift_m(own_s), about_up(
            mounting.heading_rad
        ) @ logged @ self.enu_from_camera


@dataclass(frozen=True, eq=False)
class Rig:
    cameras: dict[str, RigCamera]
    """By the views' names. A view that could not be placed is missing, and a finding says why."""
    scale_known: bool = True
    """If not, lengths are in no unit at all, and must not be shown as metres."""
    up_known: bool = True
    """If not, z is only the way that the cameras' pictures are up, on average."""
    origin: LocalFrame | None = None
    """Where zero is on the earth, if the axes are truly east, north and up."""
    rig_from_survey: Floats | None = None
    """3 x 4: a rotation and a shift. None if the rig could not be tied to the survey's frame."""
    findings: tuple[Finding, ...] = ()

    def surveyed(self, place_m: Floats) -> Floats | None:
        """Where a place in the shoot's survey, or n x 3 of them, lies in the rig's frame."""
        if self.rig_from_survey is None:
            return None
        return np.asarray(place_m @ self.rig_from_survey[:, :3].T + self.rig_from_survey[:, 3])


def about_up(angle_rad: float) -> Floats:
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def logged_at(path: Poses, own_s: Floats) -> tuple[Floats, Floats]:
    """Between the logged poses, and held beyond their ends."""
    before, share = between(path.time_s, own_s)
    after = np.minimum(before + 1, len(path) - 1)
    position_m = path.position_m[before] + share[:, None] * (path.position_m[after] - path.position_m[before])
    first, second = path.enu_from_camera[before], path.enu_from_camera[after]
    blend = first + share[:, None, None] * (second - first)
    # One Newton step makes a rotation of it again, since neighbouring frames differ little.
    return position_m, 1.5 * blend - 0.5 * blend @ blend.swapaxes(1, 2) @ blend


def between(knots_s: Floats, time_s: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The knot before each time, and the share of the way to the next."""
    place = np.interp(time_s, knots_s, np.arange(len(knots_s)))
    return place.astype(np.intp), place % 1
