"""Lines with a known truth, and the fused shoots that hold them."""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_calibration.rig.model import Rig, RigCamera
from skytrail_ground.fusion.folder import Fused
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.trajectory import RATE_HZ, Run, Trajectory
from skytrail_hil.world import Pose, World, WorldSpec, body

ORIGIN = LocalFrame(47.0, 11.0, 2000.0)
LENS = Camera.from_fov(1280, 720, math.radians(50), (-0.08, 0.02, 0, 0, 0))
PITCH_RAD, SPACING_M, SWING_M = math.radians(20), 25.0, 3.0
ENU_FROM_SLOPE = Rotation.from_euler("yz", [PITCH_RAD, 0.7]).as_matrix()
"""The slope's axes run down it, to the left, and out of it."""


def line_of(time_s, position_m, noise_m=0.0, seed=0):
    """The noise lasts a few tenths of a second, as a smoother leaves it."""
    noise = gaussian_filter1d(
        np.random.default_rng(seed).normal(size=position_m.shape), 0.2 * RATE_HZ, axis=0
    )
    position_m = position_m + noise_m * noise / noise.std()
    ones, sigma_m = np.ones(len(time_s), np.int64), max(noise_m, 0.01)
    velocity = np.gradient(position_m, time_s, axis=0)
    return Trajectory(
        time_s, position_m, velocity, np.full(position_m.shape, sigma_m), 3.5 * sigma_m * ones, 2 * ones
    )


def weave(down_m=None, swing_m=SWING_M, start_s=0.0, noise_m=0.0, seed=0):
    """A sine down a plane. `down_m` is how far down it is at each sample: by default 300 m at 15 m/s."""
    down_m = np.arange(0, 300, 15 / RATE_HZ) if down_m is None else down_m
    left_m = (swing_m(down_m) if callable(swing_m) else swing_m) * np.sin(math.pi * down_m / SPACING_M)
    on_slope_m = np.column_stack([down_m, left_m, np.full(len(down_m), 0.72)])
    return line_of(start_s + np.arange(len(down_m)) / RATE_HZ, on_slope_m @ ENU_FROM_SLOPE.T, noise_m, seed)


def poles(count=12):
    """1.5 m inside each apex of `weave`. The first is passed on its left."""
    return {
        f"gate{n + 1:02d}": ENU_FROM_SLOPE @ ((n + 0.5) * SPACING_M, (-1) ** n * (SWING_M - 1.5), 0)
        for n in range(count)
    }


def without(line, start_s, end_s):
    return line[(line.time_s < start_s) | (line.time_s > end_s)]


def fused_of(*lines, marks=None, footage=(), shoot=Path("no shoot"), scale_known=True, up_known=True):
    runs = [Run(number, f"Run {number}", line) for number, line in enumerate(lines, 1)]
    origin = ORIGIN if scale_known and up_known else None
    rig = Rig({"camera": RigCamera("camera", LENS, np.zeros(3), np.eye(3))}, scale_known, up_known, origin)
    return Fused(runs, scale_known, up_known, origin, shoot, marks or {}, rig, None, list(footage), [])


@cache
def world_of(discipline, seed=1, **spec):
    return World(WorldSpec(discipline=discipline, **spec), seed)


@cache
def _centres_m(world):
    time_s = np.arange(0, world.duration_s, 1 / RATE_HZ)
    return time_s, body.mass_centres(np.array([world.joints_ned_m(t)[0] for t in time_s])) @ ENU_FROM_NED


def athlete(world, noise_m=0.0, seed=0):
    return line_of(*_centres_m(world), noise_m, seed)


def survey(world):
    gates = {f"gate{number:02d}": gate for number, gate in enumerate(world.gates_ned_m, 1)}
    return {name: ENU_FROM_NED @ at for name, at in (world.pipe.marks_ned_m if world.pipe else gates).items()}


def camera(name, eye_m, target_m, path=Path("video.mp4"), start_s=0.0, end_s=60.0):
    pose = Pose.looking_at(ENU_FROM_NED @ eye_m, ENU_FROM_NED @ target_m)
    x, y, z, w = Rotation.from_matrix(ENU_FROM_NED @ pose.ned_from_camera).as_quat()
    return Footage(name, path, LENS, start_s, end_s, 1.0, np.array([[0, *eye_m, w, x, y, z]]))


def tap(footage, point_m, **more):
    x, y = footage.pixels(point_m[None], 1.0)[0].tolist()
    return {"camera": footage.camera, "time_s": 1.0, "x": x, "y": y} | more


def taps_file(folder, taps):
    (path := folder / "taps.json").write_text(json.dumps({"version": 1, "taps": taps}))
    return path
