"""A halfpipe's lips from taps anywhere along them: each is the straight line that their rays touch.

The take-offs say roughly where the lips are, which settles what the rays of one camera leave open.
"""

from collections.abc import Sequence

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.sports.gates import Mark
from skytrail_ground.sports.locate import Ray, shared_sigmas_rad
from skytrail_ground.sports.pipe import Lips
from skytrail_ground.sports.signals import lengths, unit

_OUTSIDE_M = 1.15
"""From the rider's usual place at a wall to its lip."""
_ASIDE_M, _UNEVEN_M, _ASKEW = 0.3, 0.05, 0.005
_PITCH_OVER_M = 120.0
"""The guess of the pitch is out by about that of the height in this length."""
_MOST_MISS_M, _AGREE_SIGMAS, _STRAIGHT_M, _LEAST_SINE = 2.0, 4.0, 0.03, 0.05


def tapped_lips(rays: Sequence[Ray], rough: Lips, notes: list[str]) -> list[Mark]:
    """The ends of each lip that was tapped. The worst tap is dropped until the rest agree."""
    ends_m = {wall: own_m[[0, -1]] + (0, wall * _OUTSIDE_M, 0) for wall, own_m in rough.walls.items()}
    touches = [min((_touch(ray, rough, *lip) for lip in ends_m.items()), key=_miss_m) for ray in rays]
    kept = [(ray, *touch) for ray, touch in zip(rays, touches, strict=True) if _miss_m(touch) < _MOST_MISS_M]
    prior = [_ASIDE_M, _ASIDE_M, rough.sigma_m, _UNEVEN_M, _ASKEW, rough.sigma_m / _PITCH_OVER_M]
    marks: list[Mark] = []
    while kept and not marks:
        own, walls, slopes, misses_m, ranges_m = zip(*kept, strict=True)
        sigmas_m = np.hypot(shared_sigmas_rad(own) * ranges_m, _STRAIGHT_M)
        rows, targets = np.array(slopes) / sigmas_m[:, None], misses_m / sigmas_m
        covariance = np.linalg.inv(rows.T @ rows + np.diag(np.power(prior, -2.0)))
        unknowns = covariance @ rows.T @ targets
        if (left := abs(rows @ unknowns - targets)).max() > _AGREE_SIGMAS:
            del kept[left.argmax()]
            continue
        marks = [
            each for wall in set(walls) for each in _ends(rough, wall, ends_m[wall], unknowns, covariance)
        ]
    if unused := len(rays) - len(kept):
        notes.append(f"Left out {unused} of the taps on lips, which lie off a straight lip or look along it.")
    return marks


def _ends(rough: Lips, wall: int, ends_m: Floats, unknowns: Floats, covariance: Floats) -> list[Mark]:
    moves = np.array([_moves(wall, along_m) for along_m in np.linspace(ends_m[0, 0], ends_m[1, 0], 9)])
    sigma_m = float(np.sqrt((moves[:, 2] @ covariance * moves[:, 2]).sum(axis=1).mean()))
    places_m = (ends_m + moves[[0, -1]] @ unknowns) @ rough.axes.rows + rough.axes.origin_m
    return [Mark("lip", "taps", place_m, sigma_m) for place_m in places_m]


def _miss_m(touch: tuple[int, Floats, float, float]) -> float:
    return abs(touch[2])


def _touch(ray: Ray, rough: Lips, wall: int, ends_m: Floats) -> tuple[int, Floats, float, float]:
    """The wall, how the unknowns bring its lip towards the ray, how far there is to go, and the range."""
    origin_m, direction = rough.axes.local(ray.origin_m), rough.axes.rows @ ray.direction
    along = unit(np.array([1.0, 0.0, rough.rise]))
    across = np.cross(direction, along)
    (range_m, down_m), *_ = np.linalg.lstsq(
        np.column_stack([direction, -along]), ends_m[0] - origin_m, rcond=None
    )
    if lengths(across) < _LEAST_SINE or range_m <= 0:
        return wall, np.zeros(0), np.inf, 0.0
    slopes = unit(across) @ _moves(wall, ends_m[0, 0] + down_m * along[0])
    return wall, slopes, float(unit(across) @ (origin_m - ends_m[0])), float(range_m)


def _moves(wall: int, along_m: float) -> Floats:
    """How the unknowns move the lip there. They are how far aside each lip is from its guess, how far up
    both are and the left more, and how aside and up change down the pipe."""
    return np.array([[0.0] * 6, [wall > 0, wall < 0, 0, 0, along_m, 0], [0, 0, 1, wall / 2, 0, along_m]])
