"""Finding a board's corners: roughly in a shrunken picture, and then exactly in the whole one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail_calibration.lens.board import Board
from skytrail_calibration.lens.markers import FAMILIES, corners_between, find_markers
from skytrail_calibration.lens.saddle import lattice_px, refined

_QUICK_SIDE_PX = 720
_IN_UNEVEN_LIGHT = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE
_MOST_BEND = 0.2
_FEWEST_CORNERS = 8
_SMALLEST_SIDE_PX = 32
_WINDOW = 0.3
"""Of a square. A wider window takes in other edges, and a narrower one more noise."""


class Corners(NamedTuple):
    ids: NDArray[np.intp]
    """Rows of `Board.points_m`. A chessboard whose sides are both odd or both even may be half a turn out."""
    pixels: Floats
    """n x 2, with 0 at the picture's corner, as `Camera` has them."""
    points_m: Floats
    """n x 3, on the board."""


def find_corners(image: Image, board: Board, *, thorough: bool = True) -> Corners | None:
    """The picture may be grey. For many pictures of a ChArUco board, call `with_family` first."""
    grey = image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
    if min(grey.shape) < _SMALLEST_SIDE_PX:
        return None
    if board.marker_m is None:
        rough, window = _chessboard(grey, board, thorough), _WINDOW
    else:
        # The window must stay in the white margin round the markers.
        rough, window = (
            _charuco(grey, with_family(grey, board), thorough),
            (1 - board.marker_m / board.square_m) / 2,
        )
    if rough is None:
        return None
    pixels = refined(grey, rough, lattice_px(rough.reshape(*board.corners[::-1], 2)), window)
    ids = np.flatnonzero(np.isfinite(pixels[:, 0]))
    return Corners(ids, pixels[ids], board.points_m[ids]) if _fixes_a_pose(board.points_m[ids]) else None


def with_family(grey: Image, board: Board) -> Board:
    """The board with its markers' dictionary filled in, if that was unknown and this picture tells."""
    if board.marker_m is None or board.dictionary:
        return board
    guesses = (replace(board, dictionary=family) for family in FAMILIES)
    return next((guess for guess in guesses if _charuco(grey, guess, thorough=True) is not None), board)


def shrunk(grey: Image, side_px: int) -> tuple[Image, int]:
    """Halved until it is no larger, which is several times quicker than any other factor."""
    factor = 1
    while max(grey.shape) > side_px:
        even = grey[: grey.shape[0] // 2 * 2, : grey.shape[1] // 2 * 2]
        grey = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
        factor *= 2
    return grey, factor


def _chessboard(grey: Image, board: Board, thorough: bool) -> Floats | None:
    for picture, factor, flags in _attempts(grey, thorough):
        is_found, found = cv2.findChessboardCorners(picture, board.corners, flags=flags)
        if is_found:
            grid = (found.reshape(*board.corners[::-1], 2).astype(float) + 0.5) * factor
            if _is_regular(grid) and _is_regular(grid.swapaxes(0, 1)):
                return _from_the_dark_end(grey, grid).reshape(-1, 2)
    return None


def _attempts(grey: Image, thorough: bool) -> Iterator[tuple[Image, int, int]]:
    """The cheapest first."""
    large, to_large = shrunk(grey, 4 * _QUICK_SIDE_PX)
    middle, to_middle = shrunk(large, 2 * _QUICK_SIDE_PX)
    small, to_small = shrunk(middle, _QUICK_SIDE_PX)
    if to_small > 1:
        yield small, to_large * to_middle * to_small, 0
    yield middle, to_large * to_middle, 0
    yield small, to_large * to_middle * to_small, _IN_UNEVEN_LIGHT
    if thorough and to_small > 1:
        yield large, to_large, _IN_UNEVEN_LIGHT


def _is_regular(lines: Floats) -> bool:
    """OpenCV now and then puts a corner in the middle of a square, or on something beside the board."""
    steps = np.diff(lines, axis=1)
    bends, spans = (np.linalg.norm(steps[:, 1:] + sign * steps[:, :-1], axis=2) for sign in (-1, 1))
    return bool((bends < _MOST_BEND * spans).all())


def _from_the_dark_end(grey: Image, grid: Floats) -> Floats:
    """The order that every camera agrees on: seen from the front, and starting beside a black square."""
    (across_x, across_y), (down_x, down_y) = grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]
    if across_x * down_y < across_y * down_x:
        grid = grid[::-1]
    x, y = ((grid[:-1, :-1] + grid[1:, 1:]) / 2).astype(int).transpose(2, 0, 1)
    shades, is_odd = grey[y, x], np.indices(x.shape).sum(axis=0) % 2 == 1
    return grid[::-1, ::-1] if shades[~is_odd].mean() > shades[is_odd].mean() else grid


def _charuco(grey: Image, board: Board, thorough: bool) -> Floats | None:
    if board.dictionary is None:
        return None
    for is_second, side_px in enumerate([3 * _QUICK_SIDE_PX, 6 * _QUICK_SIDE_PX][: 1 + thorough]):
        picture, factor = shrunk(grey, side_px)
        markers = find_markers(picture, board.dictionary, board.markers, thorough=bool(is_second))
        rough = (corners_between(markers, board) + 0.5) * factor
        if (is_seen := np.isfinite(rough[:, 0])).mean() > 1 / 3:
            break
    return rough if _fixes_a_pose(board.points_m[is_seen]) else None


def _fixes_a_pose(points_m: Floats) -> bool:
    """A line of corners does not, nor a line and one more."""
    lines = (np.unique(points_m[:, axis], return_counts=True)[1] for axis in (0, 1))
    return len(points_m) >= _FEWEST_CORNERS and all((counts >= 2).sum() >= 2 for counts in lines)
