"""Everywhere that someone may be, ten times a second: where rays meet each other, or the ground."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices, compiled
from skytrail_calibration.shoot import NO_TRACK
from skytrail_ground.fusion.floor import MIDDLE_M, Floor
from skytrail_ground.fusion.sightings import SIZE_ERROR, Sightings, is_near
from skytrail_ground.fusion.triangulate import GATE_SIGMAS, meetings

TICK_S = 0.1
FRAMES_APART_S = 0.3
"""A camera whose sightings are further apart than this did not see the athlete in between."""

_FASTEST_RAD_S = 3.0
_WALL, _AIR_S = 1.4, 2.0
_BEYOND = 2.0
_SMALLEST, _LARGEST = 0.5, 1.4
"""Of a box, beside the usual. A tuck or a crest shrinks it much more than anything stretches it."""
_ENOUGH_TO_MEASURE = 30
_LEAST_FLOOR_SIGMA_M = 0.15


class Candidates(NamedTuple):
    tick: Indices
    position_m: Floats
    covariance_m2: Floats
    views: Indices
    followed: NDArray[np.bool_]
    """Seen by a moving camera, which someone pointed at the athlete."""
    by_size: NDArray[np.bool_]
    who: Indices
    """(n, 2): the view and the track, where one camera alone sees them and knows who is who. Else -1."""
    doubt: Floats
    """In views. It decides between a person and a chance meeting of two people's rays."""

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def rows(self, rows: slice | NDArray[Any]) -> "Candidates":
        columns: list[Any] = [column[rows] for column in self]
        return Candidates(*columns)

    def position_at(self, time_s: Floats) -> Floats:
        """For a chain: straight between its places, and straight on beyond them."""
        ticks_s = self.tick * TICK_S
        before = (np.searchsorted(ticks_s, time_s) - 1).clip(0, len(ticks_s) - 2)
        share = (time_s - ticks_s[before]) / np.diff(ticks_s)[before]
        return np.asarray(self.position_m[before] + share[:, None] * np.diff(self.position_m, axis=0)[before])


class TickRays(NamedTuple):
    tick: Indices
    view: Indices
    track: Indices
    origin_m: Floats
    direction: Floats
    sigma_rad: Floats
    range_m: Floats
    moving: NDArray[np.bool_]


def rays_at_ticks(views: Sequence[Sightings]) -> TickRays:
    parts = [_at_ticks(index, view) for index, view in enumerate(views)]
    return TickRays(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def where_rays_meet(rays: TickRays) -> tuple[Candidates, Floats]:
    """Also the range along each ray to its place, or NaN."""
    met = meetings(rays.tick, rays.view, rays.origin_m, rays.direction, rays.sigma_rad)
    views, followed = np.bincount(met.point), np.bincount(met.point, rays.moving[met.ray]) > 0
    ranges_m = np.full(len(rays.tick), np.nan)
    offset_m = met.position[met.point] - rays.origin_m[met.ray]
    ranges_m[met.ray] = range_m = np.linalg.norm(offset_m, axis=1)
    miss_rad = np.linalg.norm(offset_m / range_m[:, None] - rays.direction[met.ray], axis=1)
    size = range_m / rays.range_m[met.ray]
    doubt = np.bincount(met.point, miss_rad / rays.sigma_rad[met.ray] / GATE_SIGMAS) / views
    doubt += np.bincount(met.point, (size < _SMALLEST) | (size > _LARGEST)) > 0
    return Candidates(
        met.group,
        met.position,
        met.covariance,
        views,
        followed,
        views < 1,
        np.full((len(views), 2), -1),
        doubt,
    ), ranges_m


def where_rays_end(rays: TickRays, floor: Floor | None) -> Candidates:
    """At the floor. With none, a moving camera still has the athlete's size to go by."""
    range_m, error_m = np.full((2, len(rays.tick)), np.nan)
    by_size = rays.moving.copy()
    if floor:
        range_m, error_m = floor.meet(rays.origin_m, rays.direction, rays.sigma_rad)
        by_size &= np.isnan(range_m) & np.isnan(
            floor.clearance_m(rays.origin_m + rays.range_m[:, None] * rays.direction)
        )
        # Past someone in the air, or on a lift, a ray meets the ground far beyond them.
        range_m[_near_a_wall(rays, floor, range_m) | (range_m > _BEYOND * rays.range_m)] = np.nan
    range_m[by_size], error_m[by_size] = rays.range_m[by_size], SIZE_ERROR * rays.range_m[by_size]
    known = range_m > 0
    ahead, range_m, error_m = rays.direction[known], range_m[known, None], error_m[known, None]
    along = error_m * ahead
    covariance = (
        along[:, None] * along[..., None]
        + np.eye(3) * (range_m * rays.sigma_rad[known, None])[..., None] ** 2
    )
    position_m = rays.origin_m[known] + range_m * ahead
    return Candidates(
        rays.tick[known],
        position_m,
        covariance,
        np.ones(len(ahead), np.int64),
        rays.moving[known],
        by_size[known],
        np.column_stack([np.where(rays.track == NO_TRACK, -1, rays.view), rays.track])[known],
        np.zeros(len(ahead)),
    )


def _near_a_wall(rays: TickRays, floor: Floor, range_m: Floats) -> NDArray[np.bool_]:
    """Where rays pass over the wall of a halfpipe or a kicker, the athlete may well be in the air."""
    is_wall = np.zeros(len(range_m), bool)
    for share in np.linspace(0.7, 1, 8):
        normal = floor.normal(rays.origin_m + share * range_m[:, None] * rays.direction)
        is_wall |= np.hypot(normal[:, 0], normal[:, 1]) > _WALL
    moment = rays.view * 2**40 + rays.tick
    return is_near(moment * TICK_S, np.sort(moment[is_wall]) * TICK_S, _AIR_S)


def measured(floor: Floor, chains: Sequence[Candidates]) -> Floor:
    """Snow lies on the terrain and heights have several zeros, so see how high the athlete really is."""
    # The rays of two people who stand still may meet in the air all day.
    moving = [
        chain.rows(
            np.linalg.norm(chain.position_at(chain.tick * TICK_S - 0.5) - chain.position_m, axis=1) > 2
        )
        for chain in chains
    ]
    parts = [part.rows(np.isfinite(floor.clearance_m(part.position_m))) for part in moving]
    if sum(len(part.tick) for part in parts) < _ENOUGH_TO_MEASURE:
        return floor
    met = Candidates.joined(parts)
    clearance_m = floor.clearance_m(met.position_m)
    # A halfpipe's rider is in the air for half of the time.
    apart_m = np.abs(clearance_m - np.percentile(clearance_m, 30))
    # Of those on the ground, the higher ones are upright.
    upright_m = float(np.percentile(clearance_m[apart_m <= max(MIDDLE_M, apart_m.min())], 70))
    error_m = float(np.sqrt(np.median(floor.variance_m2(met.position_m, met.covariance_m2))))
    if error_m > floor.sigma_m / 2 and abs(upright_m) < GATE_SIGMAS * np.hypot(error_m, floor.sigma_m):
        return floor
    sigma_m = max(2 * float(np.percentile(apart_m, 40)), error_m, _LEAST_FLOOR_SIGMA_M)
    return replace(floor, height_m=floor.height_m + upright_m, sigma_m=sigma_m)


def doubted_off_the_floor(met: Candidates, floor: Floor) -> Candidates:
    off = np.nan_to_num(np.abs(floor.clearance_m(met.position_m)) / (GATE_SIGMAS * floor.sigma_m))
    return met._replace(doubt=(met.doubt + off.clip(0, 1)) / 2)


def _at_ticks(index: int, view: Sightings) -> TickRays:
    tick, before, after = _pairs(view.frame_s, np.ascontiguousarray(view.direction))
    # With a rolling shutter a tick may lie just outside its two sightings.
    apart_s = np.maximum(view.time_s[after] - view.time_s[before], 1e-4)
    share = ((tick * TICK_S - view.time_s[before]) / apart_s).clip(-1, 2)[:, None]
    origin_m, direction = (
        a[before] + share * (a[after] - a[before]) for a in (view.origin_m, view.direction)
    )
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    sigma_rad, moving = view.whole_sigma_rad()[before], np.full(len(tick), view.moving)
    return TickRays(
        tick,
        np.full(len(tick), index),
        view.track[before],
        origin_m,
        direction,
        sigma_rad,
        view.range_m[before],
        moving,
    )


@compiled
def _pairs(frame_s: Floats, direction: Floats) -> tuple[Indices, Indices, Indices]:
    """For each sighting in the last frame before a tick, the nearest in the next frame."""
    found = np.empty((3, len(frame_s) * (int(FRAMES_APART_S / TICK_S) + 2)), np.int64)
    count = 0
    for i in range(len(frame_s)):
        first = i + 1
        while first < len(frame_s) and frame_s[first] == frame_s[i]:
            first += 1
        if first == len(frame_s) or frame_s[first] - frame_s[i] > FRAMES_APART_S:
            continue
        nearest, closest, j = -1, np.cos(_FASTEST_RAD_S * (frame_s[first] - frame_s[i])), first
        while j < len(frame_s) and frame_s[j] == frame_s[first]:
            cosine = 0.0
            for axis in range(3):
                cosine += direction[i, axis] * direction[j, axis]
            if cosine > closest:
                nearest, closest = j, cosine
            j += 1
        if nearest >= 0:
            for tick in range(int(np.ceil(frame_s[i] / TICK_S)), int(np.ceil(frame_s[first] / TICK_S))):
                found[0, count], found[1, count], found[2, count] = tick, i, nearest
                count += 1
    return found[0, :count].copy(), found[1, :count].copy(), found[2, :count].copy()
