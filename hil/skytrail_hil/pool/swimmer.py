"""One swimmer's race, as key postures with the stroke laid over them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_hil.pool import figure

ON_BLOCK, DIVING, SWIMMING, TURNING, FINISH = "on-block", "diving", "swimming", "turning", "finish"
BLOCK_TOP_M = 0.72

_AFLOAT_M = 0.1


class _Key(NamedTuple):
    """Angles are in degrees."""

    from_wall_m: float
    """From the wall at which this length began."""
    down_m: float
    rise: float = 0
    """Of the head above the level."""
    arms: float = 0
    hips: float = 0
    knees: float = 0
    stroke: float = 0
    """How much of the stroke is laid over the posture."""
    spray: float = 0
    """How much of the body white water hides."""


class Swimmer:
    def __init__(
        self,
        east_m: float,
        length_m: float,
        laps: int,
        start_s: float,
        pace_m_s: float,
        rng: np.random.Generator,
    ) -> None:
        self._east_m, self._length_m, self._rng = east_m, length_m, rng
        self._stature_m, self._cycle_s = rng.uniform(1.62, 1.95), rng.uniform(1.05, 1.5)
        self._splash, self._drift_s = rng.uniform(0.2, 0.55), rng.uniform(6, 15)
        self._keys: list[tuple[float, ...]] = []
        self._time_s, self._lap, self._from_wall_m = 0.0, 0, 0.0
        self.turns_s: list[tuple[float, float]] = []
        """From the head going down to the feet leaving the wall."""
        self.walls_s: list[float] = []
        """When each length ends, by the feet or at last by the hand."""
        self.dive_s = self._dive(start_s)
        """From the hands leaving the block to the feet going under."""
        self._glide(rng.uniform(7, 13), pace_m_s)
        for lap in range(1, laps):
            self._swim(1.5, pace_m_s * 0.97 ** math.log2(lap))
            self._turn()
            self._glide(rng.uniform(4, 10), pace_m_s)
        self._swim(1.25, pace_m_s * 0.97 ** math.log2(laps) * rng.uniform(0.96, 1.04))
        self._finish()
        self._table = np.array(self._keys).T

    def postures(self, times_s: Floats) -> Floats:
        north_m, down_m, pitch, roll, arms, hips, knees, stroke, _ = self._at(times_s)
        phase = math.tau * times_s / self._cycle_s
        is_under_way = (times_s > self.dive_s[1]) & (times_s < self.walls_s[-1])
        flutter, dolphin = (
            0.2 * stroke * np.sin(3 * phase),
            0.25 * (1 - stroke) * np.sin(2 * phase) * is_under_way,
        )
        postures = np.empty((len(times_s), figure.POSTURE_SIZE))
        postures[:, figure.NORTH] = north_m + 0.04 * stroke * np.sin(2 * phase)
        postures[:, figure.EAST] = self._east_m + 0.3 * np.sin(
            math.tau * np.maximum(times_s - self.dive_s[0], 0) / self._drift_s
        )
        postures[:, figure.DOWN], postures[:, figure.PITCH] = down_m, pitch
        postures[:, figure.ROLL] = roll + 0.6 * stroke * np.sin(phase)
        postures[:, figure.RIGHT_ARM] = arms + stroke * (phase % math.tau)
        postures[:, figure.LEFT_ARM] = arms + stroke * ((phase + math.pi) % math.tau)
        postures[:, figure.RIGHT_HIP] = hips + dolphin + flutter
        postures[:, figure.LEFT_HIP] = hips + dolphin - flutter
        postures[:, figure.KNEES], postures[:, figure.STATURE] = knees, self._stature_m
        return postures

    def spray(self, times_s: Floats) -> Floats:
        return self._at(times_s)[-1]

    def scenes(self, times_s: Floats) -> NDArray[np.str_]:
        return scenes_at(times_s, self.dive_s, self.turns_s, self.walls_s[-1])

    def _at(self, times_s: Floats) -> list[Floats]:
        return [np.interp(times_s, self._table[0], column) for column in self._table[1:]]

    def _reach(self, after_s: float, key: _Key, *, twist: float = 0) -> float:
        """Add a key, and give its time. Coming back is going out, mirrored and rolled over."""
        self._time_s, self._from_wall_m = self._time_s + after_s, key.from_wall_m
        if self._lap % 2:
            north_m, pitch, roll = self._length_m - key.from_wall_m, -180 - key.rise, 180 - twist
        else:
            north_m, pitch, roll = key.from_wall_m, key.rise, twist
        angles_rad = map(math.radians, (pitch, roll, key.arms, key.hips, key.knees))
        self._keys.append((self._time_s, north_m, key.down_m, *angles_rad, key.stroke, key.spray))
        return self._time_s

    def _dive(self, start_s: float) -> tuple[float, float]:
        rng, scale = self._rng, self._stature_m / 1.8
        standing = _Key(-0.3, -BLOCK_TOP_M - 0.95 * scale, 80, 170, 14, 8)
        crouched = _Key(-0.5, -BLOCK_TOP_M - 0.8 * scale, -35, 55, 165, 65)
        reach_m = rng.uniform(0.9, 1.15)
        self._reach(0, standing)
        self._reach(start_s - rng.uniform(1.9, 2.4), standing)
        self._reach(0.7, crouched)
        leaving_s = self._reach(start_s - self._time_s + rng.uniform(0.25, 0.45), crouched)
        self._reach(0.2, _Key(-0.05, -1.4, -5, 80, 110, 80))
        self._reach(0.2, _Key(0.85, -1.25, 10, 20, -15, 0))
        self._reach(0.28, _Key(2.0 * reach_m, -0.85, -32, 0, 25, 0, spray=0.1))
        self._reach(0.15, _Key(2.65 * reach_m, -0.15, -36, 0, 5, 0, spray=0.6))
        return leaving_s, self._reach(0.17, _Key(3.35 * reach_m, 0.55, -28, spray=1))

    def _glide(self, to_m: float, pace_m_s: float) -> None:
        depth_m, start_m = self._rng.uniform(0.5, 1.0), self._from_wall_m
        self._reach(0.35, _Key(start_m + 1, depth_m, -4, spray=0.4))
        self._reach((to_m - start_m - 2) / (1.2 * pace_m_s), _Key(to_m - 1, 0.7 * depth_m, 8))
        self._reach(0.7 / pace_m_s, _Key(to_m - 0.3, _AFLOAT_M + 0.05, 8, spray=0.2))
        self._reach(0.3 / pace_m_s, _Key(to_m, _AFLOAT_M, 4, stroke=1, spray=self._splash))

    def _swim(self, short_m: float, pace_m_s: float) -> None:
        """To this far short of the wall, with a surge or a fade on the way."""
        for to_m in np.linspace(self._from_wall_m, self._length_m - short_m - 0.3, 4)[1:]:
            took_s = (to_m - self._from_wall_m) / (pace_m_s * self._rng.uniform(0.95, 1.05))
            self._reach(took_s, _Key(to_m, _AFLOAT_M, 4, stroke=1, spray=self._splash))

    def _turn(self) -> None:
        wall_m, slowness = self._length_m, self._rng.uniform(0.85, 1.25)
        begun_s = self._reach(0.18, _Key(wall_m - 1.5, _AFLOAT_M, -5, 170, spray=self._splash))
        self._reach(0.35 * slowness, _Key(wall_m - 0.95, 0, -85, 150, 95, 25, spray=0.6))
        self._reach(0.2 * slowness, _Key(wall_m - 0.8, 0.2, -150, 70, 125, 90, spray=1))
        self._lap += 1
        self.walls_s.append(self._reach(0.2 * slowness, _Key(0.65, 0.4, 0, 10, 65, 105, spray=1), twist=170))
        self.turns_s.append((begun_s, self._reach(0.3 * slowness, _Key(1.0, 0.5, -4, spray=0.8), twist=110)))

    def _finish(self) -> None:
        wall_m, rng = self._length_m, self._rng
        self.walls_s.append(self._reach(0.18, _Key(wall_m - 1.25, _AFLOAT_M, 2, spray=0.7)))
        self._reach(0.6, _Key(wall_m - 0.8, 0.3, 35, 45, 50, 60, spray=0.5))
        for _ in range(6):
            resting = _Key(
                wall_m - rng.uniform(0.45, 0.8), rng.uniform(0.42, 0.55), 80, rng.uniform(10, 90), 25, 40
            )
            self._reach(rng.uniform(0.8, 2), resting)


def scenes_at(
    times_s: Floats, dive_s: tuple[float, float], turns_s: list[tuple[float, float]], finish_s: float
) -> NDArray[np.str_]:
    is_turning = np.zeros(len(times_s), bool)
    for begun_s, ended_s in turns_s:
        is_turning |= (times_s >= begun_s) & (times_s < ended_s)
    stages = [times_s < dive_s[0], times_s < dive_s[1], times_s >= finish_s, is_turning]
    return np.select(stages, [ON_BLOCK, DIVING, FINISH, TURNING], SWIMMING)
