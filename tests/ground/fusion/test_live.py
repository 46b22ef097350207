import numpy as np
import pytest

from skytrail_ground.fusion.live import LiveFuser, Observation
from tests.ground.fusion.scenes import CAMERAS, FLOOR, drone, on_slope, racer, seen, together, velocity


def observations(view):
    sigma_rad = float(view.whole_sigma_rad()[0] / 2)
    for rows in np.split(np.arange(len(view)), np.flatnonzero(np.diff(view.frame_s)) + 1):
        first = rows[0]
        yield Observation(
            view.view, view.time_s[first], view.origin_m[first], view.direction[rows], sigma_rad, view.moving
        )


def played(views, *, floor=None, late_s=0.0, repeated=0.0, lost=0.0, until_s=8.0):
    """The estimates at 20 Hz, by time."""
    rng, fuser = np.random.default_rng(0), LiveFuser(floor)
    sent = [one for view in views for one in observations(view) if rng.random() >= lost]
    events = [
        (one.time_s + np.random.default_rng(index).uniform(0, late_s), one) for index, one in enumerate(sent)
    ]
    events += [(at_s + 0.05, one) for at_s, one in events if rng.random() < repeated]
    events += [(at_s, None) for at_s in np.arange(0, until_s, 0.05).round(2)]
    estimates = {}
    for now_s, one in sorted(events, key=lambda event: event[0]):
        if one:
            fuser.add(one, now_s)
        else:
            estimates[now_s] = fuser.estimate(now_s)
    return estimates


def errors_m(estimates, start_s, end_s=99):
    return np.array([e.position_enu_m - racer(t) for t, e in estimates.items() if start_s <= t < end_s])


def fixed(start_s=0, end_s=8, **how):
    return [seen(name, place, racer, start_s, end_s, fps=60, **how) for name, place in CAMERAS.items()]


@pytest.mark.parametrize(("late_s", "most_m"), [(0.0, 0.16), (0.15, 0.25)])
def test_follows_a_racer_through_a_poor_network(late_s, most_m):
    estimates = played(fixed(), late_s=late_s, lost=0.2)
    errors = errors_m(estimates, 1)
    assert np.linalg.norm(errors, axis=1).mean() < most_m
    settled = [e for t, e in estimates.items() if t >= 1]
    assert 0.3 < np.sqrt(np.mean((errors / [e.sigma_enu_m for e in settled]) ** 2)) < 1.3
    assert (
        np.mean(
            [
                abs(np.linalg.norm(e.velocity_enu_m_s) - np.linalg.norm(velocity(racer, e.time_s)))
                for e in settled
            ]
        )
        < 1
    )
    assert {e.views for e in settled} == {3}


def test_repeats_change_nothing():
    once, twice = (played(fixed(0, 2), late_s=0.1, repeated=share, until_s=2) for share in (0, 0.5))
    np.testing.assert_array_equal(errors_m(once, 1), errors_m(twice, 1))


def test_a_gap_is_a_gap_and_the_racer_is_found_again():
    estimates = played(fixed(0, 3) + fixed(5, 8))
    assert all(estimate is None for t, estimate in estimates.items() if 3.7 < t < 5)
    assert abs(errors_m(estimates, 5.6)).max() < 0.6


def test_one_camera_needs_the_floor():
    views = [seen("drone", drone, racer, 0, 8, sigma=2e-3)]
    assert not any(played(views).values())
    assert np.linalg.norm(errors_m(played(views, floor=FLOOR), 1), axis=1).mean() < 0.6


def test_leaves_a_bystander_for_the_racer():
    def standing(time_s):
        return on_slope(-15 + 0 * time_s, 60)

    views = []
    for name, place in CAMERAS.items():
        athlete = seen(name, place, racer, 0, 8)
        views.append(together(seen(name, place, standing, 0, 8), athlete.between(2, 8)))
    assert abs(errors_m(played(views), 3)).max() < 0.6


def test_a_wild_clock_or_ray_does_no_harm():
    fuser = LiveFuser()
    for one in sorted(
        (one for view in fixed(0, 2) for one in observations(view)), key=lambda one: one.time_s
    ):
        fuser.add(one, one.time_s)
        assert not fuser.add(one._replace(camera="fast", time_s=one.time_s + 3600), one.time_s)
        assert not fuser.add(one._replace(camera="nan", directions=np.full((1, 3), np.nan)), one.time_s)
        assert not fuser.add(one._replace(camera="empty", directions=np.empty((0, 3))), one.time_s)
    assert np.linalg.norm(fuser.estimate(2.0).position_enu_m - racer(2.0)) < 0.4
