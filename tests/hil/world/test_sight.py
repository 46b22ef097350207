import math

import numpy as np
import pytest

from skytrail.geometry.camera import Camera
from skytrail_hil.world import Pose, World, WorldSpec, body, scenery, sight
from skytrail_hil.world.ground import HORIZON_M, Ground

CAMERA = Camera.from_fov(1280, 720, math.radians(50))


@pytest.fixture(scope="module")
def world():
    return World(WorldSpec(groves_at=(0.5,)), 0)


def athlete_from(world, time_s, eye_ned_m):
    return world.boxes(time_s, CAMERA, Pose.looking_at(eye_ned_m, world.athlete(time_s).centre_ned_m))[0]


def test_a_box_has_the_size_of_the_person(world):
    seen = athlete_from(world, 0, np.array([0.0, 20.0, -1.0]))
    stature_m = world.crowd.states(0)[0, body.STATURE]
    assert seen.box.h == pytest.approx(stature_m / 20 * CAMERA.fx, rel=0.04)
    assert seen.box.centre == pytest.approx((640, 360), abs=10)
    assert (seen.person, seen.in_frame, seen.visible) == (0, pytest.approx(1), 1)


def test_a_box_is_cut_at_the_edge_and_gone_behind_the_camera(world):
    eye = np.array([-10.0, 0.0, -0.9])
    (seen, *_) = world.boxes(0, CAMERA, Pose.looking_at(eye, eye + np.array([CAMERA.fy, 0, 360])))
    assert (seen.person, seen.box.y) == (0, 0)
    assert seen.in_frame == pytest.approx(0.5, abs=0.06)
    assert 0 not in [seen.person for seen in world.boxes(0, CAMERA, Pose.looking_at(eye, 2 * eye))]


@pytest.mark.parametrize("side", [-1, 1])
def test_a_grove_hides_the_athlete_from_either_lane_for_a_second_or_two(world, side):
    cos, sin = math.cos(world.heading_rad), math.sin(world.heading_rad)
    hidden_s = 0
    for time_s in np.arange(0, world.duration_s, 0.1):
        place = world.athlete(time_s).position_ned_m[:2] + np.array([-25, 17 * side]) @ [
            [cos, sin],
            [-sin, cos],
        ]
        hidden_s += 0.1 * (
            athlete_from(world, time_s, np.array([*place, -world.height_m(*place) - 20])).visible < 0.5
        )
    assert 1 < hidden_s < 2.5


def test_the_lip_of_the_piste_hides_the_athlete_from_the_start(world):
    assert athlete_from(world, 13, np.array([0.0, 0.0, -0.5])).visible == 0
    assert athlete_from(world, 13, np.array([0.0, 0.0, -30.0])).visible == 1


def test_a_bystander_hides_the_athlete(world):
    time_s = min(
        np.arange(0, 40, 0.02), key=lambda t: np.linalg.norm(np.diff(world.positions_ned_m(t)[:2], axis=0))
    )
    athlete, other = world.joints_ned_m(time_s)[:2, body.PELVIS]
    assert athlete_from(world, time_s, other + 0.25 * (other - athlete)).visible < 0.6
    assert athlete_from(world, time_s, other - 0.25 * (other - athlete)).visible == 1


def test_rays_meet_a_plane_where_geometry_says():
    ground = Ground(np.repeat(-0.4 * np.arange(0.0, 4000, 100)[:, None], 2, axis=1), (0.0, -50.0), 100.0)
    pitch = np.radians(np.linspace(10, 90, 81))
    rays = np.column_stack([np.cos(pitch), 0 * pitch, np.sin(pitch)])
    closing = rays[:, 2] - 0.4 * rays[:, 0]
    expected_m = np.where(closing > 20 / HORIZON_M, 20 / closing, HORIZON_M)
    assert ground.ranges_m(np.array([0.0, 0.0, -20.0]), rays[:, None])[:, 0] == pytest.approx(expected_m)


def test_a_gate_has_its_true_size_and_trees_hide_it(world):
    gates, foot = scenery.gate_capsules(world.ground, world.course, True), world.gates_ned_m[1]

    def seen_from(eye, trees):
        outlines = sight.gate_outlines(
            CAMERA, Pose.looking_at(eye, foot - (0, 0, 0.9)), gates, world.ground, trees
        )
        return next(outline for outline in outlines if outline.number == 1)

    uphill = 15 * np.array([-math.cos(world.heading_rad), -math.sin(world.heading_rad), 0])
    eye = world.ground.under((foot + uphill)[None])[0] - (0, 0, 3)
    seen, range_m = seen_from(eye, world.tree_capsules), math.dist(eye, foot - (0, 0, 0.9))
    expected_px = np.array([0.79, 1.84 * 15 / range_m]) / range_m * CAMERA.fx
    assert (np.ptp(seen.discs[:, :2], axis=0).tolist(), seen.visible) == (
        pytest.approx(expected_px.tolist(), rel=0.15),
        1,
    )
    tree = np.array([[*world.ground.under((foot + uphill / 2)[None])[0], 12, 2.4]])
    assert seen_from(eye, scenery.tree_capsules(tree + np.array([0, 0, 3, 0, 0]))).visible < 0.3
