import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skytrail_ground.scoring.trajectory import score_track


def flight(time_s):
    moving_s = (time_s - 60).clip(0)
    return np.column_stack([30 * np.sin(moving_s / 5), 25 * np.cos(moving_s**1.2 / 9), moving_s / 9])


def tracks():
    truth_s, own_s = np.arange(0, 200, 0.2), np.append(np.arange(0, 40, 0.02), np.arange(50, 90, 0.02))
    points = 0.25 * flight(47.31 + 1.001 * own_s) @ Rotation.from_rotvec([1, 2, 3]).as_matrix() + 7
    points[:, 2] += 0.01 * np.sign(np.sin(3 * own_s))
    return np.column_stack([truth_s, flight(truth_s)]), np.column_stack([own_s, points])


def test_it_finds_the_clock_and_the_scale_and_skips_gaps():
    score = score_track(*tracks())
    assert (score.offset_s, score.rate, score.scale) == pytest.approx((47.31, 1.001, 4), abs=0.004)
    assert score.errors_m.mean() == pytest.approx(0.04, abs=0.002)
    assert len(score.errors_m) == pytest.approx(400, abs=2)


def test_the_command(run_skytrail, tmp_path):
    for name, rows in zip(("truth.csv", "trajectory.csv"), tracks(), strict=True):
        np.savetxt(tmp_path / name, rows, "%.5f", ",", header="time_s,x_m,y_m,z_m", comments="")
    assert "mean 0.0" in run_skytrail("score", "trajectory", tmp_path / "truth.csv", tmp_path).stdout
