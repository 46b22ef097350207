"""The compiled arithmetic of `Camera`. It is apart so that reading or writing a lens need not load Numba.

A radius is the angle from the axis for a fisheye, and its tangent for a pinhole.
"""

import math
from collections.abc import Sequence

import numpy as np

from skytrail.arrays import Floats, compiled

_WIDEST_PINHOLE_RAD = math.radians(89)
_NEWTON_STEPS = 30
_FISHEYE, _RIM, _DISTORTED_RIM = 12, 13, 14


class Optics:
    def __init__(self, terms: Sequence[float], *, fisheye: bool) -> None:
        self._lens = lens = np.zeros(15)
        """fx, fy, cx, cy, eight coefficients, whether a fisheye, and the rim before and after distortion."""
        lens[: len(terms)], lens[_FISHEYE] = terms, fisheye
        lens[_RIM], lens[_DISTORTED_RIM] = _rim(lens)

    def project(self, forward: float, right: float, down: float) -> tuple[float, float]:
        return _project(self._lens, float(forward), float(right), float(down))

    def pixels(self, points: Floats) -> Floats:
        return _project_all(self._lens, np.ascontiguousarray(points, np.float64))

    def ray(self, x: float, y: float) -> tuple[float, float, float]:
        return _ray(self._lens, float(x), float(y))

    def rays(self, pixels: Floats) -> Floats:
        return _ray_all(self._lens, np.ascontiguousarray(pixels, np.float64))


@compiled
def _radial(lens: Floats, radius: float) -> float:
    """The factor by which distortion stretches a radius."""
    k, s = lens[4:12], radius * radius
    if lens[_FISHEYE]:
        return float(1 + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3]))))
    return float((1 + s * (k[0] + s * (k[1] + s * k[4]))) / (1 + s * (k[5] + s * (k[6] + s * k[7]))))


@compiled
def _tangential(lens: Floats, x: float, y: float) -> tuple[float, float]:
    if lens[_FISHEYE]:
        return 0.0, 0.0
    p1, p2, s = lens[6], lens[7], x * x + y * y
    return 2 * p1 * x * y + p2 * (s + 2 * x * x), p1 * (s + 2 * y * y) + 2 * p2 * x * y


@compiled
def _rim(lens: Floats) -> tuple[float, float]:
    """Where the polynomial turns back, and would fold things far off the axis into the picture."""
    rim = distorted_rim = 0.0
    for angle_rad in np.linspace(0.0, math.pi if lens[_FISHEYE] else _WIDEST_PINHOLE_RAD, 2000)[1:]:
        radius = angle_rad if lens[_FISHEYE] else math.tan(angle_rad)
        distorted = radius * _radial(lens, radius)
        if not distorted > distorted_rim:
            break
        rim, distorted_rim = radius, distorted
    return rim, distorted_rim


@compiled
def _project(lens: Floats, forward: float, right: float, down: float) -> tuple[float, float]:
    aside = math.sqrt(right * right + down * down)
    radius = math.atan2(aside, forward) if lens[_FISHEYE] else aside / forward
    if not (radius <= lens[_RIM] and (forward > 0 or radius > 0)):
        return math.nan, math.nan
    x, y = (right * radius / aside, down * radius / aside) if aside else (0.0, 0.0)
    stretch = _radial(lens, radius)
    dx, dy = _tangential(lens, x, y)
    return lens[2] + lens[0] * (x * stretch + dx), lens[3] + lens[1] * (y * stretch + dy)


@compiled
def _undistorted(lens: Floats, distorted: float) -> float:
    """Newton's method, kept inside a bracket, since strong lenses throw it far off."""
    low, high = 0.0, float(lens[_RIM])
    if distorted >= lens[_DISTORTED_RIM]:
        return high
    radius = min(distorted, high)
    for _ in range(_NEWTON_STEPS):
        error = radius * _radial(lens, radius) - distorted
        if abs(error) < 1e-12:
            break
        low, high = (low, radius) if error > 0 else (radius, high)
        further = radius + 1e-7
        radius -= error * 1e-7 / (further * _radial(lens, further) - distorted - error)
        if not low < radius < high:
            radius = (low + high) / 2
    return radius


@compiled
def _ray(lens: Floats, pixel_x: float, pixel_y: float) -> tuple[float, float, float]:
    seen_x, seen_y = (pixel_x - lens[2]) / lens[0], (pixel_y - lens[3]) / lens[1]
    x = y = dx = dy = radius = 0.0
    for _ in range(_NEWTON_STEPS):
        distorted = math.sqrt((seen_x - dx) ** 2 + (seen_y - dy) ** 2)
        radius = _undistorted(lens, distorted)
        shrink = radius / distorted if distorted else 1.0
        x, y, last_dx, last_dy = (seen_x - dx) * shrink, (seen_y - dy) * shrink, dx, dy
        dx, dy = _tangential(lens, x, y)
        if abs(dx - last_dx) + abs(dy - last_dy) < 1e-10 or radius == lens[_RIM]:
            break
    if lens[_FISHEYE]:
        scale = math.sin(radius) / radius if radius else 1.0
        return math.cos(radius), x * scale, y * scale
    scale = 1 / math.sqrt(1 + radius * radius)
    return scale, x * scale, y * scale


@compiled
def _project_all(lens: Floats, points: Floats) -> Floats:
    pixels = np.empty((len(points), 2))
    for i in range(len(points)):
        pixels[i, 0], pixels[i, 1] = _project(lens, points[i, 0], points[i, 1], points[i, 2])
    return pixels


@compiled
def _ray_all(lens: Floats, pixels: Floats) -> Floats:
    rays = np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        rays[i, 0], rays[i, 1], rays[i, 2] = _ray(lens, pixels[i, 0], pixels[i, 1])
    return rays
