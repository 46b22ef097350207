"""What fusion works on: each view's rays in the rig's frame and time, and the ground under them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.site.ground import Ground

MAX_RANGE_M = 500.0
SIZE_ERROR = 0.2
"""Of a range that comes from how large the athlete looks."""

_USUAL_RANGE_M = 30.0
MIDDLE_M = 0.75
_WORST_RANGE_SHARE = 0.15
SNOW_M, _FEWEST_FEET = 3.0, 3


@dataclass(frozen=True, eq=False)
class Sightings:
    """Parallel arrays in order of frames. A frame may have several rows, of which one at most is right."""

    view: str
    frame_s: Floats
    time_s: Floats
    """Of the sighting's own row of the picture."""
    origin_m: Floats
    direction: Floats
    sigma_rad: Floats
    range_m: Floats
    """From apparent size, or NaN."""
    position_sigma_m: Floats
    """(n, 3): a moving camera's own, or else what the rig leaves in the line. This and the next are slow."""
    attitude_sigma_rad: Floats
    track: Indices
    """The same number is the same person, as far as the view's tracker knows, or else `NO_TRACK`."""
    moving: bool = False

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | Indices) -> "Sightings":
        columns: dict[str, Any] = {
            name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **columns)

    def between(self, start_s: float, end_s: float) -> "Sightings":
        return self[slice(*np.searchsorted(self.frame_s, [start_s, end_s]))]

    def scaled(self, factor: float) -> "Sightings":
        return replace(self, origin_m=self.origin_m * factor, position_sigma_m=self.position_sigma_m * factor)

    def whole_sigma_rad(self) -> Floats:
        """A generous measure of how far a true ray may miss, before anything has been fitted."""
        variance = (2 * self.sigma_rad) ** 2
        if self.moving:
            range_m = np.nan_to_num(self.range_m, nan=_USUAL_RANGE_M)
            variance += self.attitude_sigma_rad**2 + (self.position_sigma_m**2).mean(axis=1) / range_m**2
        return np.asarray(np.sqrt(variance))


@dataclass(frozen=True, eq=False)
class Floor:
    """The surface on which the middle of a person lies, east-north-up."""

    ground: Ground
    height_m: float = MIDDLE_M
    """Above the terrain model."""
    sigma_m: float = 0.4

    def clearance_m(self, points_m: Floats) -> Floats:
        return self.ground.clearance_m(points_m @ ENU_FROM_NED) - self.height_m

    def through(self, feet_m: Floats) -> "Floor":
        """Moved to places that were surveyed on the snow, if they agree on a depth that snow can have."""
        depths_m = self.ground.clearance_m(feet_m @ ENU_FROM_NED)
        depths_m = depths_m[np.isfinite(depths_m)]
        if len(depths_m) < _FEWEST_FEET:
            return self
        low_m, depth_m, high_m = np.percentile(depths_m, [25, 50, 75]).tolist()
        is_snow = abs(depth_m) < SNOW_M and high_m - low_m < 2 * self.sigma_m
        return replace(self, height_m=MIDDLE_M + depth_m) if is_snow else self

    def normal(self, points_m: Floats) -> Floats:
        """(n, 3): how the clearance grows with east, north and up."""
        north, east = self.ground.slope(points_m @ ENU_FROM_NED).T
        return np.column_stack([-east, -north, np.ones(len(points_m))])

    def variance_m2(self, points_m: Floats, covariance_m2: Floats) -> Floats:
        """Of the clearance of uncertain points."""
        normal = self.normal(points_m)
        return np.asarray(np.einsum("ni,nij,nj->n", normal, covariance_m2, normal))

    def meet(self, origins_m: Floats, directions: Floats, sigma_rad: Floats) -> tuple[Floats, Floats]:
        """The range at which each ray comes down to it, and that range's error. NaN where it is no use.

        The error comes from how much further the ray runs to the snow itself. That also exposes a ray
        that only skims a crest on its way to the athlete.
        """
        surfaces = self.ground.raised(self.height_m), self.ground.raised(self.height_m - MIDDLE_M)
        near_m, far_m = ranges_m = np.empty((2, len(origins_m)))
        moves = np.flatnonzero(np.diff(origins_m, axis=0, prepend=np.nan).any(axis=1)).tolist()
        starts, ways = origins_m @ ENU_FROM_NED, directions @ ENU_FROM_NED
        for first, end in pairwise([*moves, len(origins_m)]):
            ranges_m[:, first:end] = [
                one.ray_m(starts[first], ways[first:end], MAX_RANGE_M) for one in surfaces
            ]
        error_m = (far_m - near_m) / MIDDLE_M * np.hypot(self.sigma_m, near_m * sigma_rad)
        return np.where(error_m < _WORST_RANGE_SHARE * near_m, near_m, np.nan), error_m


def across(directions: Floats) -> Floats:
    """(n, 2, 3): two unit vectors square to each unit direction, the first of them level."""
    level = np.column_stack([directions[:, 1] + 1e-9, -directions[:, 0], np.zeros(len(directions))])
    level /= np.linalg.norm(level, axis=1, keepdims=True)
    return np.stack([level, np.cross(level, directions)], axis=1)


def is_near(time_s: Floats, sorted_s: Floats, within_s: float) -> NDArray[np.bool_]:
    return np.asarray(
        np.searchsorted(sorted_s, time_s - within_s) < np.searchsorted(sorted_s, time_s + within_s)
    )
