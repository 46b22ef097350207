"""Cameras on tripods: where a team would put them, and what a tracker would find in their pictures."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry import rotation
from skytrail.geometry.camera import Camera
from skytrail.team.keypoints import JOINTS
from skytrail_hil.run.stand_in import BoxErrors, is_plain
from skytrail_hil.stage import Stage
from skytrail_hil.world import Pose, TrueBox, World, body, paths
from skytrail_hil.world.halfpipe import STRETCH_M

FPS = 30.0
POINT_COLUMNS = ("time_s", "x", "y", "w", "h", "track")

_SIZE, _DISTORTION = (1920, 1080), (-0.12, 0.04, 0.0, 0.0, 0.0)
_FOV_RAD = math.radians(18), math.radians(85)
_MARGIN_M = 3.0
"""Round the athlete's line, in the picture."""
_ASIDE_M, _BEYOND_M, _UP_M = (-36.0, -27.0, -18.0, 18.0, 27.0, 36.0), (10.0, 30.0, 50.0), 3.0
_PROBES = 30
_CENTRE_ERROR, _SIZE_ERROR = 0.02, 0.04
_MISSED, _FORGOTTEN_S = 0.03, 0.5
_JOINT_ERROR, _WILD, _SWAPPED = 0.02, 0.03, 0.1
"""A share of the box, of the joints that are anywhere, and of the poses whose left and right are swapped."""


@dataclass(frozen=True)
class GroundCamera:
    name: str
    lens: Camera
    pose: Pose
    started_s: float
    """When its own clock reads zero, on the truth's."""
    clock_rate: float

    def frames(self, until_s: float) -> Iterator[tuple[float, float]]:
        """Each frame's time on the camera's clock, and on the world's, which waits at zero."""
        for own_s in np.arange(0, (until_s - self.started_s) * self.clock_rate, 1 / FPS).tolist():
            yield own_s, max(self.started_s + own_s / self.clock_rate, 0.0)


def set_up(stage: Stage) -> list[GroundCamera]:
    random = Random(f"ground cameras {stage.seed}")
    return [
        GroundCamera(f"ground{number:02d}", lens, pose, -random.uniform(0, 2), random.gauss(1, 30e-6))
        for number, (lens, pose) in enumerate(_spots(stage), 1)
    ]


def stand_in_points(
    frames: Iterable[tuple[float, Sequence[TrueBox]]], random: Random
) -> Iterator[Sequence[object]]:
    """Rows of `POINT_COLUMNS` for everyone in sight. No track number gives the athlete away."""
    errors: dict[int, BoxErrors] = defaultdict(lambda: BoxErrors(random, _CENTRE_ERROR, _SIZE_ERROR))
    tracks: dict[int, tuple[int, float]] = {}
    count = 0
    for own_s, boxes in frames:
        for seen in sorted(boxes, key=lambda seen: seen.box.x):
            if is_plain(seen) and seen.in_frame > 0.999 and random.random() > _MISSED:
                track, last_s = tracks.get(seen.person, (0, -math.inf))
                if own_s - last_s > _FORGOTTEN_S:
                    track = count = count + 1
                tracks[seen.person] = track, own_s
                box = errors[seen.person].spoil(seen.box, own_s)
                yield f"{own_s:.5f}", *(f"{pixel:.2f}" for pixel in (*box.centre, box.w, box.h)), track


def stand_in_poses(camera: GroundCamera, world: World, seed: int) -> tuple[list[int], Floats]:
    """Frames from 1, and the athlete's keypoints in them, with a pose network's kinds of error."""
    rng, frames, poses = np.random.default_rng(seed), [], []
    lasting = rng.normal(size=(len(JOINTS), 2))
    for frame, (_, world_s) in enumerate(camera.frames(world.duration_s), 1):
        seen = next((box for box in world.boxes(world_s, camera.lens, camera.pose) if box.person == 0), None)
        if seen is None or not is_plain(seen) or seen.in_frame < 0.999 or rng.random() < _MISSED:
            continue
        joints_ned_m = body.keypoints(world.joints_ned_m(world_s))[0]
        pixels = camera.lens.pixels((joints_ned_m - camera.pose.position_ned_m) @ camera.pose.ned_from_camera)
        lasting = 0.8 * lasting + 0.6 * rng.normal(size=lasting.shape)
        is_wild = rng.random((len(JOINTS), 1)) < _WILD
        pixels += max(seen.box[2:]) * (_JOINT_ERROR * lasting + is_wild * rng.normal(0, 0.25, lasting.shape))
        if rng.random() < _SWAPPED:
            pixels[1:] = pixels[1:].reshape(-1, 2, 2)[:, ::-1].reshape(-1, 2)
        frames.append(frame)
        poses.append(np.column_stack([pixels, rng.uniform(0.6, 1, len(JOINTS))]))
    return frames, np.reshape(poses, (-1, len(JOINTS), 3))


def _spots(stage: Stage) -> Iterator[tuple[Camera, Pose]]:
    """Each looks along one of the stretches that are spread from start to finish."""
    world, count, reach_m = stage.world, stage.scenario.ground_cameras, stage.scenario.ground_reach_m
    time_s = np.linspace(world.start_s, world.stop_s, 400)
    line_ned_m = np.array([world.athlete(at_s).centre_ned_m for at_s in time_s])
    if pipe := world.pipe:
        for eye_ned_m, aim_ned_m in pipe.viewpoints(count):
            is_near = np.linalg.norm(line_ned_m - aim_ned_m, axis=1) < STRETCH_M / 2
            yield _framing(eye_ned_m, line_ned_m[is_near])
        return
    along_m = paths.distances_m(line_ned_m[:, :2])
    reach_m = min(reach_m, along_m[-1])
    for from_m in np.linspace(0, along_m[-1] - reach_m, count):
        rows = np.searchsorted(along_m[:-1], np.linspace(from_m, from_m + reach_m, _PROBES))
        yield _scout(world, time_s[rows], line_ned_m[rows])


def _scout(world: World, time_s: Floats, line_ned_m: Floats) -> tuple[Camera, Pose]:
    """The spot from which rolls and trees hide least, and the athlete is largest."""
    centre_ne_m, spots = world.course.centre_ne_m, []
    for end_ned_m, outwards in ((line_ned_m[0], -1), (line_ned_m[-1], 1)):
        end = int(np.linalg.norm(centre_ne_m - end_ned_m[:2], axis=1).argmin())
        right = paths.rightwards(centre_ne_m)[end]
        onwards = outwards * np.array([right[1], -right[0]])
        for aside_m, beyond_m in product(_ASIDE_M, _BEYOND_M):
            place_ne_m = centre_ne_m[end] + aside_m * right + beyond_m * onwards
            spots.append(_framing(np.append(place_ne_m, -world.height_m(*place_ne_m) - _UP_M), line_ned_m))

    def worth(spot: tuple[Camera, Pose]) -> float:
        athlete = (seen for at_s in time_s for seen in world.boxes(at_s, *spot) if seen.person == 0)
        return sum(seen.visible**4 * min(seen.box.h, 35.0) ** 0.5 for seen in athlete if is_plain(seen))

    return max(spots, key=worth)


def _framing(eye_ned_m: Floats, line_ned_m: Floats) -> tuple[Camera, Pose]:
    """Turned and zoomed so that the line just fits."""
    pose = Pose.looking_at(eye_ned_m, line_ned_m.mean(axis=0))
    for _ in range(3):
        points = (line_ned_m - eye_ned_m) @ pose.ned_from_camera
        angles_rad = np.arctan2(points[:, 1:], np.hypot(points[:, :1], points[:, 1:2] * (0, 1)))
        margins_rad = _MARGIN_M / np.linalg.norm(points, axis=1, keepdims=True)
        low_rad, high_rad = (angles_rad - margins_rad).min(axis=0), (angles_rad + margins_rad).max(axis=0)
        right_rad, down_rad = (low_rad + high_rad) / 2
        pitch_rad, yaw_rad = rotation.pitch_and_yaw(pose.ned_from_camera[:, 0])
        pose = Pose(
            eye_ned_m, rotation.matrix(rotation.quaternion(pitch_rad - down_rad, yaw_rad + right_rad))
        )
    fov_rad = np.clip(max((high_rad - low_rad) * (1, _SIZE[0] / _SIZE[1])), *_FOV_RAD)
    return Camera.from_fov(*_SIZE, float(fov_rad), _DISTORTION), pose
