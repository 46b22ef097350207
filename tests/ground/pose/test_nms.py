import math

import numpy as np
import pytest

from skytrail_ground.pose import nms, pose_nms, without_repeats
from skytrail_ground.pose.skeleton import MIRRORED

BOX = np.array([0, 0, 40, 100])
POSE = np.column_stack([np.random.default_rng(0).uniform(0, BOX[2:], (17, 2)), np.full(17, 0.9)])


def test_the_likeness_is_the_papers_sum():
    other = POSE + np.random.default_rng(1).normal(0, (2, 2, 0.03), (17, 3))
    expected = 0
    for (x, y, c), (u, v, d) in zip(POSE, other, strict=True):
        if abs(x - u) <= 2 and abs(y - v) <= 5:
            expected += math.tanh(c / nms.SIGMA_1) * math.tanh(d / nms.SIGMA_1)
        expected += nms.LAMBDA * math.exp(-((x - u) ** 2 + (y - v) ** 2) / 100**2 / nms.SIGMA_2)
    assert nms.likeness(POSE, BOX[2:], other[None]) == pytest.approx([expected])


@pytest.mark.parametrize("scale", [0.2, 1, 20])
def test_the_surest_stands_for_its_twin_and_a_neighbour_stays(scale):
    poses = np.array(
        [np.add(POSE, (1, 1, -0.2))[MIRRORED], POSE, np.add(POSE, (12, 0, 0)), 0 * POSE, 0 * POSE]
    )
    poses[..., :2] *= scale
    boxes = np.tile(BOX * scale, (5, 1))
    assert pose_nms(poses, boxes).tolist() == [1, 1, 2, 3, 4]
    assert without_repeats(poses, boxes).any(axis=(1, 2)).tolist() == [False, True, True, False, False]
