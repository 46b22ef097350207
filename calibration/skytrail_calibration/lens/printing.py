"""A board as a PDF at true scale, on the smallest sheet that holds it."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from skytrail.errors import SkytrailError
from skytrail_calibration.lens.board import Board
from skytrail_calibration.lens.markers import FAMILIES, dictionary, white_squares

_SHEETS_MM = {"A4": (297, 210), "A3": (420, 297), "A2": (594, 420), "A1": (841, 594), "A0": (1189, 841)}
_MARGIN_MM = 15
_MM_PER_INCH = 25.4


def write_board(board: Board, path: Path) -> str:
    """Gives the sheet's name."""
    size_mm = np.add(board.corners, 1) * board.square_m * 1000
    name, sheet_mm = _sheet(size_mm[0], size_mm[1])
    figure = Figure(figsize=(sheet_mm[0] / _MM_PER_INCH, sheet_mm[1] / _MM_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, sheet_mm[0]), ylim=(sheet_mm[1], 0))
    axes.set_axis_off()
    # One path, so that no viewer leaves hairlines between the cells of a marker.
    cell, corner_mm = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]), (sheet_mm - size_mm) / 2
    cells = [corner_mm + (cell * side + (x, y)) * board.square_m * 1000 for x, y, side in _black(board)]
    outline = Outline.make_compound_path(*(Outline(corners, closed=True) for corners in cells))
    axes.add_patch(PathPatch(outline, facecolor="black", linewidth=0))
    foot_mm = sheet_mm[1] - 7
    axes.plot([10, 110], [foot_mm] * 2, color="grey", linewidth=0.6, marker="|")
    axes.text(10, foot_mm - 1.2, "  100 mm if printed at actual size", size=6, color="grey")
    axes.text(114, foot_mm, options_of(board), size=6, color="grey")
    # Matplotlib's PDF writer would hide a full disk behind an error of its own.
    figure.savefig(content := BytesIO(), format="pdf", metadata={"CreationDate": None})
    path.write_bytes(content.getvalue())
    return name


def options_of(board: Board) -> str:
    markers = f" --marker-mm {board.marker_m * 1000:g}" if board.marker_m else ""
    return f"--board {board} --square-mm {board.square_m * 1000:g}{markers}"


def _sheet(width_mm: float, height_mm: float) -> tuple[str, tuple[int, int]]:
    for name, sides_mm in _SHEETS_MM.items():
        across_mm, down_mm = sides_mm if width_mm >= height_mm else sides_mm[::-1]
        if min(across_mm - width_mm, down_mm - height_mm) >= 2 * _MARGIN_MM - 1e-6:
            return name, (across_mm, down_mm)
    raise SkytrailError(f"the board is {width_mm:g} x {height_mm:g} mm, which does not fit on an A0 sheet")


def _black(board: Board) -> Iterator[tuple[float, float, float]]:
    """The left, top and side of everything black, in squares."""
    yield from ((x, y, 1.0) for x, y in np.ndindex(*np.add(board.corners, 1)) if (x + y) % 2 == 0)
    if board.marker_m:
        markers, share = (
            dictionary(board.dictionary or FAMILIES[0], board.markers),
            board.marker_m / board.square_m,
        )
        bits = markers.markerSize + 2
        for id_, (x, y) in enumerate(white_squares(board) + (1 - share) / 2):
            for row, column in np.argwhere(cv2.aruco.generateImageMarker(markers, id_, bits) == 0):
                yield x + column * share / bits, y + row * share / bits, share / bits
