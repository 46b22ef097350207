import numpy as np
from filterpy.kalman import KalmanFilter

from skytrail_ground.fusion.skyline import Equations, solve


def test_it_matches_dense_algebra():
    rng, count = np.random.default_rng(0), 60
    near = rng.integers(0, count - 4, (200, 1)) + np.arange(4)
    far = rng.integers(0, count - 25, (10, 1)) + np.array([24, 0, 9])
    blocks = [
        Equations(c, rng.normal(size=c.shape), rng.normal(size=len(c)), rng.uniform(1, 3, len(c)))
        for c in (near, far)
    ]
    blocks.append(Equations(np.arange(count)[:, None], np.ones((count, 1)), np.zeros(count), np.ones(count)))
    dense = [np.einsum("nk,nkc->nc", block.values, np.eye(count)[block.columns]) for block in blocks]
    rows, target, weight = (
        np.vstack(dense),
        *(np.concatenate([block[part] for block in blocks]) for part in (2, 3)),
    )
    covariance = np.linalg.inv(rows.T * weight @ rows)

    solution = solve(count, blocks)
    np.testing.assert_allclose(solution.unknowns, covariance @ (rows.T * weight) @ target, atol=1e-10)
    for block, matrix in zip(blocks, dense, strict=True):
        np.testing.assert_allclose(
            solution.of(block.columns, block.values)[1], np.diag(matrix @ covariance @ matrix.T)
        )


def test_it_is_the_kalman_smoother():
    measured, count = np.random.default_rng(0).normal(size=40).cumsum(), 40
    reference = KalmanFilter(1, 1)
    reference.H[:], reference.Q[:], reference.R[:], reference.P[:] = 1, 0.25, 2, 1e9
    means, covariances, *_ = reference.rts_smoother(*reference.batch_filter(measured)[:2])

    each, ones = np.arange(count)[:, None], np.ones((count, 1))
    steps = Equations(
        each[1:] - np.array([1, 0]), ones[1:] * [-1, 1], np.zeros(count - 1), np.full(count - 1, 4.0)
    )
    value, variance = solve(count, [Equations(each, ones, measured, np.full(count, 0.5)), steps]).of(
        each, ones
    )
    np.testing.assert_allclose(value, means.ravel(), atol=1e-6)
    np.testing.assert_allclose(variance, covariances.ravel(), atol=1e-6)
