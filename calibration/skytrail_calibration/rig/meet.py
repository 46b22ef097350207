"""Where the rays of placed cameras meet: which tracklets are one person, and roughly where they were."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.rig.tracks import TICK_S, Track

_SIGMAS, _LEAST_TOLERANCE_RAD = 5.0, 0.006
_DRIFT_SHARE = 0.12
"""Of a receiver's error, what changes while the athlete passes a camera."""
_LEAST_SINE = 0.02
_LEAST_SHARE, _LEAST_MOTION = 0.6, 3.0
"""Two tracklets are one person if this share of their common ticks agree, over this many ticks of motion."""
_STILL = 0.04
"""The motion that noise lends to someone who stands."""
_LONGEST_GAP_TICKS, _FEWEST_TICKS = 5, 6
_JUMP = 0.15
"""As a share of the range: between two ticks, more than this is somebody else."""


@dataclass(frozen=True, eq=False)
class Beams:
    """Rays at the ticks of the rig's clock, as parallel arrays in order of time."""

    tick: Indices
    tracklet: Indices
    origin_m: Floats
    direction: Floats
    range_m: Floats
    range_sigma_m: Floats
    """Infinite where nothing says how far along the ray the athlete is."""
    sigma_rad: Floats
    motion: Floats

    def __len__(self) -> int:
        return len(self.tick)

    def __getitem__(self, rows: slice | Indices | NDArray[np.bool_]) -> "Beams":
        return Beams(*(getattr(self, part.name)[rows] for part in fields(self)))

    @property
    def point_m(self) -> Floats:
        return np.asarray(self.origin_m + self.range_m[:, None] * self.direction)


def cast(camera: RigCamera, track: Track) -> Beams:
    sampled_s = camera.exposed_s(track.tick * TICK_S, track.pixel)
    tick = np.round(camera.clock.rig_s(sampled_s) / TICK_S).astype(np.int64)
    own_s = camera.clock.own_s(tick * TICK_S)
    origin_m, enu_from_camera = camera.poses(track.view, own_s)
    rays = camera.lens.rays(track.pixel + track.velocity_px_s * (own_s - sampled_s)[:, None])
    sigma_rad = np.fmax(track.sigma_px, camera.quality.residual_px) / camera.lens.fx
    if flight := track.view.flight:
        sigma_rad = np.hypot(
            sigma_rad, _DRIFT_SHARE * np.median(flight.path.position_sigma_m) / track.range_m[:, 0]
        )
    beams = Beams(
        tick,
        track.tracklet,
        origin_m,
        np.einsum("nij,nj->ni", enu_from_camera, rays),
        track.range_m[:, 0],
        track.range_m[:, 1] if track.view.flight else np.full(len(tick), np.inf),
        sigma_rad,
        track.motion,
    )
    return beams[np.argsort(tick, kind="stable")]


def joined(parts: Iterable[Beams]) -> tuple[Beams, Indices]:
    """All in order of time, with their tracklets kept apart, and which part each row came from."""
    parts = list(parts)
    source = np.arange(len(parts)).repeat([len(part) for part in parts])
    columns = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
    columns["tracklet"] = columns["tracklet"] * len(parts) + source
    order = np.argsort(columns["tick"], kind="stable")
    return Beams(**columns)[order], source[order]


def meet(cameras: Mapping[str, RigCamera], tracks: Mapping[str, Track]) -> Beams:
    """One point at each tick where two views agree. Its `tracklet` numbers the unbroken stretches."""
    beams, source = joined(cast(camera, tracks[name]) for name, camera in cameras.items())
    first, second = _same_tick(beams.tick, source)
    a, b = beams[first], beams[second]
    range_a, range_b, sine, miss_m = closest(a.origin_m, a.direction, b.origin_m, b.direction)
    sigma_m = np.hypot(range_a * a.sigma_rad, range_b * b.sigma_rad)
    agrees = miss_m < np.maximum(_SIGMAS * sigma_m, _LEAST_TOLERANCE_RAD * np.hypot(range_a, range_b))
    for beam, range_m in ((a, range_a), (b, range_b)):
        agrees &= (range_m > 0) & (abs(range_m - beam.range_m) < 4 * beam.range_sigma_m + 0.3 * range_m)
    pair = np.unique(a.tracklet * (beams.tracklet.max(initial=0) + 1) + b.tracklet, return_inverse=True)[1]
    common, agreed = np.bincount(pair)[pair], np.bincount(pair, agrees)[pair]
    motion = np.bincount(pair, agrees * np.minimum(a.motion, b.motion))[pair]
    is_one = (
        agrees
        & (agreed >= _LEAST_SHARE * common)
        & (motion >= _LEAST_MOTION + _STILL * common)
        & (sine > _LEAST_SINE)
    )
    # Of several people, the one whom a drone follows, or else the one who keeps moving.
    is_followed = np.isfinite(np.minimum(a.range_sigma_m, b.range_sigma_m))
    merit = (1 + 10 * is_followed) * np.sqrt(motion) * motion / common * sine
    rows = np.flatnonzero(is_one)
    rows = rows[np.lexsort((-merit[rows], a.tick[rows]))]
    rows = rows[np.unique(a.tick[rows], return_index=True)[1]]
    sigma_m, a, b = sigma_m[rows], a[rows], b[rows]
    met = Beams(
        a.tick,
        a.tick,
        a.origin_m,
        a.direction,
        range_a[rows],
        sigma_m / sine[rows],
        a.sigma_rad,
        np.maximum(a.motion, b.motion),
    )
    return in_stretches(met)


def closest(
    a_m: Floats, along_a: Floats, b_m: Floats, along_b: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For pairs of rays: how far along each they come closest, the sine between them, and the gap there."""
    base_m, cosine = b_m - a_m, (along_a * along_b).sum(axis=1)
    on_a, on_b, square = (
        (base_m * along_a).sum(axis=1),
        (base_m * along_b).sum(axis=1),
        (1 - cosine**2).clip(1e-12),
    )
    range_a, range_b = (on_a - cosine * on_b) / square, (cosine * on_a - on_b) / square
    gap_m = np.linalg.norm(range_a[:, None] * along_a - range_b[:, None] * along_b - base_m, axis=1)
    return range_a, range_b, np.sqrt(square), gap_m


def _same_tick(tick: Indices, source: Indices) -> tuple[Indices, Indices]:
    """Every pair of rows from different views at one tick."""
    later = np.searchsorted(tick, tick, side="right") - np.arange(len(tick)) - 1
    first = np.arange(len(tick)).repeat(later)
    second = first + 1 + np.arange(len(first)) - (later.cumsum() - later).repeat(later)
    return first[source[first] != source[second]], second[source[first] != source[second]]


def in_stretches(met: Beams) -> Beams:
    ticks, step_m = np.diff(met.tick), np.linalg.norm(np.diff(met.point_m, axis=0), axis=1)
    is_break = (ticks > _LONGEST_GAP_TICKS) | (
        step_m > _JUMP * met.range_m[1:] * np.sqrt(ticks) + 5 * met.range_sigma_m[1:]
    )
    stretch = np.append(0, is_break.cumsum())[: len(met)]
    is_long = np.bincount(stretch)[stretch] >= _FEWEST_TICKS
    numbers = np.unique(stretch[is_long], return_inverse=True)[1]
    return replace(met[is_long], tracklet=numbers)
