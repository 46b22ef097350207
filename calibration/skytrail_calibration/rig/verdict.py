"""How far a rig can be trusted, and what to do about its weak cameras."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from skytrail.arrays import Floats
from skytrail_calibration.rig.adjust import Fit
from skytrail_calibration.rig.choose import Doubt
from skytrail_calibration.rig.frame import Frame
from skytrail_calibration.rig.meet import Beams, cast
from skytrail_calibration.rig.model import Finding, Problem, Quality, RigCamera
from skytrail_calibration.rig.sightings import OUTLIER_SIGMAS
from skytrail_calibration.rig.tracks import TICK_S, Track
from skytrail_calibration.rig.unknowns import LENS, OFFSET, PLACE, strains

_WEAK_SHARE, _WEAK_RAD, _WEAK_S = 0.02, math.radians(1), 0.02
_LOOSE_RAD = math.radians(2.5)
_POOR_RAD, _POOR_NOISES = 0.002, 2.0
_OTHER_FOCAL = 0.04
_MOST_UNMATCHED = 0.25
_SURVEY_MISS_M = 0.5
_PATH_SAMPLES, _MOST_STRAIN = 40, 10.0

_ADVICE = {
    "no-overlap": "no overlap, since its track matches no other camera's; aim it to share ten seconds of the "
    "course with another camera or the drone, and keep it still, with stabilisation off",
    "straight-line": "the track that it shares is a straight line, about which it could stand anywhere; "
    "film some turns, or mark four surveyed points in its marks.csv",
    "several-offsets": "its track fits several clock offsets{apart}, as with a repeating rhythm or too "
    "little overlap; film another run without stopping the cameras, or record sound",
    "survey": "its track does not fit where survey.csv puts it; check that row and that heights are above "
    "sea level, or remove it",
    "several-poses": "the track that it shares is too flat or short to tell where it stands; film another "
    "line, let a third camera see the same stretch, or mark four surveyed points in its marks.csv",
}
_REMEDIES = {
    "lens": "its focal length is {:+.0%} from its lens file's; in-camera stabilisation crops the picture, as "
    "does zoom, so calibrate the lens as it films",
    "stabilisation": "its picture wanders by {:.1f} px in a way that no lens explains; switch off in-camera "
    "stabilisation, and steady the tripod",
    "poor-fit": "it misses the others by {:.1f} px; check its tracking and its frame times",
    "moved": "{:.0%} of the time it sees the athlete elsewhere than the others do; was it knocked, paused or "
    "stabilised? Split its recording where that happened",
    "weak": "{}; film more runs, or let two other cameras see the same stretch",
    "survey": "the athlete puts it {:.1f} m from its place in survey.csv; check that row",
}


def refusal(name: str, doubt: Doubt) -> Finding:
    apart = f" ({', '.join(f'{offset_s:+.1f}' for offset_s in doubt.offsets_s)} s from the best)"
    return Finding(doubt.problem, name, "left out: " + _ADVICE[doubt.problem].format(apart=apart))


def is_loose(camera: RigCamera, gimbal_sigma_rad: float) -> bool:
    """So uncertain that the uncertainty, which is linear, no longer bounds the error.

    A rough gimbal, such as a DJI's, turns the whole rig with it, which is no fault of a camera's.
    """
    return not camera.mounting and camera.quality.angle_sigma_rad > max(_LOOSE_RAD, 2 * gimbal_sigma_rad)


def graded(cameras: Mapping[str, RigCamera], fit: Fit, frame: Frame, timekeeper: str) -> dict[str, RigCamera]:
    is_free = frame.from_reference is None and not any(camera.mounting for camera in fit.cameras.values())
    poses, paths_m, graded = _pose_sigmas(fit, is_free=is_free), _path_sigmas_m(fit, is_free=is_free), {}
    surprise = _surprise(fit)
    for name, camera in cameras.items():
        quality = Quality()
        if name in fit.sightings and len(seen := fit.sightings[name].seen):
            miss_px = np.linalg.norm(fit.misses[name].pixel, axis=1)
            fits = (
                miss_px
                <= max(OUTLIER_SIGMAS * fit.noise[name].scale, (miss_px / seen.sigma_px).min())
                * seen.sigma_px
                + 1e-9
            )
            clocks = [fit.slots.get(one, fit.slots[name])[OFFSET] for one in (name, timekeeper)]
            variance_s2 = (fit.covariance[np.ix_(clocks, clocks)] * [[1, -1], [-1, 1]]).sum()
            residual_px = math.sqrt((miss_px[fits] ** 2).mean() / 2)
            # No model of a lens is exact, and the path follows as much of that error as the residual shows.
            residual_m = residual_px / camera.lens.fx * np.median(fit.misses[name].point[:, 0])
            quality = Quality(
                residual_px,
                len(seen),
                int((~fits).sum()),
                *poses[name],
                math.sqrt(abs(variance_s2)),
                math.hypot(surprise * paths_m[name], residual_m),
            )
        graded[name] = replace(camera, quality=quality)
    return graded


def _surprise(fit: Fit) -> float:
    """How many times further than expected the lenses had to move, if they did: Birge's ratio. What the
    athlete cannot show of them bends the whole line, and is then as much worse than expected."""
    moved = [
        np.divide(*strains(fit.cameras[name], seen.track))[LENS]
        for name, seen in fit.sightings.items()
        if len(seen)
    ]
    return max(math.sqrt(np.square(moved).clip(max=_MOST_STRAIN**2).mean()), 1.0) if moved else 1.0


def _path_sigmas_m(fit: Fit, *, is_free: bool) -> dict[str, float]:
    """Far less than a camera's angle times its range, since the other cameras hold the path too."""
    points = {}
    for name, seen in fit.sightings.items():
        if len(seen):
            rows = np.linspace(0, len(seen) - 1, _PATH_SAMPLES).astype(np.int64)
            time_s = fit.cameras[name].clock.rig_s(seen.seen.time_s[rows])
            points[name] = fit.splines.basis(seen.spline[rows], time_s)[0] + 1
    if not points:
        return {}
    every = np.concatenate([*points.values()])
    slopes = fit.reduced.control_slopes(fit.splines, every).reshape(-1, len(fit.covariance))
    # A path that is only late as a whole gives the same line, speeds and splits.
    places_m = fit.splines.control_m[every]
    modes = (fit.splines.control_m[every + 1] - places_m).reshape(-1, 1)
    if is_free:
        rigid = [_place_modes(place_m) for place_m in places_m - places_m.mean(axis=0)]
        modes = np.column_stack([modes, np.vstack(rigid)])
    slopes -= modes @ np.linalg.lstsq(modes, slopes, rcond=None)[0]
    variances_m2 = (slopes @ fit.covariance * slopes).sum(axis=1).reshape(-1, _PATH_SAMPLES, 3).mean(axis=2)
    return {name: math.sqrt(abs(np.median(row))) for name, row in zip(points, variances_m2, strict=True)}


def _pose_sigmas(fit: Fit, *, is_free: bool) -> dict[str, tuple[float, float]]:
    """Where nothing ties the rig to a frame, what turning, shifting and scaling it can undo is left out."""
    cameras = list(fit.cameras.values())
    rows = np.concatenate([fit.slots[camera.name][: PLACE.stop] for camera in cameras])
    covariance = fit.covariance[np.ix_(rows, rows)]
    if is_free:
        places_m = np.array([camera.position_m for camera in cameras])
        places_m -= places_m.mean(axis=0)
        modes = np.vstack(
            [_rigid_modes(camera, place_m) for camera, place_m in zip(cameras, places_m, strict=True)]
        )
        units = np.tile(np.repeat([abs(places_m).max(), 1.0], 3), len(cameras))
        projection = np.eye(len(rows)) - modes @ np.linalg.pinv(modes * units[:, None]) * units
        covariance = projection @ covariance @ projection.T
    sigmas = np.sqrt(abs(covariance.diagonal()).reshape(-1, 2, 3).sum(axis=2))
    return {
        camera.name: (math.nan if camera.mounting else float(position_m), float(angle_rad))
        for camera, (angle_rad, position_m) in zip(cameras, sigmas, strict=True)
    }


def _rigid_modes(camera: RigCamera, place_m: Floats) -> Floats:
    """6 x 7: what each small turn, shift and scaling of the rig does to a camera's pose."""
    return np.vstack([np.pad(camera.enu_from_camera.T, ((0, 0), (0, 4))), _place_modes(place_m)])


def _place_modes(place_m: Floats) -> Floats:
    return np.column_stack([np.cross(np.eye(3), place_m).T, np.eye(3), place_m])


def judged(camera: RigCamera, track: Track, fit: Fit, frame: Frame, ranged: Beams) -> Iterator[Finding]:
    for problem, amount in _faults(camera, track, fit, frame, ranged):
        yield Finding(problem, camera.name, _REMEDIES[problem].format(amount))


def _faults(
    camera: RigCamera, track: Track, fit: Fit, frame: Frame, ranged: Beams
) -> Iterator[tuple[Problem, float | str]]:
    quality, misses, focal = camera.quality, fit.misses[camera.name], camera.lens.fx / track.lens.fx - 1
    if track.view.lens and not track.view.lens_is_guess and abs(focal) > _OTHER_FOCAL:
        yield "lens", focal
    noise_px = max(track.jitter_px, float(np.median(track.seen.sigma_px)))
    if quality.residual_px > max(_POOR_NOISES * noise_px, _POOR_RAD * camera.lens.fx):
        is_slow = quality.residual_px > _POOR_NOISES * _jitter_px(misses.pixel)
        yield "stabilisation" if is_slow else "poor-fit", quality.residual_px
    elif not camera.mounting and (share := _unmatched(camera, track, ranged)) > _MOST_UNMATCHED:
        yield "moved", share
    range_m = float(np.median(np.linalg.norm(misses.point, axis=1)))
    if quality.position_sigma_m > _WEAK_SHARE * range_m and camera.name not in frame.ties.places_m:
        yield "weak", "its place is loosely known, which a row in survey.csv would mend"
    elif quality.position_sigma_m > _WEAK_SHARE * range_m or quality.angle_sigma_rad > _WEAK_RAD:
        yield "weak", "its pose is loosely known"
    elif quality.clock_sigma_s > _WEAK_S:
        yield "weak", f"its clock is known only to {1000 * quality.clock_sigma_s:.0f} ms"
    miss_m = math.dist(frame.ties.places_m.get(camera.name, camera.position_m), camera.position_m)
    if miss_m > _SURVEY_MISS_M:
        yield "survey", miss_m


def _jitter_px(miss_px: Floats) -> float:
    """The part of the misses that changes from frame to frame."""
    return float(np.quantile(abs(np.diff(miss_px, axis=0)), 0.68)) / math.sqrt(2)


def _unmatched(camera: RigCamera, track: Track, ranged: Beams) -> float:
    """Of the ticks at which it sees someone move near the athlete, the share at which nobody is there."""
    beams = cast(camera, track)
    beams = beams[np.isin(beams.tick, ranged.tick) & (beams.motion > 0.5)]
    known = ranged[np.searchsorted(ranged.tick, beams.tick)]
    toward_m = known.point_m - camera.position_m
    range_m = np.linalg.norm(toward_m, axis=1)
    miss_rad = np.linalg.norm(toward_m / range_m[:, None] - beams.direction, axis=1)
    sigma_rad = np.hypot(beams.sigma_rad, known.range_sigma_m / range_m)
    near, hit = (len(np.unique(beams.tick[miss_rad < most])) for most in (0.15, 0.004 + 5 * sigma_rad))
    return 1 - hit / near if near * TICK_S > 3 else 0.0
