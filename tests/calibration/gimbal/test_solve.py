"""The solver and its verdict, on sweeps that are made up from a known mounting."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail_calibration.gimbal.recording import Recording
from skytrail_calibration.gimbal.scene import Matches
from skytrail_calibration.gimbal.solve import solve_mounting
from skytrail_calibration.gimbal.verdict import describe

LENS = Camera.from_fov(1280, 720, math.radians(60), (-0.1, 0.02))


def sweep(
    angles_deg=(1, -2, 3), latency_s=0.14, readout_s=0.0, yaw_deg=25, pitch_deg=15, lens=LENS, walkers=0.0
):
    """With jitter in the arrivals, noise in the reports and the pixels, and a gap in the reports."""
    random, mount = np.random.default_rng(0), Rotation.from_euler("ZYX", angles_deg[::-1], degrees=True)

    def gimbal(times_s):
        angles = np.column_stack(
            [170 + yaw_deg * np.sin(times_s * 1.2), pitch_deg * np.sin(times_s * 1.7) - 10]
        )
        return Rotation.from_euler("ZY", angles, degrees=True)

    def camera(frames, pixels):
        return gimbal(taken_s[frames] + readout_s * (np.nan_to_num(pixels[:, 1]) / 720 - 0.5)) * mount

    taken_s, frames = np.arange(1, 16, 0.1), np.arange(144).repeat(30)
    before = after = random.uniform((0, 300), (1280, 720), (len(frames), 2))
    for _ in range(3):
        after = lens.pixels(
            (camera(frames + 6, after).inv() * camera(frames, before)).apply(lens.rays(before))
        )
    after += random.normal(0, 0.4, after.shape) + 40 * (random.random((len(after), 1)) < walkers)
    seen = ((after > 0) & (after < (1280, 720))).all(axis=1)
    matches = Matches(np.array([frames, frames + 6])[:, seen], np.array([before, after])[:, seen])
    reported_s = np.delete(np.arange(0, 17, 0.04), np.s_[200:230])
    reported = gimbal(reported_s) * Rotation.from_rotvec(random.normal(0, 2e-4, (len(reported_s), 3)))
    arrived_s = taken_s + latency_s + random.normal(0, 0.002, len(taken_s))
    return Recording(LENS, True, reported_s, np.roll(reported.as_quat(), 1, axis=1), arrived_s, matches)


@pytest.mark.parametrize(
    "truth",
    [
        {"angles_deg": (1, -2, 3), "latency_s": 0.39, "walkers": 0.25},
        {"angles_deg": (178, 20, -40), "latency_s": 0.03},
        {"angles_deg": (0, 0, 0), "latency_s": 0.1, "readout_s": 0.03},
    ],
    ids=["people walking", "upside down", "rolling shutter"],
)
def test_the_mounting_is_found(truth):
    found = solve_mounting(recording := sweep(**truth))
    assert found.angles_deg == pytest.approx(truth["angles_deg"], abs=0.1)
    assert (found.latency_s, found.readout_s) == pytest.approx(
        (truth["latency_s"], truth.get("readout_s", 0)), abs=0.002
    )
    assert "Verdict: good" in describe(found, recording)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"pitch_deg": 0}, "only in yaw, so the camera's yaw cannot be determined"),
        ({"yaw_deg": 0}, "only in pitch, so the camera's pitch cannot be determined"),
        ({"yaw_deg": 0, "pitch_deg": 0}, "the gimbal did not turn"),
        ({"lens": Camera.from_fov(1280, 720, math.radians(45))}, "as if the focal length were 1[34]"),
        ({"latency_s": 0.5}, "the pictures are (499|500|501) ms late"),
        ({"latency_s": -0.05}, "reports are later than the pictures"),
        ({"latency_s": 1.8}, "does not turn as the gimbal reports"),
    ],
)
def test_what_cannot_be_determined_is_named(trouble, cause):
    recording = sweep(**trouble)
    with pytest.raises(SkytrailError, match=cause):
        describe(solve_mounting(recording), recording)


def test_a_mirrored_picture_is_refused():
    recording = sweep()
    recording.matches.pixels[..., 0] = 1280 - recording.matches.pixels[..., 0]
    with pytest.raises(SkytrailError, match="mirrored"):
        describe(solve_mounting(recording), recording)
