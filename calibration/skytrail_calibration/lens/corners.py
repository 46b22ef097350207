"""Finding a board's corners in a picture."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail_calibration.lens.board import Board


class Corners(NamedTuple):
    ids: NDArray[np.intp]
    """Rows of `Board.points_m`."""
    pixels: Floats
    """n x 2, with 0 at the picture's corner, as `Camera` has them."""
    points_m: Floats
    """n x 3, on the board."""


def find_corners(image: Image, board: Board) -> Corners | None:
    """The picture may be grey."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    found, pixels = cv2.findChessboardCorners(grey, board.corners)
    if not found:
        return None
    pixels = cv2.cornerSubPix(grey, pixels, (5, 5), (-1, -1), (3, 30, 1e-3)).reshape(-1, 2)
    return Corners(np.arange(len(pixels)), pixels.astype(float) + 0.5, board.points_m)
