"""What must hold for the filters whatever the steps, the noise and the camera do."""

import math

import numpy as np
import pytest

from skytrail.track import kalman


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


def turning_filter(random):
    root = random.normal(size=(5, 5)) * [[3], [3], [30], [30], [0.3]]
    return random.normal(0, [300, 300, 100, 100, 1]), root @ root.T


def similarity(random, most_rad):
    turn = random.uniform(0.95, 1.05) * np.exp(1j * random.uniform(-most_rad, most_rad))
    x, y = random.normal(0, 20, 2)
    return np.array([[turn.real, -turn.imag, x], [turn.imag, turn.real, y], [0, 0, 1]])


def bank_and_models(random):
    bank = np.tile([0.0, 0, 1, 0.5, 4], (3, 2, 2, 1))
    bank[..., :2] = random.normal(size=(3, 2, 2, 2))
    return bank, 10 ** random.uniform(-1, 2, 3), 10 ** random.uniform(-1.5, 1, (2, 2, 3))


def test_a_covariance_stays_symmetric_and_positive_through_wild_steps(random):
    mean, covariance = turning_filter(random)
    for dt_s, noise_px in 10 ** random.uniform((-4, -2), (1, 2), (2000, 2)):
        kalman.predict_turn(mean, covariance, dt_s, 1e4, 1.0, 0.7)
        kalman.follow_camera(mean, covariance, similarity(random, 0.1), 0.1)
        if random.random() < 0.7:
            doubt = np.diag(covariance).copy()
            kalman.update(mean, covariance, random.normal(0, 50, 2), np.eye(2) * noise_px**2)
            assert (np.diag(covariance) <= doubt * (1 + 1e-9)).all()
        assert covariance == pytest.approx(covariance.T, rel=1e-9)
        np.linalg.cholesky(covariance)


def test_two_sightings_at_once_count_the_same_in_either_order(random):
    start = turning_filter(random)
    sightings = [(start[0][:2] + random.normal(0, 9, 2), np.diag(random.uniform(1, 50, 2))) for _ in "ab"]
    ends = [[part.copy() for part in start] for _ in "ab"]
    for end, order in zip(ends, (sightings, sightings[::-1]), strict=True):
        for sighting in order:
            kalman.update(*end, *sighting)
    for one, other in zip(*ends, strict=True):
        assert one == pytest.approx(other)


def test_predicting_and_turning_the_picture_commute(random):
    first, roll = turning_filter(random), similarity(random, math.pi)
    second = [part.copy() for part in first]
    kalman.predict_turn(*first, 0.3, 500.0, 1.0, 0.7)
    kalman.follow_camera(*first, roll, 0.0)
    kalman.follow_camera(*second, roll, 0.0)
    kalman.predict_turn(*second, 0.3, 500.0 * np.linalg.det(roll), 1.0, 0.7)
    for one, other in zip(first, second, strict=True):
        assert one == pytest.approx(other)


@pytest.mark.parametrize("fps", [10, 30, 60])
def test_a_carve_is_predicted_alike_at_any_frame_rate(random, fps):
    coarse = turning_filter(random)
    fine, speed = [part.copy() for part in coarse], math.hypot(*coarse[0][2:4])
    for state, rate in ((coarse, fps), (fine, 1000)):
        for _ in range(rate):
            kalman.predict_turn(*state, 1 / rate, 500.0, 1.0, 0.7)
    assert coarse[0][2:] == pytest.approx(fine[0][2:])
    assert math.dist(coarse[0][:2], fine[0][:2]) < 0.005 * speed
    assert np.sqrt(np.diag(coarse[1])) == pytest.approx(np.sqrt(np.diag(fine[1])), rel=2 / fps)


def test_a_bank_is_predicted_exactly_alike_in_one_step_or_many(random):
    once, scales, models = bank_and_models(random)
    often, steps_s = once.copy(), 10 ** random.uniform(-3, 0, 20)
    kalman.predict_bank(once, scales, models, steps_s.sum())
    for dt_s in steps_s:
        kalman.predict_bank(often, scales, models, dt_s)
    assert often == pytest.approx(once, rel=1e-6)


def test_a_banks_covariances_stay_positive_and_its_beliefs_whole(random):
    bank, scales, models = bank_and_models(random)
    beliefs, successors = random.dirichlet([1, 1], 3), random.dirichlet([1, 1], 2)
    for dt_s in 10 ** random.uniform(-3, 1, 1000):
        kalman.mix_bank(bank, beliefs, successors, random.random())
        kalman.predict_bank(bank, scales, models, dt_s)
        variances = 10 ** random.uniform(-3, 3, (2, 2))
        kalman.update_bank(bank, random.integers(-1, 2, 3), random.normal(0, 30, (2, 2)), variances)
        place, both, velocity = np.moveaxis(bank[..., 2:], -1, 0)
        assert ((place > 0) & (place * velocity > both**2)).all()
        assert beliefs.sum(axis=1) == pytest.approx(1)
