"""Places things on the snow from rays: by where the rays meet, and by the slope under the athlete's line."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from skytrail.arrays import Floats
from skytrail.site.ground import Ground
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.sports.motion import distances_m, slope_normals
from skytrail_ground.sports.results import Frame
from skytrail_ground.sports.signals import lengths, unit

WORST_POLE_M = 1.5
"""A pole that is less sure than this, as from one ray that grazes the snow, is worse than none."""

_BODY_M, _BODY_SIGMA_M = 0.72, 0.12
"""The middle of a skier above the snow."""
_TILT_SIGMA = 0.06
_BESIDE_M, _FARTHEST_M = 15.0, 250.0
_PICK_PX, _FIXED_RAD, _MOVING_RAD = 2.0, math.radians(0.1), math.radians(0.3)
_INDEPENDENT = 3
"""A camera's rays share its errors, so however many it gives, they count as this many."""
_SAME_SIGMAS, _SAME_M = 3.5, 0.3


class Ray(NamedTuple):
    camera: str
    origin_m: Floats
    direction: Floats
    sigma_rad: float


def ray_through(footage: Footage, rig_s: float, pixel: Sequence[float], frame: Frame) -> Ray | None:
    """None where the camera's pose is unknown, or its lens has no such pixel."""
    if (pose := footage.pose(rig_s)) is None:
        return None
    direction = unit(frame.from_rig @ pose[1] @ footage.lens.rays(np.array([pixel], float))[0])
    pick_rad = _PICK_PX * footage.lens.fov_rad / footage.lens.width
    sigma_rad = math.hypot(pick_rad, _MOVING_RAD if footage.is_moving else _FIXED_RAD)
    return (
        Ray(footage.camera, frame.from_rig @ pose[0], direction, sigma_rad)
        if np.isfinite(direction).all()
        else None
    )


class Slope:
    """The snow near the lines. They tell its height, which a map of the summer ground cannot."""

    def __init__(self, lines: Sequence[Trajectory], terrain: Ground | None) -> None:
        rows = []
        for line in lines:
            each_metre = np.unique(np.floor(distances_m(line)), return_index=True)[1]
            rows.append(
                np.hstack([line.position_enu_m, slope_normals(line), line.sigma_enu_m[:, 2:]])[each_metre]
            )
        places_m, normals, sigma_m = np.hsplit(np.concatenate(rows), [3, 6])
        if terrain is not None:
            mapped = unit(
                np.column_stack([-terrain.slope(places_m[:, 1::-1])[:, ::-1], np.ones(len(places_m))])
            )
            normals = np.where(np.isfinite(mapped), mapped, normals)
        self.points_m, self._normals, self._sigma_m = places_m - _BODY_M * normals, normals, sigma_m[:, 0]
        self._tree = KDTree(self.points_m)

    def near(self, point_m: Floats) -> tuple[Floats, Floats, float]:
        """A point of the plane that the snow makes there, its normal, and how far off that may be."""
        apart_m, row = self._tree.query(point_m)
        sigma_m = math.hypot(_BODY_SIGMA_M, self._sigma_m[row], _TILT_SIGMA * apart_m)
        return self.points_m[row], self._normals[row], sigma_m

    def drop(self, ray: Ray, height_m: float) -> Floats | None:
        """Where a ray first comes down to this height above the snow beside the lines, or nearly does."""
        points_m = ray.origin_m + np.outer(np.arange(1, _FARTHEST_M, 0.5), ray.direction)
        apart_m, rows = self._tree.query(points_m, distance_upper_bound=_BESIDE_M)
        points_m, rows = points_m[np.isfinite(apart_m)], rows[np.isfinite(apart_m)]
        above_m = ((points_m - self.points_m[rows]) * self._normals[rows]).sum(axis=1) - height_m
        if not len(rows) or np.abs(above_m).min() > 0.5:
            return None
        return np.asarray(
            points_m[np.argmax(above_m < 0) if above_m[0] > 0 > above_m.min() else np.abs(above_m).argmin()]
        )


@dataclass(frozen=True, eq=False)
class Fix:
    rays: list[Ray]
    position_m: Floats
    covariance_m2: Floats

    @property
    def sigma_m(self) -> float:
        """In the direction in which it is least sure."""
        return math.sqrt(np.linalg.eigvalsh(self.covariance_m2)[-1])


def shared_sigmas_rad(rays: Sequence[Ray]) -> Floats:
    counts = Counter(ray.camera for ray in rays)
    return np.array([ray.sigma_rad * math.sqrt(max(counts[ray.camera] / _INDEPENDENT, 1)) for ray in rays])


def fix(rays: list[Ray], near_m: Floats, slope: Slope, height_m: float) -> Fix:
    """The point that best suits the rays and its height above the slope."""
    origins_m, directions = (
        np.array([ray.origin_m for ray in rays]),
        np.array([ray.direction for ray in rays]),
    )
    sigma_rad = shared_sigmas_rad(rays)
    across = np.eye(3) - directions[:, :, None] * directions[:, None, :]
    for _ in range(3):
        weighted = across / np.maximum(sigma_rad * lengths(near_m - origins_m), 1e-3)[:, None, None] ** 2
        # The last place holds a ray that only grazes the slope.
        information = weighted.sum(axis=0) + np.eye(3) / _BESIDE_M**2
        pull = np.einsum("nij,nj->i", weighted, origins_m) + near_m / _BESIDE_M**2
        snow_m, normal, sigma_m = slope.near(near_m)
        information = information + np.outer(normal, normal) / sigma_m**2
        pull = pull + normal * (normal @ snow_m + height_m) / sigma_m**2
        near_m = np.linalg.solve(information, pull)
    return Fix(rays, near_m, np.linalg.inv(information))


def clustered(rays: Sequence[Ray], slope: Slope, height_m: float) -> list[Fix]:
    """For rays at any number of things. The steepest rays start the clusters, and grazing ones join them."""
    singles = [
        fix([ray], near_m, slope, height_m)
        for ray in rays
        if (near_m := slope.drop(ray, height_m)) is not None
    ]
    fixes: list[Fix] = []
    for single in sorted(singles, key=lambda single: single.sigma_m):
        apart_m = np.reshape([known.position_m for known in fixes], (-1, 3)) - single.position_m
        spreads = np.reshape([known.covariance_m2 for known in fixes], (-1, 3, 3)) + single.covariance_m2
        sigmas = np.sqrt(
            np.einsum("ni,nij,nj->n", apart_m, np.linalg.inv(spreads + _SAME_M**2 * np.eye(3)), apart_m)
        )
        if len(fixes) and sigmas.min() < _SAME_SIGMAS:
            known = fixes[at := int(sigmas.argmin())]
            fixes[at] = fix(known.rays + single.rays, known.position_m, slope, height_m)
        else:
            fixes.append(single)
    return fixes
