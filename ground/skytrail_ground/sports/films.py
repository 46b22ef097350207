"""The videos that `skytrail trail` writes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from skytrail.api import Step, load_and_follow
from skytrail.camera.sources import Source, open_source
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box, Point
from skytrail.results import refuse_earlier
from skytrail.track.compensation import Compensator
from skytrail.track.target import State
from skytrail_calibration.shoot.model import Observations
from skytrail_calibration.shoot.tables import POINTS, TARGET, read_sightings
from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.sports.analysis import analyse
from skytrail_ground.sports.trail import Glimpse, draw_run, draw_track

_NAME = "trail.mp4"
_LEAST_S = 0.5


def film_runs(folder: Path, out: Path, *, overwrite: bool) -> Iterator[Path]:
    fused = read_fused(folder)
    analysis, lines = analyse(fused), {run.id: run.trajectory for run in fused.runs}
    films = {}
    for result in analysis.runs:
        showing = [video for video in fused.footage if _shows(video, lines[result.run.id])]
        for number, video in enumerate(showing, 1):
            camera = re.sub(r"\W+", "-", video.camera)
            films[f"run{result.run.id:02d}-{number}-{camera}.mp4"] = video, result
    if not films:
        raise SkytrailError(f"no video of {fused.shoot} shows a run")
    if missing := [video.path for video, _ in films.values() if not video.path.is_file()]:
        raise SkytrailError(f"{missing[0]} is no longer there")
    refuse_earlier(out, films, overwrite=overwrite)
    out.mkdir(parents=True, exist_ok=True)
    for name, (video, result) in films.items():
        draw_run(out / name, video, analysis.frame, result)
        yield out / name


def _shows(video: Footage, line: Trajectory) -> bool:
    part = line.between(video.start_s + _LEAST_S, video.end_s - _LEAST_S)[::25]
    pixels = (
        video.pixels(place_m[None], time_s)
        for place_m, time_s in zip(part.position_enu_m, part.time_s, strict=True)
    )
    return any(((pixel > 0) & (pixel < (video.lens.width, video.lens.height))).all() for pixel in pixels)


def film_video(
    video: Path,
    out: Path,
    track: Path | None,
    pick: Box | Point | None,
    model: Path | None,
    *,
    overwrite: bool,
) -> Path:
    refuse_earlier(out, [_NAME], overwrite=overwrite)
    if video.resolve() == (out / _NAME).resolve():
        raise SkytrailError(f"{video} would be replaced by its own copy; choose another --out")
    seen = _read_track(track) if track else None
    with open_source(video) as source:
        glimpses = (
            _from_track(source, seen)
            if seen
            else _from_tracker(load_and_follow(source, pick, model, None, None))
        )
        out.mkdir(parents=True, exist_ok=True)
        draw_track(out / _NAME, _of_someone(glimpses, track or video), source.fps)
    return out / _NAME


def _read_track(path: Path) -> Observations:
    if path.name.lower() not in (TARGET, POINTS):
        raise SkytrailError(
            f"{path} must be called {TARGET} (boxes) or {POINTS} (centres), which tells its columns' meaning"
        )
    seen = read_sightings(path, ())
    if not len(seen) or (np.diff(seen.time_s) == 0).any():
        raise SkytrailError(
            f"{path} holds {'several people at once' if len(seen) else 'nobody'}; it must hold one athlete"
        )
    return seen


def _from_tracker(steps: Iterable[Step]) -> Iterator[Glimpse]:
    for frame, target, _ in steps:
        athlete_px = target.box.centre if target.box and target.state is State.TRACKING else None
        yield Glimpse(frame.time_s, frame.image, athlete_px, target.camera_motion)


def _from_track(source: Source, seen: Observations) -> Iterator[Glimpse]:
    compensator = None
    for frame in source:
        compensator = compensator or Compensator((frame.image.shape[1], frame.image.shape[0]))
        row = int(np.abs(seen.time_s - frame.time_s).argmin())
        is_now = abs(seen.time_s[row] - frame.time_s) <= 0.5 / (source.fps or 30)
        motion = compensator.step(frame.image, None, None)
        athlete_px = Point(*seen.pixel[row].tolist()) if is_now else None
        yield Glimpse(frame.time_s, frame.image, athlete_px, None if motion.is_cut else motion.homography)


def _of_someone(glimpses: Iterable[Glimpse], source: Path) -> Iterator[Glimpse]:
    """A video with nothing drawn on it is no result."""
    is_drawn = False
    for glimpse in glimpses:
        is_drawn |= glimpse.athlete_px is not None
        yield glimpse
    if not is_drawn:
        raise SkytrailError(f"{source} shows no athlete at any time of the video")
