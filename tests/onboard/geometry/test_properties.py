"""What must hold for any lens, attitude, place or box."""

import math

import numpy as np
import pytest

from skytrail.geometry import rotation
from skytrail.geometry.box import Box, Point
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import read_camera, write_camera
from skytrail.geometry.geodesy import LocalFrame


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


def lenses(random):
    for fisheye in (False, True) * 12:
        width, height = random.integers(200, 4000, 2).tolist()
        focal_px = math.hypot(width, height) * random.uniform(0.45 if fisheye else 0.8, 3)
        spreads = (0.03, 0.01, 0.002, 0.0005) if fisheye else (0.2, 0.05, 0.003, 0.003, 0.01)
        fx, fy, cx, cy = random.uniform(0.97, 1.03, 4) * (focal_px, focal_px, width / 2, height / 2)
        distortion = tuple((random.uniform(-1, 1, len(spreads)) * spreads).tolist())
        yield Camera(width, height, fx, fy, cx, cy, distortion, fisheye)


def attitudes(random, count):
    return [rotation.matrix(each) for each in random.normal(size=(count, 4))]


def test_pixels_and_rays_are_inverses_at_any_range_and_picture_size(random):
    for camera in lenses(random):
        pixels = random.uniform(0, 1, (50, 2)) * (camera.width, camera.height)
        points = camera.rays(pixels) * 10 ** random.uniform(-2, 4, (50, 1))
        assert camera.pixels(points) == pytest.approx(pixels, abs=1e-4)
        assert camera.scaled(3 * camera.width, 3 * camera.height).pixels(points) == pytest.approx(3 * pixels)


def test_a_lens_sees_the_same_after_a_trip_through_its_file(random, tmp_path):
    points = random.uniform((5, -1, -1), (9, 1, 1), (20, 3))
    for camera in lenses(random):
        write_camera(camera, tmp_path / "camera.yaml")
        assert read_camera(tmp_path / "camera.yaml").pixels(points) == pytest.approx(camera.pixels(points))


def test_the_motions_of_a_camera_compose_and_undo(random):
    for camera in lenses(random):
        a, b, c = attitudes(random, 3)
        assert camera.motion(b, c) @ camera.motion(a, b) == pytest.approx(camera.motion(a, c), rel=1e-6)
        point = Point(*random.uniform(0, 200, 2))
        assert point.through(camera.motion(a, b)).through(camera.motion(b, a)) == pytest.approx(point)


def test_rotations_are_proper_and_are_found_again_from_what_they_turn(random):
    for turn in attitudes(random, 50):
        assert (turn @ turn.T, np.linalg.det(turn)) == (pytest.approx(np.eye(3)), pytest.approx(1))
        vectors = random.normal(size=(3, 2))  # Two leave the mirror image open.
        assert rotation.nearest_rotation(turn @ vectors @ vectors.T) == pytest.approx(turn, abs=1e-8)
        pointing = rotation.matrix(rotation.quaternion(*rotation.pitch_and_yaw(7 * turn[:, 0])))
        assert pointing[:, 0] == pytest.approx(turn[:, 0])


def test_a_wrapped_angle_is_the_same_angle(random):
    for angle_rad in random.normal(0, 100, 100):
        wrapped = rotation.wrap(angle_rad)
        assert abs(wrapped) <= math.pi
        assert np.exp(1j * wrapped) == pytest.approx(np.exp(1j * angle_rad))


def test_places_come_back_from_latitude_and_longitude_also_across_the_date_line(random):
    for longitude_deg in (*random.uniform(-180, 180, 20), 179.99, -179.99):
        frame = LocalFrame(random.uniform(-80, 80), longitude_deg, random.uniform(-400, 5000))
        places_m = random.uniform(-5000, 5000, (20, 3))
        geodetic = frame.geodetic(places_m)
        assert frame.ned(geodetic) == pytest.approx(places_m, abs=1e-3)
        back_m = LocalFrame(*geodetic[0, :2], frame.altitude_m).distance_m(frame.geodetic([0, 0, 0]))
        assert back_m == pytest.approx(frame.distance_m(geodetic[0]), abs=1e-3)


def test_overlaps_are_symmetric_bounded_and_free_of_place_and_scale(random):
    for pair in random.uniform(1, 60, (200, 2, 4)):
        a, b = (Box(*row) for row in pair.tolist())
        far_a, far_b = (Box(*row) for row in 9 * pair + (500, -70, 0, 0))
        assert a.intersection(b) == b.intersection(a)
        assert 0 <= a.iou(b) <= a.overlap(b) <= 1 + 1e-12
        assert (a.iou(a), far_b.iou(far_a)) == pytest.approx((1, a.iou(b)))
