from dataclasses import replace

import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_calibration.rig.model import Clock
from skytrail_calibration.rig.solve import calibrate_rig
from skytrail_calibration.shoot import Offset
from tests.calibration.rig import scenes
from tests.calibration.rig.scenes import errors, make


def problems(rig):
    return {(finding.problem, finding.camera) for finding in rig.findings if finding.problem != "scale"}


def worst(made, rig, **options):
    return scenes.Error(*np.max(list(errors(made, rig, **options).values()), axis=0))


@pytest.mark.parametrize(
    ("kind", "position_m", "angle_deg", "clock_s"),
    [
        ("field", 0.1, 0.15, 0.003),
        ("field, two cameras", 0.2, 0.2, 0.01),
        ("field, crowd", 0.1, 0.15, 0.003),
        ("flat pitch", 0.2, 0.2, 0.005),
        ("drone, one run", 1.5, 1.0, 0.02),
    ],
)
def test_every_camera_is_found_without_a_guess(kind, position_m, angle_deg, clock_s):
    made = make(kind)
    rig = calibrate_rig(made.shoot)
    assert list(rig.cameras) == [view.name for view in made.shoot.views]
    assert np.less(worst(made, rig), (position_m, angle_deg, clock_s)).all()


def test_a_chain_is_followed_down_the_course():
    made = scenes.course(np.random.default_rng(1), 4, 35, runs=3, bystanders=0)
    rig = calibrate_rig(made.shoot)
    assert len(rig.cameras) == 4
    assert np.less(worst(made, rig), (0.6, 0.6, 0.01)).all()


def test_flights_on_their_own_clocks_join_cameras_that_do_not_overlap():
    made = scenes.course(np.random.default_rng(2), 2, 250, runs=7, gnss_m=0.03, bystanders=0)
    rig = calibrate_rig(made.shoot)
    assert list(rig.cameras) == ["drone/0", "drone/1", "cam0", "cam1"]
    assert rig.cameras["drone/0"].clock == (0, 1)
    assert (rig.scale_known, rig.up_known, rig.origin) == (True, True, made.shoot.origin)
    assert np.less(worst(made, rig), (0.8, 0.5, 0.015)).all()


def test_flights_alone_are_laid_one_after_another():
    made = scenes.course(np.random.default_rng(0), 0, 0, runs=6, gnss_m=0.03)
    rig = calibrate_rig(made.shoot)
    first, second = (rig.cameras[view.name].rays(view).time_s for view in made.shoot.views)
    assert first[-1] < second[0]
    assert rig.findings == ()


def test_rates_and_shutters_are_measured():
    random = np.random.default_rng(3)
    cameras = scenes.ring(random, 4)
    # 29.97 frames a second, taken for 30.
    cameras[2] = replace(cameras[2], clock=Clock(-70.0, 1.001), readout_s=0.035)
    made = scenes.scene(random, cameras, scenes.roamer(random, 150.0), noise_px=0.5)
    rig = calibrate_rig(made.shoot)
    for camera in cameras:
        assert rig.cameras[camera.name].clock.rate == pytest.approx(
            camera.clock.rate / cameras[0].clock.rate, abs=2e-5
        )
        assert rig.cameras[camera.name].readout_s == pytest.approx(camera.readout_s, abs=0.006)
        assert rig.cameras[camera.name].quality.residual_px == pytest.approx(0.5, abs=0.06)


def test_an_uneven_clock_is_followed():
    made = scenes.field(np.random.default_rng(4), span_s=150.0, noise_px=0.5)
    view = made.shoot.views[1]
    true_s = view.observations.time_s
    uneven = replace(view.observations, time_s=true_s + 0.04 * np.sin(true_s / 12))
    rig = calibrate_rig(made.with_views(cam1={"observations": uneven}).shoot)
    assert [camera.wander is not None for camera in rig.cameras.values()] == [False, True, False, False]
    late_s = rig.cameras["cam1"].rays(replace(view, observations=uneven)).time_s - true_s
    assert late_s[(true_s > true_s[-1] - 150) & (true_s < true_s[-1] - 10)].std() < 0.008


def test_a_missing_lens_is_estimated_and_a_wrong_one_mended():
    made = make("field", 1)
    cropped = replace(scenes.LENS, fx=scenes.LENS.fx / 1.1, fy=scenes.LENS.fy / 1.1)
    rig = calibrate_rig(made.with_views(cam1={"lens": None}, cam2={"lens": cropped}).shoot)
    assert [camera.lens.fx for camera in rig.cameras.values()] == pytest.approx(
        [scenes.LENS.fx] * 4, rel=0.01
    )
    assert rig.cameras["cam1"].lens.distortion[0] == pytest.approx(-0.1, abs=0.03)
    assert problems(rig) == {("lens", "cam2")}


def test_recordings_from_one_stand_share_a_pose_and_a_moved_camera_does_not():
    random = np.random.default_rng(5)
    athlete, (first, second, third) = scenes.roamer(random, 120.0), scenes.ring(random, 3)
    parts = [
        (replace(third, name="cam2/a"), (0, 38)),
        (replace(third, name="cam2/b", clock=Clock(41.0)), (41, 78)),
        (scenes.stood(random, "cam2/c", (0, -55, 3), (0, 0, 6)), (82, 120)),
    ]
    made = scenes.scene(random, [first, second], athlete)
    views = [scenes.film(random, camera, athlete, span_s=span_s) for camera, span_s in parts]
    made.cameras.update({camera.name: camera for camera, _ in parts})
    made.clocks.update({camera.name: camera.clock for camera, _ in parts})
    made = made._replace(shoot=replace(made.shoot, views=(*made.shoot.views, *views)))
    rig = calibrate_rig(made.shoot)
    assert len(rig.cameras) == 5
    assert (rig.cameras["cam2/a"].position_m == rig.cameras["cam2/b"].position_m).all()
    assert np.less(worst(made, rig), (0.2, 0.2, 0.005)).all()


def test_stabilisation_is_named():
    random = np.random.default_rng(6)
    athlete, cameras = scenes.roamer(random), scenes.ring(random, 4)
    made = scenes.scene(random, cameras, athlete)
    shaken = scenes.film(random, cameras[3], athlete, shake_px=6.0).observations
    rig = calibrate_rig(made.with_views(cam3={"observations": shaken}).shoot)
    assert problems(rig) == {("stabilisation", "cam3")}


def test_a_knock_is_named():
    made = make("field", 2)
    seen = made.shoot.views[3].observations
    knocked = replace(seen, pixel=seen.pixel + np.outer(seen.time_s > seen.time_s[-1] - 27, (50, 70)))
    assert problems(calibrate_rig(made.with_views(cam3={"observations": knocked}).shoot)) == {
        ("moved", "cam3")
    }


def test_cameras_that_share_nothing_are_left_out_by_name():
    made, other = make("field"), make("field", 1)
    still = scenes.points(np.arange(900) / 30, np.full((900, 2), 500.0))
    views = {"cam2": {"observations": other.shoot.views[2].observations}, "cam3": {"observations": still}}
    rig = calibrate_rig(made.with_views(**views).shoot)
    assert list(rig.cameras) == ["cam0", "cam1"]
    assert problems(rig) == {("no-overlap", "cam2"), ("no-track", "cam3")}


@pytest.mark.parametrize(
    ("kind", "problem"),
    [("even rhythm, drone", "several-offsets"), ("straight line, drone", "straight-line")],
)
def test_a_doubtful_camera_is_left_out_by_name(kind, problem):
    rig = calibrate_rig(make(kind).shoot)
    assert list(rig.cameras) == ["drone/0"]
    assert problems(rig) == {(problem, "cam0"), (problem, "cam1")}


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ({"count": 2, "apart_m": 10, "uneven": 0.0}, "several clock offsets"),
        ({"count": 2, "apart_m": 10, "uneven": 0.0, "turns_m": 0.0}, "straight line"),
        ({"count": 2, "apart_m": 250}, "matches no other"),
        ({"count": 1, "apart_m": 0}, "needs a drone, or two cameras"),
    ],
)
def test_no_rig_is_made_of_doubtful_cameras(shape, words):
    with pytest.raises(SkytrailError, match=words):
        calibrate_rig(scenes.course(np.random.default_rng(0), bystanders=0, **shape).shoot)


def test_sound_settles_a_repeating_rhythm():
    made = make("even rhythm, drone")
    apart_s = made.clocks["cam0"].offset_s - made.clocks["drone/0"].offset_s
    rig = calibrate_rig(replace(made.shoot, heard={("drone/0", "cam0"): Offset(apart_s + 0.1, 0.1, "sound")}))
    assert list(rig.cameras) == ["drone/0", "cam0"]
    assert worst(made, rig).clock_s < 0.02


def test_a_wrong_first_offset_is_overruled():
    made = make("field, two cameras")
    rig = calibrate_rig(replace(made.shoot, heard={("cam0", "cam1"): Offset(3.0, 0.05, "sound")}))
    assert worst(made, rig).clock_s < 0.01


def test_uncertainties_are_of_the_size_of_the_errors():
    made = make("field", 3)
    rig = calibrate_rig(made.surveyed().shoot)
    for name, error in errors(made, rig, as_it_stands=True).items():
        quality = rig.cameras[name].quality
        assert error.position_m < 3 * quality.position_sigma_m < 0.5
        assert error.angle_deg < 3 * np.degrees(quality.angle_sigma_rad) < 1
