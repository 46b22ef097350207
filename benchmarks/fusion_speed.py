"""Time and memory of `skytrail fuse` as a shoot grows, and the live fuser's cost for one observation."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time

import numpy as np

from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.rig.model import Rig, RigCamera
from skytrail_ground.fusion.live import LiveFuser, Observation
from skytrail_ground.fusion.sightings import across

LENS = Camera.from_fov(1920, 1080, 1.4)
RANDOM = np.random.default_rng(0)


def path_m(time_s: np.ndarray) -> np.ndarray:
    return np.stack([25 * np.sin(time_s / 2), 20 * np.cos(time_s / 2.7), 5 * np.sin(time_s / 1.3)], axis=-1)


def ring_m(count: int) -> np.ndarray:
    angles = np.arange(count) * 2 * np.pi / count
    return np.column_stack([70 * np.cos(angles), 70 * np.sin(angles), np.full(count, 15.0)])


def write_shoot(folder: Path, minutes: float, random: np.random.Generator) -> None:
    """One unbroken track is the worst case, since each stretch is solved whole."""
    cameras = {}
    for number, place_m in enumerate(ring_m(4)):
        name, forward = f"cam{number}", -place_m / np.linalg.norm(place_m)
        right, up = across(forward[None])[0]
        cameras[name] = camera = RigCamera(name, LENS, place_m, np.column_stack([forward, right, -up]))
        time_s = np.arange(random.uniform(0, 0.03), 60 * minutes, 1 / 30)
        pixels = random.normal(LENS.pixels((path_m(time_s) - place_m) @ camera.enu_from_camera), 1.0)
        (folder / name).mkdir(parents=True)
        write_camera(LENS, folder / name / "camera.yaml")
        np.savetxt(folder / name / "points.csv", np.column_stack([time_s, pixels]), "%.4f", ",")
    write_rig(Rig(cameras), folder / "rig.toml")


def fuse(minutes: float) -> str:
    with TemporaryDirectory() as scratch:
        write_shoot(shoot := Path(scratch, "shoot"), minutes, RANDOM)
        command = ["fuse", shoot, "--rig", shoot / "rig.toml", "--out", Path(scratch, "out")]
        process = subprocess.Popen(
            [Path(sys.executable).with_name("skytrail"), *command], stdout=subprocess.DEVNULL
        )
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return (
        f"{minutes:g} min, 4 cameras: {used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1000:.0f} MB"
    )


def live(seconds: float = 10) -> str:
    """16 cameras at 60 Hz, up to 100 ms late, with 10% repeated and 5% false."""
    arrivals = []
    for number, place_m in enumerate(ring_m(16)):
        for time_s in np.arange(RANDOM.uniform(0, 1 / 60), seconds, 1 / 60):
            ray = RANDOM.normal(path_m(time_s) - place_m, 5 if RANDOM.random() < 0.05 else 0.07)
            seen = Observation(f"cam{number}", time_s, place_m, ray[None] / np.linalg.norm(ray), 1e-3)
            arrivals += [(time_s + RANDOM.uniform(0, 0.1), seen) for _ in range(1 + (RANDOM.random() < 0.1))]
    fuser, costs_s, errors_m = LiveFuser(), [], []
    for now_s, seen in sorted(arrivals, key=lambda arrival: arrival[0]):
        start = thread_time()
        fuser.add(seen, now_s)
        cost_s, estimate = thread_time() - start, fuser.estimate(now_s)
        if now_s > 2:
            costs_s.append(cost_s)
            errors_m.append(np.linalg.norm(estimate.position_enu_m - path_m(now_s)))
    mean_us, worst_us = 1e6 * np.mean(costs_s), 1e6 * np.percentile(costs_s, 99)
    return f"live: {mean_us:.0f} us each, p99 {worst_us:.0f} us, error {np.mean(errors_m):.2f} m"


if __name__ == "__main__":
    print(live())
    fuse(0.1)
    for length in (1, 10, 100):
        print(fuse(length))
