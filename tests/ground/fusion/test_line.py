from dataclasses import replace

import numpy as np
import pytest

from skytrail.site.terrain import Terrain
from skytrail_ground.fusion import smoother
from skytrail_ground.fusion.body import centre_of_mass
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.line import athlete_line, unscaled_line
from skytrail_ground.fusion.trajectory import Trajectory
from tests.ground.fusion.scenes import (
    CAMERAS,
    FLOOR,
    ORIGIN,
    TERRAIN,
    drone,
    errors_m,
    exact,
    on_slope,
    racer,
    seen,
    together,
    velocity,
)


def fixed(path=racer, start_s=0, end_s=12, **how):
    rates = (25, 30, 59.94)
    return [
        seen(*camera, path, start_s, end_s, fps=fps, **how)
        for camera, fps in zip(CAMERAS.items(), rates, strict=True)
    ]


def from_drone(path=racer, **how):
    return seen("drone", drone, path, 0, 12, sigma=2e-3, **how)


def whole(views, floor=None):
    (line,) = athlete_line(views, floor).stretches
    return line


def speed_errors(line, path=racer):
    return line.speed_m_s - np.linalg.norm(velocity(path, line.time_s), axis=1)


def test_cameras_that_share_no_frame_times():
    line = whole(fixed())
    assert line.time_s[[0, -1]] == pytest.approx([0, 12], abs=0.07)
    assert errors_m(line, racer).mean() < 0.09
    assert abs(speed_errors(line)).mean() < 0.15
    assert np.median(line.views) == 3


@pytest.mark.parametrize("cameras", [3, 1, 0])
def test_the_uncertainty_is_honest(cameras):
    position, speed = [], []
    for seed in range(6):
        line = whole([from_drone(gnss_m=1.0, seed=seed), *fixed(seed=seed)[:cameras]], FLOOR)
        position.append((line.position_enu_m - racer(line.time_s)) / line.sigma_enu_m)
        speed.append(speed_errors(line) / line.speed_sigma_m_s)
    assert 0.5 < np.sqrt(np.mean(np.concatenate(position) ** 2)) < 1.4
    assert 0.3 < np.sqrt(np.mean(np.concatenate(speed) ** 2)) < 1.4


def test_ground_cameras_correct_the_drones_gnss_beyond_their_sight():
    airborne = from_drone(gnss_m=1.5)
    alone, helped = (whole(views, FLOOR).between(7, 9) for views in ([airborne], [airborne, *fixed(end_s=6)]))
    assert errors_m(helped, racer).mean() < min(0.7, errors_m(alone, racer).mean() / 2)


def test_false_detections():
    views, rng = fixed(), np.random.default_rng(0)
    for view in views:
        false = rng.random(len(view)) < 0.2
        view.direction[false] += rng.normal(0, 0.05, (false.sum(), 3))
    views[0].direction[100:175] = views[0].direction[0]
    for view in views:
        view.direction[:] /= np.linalg.norm(view.direction, axis=1, keepdims=True)
    line = whole(views)
    assert len(line) > 570
    assert errors_m(line, racer).mean() < 0.1
    assert line.between(4.5, 6.5).views.max() == 2


@pytest.mark.parametrize("has_ids", [False, True])
def test_bystanders_whom_more_cameras_see(has_ids):
    people = [lambda t: on_slope(-8 + 0 * t, 80), lambda t: on_slope(10 - 1.3 * t, 100)]
    crowd = [fixed(path, track=number if has_ids else -1) for number, path in enumerate([racer, *people])]
    views = [together(*per_camera) for per_camera in zip(*crowd, strict=True)]
    views[2] = together(crowd[1][2], crowd[2][2])
    line = Trajectory.joined(athlete_line(views, FLOOR).stretches).between(0.5, 12)
    assert len(line) > 560
    assert errors_m(line, racer).max() < 0.35


def test_a_bystander_far_away_is_not_the_athlete_just_before_they_appear():
    def bystander(time_s):
        return on_slope(-8 + 0 * time_s, 150)

    views = [together(*pair) for pair in zip(fixed(bystander, -1.5, -0.1), fixed(), strict=True)]
    (line,) = athlete_line(views, FLOOR).stretches
    assert errors_m(line, racer).max() < 0.5


def test_a_glimpse_of_the_athlete_counts_wherever_bystanders_stand():
    views = [
        together(*pair)
        for pair in zip(fixed(lambda t: on_slope(0 * t, 150), -6, -0.1), fixed(end_s=2), strict=True)
    ]
    assert errors_m(athlete_line(views, FLOOR).stretches[-1], racer).mean() < 0.2


def test_a_bystander_in_line_with_the_athlete_gives_the_drone_no_range():
    def waiting(time_s):
        return on_slope(0 * time_s, 0)

    def hovering(time_s):
        return drone(0 * time_s)

    def ghost(time_s):
        return waiting(time_s) + 0.12 * (waiting(time_s) - hovering(time_s))

    mast = seen("mast", (10, 120, -20), ghost, 0, 5)
    nearer = replace(mast, range_m=np.full(len(mast), 0.6 * 120))
    line = whole([seen("drone", hovering, waiting, 0, 5, sigma=2e-3), nearer], replace(FLOOR, sigma_m=0.2))
    assert errors_m(line, waiting).mean() < 0.5


def test_gaps_stay_gaps():
    views = [view[(view.time_s < 4) | (view.time_s > 6)] for view in fixed()]
    before, after = athlete_line(views).stretches
    assert (before.time_s[-1], after.time_s[0]) == pytest.approx((4, 6), abs=0.07)
    assert np.isnan(Trajectory.joined([before, after]).position_at([-1, 5, 13])).all()
    np.testing.assert_allclose(before.position_at([2.013, before.time_s[-1]])[0], racer(2.013), atol=0.2)


def test_a_long_line_is_fitted_in_parts_with_no_seam(monkeypatch):
    at_once = whole(fixed())
    monkeypatch.setattr(smoother, "_PART_TICKS", 40)
    monkeypatch.setattr(smoother, "_OVERLAP_TICKS", 30)
    in_parts = whole(fixed())
    np.testing.assert_array_equal(in_parts.time_s, at_once.time_s)
    np.testing.assert_allclose(in_parts.position_enu_m, at_once.position_enu_m, atol=0.08)


def test_one_fixed_camera_needs_the_floor():
    view = seen("mast", (30, 100, 15), racer, 3, 9)
    assert athlete_line([view]).stretches == []
    assert errors_m(whole([view], FLOOR), racer).mean() < 0.25


def test_the_drone_alone_is_not_drawn_towards_its_own_smooth_path():
    assert errors_m(whole([from_drone(gnss_m=0.03)], FLOOR), racer).mean() < 0.5
    (by_size,), (note,) = athlete_line([from_drone(gnss_m=0.03)])
    assert errors_m(by_size, racer).mean() < np.linalg.norm(by_size.sigma_enu_m, axis=1).mean() < 8
    assert "apparent size" in note


def test_a_terrain_model_with_another_zero_is_moved():
    floor = Floor(replace(TERRAIN, heights_m=TERRAIN.heights_m - 48).in_frame(ORIGIN))
    (line,), (note,) = athlete_line([from_drone(), *fixed(end_s=5)], floor)
    assert errors_m(line.between(7, 12), racer).mean() < 0.5
    assert float(note.split()[3]) == pytest.approx(48, abs=0.3)


def test_surveyed_gates_give_the_depth_of_the_snow():
    bare = Floor(replace(TERRAIN, heights_m=TERRAIN.heights_m - 1.2).in_frame(ORIGIN))
    feet_m = on_slope(2.0, np.arange(20.0, 180, 25)) - (0, 0, 0.75)
    view = from_drone(gnss_m=0.03)
    before, after = (errors_m(whole([view], floor), racer).mean() for floor in (bare, bare.through(feet_m)))
    assert after < 0.5 < 1.5 < before
    in_another_datum, by_phone = (0, 0, 48), np.outer([3, -4, 1, 5, -2, 0, 2], (0, 0, 1))
    assert bare.through(feet_m + in_another_datum) is bare.through(feet_m + by_phone) is bare


def test_rays_of_two_bystanders_that_meet_in_the_air_do_not_move_the_floor():
    def ghost(time_s):
        return on_slope(0 * time_s, 130) + np.array([0, 0, 4])

    views = [together(*pair) for pair in zip(fixed(end_s=4), fixed(ghost), strict=True)]
    line = Trajectory.joined(athlete_line([from_drone(), *views], FLOOR).stretches)
    assert errors_m(line.between(5, 12), racer).mean() < 0.5


def test_a_jump_leaves_the_floor():
    def jumper(time_s):
        return on_slope(0, 15 * time_s) + np.multiply.outer(
            (4.9 * (1 - (time_s - 6) ** 2)).clip(0), [0, 0, 1]
        )

    line = whole(fixed(jumper), FLOOR)
    assert errors_m(line.between(5.3, 6.7), jumper).max() < 0.15


def test_one_camera_places_nobody_over_a_pipe():
    def in_the_air(time_s):
        return on_slope(-5, 15 * time_s) + np.array([0, 0, 7])

    east_m = np.arange(-40.0, 41)
    walls_m = (2 * (abs(east_m) - 6)).clip(0, 7)
    heights_m = 2000 - 0.35 * np.arange(-50.0, 250)[:, None] + walls_m
    floor = Floor(Terrain(ORIGIN, heights_m, -50, -40, 1).in_frame(ORIGIN))
    assert athlete_line([from_drone(in_the_air)], floor).stretches == []


def test_stiffness_follows_the_motion():
    def hover(time_s):
        return on_slope(0 * time_s, 90)

    assert whole(fixed(hover)).speed_m_s.mean() < 0.08
    line = whole(fixed())
    assert np.ptp(line.velocity_enu_m_s[50:-50, 0]) == pytest.approx(2 * 7.2, rel=0.04)


@pytest.mark.parametrize("unit", [0.01, 1000])
def test_any_unit(unit):
    (line,) = unscaled_line([view.scaled(unit) for view in fixed()]).stretches
    assert np.linalg.norm(line.position_enu_m / unit - racer(line.time_s), axis=1).mean() < 0.09


def test_a_camera_on_the_wrong_clock_is_named_and_left_out():
    views = fixed()
    views[1] = replace(views[1], time_s=views[1].time_s + 3.3, frame_s=views[1].frame_s + 3.3)
    stretches, notes = athlete_line(views)
    assert errors_m(Trajectory.joined(stretches).between(0, 11.9), racer).mean() < 0.2
    assert [note.split()[0] for note in notes] == ["right"]


def test_the_centre_of_mass_is_inside_the_turn_but_not_in_the_air():
    boxes = exact(racer, 0, 4)
    shift_m = centre_of_mass(boxes).position_enu_m - boxes.position_enu_m
    assert shift_m[boxes.position_enu_m[:, 0] > 2.95, 0] == pytest.approx(-0.19, abs=0.02)
    flight = exact(lambda t: np.stack([5 * t, 0 * t, 8 * t - 4.905 * t**2], axis=-1), 0, 1.6)
    np.testing.assert_allclose(centre_of_mass(flight).position_enu_m, flight.position_enu_m, atol=0.002)
