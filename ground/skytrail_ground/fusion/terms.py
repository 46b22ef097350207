"""What pulls on the line: each camera's rays, the ground, apparent size, and the line's own stiffness.

Each term gives its equations about the line as it stands, then learns its variance from the next solution.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, percentile_filter

from skytrail.arrays import Floats, Indices
from skytrail_ground.fusion.body import sunk_m
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.sightings import SIZE_ERROR, Sightings, across
from skytrail_ground.fusion.skyline import Equations, Solution
from skytrail_ground.fusion.spline import KNOT_S, Drift, Pace, Samples, Spline, misfit

_TAILS = 4.0
"""The degrees of freedom of Student's t, which the errors are taken to follow."""
_FALSE_SIGMAS = 8.0
_LEAST_NOISE = 0.05**2

_FIRST_JERK_M_S3, _LEAST_JERK_M_S3, _MOST_JERK_M_S3 = 50.0, 0.3, 500.0
_LIMP_M_S3 = 1e4
_STIFFNESS_MEMORY_S = 1.0
_USUAL_SHARE = 0.1

_POSTURE = Pace(0.16, 0.3, most=5.0)
_LENS = Pace(1.0, 5.0, most=2.0)
"""A lens model is a little wrong in each part of the picture, and so is a box from each side."""
_CLOCK, _CLOCK_SIGMA_S = Pace(2.0, 20.0, most=10.0), 0.002
_ATTITUDE, _GNSS = Pace(4.0, 300.0), Pace(2.0, 100.0)
_SNOW, _FLOOR_NOISE_M = Pace(1.0, 40.0), 0.15
_SIZE, _SIZE_NOISE, _SIZE_FRAMES = Pace(2.0, 30.0), 0.7, 90

_Part = tuple[Indices, Floats]
_Mask = NDArray[np.bool_]
_Misses = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From positions and all the unknowns to how far they are out, in sigmas, and the gradients of that."""


class Round(Enum):
    """A line that is nearer to a camera is smaller, and so smoother. In one fit of everything, the line would
    use the slow errors as an excuse to creep up to the camera. So the two are found in turns.
    """

    ERRORS = auto()
    """The slow errors, from how the cameras disagree about a line that has no stiffness."""
    LINE = auto()
    UNCERTAINTY = auto()

    def heeds(self, alone: _Mask) -> _Mask:
        """A camera that is alone can say nothing of its errors."""
        return ~alone | (self is not Round.ERRORS)


class Term(Protocol):
    drifts: list[Drift]

    def equations(self, unknowns: Floats, this: Round) -> list[Equations]: ...

    def learn(self, solution: Solution) -> None: ...


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ni,ni->n", a, b))


def _equations(
    this: Round, free: list[_Part], slow: list[_Part], unknowns: Floats, target: Floats, weight: Floats
) -> Equations:
    if this is Round.LINE:
        target, slow = target - sum(_dot(values, unknowns[columns]) for columns, values in slow), []
    all_columns, all_values = zip(*free, *slow, strict=True)
    return Equations(np.hstack(all_columns), np.hstack(all_values), target, weight)


class Bearings:
    """The angles by which a view's rays miss the line: noise, and drifting errors that are found too."""

    def __init__(self, spline: Spline, seen: Sightings, trust: Floats, alone: _Mask) -> None:
        self.seen, self._trust, self._alone, self._variance = seen, trust, alone, 1.0
        self._position, self._velocity = Samples(spline, seen.time_s), Samples(spline, seen.time_s, 1)
        self._across = across(seen.direction).swapaxes(0, 1)
        # A moving camera's slow errors have drifts of their own.
        lens = _LENS._replace(most=1.0) if seen.moving else _LENS
        self._aim = [[Drift(seen.time_s, _POSTURE), Drift(seen.time_s, lens)] for _ in range(2)]
        self._clock = Drift(seen.time_s, _CLOCK)
        self._attitude = [Drift(seen.time_s, _ATTITUDE) for _ in range(2 * seen.moving)]
        self._place = [Drift(seen.time_s, _GNSS) for _ in range(3 * seen.moving)]
        self.drifts = [*self._aim[0], *self._aim[1], self._clock, *self._attitude, *self._place]

    @property
    def is_true(self) -> _Mask:
        return self._trust > 0

    def equations(self, unknowns: Floats, this: Round) -> list[Equations]:
        seen, velocity_m_s = self.seen, self._velocity.value(unknowns)
        # An error in the camera's place is the same to it as the opposite one in the athlete's.
        off_m = (
            np.array([drift.value(unknowns) for drift in self._place]).T * seen.position_sigma_m
            if seen.moving
            else 0.0
        )
        position_m = self._position.value(unknowns) + off_m
        offset_m = position_m - seen.origin_m
        depth_m = np.maximum(_dot(offset_m, seen.direction), 0.1)
        weight = this.heeds(self._alone) * self._trust / (self._variance * seen.sigma_rad**2)
        self._last = []
        for axis, aside in enumerate(self._across):
            # The angle itself, and not the distance from the ray, which would draw the line to the camera.
            angle = _dot(offset_m, aside) / depth_m
            gradient = (aside - angle[:, None] * seen.direction) / depth_m[:, None]
            free = [
                self._position.along(gradient),
                self._aim[axis][0].times(seen.sigma_rad / 2),
            ]
            slow = [
                self._aim[axis][1].times(seen.sigma_rad / 2),
                self._clock.times(_dot(gradient, velocity_m_s) * _CLOCK_SIGMA_S),
            ]
            if seen.moving:
                slow.append(self._attitude[axis].times(seen.attitude_sigma_rad))
                slow += map(Drift.times, self._place, (gradient * seen.position_sigma_m).T)
            target = _dot(gradient, position_m) - angle
            self._last.append(_equations(this, free, slow, unknowns, target, weight))
        return self._last

    def learn(self, solution: Solution) -> None:
        squares, freedom = np.zeros((2, len(self.seen)))
        for equations in self._last:
            value, variance = solution.of(equations.columns, equations.values)
            squares += ((value - equations.target) / self.seen.sigma_rad) ** 2
            freedom += (1 - variance * equations.weight).clip(0.05, 1)
        self._variance = max((self._trust @ squares + 4) / (freedom[self.is_true].sum() + 4), _LEAST_NOISE)
        sigmas = squares * (2 / freedom) / self._variance
        # Whatever lies within the view's stated error is no false detection, however steady the rest is.
        is_false = (sigmas > _FALSE_SIGMAS**2) & (squares > 3**2)
        self._trust = np.where(is_false, 0.0, (_TAILS + 2) / (_TAILS + sigmas))


class Ranges:
    """Something that says how far along a ray the athlete is. Its error is a drift, and a share of noise."""

    def __init__(self, spline: Spline, drift: Drift, noise: float, misses: _Misses, alone: _Mask) -> None:
        self.time_s, self.drifts = drift.time_s, [drift]
        self._position, self._trust = Samples(spline, drift.time_s), np.ones(len(alone))
        self._noise, self._misses, self._alone = noise, misses, alone

    @classmethod
    def by_floor(cls, spline: Spline, time_s: Floats, floor: Floor, alone: _Mask) -> "Ranges":
        motion = Samples(spline, time_s, 1), Samples(spline, time_s, 2)

        def misses(position_m: Floats, unknowns: Floats) -> tuple[Floats, Floats]:
            clearance_m = floor.clearance_m(position_m) + sunk_m(*(part.value(unknowns) for part in motion))
            return clearance_m / floor.sigma_m, floor.normal(position_m) / floor.sigma_m

        return cls(spline, Drift(time_s, _SNOW), _FLOOR_NOISE_M / floor.sigma_m, misses, alone)

    @classmethod
    def by_size(cls, spline: Spline, seen: Sightings) -> "Ranges":
        # Posture shrinks a box much more than it ever stretches one.
        by_size_m = percentile_filter(seen.range_m, 25, _SIZE_FRAMES, mode="reflect")
        sigma_m = SIZE_ERROR * by_size_m

        def misses(position_m: Floats, _: Floats) -> tuple[Floats, Floats]:
            range_m = _dot(position_m - seen.origin_m, seen.direction)
            return (range_m - by_size_m) / sigma_m, seen.direction / sigma_m[:, None]

        return cls(spline, Drift(seen.time_s, _SIZE), _SIZE_NOISE, misses, np.ones(len(seen), bool))

    def equations(self, unknowns: Floats, this: Round) -> list[Equations]:
        position_m = self._position.value(unknowns)
        miss, gradient = self._misses(position_m, unknowns)
        known = np.isfinite(miss + gradient.sum(axis=1))
        miss, gradient = np.where(known, miss, 0), np.where(known[:, None], gradient, 0)
        free, slow = [self._position.along(gradient)], [self.drifts[0].times(1.0)]
        target, weight = _dot(gradient, position_m) - miss, known * self._trust / self._noise**2
        self._last = _equations(this, free, slow, unknowns, target, this.heeds(self._alone) * weight)
        return [self._last]

    def learn(self, solution: Solution) -> None:
        value, _ = solution.of(self._last.columns, self._last.values)
        self._trust = (_TAILS + 1) / (_TAILS + ((value - self._last.target) / self._noise) ** 2)


class Stiffness:
    """Jerk is noise whose strength the data give, second by second: along the line, aside, and upward.

    So a racer's turns are not flattened, while their speed, a hover or a flight through the air stays smooth.
    """

    def __init__(self, spline: Spline) -> None:
        self.drifts: list[Drift] = []
        time_s = spline.knots_s[1:-2] + KNOT_S / 2
        self._velocity, self._jerk = Samples(spline, time_s, 1), Samples(spline, time_s, 3)
        self._variance = np.full((3, len(time_s)), _FIRST_JERK_M_S3**2)

    def equations(self, unknowns: Floats, this: Round) -> list[Equations]:
        ahead = self._velocity.value(unknowns) + 1e-9
        ahead /= np.linalg.norm(ahead, axis=1, keepdims=True)
        variances = np.full_like(self._variance, _LIMP_M_S3**2) if this is Round.ERRORS else self._variance
        self._last = [
            Equations(*self._jerk.along(axis), np.zeros(len(axis)), 1 / variance)
            for axis, variance in zip((ahead, *across(ahead).swapaxes(0, 1)), variances, strict=True)
        ]
        return self._last

    def learn(self, solution: Solution) -> None:
        for variance, equations in zip(self._variance, self._last, strict=True):
            squares, freedom = misfit(equations, solution)
            squares, freedom = (
                gaussian_filter1d(values, _STIFFNESS_MEMORY_S / KNOT_S) + _USUAL_SHARE * values.mean()
                for values in (squares * variance, freedom)
            )
            variance[:] = (squares / freedom).clip(_LEAST_JERK_M_S3**2, _MOST_JERK_M_S3**2)
