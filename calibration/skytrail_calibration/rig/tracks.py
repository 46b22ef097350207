"""Each view's sightings, linked into tracklets and smoothed onto even ticks of its own clock."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices, compiled
from skytrail.geometry.camera import Camera
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.site.ground import Ground
from skytrail_calibration.rig.model import logged_at
from skytrail_calibration.shoot import Observations, View

TICK_S = 0.1
USUAL_FOV_RAD = math.radians(65)

_LONGEST_GAP_S, _SHORTEST_TRACKLET_S = 0.5, 0.4
_GATE, _FASTEST_START = 0.008, 2.0
"""In picture widths, and widths a second."""
_STILL, _MOVING = 0.004, 0.02
"""Widths a second. What stands still fits any clock."""
_BEND_TICKS, _VELOCITY_NOISE, _LIVELY, _STEADY = 4, 4.0, 50.0, 0.15
"""Acceleration is taken over these ticks either way, and counts in full at this many deviations in s^2."""
_BRISK_SHARE = 0.12
_SAMPLES = ("tick", "tracklet", "pixel", "velocity_px_s", "sigma_px", "size_px", "range_m")
_MOST_PER_TICK = 4
_ATHLETE_M, _SIZE_ERROR = 1.5, 0.3
_TERRAIN_ERROR, _AIRBORNE_ERROR, _FURTHEST_M = 0.04, 0.2, 500.0
_USUAL_RANGE_M = 25.0
"""From a drone to the athlete, where nothing else says."""


@dataclass(frozen=True, eq=False)
class Track:
    view: View
    lens: Camera
    """The one that came with the view, or a guess."""
    seen: Observations
    """Those of the view's sightings that belong to a tracklet, which `track` numbers."""
    seen_range_m: Floats
    """n x 2, a moving camera's own estimate and its deviation."""
    frame_s: float
    jitter_px: float
    """The part of the sightings' error that changes from frame to frame."""
    tick: Indices
    """This and the rest are the smoothed samples, by tracklet and then by time."""
    tracklet: Indices
    pixel: Floats
    velocity_px_s: Floats
    sigma_px: Floats
    size_px: Floats
    """The box's longer side, or 0."""
    range_m: Floats

    @cached_property
    def motion(self) -> Floats:
        """What a sample can say about a clock, from 0 to 1: nothing at rest, and little in a stroll.

        The straight pieces that it takes to follow a track grow as the root of its acceleration.
        """
        if self.view.flight:
            path = self.view.flight.path
            (from_m, before), (to_m, after) = (
                logged_at(path, (self.tick + step) * TICK_S) for step in (-2, 2)
            )
            swept = (to_m - from_m) / self.range_m[:, :1] + (after - before)[:, :, 0]
            flown = np.linalg.norm(swept, axis=1) / (4 * TICK_S)
            return _ramp(flown + self._speed_px_s / self.lens.width)
        rows = np.arange(len(self.tick))
        first = np.maximum(rows - _BEND_TICKS, np.searchsorted(self.tracklet, self.tracklet))
        last = np.minimum(rows + _BEND_TICKS, np.searchsorted(self.tracklet, self.tracklet + 1) - 1)
        change = np.linalg.norm(self.velocity_px_s[last] - self.velocity_px_s[first], axis=1)
        change = (change - _VELOCITY_NOISE * self.jitter_px).clip(0)
        bend = change / (TICK_S * (self.tick[last] - self.tick[first]).clip(_BEND_TICKS)) / self.sigma_px
        lively: Floats = np.sqrt(bend / _LIVELY).clip(_STEADY, 1)
        return _ramp(self._speed_px_s / self.lens.width) * lively

    @cached_property
    def brisk(self) -> "Track":
        """With only the samples of the fastest tracklets, as an athlete's are among bystanders'."""
        count = np.bincount(self.tracklet)
        pace = np.bincount(self.tracklet, self._speed_px_s * self.motion) / count.clip(1)
        kept = pace[self.tracklet] >= _BRISK_SHARE * pace[count >= 10].max(initial=0)
        if self.view.flight or self.motion[~kept].sum() < self.motion[kept].sum():
            return self
        return replace(self, **{name: getattr(self, name)[kept] for name in _SAMPLES})

    @cached_property
    def airborne(self) -> "Track":
        """With ranges that are hardly believed: the terrain misplaces an athlete who is high above it."""
        if not self.view.flight or not (self.range_m[:, 1] < _AIRBORNE_ERROR * self.range_m[:, 0]).any():
            return self
        seen_m, sampled_m = (
            np.maximum(m, m[:, :1] * (0, _AIRBORNE_ERROR)) for m in (self.seen_range_m, self.range_m)
        )
        return replace(self, seen_range_m=seen_m, range_m=sampled_m)

    @property
    def moving_s(self) -> float:
        return float(self.motion.sum()) * TICK_S

    @property
    def _speed_px_s(self) -> Floats:
        return np.asarray(np.linalg.norm(self.velocity_px_s, axis=1))


def _ramp(widths_s: Floats) -> Floats:
    return ((widths_s - _STILL) / (_MOVING - _STILL)).clip(0, 1)


def track_of(view: View, ground: Ground | None = None) -> Track:
    lens = view.lens or Camera.from_fov(*view.size, USUAL_FOV_RAD)
    seen, range_m = view.observations, _ranges_m(view, lens, ground)
    if view.flight:
        seen, range_m = seen[np.isfinite(range_m[:, 0])], range_m[np.isfinite(range_m[:, 0])]
    steps_s = np.diff(np.unique(seen.time_s))
    frame_s = float(np.median(steps_s)) if len(steps_s) else TICK_S
    tracklet = _link(
        np.ascontiguousarray(seen.time_s, float),
        np.ascontiguousarray(seen.pixel / lens.width, float),
        np.ascontiguousarray(seen.track, np.int64),
        max(_LONGEST_GAP_S, 2.5 * frame_s),
        1.5 / lens.width,
    )
    lasts = np.bincount(tracklet + 1)[tracklet + 1] >= max(_SHORTEST_TRACKLET_S / frame_s, 4)
    kept = lasts & (tracklet >= 0)
    tracklet = np.unique(tracklet[kept], return_inverse=True)[1]
    seen = Observations(
        seen.time_s[kept], seen.pixel[kept], seen.sigma_px[kept], seen.size_px[kept], tracklet
    )
    jitter_px = _jitter_px(seen)
    tick, tracklet, value, slope = _smoothed(seen, np.nan_to_num(range_m[kept]), frame_s, jitter_px)
    fast = _fastest(tick, np.linalg.norm(slope[:, :2], axis=1))
    value, sigma_px = value[fast], np.maximum(value[fast, 2], jitter_px)
    ranges_m = value[:, 4:].clip(0.01)
    return Track(
        view,
        lens,
        seen,
        range_m[kept],
        frame_s,
        jitter_px,
        tick[fast],
        tracklet[fast],
        value[:, :2],
        slope[fast, :2],
        sigma_px,
        value[:, 3],
        ranges_m,
    )


def _ranges_m(view: View, lens: Camera, ground: Ground | None) -> Floats:
    """n x 2: how far a moving camera's sightings are, and the deviation. NaN for known bystanders."""
    seen, flight = view.observations, view.flight
    if flight is None:
        return np.full((len(seen), 2), np.nan)
    if flight.range_m is not None and flight.range_sigma_m is not None and np.isfinite(flight.range_m).any():
        return np.column_stack([flight.range_m, flight.range_sigma_m])
    by_size_m = _ATHLETE_M * lens.fy / seen.size_px.max(axis=1).clip(1)
    ranges_m = np.where(np.isnan(by_size_m), _USUAL_RANGE_M, by_size_m)[:, None] * (1, _SIZE_ERROR)
    if ground and flight.knows_altitude:
        # From a point lower by half their height, the same ray ends at their feet.
        origins_m = (flight.poses.position_m - (0, 0, _ATHLETE_M / 2)) @ ENU_FROM_NED
        rays = np.einsum("nij,nj->ni", flight.poses.enu_from_camera, lens.rays(seen.pixel)) @ ENU_FROM_NED
        met_m = np.array([ground.ray_m(*ray, _FURTHEST_M) for ray in zip(origins_m, rays, strict=True)])
        ranges_m[met_m > 0] = met_m[met_m > 0, None] * (1, _TERRAIN_ERROR)
    return np.asarray(ranges_m)


@compiled
def _link(time_s: Floats, place: Floats, given: Indices, longest_gap_s: float, repeat: float) -> Indices:
    """Each row's tracklet, or -1 for a stale repeat. A tracklet is numbered by its first row."""
    count = len(time_s)
    tracklet, last, length = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count, np.int64)
    velocity, alive, living, start = np.zeros((count, 2)), np.empty(count, np.int64), 0, 0
    while start < count:
        end = start
        while end < count and time_s[end] == time_s[start]:
            tracklet[end] = end
            end += 1
        kept = 0
        for k in range(living):
            if time_s[start] - time_s[last[alive[k]]] <= longest_gap_s:
                alive[kept] = alive[k]
                kept += 1
        living = kept
        # The oldest choose first, so that a false hit cannot steal a settled tracklet's sighting.
        for k in range(living):
            one = alive[k]
            dt_s, was = time_s[start] - time_s[last[one]], last[one]
            travel = math.hypot(velocity[one, 0], velocity[one, 1]) * dt_s
            best, least = -1, _GATE + (0.6 * travel if length[one] > 1 else _FASTEST_START * min(dt_s, 0.1))
            for row in range(start, end):
                miss = math.hypot(
                    place[row, 0] - place[was, 0] - velocity[one, 0] * dt_s,
                    place[row, 1] - place[was, 1] - velocity[one, 1] * dt_s,
                )
                if tracklet[row] == row and given[row] == given[was] and miss < least:
                    best, least = row, miss
            if best < 0:
                continue
            if place[best, 0] == place[was, 0] and place[best, 1] == place[was, 1] and travel > repeat:
                tracklet[best] = -1
                continue
            gain = max(1 / length[one], min(dt_s / 0.1, 0.7))
            for axis in range(2):
                velocity[one, axis] += gain * (
                    (place[best, axis] - place[was, axis]) / dt_s - velocity[one, axis]
                )
            tracklet[best], last[one] = one, best
            length[one] += 1
        for row in range(start, end):
            if tracklet[row] == row:
                alive[living], last[row], length[row] = row, row, 1
                living += 1
        start = end
    return tracklet


def _jitter_px(seen: Observations) -> float:
    """From how far each sighting lies off the line between its neighbours."""
    seen = seen[np.argsort(seen.track, kind="stable")]
    rows = np.flatnonzero(seen.track[:-2] == seen.track[2:])
    if not len(rows):
        return 0.0
    share = ((seen.time_s[rows + 1] - seen.time_s[rows]) / (seen.time_s[rows + 2] - seen.time_s[rows]))[
        :, None
    ]
    off_px = seen.pixel[rows + 1] - (1 - share) * seen.pixel[rows] - share * seen.pixel[rows + 2]
    return float(np.quantile(abs(off_px), 0.68)) / math.sqrt(1.5)


def _smoothed(
    seen: Observations, range_m: Floats, frame_s: float, jitter_px: float
) -> tuple[Indices, Indices, Floats, Floats]:
    """The value and slope of a parabola round each tick, through pixel, deviation, size and range."""
    half_s = max(2 * TICK_S, 2.6 * frame_s)
    reach = min(math.ceil(half_s / TICK_S), 10)
    tick = np.round(seen.time_s / TICK_S).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
    first = tick.min(initial=2**62)
    span = tick.max(initial=first) - first + 1
    keys, sample = np.unique((seen.track[:, None] * span + tick - first).ravel(), return_inverse=True)
    row = np.arange(len(seen)).repeat(tick.shape[1])
    ahead = (seen.time_s[row] - tick.ravel() * TICK_S) / half_s
    is_near = abs(ahead) < 1
    row, sample, ahead = row[is_near], sample[is_near], ahead[is_near]
    values = np.column_stack([seen.pixel, seen.sigma_px, np.nan_to_num(seen.size_px).max(axis=1), range_m])[
        row
    ]
    powers = np.vander(ahead, 5, increasing=True)
    weight = 1 - ahead**2
    for _ in range(2):
        terms = np.column_stack([powers, (powers[:, :3, None] * values[:, None]).reshape(-1, 18)])
        sums = np.array([np.bincount(sample, weight * term, len(keys)) for term in terms.T], float).T
        normal = sums[:, np.add.outer(range(3), range(3))] + np.diag([1e-9, 1e-6, 1e-3])
        fit = np.linalg.solve(normal, sums[:, 5:].reshape(-1, 3, 6))
        off_px = np.einsum("ni,nij->nj", powers[:, :3], fit[sample, :, :2]) - values[:, :2]
        weight = (1 - ahead**2) / (1 + (off_px**2).sum(axis=1) / (4 * max(jitter_px, 0.5)) ** 2)
    is_surrounded = (np.bincount(sample, minlength=len(keys)) >= 4) & (abs(sums[:, 1]) < 0.3 * sums[:, 0])
    keys, fit = keys[is_surrounded], fit[is_surrounded]
    return keys % span + first, keys // span, fit[:, 0], fit[:, 1] / half_s


def _fastest(tick: Indices, speed: Floats) -> NDArray[np.bool_]:
    """In a crowd, the athlete is among the few who move most."""
    order = np.lexsort((-speed, tick))
    rank = np.empty(len(tick), np.int64)
    rank[order] = np.arange(len(tick)) - np.searchsorted(tick[order], tick[order])
    return rank < _MOST_PER_TICK
