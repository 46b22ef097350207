"""Shifted, rotated test functions on the unit cube. Each is 0 at its optimum, so its value is the regret."""

import numpy as np
from scipy.stats import ortho_group


def _scales(count, ratio):
    return ratio ** np.linspace(0, 1, count)


def _rosenbrock(shifted, rotated):
    z = 2 * rotated + 1
    return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (z[:-1] - 1) ** 2)


def _rastrigin(shifted, rotated):
    z = 10.24 * rotated
    return np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z))


def _cliff(shifted, rotated):
    """Saturates as an accuracy does, and collapses where one coordinate is too large."""
    bowl = _scales(len(shifted), 0.03) @ (0.7 * shifted + 0.3 * rotated) ** 2
    return 1.0 if shifted[0] > 0.45 else 1 - np.exp(-3 * bowl)


def _plateaus(shifted, rotated):
    return _scales(len(rotated), 10) @ np.round(5 * rotated) ** 2


DEVELOPED_ON = {
    "ellipsoid": lambda shifted, rotated: _scales(len(rotated), 100) @ rotated**2,
    "rosenbrock": _rosenbrock,
    "rastrigin": _rastrigin,
    "cliff": _cliff,
}
CHECKED_ON = {
    "non-smooth": lambda shifted, rotated: np.abs(rotated).sum() + 2 * np.abs(rotated).max(),
    "ill-conditioned": lambda shifted, rotated: _scales(len(rotated), 1e6) @ rotated**2,
    "three that matter": lambda shifted, rotated: np.sum(rotated[:3] ** 2) ** 0.75,
    "near a bound": lambda shifted, rotated: np.sqrt(_scales(len(rotated), 10) @ rotated**2),
    "plateaus": _plateaus,
}
FUNCTIONS = DEVELOPED_ON | CHECKED_ON


class Case:
    """A function with its optimum, rotation and default. `noise` is a share of the default's regret."""

    def __init__(self, name, dimensions, noise, seed):
        self._function, self._rng = FUNCTIONS[name], np.random.default_rng([dimensions, seed])
        off_centre = self._rng.uniform(*(0.45, 0.5) if name == "near a bound" else (0.15, 0.45), dimensions)
        self._optimum = 0.5 + self._rng.choice([-1, 1], dimensions) * off_centre
        self._rotation = ortho_group.rvs(dimensions, random_state=self._rng)
        self.default = np.clip(self._optimum + self._rng.normal(0, 0.25, dimensions), 0, 1)
        self._unit, self._noise = self._regret(self.default), noise
        self._regrets, self._observed = [], []

    def _regret(self, point):
        shifted = point - self._optimum
        return float(self._function(shifted, self._rotation @ shifted))

    def __call__(self, point):
        self._regrets.append(self._regret(np.asarray(point)) / self._unit)
        self._observed.append(self._regrets[-1] + self._noise * self._rng.normal())
        return self._observed[-1]

    def curve(self):
        """After each evaluation, the true regret of the best observed point, over the default's."""
        return [self._regrets[np.argmin(self._observed[: n + 1])] for n in range(len(self._observed))]


def _zdt(power):
    def objectives(first, distances):
        g = 1 + 9 * distances.mean()
        return first[0], g * (1 - (first[0] / g) ** power)

    return objectives


def _dtlz2(first, distances):
    (a, b), radius = first * np.pi / 2, 1 + np.sum(distances**2)
    return radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)


FRONTS = {"ZDT1": (_zdt(0.5), 2), "ZDT2": (_zdt(2), 2), "DTLZ2": (_dtlz2, 3)}


class FrontCase:
    """Several objectives. The coordinates that set the distance from the front are shifted and rotated."""

    def __init__(self, name, dimensions, seed):
        (self._function, self.objectives), rng = FRONTS[name], np.random.default_rng([dimensions, seed])
        rest = dimensions - self.objectives + 1
        self._optimum = 0.5 + rng.choice([-1, 1], rest) * rng.uniform(0.15, 0.45, rest)
        self._rotation = ortho_group.rvs(rest, random_state=rng)
        self.default = np.full(dimensions, 0.5)
        along = rng.random((500, self.objectives - 1))
        self._front = np.array([self._function(first, np.zeros(rest)) for first in along])
        self._observed = []

    def __call__(self, point):
        first, rest = np.split(np.asarray(point), [self.objectives - 1])
        self._observed.append(self._function(first, np.abs(self._rotation @ (rest - self._optimum))))
        return self._observed[-1]

    def curve(self):
        """After each evaluation, the mean distance from the true front to the nearest point tried (IGD)."""
        distances = np.linalg.norm(np.array(self._observed)[:, None] - self._front, axis=2)
        return np.minimum.accumulate(distances).mean(axis=1).tolist()
