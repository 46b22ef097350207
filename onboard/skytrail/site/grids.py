"""Carrying values from one grid to another. Places are (2, ...): row and column, whole at the nodes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats

_PROBES = np.linspace(0, 1, 7)
"""A cubic goes through every other one, and is checked at the rest."""
_TOLERANCE = 1e-4
"""Of a cell."""


def places_of(exact: Callable[[Floats], Floats], first: NDArray[np.int_], end: NDArray[np.int_]) -> Floats:
    """Where each node of a tile lies in another grid. `exact` takes and gives pairs, as (..., 2).

    A projection is slow, and smooth, so it is interpolated; except at a seam or the edge of its domain.
    """
    probes = np.stack(np.meshgrid(_PROBES, _PROBES, indexing="ij"), axis=-1) * (end - first) + first
    known = np.moveaxis(exact(probes.astype(float)), -1, 0)

    def cubic(rows: Floats, columns: Floats) -> Floats:
        return _weights(rows) @ known[:, ::2, ::2] @ _weights(columns).T

    if np.isfinite(known).all() and abs(cubic(_PROBES, _PROBES) - known).max() < _TOLERANCE:
        return cubic(*(np.arange(count) / count for count in end - first))
    nodes = np.mgrid[first[0] : end[0], first[1] : end[1]].astype(float)
    return np.moveaxis(exact(np.moveaxis(nodes, 0, -1)), -1, 0)


def _weights(shares: Floats) -> Floats:
    return np.vander(shares, 4) @ np.linalg.inv(np.vander(_PROBES[::2]))


def bilinear(values: Floats, places: Floats) -> Floats:
    """NaN outside the grid, and wherever one of the four nodes around is."""
    (height, width), flat = values.shape, values.reshape(-1)
    inside = (places[0] >= 0) & (places[0] <= height - 1) & (places[1] >= 0) & (places[1] <= width - 1)
    rows, columns = places if inside.all() else np.where(inside, places, 0)
    row, column = np.minimum(rows.astype(int), height - 2), np.minimum(columns.astype(int), width - 2)
    at, down, across = row * width + column, (rows - row).astype("f4"), (columns - column).astype("f4")
    upper, lower = flat.take(at), flat[width:].take(at)
    upper += (flat[1:].take(at) - upper) * across
    lower += (flat[width + 1 :].take(at) - lower) * across
    upper += (lower - upper) * down
    upper[~inside] = np.nan
    return np.asarray(upper)
