"""How a still scene moves in a video: features, matched between frames some way apart."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail.camera.sources import open_source
from skytrail_calibration.lens.corners import shrunk

_APART_S = 0.9
"""Long enough to turn 25 degrees, and short enough for much of the scene to stay in the picture."""
_SIDE_PX = 960
_FEATURES, _FEWEST_FEATURES = 120, 8
_MARGIN_PX, _THERE_AND_BACK_PX, _DRIFT_PX = 11, 0.5, 3.0
_FAINT = 1e-6
"""OpenCV's own threshold would give up on snow."""

_Points: TypeAlias = NDArray[np.float32]


class Matches(NamedTuple):
    """A row for each feature in each pair of frames. The first axis is the earlier frame and the later."""

    frames: NDArray[np.intp]
    pixels: Floats


_NONE = Matches(np.zeros((2, 0), np.intp), np.zeros((2, 0, 2)))


class _Sight(NamedTuple):
    arrived_s: float
    grey: Image
    shrunk_by: int
    ids: NDArray[np.intp]
    points: _Points


def follow_scene(video: Path, arrivals_s: dict[int, float]) -> tuple[Floats, Matches]:
    """Only the frames that have an arrival are used, and the matches count among those."""
    times_s, found, earlier = list[float](), [_NONE], deque[_Sight]()
    for now in _sights(video, arrivals_s):
        while earlier and now.arrived_s - earlier[0].arrived_s > _APART_S:
            pair = (len(times_s) - len(earlier), len(times_s))
            found.append(_matched(earlier.popleft(), now, pair))
        times_s.append(now.arrived_s)
        earlier.append(now)
    frames, pixels = zip(*found, strict=True)
    return np.array(times_s), Matches(np.hstack(frames), np.hstack(pixels))


def _sights(video: Path, arrivals_s: dict[int, float]) -> Iterator[_Sight]:
    before, born, last = None, 0, max(arrivals_s)
    points, ids = np.zeros((0, 2), np.float32), np.zeros(0, np.intp)
    with open_source(video) as source:
        for frame in source:
            if frame.number > last:
                break
            if frame.number not in arrivals_s:
                points, ids = points[:0], ids[:0]
                continue
            grey, factor = shrunk(
                np.asarray(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), np.uint8), _SIDE_PX
            )
            if before is not None and len(points):
                points, is_kept = _flow(before, grey, points, levels=4)
                points, ids = points[is_kept], ids[is_kept]
            if len(points) < 0.8 * _FEATURES:
                fresh = _fresh(grey, points)
                points, ids = np.vstack([points, fresh]), np.append(ids, born + np.arange(len(fresh)))
                born += len(fresh)
            before = grey
            yield _Sight(arrivals_s[frame.number], grey, factor, ids, points)


def _matched(then: _Sight, now: _Sight, pair: tuple[int, int]) -> Matches:
    """Followed from frame to frame, features drift by enough to spoil the angles. So that only gives the
    warp with which the earlier picture is laid on the later, where they are matched afresh.
    """
    _, rows_then, rows = np.intersect1d(then.ids, now.ids, return_indices=True)
    if len(rows) < _FEWEST_FEATURES:
        return _NONE
    warp, _ = cv2.findHomography(then.points[rows_then], now.points[rows], cv2.RANSAC, _DRIFT_PX)
    if warp is None:
        return _NONE
    laid = cv2.warpPerspective(then.grey, warp, now.grey.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    expected = cv2.perspectiveTransform(then.points[None, rows_then], warp)[0]
    found, is_kept = _flow(np.asarray(laid, np.uint8), now.grey, expected, levels=1)
    is_kept &= np.hypot(*(found - now.points[rows]).T) < _DRIFT_PX
    pixels = (np.array([then.points[rows_then], found], float)[:, is_kept] + 0.5) * now.shrunk_by
    return Matches(np.full((is_kept.sum(), 2), pair).T, pixels)


def _flow(before: Image, after: Image, points: _Points, levels: int) -> tuple[_Points, NDArray[np.bool_]]:
    flow = partial(cv2.calcOpticalFlowPyrLK, maxLevel=levels, minEigThreshold=_FAINT)
    there, found, _ = flow(before, after, points, None)
    back, _, _ = flow(after, before, there, None)
    inside = ((there > _MARGIN_PX) & (there < np.subtract(after.shape[::-1], _MARGIN_PX))).all(axis=1)
    is_kept = (found.ravel() == 1) & inside & (np.hypot(*(back - points).T) < _THERE_AND_BACK_PX)
    return np.asarray(there, np.float32), is_kept


def _fresh(grey: Image, points: _Points) -> _Points:
    spacing_px, free = max(grey.shape) // 40, np.zeros_like(grey)
    free[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX] = 255
    for x, y in points.astype(int).tolist():
        cv2.circle(free, (x, y), spacing_px, (0,), cv2.FILLED)
    found = cv2.goodFeaturesToTrack(grey, _FEATURES - len(points), 0.005, spacing_px, mask=free, blockSize=7)
    return points[:0] if found is None else np.asarray(found, np.float32).reshape(-1, 2)
