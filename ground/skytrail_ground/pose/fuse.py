"""What `skytrail fuse` adds to the athletes' lines: their joints."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.detect.resolve import default_at_hand
from skytrail.errors import SkytrailError
from skytrail.table import MAX_MEGABYTES
from skytrail.team.keypoints import read_keypoints
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.shoot import Shoot, View
from skytrail_calibration.shoot.clips import probe
from skytrail_calibration.shoot.tables import times_of_frames
from skytrail_ground.fusion.folder import Fused
from skytrail_ground.fusion.fuse import placed_views
from skytrail_ground.fusion.trajectory import RATE_HZ, Run
from skytrail_ground.pose.body import body_of
from skytrail_ground.pose.filming import Filmer
from skytrail_ground.pose.joints import Joints
from skytrail_ground.pose.matching import whose
from skytrail_ground.pose.network import DEFAULT_NAME, SUFFIXES, load_poser, pose_model
from skytrail_ground.pose.rays import PoseRays
from skytrail_ground.sports.analysis import is_halfpipe

_TEAM_RATE_HZ = 25

Tabled = dict[str, tuple[Floats, Floats]]
"""By view: times on its clock, and a pose for each."""


def asked_model(poses: bool | None, model: Path | None) -> Path | None:
    """It is tried at once, since poses come only after minutes of tracking."""
    if poses is False and model:
        raise SkytrailError("--pose-model is of no use with --no-poses")
    if poses or model:
        load_poser(model := pose_model(model))
    return model


def within_pose_limit(shoot: Shoot) -> Shoot:
    """A whole match's joints would not fit in memory, and its lines do not need them."""
    megabytes = sum(view.keypoints.stat().st_size for view in shoot.views if view.keypoints) / 1e6
    if megabytes <= MAX_MEGABYTES:
        return shoot
    note = (
        f"No joints are given: the keypoints.csv files hold {megabytes:,.0f} MB, and the limit is "
        f"{MAX_MEGABYTES}. Keep only the rows of the minutes that matter, and fuse again."
    )
    views = tuple(replace(view, keypoints=None) for view in shoot.views)
    return replace(shoot, views=views, notes=(*shoot.notes, note))


def tabled_poses(shoot: Shoot) -> Tabled:
    """Those of each `keypoints.csv`."""
    found = {}
    for view in shoot.views:
        if view.keypoints:
            keypoints = read_keypoints(view.keypoints)
            time_s = times_of_frames(keypoints.source, [probe(video.path) for video in view.videos])
            found[view.name] = time_s + (view.videos[0].start_s if view.videos else 0), keypoints.poses
    return found


def with_joints(
    fused: Fused,
    shoot: Shoot,
    tabled: Tabled,
    model: Path | None,
    sport: str | None,
    say: Callable[[str], None],
) -> Fused:
    """Views with no table are searched with `model`. Without one, only a halfpipe is, and only with
    weights that need no download."""
    if not fused.runs:
        return fused
    placed, poses, notes = placed_views(shoot, fused.rig), dict(tabled), []
    filmed = [(view, camera) for view, camera in placed if view.videos and view.name not in tabled]
    is_due = filmed and model is None and (sport == "halfpipe" if sport else is_halfpipe(fused))
    if is_due and (model := _model_at_hand()) is None:
        notes.append("For spins and flips, fuse again with --poses, which downloads a pose model once.")
    if model:
        filmer = Filmer(fused, model, say)
        poses |= {view.name: filmer.poses(view, camera) for view, camera in filmed}
    joints = _bodies(fused, [(view, camera) for view, camera in placed if view.name in poses], poses)
    if (model or tabled) and not joints:
        notes.append("No joints are given: that needs an athlete's pose from two cameras at once.")
    return replace(fused, joints=joints, notes=[*fused.notes, *notes])


def _model_at_hand() -> Path | None:
    """A `.pt` is of no use without the library that converts it."""
    return default_at_hand(SUFFIXES if find_spec("ultralytics") else (".onnx",), DEFAULT_NAME)


def _bodies(fused: Fused, placed: list[tuple[View, RigCamera]], poses: Tabled) -> dict[int, Joints]:
    """Poses go to the nearest line at first, and then to the body that they are most like."""
    views = [
        (PoseRays.of(view, camera, *poses[view.name]), view.flight is not None) for view, camera in placed
    ]
    bodies: dict[int, Joints] = {}
    owners = [np.zeros(len(rays), np.int64) for rays, _ in views]

    def body(run: Run) -> Joints | None:
        own = [(rays[ids == run.id], is_moving) for (rays, is_moving), ids in zip(views, owners, strict=True)]
        seen = [rays.steadied(run.trajectory) if is_moving else rays for rays, is_moving in own if len(rays)]
        return body_of(seen, run.trajectory, _TEAM_RATE_HZ if fused.is_team else RATE_HZ)

    for _ in range(2):
        before = owners
        owners = [whose(rays, fused.runs, bodies, scale_known=fused.scale_known) for rays, _ in views]
        for run in fused.runs:
            has_changed = any(
                ((a == run.id) != (b == run.id)).any() for a, b in zip(before, owners, strict=True)
            )
            if has_changed and (found := body(run)):
                bodies[run.id] = found
    return dict(sorted(bodies.items()))
