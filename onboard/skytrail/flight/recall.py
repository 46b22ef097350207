"""The pictures that the ground was sent, so that a tap on one finds the same person in the newest frame."""

import math
from collections import deque
from itertools import pairwise

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.camera.frame import Frame
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Point

KEPT_S = 2.0

_HEIGHT_PX, _REACH_PX = 480, 96
_APART_S, _SAME_PICTURE_S = 0.02, 0.04
_AROUND_PX = np.array([(x, y) for x in (-4, 0, 4) for y in (-4, 0, 4)], np.float32)
_WINDOWS_PX = (13, 41)
"""The small one stays on a distant athlete, and the large one finds the edges of a plain suit."""
_ROUND_TRIP_PX, _FEWEST_POINTS = 1.5, 3


class Recall:
    """One thread may keep pictures while another carries a point."""

    def __init__(self) -> None:
        self._kept: deque[tuple[float, Image]] = deque()

    def keep(self, frame: Frame) -> None:
        if not self._kept or frame.time_s - self._kept[-1][0] >= _APART_S:
            self._kept.append((frame.time_s, _small(frame.image)))
        while frame.time_s - self._kept[0][0] > KEPT_S:
            self._kept.popleft()

    def carried(self, point: Point, picture_s: float, image: Image) -> Point:
        """From the picture of that time to this one, in shares of the width and height."""
        since = [kept for kept in self._kept.copy() if kept[0] > picture_s - _APART_S / 2]
        pictures = [*(picture for _, picture in since), _small(image)]
        if not since or since[0][0] - picture_s > _SAME_PICTURE_S or pictures[0].shape != pictures[-1].shape:
            raise SkytrailError("the picture that was tapped is too old; pick again")
        size = np.array(pictures[0].shape[::-1])
        place_px = np.array(point) * size
        for before, after in pairwise(pictures):
            place_px = place_px + _shift_px(before, after, place_px)
            if not ((place_px >= 0) & (place_px <= size)).all():
                raise SkytrailError("lost sight of what was tapped; pick again")
        return Point(*(place_px / size).tolist())


def _small(image: Image) -> Image:
    scale = min(_HEIGHT_PX / len(image), 1.0)
    return np.asarray(cv2.cvtColor(cv2.resize(image, None, fx=scale, fy=scale), cv2.COLOR_BGR2GRAY), np.uint8)


def _shift_px(before: Image, after: Image, place_px: Floats) -> Floats:
    """NaN unless several points come back to where they started."""
    left, top = np.maximum(place_px.astype(int) - _REACH_PX, 0)
    first, second = (each[top : top + 2 * _REACH_PX, left : left + 2 * _REACH_PX] for each in (before, after))
    start = (place_px - (left, top) + _AROUND_PX).astype(np.float32)
    for side in _WINDOWS_PX:
        there, found, _ = cv2.calcOpticalFlowPyrLK(first, second, start, start.copy(), winSize=(side, side))
        back, again, _ = cv2.calcOpticalFlowPyrLK(second, first, there, there.copy(), winSize=(side, side))
        good = (found.ravel() > 0) & (again.ravel() > 0) & (np.hypot(*(back - start).T) < _ROUND_TRIP_PX)
        if good.sum() >= _FEWEST_POINTS:
            return np.asarray(np.median((there - start)[good], axis=0), float)
    return np.full(2, math.nan)
