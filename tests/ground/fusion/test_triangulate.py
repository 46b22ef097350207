import numpy as np
import pytest
from scipy.optimize import least_squares

from skytrail.geometry.camera import Camera
from skytrail_ground.fusion.sightings import across
from skytrail_ground.fusion.triangulate import meetings, triangulate, triangulate_pixels

ORIGINS = np.array([[30.0, 0, 3], [0, 60, 5], [-20, -5, 2], [5, -90, 20], [15, 15, 25]])
SIGMA_RAD = 1e-3


def rays(points, noise=SIGMA_RAD):
    offsets = points[None] - ORIGINS.reshape(-1, *[1] * (points.ndim - 1), 3)
    directions = offsets / np.linalg.norm(offsets, axis=-1, keepdims=True)
    return directions + np.random.default_rng(1).normal(0, noise, directions.shape)


def cloud(*shape):
    return np.random.default_rng(0).uniform(-3, 3, (*shape, 3))


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("shape", [(), (0,), (7,), (4, 2, 17)])
def test_exact_rays_of_any_shape_and_length(shape, robust):
    points = cloud(*shape)
    found = triangulate(ORIGINS, 3 * rays(points, 0), robust=robust)
    np.testing.assert_allclose(found.position, points, atol=1e-9)
    assert found.used.shape == (5, *shape)
    assert found.used.all()


def test_it_minimises_the_angles():
    directions, sigmas = rays(cloud())[:, None], SIGMA_RAD * np.array([1, 2, 1, 3, 1])

    def misses(point):
        offsets = point - ORIGINS
        return (
            np.cross(offsets, directions[:, 0]) / (np.linalg.norm(offsets, axis=1) * sigmas)[:, None]
        ).ravel()

    best = least_squares(misses, np.zeros(3)).x
    np.testing.assert_allclose(triangulate(ORIGINS, directions, sigmas).position[0], best, atol=5e-4)


def test_the_covariance_is_honest():
    points = cloud(4000)
    found = triangulate(ORIGINS, rays(points), SIGMA_RAD)
    errors = found.position - points
    squares = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(found.covariance), errors)
    assert squares.mean() == pytest.approx(3, abs=0.15)


def test_false_and_missing_rays():
    points = cloud(500)
    directions = rays(points)
    directions[1] = rays(points + np.array([1.5, 0, 1]))[1]
    directions[3, ::2] = np.nan
    found = triangulate(ORIGINS, directions, SIGMA_RAD, robust=True)
    assert np.linalg.norm(found.position - points, axis=1).max() < 0.12
    assert not found.used[1].any()
    assert not found.used[3, ::2].any()
    assert found.used[[0, 2, 4]].mean() > 0.995


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    "directions",
    [[(1, 1, 0), (np.nan,) * 3], [(0, 1, 0), (0, 1, 0)], [(-1, 1, 0), (1, 1, 0)], [(1, 1, 0), (0, 0, 0)]],
)
def test_one_ray_parallel_rays_and_rays_that_meet_behind_give_nothing(directions, robust):
    found = triangulate([(0, 0, 0), (10, 0, 0)], directions, robust=robust)
    assert np.isnan(found.position).all()
    assert not found.used.any()


def test_a_moving_camera_has_an_origin_for_each_point():
    points, origins = cloud(6), ORIGINS[:2, None] + cloud(2, 6)[::-1]
    np.testing.assert_allclose(triangulate(origins, points - origins).position, points, atol=1e-9)


def test_pixels():
    lens, points = Camera.from_fov(1920, 1080, 1.0, (-0.2, 0.05)), cloud(3, 17)
    forward = -ORIGINS / np.linalg.norm(ORIGINS, axis=1, keepdims=True)
    turns = np.stack([forward, across(forward)[:, 0], -across(forward)[:, 1]], axis=2)
    pixels = [
        lens.pixels((points.reshape(-1, 3) - at) @ turn) for at, turn in zip(ORIGINS, turns, strict=True)
    ]
    pixels = np.reshape(pixels, (5, 3, 17, 2))
    pixels[0, 1] = np.nan
    found = triangulate_pixels([lens] * 5, ORIGINS, turns, pixels)
    np.testing.assert_allclose(found.position, points, atol=1e-6)
    assert found.used.sum() == 14 * 17


def test_several_people_in_any_order():
    points = cloud(2, 3)
    camera, group, person = np.indices((5, 2, 3)).reshape(3, -1)[:, np.random.default_rng(0).permutation(30)]
    met = meetings(
        group + 7, camera, ORIGINS[camera], rays(points)[camera, group, person], np.full(30, SIGMA_RAD)
    )
    whole = np.flatnonzero(np.bincount(met.point) == 5)
    assert sorted(met.group[whole]) == [7, 7, 7, 8, 8, 8]
    for point in whole:
        (who,) = set(person[met.ray[met.point == point]])
        np.testing.assert_allclose(met.position[point], points[met.group[point] - 7, who], atol=0.1)
