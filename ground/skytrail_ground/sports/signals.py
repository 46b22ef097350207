"""What the analyses do to series of numbers."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import GAP_S


def blurred(values: Floats, sigma: float) -> Floats:
    """A Gaussian blur down the rows, `sigma` samples wide, that leaves a straight line as it is."""
    reach = math.ceil(4 * sigma)
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, sigma, axis=0)[reach:-reach])


def interpolated(at: Floats, known: Floats, rows: Floats) -> Floats:
    return np.stack([np.interp(at, known, column) for column in rows.T], axis=-1)


def lengths(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


def unit(vectors: Floats) -> Floats:
    """Zero stays zero."""
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def leftwards(directions: Floats) -> Floats:
    """Level unit vectors."""
    return unit(np.cross((0, 0, 1), directions))


def stretches(marked: NDArray[np.bool_], time_s: Floats | None = None, gap_s: float = GAP_S) -> list[slice]:
    """Each unbroken row of marked samples. With their times, a gap breaks one too."""
    rows = np.flatnonzero(marked)
    breaks = np.diff(rows) > 1
    if time_s is not None:
        breaks |= np.diff(time_s[rows]) > gap_s
    cuts = [0, *(np.flatnonzero(breaks) + 1), len(rows)]
    return [slice(int(rows[first]), int(rows[end - 1]) + 1) for first, end in pairwise(cuts) if end > first]


def swings(values: Floats, least: float) -> list[tuple[int, int]]:
    """The first and last index of each rise and fall of at least `least`. Smaller ones break none."""
    levels, ends, low, high, is_rising = values.tolist(), [], 0, 0, None
    for index, level in enumerate(levels):
        low, high = index if level < levels[low] else low, index if level > levels[high] else high
        if is_rising is not True and level - levels[low] >= least:
            ends.append(low)
            is_rising, high = True, index
        elif is_rising is not False and levels[high] - level >= least:
            ends.append(high)
            is_rising, low = False, index
    return list(pairwise([*ends, high if is_rising else low]))
