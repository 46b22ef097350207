import math

import numpy as np
import pytest
from pydantic import ValidationError

from skytrail.geometry.camera import Camera
from skytrail_hil.world import Pose, World, WorldSpec, body


@pytest.fixture(scope="module", params=[0, 3])
def world(request):
    return World(WorldSpec(discipline="halfpipe"), request.param)


def centres_m(world, time_s):
    return body.mass_centres(np.array([world.joints_ned_m(t)[0] for t in time_s]))


def test_the_pipe_has_a_competitions_size(world):
    left, right, lower = (world.pipe.marks_ned_m[f"lip-{name}"] for name in ("left-2", "right-2", "left-3"))
    assert math.dist(left, right) == pytest.approx(20.5)
    assert math.degrees(math.asin((lower - left)[2] / math.dist(lower, left))) == pytest.approx(18)
    assert world.height_m(*left[:2]) == pytest.approx(-left[2], abs=0.01)
    depth_m = world.height_m(*left[:2]) - world.height_m(*(left + right)[:2] / 2)
    assert depth_m * math.cos(math.radians(18)) == pytest.approx(6.7, abs=0.01)


def test_each_hit_is_a_free_fall_as_high_as_its_truth_says(world):
    hits, marks = world.pipe.hits, world.pipe.marks_ned_m
    assert [hit.wall for hit in hits] in (["left", "right"] * 2 + ["left"], ["right", "left"] * 2 + ["right"])
    for hit in hits:
        time_s = hit.take_off_s + hit.air_time_s * np.linspace(0.05, 0.95, 41)
        flight_m = centres_m(world, time_s)
        assert 2 * np.polyfit(time_s, flight_m, 2)[0] == pytest.approx([0, 0, 9.81], abs=0.03)
        top, way = marks[f"lip-{hit.wall}-1"], marks[f"lip-{hit.wall}-3"] - marks[f"lip-{hit.wall}-1"]
        lip_down_m = top[2] + way[2] * ((flight_m - top)[:, :2] @ way[:2]) / (way[:2] @ way[:2])
        assert (lip_down_m - flight_m[:, 2]).max() == pytest.approx(hit.height_m, abs=0.01)
        assert hit.height_m == pytest.approx(9.81 * hit.air_time_s**2 / 8, abs=0.01)


def test_the_rider_is_on_the_snow_between_hits(world):
    first, second = world.pipe.hits[:2]
    for time_s in np.linspace(first.take_off_s + first.air_time_s + 0.3, second.take_off_s - 0.3, 20):
        north_m, east_m, down_m = world.athlete(time_s).position_ned_m
        assert -down_m == pytest.approx(world.height_m(north_m, east_m), abs=0.6)


def test_two_cameras_see_every_hit(world):
    lens = Camera.from_fov(1920, 1080, math.radians(60))
    for hit in world.pipe.hits:
        views = [
            world.boxes(hit.take_off_s + hit.air_time_s / 2, lens, Pose.looking_at(*view))
            for view in world.pipe.viewpoints(4)
        ]
        assert (
            sum(
                box.person == 0 and box.visible > 0.9 and max(box.box[2:]) > 15
                for boxes in views
                for box in boxes
            )
            >= 2
        )


def test_what_a_pipe_cannot_have_is_refused():
    with pytest.raises(ValidationError, match="a halfpipe takes no fall_at"):
        WorldSpec(discipline="halfpipe", fall_at=0.5)
