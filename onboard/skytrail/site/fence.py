"""The region that the vehicle may be in, seen from above: the corridor less the keep-out zones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skytrail.arrays import Floats
from skytrail.site.edges import least_margins, margins
from skytrail.site.shapes import as_paths, as_points


class Outline(NamedTuple):
    edges_m: Floats
    """(count, 4): north and east of each edge's start, then of its end."""
    area: bool
    buffer_m: float
    keep_out: bool


class Fence:
    """Points are (..., 2 or 3) in NED; their height plays no part. A point that is not finite gives NaN."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._edges = np.concatenate([np.empty((0, 4)), *(outline.edges_m for outline in outlines)])
        self._outlines = np.empty((len(outlines), 8))
        first = 0
        for row, (edges_m, area, buffer_m, keep_out) in zip(self._outlines, outlines, strict=True):
            corners = edges_m.reshape(-1, 2)
            centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
            radius_m = np.linalg.norm(corners - centre, axis=1).max()
            row[:] = first, first + len(edges_m), area, 1 if keep_out else -1, buffer_m, *centre, radius_m
            first += len(edges_m)

    def margin_m(self, points: ArrayLike) -> Floats:
        """The distance to the nearest boundary: positive in the allowed region, infinite with no zones."""
        rows, shape = as_points(points)
        return margins(self._edges, self._outlines, rows)[:, 0].reshape(shape)

    def inward(self, points: ArrayLike) -> Floats:
        """(..., 2): the unit vector along which the margin grows, or zero where there is none."""
        rows, shape = as_points(points)
        return margins(self._edges, self._outlines, rows)[:, 1:].reshape(*shape, 2)

    def least_margin_m(self, paths: ArrayLike) -> Floats:
        """The least margin along each path of (..., points, 2 or 3), between its points too.

        For a path that leaves the region it is at most zero, but need not be the worst.
        """
        lines, shape = as_paths(paths)
        return least_margins(self._edges, self._outlines, lines).reshape(shape)
