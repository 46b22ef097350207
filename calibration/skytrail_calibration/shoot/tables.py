"""Observations from the tables of a camera's folder."""

from pathlib import Path

import numpy as np

from skytrail.table import read_table
from skytrail_calibration.shoot.model import NO_TRACK, Observations

_POINT_SIGMA_PX = 1.0


def read_points(path: Path) -> Observations:
    table = read_table(path, ["time_s", "x", "y"])
    time_s, pixel = table.columns["time_s"], table.numbers("x", "y")
    count = len(time_s)
    found = Observations(
        time_s, pixel, np.full(count, _POINT_SIGMA_PX), np.full((count, 2), np.nan), np.full(count, NO_TRACK)
    )
    found = found[np.isfinite(pixel).all(axis=1)]
    return found[np.argsort(found.time_s, kind="stable")]
