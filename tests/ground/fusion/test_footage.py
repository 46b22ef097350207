from pathlib import Path

import numpy as np
import pytest

from skytrail.geometry.camera import Camera
from skytrail_ground.fusion.footage import Footage


def test_a_moving_camera_between_and_beyond_its_poses():
    # The second attitude is a turn of 0.2 about the vertical, with the quaternion's other sign.
    poses = np.array([[10, 0, 0, 0, 1, 0, 0, 0], [10.2, 2, 0, 0, -np.cos(0.1), 0, 0, -np.sin(0.1)]])
    video = Footage("drone", Path("video.mp4"), Camera.from_fov(640, 480, 1.0), 9.0, 20.0, 1.001, poses)
    ahead = np.array([[1 + 30 * np.cos(0.1), 30 * np.sin(0.1), 0]])
    np.testing.assert_allclose(video.pixels(ahead, 10.1), [[320, 240]])
    assert np.isnan(video.pixels(ahead, 11)).all()
    assert video.video_s(19) == pytest.approx(10.01)
    assert video.rig_s(10.01) == pytest.approx(19)
