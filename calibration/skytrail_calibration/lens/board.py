"""Calibration boards: chessboards, and ChArUco boards, which have a marker in each white square."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError

MAX_SIDE = 32


@dataclass(frozen=True)
class Board:
    columns: int
    rows: int
    """Both count inner corners on a chessboard and squares on a ChArUco board, as OpenCV does."""
    square_m: float
    marker_m: float | None = None
    """Given for a ChArUco board."""
    dictionary: str | None = None
    """The markers' family, such as 4X4_50. Without it, the pictures tell."""

    def __post_init__(self) -> None:
        if not 3 <= min(self.columns, self.rows) <= max(self.columns, self.rows) <= MAX_SIDE:
            raise SkytrailError(f"a board's sides are 3 to {MAX_SIDE}, not {self}")
        if not 1e-4 <= self.square_m <= 10:
            raise SkytrailError(f"a square measures 0.1 to 10000 mm, not {self.square_m * 1000:g}")
        if self.marker_m is not None and not 0.3 <= self.marker_m / self.square_m < 1:
            raise SkytrailError("a marker must be smaller than its square, and at least 0.3 of it")

    def __str__(self) -> str:
        return f"{self.columns}x{self.rows}"

    @classmethod
    def parse(
        cls, size: str, square_mm: float, marker_mm: float | None = None, dictionary: str | None = None
    ) -> "Board":
        """From the options --board, --square-mm, --marker-mm and --dictionary."""
        if not (match := re.fullmatch(r"\s*(\d{1,4})\s*[xX\u00d7*,]\s*(\d{1,4})\s*", size)):
            raise SkytrailError(f"--board takes COLUMNSxROWS, such as 9x6, not {size!r}")
        if dictionary and marker_mm is None:
            raise SkytrailError("--dictionary is for a ChArUco board, which also needs --marker-mm")
        marker_m = None if marker_mm is None else marker_mm / 1000
        name = dictionary and dictionary.upper().removeprefix("DICT_")
        return cls(int(match[1]), int(match[2]), square_mm / 1000, marker_m, name)

    @property
    def corners(self) -> tuple[int, int]:
        """Inner corners along a row, and down a column."""
        return (self.columns, self.rows) if self.marker_m is None else (self.columns - 1, self.rows - 1)

    @property
    def markers(self) -> int:
        return self.columns * self.rows // 2

    @cached_property
    def points_m(self) -> Floats:
        """n x 3, row by row from the first corner: x along a row, y down the rows, and z = 0."""
        across, down = self.corners
        y, x = np.divmod(np.arange(across * down), across)
        return np.asarray(np.column_stack([x, y, np.zeros_like(x)]) * float(self.square_m))
