"""The markers of a ChArUco board, and where they put its corners."""

from functools import cache

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.errors import SkytrailError
from skytrail_calibration.lens.board import Board

FAMILIES = ("4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "APRILTAG_36H11")
"""OpenCV's smaller dictionaries, such as 4X4_50, are the first markers of these."""

_ROUND = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
"""A marker's corners, in OpenCV's order."""
_AGREE = 0.2
"""Of a square: how far apart the two markers that touch a corner may put it."""


@cache
def dictionary(name: str, count: int) -> "cv2.aruco.Dictionary":
    """Only the first `count` markers, which are quicker to search and harder to mistake."""
    if not hasattr(cv2.aruco, f"DICT_{name}"):
        raise SkytrailError(
            f"OpenCV has no dictionary {name!r}; it has 4X4_50, 5X5_100, 6X6_250 and the like"
        )
    whole = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))
    if count > len(whole.bytesList):
        raise SkytrailError(f"the board needs {count} markers, and {name} has {len(whole.bytesList)}")
    return cv2.aruco.Dictionary(whole.bytesList[:count].copy(), whole.markerSize, whole.maxCorrectionBits)


def white_squares(board: Board, *, first_is_white: bool = False) -> Floats:
    """The column and row of each marker. Before 4.6, OpenCV began an even number of rows with white."""
    squares = np.indices((board.rows, board.columns)).reshape(2, -1).T[:, ::-1]
    return np.asarray(squares[squares.sum(axis=1) % 2 != first_is_white])


def find_markers(grey: Image, family: str, count: int, *, thorough: bool) -> dict[int, Floats]:
    """Each marker's corners, by its id."""
    settings = cv2.aruco.DetectorParameters()
    if not thorough:
        settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 13
    quads, ids, _ = cv2.aruco.ArucoDetector(dictionary(family, count), settings).detectMarkers(grey)
    return (
        {}
        if ids is None
        else dict(zip(map(int, ids.ravel()), np.array(quads, float).reshape(-1, 4, 2), strict=True))
    )


def corners_between(markers: dict[int, Floats], board: Board) -> Floats:
    """Each inner corner, roughly, or NaN where the two markers that touch it are missing or disagree."""
    guesses = [
        _corners(markers, board, white_squares(board, first_is_white=first)) for first in (False, True)
    ]
    return min(guesses, key=lambda corners: np.isnan(corners).sum())


def _corners(markers: dict[int, Floats], board: Board, squares: Floats) -> Floats:
    assert board.marker_m
    ids = [id_ for id_ in markers if id_ < len(squares)]
    quads = np.array([markers[id_] for id_ in ids]).reshape(-1, 4, 2)
    # Where the diagonals cross is the centre, whatever the perspective.
    ends = np.concatenate([quads, np.ones((len(quads), 4, 1))], axis=2)
    crossing = np.cross(np.cross(ends[:, 0], ends[:, 2]), np.cross(ends[:, 1], ends[:, 3]))
    centres = (crossing[:, :2] / crossing[:, 2:])[:, None]
    grown = centres + (quads - centres) * board.square_m / board.marker_m
    lattice = np.full((2, board.rows + 1, board.columns + 1, 3), np.nan)
    column, row = (squares[ids, None] + _ROUND).astype(int).transpose(2, 0, 1)
    sides = np.linalg.norm(grown - np.roll(grown, 1, axis=1), axis=2, keepdims=True)
    lattice[_ROUND[:, 1], row, column] = np.concatenate([grown, sides], axis=2)
    below, above = lattice[:, 1:-1, 1:-1].reshape(2, -1, 3)
    agree = np.linalg.norm((above - below)[:, :2], axis=1) < _AGREE * (above + below)[:, 2] / 2
    return np.where(agree[:, None], (above + below)[:, :2] / 2, np.nan)
