"""Pictures of a board through a known lens."""

import math
from functools import cache

import cv2
import numpy as np

from skytrail.geometry.camera import Camera
from skytrail_calibration.formats.entry import OPENCV_FROM_CAMERA
from skytrail_calibration.lens.board import Board

PINHOLE = Camera(640, 480, 520, 520, 327, 236, (-0.22, 0.06, 0.001, -0.0005, 0))
FISHEYE = Camera(640, 480, 215, 215, 316, 244, (0.02, -0.01, 0.002, 0), fisheye=True)
CHESS = Board(9, 6, 0.025)
CHARUCO = Board(7, 6, 0.03, 0.022)
_SQUARE_PX = 120


@cache
def sheet(board, dictionary=cv2.aruco.DICT_5X5_50, legacy=False):
    """With a white margin of one square. OpenCV draws the ChArUco board."""
    columns, rows = np.add(board.corners, 1).tolist()
    squares = (np.indices((rows, columns)).sum(axis=0) % 2 * 255).astype(np.uint8)
    image = squares.repeat(_SQUARE_PX, 0).repeat(_SQUARE_PX, 1)
    if board.marker_m:
        markers = cv2.aruco.getPredefinedDictionary(dictionary)
        drawn = cv2.aruco.CharucoBoard((columns, rows), board.square_m, board.marker_m, markers)
        drawn.setLegacyPattern(legacy)
        image = drawn.generateImage(image.shape[::-1])
    return cv2.GaussianBlur(np.pad(image, _SQUARE_PX, constant_values=255), (0, 0), 2)


@cache
def _rays(lens):
    return (
        lens.rays(np.indices((lens.width, lens.height)).T.reshape(-1, 2) + 0.5) @ OPENCV_FROM_CAMERA.T
    ).astype("f4")


def photograph(lens, board, turn, centre_m, **style):
    """The pose is of the board's centre, in OpenCV's axes."""
    rays, eye_m = _rays(lens) @ turn.astype("f4"), (-centre_m @ turn).astype("f4")
    reach_m = np.where(rays[:, 2:] > 1e-3, -eye_m[2] / rays[:, 2:], 1e3)
    printed = sheet(board, **style)
    places = (
        (eye_m[:2] + reach_m * rays[:, :2]) / board.square_m * _SQUARE_PX
        + np.divide(printed.shape[::-1], 2)
        - 0.5
    )
    places = places.clip(-9, 9999).reshape(lens.height, lens.width, 2).astype("f4")
    image = cv2.remap(printed, places, None, cv2.INTER_LINEAR, borderValue=150)
    return cv2.GaussianBlur(image // 4 * 3 + 30, (0, 0), 0.8)


def poses(lens, count, tilt_deg=35, spread=0.55):
    """Round the picture, leaning every way."""
    random = np.random.default_rng(1)
    for way_rad in np.arange(count) * math.tau / count + 0.3:
        aside = spread * np.array([math.cos(way_rad), math.sin(way_rad)]) * min(random.uniform(0.6, 1.4), 1)
        ray = OPENCV_FROM_CAMERA @ lens.rays([(aside + 1) * (lens.width / 2, lens.height / 2)])[0]
        facing = np.cross((0, 0, 1), ray) * lens.fisheye
        lean = math.radians(tilt_deg) * np.array([math.cos(3 * way_rad), math.sin(3 * way_rad), 0])
        turns = [
            cv2.Rodrigues(vector)[0] for vector in (facing, lean, np.array([0, 0, random.uniform(-0.3, 0.3)]))
        ]
        yield turns[0] @ turns[1] @ turns[2], ray * lens.fx / 1000 * random.uniform(1.05, 1.2)


def photographs(folder, lens=PINHOLE, board=CHESS, count=12, style=None, name="view", **movement):
    folder.mkdir(exist_ok=True)
    for at, pose in enumerate(poses(lens, count, **movement), start=1):
        image = photograph(lens, board, *pose, **(style or {}))
        (folder / f"{name}{at}.bmp").write_bytes(cv2.imencode(".bmp", image)[1])
    return folder
