"""Where the camera looks, against its first frame.

The follower's compensator is quick, but those who walk past pull it along, and its errors add up to tens of
pixels a minute. Here each frame is matched to a key frame, so a fixed camera stays exactly where it is.
"""

import math

import cv2
import numpy as np

from skytrail.arrays import Floats, Image

_AREA_PX = 400 * 225
_MOST_POINTS, _SPACING_PX = 150, 14
_FIT_PX, _STILL_PX = 0.6, 0.3
_LEAST_INLIERS, _LEAST_SHARE, _FEW_SHARE = 12, 0.15, 0.3
"""Shares of the points: more than a scoreboard holds, and so few that the key frame is out of date."""
_FAR_SHARE = 0.05
"""Of the width. A key frame that has slid further gives way to a new one."""


class Anchor:
    def __init__(self, first: Image) -> None:
        height, width = first.shape[:2]
        shrink = max(math.sqrt(width * height / _AREA_PX), 1.0)
        self._size = max(round(width / shrink), 1), max(round(height / shrink), 1)
        self._enlarge = np.diag([width / self._size[0], height / self._size[1], 1.0])
        self._first_from_key: Floats = np.eye(3)
        self._seen_from_key: Floats
        self._set_key(self._detail(first))

    def locate(self, image: Image) -> Floats:
        """The homography from this frame's pixels to the first's. NaN while nothing known is in view."""
        if (match := self._match(detail := self._detail(image))) is None:
            return np.full((3, 3), np.nan)
        self._seen_from_key, inliers = match
        first_from_seen = self._first_from_key @ np.linalg.inv(self._seen_from_key)
        slid_px = np.abs(self._expected() - self._points).mean(axis=0).max()
        if inliers < _FEW_SHARE * len(self._points) or slid_px > _FAR_SHARE * max(self._size):
            self._first_from_key = first_from_seen / first_from_seen[2, 2]
            self._set_key(detail)
        return np.asarray(self._enlarge @ first_from_seen @ np.linalg.inv(self._enlarge))

    def _detail(self, image: Image) -> Image:
        """Without its broad shading, which changes with the clouds."""
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), self._size, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.addWeighted(grey, 1, cv2.blur(grey, (21, 21)), -1, 128), np.uint8)

    def _set_key(self, detail: Image) -> None:
        points = cv2.goodFeaturesToTrack(detail, _MOST_POINTS, 0.005, _SPACING_PX)
        self._points = np.empty((0, 1, 2), np.float32) if points is None else points
        self._key = detail
        self._seen_from_key = np.eye(3)

    def _expected(self) -> Floats:
        return np.asarray(cv2.perspectiveTransform(self._points, self._seen_from_key), np.float32)

    def _match(self, detail: Image) -> tuple[Floats, int] | None:
        if len(self._points) < _LEAST_INLIERS:
            return None
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            self._key,
            detail,
            self._points,
            self._expected(),
            winSize=(15, 15),
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        before, after = self._points[status > 0], moved[status > 0]
        if len(before) < _LEAST_INLIERS:
            return None
        homography, fits = cv2.findHomography(before, after, cv2.RANSAC, _FIT_PX, maxIters=300)
        inliers = 0 if homography is None else int(fits.sum())
        still = int((np.linalg.norm(after - before, axis=1) < _STILL_PX).sum())
        if max(still, inliers) < max(_LEAST_INLIERS, _LEAST_SHARE * len(self._points)):
            return None
        return (np.eye(3), still) if still >= 0.7 * inliers else (np.asarray(homography, float), inliers)
