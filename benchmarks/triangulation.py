"""Triangulation from pixels, side by side with aniposelib, which needs an environment of its own.

PYTHONPATH=onboard:ground PEER/bin/python benchmarks/triangulation.py
"""

from collections.abc import Callable
from functools import partial
from time import process_time

import cv2
import numpy as np
from aniposelib import cameras as anipose

from skytrail.geometry.camera import Camera
from skytrail_ground.fusion.triangulate import triangulate_pixels

CAMERAS, NOISE_PX = 4, 1.0
LENS = Camera.from_fov(1920, 1080, 1.2, (-0.1, 0.02, 0.0, 0.0, 0.0))


def rig() -> tuple[np.ndarray, np.ndarray, anipose.CameraGroup]:
    angles = np.arange(CAMERAS) * 2 * np.pi / CAMERAS
    positions = np.column_stack([12 * np.cos(angles), 9 * np.sin(angles), np.full(CAMERAS, 3.0)])
    forward = -positions / np.linalg.norm(positions, axis=1, keepdims=True)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    turns = np.stack([forward, right, np.cross(forward, right)], axis=2)
    matrix = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]
    theirs = [
        anipose.Camera(matrix, LENS.distortion, (1920, 1080), cv2.Rodrigues(turn)[0], -turn @ position)
        for position, turn in zip(positions, turns[:, :, [1, 2, 0]].transpose(0, 2, 1), strict=True)
    ]
    return positions, turns, anipose.CameraGroup(theirs)


def measured(solve: Callable, pixels: np.ndarray, points: np.ndarray) -> tuple[float, float]:
    """Points in a second of processor time, at best of three after a warm-up, and the mean error in mm."""
    seconds = []
    for _ in range(4):
        start = process_time()
        found = np.asarray(solve(pixels))
        seconds.append(process_time() - start)
    return len(points) / min(seconds[1:]), 1000 * np.linalg.norm(found - points, axis=1).mean()


def main() -> None:
    random, (positions, turns, group) = np.random.default_rng(0), rig()

    def ours(pixels: np.ndarray, *, robust: bool) -> np.ndarray:
        return triangulate_pixels([LENS] * CAMERAS, positions, turns, pixels, robust=robust).position

    cases = (
        ("plain", 100_000, False, group.triangulate),
        ("robust", 300, True, lambda pixels: group.triangulate_ransac(pixels)[0]),
    )
    for name, count, robust, theirs in cases:
        points = random.uniform(-1.5, 1.5, (count, 3))
        pixels = random.normal(group.project(points), NOISE_PX)
        if robust:
            wrong = np.arange(0, count, 3)
            pixels[random.integers(0, CAMERAS, len(wrong)), wrong] += random.normal(0, 100, (len(wrong), 2))
        (our_rate, our_mm), (rate, mm) = (
            measured(f, pixels, points) for f in (partial(ours, robust=robust), theirs)
        )
        print(
            f"{name}: {our_rate:,.0f} points/s at {our_mm:.1f} mm; "
            f"aniposelib {rate:,.0f} at {mm:.1f} mm; {our_rate / rate:,.1f} times as fast"
        )


if __name__ == "__main__":
    main()
