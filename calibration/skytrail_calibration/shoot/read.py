"""Reading a shoot's folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.record.log_file import LogReader
from skytrail.site.terrain import read_terrain
from skytrail.team.keypoints import KEYPOINTS_FILE
from skytrail_calibration.formats import read_lens
from skytrail_calibration.shoot import clocks, kind, layout
from skytrail_calibration.shoot.clips import as_videos
from skytrail_calibration.shoot.dji import TAKE_OFF, Telemetry
from skytrail_calibration.shoot.flights import read_flight
from skytrail_calibration.shoot.layout import Finder, Recording
from skytrail_calibration.shoot.model import Observations, Shoot, Survey, Video, View
from skytrail_calibration.shoot.sound import listen
from skytrail_calibration.shoot.survey import read_survey, unmatched
from skytrail_calibration.shoot.tables import MARKS, read_marks, read_sightings
from skytrail_calibration.shoot.tracking import Tracking

_USUAL_SIZES = ((1280, 720), (1920, 1080), (2704, 1520), (3840, 2160), (5312, 2988), (7680, 4320))
_EDGE_PX, _PINNED_SHARE = 1.0, 0.02
_MOST_OUTSIDE = 0.05


def read_shoot(
    folder: Path,
    *,
    model: Path | str | None = None,
    say: Callable[[str], None] | None = None,
    is_team: bool | None = False,
) -> Shoot:
    """Cameras that have only video are tracked with `model`, once; `say` is told how that is going.

    With `is_team` None, the way that people move decides that.
    """
    say = say or (lambda _: None)
    model = Path(model) if model else _files(folder).get(layout.MODEL)
    shoot = _Reader(folder, Tracking(folder, model, say), say).shoot(is_team)
    return replace(shoot, heard=listen(shoot, say), model=model)


def glance(folder: Path) -> Shoot:
    """Without tracking or listening, so that a camera with only video has no observations."""
    return _Reader(folder, None, lambda _: None).shoot(is_team=False)


def _files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise SkytrailError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}")
    return layout.files_in(folder)


class _Reader:
    def __init__(self, folder: Path, tracking: Tracking | None, say: Callable[[str], None]) -> None:
        self._folder, self._files, self._tracking, self._say = folder, _files(folder), tracking, say
        self._notes: list[str] = []
        self._cameras = self._find_cameras()
        self._survey = Survey()
        self._origin: LocalFrame | None = None
        if path := self._files.get(layout.SURVEY):
            self._survey, self._origin = read_survey(path, self._cameras)

    def shoot(self, is_team: bool | None) -> Shoot:
        terrain = read_terrain(path) if (path := self._files.get(layout.TERRAIN)) else None
        takes = [(camera, take) for camera, takes in self._cameras.items() for take in takes]
        # Tracking takes long, so whatever can be refused without it comes first.
        for camera, take in takes:
            self._lens(camera, take, take.clips[0].size if take.clips else None)
        quick_first = sorted(takes, key=lambda each: (not each[1].log, not each[1].sightings))
        bare = [
            (camera, take) for camera, take in takes if not (take.log or take.sightings or take.subtitles)
        ]
        found = {take: self._view(camera, take) for camera, take in quick_first if (camera, take) not in bare}
        if is_team is None:
            is_team = self._shows_team([*filter(None, found.values())], [as_videos(t.clips) for _, t in bare])
        found |= {take: self._view(camera, take, is_team=is_team) for camera, take in bare}
        views = [view for _, take in takes if (view := found[take])]
        views = views if is_team else [_without_cut_boxes(view) for view in views]
        if not views:
            raise SkytrailError(f"no camera of {self._folder} can be used: {'; '.join(self._notes[-3:])}")
        views, clashes = clocks.with_own_clocks(views)
        self._notes += clashes
        busy = {v.name: clocks.Busy(v.started, clocks.busy_times_s(v)) for v in views if v.started}
        stamps, notes = clocks.line_up(busy)
        views = [replace(view, started=stamps.get(view.name)) for view in views]
        flown = (view.flight.terrain for view in views if view.flight)
        terrain = terrain or next(filter(None, flown), None)
        told = (*self._notes, *notes, *unmatched(self._survey, views))
        return Shoot(
            self._folder, tuple(views), self._survey, self._origin, terrain, notes=told, is_team=is_team
        )

    def _shows_team(self, views: list[View], untracked: list[tuple[Video, ...]]) -> bool:
        """A course or a terrain is a racer's, and so is a flight, unless the fixed cameras show a game."""
        if self._survey.is_course or layout.TERRAIN in self._files or not self._tracking:
            return False
        known = [view.observations for view in views if not view.flight]
        is_flown = any(view.flight for view in views)
        seen = kind.tally([*known, *map(self._tracking.sample, [] if is_flown else untracked)])
        if untracked and not (is_flown or seen.is_game):
            seen = kind.tally([*known, *(self._tracking.observations(each, "watched") for each in untracked)])
        is_team = kind.shows_team(seen, is_followed=is_flown)
        if choice := kind.choice_made(seen, is_team=is_team):
            self._say(choice)
        return is_team

    def _find_cameras(self) -> dict[str, list[Recording]]:
        cameras = {}
        for folder in layout.cameras_in(self._folder):
            found = Finder(folder)
            if found.recordings:
                cameras[folder.name] = found.recordings
            elif found.unplayable:
                raise SkytrailError(next(iter(found.unplayable.values())))
            elif layout.nearest(layout.LENSES, folder, folder):
                self._notes.append(f"{folder.name} is left out: it has a lens, but no recording")
            self._notes += [f"{why}, so it is left out" for why in found.unplayable.values()]
            self._notes += [f"{path} is left out: no flight log goes with it" for path in found.unused]
        if not cameras:
            raise SkytrailError(
                f"{self._folder} is not a shoot: none of its folders holds a video, a flight log, "
                "tracks.txt or points.csv; `skytrail import` makes one"
            )
        return cameras

    def _view(self, camera: str, take: Recording, *, is_team: bool = False) -> View | None:
        top, name = self._folder / camera, self._name(camera, take)
        view = (
            self._flown(name, camera, take, take.log)
            if take.log
            else self._filmed(name, camera, take, is_team)
        )
        if view is None:
            return None
        # A moving camera's marks hold times, which are those of one flight.
        is_shared = view.flight is None or len(self._cameras[camera]) == 1
        marks = layout.nearest((MARKS,), take.folder, top if is_shared else take.folder)
        keypoints = layout.files_in(take.folder).get(KEYPOINTS_FILE)
        if keypoints and sum(other.folder == take.folder for other in self._cameras[camera]) > 1:
            raise SkytrailError(f"{keypoints} lies beside several recordings; give each a folder of its own")
        return replace(view, folder=top, marks=read_marks(marks) if marks else (), keypoints=keypoints)

    def _name(self, camera: str, take: Recording) -> str:
        takes = self._cameras[camera]
        if len(takes) == 1:
            return camera
        is_alone = sum(other.folder == take.folder for other in takes) == 1
        path = take.folder if is_alone else take.files[0]
        twins = sum(other.files[0].with_suffix("") == path.with_suffix("") for other in takes) > 1
        return (path if is_alone or twins else path.with_suffix("")).relative_to(self._folder).as_posix()

    def _flown(self, name: str, camera: str, take: Recording, log: Path) -> View | None:
        if (logged := read_flight(LogReader(log), self._origin)) is None:
            self._notes.append(f"{name} is left out: {log.name} has no frame with a position and an attitude")
            return None
        self._origin, size = logged.origin, (logged.lens.width, logged.lens.height)
        lens = self._lens(camera, take, size)
        view = View(name, camera, size, lens or logged.lens, logged.observations, logged.flight)
        videos = as_videos(take.clips, logged.video_start_s)
        return replace(
            view, lens_is_guess=not (lens or logged.is_calibrated), videos=videos, started=logged.started
        )

    def _filmed(self, name: str, camera: str, take: Recording, is_team: bool) -> View | None:
        first, videos = take.clips[0] if take.clips else None, as_videos(take.clips)
        telemetry = None
        if take.subtitles:
            telemetry = Telemetry(take.subtitles, [video.start_s for video in videos] or [0.0])
            if why := telemetry.unusable:
                self._notes.append(f"{name} is left out: {why}")
                return None
        if take.sightings:
            seen = read_sightings(take.sightings, take.clips)
        elif self._tracking:
            seen = self._tracking.observations(
                videos, "followed" if telemetry else "team" if is_team else "watched"
            )
        else:
            seen = Observations.none()
        if self._tracking and not len(seen):
            self._notes.append(f"{name} saw nobody move")
        lens = self._lens(camera, take, first.size if first else None)
        size = (lens.width, lens.height) if lens else first.size if first else self._guess_size(name, seen)
        _check_inside(take.sightings or take.folder, seen, size)
        view = View(
            name, camera, size, lens, seen, videos=videos, started=clocks.stamp_of(take.folder, first, camera)
        )
        return self._aloft(view, telemetry) if telemetry else view

    def _aloft(self, view: View, telemetry: Telemetry) -> View:
        self._origin, take_off_m = self._origin or telemetry.origin(), None
        if self._survey.geodetic and TAKE_OFF in self._survey.markers:
            take_off_m = self._origin.altitude_m + self._survey.markers[TAKE_OFF][2]
        self._notes += [f"{view.name}: {cost}" for cost in telemetry.costs(take_off_m)]
        seen, flight = telemetry.flight(view.observations, self._origin, take_off_m)
        return replace(
            view,
            observations=seen,
            flight=flight,
            lens=view.lens or telemetry.lens(view.size),
            lens_is_guess=view.lens is None,
            started=telemetry.started(view.camera) or view.started,
        )

    def _lens(self, camera: str, take: Recording, size: tuple[int, int] | None) -> Camera | None:
        path = layout.nearest(layout.LENSES, take.folder, self._folder / camera)
        return read_lens(path, name=camera, size=size) if path else None

    def _guess_size(self, name: str, seen: Observations) -> tuple[int, int]:
        reach_px = np.quantile(seen.pixel, 0.999, axis=0) if len(seen) else 0.0
        sizes = (turned for size in _USUAL_SIZES for turned in (size, size[::-1]))
        width, height = next((size for size in sizes if np.all(reach_px <= np.array(size))), _USUAL_SIZES[-1])
        self._notes.append(f"{name} has no lens and no video, so its picture is taken to be {width}x{height}")
        return width, height


def _check_inside(path: Path, seen: Observations, size: tuple[int, int]) -> None:
    """A box may hold the whole of someone who is mostly beyond the edge."""
    outside = (abs(seen.pixel / size - 0.5) > 0.52 + np.nan_to_num(seen.size_px) / size / 2).any(axis=1)
    if outside.sum() > _MOST_OUTSIDE * len(seen):
        raise SkytrailError(
            f"{outside.mean():.0%} of {path} lies outside the {size[0]}x{size[1]} picture; "
            "it must be of the same size as the lens and the video"
        )


def _without_cut_boxes(view: View) -> View:
    """The centre of a box that the picture's edge cuts is not the body's."""
    seen, flight = view.observations, view.flight
    room_px = np.minimum(seen.pixel, np.array(view.size) - seen.pixel) - seen.size_px / 2
    whole = ~((room_px < _EDGE_PX) | _is_pinned(seen, view.size)).any(axis=1)
    if flight:
        ranges = [part if part is None else part[whole] for part in (flight.range_m, flight.range_sigma_m)]
        flight = replace(flight, poses=flight.poses[whole], range_m=ranges[0], range_sigma_m=ranges[1])
    return replace(view, observations=seen[whole], flight=flight)


def _is_pinned(seen: Observations, size: tuple[int, int]) -> NDArray[np.bool_]:
    """n x 2. A tracker that gives only a point holds it just inside the edge while the athlete leaves."""
    repeats = np.pad(np.diff(seen.pixel, axis=0) == 0, ((1, 1), (0, 0)))[: len(seen) + 1]
    at_edge = np.minimum(seen.pixel, np.array(size) - seen.pixel) < _PINNED_SHARE * max(size)
    return np.asarray(np.isnan(seen.size_px) & at_edge & (repeats[:-1] | repeats[1:]))
