"""Fitting a lens to views of a board, by Levenberg-Marquardt with each view's pose eliminated.

OpenCV projects and differentiates, so its axes hold in here: right, down and forward. Its own solvers have
no robust loss, and the fisheye one often fails to start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_calibration.lens.corners import Corners

_FOCALS = np.geomspace(0.15, 8, 10)
"""To start from, as shares of the picture's diagonal: from a circular fisheye to a 350 mm lens."""
_PRIOR_PX = 0.3
"""The error of a corner against which the priors weigh."""
_SQUARE = 0.001
_STEPS, _SETTLED = 60, 1e-5
_ZERO = np.zeros(3)


@dataclass(frozen=True)
class Problem:
    size: tuple[int, int]
    points: Floats
    """corners x 3, about the board's centre."""
    pixels: Floats
    """views x corners x 2."""
    seen: NDArray[np.bool_]

    @classmethod
    def of(cls, views: Sequence[Corners], points_m: Floats, size: tuple[int, int]) -> "Problem":
        pixels = np.zeros((len(views), len(points_m), 2))
        seen = np.zeros(pixels.shape[:2], bool)
        for at, view in enumerate(views):
            pixels[at, view.ids], seen[at, view.ids] = view.pixels, True
        centred_m = points_m - points_m.mean(axis=0)
        return cls(size, centred_m / centred_m.max(), pixels, seen)


@dataclass(frozen=True)
class Fit:
    problem: Problem
    fisheye: bool
    lens: Floats
    """fx, fy, cx, cy and the distortion."""
    camera_from_board: Floats
    centres: Floats
    square: bool = False
    """The pixels are expected to be, which settles fy where the board was hardly tilted up or down."""

    @cached_property
    def residuals_px(self) -> Floats:
        """Zero where a corner is not seen."""
        return np.asarray((self._projected[0] - self.problem.pixels) * self.problem.seen[..., None])

    @cached_property
    def errors_px(self) -> Floats:
        return np.asarray(np.hypot(*self.residuals_px.transpose(2, 0, 1)))

    @property
    def rms_px(self) -> float:
        return float(np.sqrt(np.square(self.errors_px).sum() / self.problem.seen.sum()))

    @property
    def view_rms_px(self) -> Floats:
        return np.asarray(np.sqrt(np.square(self.errors_px).sum(axis=1) / self.problem.seen.sum(axis=1)))

    def keeping(self, seen: NDArray[np.bool_], views: NDArray[np.bool_]) -> "Fit":
        problem = replace(self.problem, pixels=self.problem.pixels[views], seen=seen[views])
        return replace(
            self,
            problem=problem,
            camera_from_board=self.camera_from_board[views],
            centres=self.centres[views],
        )

    def as_pinhole(self) -> "Fit":
        """A start for that model: the angle is its tangent less a third of the cube, near the axis."""
        lens = np.concatenate([self.lens[:4], np.zeros(5)])
        reach = np.square(self._in_camera[:, :2] / self._in_camera[:, 2:]).sum(axis=1).max()
        lens[4] = (self.lens[4] - 1 / 3) / (1 + reach)
        return replace(self, fisheye=False, lens=lens)

    def refined(self, huber_px: float = np.inf) -> "Fit":
        fit, damping, prior = self, 1e-5, self._prior
        for _ in range(_STEPS):
            system, cost = fit._system(huber_px), fit._cost(huber_px, prior)
            while not (better := fit._stepped(system, prior, damping))._cost(huber_px, prior) <= cost:
                if (damping := damping * 10) > 1e3:
                    return fit
            fit, damping = better, damping / 10
            if cost - fit._cost(huber_px, prior) < _SETTLED * cost:
                break
        return fit

    def sigmas(self, slopes: Floats | None = None) -> Floats:
        """Of the lens, or of things that change with it by these rows of slopes."""
        rows = np.eye(len(self.lens)) if slopes is None else slopes
        return np.asarray(np.sqrt(np.abs((rows @ self._covariances * rows).sum(axis=2)).max(axis=0)))

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """The pixels of n x 3 points, and their derivatives: by the point, then by the lens."""
        fx, fy, cx, cy = self.lens[:4]
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        if self.fisheye:
            found, slopes = cv2.fisheye.projectPoints(points[None], _ZERO, _ZERO, matrix, self.lens[4:])
            slopes = slopes[:, [11, 12, 13, *range(8)]]
        else:
            found, slopes = cv2.projectPoints(points[None], _ZERO, _ZERO, matrix, self.lens[4:])
            slopes = slopes[:, 3:]
        return np.asarray(found, float).reshape(-1, 2), np.asarray(slopes, float).reshape(len(points), 2, -1)

    @cached_property
    def _covariances(self) -> Floats:
        """Least squares' own, and the scatter on leaving each view out. The errors within a view are alike,
        as where a board is bent, which the first cannot know.
        """
        reduced, _ = _without_poses(self._system(np.inf), 0.0)
        normals, gradients = reduced[:, :, :-1], reduced[:, :, -1:]
        normal = normals.sum(axis=0) + self._prior[1]
        shifts = np.linalg.solve(normal - normals, gradients)[..., 0]
        scatter = np.cov(shifts.T, bias=True) * (len(shifts) - 1)
        return np.array([np.linalg.inv(normal) * self.rms_px**2 / 2, scatter])

    @cached_property
    def _in_camera(self) -> Floats:
        turned = self.problem.points @ self.camera_from_board.transpose(0, 2, 1)
        return np.asarray((turned + self.centres[:, None])[self.problem.seen])

    @cached_property
    def _projected(self) -> tuple[Floats, Floats]:
        """Every pixel, and the derivatives of those that are seen."""
        pixels = np.zeros_like(self.problem.pixels)
        pixels[self.problem.seen], slopes = self.project(self._in_camera)
        return pixels, slopes

    @property
    def _prior(self) -> tuple[Floats, Floats]:
        """Means and weights, too weak to move what the views show. Where the board never went, they keep
        the higher terms from bending the picture's corners by more than real lenses do.
        """
        diagonal_px = np.hypot(*self.problem.size)
        reach = min(diagonal_px / 2 / self.lens[0], 1.0) ** 2
        radial = [0.5 / reach, 0.1 / reach**2, 0.03 / reach**3, 0.01 / reach**4]
        terms = radial if self.fisheye else [*radial[:2], 0.01, 0.01, radial[2]]
        sigmas = np.array([*diagonal_px * np.array([100, 100, 0.05, 0.05]), *terms])
        means = np.array(
            [self.lens[0], self.lens[0], *np.divide(self.problem.size, 2), *np.zeros(len(terms))]
        )
        weights = np.diag(np.square(_PRIOR_PX / sigmas))
        weights[:2, :2] += (
            self.square * np.array([[1, -1], [-1, 1]]) * (_PRIOR_PX / _SQUARE / self.lens[0]) ** 2
        )
        return means, weights

    def _cost(self, huber_px: float, prior: tuple[Floats, Floats]) -> float:
        if self.lens[:2].min() <= 0:
            return np.inf
        inner_px = np.minimum(self.errors_px, huber_px)
        off = self.lens - prior[0]
        return float((inner_px * (2 * self.errors_px - inner_px)).sum() + off @ prior[1] @ off)

    def _system(self, huber_px: float) -> Floats:
        """Each view's normal equations: its turn and shift, the lens, and the residual."""
        seen, slopes = self.problem.seen, self._projected[1]
        arms = self._in_camera - self.centres[np.nonzero(seen)[0]]
        columns = [np.cross(arms[:, None], slopes[..., :3]), slopes, self.residuals_px[seen][..., None]]
        weights = np.sqrt(np.minimum(1, huber_px / (self.errors_px[seen] + 1e-12)))
        rows = np.zeros((*seen.shape, 2, 7 + len(self.lens)))
        rows[seen] = np.concatenate(columns, axis=2) * weights[:, None, None]
        stacked = rows.reshape(len(seen), -1, rows.shape[-1])
        return np.asarray(stacked.transpose(0, 2, 1) @ stacked)

    def _stepped(self, system: Floats, prior: tuple[Floats, Floats], damping: float) -> "Fit":
        reduced, poses_from_lens = _without_poses(system, damping)
        total, (means, weights) = reduced.sum(axis=0), prior
        normal = total[:, :-1] + weights + np.diag(damping * np.diag(total))
        step = -np.linalg.solve(normal, total[:, -1] + weights @ (self.lens - means))
        moves = -poses_from_lens @ np.append(step, 1.0)
        turned = np.array([cv2.Rodrigues(move[:3])[0] for move in moves]) @ self.camera_from_board
        return replace(
            self, lens=self.lens + step, camera_from_board=turned, centres=self.centres + moves[:, 3:]
        )


def first_guess(problem: Problem) -> Fit:
    """The best of some plain fisheyes. A long one is as good as a pinhole, so this suits any lens."""
    few = slice(None, None, -(-len(problem.seen) // 6))
    sample = replace(problem, pixels=problem.pixels[few], seen=problem.seen[few])
    focals_px = _FOCALS * np.hypot(*problem.size)
    errors_px = [np.median(_posed(sample, focal_px).view_rms_px) for focal_px in focals_px]
    return _posed(problem, focals_px[np.nanargmin(errors_px)])


def _posed(problem: Problem, focal_px: float) -> Fit:
    """Each view's pose, from the homography between the board and the rays of an undistorted fisheye."""
    centre = np.divide(problem.size, 2)
    aside = (problem.pixels - centre) / focal_px
    angles = np.linalg.norm(aside, axis=2, keepdims=True)
    rays = np.concatenate([aside * np.sinc(angles / np.pi), np.cos(angles)], axis=2)
    flat = problem.points + np.array([0, 0, 1])
    across = (np.eye(3) - rays[..., None] * rays[..., None, :]) * problem.seen[..., None, None]
    normals = across.reshape(len(rays), -1, 9).transpose(0, 2, 1) @ (flat[..., None] * flat[:, None]).reshape(
        -1, 9
    )
    normals = normals.reshape(-1, 3, 3, 3, 3).transpose(0, 1, 3, 2, 4).reshape(-1, 9, 9)
    maps = np.linalg.eigh(normals)[1][..., 0].reshape(-1, 3, 3)
    ahead = np.einsum("vij,cj,vci,vc->v", maps, flat, rays, problem.seen)
    maps *= np.sign(ahead)[:, None, None]
    left, scales, right = np.linalg.svd(maps[..., :2], full_matrices=False)
    axes = left @ right
    turns = np.concatenate([axes, np.cross(axes[..., 0], axes[..., 1])[..., None]], axis=2)
    lens = np.array([focal_px, focal_px, *centre, 0, 0, 0, 0])
    return Fit(problem, True, lens, turns, maps[..., 2] / scales.mean(axis=1, keepdims=True))


def _without_poses(system: Floats, damping: float) -> tuple[Floats, Floats]:
    """Each view's equations for the lens alone, and how its pose then follows."""
    poses = system[:, :6, :6] * (1 + (damping + 1e-12) * np.eye(6))
    follows = np.linalg.solve(poses, system[:, :6, 6:])
    return system[:, 6:-1, 6:] - system[:, 6:-1, :6] @ follows, follows
