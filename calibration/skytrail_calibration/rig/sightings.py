"""One view's sightings of the path: which they are, how far they miss it, and how much each counts."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail_calibration.rig import unknowns
from skytrail_calibration.rig.model import RigCamera, between
from skytrail_calibration.rig.spline import Rows, Splines
from skytrail_calibration.rig.tracks import Track
from skytrail_calibration.rig.unknowns import (
    HEADING,
    LATENCY,
    LENS,
    NEXT_PLACE,
    NEXT_WANDER,
    OFFSET,
    PLACE,
    RATE,
    READOUT,
    TURN,
    WANDER,
)
from skytrail_calibration.shoot import Observations

OUTLIER_SIGMAS = 4.0

_GATE_RAD = 0.03
_CAUCHY_SIGMAS = 3.0
_LEAST_NOISE = 0.4
"""Of what the source claims. Without a floor, one of two views would take all of the other's error."""
_BLOCK_S, _POSTURE_S, _RANGE_MEMORY_S = 2.0, 2.0, 0.7
_LOST_PX = 1e3
_NUDGE_S = 1e-3
_FEWEST_BLOCKS, _UNEVEN_SHARE = 8, 0.3


class Noise(NamedTuple):
    scale: float
    """Of the sightings' own deviations."""
    memory_s: float
    """The sightings of this long are worth one independent one."""


class Misses(NamedTuple):
    own_s: Floats
    enu_from_camera: Floats
    point: Floats
    """In the camera's axes."""
    pixel: Floats
    """Where the path is in the picture, less where the athlete was seen."""
    too_far_m: Floats
    """Beyond a moving camera's own range."""


@dataclass(frozen=True, eq=False)
class Sightings:
    track: Track
    seen: Observations
    range_m: Floats
    spline: Indices
    step_s: float

    @classmethod
    def of(cls, track: Track, camera: RigCamera, splines: Splines, step_s: float) -> "Sightings":
        """In frames about `step_s` apart, the one nearest to the path."""
        stride = max(round(step_s / track.frame_s), 1)
        spline = splines.covering(camera.clock.rig_s(track.seen.time_s))
        frame = np.unique(track.seen.time_s, return_inverse=True)[1]
        rows = np.flatnonzero((spline >= 0) & (frame % stride == 0))
        every = cls(track, track.seen[rows], track.seen_range_m[rows], spline[rows], stride * track.frame_s)
        miss_px = np.linalg.norm(every.misses(camera, splines).pixel, axis=1)
        order = np.lexsort((miss_px, frame[rows]))
        nearest = order[np.unique(frame[rows][order], return_index=True)[1]]
        near = nearest[miss_px[nearest] < _GATE_RAD * camera.lens.fx + 5 * every.seen.sigma_px[nearest]]
        return every[near]

    def __len__(self) -> int:
        return len(self.seen)

    def __getitem__(self, rows: Indices) -> "Sightings":
        return Sightings(self.track, self.seen[rows], self.range_m[rows], self.spline[rows], self.step_s)

    @property
    def pivot_s(self) -> float:
        return float(self.seen.time_s.mean()) if len(self) else 0.0

    def misses(self, camera: RigCamera, splines: Splines) -> Misses:
        own_s = camera.exposed_s(self.seen.time_s, self.seen.pixel)
        first, basis, _ = splines.basis(self.spline, camera.clock.rig_s(own_s))
        enu_from_camera, point = self._in_camera(camera, own_s, splines.blend(first, basis))
        miss_px = camera.lens.pixels(point) - self.seen.pixel
        miss_px[np.isnan(miss_px)] = _LOST_PX
        scale = camera.mounting.range_scale if camera.mounting else 1.0
        return Misses(
            own_s, enu_from_camera, point, miss_px, np.linalg.norm(point, axis=1) - scale * self.range_m[:, 0]
        )

    def _in_camera(self, camera: RigCamera, own_s: Floats, path_m: Floats) -> tuple[Floats, Floats]:
        if not camera.mounting:
            return camera.enu_from_camera, (path_m - camera.position_m) @ camera.enu_from_camera
        origin_m, enu_from_camera = camera.poses(self.track.view, own_s)
        return enu_from_camera, np.einsum("ni,nij->nj", path_m - origin_m, enu_from_camera)

    def noise(self, misses: Misses) -> Noise:
        """Errors that last, as a lens's or a box's do, do not average out, so their sightings count less."""
        if len(self) < 10:
            return Noise(1.0, self.step_s)
        miss = misses.pixel / self.seen.sigma_px[:, None]
        jitter = self.track.jitter_px / float(np.median(self.seen.sigma_px))
        scale = max(math.sqrt(np.median((miss**2).sum(axis=1)) / math.log(4)), jitter, _LEAST_NOISE)
        block = np.unique(self.seen.time_s // _BLOCK_S, return_inverse=True)[1]
        clipped = (miss / scale).clip(-_CAUCHY_SIGMAS, _CAUCHY_SIGMAS)
        memory = sum((np.bincount(block, axis) ** 2).sum() for axis in clipped.T) / clipped.size
        is_boxed = np.isfinite(self.seen.size_px).any()
        return Noise(scale, max(memory * self.step_s, _POSTURE_S * is_boxed, self.step_s))

    def wander_s(self, camera: RigCamera, splines: Splines, block_s: float) -> float:
        """How unevenly the clock runs, or 0 unless a delay in each block explains much of the misses."""
        miss_px = self.misses(camera, splines).pixel
        later = replace(camera, clock=camera.clock._replace(offset_s=camera.clock.offset_s + _NUDGE_S))
        velocity = (self.misses(later, splines).pixel - miss_px) / _NUDGE_S
        size_px = np.linalg.norm(miss_px, axis=1)
        weight = 1 / (1 + (size_px / (4 * np.median(size_px))) ** 2)
        block = np.unique(self.seen.time_s // block_s, return_inverse=True)[1]
        lever = np.bincount(block, weight * (velocity**2).sum(axis=1)) + 1e-9
        explained = (np.bincount(block, weight * (velocity * miss_px).sum(axis=1)) ** 2 / lever).sum()
        is_uneven = len(lever) >= _FEWEST_BLOCKS and explained > _UNEVEN_SHARE * weight @ size_px**2
        return math.sqrt(explained / lever.sum()) if is_uneven else 0.0

    def weighted(self, misses: Misses, noise: Noise) -> tuple[Floats, Floats, float]:
        """The residuals, their weights as factors, and the cost, which is Cauchy's."""
        residual, sigma = misses.pixel, (noise.scale * self.seen.sigma_px)[:, None].repeat(2, axis=1)
        square = ((residual / sigma) ** 2).sum(axis=1, keepdims=True).repeat(2, axis=1)
        worth = np.array([self.step_s / noise.memory_s] * 2)
        if self.track.view.flight:
            too_far_m = misses.too_far_m
            residual, sigma = (
                np.column_stack([residual, too_far_m]),
                np.column_stack([sigma, self.range_m[:, 1]]),
            )
            square = np.column_stack([square, (too_far_m / self.range_m[:, 1]) ** 2])
            worth = np.append(worth, self.step_s / _RANGE_MEMORY_S)
        spread = 1 + square / _CAUCHY_SIGMAS**2
        cost = _CAUCHY_SIGMAS**2 * np.log(spread[:, 1:]).sum(axis=0) @ worth[1:]
        return residual, np.sqrt(worth / spread) / sigma, float(cost)

    def rows(
        self,
        camera: RigCamera,
        splines: Splines,
        misses: Misses,
        noise: Noise,
        slots: Indices,
        knots: Indices,
    ) -> Rows:
        """`slots` numbers this camera's unknowns, and `knots` those of its drift."""
        first, basis, by_time = splines.basis(self.spline, camera.clock.rig_s(misses.own_s))
        residual, weight, _ = self.weighted(misses, noise)
        by_point, by_turn, by_lens = unknowns.slopes(
            camera.lens, misses.point, misses.pixel + self.seen.pixel
        )
        by_camera = np.zeros((*residual.shape, len(slots)))
        by_camera[:, :2, TURN], by_camera[:, :2, LENS] = by_turn, by_lens
        if camera.mounting:
            along = misses.point / np.linalg.norm(misses.point, axis=1, keepdims=True)
            by_camera[:, 2, unknowns.RANGE] = -self.range_m[:, 0]
            by_point = np.concatenate([by_point, along[:, None]], axis=1)
        by_position = by_point @ np.swapaxes(misses.enu_from_camera, -1, -2)
        by_camera[:, :, PLACE] = -by_position
        by_camera[:, :, OFFSET] = np.einsum("nri,ni->nr", by_position, splines.blend(first, by_time))
        by_camera[:, :, RATE] = by_camera[:, :, OFFSET] * (misses.own_s - self.pivot_s)[:, None]
        columns, by_exposure = np.tile(slots, (len(self), 1)), by_camera[:, :, OFFSET]
        if camera.mounting:
            later = self._in_camera(camera, misses.own_s + _NUDGE_S, splines.blend(first, basis))[1]
            by_camera[:, :, LATENCY] = np.einsum("nri,ni->nr", by_point, misses.point - later) / _NUDGE_S
            by_camera[:, :, HEADING] = np.einsum(
                "nri,ni->nr", by_point, np.cross(misses.point, misses.enu_from_camera[:, 2])
            )
            knot, share = between(camera.mounting.drift[:, 0], misses.own_s)
            by_camera[:, :, NEXT_PLACE] = -by_position * share[:, None, None]
            by_camera[:, :, PLACE] -= by_camera[:, :, NEXT_PLACE]
            columns[:, PLACE], columns[:, NEXT_PLACE] = (
                knots[knot],
                knots[np.minimum(knot + 1, len(knots) - 1)],
            )
            by_exposure = by_exposure - by_camera[:, :, LATENCY]
        elif camera.wander is not None:
            knot, share = between(camera.wander[:, 0], self.seen.time_s)
            by_camera[:, :, NEXT_WANDER] = by_exposure * share[:, None]
            by_camera[:, :, WANDER] = by_exposure - by_camera[:, :, NEXT_WANDER]
            columns[:, WANDER], columns[:, NEXT_WANDER] = (
                knots[knot, 0],
                knots[np.minimum(knot + 1, len(knots) - 1), 0],
            )
        by_camera[:, :, READOUT] = by_exposure * (self.seen.pixel[:, 1:] / camera.lens.height - 0.5)
        by_camera *= weight[:, :, None]
        return Rows(first, basis, residual * weight, by_position * weight[:, :, None], by_camera, columns)
