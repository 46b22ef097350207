import cv2
import numpy as np
import pytest

from skytrail.team.anchor import Anchor


def scenery(seed):
    return cv2.resize(np.random.default_rng(seed).integers(40, 200, (40, 120, 3), np.uint8), (1800, 600))


def view(scene, left_px):
    return cv2.warpAffine(scene, np.array([[1, 0, -left_px], [0, 1, -50.0]]), (800, 450))


def test_a_fixed_camera_stays_put_as_people_pass_and_the_light_changes():
    anchor = Anchor(empty := view(scenery(0), 0))
    for step in range(60):
        image = cv2.add(empty, (step // 2,) * 4)
        for left in (50, 250, 450):
            image[100:400, left + step : left + step + 90] = scenery(left)[:300, :90]
        assert anchor.locate(image) == pytest.approx(np.eye(3))


@pytest.mark.parametrize("step_px", [0.05, 12])
def test_a_pan_is_measured_however_slow(step_px):
    anchor = Anchor(view(scene := scenery(0), 0))
    last = [anchor.locate(view(scene, step_px * step)) for step in range(61)][-1]
    middle = cv2.perspectiveTransform(np.array([[[400.0, 225.0]]]), last)[0, 0]
    assert middle == pytest.approx((400 + 60 * step_px, 225), abs=1)


def test_a_cut_is_unknown_until_the_view_comes_back():
    anchor = Anchor(first := view(scenery(0), 0))
    assert np.isnan([anchor.locate(view(scenery(1), 0)), anchor.locate(0 * first)]).all()
    assert anchor.locate(first) == pytest.approx(np.eye(3))
    assert np.isnan(Anchor(0 * first).locate(first)).all()
