"""The athlete's place as observations arrive: late, repeated, out of order, and some of them false.

A late ray corrects the present state through the motion since, so each costs the same however late it is.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, compiled
from skytrail.track import kalman
from skytrail_ground.fusion.chains import worth
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.triangulate import GATE_SIGMAS, meetings

LATE_S, EARLY_S = 0.5, 0.1
"""An observation further than this from the present is dropped."""

_JERK_DENSITY_M2_S5 = 600.0
_FIRST_SIGMAS = np.repeat([0.5, 15.0, 10.0], 3)
_SEEING_S, _LOST_S = 0.25, 0.6
_SAME_MOMENT_S, _SWEEP_RAD_S = 0.04, 0.4
_SEARCH_EVERY_S, _PROVEN_S, _TRIAL_S = 0.1, 0.25, 0.8
_BETTER = 1.5
_FRAMES_KEPT = 128
_NO_NOISE = np.zeros((9, 9))


class Observation(NamedTuple):
    """Everyone that one camera saw in one frame, in the rig's frame and time."""

    camera: str
    time_s: float
    origin_m: Floats
    directions: Floats
    """(people, 3), unit vectors."""
    sigma_rad: float
    """With the errors of the camera's own position and attitude, if it moves."""
    followed: bool = False
    """From the drone, which someone pointed at the athlete."""


class Estimate(NamedTuple):
    time_s: float
    position_enu_m: Floats
    velocity_enu_m_s: Floats
    sigma_enu_m: Floats
    speed_sigma_m_s: float
    views: int


class LiveFuser:
    """Follows one person, and tries rivals from the rays left over, in case one of them is the athlete.

    Lengths must be metres, or of that order. It reads no clock, and is for one thread.
    """

    def __init__(self, floor: Floor | None = None) -> None:
        self._floor = floor
        self._athlete: _Person | None = None
        self._rival: _Person | None = None
        self._times: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_FRAMES_KEPT))
        self._spare: dict[str, deque[Observation]] = defaultdict(lambda: deque(maxlen=_FRAMES_KEPT // 4))
        self._searched_s, self._searches = -math.inf, 0

    def add(self, seen: Observation, now_s: float) -> bool:
        """Whether it showed the athlete."""
        if not -EARLY_S <= now_s - seen.time_s <= LATE_S or seen.time_s in self._times[seen.camera]:
            return False
        self._times[seen.camera].append(seen.time_s)
        self._judge(now_s)
        row = self._athlete.take(seen) if self._athlete else None
        if row is not None:
            seen = seen._replace(directions=np.delete(seen.directions, row, axis=0))
        if len(seen.directions):
            self._spare[seen.camera].append(seen)
            if self._rival:
                self._rival.take(seen)
            elif now_s - self._searched_s > _SEARCH_EVERY_S:
                self._searched_s, self._rival = now_s, self._search(seen)
        return row is not None

    def estimate(self, now_s: float) -> Estimate | None:
        """None while nothing says how far away the athlete is."""
        return self._athlete.at(now_s) if self._athlete and not self._athlete.is_lost(now_s) else None

    def _judge(self, now_s: float) -> None:
        athlete, rival = (
            one if one and not one.is_lost(now_s) else None for one in (self._athlete, self._rival)
        )
        if rival and rival.placed_s - rival.found_s > _PROVEN_S:
            if not athlete or rival.worth() > _BETTER * athlete.worth():
                athlete, rival = rival, None
            elif now_s - rival.found_s > _TRIAL_S:
                rival = None
        self._athlete, self._rival = athlete, rival

    def _search(self, seen: Observation) -> "_Person | None":
        """Searches take turns: the likeliest place where someone may be, then the next of all the places."""
        frames = (min(kept, key=lambda one: abs(one.time_s - seen.time_s)) for kept in self._spare.values())
        places = sorted(
            self._places(
                [one for one in frames if abs(one.time_s - seen.time_s) < _SAME_MOMENT_S], seen.time_s
            ),
            key=lambda place: -place[0],
        )
        if not places:
            return None
        self._searches += 1
        turn = self._searches // 2 % len(places) if self._searches % 2 == 0 else 0
        return _Person(seen.time_s, *places[turn][1:], self._floor)

    def _places(self, frames: list[Observation], time_s: float) -> Iterator[tuple[float, Floats, Floats]]:
        camera = np.repeat(np.arange(len(frames)), [len(one.directions) for one in frames])
        origins_m = np.array([one.origin_m for one in frames])[camera]
        directions = np.concatenate([one.directions for one in frames])
        sigma_rad = np.array(
            [math.hypot(2 * f.sigma_rad, _SWEEP_RAD_S * (f.time_s - time_s)) for f in frames]
        )[camera]
        followed = np.array([one.followed for one in frames])[camera]
        met = meetings(0 * camera, camera, origins_m, directions, sigma_rad)
        for point, place in enumerate(zip(met.position, met.covariance, strict=True)):
            rays = met.ray[met.point == point]
            yield worth(float(len(rays)), bool(followed[rays].any()), 0.0), *place
        if self._floor:
            range_m, error_m = self._floor.meet(origins_m, directions, sigma_rad)
            for ray in np.flatnonzero(range_m > 0):
                along_m = directions[ray] * error_m[ray]
                position_m = origins_m[ray] + range_m[ray] * directions[ray]
                yield worth(1.0, bool(followed[ray]), 0.0), position_m, np.outer(along_m, along_m)


class _Person:
    """A filter of position, velocity and acceleration."""

    def __init__(self, time_s: float, position_m: Floats, covariance_m2: Floats, floor: Floor | None) -> None:
        self.found_s = self.placed_s = self._time_s = self._floored_s = time_s
        self._mean, self._covariance = np.append(position_m, np.zeros(6)), np.diag(_FIRST_SIGMAS**2)
        self._covariance[:3, :3] += covariance_m2
        self._floor = floor
        self._last: dict[str, tuple[Observation, float]] = {}
        """Each camera's latest sighting, and its error in metres."""

    def is_lost(self, now_s: float) -> bool:
        return now_s - self.placed_s > _LOST_S

    def worth(self) -> float:
        seeing = self._seeing()
        speed_m_s = math.hypot(*self._mean[3:6]) - math.sqrt(self._covariance[3:6, 3:6].trace())
        return worth(float(len(seeing)), any(seen.followed for seen, _ in seeing), speed_m_s)

    def take(self, seen: Observation) -> int | None:
        """Correct the filter by the nearest of the rays, if one is near enough, and say which."""
        if not len(seen.directions):
            return None
        dt_s = seen.time_s - self._time_s
        row, axes, range_m = _nearest(self._mean, dt_s, np.asarray(seen.origin_m, float), seen.directions)
        sigma_m = range_m * seen.sigma_rad
        if not (range_m > 0 and self._correct(dt_s, axes, axes[:2] @ seen.origin_m, 2 * sigma_m)):
            return None
        if seen.camera not in self._last or seen.time_s > self._last[seen.camera][0].time_s:
            self._last[seen.camera] = seen, sigma_m
        if len(self._seeing()) > 1 or self._rest_on_floor():
            self.placed_s = self._time_s
        return row

    def at(self, time_s: float) -> Estimate:
        mean, covariance = self._mean.copy(), self._covariance.copy()
        kalman.predict(mean, covariance, *_step(time_s - self._time_s, np.eye(3)))
        ahead, seeing = mean[3:6] / max(math.hypot(*mean[3:6]), 1e-9), self._seeing()
        # The slow part of a camera's error does not average out.
        slow_m = min((sigma_m for _, sigma_m in seeing), default=0.0)
        if len(seeing) == 1 and self._floor:
            slow_m = math.hypot(slow_m, self._floor.sigma_m)
        sigma_m = np.hypot(np.sqrt(covariance.diagonal()[:3]), slow_m)
        return Estimate(
            time_s, mean[:3], mean[3:6], sigma_m, math.sqrt(ahead @ covariance[3:6, 3:6] @ ahead), len(seeing)
        )

    def _seeing(self) -> list[tuple[Observation, float]]:
        return [last for last in self._last.values() if self._time_s - last[0].time_s < _SEEING_S]

    def _rest_on_floor(self) -> bool:
        if self._floor is None or self._time_s <= self._floored_s:
            return False
        self._floored_s, position_m = self._time_s, self._mean[None, :3]
        normal, clearance_m = self._floor.normal(position_m)[0], self._floor.clearance_m(position_m)
        axes = np.vstack([normal, np.eye(2, 3)])
        return self._correct(0.0, axes, position_m @ normal - clearance_m, self._floor.sigma_m)

    def _correct(self, dt_s: float, axes: Floats, measured: Floats, sigma_m: float) -> bool:
        """The core measures a filter's first states, so go to the measurement's time and axes, and back."""
        mean, covariance = self._mean.copy(), self._covariance.copy()
        noise = np.eye(len(measured)) * (sigma_m**2 + _JERK_DENSITY_M2_S5 * max(-dt_s, 0.0) ** 5 / 20)
        kalman.predict(mean, covariance, *_step(dt_s, axes))
        if not kalman.mahalanobis_squared(mean, covariance, measured, noise) < GATE_SIGMAS**2:
            return False
        kalman.update(mean, covariance, measured, noise)
        kalman.predict(mean, covariance, _step(max(-dt_s, 0.0), np.linalg.inv(axes))[0], _NO_NOISE)
        self._mean, self._covariance, self._time_s = mean, covariance, self._time_s + max(dt_s, 0.0)
        return True


@compiled
def _step(dt_s: float, axes: Floats) -> tuple[Floats, Floats]:
    """The transition to another time and other axes, and the noise that going forward adds."""
    transition, noise = np.zeros((9, 9)), np.zeros((9, 9))
    powers, factorials = (1.0, dt_s, dt_s**2 / 2), (2, 1, 1)
    for a in range(3):
        for b in range(3):
            order = 5 - a - b
            added = _JERK_DENSITY_M2_S5 * max(dt_s, 0.0) ** order / (order * factorials[a] * factorials[b])
            for i in range(3):
                noise[3 * a + i, 3 * b + i] = added
                for j in range(3):
                    transition[3 * a + i, 3 * b + j] = powers[b - a] * axes[i, j] if b >= a else 0.0
    return transition, noise


@compiled
def _nearest(mean: Floats, dt_s: float, origin_m: Floats, directions: Floats) -> tuple[int, Floats, float]:
    """The ray nearest to the prediction, axes of which it is the last, and the range along it."""
    row, range_m = 0, -np.inf
    for at in range(len(directions)):
        along_m = 0.0
        for i in range(3):
            along_m += directions[at, i] * (
                mean[i] + (mean[3 + i] + mean[6 + i] * dt_s / 2) * dt_s - origin_m[i]
            )
        if along_m > range_m:
            row, range_m = at, along_m
    east, north, up = directions[row, 0], directions[row, 1] + 1e-12, directions[row, 2]
    level = math.hypot(east, north)
    axes = (
        (north / level, -east / level, 0.0),
        (-east * up / level, -north * up / level, level),
        (east, north, up),
    )
    return row, np.array(axes), range_m
