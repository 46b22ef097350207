"""Comparing rows of costs, where lower is better in every column."""

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats


def times_dominated(costs: Floats) -> NDArray[np.int_]:
    """For each row, how many others are as good in every column and better in one. The front has 0."""
    no_worse = (costs[:, None] >= costs).all(axis=2)
    return np.asarray((no_worse & ~no_worse.T).sum(axis=1))


def normalised(costs: Floats, among: Floats) -> Floats:
    """0 for the best of `among`, and 1 for the worst."""
    span = np.ptp(among, axis=0)
    return np.asarray((costs - among.min(axis=0)) / np.where(span > 0, span, 1))


def chebyshev(costs: Floats, weights: Floats) -> Floats:
    """One number for each row: mostly its worst weighted cost, which also reaches dents in a front."""
    weighted = costs * weights
    return np.asarray(weighted.max(axis=1) + 0.05 * weighted.sum(axis=1))
