"""From a shoot to its rig."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skytrail.errors import SkytrailError
from skytrail_calibration.lens.board import Board
from skytrail_calibration.rig import verdict
from skytrail_calibration.rig.choose import Doubt
from skytrail_calibration.rig.frame import Distance, Reference
from skytrail_calibration.rig.game import MARKS_ADVICE, game_rig
from skytrail_calibration.rig.grow import Growth
from skytrail_calibration.rig.marks import Marked, board_marks, marked_pose, surveyed_marks
from skytrail_calibration.rig.meet import Beams
from skytrail_calibration.rig.model import Clock, Finding, Rig, RigCamera
from skytrail_calibration.rig.search import LEAST_OVERLAP_S
from skytrail_calibration.rig.tracks import Track, track_of
from skytrail_calibration.shoot import Shoot
from skytrail_calibration.shoot.kind import tally

MAX_HOURS = 48

_MOST_STARTS, _MOST_PEOPLE = 8, 6
_NEEDS_MARKS = f"a team's players do not place the cameras; give fuse a --rig, or else {MARKS_ADVICE}"


class Solved(NamedTuple):
    rig: Rig
    path: Beams
    """Where two views met."""


def calibrate_rig(
    shoot: Shoot,
    *,
    distance: Distance | None = None,
    board: Board | None = None,
    say: Callable[[str], None] | None = None,
    is_team: bool | None = None,
) -> Rig:
    """Views that cannot be placed for certain are left out, each with a finding that says why.

    With `is_team` None, a game is told by how people move.
    """
    return solve(shoot, distance=distance, board=board, say=say, is_team=is_team).rig


def solve(
    shoot: Shoot,
    *,
    distance: Distance | None = None,
    board: Board | None = None,
    say: Callable[[str], None] | None = None,
    is_team: bool | None = None,
) -> Solved:
    reference = _reference(shoot, distance, board)
    is_game = _is_game(shoot) if is_team is None else is_team
    if is_game and (found := game_rig(shoot, reference)):
        return Solved(*found)
    if is_game and _people_a_frame(shoot) > _MOST_PEOPLE:
        raise SkytrailError(_NEEDS_MARKS)
    tracks, say = _tracks(shoot), say or (lambda _: None)
    growth, doubts = _largest(shoot, tracks, reference, say)
    growth.finish()
    if board is None and (marked := _found_gates(shoot, growth)):
        say(f"Found surveyed gates in {', '.join(marked)}")
        growth.tighten(marked)
    frame, cameras = growth.frame, _trusted(growth, doubts)
    findings = list(_findings(shoot, tracks, growth, cameras, doubts))
    if not cameras and is_game:
        raise SkytrailError(_NEEDS_MARKS)
    if not cameras:
        worst = min(
            (finding for finding in findings if finding.camera),
            key=lambda finding: finding.problem.startswith("no-"),
        )
        raise SkytrailError(
            f"no two cameras could be placed; {worst.camera}: {worst.text.removeprefix('left out: ')}"
        )
    is_flown = any(camera.mounting for camera in cameras.values())
    from_survey = frame.from_reference if reference.cameras_m or reference.points_m else None
    origin = shoot.origin if is_flown or (reference.is_geodetic and from_survey is not None) else None
    rig = Rig(_on_one_clock(cameras), frame.scale_known, frame.up_known, origin, from_survey, tuple(findings))
    return Solved(rig, growth.met)


def _is_game(shoot: Shoot) -> bool:
    if shoot.survey.is_course or any(view.flight for view in shoot.views):
        return shoot.is_team
    return shoot.is_team or bool(tally(view.observations for view in shoot.views).is_team)


def _people_a_frame(shoot: Shoot) -> float:
    times_s = [view.observations.time_s for view in shoot.views]
    return sum(map(len, times_s)) / max(sum(len(np.unique(each)) for each in times_s), 1)


def _found_gates(shoot: Shoot, growth: Growth) -> dict[str, Marked]:
    """If the shoot's detector knows gates. The default one does not."""
    views = [view for view in shoot.views if view.videos and view.name in growth.cameras]
    into_rig = growth.frame.from_reference
    if not (views and shoot.model and shoot.survey.gates) or into_rig is None:
        return {}
    # The detector's runtime is slow to import.
    from skytrail.detect.gates import load_gate_detector
    from skytrail.detect.load import is_engine
    from skytrail_calibration.rig.gates import gate_marks

    if is_engine(shoot.model) or (detector := load_gate_detector(shoot.model)) is None:
        return {}
    feet_m = np.array([*shoot.survey.gates.values()]) @ into_rig[:, :3].T + into_rig[:, 3]
    path = growth.ranged(growth.tracks)
    return {
        view.name: marked
        for view in views
        if (marked := gate_marks(detector, view, growth.cameras[view.name], feet_m, path))
    }


def _trusted(growth: Growth, doubts: dict[str, Doubt]) -> dict[str, RigCamera]:
    """In the shoot's order, graded. Those that turn out too loose join the doubts."""
    cameras = {name: growth.cameras[name] for name in growth.tracks if name in growth.cameras}
    if growth.fit:
        cameras = verdict.graded(cameras, growth.fit, growth.frame, _timekeeper(cameras).name)
    flights = filter(None, (growth.tracks[name].view.flight for name in cameras))
    gimbal_rad = min((float(np.median(flight.path.attitude_sigma_rad)) for flight in flights), default=0.0)
    loose = {name for name, camera in cameras.items() if verdict.is_loose(camera, gimbal_rad)}
    doubts |= dict.fromkeys(loose, Doubt("several-poses"))
    cameras = {
        name: camera
        for name, camera in cameras.items()
        if camera.mounting or (camera.quality.sightings and name not in loose)
    }
    is_alone = len({growth.tracks[name].view.camera for name in cameras}) < 2
    return {name: camera for name, camera in cameras.items() if camera.mounting or not is_alone}


def _tracks(shoot: Shoot) -> dict[str, Track]:
    for view in shoot.views:
        if len(view.observations) and np.ptp(view.observations.time_s) > MAX_HOURS * 3600:
            raise SkytrailError(
                f"{view.name} spans over {MAX_HOURS} hours, the limit; are its times in seconds?"
            )
    ground = shoot.terrain.in_frame(shoot.origin) if shoot.terrain and shoot.origin else None
    tracks = {view.name: track_of(view, ground) for view in shoot.views}
    tracks = {
        name: track
        for name, track in tracks.items()
        if track.view.flight or track.moving_s >= LEAST_OVERLAP_S
    }
    if len({track.view.camera for track in tracks.values()}) < 2 and not any(
        view.flight for view in shoot.views
    ):
        seeing = ", ".join(tracks) or "none"
        raise SkytrailError(
            f"a rig needs a drone, or two cameras that see someone move; in {shoot.folder}: {seeing}"
        )
    return tracks


def _reference(shoot: Shoot, distance: Distance | None, board: Board | None) -> Reference:
    survey = shoot.survey
    names = {
        name.lower() for view in shoot.views for name in (view.camera, *(mark.name for mark in view.marks))
    }
    for name in distance[:2] if distance else ():
        if name.lower() not in names:
            raise SkytrailError(f"--distance: {name!r} is neither a camera nor a name in a marks.csv")
    if board is None:
        marked = {view.name: marks for view in shoot.views if (marks := surveyed_marks(view, survey.places))}
        return Reference(survey.cameras, survey.gates | survey.markers, marked, survey.geodetic, distance)
    marked = {
        view.name: marks
        for view in shoot.views
        if (marks := board_marks(shoot.folder / view.camera, view, board))
    }
    if not marked:
        raise SkytrailError(
            f"--board needs a board.png or board.jpg in a fixed camera's folder in {shoot.folder}"
        )
    return Reference(marked=marked, distance=distance)


def _largest(
    shoot: Shoot, tracks: Mapping[str, Track], reference: Reference, say: Callable[[str], None]
) -> tuple[Growth, dict[str, Doubt]]:
    """A drone's frame takes in all that it saw. Fixed cameras may fall into groups, of which one is kept."""

    def promise(name: str) -> tuple[bool, bool, bool, float]:
        track, marked = tracks[name], reference.marked.get(name)
        is_posed = bool(marked and marked_pose(marked, track.lens))
        return bool(track.view.flight), is_posed, track.view.lens is not None, track.moving_s

    grown: list[Growth] = []
    left, doubts = dict(tracks), dict[str, Doubt]()
    while len(grown) < _MOST_STARTS and len(left) > max((len(growth.cameras) for growth in grown), default=0):
        grown.append(growth := Growth(shoot, left, reference, max(left, key=promise)))
        for names in growth.grow():
            say(f"Placed {', '.join(names)}")
        doubts |= {name: doubt for name, doubt in growth.doubts.items() if doubt.problem != "no-overlap"}
        left = {name: track for name, track in left.items() if name not in growth.cameras}
        if growth.frame.scale_known and any(camera.mounting for camera in growth.cameras.values()):
            break
    return max(grown, key=lambda growth: len(growth.cameras)), doubts


def _findings(
    shoot: Shoot,
    tracks: Mapping[str, Track],
    growth: Growth,
    cameras: Mapping[str, RigCamera],
    doubts: Mapping[str, Doubt],
) -> Iterator[Finding]:
    ranged = growth.ranged(growth.tracks)
    for view in shoot.views:
        name = view.name
        if name not in tracks:
            yield Finding("no-track", name, "left out: it sees nobody move; check its aim and its tracking")
        elif name not in cameras:
            yield verdict.refusal(name, doubts.get(name, Doubt("no-overlap")))
        elif growth.fit and cameras[name].quality.sightings:
            yield from verdict.judged(cameras[name], growth.tracks[name], growth.fit, growth.frame, ranged)
        elif growth.fit:
            yield Finding(
                "no-overlap", name, "no ground camera was matched to this flight, so it stands alone"
            )
    yield from growth.frame.findings
    if not growth.frame.scale_known:
        text = (
            "the scale is unknown; put two placed cameras in survey.csv, or run calibrate rig with --distance"
        )
        yield Finding("scale", "", text)


def _timekeeper(cameras: Mapping[str, RigCamera]) -> RigCamera:
    """The first flight, or else the first camera."""
    return min(cameras.values(), key=lambda camera: not camera.mounting)


def _on_one_clock(cameras: Mapping[str, RigCamera]) -> dict[str, RigCamera]:
    zero = _timekeeper(cameras).clock
    return {
        name: replace(
            camera,
            clock=Clock((camera.clock.offset_s - zero.offset_s) / zero.rate, camera.clock.rate / zero.rate),
        )
        for name, camera in cameras.items()
    }
