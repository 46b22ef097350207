"""From a shoot and its rig to runs, or to a team's athletes."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace

import numpy as np

from skytrail.errors import SkytrailError
from skytrail_calibration.rig.model import Rig, RigCamera
from skytrail_calibration.shoot import Shoot, View
from skytrail_calibration.shoot.model import UNKNOWN_ALTITUDE_M
from skytrail_ground.fusion.body import centre_of_mass
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.folder import Fused, Matches
from skytrail_ground.fusion.line import athlete_line, unscaled_line
from skytrail_ground.fusion.runs import split_runs
from skytrail_ground.fusion.team.athletes import sample_s, track_team
from skytrail_ground.fusion.team.ground import levelled
from skytrail_ground.fusion.team.spots import Watch
from skytrail_ground.fusion.trajectory import Run
from skytrail_ground.fusion.views import footage, sightings

_SAME_PLACE_M = 0.05

_Placed = list[tuple[View, RigCamera]]


def fuse_shoot(shoot: Shoot, rig: Rig) -> Fused:
    if shoot.is_team:
        return _team(shoot, rig)
    placed, terrain = placed_views(shoot, rig), shoot.terrain
    floor = Floor(terrain.in_frame(rig.origin)) if terrain and rig.origin and rig.scale_known else None
    if floor and (feet_m := rig.surveyed(np.reshape([*shoot.survey.gates.values()], (-1, 3)))) is not None:
        floor = floor.through(feet_m)
    has_heights = all(view.flight.knows_altitude for view, _ in placed if view.flight)
    if floor and not has_heights:
        floor = replace(floor, sigma_m=UNKNOWN_ALTITUDE_M)
    views = [sightings(*pair) for pair in placed]
    stretches, remarks = athlete_line(views, floor) if rig.scale_known else unscaled_line(views)
    if not stretches:
        raise SkytrailError(
            "the athlete could not be placed: no two cameras agree on them, and no camera sees them "
            "against a terrain model; check that the rig is this shoot's, or give --terrain, or --sport team"
        )
    boxed = np.concatenate([np.isfinite(view.range_m) for view in views]).mean() > 0.5
    if boxed and rig.scale_known and rig.up_known:
        stretches = [centre_of_mass(part) for part in stretches]
    runs, rest = split_runs(stretches, scale_known=rig.scale_known, up_known=rig.up_known)
    fused = _fused(shoot, rig, runs, [*remarks, *_limits(shoot, rig)])
    return replace(fused, terrain=terrain if floor and has_heights else None, rest=rest)


def _team(shoot: Shoot, rig: Rig) -> Fused:
    if not rig.scale_known:
        how = next(
            (finding.text for finding in rig.findings if finding.problem == "scale"), "it has no scale"
        )
        raise SkytrailError(f"a team needs a rig in metres, and {how}")
    watches, notes = _watches(shoot, rig), []
    if not rig.up_known and (level := levelled(rig, watches, sample_s(watches))):
        rig, watches = level, _watches(shoot, level)
        notes.append("The rig did not know which way is up, so it is turned to make the ground level.")
    team = track_team(watches)
    matches = {w.camera.name: Matches(w.seen, owner) for w, owner in zip(watches, team.owners, strict=True)}
    if unused := [view.name for view, _ in placed_views(shoot, rig) if view.name not in matches]:
        notes.append(f"Left out, because a team needs boxes from fixed cameras: {', '.join(unused)}.")
    notes += [*team.notes, *_limits(shoot, rig)]
    return replace(_fused(shoot, rig, team.athletes, notes), up_known=True, is_team=True, matches=matches)


def _watches(shoot: Shoot, rig: Rig) -> list[Watch]:
    watches = []
    for view, camera in placed_views(shoot, rig):
        seen = view.observations
        if not (is_box := np.isfinite(seen.size_px.sum(axis=1))).all():
            seen = seen[is_box]
        if not view.flight and len(seen) and seen.time_s[0] < seen.time_s[-1]:
            watches.append(Watch(camera, seen))
    if not watches:
        raise SkytrailError(
            "a team needs boxes from fixed cameras: a tracks.txt, w and h in points.csv, or video"
        )
    return watches


def _fused(shoot: Shoot, rig: Rig, runs: list[Run], remarks: Sequence[str]) -> Fused:
    placed = placed_views(shoot, rig)
    findings = (f"{finding.camera or 'The rig'}: {finding.text}." for finding in rig.findings)
    return Fused(
        runs=runs,
        scale_known=rig.scale_known,
        up_known=rig.up_known,
        origin=rig.origin,
        shoot=shoot.folder,
        marks={
            name: at for name, place in shoot.survey.places.items() if (at := rig.surveyed(place)) is not None
        },
        rig=rig,
        terrain=None,
        footage=[video for pair in placed for video in footage(*pair)],
        notes=[*shoot.notes, *findings, *remarks],
        unix_s=_unix_s(placed),
    )


def check_origin(shoot: Shoot, rig: Rig) -> None:
    """A flight's poses are about the shoot's origin, which moves with a new survey or first flight."""
    is_flown = any(view.flight and view.name in rig.cameras for view in shoot.views)
    if is_flown and rig.origin and shoot.origin:
        apart_m = float(np.linalg.norm(rig.origin.ned(astuple(shoot.origin))))
        if apart_m > _SAME_PLACE_M:
            raise SkytrailError(
                f"the rig's origin is {apart_m:.1f} m from the shoot's, so it is another shoot's, or a "
                "survey or a flight has been added since; leave out --rig to calibrate again"
            )


def placed_views(shoot: Shoot, rig: Rig) -> _Placed:
    placed = [(view, rig.cameras[view.name]) for view in shoot.views if view.name in rig.cameras]
    if not placed:
        theirs, ours = ", ".join(rig.cameras), ", ".join(view.name for view in shoot.views)
        raise SkytrailError(f"the rig's cameras ({theirs}) are not the shoot's ({ours}); rename the folders")
    return [(view, _at_its_size(view, camera)) for view, camera in placed]


def _at_its_size(view: View, camera: RigCamera) -> RigCamera:
    """A view with neither lens nor video has only a guess of a size, and the rig knows better."""
    try:
        return replace(camera, lens=camera.lens.scaled(*view.size)) if view.lens or view.videos else camera
    except SkytrailError as error:
        raise SkytrailError(f"the rig's {view.name}: {error}") from error


def _limits(shoot: Shoot, rig: Rig) -> Iterator[str]:
    explained = {finding.camera for finding in rig.findings}
    if missing := [view.name for view in shoot.views if view.name not in {*rig.cameras, *explained}]:
        yield f"Left out, because the rig does not place them: {', '.join(missing)}."
    if not rig.scale_known:
        yield "With no scale, x_m, y_m and z_m are in the rig's own unit, and there is no GPX or KML."
    elif not rig.origin:
        yield "The rig has no place on the earth, so there is no GPX or KML" + (
            ", and no terrain." if shoot.terrain else "."
        )
    if shoot.survey.gates and rig.rig_from_survey is None:
        yield "The rig is not tied to survey.csv, so its gates cannot be used."


def _unix_s(placed: _Placed) -> float | None:
    stamps = [
        (np.hypot(stamp.sigma_s, stamp.clock_sigma_s), stamp.unix_s - camera.clock.offset_s)
        for view, camera in placed
        if (stamp := view.started)
    ]
    return min(stamps)[1] if stamps else None
