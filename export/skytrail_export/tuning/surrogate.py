"""A Gaussian process that predicts one cost, and learns which coordinates matter to it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist

from skytrail.arrays import Floats
from skytrail_export.tuning.chimps import LEADERS

_FIT_STEPS = 12
_BOWL_VARIANCE = 0.36
# Normal priors on logarithms. So few trials can tell the lengths apart only when held close together.
_LENGTH_PER_DISTANCE, _LENGTH_SD, _BETWEEN_LENGTHS_SD = 1.4, 0.7, 0.55
_NUGGET, _ROUGH_NUGGET, _VALLEYS = (-5.0, 2.5), (-1.0, 0.7), (-1.0, 3.0)


class _Fit(NamedTuple):
    scaled: Floats
    slopes: Floats
    inverse_root: Floats
    weights: Floats
    variance: float


class Surrogate:
    """The sum of a Matérn-5/2 kernel, a round bowl, any quadratic's valleys, and noise.

    The bowl is all that a few points show of many dimensions. `rough` costs are partly chance.
    """

    def __init__(self, points: Floats, costs: Floats, *, rough: bool = False) -> None:
        # Whatever is far from every trial is expected to be bad, unless it is a matter of chance.
        self._level, self._unit = costs.mean() if rough else costs.max(), costs.std() or 1.0
        self._points, self._costs = points, (costs - self._level) / self._unit
        self._centre = points[np.argsort(costs)[:LEADERS]].mean(axis=0)
        self._radius = np.sqrt(np.sum((points - self._centre) ** 2, axis=1).mean()) + 1e-9
        self._offsets = (points - self._centre) / self._radius
        products, squares = self._offsets @ self._offsets.T, np.sum(self._offsets**2, axis=1)
        self._squares = squares
        self._bowl, self._valleys = _bowl(products, squares[:, None], squares), products**2
        self._share_means, self._share_sds = np.array([_ROUGH_NUGGET if rough else _NUGGET, _VALLEYS]).T
        self._log_length, size = (
            np.log(_LENGTH_PER_DISTANCE * np.median(pdist(points)) + 1e-6),
            points.shape[1],
        )
        start = np.append(np.full(size, self._log_length), self._share_means)
        bounds = [(self._log_length - 4, self._log_length + 4)] * size + [(-13, 1), (-10, 7)]
        self._logs = minimize(
            self._misfit, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _FIT_STEPS}
        ).x
        self._fit = self._fitted(self._logs)

    def predict(self, points: Floats, hope: float) -> Floats:
        """The expected cost, less `hope` standard deviations."""
        fit, valleys, offsets = self._fit, np.exp(self._logs[-1]), (points - self._centre) / self._radius
        products, squares = offsets @ self._offsets.T, np.sum(offsets**2, axis=1)
        between = _matern(points * np.exp(-self._logs[:-2]), fit.scaled)[0]
        between += _bowl(products, squares[:, None], self._squares) + valleys * products**2
        own = 1 + _bowl(squares, squares, squares) + valleys * squares**2
        unexplained = own - np.sum((between @ fit.inverse_root.T) ** 2, axis=1)
        costs = between @ fit.weights - hope * np.sqrt(fit.variance * unexplained.clip(0))
        return np.asarray(self._level + self._unit * costs)

    def _fitted(self, logs: Floats) -> _Fit:
        """`logs` are those of a length for each coordinate, then of the noise's and the valleys' shares."""
        scaled, (nugget, valleys) = self._points * np.exp(-logs[:-2]), np.exp(logs[-2:])
        kernel, slopes = _matern(scaled, scaled)
        kernel += self._bowl + valleys * self._valleys + nugget * np.eye(len(kernel))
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
        by_share = np.exp(logs[-2:]) * [np.trace(by_kernel), np.sum(by_kernel * self._valleys)]

        apart = (logs[:-2] - logs[:-2].mean()) / _BETWEEN_LENGTHS_SD
        together = (logs[:-2].mean() - self._log_length) / _LENGTH_SD
        shares = (logs[-2:] - self._share_means) / self._share_sds
        by_length += apart / _BETWEEN_LENGTHS_SD + together / _LENGTH_SD / len(apart)
        by_share += shares / self._share_sds
        return misfit + (apart @ apart + together**2 + shares @ shares) / 2, np.append(by_length, by_share)


def _bowl(products: Floats, these_squares: Floats, those_squares: Floats) -> Floats:
    """The kernel of a level, a tilt and one curvature for all directions."""
    return _BOWL_VARIANCE * (1 + products + (these_squares - 1) * (those_squares - 1))


def _matern(these: Floats, those: Floats) -> tuple[Floats, Floats]:
    """The kernel, and its slope against minus half the squared distance."""
    r = np.sqrt(5 * cdist(these, those, "sqeuclidean"))
    fade = np.exp(-r)
    return (1 + r + r**2 / 3) * fade, 5 / 3 * (1 + r) * fade
