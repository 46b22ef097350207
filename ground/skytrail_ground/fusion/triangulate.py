"""Where rays meet, on plain arrays: for one athlete, for pose keypoints, or for several people at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skytrail.arrays import Floats, Indices, compiled
from skytrail.geometry.camera import Camera

GATE_SIGMAS = 4.0
"""A ray that misses a point by more than this is a sighting of something else."""

_PARALLEL = 1e-10

_Vector = tuple[float, float, float]
# A table of rays has a row for each: its origin, its unit direction, and its error in radians.
_ORIGIN, _DIRECTION, _SIGMA = 0, 3, 6


class Points(NamedTuple):
    position: Floats
    """(..., 3) in the origins' frame and unit. NaN where no two rays meet in front of their cameras."""
    covariance: Floats
    """(..., 3, 3)."""
    used: NDArray[np.bool_]
    """(cameras, ...): the rays that gave each point."""


class Meetings(NamedTuple):
    group: Indices
    position: Floats
    covariance: Floats
    point: Indices
    ray: Indices
    """Parallel to `point`: the rows of the rays that each point has."""


def triangulate(
    origins: ArrayLike, directions: ArrayLike, sigma_rad: ArrayLike = 1e-3, *, robust: bool = False
) -> Points:
    """The points that the rays miss by the least angles.

    `directions` is (cameras, ..., 3), NaN where a camera does not see a point. `origins` is that shape
    too, or (cameras, 3). `sigma_rad` is one number, one for each camera, or one for each ray.
    `robust` tries every pair of cameras, and leaves out rays that miss by more than `GATE_SIGMAS`.
    """
    ahead = np.asarray(directions, float)
    cameras, *shape, _ = ahead.shape
    starts, sigmas = np.asarray(origins, float), np.asarray(sigma_rad, float)
    table = np.empty((math.prod(shape), cameras, 7))
    by_camera = np.moveaxis(table.reshape(*shape, cameras, 7), -2, 0)
    each_camera = (cameras, *[1] * len(shape))
    by_camera[..., _ORIGIN:_DIRECTION] = starts.reshape(*each_camera, 3) if starts.ndim == 2 else starts
    by_camera[..., _DIRECTION:_SIGMA] = ahead
    by_camera[..., _SIGMA] = sigmas.reshape(each_camera) if sigmas.ndim == 1 else sigmas
    position, covariance, used = _one_each(table, robust)
    return Points(
        position.reshape(*shape, 3), covariance.reshape(*shape, 3, 3), used.T.reshape(cameras, *shape)
    )


def triangulate_pixels(
    lenses: Sequence[Camera],
    positions: ArrayLike,
    world_from_camera: ArrayLike,
    pixels: ArrayLike,
    sigma_px: float = 2.0,
    *,
    robust: bool = False,
) -> Points:
    """`triangulate` for (cameras, ..., 2) pixels of fixed cameras, whose axes are forward, right and down."""
    seen = np.asarray(pixels, float)
    directions = np.empty((*seen.shape[:-1], 3))
    for lens, turn, where, out in zip(lenses, np.asarray(world_from_camera), seen, directions, strict=True):
        flat = where.reshape(-1, 2)
        rays = lens.rays(flat) @ turn.T
        rays[np.isnan(flat[:, 0] + flat[:, 1])] = np.nan
        out[:] = rays.reshape(out.shape)
    return triangulate(positions, directions, [sigma_px / lens.fx for lens in lenses], robust=robust)


def meetings(
    group: Indices, camera: Indices, origins: Floats, directions: Floats, sigma_rad: Floats
) -> Meetings:
    """Every point at which rays of one group meet.

    The arguments have a row for each ray, in any order. A group is one moment, say, in which a camera may
    see several people. A point has one ray of a camera at most. A ray may be in several points, of which
    only one is real: one moment alone cannot always say which.
    """
    order = np.lexsort((camera, group))
    table = np.column_stack([origins, directions, sigma_rad]).astype(float)[order]
    starts = np.append(np.unique(group[order], return_index=True)[1], len(order))
    places, members = _all_meetings(table, camera[order].astype(np.int64), starts)
    point, ray = members[:, 0], order[members[:, 1]]
    first = ray[np.unique(point, return_index=True)[1]]
    return Meetings(group[first], places[:, :3], places[:, 3:].reshape(-1, 3, 3), point, ray)


@compiled
def _normalise(rays: Floats, i: int) -> bool:
    """Whether the ray is one."""
    length = math.sqrt(rays[i, 3] ** 2 + rays[i, 4] ** 2 + rays[i, 5] ** 2)
    for axis in range(_DIRECTION, _SIGMA):
        rays[i, axis] /= length
    return bool(
        0 < length < np.inf and rays[i, _SIGMA] > 0 and abs(rays[i, 0] + rays[i, 1] + rays[i, 2]) < np.inf
    )


@compiled
def _miss(rays: Floats, i: int, point: _Vector) -> float:
    """The square of the angle by which a ray misses, in sigmas. Infinite behind the camera."""
    x, y, z = point[0] - rays[i, 0], point[1] - rays[i, 1], point[2] - rays[i, 2]
    along = x * rays[i, 3] + y * rays[i, 4] + z * rays[i, 5]
    squared: float = (x * x + y * y + z * z - along * along) / (along * rays[i, _SIGMA]) ** 2
    return squared if along > 0 else np.inf


@compiled
def _solve(rays: Floats, used: NDArray[np.bool_], near: _Vector, covariance: Floats) -> _Vector:
    """Least squares on the distances from the rays, which become angles by the ranges to `near`, if known."""
    xx = xy = xz = yy = yz = zz = bx = by = bz = 0.0
    for i in range(len(rays)):
        if used[i]:
            x, y, z, u, v, w = rays[i, 0], rays[i, 1], rays[i, 2], rays[i, 3], rays[i, 4], rays[i, 5]
            range_squared = (near[0] - x) ** 2 + (near[1] - y) ** 2 + (near[2] - z) ** 2
            weight = 1 / (rays[i, _SIGMA] ** 2 * (range_squared if range_squared > 0 else 1.0))
            along = x * u + y * v + z * w
            xx, yy, zz = xx + weight * (1 - u * u), yy + weight * (1 - v * v), zz + weight * (1 - w * w)
            xy, xz, yz = xy - weight * u * v, xz - weight * u * w, yz - weight * v * w
            bx, by, bz = (
                bx + weight * (x - along * u),
                by + weight * (y - along * v),
                bz + weight * (z - along * w),
            )
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = xx * a + xy * b + xz * c
    scale = 1 / determinant if determinant > _PARALLEL * (xx + yy + zz) ** 3 else np.nan
    covariance[0, 0], covariance[1, 1], covariance[2, 2] = a * scale, d * scale, f * scale
    covariance[0, 1] = covariance[1, 0] = b * scale
    covariance[0, 2] = covariance[2, 0] = c * scale
    covariance[1, 2] = covariance[2, 1] = e * scale
    return (
        (a * bx + b * by + c * bz) * scale,
        (b * bx + d * by + e * bz) * scale,
        (c * bx + e * by + f * bz) * scale,
    )


@compiled
def _fit(rays: Floats, used: NDArray[np.bool_], covariance: Floats) -> _Vector:
    point = _solve(rays, used, _solve(rays, used, (np.nan, np.nan, np.nan), covariance), covariance)
    for i in range(len(rays)):
        if used[i] and _miss(rays, i, point) == np.inf:
            return np.nan, np.nan, np.nan
    return point


@compiled
def _between(rays: Floats, i: int, j: int) -> _Vector:
    """The point between two rays where they pass closest, nearer to the surer of them."""
    cosine = along_i = along_j = 0.0
    for axis in range(3):
        apart = rays[j, axis] - rays[i, axis]
        cosine += rays[i, 3 + axis] * rays[j, 3 + axis]
        along_i, along_j = along_i + apart * rays[i, 3 + axis], along_j + apart * rays[j, 3 + axis]
    s, t = (along_i - cosine * along_j) / (1 - cosine**2), (cosine * along_i - along_j) / (1 - cosine**2)
    j_share = s * rays[i, _SIGMA] / (s * rays[i, _SIGMA] + t * rays[j, _SIGMA])
    i_share = 1 - j_share
    return (
        i_share * (rays[i, 0] + s * rays[i, 3]) + j_share * (rays[j, 0] + t * rays[j, 3]),
        i_share * (rays[i, 1] + s * rays[i, 4]) + j_share * (rays[j, 1] + t * rays[j, 4]),
        i_share * (rays[i, 2] + s * rays[i, 5]) + j_share * (rays[j, 2] + t * rays[j, 5]),
    )


@compiled
def _support(
    rays: Floats, camera: Indices, free: NDArray[np.bool_], point: _Vector, used: NDArray[np.bool_]
) -> float:
    """Mark each camera's nearest ray within the gate. One more ray counts for more than a closer fit."""
    count, misses, last, last_miss = 0, 0.0, -1, 0.0
    for i in range(len(rays)):
        miss = _miss(rays, i, point) if free[i] else np.inf
        rival = last >= 0 and camera[last] == camera[i]
        used[i] = miss < (last_miss if rival else GATE_SIGMAS**2)
        if used[i]:
            if rival:
                used[last], count, misses = False, count - 1, misses - last_miss
            count, misses, last, last_miss = count + 1, misses + miss, i, miss
    return count - misses / (count * GATE_SIGMAS**2) if count > 1 else 0.0


@compiled
def _may_meet(rays: Floats, camera: Indices, free: NDArray[np.bool_], i: int, j: int) -> bool:
    if not (free[i] and free[j] and camera[i] != camera[j]):
        return False
    return _miss(rays, i, _between(rays, i, j)) < GATE_SIGMAS**2


@compiled
def _refined(
    rays: Floats,
    camera: Indices,
    free: NDArray[np.bool_],
    point: _Vector,
    used: NDArray[np.bool_],
    covariance: Floats,
) -> _Vector:
    """A pair's point is rough, so a good ray may come within the gate only after a fit."""
    for _ in range(2):
        _support(rays, camera, free, point, used)
        point = _fit(rays, used, covariance)
    return point


@compiled
def _consensus(
    rays: Floats, camera: Indices, free: NDArray[np.bool_], used: NDArray[np.bool_], covariance: Floats
) -> _Vector:
    best, most, all_but_one = (np.nan, np.nan, np.nan), 0.0, free.sum() - 1
    for i in range(len(rays)):
        for j in range(i):
            if most <= all_but_one and _may_meet(rays, camera, free, i, j):
                point = _between(rays, i, j)
                support = _support(rays, camera, free, point, used)
                if support > most:
                    best, most = point, support
    return _refined(rays, camera, free, best, used, covariance)


@compiled
def _one_each(table: Floats, robust: bool) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    count, cameras, _ = table.shape
    position, covariance = np.empty((count, 3)), np.empty((count, 3, 3))
    used, free, camera = np.empty((count, cameras), np.bool_), np.empty(cameras, np.bool_), np.arange(cameras)
    for at in range(count):
        rays = table[at]
        for i in range(cameras):
            used[at, i] = free[i] = _normalise(rays, i)
        if robust:
            point = _consensus(rays, camera, free, used[at], covariance[at])
        else:
            point = _fit(rays, free, covariance[at])
        position[at, 0], position[at, 1], position[at, 2] = point
        if math.isnan(point[0]):
            used[at], covariance[at] = False, np.nan
    return position, covariance, used


@compiled
def _all_meetings(table: Floats, camera: Indices, starts: Indices) -> tuple[Floats, Indices]:
    """Rows of a position and its covariance, and rows of a point and a ray that it has."""
    places, members = [0.0 for _ in range(0)], [0 for _ in range(0)]
    covariance = np.empty((3, 3))
    for group in range(len(starts) - 1):
        first, count = starts[group], starts[group + 1] - starts[group]
        rays, cameras = table[first : first + count], camera[first : first + count]
        free, used = np.empty(count, np.bool_), np.empty(count, np.bool_)
        have_met = np.zeros((count, count), np.bool_)
        for i in range(count):
            free[i] = _normalise(rays, i)
        for i in range(count):
            for j in range(i):
                if have_met[i, j] or not _may_meet(rays, cameras, free, i, j):
                    continue
                point = _refined(rays, cameras, free, _between(rays, i, j), used, covariance)
                if used[i] and used[j] and not math.isnan(point[0]):
                    for a in np.flatnonzero(used):
                        members.extend((len(places) // 12, first + a))
                        for b in range(count):
                            have_met[a, b] |= used[b]
                    places.extend(point)
                    places.extend(covariance.ravel())
    return np.array(places).reshape(-1, 12), np.array(members).reshape(-1, 2)
