import numpy as np
import pytest

from skytrail_ground.sports.effort import effort_of
from skytrail_ground.sports.pace import pace_of
from tests.ground.sports import games


def effort(time_s, place_m):
    return effort_of([pace_of(time_s, place_m, place_m)])


def straight(speeds_m_s, fps=25):
    gone_m = np.cumsum(speeds_m_s) / fps
    return np.arange(len(gone_m)) / fps, np.outer(gone_m, (0.6, 0.8))


@pytest.mark.parametrize(
    "faults",
    [
        {},
        {"sigma_m": 0.3},
        {"sigma_m": 0.15, "lasting_s": 0.3},
        {"sigma_m": 0.2, "lasting_s": 0.2, "gaps": True, "jumps": True},
    ],
)
def test_noise_gaps_and_jumps_add_no_distance_and_no_speed(faults):
    rng = np.random.default_rng(11)
    truths = [games.player(rng, 300) for _ in range(5)]
    found = [effort(*games.spoilt(rng, truth, **faults)) for truth in truths]
    for one, truth in zip(found, truths, strict=True):
        assert 0.94 < one.distance / truth.distance_m < 1.01
        assert one.top_speed < truth.top_speed_m_s + 0.3
    assert np.median([a.top_speed - b.top_speed_m_s for a, b in zip(found, truths, strict=True)]) > -0.3


def test_someone_who_stands_goes_nowhere():
    noise_m = games.errors(np.random.default_rng(0), 7500, 0.2)
    assert np.linalg.norm(np.diff(noise_m, axis=0), axis=1).sum() > 2000
    assert effort(np.arange(7500) / 25, noise_m).distance < 10


@pytest.mark.parametrize("fps", [2, 7, 10, 25, 29.97, 120])
def test_a_steady_run_is_measured_at_any_frame_rate(fps):
    found = effort(*straight(np.full(round(60 * fps), 3.0), fps))
    assert (found.mean_speed, found.top_speed) == pytest.approx((3, 3), abs=0.02)
    assert found.seen_s == pytest.approx(60, abs=0.6)
    assert found.by_band.tolist() == pytest.approx([0, found.distance, 0, 0, 0])


def test_a_long_gap_is_neither_seen_nor_run_and_a_short_one_is_both():
    time_s, place_m = straight(np.full(1500, 2.0))
    kept = (abs(time_s - 10) > 0.5) & (abs(time_s - 35) > 10)
    found = effort(time_s[kept], place_m[kept] + 80 * (time_s[kept, None] > 35))
    assert (found.seen_s, found.distance, found.top_speed) == pytest.approx((40, 80, 2), rel=0.01)


def test_sightings_minutes_apart_measure_nothing():
    place_m = np.arange(6.0).reshape(3, 2)
    assert len(pace_of(np.array([0.0, 300, 600]), place_m, place_m).speed) == 0


def test_a_sprint_counts_once_however_it_wavers_and_a_burst_not_at_all():
    knots = {0: 2, 5: 2, 8: 8, 10: 8, 11: 6.5, 12: 8, 14: 8, 17: 2, 25: 2, 28: 7.2, 31: 2, 40: 2}
    found = effort(*straight(np.interp(np.arange(1000) / 25, list(knots), list(knots.values()))))
    assert (found.sprints, found.top_speed) == (1, pytest.approx(8, abs=0.1))
    assert found.by_band[-1] == pytest.approx(50, abs=3)
