"""A rectangle on the ground, such as a pitch or a pool, that turns one fixed camera's pixels into metres."""

import math
import re
from dataclasses import dataclass

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError

_SIDES_M = 0.5, 2000.0
_FARTHEST_PX = 1e6


@dataclass(frozen=True)
class Pitch:
    """On the ground, x runs from the first corner to the second, and y from the first to the fourth."""

    corners_px: tuple[float, float, float, float, float, float, float, float]
    """The x and y of each, in order round it."""
    size_m: tuple[float, float]

    def __post_init__(self) -> None:
        if not all(_SIDES_M[0] <= side_m <= _SIDES_M[1] for side_m in self.size_m):
            raise SkytrailError(f"--size takes sides of {_SIDES_M[0]:g} to {_SIDES_M[1]:g} metres")
        corners = np.reshape(self.corners_px, (4, 2))
        if np.abs(corners).max() > _FARTHEST_PX:
            raise SkytrailError("--corners lie far outside any picture")
        dx, dy = (np.roll(corners, -1, axis=0) - corners).T
        turns = dx * np.roll(dy, -1) - dy * np.roll(dx, -1)
        if not ((turns > 1).all() or (turns < -1).all()):
            raise SkytrailError("--corners must be pixels, in order round the rectangle, no three in a line")

    @classmethod
    def parse(cls, corners: str | None, size: str | None) -> "Pitch | None":
        """From the options `--corners` and `--size`."""
        if corners is None and size is None:
            return None
        if corners is None or size is None:
            raise SkytrailError("give --corners and --size together")
        x1, y1, x2, y2, x3, y3, x4, y4 = _numbers(corners, 8, "--corners takes X,Y,X,Y,X,Y,X,Y in pixels")
        length_m, width_m = _numbers(size, 2, "--size takes LENGTHxWIDTH in metres, such as 28x15")
        return cls((x1, y1, x2, y2, x3, y3, x4, y4), (length_m, width_m))

    @property
    def ground_from_picture(self) -> Floats:
        """The homography, signed so that the ground has a positive third coordinate."""
        corners = np.array(self.corners_px, np.float32).reshape(4, 2)
        ground_m = (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self.size_m).astype(np.float32)
        homography = cv2.getPerspectiveTransform(corners, ground_m)
        return np.asarray(homography * np.sign(homography[2] @ (*corners[0], 1)))

    def to_ground(self, pixels: Floats) -> Floats:
        """(n, 2) in metres, beyond the rectangle too. NaN above the horizon."""
        homography = self.ground_from_picture
        places = pixels @ homography[:, :2].T + homography[:, 2]
        return np.asarray(places[:, :2] / np.where(places[:, 2:] > 0, places[:, 2:], np.nan))


def _numbers(text: str, count: int, form: str) -> list[float]:
    try:
        numbers = [float(part) for part in re.split(r"[\s,xX\u00d7]+", text.strip())]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise SkytrailError(f"{form}, not {text[:80]!r}")
    return numbers
