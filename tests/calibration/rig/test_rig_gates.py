"""Gates are drawn as red boxes, which the stand-in detector finds by their colour."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from skytrail.detect import gates
from skytrail_calibration.rig.solve import calibrate_rig, solve
from skytrail_calibration.shoot import Survey, Video
from tests.calibration.rig import scenes
from tests.calibration.shoot.footage import RedDetector, film

AT_S = np.arange(1, scenes.RUN_S, 1.1)


@cache
def day():
    """A gimbal that is 0.7 degrees out, and gates on either side of the line."""
    random = np.random.default_rng(3)
    athlete = scenes.skier(random)
    view, clock = scenes.fly(random, "drone", athlete, askew_rad=0.0)
    logged = replace(
        view.flight.path, enu_from_camera=view.flight.path.enu_from_camera @ scenes.about_up(0.012)
    )
    view = replace(view, flight=replace(view.flight, poses=logged, path=logged))
    made = scenes.scene(random, scenes.chain(random, 2, 170), athlete, [(view, clock)])
    aside = np.cross(athlete(AT_S + 0.1) - athlete(AT_S - 0.1), (0, 0, 1))
    aside *= ((-1) ** np.arange(len(AT_S)) / np.linalg.norm(aside, axis=1))[:, None]
    return made, athlete(AT_S) + 1.5 * aside - (0, 0, 0.8), aside


def filmed(folder, view, camera):
    _, feet_m, aside = day()

    def draw(image, _):
        for foot_m, out in zip(feet_m, aside, strict=True):
            corners_m = np.array([foot_m + side * out + (0, 0, up) for side in (0, 0.75) for up in (0, 1.8)])
            corners = camera.lens.pixels((corners_m - camera.position_m) @ camera.enu_from_camera)
            if np.isfinite(corners).all():
                low, high = (
                    corners.min(axis=0).round().astype(int),
                    corners.max(axis=0).round().astype(int) - 1,
                )
                cv2.rectangle(image, low.tolist(), high.tolist(), (20, 20, 200), -1)

    path = film(folder / f"{view.name}.mp4", 1, fps=2, size=view.size, draw=draw)
    return replace(view, videos=(Video(path, float(camera.clock.own_s(np.array(10.0))), 0.5, 2.0),))


@pytest.fixture
def rig_with(tmp_path, monkeypatch):
    monkeypatch.setattr(gates, "load_gate_detector", lambda _: RedDetector())
    made = day()[0].surveyed(geodetic=True)
    views = tuple(v if v.flight else filmed(tmp_path, v, made.cameras[v.name]) for v in made.shoot.views)

    def calibrated(surveyed_m):
        survey = Survey(
            made.shoot.survey.cameras, {f"gate{n}": m for n, m in enumerate(surveyed_m)}, geodetic=True
        )
        return calibrate_rig(replace(made.shoot, views=views, survey=survey, model=tmp_path / "model.onnx"))

    return calibrated


def miss_m(rig):
    """How far the fixed cameras' rays to the gates in their pictures pass from them."""
    made, feet_m, _ = day()
    misses_m = []
    for name, true in made.cameras.items():
        pixels, camera = (
            true.lens.pixels((feet_m - true.position_m) @ true.enu_from_camera),
            rig.cameras[name],
        )
        seen = ((pixels > 0) & (pixels < (1920, 1080))).all(axis=1)
        seen &= np.linalg.norm(feet_m - true.position_m, axis=1) < 100
        rays = camera.lens.rays(pixels[seen]) @ camera.enu_from_camera.T
        misses_m += np.linalg.norm(np.cross(feet_m[seen] - camera.position_m, rays), axis=1).tolist()
    return np.mean(misses_m)


def test_surveyed_gates_in_the_videos_turn_the_cameras_right(rig_with):
    without, found = rig_with([]), rig_with(day()[1])
    assert miss_m(found) < min(0.06, miss_m(without) / 2)
    assert found.cameras["cam0"].quality.path_sigma_m < 0.7 * without.cameras["cam0"].quality.path_sigma_m


def test_the_survey_of_a_course_that_was_set_anew_is_not_followed(rig_with):
    feet_m = day()[1]
    stale = rig_with(feet_m + np.random.default_rng(0).normal(0, 0.6, feet_m.shape) * (1, 1, 0.3))
    assert miss_m(stale) == miss_m(rig_with([]))


@pytest.mark.parametrize("seed", range(3))
def test_the_paths_uncertainty_is_of_the_size_of_its_error(seed):
    random = np.random.default_rng(seed)
    athlete = scenes.roamer(random, 40.0)
    made = scenes.scene(random, scenes.ring(random, 4), athlete)
    rig, path = solve(made.surveyed(moved=lambda place_m: random.normal(place_m, 0.05)).shoot)
    true_m = athlete(np.arange(0, 40, 0.002))
    off_m = np.median(path.point_m - true_m[KDTree(true_m).query(path.point_m)[1]], axis=0)
    assert 0.15 < np.sqrt(np.mean(off_m**2)) / rig.cameras["cam0"].quality.path_sigma_m < 2


def test_lenses_that_prove_worse_than_expected_widen_the_paths_uncertainty():
    random = np.random.default_rng(0)
    shoot = scenes.scene(random, scenes.ring(random, 4), scenes.roamer(random, 40.0)).shoot
    # The same stretch in every camera would pass for a taller world.
    stretched = [
        replace(view, lens=replace(view.lens, fy=factor * view.lens.fy))
        for view, factor in zip(shoot.views, (1.03, 0.97) * 2, strict=True)
    ]
    right, wrong = (solve(each).rig for each in (shoot, replace(shoot, views=tuple(stretched))))
    assert wrong.cameras["cam0"].quality.path_sigma_m > 1.3 * right.cameras["cam0"].quality.path_sigma_m
