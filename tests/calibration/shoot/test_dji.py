import math

import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_calibration.shoot import read_shoot
from skytrail_calibration.shoot.dji import Telemetry
from skytrail_calibration.shoot.subtitles import read_cues
from tests.calibration.shoot.footage import film

NAN = math.nan
DIALECTS = {
    "MAVIC3.srt": (12318, 3.41531, -3.3744, -2.4, "no gimbal"),
    "air2s.srt": (17, 41.424724, 2.234156, NAN, "no gimbal"),
    "matrice_300.srt": (381, 36.6146, -6.112, 0.3, "no gimbal"),
    "mavic_2_style.SRT": (468, -20.2533, 149.0251, NAN, "no gimbal"),
    "mavic_air.SRT": (2, NAN, NAN, NAN, "no position"),
    "mavic_air2.srt": (25, 41.420684, 2.162162, NAN, "no gimbal"),
    "mavic_mini.SRT": (117, 48.0771, -121.7458, 200.7, "no gimbal"),
    "mavic_pro.SRT": (468, -20.2533, 149.0251, 1.9, "no gimbal"),
    "mavic_pro_buggy.SRT": (546, 42.4668, -1.2218, 0, "no gimbal"),
    "mix_p4rtk_mavic2pro.srt": (12, -34.6502, -59.409424, 17.39, None),
    "old_format.SRT": (468, -20.2533, 149.0251, 1.9, "no gimbal"),
    "p4_rtk.SRT": (55, -34.237922, -58.851745, 85.8, None),
    "p4p_sample.SRT": (5, 47.4692, 8.209, 45.6, "no gimbal"),
    "recent/Avata360/clip.SRT": (5, 53.36508, 6.460739, 5.4, None),
    "recent/Mini5PRO/clip.SRT": (5, 53.365108, 6.460719, 6, "no gimbal"),
    "recent/air3S/clip.SRT": (5, 34.270373, -84.17616, 0, "no gimbal"),
    "recent/neo2/clip.SRT": (5, 45.607181, 13.75386, 0, "no gimbal"),
    "recent/neo2/clip_nogps.SRT": (6, NAN, NAN, 0.4, "no gimbal"),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_is_read(shared, name):
    path, (*first, why) = shared / "data/telemetry/dji_srt" / name, DIALECTS[name]
    cues, unusable = read_cues(path), Telemetry([path], [0.0]).unusable
    found = len(cues.time_s), cues.latitude_deg[0], cues.longitude_deg[0], cues.height_m[0]
    assert found == pytest.approx(first, abs=1e-7, nan_ok=True)
    assert why in unusable if why else unusable is None


def flown(folder, extra="[gb_yaw: {yaw:.1f} gb_pitch: -30.0 gb_roll: 0.0]"):
    """North at 11.1 m/s, turning right through south at 10 degrees a second."""
    film(folder / "mavic/DJI_0001.MP4", 4, fps=2)
    cues = (
        f"{n + 1}\n00:00:0{n // 10},{n % 10}00 --> 00:00:09,000\n2026-01-15 10:00:0{n // 10}.{n % 10}50\n"
        f"[focal_len: 24.00] [latitude: {47 + n * 1e-5:.6f}] [longitude: 11.000000] "
        f"[rel_alt: 30.000 abs_alt: 1900.000] {extra.format(yaw=(n + 340) % 360 - 180)}\n\n"
        for n in range(40)
    )
    (folder / "mavic/DJI_0001.SRT").write_text("".join(cues))
    (folder / "mavic/points.csv").write_text("time_s,x,y\n2,160,90\n2.05,160,90\n7,160,90\n")


def test_a_video_with_its_subtitles_is_a_moving_view(tmp_path):
    flown(tmp_path)
    shoot = read_shoot(tmp_path)
    assert shoot.views[0].flight.poses.position_sigma_m[0, 2] >= 50
    assert "give survey.csv a row `takeoff`" in shoot.notes[0]

    (tmp_path / "survey.csv").write_text("name,latitude,longitude,height\ntakeoff,47,11,2000\n")
    shoot = read_shoot(tmp_path)
    [view], poses = shoot.views, shoot.views[0].flight.poses
    assert shoot.notes == ()
    assert poses.position_m == pytest.approx(np.array([[0, 22.24, 30], [0, 22.8, 30]]), abs=0.02)
    assert poses.enu_from_camera[:, :, 0] == pytest.approx(
        np.array([[0, -0.866, -0.5], [-0.0076, -0.866, -0.5]]), abs=1e-3
    )
    assert poses.enu_from_camera[0, :, 1] == pytest.approx([-1, 0, 0], abs=1e-3)
    assert (view.lens_is_guess, math.degrees(view.lens.fov_rad)) == (True, pytest.approx(71.6, abs=0.1))
    assert view.started.unix_s % 3600 == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("extra", "why"),
    [
        ("", "no gimbal angles"),
        ("[gb_yaw: 1 gb_pitch: 0 gb_roll: 0] [eis: normal]", "electronic stabilisation"),
    ],
)
def test_a_view_that_cannot_be_used_says_why(tmp_path, extra, why):
    flown(tmp_path, extra)
    with pytest.raises(SkytrailError, match=why):
        read_shoot(tmp_path)
    (tmp_path / "top").mkdir()
    (tmp_path / "top/points.csv").write_text("time_s,x,y\n2,160,90\n")
    shoot = read_shoot(tmp_path)
    assert [view.name for view in shoot.views] == ["top"]
    assert why in " ".join(shoot.notes)


@pytest.mark.parametrize(
    ("step_deg", "advice"), [(1e-4, "moved 44 m, so it is no fixed"), (1e-6, "It hovered")]
)
def test_only_a_drone_that_hovered_is_offered_as_a_fixed_camera(tmp_path, step_deg, advice):
    cues = (
        f"{n + 1}\n00:00:0{n},000 --> 00:00:09,000\n[latitude: {47 + n * step_deg:.6f}] [longitude: 11.0]\n\n"
        for n in range(5)
    )
    (path := tmp_path / "a.srt").write_text("".join(cues))
    assert advice in Telemetry([path], [0.0]).unusable


def test_empty_subtitles_cost_only_their_own_recording(tmp_path):
    flown(tmp_path)
    film(tmp_path / "mavic/later/DJI_0007.MP4", 0.3).with_suffix(".SRT").touch()
    shoot = read_shoot(tmp_path)
    assert len(shoot.views) == 1
    assert "mavic/later is left out: its .srt has no position: it is empty" in " ".join(shoot.notes)
