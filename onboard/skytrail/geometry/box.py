"""Boxes and points in pixels, from 0 at the top left corner of the top left pixel."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `skytrail --help` loads this file, and must not wait for NumPy.
    from skytrail.arrays import Floats


class Point(NamedTuple):
    x: float
    y: float

    def through(self, homography: "Floats") -> "Point":
        x, y, depth = (homography @ (*self, 1.0)).tolist()
        return Point(x / depth, y / depth)


class Box(NamedTuple):
    """An upright rectangle: its top left corner, width and height."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, x: float, y: float, w: float, h: float) -> "Box":
        return cls(x - w / 2, y - h / 2, w, h)

    @property
    def centre(self) -> Point:
        return Point(self.x + self.w / 2, self.y + self.h / 2)

    @property
    def area(self) -> float:
        return self.w * self.h

    def intersection(self, other: "Box") -> "Box":
        """The part in both boxes, of zero area where they do not meet."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.w, other.x + other.w)
        bottom = min(self.y + self.h, other.y + other.h)
        return Box(x, y, max(right - x, 0.0), max(bottom - y, 0.0))

    def overlap(self, other: "Box") -> float:
        """The share of the smaller box that lies in the other."""
        return self.intersection(other).area / min(self.area, other.area)

    def iou(self, other: "Box") -> float:
        common = self.intersection(other).area
        return common / (self.area + other.area - common) if common else 0.0
