"""Still points of known place in a camera's picture: surveyed marks, a pitch's corners or a board's."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail_calibration.formats.entry import OPENCV_FROM_CAMERA
from skytrail_calibration.lens.board import Board
from skytrail_calibration.lens.corners import find_corners
from skytrail_calibration.shoot import View
from skytrail_calibration.shoot.layout import BOARDS, nearest

_MARK_SIGMA_M = 0.03
_FEWEST_MARKS = 4
_MOST_MISS_RAD = 0.02


class Marked(NamedTuple):
    place_m: Floats
    pixel: Floats
    sigma_m: float
    time_s: Floats
    """On a moving camera's clock."""


def surveyed_marks(view: View, places_m: Mapping[str, Floats]) -> Marked | None:
    marks = [
        mark for mark in view.marks if mark.name in places_m and not (view.flight and math.isnan(mark.time_s))
    ]
    if not marks:
        return None
    pixel = np.array([(mark.x, mark.y) for mark in marks])
    return Marked(
        np.array([places_m[mark.name] for mark in marks]),
        pixel,
        _MARK_SIGMA_M,
        np.array([mark.time_s for mark in marks]),
    )


def board_marks(folder: Path, view: View, board: Board) -> Marked | None:
    """The board lies face up: x runs along its rows and y up its columns."""
    if board.marker_m is None and (board.columns + board.rows) % 2 == 0:
        raise SkytrailError(
            f"a {board} chessboard looks the same from two sides; use one such as 9x6, or ChArUco"
        )
    if (path := nearest(BOARDS, folder, folder)) is None or view.flight:
        return None
    content = np.fromfile(path, np.uint8)
    if (image := cv2.imdecode(content, cv2.IMREAD_GRAYSCALE) if content.size else None) is None:
        raise SkytrailError(f"{path} is not a picture")
    if image.shape[::-1] != view.size:
        size = "x".join(map(str, view.size))
        raise SkytrailError(
            f"{path} is not {size} like the camera's video; take a frame from the video itself"
        )
    if (corners := find_corners(np.asarray(image, np.uint8), board)) is None:
        raise SkytrailError(f"there is no {board} board in {path}; check --board, or remove the picture")
    return Marked(corners.points_m * (1, -1, -1), corners.pixels, 0.0, np.zeros(len(corners.ids)))


def marked_pose(marked: Marked, lens: Camera) -> tuple[Floats, Floats] | None:
    """The position and `enu_from_camera`, if there are enough marks, off one line, and they agree."""
    rays, middle_m = lens.rays(marked.pixel), marked.place_m.mean(axis=0)
    if len(rays) < _FEWEST_MARKS or rays[:, 0].min() < 0.1:
        return None
    spread = np.linalg.svd(marked.place_m - middle_m, compute_uv=False)
    if spread[1] <= 0.02 * spread[0] or np.ptp(marked.pixel, axis=0).max() < 10:
        return None
    flat, places_m = rays[:, 1:] / rays[:, :1], marked.place_m - middle_m
    is_found, turn, shift = cv2.solvePnP(places_m, flat, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
    if not is_found:
        return None
    opencv_from_enu = cv2.Rodrigues(turn)[0]
    position_m = middle_m - shift[:, 0] @ opencv_from_enu
    enu_from_camera = opencv_from_enu.T @ OPENCV_FROM_CAMERA
    seen = (marked.place_m - position_m) @ enu_from_camera
    miss_rad = np.linalg.norm(seen / np.linalg.norm(seen, axis=1, keepdims=True) - rays, axis=1)
    return (position_m, enu_from_camera) if miss_rad.max() < _MOST_MISS_RAD else None
