"""`skytrail fuse` on what other makers' equipment and programs write."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.site.terrain import write_terrain
from skytrail_calibration.cli import app as calibrate
from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.rig.model import Clock
from skytrail_ground.fusion.cli import app
from skytrail_ground.fusion.folder import read_fused
from tests.calibration.shoot.footage import film
from tests.ground.fusion.scenes import ORIGIN, TERRAIN, drone, errors_m, on_slope, racer
from tests.ground.fusion.test_command import LENS, rig_of

TAKE_OFF = "name,latitude,longitude,height\ntakeoff,46.5,8.0,2000\n"


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def write_points(folder, time_s, *columns):
    folder.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([time_s, *columns])
    header = ",".join(["time_s", "x", "y", "w", "h"][: rows.shape[1]])
    np.savetxt(folder / "points.csv", rows, "%.4f", ",", header=header, comments="")


def uneven(time_s):
    """With no rhythm that could fit another clock."""
    return racer(time_s) + np.outer(2 * np.sin(0.07 * time_s**2), [1, 0, 0])


def dji(shoot, altitude_error_m, path=racer):
    """It aims at the middle of the course, to 0.1 degrees, and the racer swings across its picture."""
    lens, time_s = Camera.from_fov(1920, 1080, 1.25), np.arange(0, 16, 1 / 30)
    east, north, up = (on_slope(0.0, 15 * time_s) - drone(time_s))[0]
    yaw, pitch = np.arctan2(east, north), np.arctan2(up, np.hypot(east, north))
    forward, right = (
        np.array([east, north, up]) / np.linalg.norm([east, north, up]),
        [np.cos(yaw), -np.sin(yaw), 0],
    )
    points = (path(time_s) - drone(time_s)) @ np.column_stack([forward, right, np.cross(forward, right)])
    pixels = np.random.default_rng(0).normal(lens.pixels(points), 1)
    write_points(shoot / "mavic", time_s, pixels, np.outer(lens.fy / points[:, 0], [0.9, 1.5]))
    write_camera(lens, shoot / "mavic/camera.yaml")
    cues = (
        f"{n + 1}\n00:00:{at_s:06.3f} --> 00:00:{at_s + 0.033:06.3f}\n".replace(".", ",")
        + f"[focal_len: 24.00] [latitude: {latitude:.6f}] [longitude: {longitude:.6f}] "
        f"[rel_alt: {height_m - 2000:.3f} abs_alt: {height_m + altitude_error_m:.3f}] "
        f"[gb_yaw: {np.degrees(yaw):.1f} gb_pitch: {np.degrees(pitch):.1f} gb_roll: 0.0]\n\n"
        for n, (at_s, (latitude, longitude, height_m)) in enumerate(
            zip(time_s, ORIGIN.geodetic(drone(time_s) @ ENU_FROM_NED), strict=True)
        )
    )
    film(shoot / "mavic/DJI_0001.MP4", 16, fps=0.5, size=(1920, 1080))
    (shoot / "mavic/DJI_0001.SRT").write_text("".join(cues))
    write_terrain(shoot / "terrain.npz", TERRAIN)


def ground(shoot, rig, seconds, path=racer):
    """With no lens beside the points."""
    for number, (name, camera) in enumerate(rig.cameras.items()):
        time_s = np.arange(0.01 * number, seconds, 1 / 30)
        pixels = LENS.pixels((path(time_s) - camera.position_m) @ camera.enu_from_camera)
        seen = ((pixels > 0) & (pixels < (LENS.width, LENS.height))).all(axis=1)
        write_points(shoot / name, camera.clock.own_s(time_s[seen]), pixels[seen])


def test_a_dji_drone_over_terrain(tmp_path):
    dji(tmp_path / "shoot", altitude_error_m=80)
    (tmp_path / "shoot/survey.csv").write_text(TAKE_OFF)
    run(app, tmp_path / "shoot", "--out", tmp_path / "out")
    (only,) = read_fused(tmp_path / "out").runs
    assert len(only.trajectory) > 780
    assert errors_m(only.trajectory, racer).mean() < 0.4

    (tmp_path / "shoot/survey.csv").write_text(TAKE_OFF.replace("46.5,", "46.5001,"))
    with pytest.raises(SkytrailError, match=r"origin is 11\.1 m from the shoot's"):
        run(app, tmp_path / "shoot", "--rig", tmp_path / "out/rig.toml", "--out", tmp_path / "again")


def test_a_dji_altitude_with_no_zero_is_kept_from_the_terrain(tmp_path):
    dji(tmp_path / "shoot", altitude_error_m=80)
    output = run(app, tmp_path / "shoot", "--out", tmp_path / "out")
    assert "`takeoff`" in output
    assert "apparent size" in output
    line = read_fused(tmp_path / "out").runs[0].trajectory
    assert len(line) > 780
    assert (line.position_enu_m - racer(line.time_s)).std(axis=0).max() < 0.8


def test_a_djis_rough_gimbal_does_not_cost_the_ground_cameras(tmp_path):
    dji(tmp_path / "shoot", altitude_error_m=80, path=uneven)
    (tmp_path / "shoot/survey.csv").write_text(TAKE_OFF)
    ground(tmp_path / "shoot", rig_of(), 16, uneven)
    for name in rig_of().cameras:
        write_camera(LENS, tmp_path / "shoot" / name / "camera.yaml")
    run(app, tmp_path / "shoot", "--out", tmp_path / "out")
    fused = read_fused(tmp_path / "out")
    assert {"left", "right"} < fused.rig.cameras.keys()
    assert errors_m(fused.runs[0].trajectory, uneven).mean() < 0.6


def test_an_anipose_rig_keeps_its_own_picture_size(tmp_path):
    rig = replace(rig_of(), cameras={name: replace(c, clock=Clock()) for name, c in rig_of().cameras.items()})
    # The points all lie within 1280x720, which would pass for the size of the picture.
    rig = replace(rig, cameras={name: c for name, c in rig.cameras.items() if name != "left"})
    ground(tmp_path / "shoot", rig, 4.0)
    write_rig(rig, tmp_path / "own.toml")
    run(calibrate, "convert", tmp_path / "own.toml", "--to", "anipose", "--out", tmp_path / "anipose.toml")
    output = run(app, tmp_path / "shoot", "--rig", tmp_path / "anipose.toml", "--out", tmp_path / "out")
    assert "taken to be 1280x720" in output
    assert errors_m(read_fused(tmp_path / "out").runs[0].trajectory, racer).mean() < 0.05
