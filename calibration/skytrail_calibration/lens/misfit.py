"""Why a board is not found: what board the pictures show instead."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail_calibration.lens.board import MAX_SIDE, Board
from skytrail_calibration.lens.corners import find_corners, shrunk
from skytrail_calibration.lens.markers import FAMILIES, corners_between, find_markers

_FEWEST_MARKERS = 8
_SIDE_PX = 1400


def why_not_found(misses: Sequence[Image], board: Board) -> str | None:
    """None if nothing says that the options are wrong."""
    pictures = [shrunk(grey, _SIDE_PX)[0] for grey in misses]
    found = [
        (family, find_markers(picture, family, MAX_SIDE**2 // 2, thorough=False), picture)
        for picture, family in product(pictures, FAMILIES)
    ]
    family, markers, picture = max(found, key=lambda each: len(each[1]))
    if len(markers) < _FEWEST_MARKERS:
        return _other_chessboard(pictures, board)
    return _other_markers(picture, board, family, markers)


def _other_markers(grey: Image, board: Board, family: str, markers: dict[int, Floats]) -> str | None:
    if board.marker_m is None:
        return "the pictures show a ChArUco board; add --marker-mm, and count squares in --board"
    if board.dictionary and not find_markers(grey, board.dictionary, board.markers, thorough=False):
        return f"the markers are not {board.dictionary} but {family}; leave out --dictionary"

    def agreeing(columns: int) -> int:
        return int(
            np.isfinite(corners_between(markers, replace(board, columns=columns, rows=MAX_SIDE))).sum()
        )

    columns = max(range(3, MAX_SIDE + 1), key=agreeing)
    if agreeing(columns) < _FEWEST_MARKERS * 2:
        return f"{len(markers)} markers were found, but they make no board; check --square-mm and --marker-mm"
    if columns == board.columns:
        return None
    rows = -(-(2 * max(markers) + 1) // columns)
    return f"the markers make a board of {columns}x{rows} squares, not {board}; --board counts squares here"


def _other_chessboard(pictures: Sequence[Image], board: Board) -> str | None:
    if not (found := [(seen, grey) for grey in pictures if (seen := _any_chessboard(grey, board))]):
        return None
    seen, grey = max(found, key=lambda pair: len(pair[0].points_m))
    if board.marker_m:
        return f"the pictures show a plain chessboard; pass --board {seen}, and leave out --marker-mm"
    # Fewer corners than were asked for may only be a board that is partly out of the picture.
    ours, theirs = sorted(board.corners), sorted(seen.corners)
    if ours == theirs or (np.greater_equal(ours, theirs).all() and not _is_whole(grey, seen)):
        return None
    return f"the board has {seen} inner corners, not {board}; --board counts corners, not squares"


def _any_chessboard(grey: Image, board: Board) -> Board | None:
    is_found, _, marks = cv2.findChessboardCornersSBWithMeta(grey, (3, 3), cv2.CALIB_CB_LARGER)
    if not is_found or max(marks.shape) > MAX_SIDE:
        return None
    columns, rows = sorted(marks.shape, reverse=board.columns >= board.rows)
    # That search sometimes counts a row of the margin.
    return seen if find_corners(grey, seen := Board(columns, rows, board.square_m)) else None


def _is_whole(grey: Image, board: Board) -> bool:
    """Whether the picture has room for two more rows of squares all round."""
    corners = find_corners(grey, board)
    assert corners
    flat, sides = corners.points_m[:, :2] / board.square_m, board.corners
    around = np.array([list(product((-2.0, sides[0] + 1.0), (-2.0, sides[1] + 1.0)))])
    outline = cv2.perspectiveTransform(around, cv2.findHomography(flat, corners.pixels)[0])
    return bool(((outline > 0) & (outline < grey.shape[::-1])).all())
