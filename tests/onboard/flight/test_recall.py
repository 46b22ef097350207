import cv2
import numpy as np
import pytest

from skytrail.camera.frame import Frame
from skytrail.errors import SkytrailError
from skytrail.flight.recall import Recall
from skytrail.geometry.box import Point

SNOW = cv2.resize(np.random.default_rng(1).integers(205, 235, (40, 90, 3), np.uint8), (2400, 720))


def picture(time_s, *, pan_px_s, run_px_s):
    """An athlete, and someone dressed alike who arrives where the athlete was."""
    image = SNOW[:, round(pan_px_s * time_s) :][:, :1280].copy()
    for x in (500 + run_px_s * time_s, 500 + run_px_s * (time_s - 1)):
        cv2.ellipse(image, (round(x), 360), (9, 22), 15, 0, 360, (40, 40, 190), -1)
        cv2.circle(image, (round(x) + 5, 336), 6, (30, 30, 30), -1)
    return image


def recalled(seconds, **motion):
    recall = Recall()
    for number, time_s in enumerate(np.arange(0, seconds, 1 / 15)):
        recall.keep(Frame(number, time_s, picture(time_s, **motion)))
    return recall


@pytest.mark.parametrize(("pan_px_s", "run_px_s"), [(0, 150), (200, -200), (400, 0), (100, 250)])
def test_a_tap_is_carried_with_the_person_and_not_left_to_whoever_comes_next(pan_px_s, run_px_s):
    motion = {"pan_px_s": pan_px_s, "run_px_s": run_px_s}
    x, y = recalled(1.0, **motion).carried(Point(502 / 1280, 0.51), 0.0, picture(1.0, **motion))
    assert (x * 1280, y * 720) == pytest.approx((502 + run_px_s, 367), abs=7)


def test_a_forgotten_picture_and_someone_who_has_left_are_refused():
    motion = {"pan_px_s": 0, "run_px_s": 350}
    recall, now = recalled(2.6, **motion), picture(2.6, **motion)
    with pytest.raises(SkytrailError, match="too old"):
        recall.carried(Point(0.5, 0.5), 0.2, now)
    with pytest.raises(SkytrailError, match="lost sight"):
        recall.carried(Point(1200 / 1280, 0.5), 2.0, now)
