"""A pool, who swims and who officiates in it, and where the camera stands. The seed decides them all."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera
from skytrail_hil.pool import figure
from skytrail_hil.pool.swimmer import Swimmer, scenes_at
from skytrail_hil.world.sight import Pose, discs

LANE_M, DECK_M = 2.5, 0.3
"""A lane's width, and the deck's height above the water."""
WATER_INDEX = 1.33
SIZE_PX = 1280, 720

_AFTERMATH_S = 2.5


class Race:
    def __init__(self, seed: int, laps: int = 2) -> None:
        rng = np.random.default_rng([seed, 0])
        self.seed, self.laps = seed, laps
        self.length_m, self.lanes = int(rng.choice([25, 25, 50])), int(rng.choice([6, 8, 8, 10]))
        self.width_m, self.start_s = self.lanes * LANE_M, rng.uniform(2.5, 4)
        self.camera, self.pose = self._stand(rng)
        self._officials = self._posts(rng)
        taken = np.sort(rng.permutation(self.lanes)[rng.choice([0, 0, 1, 2]) :]).tolist()
        paces_m_s = rng.uniform(1.4, 1.95) * (1 + rng.uniform(0.02, 0.1) * rng.uniform(-1, 1, len(taken)))
        self.swimmers = {
            lane + 1: Swimmer((lane + 0.5) * LANE_M, self.length_m, laps, self.start_s, pace_m_s, rng)
            for lane, pace_m_s in zip(taken, paces_m_s, strict=True)
        }
        """By lane, from 1."""
        self.duration_s = max(one.walls_s[-1] for one in self.swimmers.values()) + _AFTERMATH_S

    @property
    def corners_px(self) -> Floats:
        """Of the water, going round: the start of lane 1, its far end, the last lane's far end, its start."""
        corners = np.array([(0, 0, 0, 0), (1, 0, 0, 0), (1, 1, 0, 0), (0, 1, 0, 0)], float)
        return discs(self.camera, self.pose, corners * (self.length_m, self.width_m, 0, 0))[:, :2]

    def scenes(self, times_s: Floats) -> NDArray[np.str_]:
        """The picture's: a dive or turn lasts from the first swimmer's start to the last one's end."""
        everyone = self.swimmers.values()

        def span(spans_s: list[tuple[float, float]]) -> tuple[float, float]:
            return min(begun for begun, _ in spans_s), max(ended for _, ended in spans_s)

        turns_s = [span([one.turns_s[lap] for one in everyone]) for lap in range(self.laps - 1)]
        finish_s = min(one.walls_s[-1] for one in everyone)
        return scenes_at(times_s, span([one.dive_s for one in everyone]), turns_s, finish_s)

    def swimmers_at(self, times_s: Floats) -> Floats:
        """Times x swimmers x joints x (north, east, down, radius)."""
        return figure.balls(np.stack([one.postures(times_s) for one in self.swimmers.values()], axis=1))

    def officials_at(self, times_s: Floats) -> Floats:
        north_m, east_m, beat_m, period_s, stature_m, facing_rad = self._officials.T
        phase = math.tau * times_s[:, None] / period_s
        swing = 0.4 * (beat_m > 1) * np.sin(phase) * np.sin(5.5 * times_s[:, None])
        postures = np.zeros((len(times_s), len(north_m), figure.POSTURE_SIZE))
        postures[..., figure.NORTH], postures[..., figure.EAST] = north_m - beat_m * np.cos(phase), east_m
        postures[..., figure.DOWN], postures[..., figure.STATURE] = -DECK_M - 0.56 * stature_m, stature_m
        postures[..., figure.PITCH], postures[..., figure.ROLL] = math.pi / 2, facing_rad
        postures[..., figure.RIGHT_ARM], postures[..., figure.LEFT_ARM] = 3 + swing, 3 - swing
        postures[..., figure.RIGHT_HIP], postures[..., figure.LEFT_HIP] = swing, -swing
        return figure.balls(postures)

    def refracted(self, balls: Floats) -> Floats:
        """Where they seem to be: from a low camera, whatever is under water looks much shallower."""
        sight = balls[..., :3] - self.pose.position_ned_m
        steepness = sight[..., 2] / np.linalg.norm(sight, axis=-1)
        seeming = balls.copy()
        seeming[..., 2] *= np.where(balls[..., 2] > 0, seeming_depth(steepness), 1)
        return seeming

    def _stand(self, rng: np.random.Generator) -> tuple[Camera, Pose]:
        """Mostly in a side stand, and just far enough away to see the whole pool."""
        is_aside = rng.random() < 0.65
        azimuth = rng.choice([-1, 1]) * math.pi / 2 + rng.uniform(-1, 1) * (0.4 if is_aside else math.pi / 2)
        elevation = math.radians(rng.uniform(20, 42))
        camera = Camera.from_fov(*SIZE_PX, math.radians(rng.uniform(45, 75)), (rng.uniform(-0.04, 0),))
        away = np.array([math.cos(azimuth), math.sin(azimuth), -math.tan(elevation)])
        reach = np.array([*product((-1.5, self.length_m + 1), (-0.5, self.width_m + 0.5), (0, -2.5), (0,))])
        middle, range_m = np.array([self.length_m / 2, self.width_m / 2, 0]), self.length_m / 2 + 5
        while True:
            pose = Pose.looking_at(eye := middle + range_m * away, middle)
            sights = (reach[:, :3] - eye) @ pose.ned_from_camera
            slopes = sights[:, 1:] / sights[:, :1]
            centred = np.append(1, (slopes.min(axis=0) + slopes.max(axis=0)) / 2)
            pose = Pose.looking_at(eye, eye + pose.ned_from_camera @ centred)
            pixels = discs(camera, pose, reach)[:, :2]
            if ((pixels > 0) & (pixels < SIZE_PX)).all():
                return camera, pose
            range_m *= 1.03

    def _posts(self, rng: np.random.Generator) -> Floats:
        """Judges walk the sides, and timekeepers stand behind some of the lanes at each end."""
        posts = [
            (self.length_m * rng.uniform(0.4, 0.6), east_m, self.length_m * rng.uniform(0.2, 0.4), 0.0)
            for east_m in (-0.6, self.width_m + 0.6, -1.5, self.width_m + 1.5)[: rng.integers(2, 5)]
        ]
        for north_m, facing_rad in ((-1.7, 0.0), (self.length_m + 0.7, math.pi)):
            lanes = np.flatnonzero(rng.random(self.lanes) < rng.uniform(0.1, 0.6))
            posts += [(north_m, (lane + rng.uniform(0.1, 0.9)) * LANE_M, 0.1, facing_rad) for lane in lanes]
        return np.array(
            [
                (
                    north_m,
                    east_m,
                    beat_m,
                    (4 + 5 * beat_m) * rng.uniform(1, 1.4),
                    rng.uniform(1.6, 1.9),
                    facing,
                )
                for north_m, east_m, beat_m, facing in posts
            ]
        )


def seeming_depth(steepness: Floats) -> Floats:
    """As a share of the true depth, by Snell's law. `steepness` is the down part of a unit line of sight."""
    return np.asarray(steepness / np.sqrt(WATER_INDEX**2 - 1 + steepness**2))
