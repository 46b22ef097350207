"""What a coach asks of each athlete in a game: how far, how fast, and how much of it at speed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.sports.pace import Pace
from skytrail_ground.sports.signals import stretches

BANDS_KM_H = {"walking": 0, "jogging": 7, "running": 15, "fast": 20, "sprinting": 25}
"""The speed at which each begins."""
HELD_S = 1.0
"""A top speed, or a sprint, lasts at least this long."""
_BANDS_M_S = np.array(list(BANDS_KM_H.values())) / 3.6


@dataclass(frozen=True, eq=False)
class Effort:
    """In the unit of the paces. The bands and sprints mean something only if that is the metre."""

    seen_s: float
    distance: float
    mean_speed: float
    top_speed: float | None
    by_band: Floats
    sprints: int


def effort_of(paces: Sequence[Pace]) -> Effort:
    by_band = np.sum([_by_band(pace) for pace in paces], axis=0)
    seen_s, distance = sum(pace.step_s * len(pace.speed) for pace in paces), float(by_band.sum())
    held = np.concatenate([held_speed(pace) for pace in paces])
    top = max(float(np.nanmax(held)), distance / seen_s) if np.isfinite(held).any() else None
    return Effort(seen_s, distance, distance / seen_s, top, by_band, sum(map(_sprints, paces)))


def held_speed(pace: Pace) -> Floats:
    """The mean over HELD_S round each moment, or NaN where any of that is unsure."""
    count = max(round(HELD_S / pace.step_s), 1)
    speed = np.where(pace.is_sure, pace.speed, np.nan)
    padded = np.pad(speed, (count // 2, (count - 1) // 2), constant_values=np.nan)
    return np.convolve(padded, np.full(count, 1 / count), "valid")[: len(speed)]


def _by_band(pace: Pace) -> Floats:
    bands = _BANDS_M_S.searchsorted(pace.speed, "right") - 1
    return np.asarray(np.bincount(bands, pace.speed * pace.step_s, len(_BANDS_M_S)), float)


def _sprints(pace: Pace) -> int:
    """A sprint ends only once the athlete is below the band before, so that wavering does not count twice."""
    efforts = stretches(pace.speed >= _BANDS_M_S[-2], pace.time_s, 1.5 * pace.step_s)
    return sum(bool((pace.speed[rows] >= _BANDS_M_S[-1]).sum() * pace.step_s >= HELD_S) for rows in efforts)
