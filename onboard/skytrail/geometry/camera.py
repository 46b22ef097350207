"""The camera model. Its axes are the gimbal's: forward along the lens, right and down in the picture.

Distortion is OpenCV's. The principal point is not: OpenCV puts 0 at the centre of the top left pixel and
Skytrail at its corner, so `cx` and `cy` are half a pixel larger here.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Point

if TYPE_CHECKING:
    from skytrail.geometry.optics import Optics

MAX_SIDE_PX = 32768


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """k1, k2, p1, p2, k3, k4, k5, k6 for a pinhole and k1 to k4 for a fisheye. Those left off are 0."""
    fisheye: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.width <= MAX_SIDE_PX and 0 < self.height <= MAX_SIDE_PX):
            raise SkytrailError(
                f"a picture's sides are 1 to {MAX_SIDE_PX} px, not {self.width}x{self.height}"
            )
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise SkytrailError("the lens has a value that is not a finite number")
        if min(self.fx, self.fy) <= 0:
            raise SkytrailError("the lens has no positive focal length; calibrate it")
        if len(self.distortion) > (most := 4 if self.fisheye else 8):
            raise SkytrailError(f"this lens model takes at most {most} distortion coefficients")

    @classmethod
    def from_fov(
        cls,
        width: int,
        height: int,
        fov_rad: float,
        distortion: tuple[float, ...] = (),
        fisheye: bool = False,
    ) -> "Camera":
        """A centred lens with square pixels that sees `fov_rad` across the width, distortion included."""
        unit = cls(width, height, 1.0, 1.0, 0.0, 0.0, distortion, fisheye)
        half_rad = fov_rad / 2 if 0 < fov_rad < math.tau else math.nan
        edge = unit.project(np.array([math.cos(half_rad), math.sin(half_rad), 0.0]))
        if edge is None:
            raise SkytrailError(f"this lens cannot have a field of view of {math.degrees(fov_rad):g} degrees")
        focal_px = width / 2 / edge.x
        return replace(unit, fx=focal_px, fy=focal_px, cx=width / 2, cy=height / 2)

    @cached_property
    def fov_rad(self) -> float:
        """Across the width."""
        left, right = self.rays(np.array([[0.0, self.cy], [self.width, self.cy]]))
        return math.atan2(right[1], right[0]) - math.atan2(left[1], left[0])

    def scaled(self, width: int, height: int) -> "Camera":
        """The same lens for a resized picture. Another shape means an unknown crop, and is refused."""
        if width * self.height != height * self.width:
            raise SkytrailError(
                f"the lens was calibrated at {self.width}x{self.height}, which does not scale to "
                f"{width}x{height}; calibrate it in this video mode"
            )
        scale = width / self.width
        fx, fy, cx, cy = (value * scale for value in (self.fx, self.fy, self.cx, self.cy))
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def project(self, point_camera: Floats) -> Point | None:
        """A point's pixel, which may lie outside the picture, or None where the lens does not image it."""
        x, y = self._optics.project(*point_camera.tolist())
        return None if math.isnan(x) else Point(x, y)

    def pixels(self, points_camera: Floats) -> Floats:
        """`project` for n x 3 points: n x 2, NaN where the lens does not image one."""
        return self._optics.pixels(points_camera)

    def ray(self, pixel: Point) -> Floats:
        """The unit vector through a pixel. Past the rim of what the lens images, it is the rim's."""
        return np.array(self._optics.ray(pixel.x, pixel.y))

    def rays(self, pixels: Floats) -> Floats:
        """`ray` for n x 2 pixels: n x 3."""
        return self._optics.rays(pixels)

    def motion(self, ned_from_before: Floats, ned_from_after: Floats) -> Floats:
        """The homography that carries the pixels of distant things from one attitude to another.

        No homography can follow distortion, so with it this is exact only near the principal point.
        """
        return self._pixels_from_camera @ ned_from_after.T @ ned_from_before @ self._camera_from_pixels

    @cached_property
    def _pixels_from_camera(self) -> Floats:
        return np.array([[self.cx, self.fx, 0.0], [self.cy, 0.0, self.fy], [1.0, 0.0, 0.0]])

    @cached_property
    def _camera_from_pixels(self) -> Floats:
        return np.linalg.inv(self._pixels_from_camera)

    @cached_property
    def _optics(self) -> "Optics":
        from skytrail.geometry.optics import Optics

        return Optics((self.fx, self.fy, self.cx, self.cy, *self.distortion), fisheye=self.fisheye)
