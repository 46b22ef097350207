"""Distances between points, paths and straight edges, seen from above.

An edge is a row: north and east of its start, then of its end.
"""

import math

import numpy as np

from skytrail.arrays import Floats, compiled

# The columns of a fence's table of outlines.
_FIRST, _END, _AREA, _SIGN, _BUFFER, _NORTH, _EAST, _RADIUS = range(8)


@compiled
def _from_edge(north: float, east: float, n0: float, e0: float, n1: float, e1: float) -> tuple[float, float]:
    """The vector to a point from the nearest point of an edge."""
    along_n, along_e = n1 - n0, e1 - e0
    share = ((north - n0) * along_n + (east - e0) * along_e) / max(along_n**2 + along_e**2, 1e-18)
    share = min(max(share, 0.0), 1.0)
    return north - n0 - share * along_n, east - e0 - share * along_e


@compiled
def _left(north: float, east: float, n0: float, e0: float, n1: float, e1: float) -> float:
    """Its sign is the side of an edge that a point is on."""
    return (n1 - n0) * (east - e0) - (e1 - e0) * (north - n0)


@compiled
def _cross(n0: float, e0: float, n1: float, e1: float, edge: Floats) -> bool:
    n2, e2, n3, e3 = edge[0], edge[1], edge[2], edge[3]
    return (
        _left(n2, e2, n0, e0, n1, e1) * _left(n3, e3, n0, e0, n1, e1) < -1e-12
        and _left(n0, e0, n2, e2, n3, e3) * _left(n1, e1, n2, e2, n3, e3) < -1e-12
    )


@compiled
def _passing(a: Floats, b: Floats, edge: Floats) -> float:
    """How near the leg from `a` to `b` comes to either end of an edge, or zero if it crosses it."""
    n0, e0 = _from_edge(edge[0], edge[1], a[0], a[1], b[0], b[1])
    n1, e1 = _from_edge(edge[2], edge[3], a[0], a[1], b[0], b[1])
    return 0.0 if _cross(a[0], a[1], b[0], b[1], edge) else math.sqrt(min(n0**2 + e0**2, n1**2 + e1**2))


@compiled
def distances_m(paths: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """How far each path stays clear of every edge, and how far its end does. Negative is within one's reach.

    That reach is a fifth column.
    """
    least, at_end = np.full(len(paths), np.inf), np.full(len(paths), np.inf)
    for index in range(len(paths)):
        path = paths[index]
        for edge in edges:
            nearest = distance = np.inf
            for point in range(len(path)):
                north, east = _from_edge(path[point, 0], path[point, 1], edge[0], edge[1], edge[2], edge[3])
                distance = math.sqrt(north**2 + east**2)
                passing = _passing(path[max(point - 1, 0)], path[point], edge)
                nearest = np.minimum(nearest, np.minimum(distance, passing))  # Unlike min, this keeps a NaN.
            least[index] = np.minimum(least[index], nearest - edge[4])
            at_end[index] = np.minimum(at_end[index], distance - edge[4])
    return least, at_end


@compiled
def crosses_itself(edges_m: Floats) -> bool:
    for later in range(len(edges_m)):
        n0, e0, n1, e1 = edges_m[later, 0], edges_m[later, 1], edges_m[later, 2], edges_m[later, 3]
        for earlier in range(later):
            if _cross(n0, e0, n1, e1, edges_m[earlier]):
                return True
    return False


@compiled
def _margin(edges: Floats, outlines: Floats, north: float, east: float) -> tuple[float, float, float]:
    if not abs(north) + abs(east) < 1e12:
        return np.nan, np.nan, np.nan
    least, inward_n, inward_e = np.inf, 0.0, 0.0
    for index in range(len(outlines)):
        outline = outlines[index]
        to_centre = math.sqrt((north - outline[_NORTH]) ** 2 + (east - outline[_EAST]) ** 2)
        if outline[_SIGN] > 0 and to_centre - outline[_RADIUS] - outline[_BUFFER] >= least:
            continue
        squared, away_n, away_e, inside = np.inf, 0.0, 0.0, False
        for edge in range(int(outline[_FIRST]), int(outline[_END])):
            n0, e0, n1, e1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
            n, e = _from_edge(north, east, n0, e0, n1, e1)
            if n * n + e * e < squared:
                squared, away_n, away_e = n * n + e * e, n, e
            if (n0 > north) != (n1 > north) and (_left(north, east, n0, e0, n1, e1) > 0) == (n1 > n0):
                inside = not inside
        distance = math.sqrt(squared)
        side = -1.0 if inside and outline[_AREA] else 1.0
        margin = outline[_SIGN] * (side * distance - outline[_BUFFER])
        if margin < least:
            scale = outline[_SIGN] * side / max(distance, 1e-12)
            least, inward_n, inward_e = margin, away_n * scale, away_e * scale
    return least, inward_n, inward_e


@compiled
def margins(edges: Floats, outlines: Floats, points: Floats) -> Floats:
    found = np.empty((len(points), 3))
    for at in range(len(points)):
        found[at, 0], found[at, 1], found[at, 2] = _margin(edges, outlines, points[at, 0], points[at, 1])
    return found


@compiled
def _between_ends(edges: Floats, outlines: Floats, a: Floats, b: Floats) -> float:
    """The least margin where a leg passes a corner or crosses an edge. Its ends are judged apart."""
    least = np.inf
    for index in range(len(outlines)):
        outline = outlines[index]
        if outline[_SIGN] < 0 and not outline[_AREA]:
            continue  # A circle to stay within holds every leg whose ends it holds.
        for edge in range(int(outline[_FIRST]), int(outline[_END])):
            least = min(least, _passing(a, b, edges[edge]) - outline[_BUFFER])
    return least


@compiled
def least_margins(edges: Floats, outlines: Floats, paths: Floats) -> Floats:
    found = np.empty(len(paths))
    for index in range(len(paths)):
        path = paths[index]
        at_points = margins(edges, outlines, path)[:, 0]
        least = np.nan if np.isnan(at_points).any() else at_points.min()
        for leg in range(len(path) - 1):
            length = math.hypot(path[leg + 1, 0] - path[leg, 0], path[leg + 1, 1] - path[leg, 1])
            # The margin changes by at most a metre in a metre, which clears most legs unseen.
            if (at_points[leg] + at_points[leg + 1] - length) / 2 < least:
                least = min(least, _between_ends(edges, outlines, path[leg], path[leg + 1]))
        found[index] = least
    return found
