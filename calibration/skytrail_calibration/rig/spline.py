"""The athlete's path as cubic B-splines, and least squares in which the splines are eliminated first.

A sighting touches four neighbouring control points, so their normal matrix is banded. What is left for the
cameras, the Schur complement, is small; time and memory grow linearly with the shoot.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, solveh_banded

from skytrail.arrays import Floats, Indices, compiled_for_sums
from skytrail_calibration.rig.meet import Beams
from skytrail_calibration.rig.tracks import TICK_S

CUBIC_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_BAND = 12
_FIRST_SMOOTHING = 0.03


@dataclass(frozen=True, eq=False)
class Splines:
    """One for each stretch of time, all with the same spacing of knots."""

    start_s: Floats
    end_s: Floats
    first: Indices
    """Each one's first control point, and at the end their count."""
    knot_s: float
    control_m: Floats

    @classmethod
    def through(cls, met: Beams, knot_s: float) -> "Splines":
        starts = np.flatnonzero(np.diff(met.tracklet, prepend=-1))
        time_s = met.tick * TICK_S
        start_s, end_s = time_s[starts] - TICK_S / 2, time_s[np.append(starts[1:], len(met)) - 1] + TICK_S / 2
        first = np.append(0, (((end_s - start_s) / knot_s).astype(np.int64) + 4).cumsum())
        empty = cls(start_s, end_s, first, knot_s, np.zeros((first[-1], 3)))
        point, basis, _ = empty.basis(met.tracklet, time_s)
        band = _FIRST_SMOOTHING * np.hstack([_bending(count) for count in np.diff(first)])
        sums = np.zeros((first[-1], 3))
        for i in range(4):
            np.add.at(sums, point + i, basis[:, i, None] * met.point_m)
            for j in range(i, 4):
                band[j - i] += np.bincount(point + i, basis[:, i] * basis[:, j], first[-1])
        return replace(empty, control_m=solveh_banded(band, sums, lower=True))

    def covering(self, time_s: Floats) -> Indices:
        """The spline at each time, or -1."""
        which = np.searchsorted(self.start_s, time_s) - 1
        return np.where(time_s <= self.end_s[which], which, -1)

    def basis(self, which: Indices, time_s: Floats) -> tuple[Indices, Floats, Floats]:
        """The first of four control points, and their weights in the position and in the velocity."""
        along = (time_s - self.start_s[which]) / self.knot_s
        span = along.astype(np.int64).clip(0, np.diff(self.first)[which] - 4)
        powers = np.vander(along - span, 4, increasing=True)
        return (
            self.first[which] + span,
            powers @ CUBIC_BASIS,
            (powers[:, :3] * (1, 2, 3)) @ CUBIC_BASIS[1:] / self.knot_s,
        )

    def blend(self, point: Indices, weights: Floats) -> Floats:
        return np.asarray(np.einsum("ni,nij->nj", weights, self.control_m[point[:, None] + np.arange(4)]))


def _bending(count: int) -> Floats:
    """The sum of squared second differences, as the lower band of a matrix."""
    band, stencil = np.zeros((4, count)), (1, -2, 1)
    for i in range(3):
        for j in range(i, 3):
            band[j - i, i : count - 2 + i] += stencil[i] * stencil[j]
    return band


class Rows(NamedTuple):
    """One view's weighted residuals and their slopes, in order of time."""

    point: Indices
    basis: Floats
    residual: Floats
    """Sightings x their two or three residuals."""
    by_position: Floats
    """Sightings x residuals x 3."""
    by_camera: Floats
    """Sightings x residuals x parameters."""
    columns: Indices
    """Sightings x parameters: each one's number among those of all cameras."""


class _Eliminated(NamedTuple):
    columns: Indices
    response: Floats
    """How a spline's control points answer a step in each of those columns, and last, none."""


class Reduced(NamedTuple):
    """The normal equations of the cameras alone."""

    normal: Floats
    gradient: Floats
    eliminated: list[_Eliminated]

    def control_step_m(self, step: Floats) -> Floats:
        parts = [-spline.response @ np.append(step[spline.columns], 1.0) for spline in self.eliminated]
        return np.concatenate(parts).reshape(-1, 3)

    def control_slopes(self, splines: Splines, points: Indices) -> Floats:
        """n x 3 x unknowns: how these control points answer a step of the cameras."""
        slopes = np.zeros((len(points), 3, len(self.gradient)))
        for row, point in zip(slopes, points, strict=True):
            which = np.searchsorted(splines.first, point, "right") - 1
            spline, top = self.eliminated[which], 3 * (point - splines.first[which])
            row[:, spline.columns] = -spline.response[top : top + 3, :-1]
        return slopes


def reduce(views: list[Rows], splines: Splines, count: int, stiffness: float) -> Reduced:
    """`stiffness` resists a step that bends the path, not the path's own bends.

    A price on those would shrink whatever is loosely tied to the rest.
    """
    reduced = Reduced(np.zeros((count, count)), np.zeros(count), [])
    bounds = [np.searchsorted(rows.point, splines.first) for rows in views]
    for index, (first, end) in enumerate(zip(splines.first[:-1], splines.first[1:], strict=True)):
        parts = [
            Rows._make(column[at[index] : at[index + 1]] for column in rows)
            for rows, at in zip(views, bounds, strict=True)
            if at[index] < at[index + 1]
        ]
        is_used = np.zeros(count, bool)
        for rows in parts:
            is_used[rows.columns] = True
        columns, local = np.flatnonzero(is_used), is_used.cumsum() - 1
        band, coupling = np.zeros((3 * (end - first), _BAND)), np.zeros((3 * (end - first), len(columns) + 1))
        own = np.zeros((len(columns), len(columns) + 1))
        for rows in parts:
            _accumulate(rows, first, local, band, coupling, own)
        weight = stiffness * max(band[:, 0].mean(), 1e-9)
        band[:, ::3] += weight * _bending(end - first).T.repeat(3, axis=0)
        band[:, 0] += 1e-6 * weight
        factor = cholesky_banded(band.T, lower=True, check_finite=False)
        response = cho_solve_banded((factor, True), coupling, check_finite=False)
        own -= coupling[:, :-1].T @ response
        reduced.normal[np.ix_(columns, columns)] += own[:, :-1]
        reduced.gradient[columns] += own[:, -1]
        reduced.eliminated.append(_Eliminated(columns, response))
    return reduced


@compiled_for_sums
def _accumulate(rows: Rows, first: int, local: Indices, band: Floats, coupling: Floats, own: Floats) -> None:
    """The residual rides along as one more column, which gives the gradient."""
    width = rows.columns.shape[1]
    path, camera = np.empty(_BAND), np.empty(width + 1)
    columns, block = np.empty(width + 1, np.int64), np.zeros((_BAND + width, width + 1))
    columns[width] = own.shape[1] - 1
    for n in range(len(rows.point)):
        top = 3 * (rows.point[n] - first)
        for r in range(rows.residual.shape[1]):
            for i in range(_BAND):
                path[i] = rows.basis[n, i // 3] * rows.by_position[n, r, i % 3]
            for j in range(width):
                camera[j] = rows.by_camera[n, r, j]
            camera[width] = rows.residual[n, r]
            for i in range(_BAND):
                for j in range(i, _BAND):
                    band[top + i, j - i] += path[i] * path[j]
            for i in range(_BAND + width):
                factor = path[i] if i < _BAND else camera[i - _BAND]
                for j in range(width + 1):
                    block[i, j] += factor * camera[j]
        is_last = n + 1 == len(rows.point) or rows.point[n + 1] != rows.point[n]
        for j in range(width):
            columns[j] = local[rows.columns[n, j]]
            is_last = is_last or rows.columns[n + 1, j] != rows.columns[n, j]
        if is_last:
            for i in range(_BAND + width):
                target = coupling[top + i] if i < _BAND else own[columns[i - _BAND]]
                for j in range(width + 1):
                    target[columns[j]] += block[i, j]
                    block[i, j] = 0.0
