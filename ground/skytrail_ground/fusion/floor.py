"""The terrain, raised to where the middle of a person is. It gives a lone ray its range."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.site.ground import Ground

MIDDLE_M, SNOW_M = 0.75, 3.0

_MAX_RANGE_M, _WORST_RANGE_SHARE, _FEWEST_FEET = 500.0, 0.15, 3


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
                one.ray_m(starts[first], ways[first:end], _MAX_RANGE_M) for one in surfaces
            ]
        error_m = (far_m - near_m) / MIDDLE_M * np.hypot(self.sigma_m, near_m * sigma_rad)
        return np.where(error_m < _WORST_RANGE_SHARE * near_m, near_m, np.nan), error_m
