import math

import cv2
import numpy as np
import pytest

from benchmarks.pose_speed import apart, turned_back
from skytrail.camera.files import excerpt
from skytrail.detect.resolve import converted
from skytrail.detect.runtimes import import_onnxruntime
from skytrail.errors import SkytrailError
from skytrail.team.mot import read_mot
from skytrail_ground.pose import load_poser, pose_nms, without_repeats
from skytrail_ground.pose.network import SIZE
from skytrail_ground.pose.skeleton import ANKLES, HIPS, KNEES, SHOULDERS


@pytest.fixture(scope="module")
def weights(shared):
    return shared / "data/models/yolov8n-pose.pt"


@pytest.fixture(scope="module")
def poser(weights):
    return load_poser(weights)


@pytest.fixture(scope="module")
def street(shared):
    """A frame in which people walk side by side, and their boxes."""
    folder = shared / "data/multi/TUD-Stadtmitte"
    image = next(excerpt(folder / "video.mp4", 0, math.inf))[1].copy()
    truth = read_mot(folder / "gt/gt.txt")
    return image, truth.numbers("x", "y", "w", "h")[truth.columns["frame"] == 1]


def test_each_box_gets_its_own_person(poser, street):
    image, boxes = street
    poses = without_repeats(poser.estimate(image, boxes), boxes)
    is_found = poses[:, :, 2].mean(axis=1) > 0.2
    assert is_found.tolist() == [True, True, False, True, True, True, True], "the third is behind the second"
    for pose, box in zip(poses[is_found], boxes[is_found], strict=True):
        across, down = np.transpose(
            [(pose[pair, :2].mean(axis=0) - box[:2]) / box[2:] for pair in (SHOULDERS, HIPS, KNEES, ANKLES)]
        )
        assert down == pytest.approx([0.2, 0.5, 0.72, 0.92], abs=0.09)
        assert across[:2] == pytest.approx(0.5, abs=0.25)


def test_the_joints_are_those_that_ultralytics_decodes(weights, street):
    image, (x, y, w, h) = street[0], street[1][0].round().astype(int)
    window = image[y - h // 10 : y + h + h // 10, x + w // 2 - h * 12 // 25 :][:, : h * 24 // 25]
    window, path = cv2.resize(window, SIZE), converted(weights, SIZE, plain=True)
    rgb = window[None, :, :, ::-1].transpose(0, 3, 1, 2) / np.float32(255)
    cells = import_onnxruntime().InferenceSession(path).run(None, {"images": rgb})[0][0].T
    theirs = cells[cells[:, 4].argmax()]
    box = [*theirs[:2] - theirs[2:4] / 2, *theirs[2:4]]
    ours = load_poser(path, "onnxruntime").estimate(window, [box])[0]
    assert apart(ours, theirs[5:].reshape(17, 3), box) < 0.015


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_people_who_lie_or_are_upside_down(poser, street, quarters):
    image, boxes = street
    pairs = zip(turned_back(poser, image, boxes, quarters), poser.estimate(image, boxes), boxes, strict=True)
    assert np.median([apart(*each) for each in pairs]) < 0.01


def test_people_of_thirty_pixels(poser, street):
    image, boxes = street
    small = cv2.resize(image, None, fx=1 / 7, fy=1 / 7, interpolation=cv2.INTER_AREA)
    pairs = zip(7 * poser.estimate(small, boxes / 7), poser.estimate(image, boxes), boxes, strict=True)
    assert np.median([apart(*each) for each in pairs]) < 0.06


def test_a_second_box_on_one_person_is_suppressed(poser, street):
    image, boxes = street
    boxes = np.vstack([boxes, boxes[1] + (3, -5, 4, 12)])
    leaders = pose_nms(poser.estimate(image, boxes), boxes)
    assert leaders[1] == leaders[-1]
    assert len(set(leaders)) == len(boxes) - 1


def test_a_box_with_nobody_in_it_gives_zeros(poser, street):
    boxes = [[250, 380, 40, 90], [-500, 0, 40, 90], [9, 9, 0, 50], [np.nan, 9, 9, 9], [0, 0, 1e6, 1e6]]
    assert not poser.estimate(street[0], boxes).any()
    assert poser.estimate(street[0], []).shape == (0, 17, 3)


def test_models_without_joints_are_refused(model_onnx, tmp_path):
    with pytest.raises(SkytrailError, match="keeps only boxes"):
        load_poser(model_onnx)
    (tmp_path / "text.onnx").write_text("no model")
    with pytest.raises(SkytrailError, match="is not an ONNX model"):
        load_poser(tmp_path / "text.onnx")
