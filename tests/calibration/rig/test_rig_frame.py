import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_calibration.lens.board import Board
from skytrail_calibration.rig.frame import Distance
from skytrail_calibration.rig.model import about_up
from skytrail_calibration.rig.solve import calibrate_rig
from skytrail_calibration.shoot import Mark, Survey
from tests.calibration.rig import scenes
from tests.calibration.rig.scenes import errors, make

CORNERS_M = {"a": (-12, -9, 0), "b": (12, -9, 0), "c": (12, 9, 0), "d": (-12, 9, 0)}


@pytest.fixture(scope="module")
def field():
    return scenes.field(np.random.default_rng(7), span_s=40.0)


def elsewhere(place_m):
    return place_m @ about_up(2.0).T + (2_600_000, 1_200_000, 1800)


def apart_m(cameras, one="cam1", other="cam3"):
    return math.dist(cameras[one].position_m, cameras[other].position_m)


def marks(camera, places_m):
    pixels = camera.lens.pixels(
        (np.array(list(places_m.values())) - camera.position_m) @ camera.enu_from_camera
    )
    return tuple(Mark(name, *pixel.round()) for name, pixel in zip(places_m, pixels, strict=True))


def problems(rig):
    return [(finding.problem, finding.camera) for finding in rig.findings]


def test_with_nothing_known_the_scale_is_unknown(field):
    rig = calibrate_rig(field.shoot)
    assert (rig.scale_known, rig.up_known, rig.origin, rig.surveyed(np.zeros(3))) == (
        False,
        False,
        None,
        None,
    )
    assert problems(rig) == [("scale", "")]
    for name, camera in rig.cameras.items():
        assert camera.enu_from_camera[2] == pytest.approx(field.cameras[name].enu_from_camera[2], abs=0.05)


def test_three_surveyed_cameras_place_the_fourth_in_a_national_grid(field):
    rig = calibrate_rig(field.surveyed("cam0", "cam1", "cam2", moved=elsewhere).shoot)
    assert (rig.scale_known, rig.up_known, rig.findings) == (True, True, ())
    assert (
        math.dist(rig.cameras["cam3"].position_m, rig.surveyed(elsewhere(field.cameras["cam3"].position_m)))
        < 0.2
    )


def test_two_surveyed_cameras_give_the_scale_but_not_the_vertical(field):
    rig = calibrate_rig(field.surveyed("cam0", "cam2").shoot)
    assert (rig.scale_known, rig.up_known, rig.rig_from_survey) == (True, False, None)
    assert apart_m(rig.cameras) == pytest.approx(apart_m(field.cameras), abs=0.3)


def test_a_blunder_in_the_survey_is_named_and_not_followed(field):
    made = field.surveyed()
    made.shoot.survey.cameras["cam2"] = made.shoot.survey.cameras["cam2"] + (6, 0, 0)
    rig = calibrate_rig(made.shoot)
    assert problems(rig) == [("survey", "cam2")]
    assert max(error.position_m for error in errors(made, rig, as_it_stands=True).values()) < 0.25


def test_a_mirrored_survey_gives_only_the_scale(field):
    rig = calibrate_rig(field.surveyed(moved=lambda place_m: place_m[[1, 0, 2]]).shoot)
    assert problems(rig) == [("survey", "")]
    assert (rig.scale_known, rig.rig_from_survey) == (True, None)
    assert apart_m(rig.cameras) == pytest.approx(apart_m(field.cameras), rel=0.01)


def test_a_distance_between_cameras_or_marks_gives_the_scale(field):
    marked = field.with_views(
        **{name: {"marks": marks(field.cameras[name], CORNERS_M)} for name in ("cam0", "cam1")}
    )
    for distance in (
        Distance("CAM0", "cam2", apart_m(field.cameras, "cam0", "cam2")),
        Distance("a", "c", 30.0),
    ):
        rig = calibrate_rig(marked.shoot, distance=distance)
        assert (rig.scale_known, rig.up_known, rig.findings) == (True, False, ())
        assert apart_m(rig.cameras) == pytest.approx(apart_m(field.cameras), rel=0.005)
    with pytest.raises(SkytrailError, match="'e' is neither"):
        calibrate_rig(marked.shoot, distance=Distance("a", "e", 1.0))


def test_a_pitchs_corners_give_the_frame(field):
    made = field.with_views(
        **{name: {"marks": marks(field.cameras[name], CORNERS_M)} for name in ("cam1", "cam2")}
    )
    survey = Survey(markers={name: np.array(place_m, float) for name, place_m in CORNERS_M.items()})
    rig = calibrate_rig(replace(made.shoot, survey=survey))
    assert (rig.scale_known, rig.up_known, rig.findings) == (True, True, ())
    assert max(error.position_m for error in errors(made, rig, as_it_stands=True).values()) < 0.4


def board_picture(camera, square_m):
    """9x6 inner corners, lying face up, with the first at the origin."""
    rows, columns = np.mgrid[: camera.lens.height : 2, : camera.lens.width : 2] + 1.0
    rays = camera.lens.rays(np.column_stack([columns.ravel(), rows.ravel()])) @ camera.enu_from_camera.T
    x, y, _ = (
        camera.position_m - rays * (camera.position_m[2] / np.minimum(rays[:, 2:], -1e-6))
    ).T / square_m
    is_dark = (x > -1) & (x < 9) & (y < 1) & (y > -6) & ((np.floor(x) + np.floor(-y)) % 2 == 0)
    small = np.where(is_dark, 20, 230).astype(np.uint8).reshape(rows.shape)
    return cv2.GaussianBlur(cv2.resize(small, None, fx=2, fy=2), (0, 0), 1.5)


def test_a_board_gives_the_frame(tmp_path):
    random = np.random.default_rng(8)
    cameras = [
        scenes.stood(random, f"cam{k}", place_m, (8, -5, 4))
        for k, place_m in enumerate([(5, -45, 30), (45, 10, 28), (-35, 15, 32)])
    ]
    made = scenes.scene(random, cameras, scenes.roamer(random, 40.0))
    for camera in cameras:
        (tmp_path / camera.name).mkdir()
    shoot = replace(made.shoot, folder=tmp_path)
    with pytest.raises(SkytrailError, match=r"needs a board\.png"):
        calibrate_rig(shoot, board=Board(9, 6, 2.0))
    for camera in cameras[:2]:
        cv2.imwrite(str(tmp_path / camera.name / "board.png"), board_picture(camera, 2.0))
    rig = calibrate_rig(shoot, board=Board(9, 6, 2.0))
    assert (rig.scale_known, rig.up_known, rig.findings) == (True, True, ())
    assert max(error.position_m for error in errors(made, rig, as_it_stands=True).values()) < 0.3


def test_a_local_survey_is_brought_into_the_drones_frame():
    made = make("drone, one run").surveyed(moved=elsewhere)
    rig = calibrate_rig(made.shoot)
    gate_m = np.array([0.0, -300.0, -105.0])
    assert math.dist(rig.surveyed(elsewhere(gate_m)), gate_m) < 0.8


@pytest.mark.parametrize("cameras", [2, 0])
def test_marked_gates_take_out_the_gimbals_error(cameras):
    random = np.random.default_rng(9)
    athlete, askew = scenes.skier(random), about_up(0.008)
    view, clock = scenes.fly(random, "drone", athlete, askew_rad=0.0)
    path, rows = view.flight.path, [200, 450, 700, 950]
    gates_m = athlete(clock.rig_s(path.time_s[rows])) + np.array([3, -4, -1])
    pixels = scenes.LENS.pixels(
        np.einsum("ni,nij->nj", gates_m - path.position_m[rows], path.enu_from_camera[rows])
    )
    gates = {f"gate{k}": gate_m for k, gate_m in enumerate(gates_m)}
    tapped = tuple(
        Mark(name, *pixel, at_s) for name, pixel, at_s in zip(gates, pixels, path.time_s[rows], strict=True)
    )
    logged = replace(path, enu_from_camera=path.enu_from_camera @ askew)
    view = replace(view, marks=tapped, flight=replace(view.flight, poses=logged, path=logged))
    made = scenes.scene(random, scenes.chain(random, cameras, 170), athlete, [(view, clock)])
    rig = calibrate_rig(replace(made.shoot, survey=Survey(gates=gates, geodetic=True)))
    rays = rig.cameras["drone"].rays(view)
    off_m = np.cross(athlete(clock.rig_s(path.time_s)) - rays.origin_m, rays.direction)
    assert np.linalg.norm(off_m, axis=1).mean() < 0.1
