import math

import cv2
import numpy as np
import pytest

from skytrail.detect.gates import load_gate_detector
from skytrail.detect.load import load_detector
from skytrail.geometry.box import Box
from skytrail.geometry.camera import Camera
from skytrail.geometry.window import Window, cut
from skytrail_hil.detector import MODEL
from skytrail_hil.render import Renderer
from skytrail_hil.render.renderer import NOISE_LEVELS, Exposure
from skytrail_hil.world import Pose, World, WorldSpec

CAMERA = Camera.from_fov(1280, 720, math.radians(50), (-0.25, 0.05))


@pytest.fixture(scope="module")
def world():
    return World(WorldSpec(groves_at=(0.7,)), 0)


def lane(world, time_s):
    athlete, cos, sin = world.athlete(time_s), math.cos(world.heading_rad), math.sin(world.heading_rad)
    place = athlete.position_ned_m[:2] + np.array([-25, 17]) @ [[cos, sin], [-sin, cos]]
    return Pose.looking_at(np.array([*place, -world.height_m(*place) - 20]), athlete.centre_ned_m)


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def test_the_same_seed_gives_the_same_frame_and_each_frame_has_its_own_noise(world):
    renderer, pose = Renderer(world, CAMERA, 1), lane(world, 0)
    first, second = renderer.frame(0, pose), renderer.frame(0.1, pose)
    assert (first.shape, first.dtype, first.flags.c_contiguous) == ((720, 1280, 3), np.uint8, True)
    assert np.array_equal(first, Renderer(world, CAMERA, 1).frame(0, pose))
    assert np.std(first - second.astype(float)) == pytest.approx(NOISE_LEVELS * math.sqrt(2), rel=0.1)


@pytest.mark.parametrize("camera", [CAMERA, Camera.from_fov(1001, 563, math.radians(120), fisheye=True)])
def test_the_athlete_is_drawn_in_their_true_box_far_off_the_axis(world, camera):
    eye = np.array([-8.0, 0.0, -1.5])
    pose = Pose.looking_at(eye, np.array([0.0, 8 * math.tan(0.35 * camera.fov_rad), -1.0]))
    image, box = Renderer(world, camera, 0).frame(0, pose), world.boxes(0, camera, pose)[0].box
    left, top = int(box.x) - 10, int(box.y) - 10
    # Skis and poles are outside the box, so only the head and shoulders are compared.
    rows, columns = np.nonzero(image[top : int(box.y + 0.3 * box.h), left : int(box.x + box.w) + 10, 0] < 150)
    assert top + rows.min() == pytest.approx(box.y, abs=2)
    assert box.x - 2 < left + columns.min() < left + columns.max() < box.x + box.w + 2


def test_the_snow_is_fixed_to_the_ground(world):
    renderer, before, after = Renderer(world, CAMERA, 0), lane(world, 15), lane(world, 15.03)
    first, second = (grey(renderer.frame(0, pose)) for pose in (before, after))
    pixels = np.indices((8, 5)).T * 140.0 + (150, 80)
    rays = CAMERA.rays(pixels.reshape(-1, 2) + 0.5) @ before.ned_from_camera.T
    ranges_m = world.ground.ranges_m(before.position_ned_m, rays[None])[0]
    places = before.position_ned_m + rays * ranges_m[:, None]
    expected = CAMERA.pixels((places - after.position_ned_m) @ after.ned_from_camera) - 0.5
    start = pixels.reshape(-1, 2).astype(np.float32)
    found, _, _ = cv2.calcOpticalFlowPyrLK(first, second, start, None, winSize=(41, 41))
    assert np.median(np.linalg.norm(expected - start, axis=1)) > 8
    assert np.percentile(np.linalg.norm(found - expected, axis=1), 80) < 0.5


def test_a_fast_pan_blurs_the_snow_and_the_athlete(world):
    pose = lane(world, 0)
    earlier = Pose.looking_at(pose.position_ned_m, pose.position_ned_m + pose.ned_from_camera @ (1, 0.12, 0))
    still, panning = Renderer(world, CAMERA, 0), Renderer(world, CAMERA, 0)
    panning.frame(-1 / 30, earlier)
    sharp, blurred = (
        np.abs(np.diff(cv2.GaussianBlur(grey(renderer.frame(0, pose)).astype(float), (0, 0), 1.5)))
        for renderer in (still, panning)
    )
    assert blurred[500:, :400].mean() < 0.8 * sharp[500:, :400].mean()
    assert blurred[330:390, 610:670].max() < 0.7 * sharp[330:390, 610:670].max()


def test_what_the_truth_calls_hidden_is_not_drawn(world):
    def shows_the_athlete(time_s, pose):
        x, y = map(int, world.boxes(time_s, CAMERA, pose)[0].box.centre)
        with_athlete, without = (Renderer(world, CAMERA, 0).frame(t, pose) for t in (time_s, 99))
        return cv2.absdiff(with_athlete, without)[y - 4 : y + 4, x - 4 : x + 4].max() > 20

    behind_trees = [
        t for t in np.arange(20, 35, 0.1) if world.boxes(t, CAMERA, lane(world, t))[0].visible == 0
    ]
    middle_s, target = behind_trees[len(behind_trees) // 2], world.athlete(13).centre_ned_m
    assert not shows_the_athlete(middle_s, lane(world, middle_s))
    assert not shows_the_athlete(13, Pose.looking_at(np.array([0.0, 0.0, -0.5]), target))
    assert shows_the_athlete(13, Pose.looking_at(np.array([0.0, 0.0, -30.0]), target))


def test_a_camera_may_be_anywhere(world):
    renderer = Renderer(world, CAMERA.scaled(320, 180), 0)
    inside_a_tree, in_the_head = world.tree_capsules[0, 1, 0, :3], world.joints_ned_m(0)[0, 0]
    for number, eye in enumerate([inside_a_tree, in_the_head, (0, 0, 50), (0, 0, -3000), (1e5, 0, -9)]):
        pose = Pose.looking_at(np.array(eye, float), np.array([1.0, 0.0, 0.0]))
        assert renderer.frame(number / 30, pose).shape == (180, 320, 3)


@pytest.mark.parametrize(("is_stock", "least"), [(True, 0.6), (False, 0.95)])
def test_the_stock_detector_and_our_own_find_the_skier_from_the_racing_lane(world, request, is_stock, least):
    model = request.getfixturevalue("model_onnx") if is_stock else MODEL
    detector, renderer, found = load_detector(model), Renderer(world, CAMERA, 0), []
    size = detector.input_size[0]
    for time_s in np.arange(0, 24, 0.6):
        pose = lane(world, time_s)
        box = world.boxes(time_s, CAMERA, pose)[0].box
        side = 3 * max(box.w, box.h)
        seen = detector.detect(
            cut(renderer.frame(time_s, pose), Window(*box.centre, side, side), (size, size))
        )
        truth = Box.around(size / 2, size / 2, box.w / side * size, box.h / side * size)
        sure = seen.boxes_xyxy[seen.scores >= 0.25]
        found.append(any(Box(x, y, right - x, bottom - y).iou(truth) > 0.3 for x, y, right, bottom in sure))
    assert np.mean(found) > least


def test_our_own_detector_is_small_and_knows_gates():
    assert MODEL.stat().st_size <= 2_000_000
    assert load_gate_detector(MODEL).input_size == (128, 128)


@pytest.mark.parametrize("box", [Box(570, 300, 140, 120), Box(1200, -50, 200, 200)])
def test_a_region_is_that_part_of_the_frame(world, box):
    pose = lane(world, 9)
    frame = Renderer(world, CAMERA, 1).frame(9, pose)
    part, (x, y) = Renderer(world, CAMERA, 1).region(9, Exposure(pose, pose), box)
    held = Box(x, y, part.shape[1], part.shape[0])
    assert held.intersection(box) == box.intersection(Box(0, 0, 1280, 720))
    same = frame[int(y) : int(y + held.h), int(x) : int(x + held.w)]
    assert np.percentile(cv2.absdiff(part, same)[2:-2, 2:-2], 99.5) <= 2
