"""A Gaussian process that predicts one cost, and learns which coordinates matter to it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist

from skytrail.arrays import Floats
from skytrail_export.tuning.chimps import LEADERS

_FIT_STEPS = 10
_BOWL_SD = 0.6
# Normal priors on logarithms. So few trials can tell the lengths apart only when held close together.
_LENGTH_PER_DISTANCE, _LENGTH_SD, _BETWEEN_LENGTHS_SD = 1.4, 0.7, 0.55
_LOG_NUGGET, _NUGGET_SD = -5.0, 2.5


class _Fit(NamedTuple):
    scaled: Floats
    slopes: Floats
    inverse_root: Floats
    weights: Floats
    variance: float


class Surrogate:
    """A Matérn-5/2 kernel on top of a tilted bowl, which is all that a few points show of many dimensions."""

    def __init__(self, points: Floats, costs: Floats) -> None:
        costs = _without_outliers(costs)
        # Measured from the worst, so that whatever is far from every trial is expected to be bad.
        self._worst, self._unit = costs.max(), costs.std() or 1.0
        self._points, self._costs = points, (costs - self._worst) / self._unit
        self._centre = points[np.argsort(costs)[:LEADERS]].mean(axis=0)
        self._radius = np.sqrt(np.sum((points - self._centre) ** 2, axis=1).mean()) + 1e-9
        self._bowl = self._bowl_terms(points)
        self._log_length = np.log(_LENGTH_PER_DISTANCE * np.median(pdist(points)) + 1e-6)
        start = np.append(np.full(points.shape[1], self._log_length), _LOG_NUGGET)
        bounds = [(self._log_length - 4, self._log_length + 4)] * points.shape[1] + [(-13, 1)]
        self._logs = minimize(
            self._misfit, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _FIT_STEPS}
        ).x
        self._fit = self._fitted(self._logs)

    def predict(self, points: Floats, hope: float) -> Floats:
        """The expected cost, less `hope` standard deviations."""
        fit, bowl = self._fit, self._bowl_terms(points)
        between = _matern(points * np.exp(-self._logs[:-1]), fit.scaled)[0] + bowl @ self._bowl.T
        unexplained = 1 + np.sum(bowl**2, axis=1) - np.sum((between @ fit.inverse_root.T) ** 2, axis=1)
        costs = between @ fit.weights - hope * np.sqrt(fit.variance * unexplained.clip(0))
        return np.asarray(self._worst + self._unit * costs)

    def _bowl_terms(self, points: Floats) -> Floats:
        offsets = (points - self._centre) / self._radius
        return _BOWL_SD * np.column_stack([offsets, np.sum(offsets**2, axis=1) - 1, np.ones(len(points))])

    def _fitted(self, logs: Floats) -> _Fit:
        """`logs` are those of a length for each coordinate, and then of the nugget."""
        scaled = self._points * np.exp(-logs[:-1])
        kernel, slopes = _matern(scaled, scaled)
        kernel += self._bowl @ self._bowl.T + np.exp(logs[-1]) * np.eye(len(kernel))
        inverse_root = lapack.dtrtri(lapack.dpotrf(kernel, lower=True)[0], lower=True)[0]
        weights = inverse_root.T @ (inverse_root @ self._costs)
        return _Fit(scaled, slopes, inverse_root, weights, self._costs @ weights / len(weights) + 1e-12)

    def _misfit(self, logs: Floats) -> tuple[float, Floats]:
        """The negative log posterior, with the variance at its best, and its gradient."""
        scaled, slopes, inverse_root, weights, variance = self._fitted(logs)
        misfit = len(weights) / 2 * np.log(variance) - np.log(np.diag(inverse_root)).sum()
        by_kernel = (inverse_root.T @ inverse_root - np.outer(weights, weights) / variance) / 2
        pulls = by_kernel * slopes
        by_length = 2 * (pulls.sum(axis=1) @ scaled**2 - np.sum(scaled * (pulls @ scaled), axis=0))

        apart = (logs[:-1] - logs[:-1].mean()) / _BETWEEN_LENGTHS_SD
        together = (logs[:-1].mean() - self._log_length) / _LENGTH_SD
        nugget = (logs[-1] - _LOG_NUGGET) / _NUGGET_SD
        by_length += apart / _BETWEEN_LENGTHS_SD + together / _LENGTH_SD / len(apart)
        by_nugget = np.trace(by_kernel) * np.exp(logs[-1]) + nugget / _NUGGET_SD
        return misfit + (apart @ apart + together**2 + nugget**2) / 2, np.append(by_length, by_nugget)


def _matern(these: Floats, those: Floats) -> tuple[Floats, Floats]:
    """The kernel, and its slope against minus half the squared distance."""
    r = np.sqrt(5 * cdist(these, those, "sqeuclidean"))
    fade = np.exp(-r)
    return (1 + r + r**2 / 3) * fade, 5 / 3 * (1 + r) * fade


def _without_outliers(costs: Floats) -> Floats:
    """One collapsed training must not flatten the differences between the others."""
    low, high = np.quantile(costs, [0.25, 0.75])
    return np.minimum(costs, high + 3 * (high - low)) if high > costs.min() else costs
