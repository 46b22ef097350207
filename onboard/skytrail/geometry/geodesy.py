"""Latitude, longitude and height on WGS84, to and from metres north, east and down of an origin."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skytrail.arrays import Floats

GRAVITY_M_S2 = 9.81
EQUATOR_M = 6378137.0
_FLATTENING = 1 / 298.257223563
_ECCENTRICITY_SQUARED = _FLATTENING * (2 - _FLATTENING)
_REFINEMENTS = 4
"""Each gains a factor of the Earth's radius over the distance: under a millimetre at 50 km."""


@dataclass(frozen=True)
class LocalFrame:
    """North and east are true metres at the origin's altitude, on the plane that is level there.

    Down is the origin's altitude less the point's, as autopilots have it: a lake stays level, where
    a Cartesian frame would sink it by 2 m in 5 km. Altitudes are above sea level.
    """

    latitude_deg: float
    longitude_deg: float
    altitude_m: float

    def ned(self, geodetic: ArrayLike) -> Floats:
        """From (..., 3) of latitude and longitude in degrees, and altitude."""
        points = np.asarray(geodetic, float)
        north_m, east_m = self._north_east_m(np.radians(points[..., 0]), np.radians(points[..., 1]))
        return np.stack([north_m, east_m, self.altitude_m - points[..., 2]], axis=-1)

    def geodetic(self, ned_m: ArrayLike) -> Floats:
        """To (..., 3) of latitude and longitude in degrees, and altitude."""
        points = np.asarray(ned_m, float)
        latitude, longitude = np.radians(self.latitude_deg), np.radians(self.longitude_deg)
        from_axis_m, _ = self._meridian_m(latitude)
        meridian_radius_m = self.altitude_m + EQUATOR_M * (1 - _ECCENTRICITY_SQUARED) / (
            1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        ) ** (3 / 2)
        for _ in range(_REFINEMENTS):
            north_m, east_m = self._north_east_m(latitude, longitude)
            latitude = latitude + (points[..., 0] - north_m) / meridian_radius_m
            longitude = longitude + (points[..., 1] - east_m) / from_axis_m
        longitude_deg = (np.degrees(longitude) + 180) % 360 - 180
        return np.stack([np.degrees(latitude), longitude_deg, self.altitude_m - points[..., 2]], axis=-1)

    def distance_m(self, geodetic: ArrayLike) -> Floats:
        """In a straight line to (..., 2 or 3), at the origin's altitude. Unlike `ned`, it holds anywhere."""
        points = np.radians(np.asarray(geodetic, float))
        origin_from_axis_m, origin_from_equator_m = self._meridian_m(np.radians(self.latitude_deg))
        from_axis_m, from_equator_m = self._meridian_m(points[..., 0])
        across_m = from_axis_m * np.exp(1j * (points[..., 1] - math.radians(self.longitude_deg)))
        distance_m: Floats = np.hypot(
            abs(across_m - origin_from_axis_m), from_equator_m - origin_from_equator_m
        )
        return distance_m

    def _meridian_m(self, latitude: Floats) -> tuple[Floats, Floats]:
        """From the Earth's axis and from the plane of the equator, at the origin's altitude."""
        sine = np.sin(latitude)
        normal_m = EQUATOR_M / np.sqrt(1 - _ECCENTRICITY_SQUARED * sine * sine)
        from_axis_m = (normal_m + self.altitude_m) * np.cos(latitude)
        return from_axis_m, (normal_m * (1 - _ECCENTRICITY_SQUARED) + self.altitude_m) * sine

    def _north_east_m(self, latitude: Floats, longitude: Floats) -> tuple[Floats, Floats]:
        origin = np.radians(self.latitude_deg)
        origin_from_axis_m, origin_from_equator_m = self._meridian_m(origin)
        from_axis_m, from_equator_m = self._meridian_m(latitude)
        turn = longitude - math.radians(self.longitude_deg)
        outward_m = from_axis_m * np.cos(turn) - origin_from_axis_m
        north_m = (from_equator_m - origin_from_equator_m) * math.cos(origin) - outward_m * math.sin(origin)
        return north_m, from_axis_m * np.sin(turn)
