"""`skytrail check`, as a user runs it, against the built-in autopilot."""

import math
import re
import socket
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from skytrail.cli import app
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.site.kml import write_kml
from skytrail.site.terrain import Terrain, write_terrain
from skytrail.site.zones import Zone, Zones
from skytrail_hil.aircraft.vehicle import Start
from skytrail_hil.detector import MODEL
from skytrail_hil.serve import on_a_field, serving
from tests.media import picture, write_video

FIELD = Start.on_a_field(0.0).frame
SETTINGS = """
[camera]
source = "camera.mp4"
lens = "camera.yaml"
[autopilot]
url = "udpout:127.0.0.1:{port}"
wait_s = {wait_s}
[site]
terrain = "terrain.npz"
zones = "course.kml"
[follow]
profile = "racing"
"""


def write_site(frame=FIELD, ground_m=1002.0):
    write_terrain(Path("terrain.npz"), Terrain(frame, np.full((81, 81), ground_m), -200, -200, 5))
    corners = frame.geodetic([(-60, -50, 0), (-60, 50, 0), (150, 50, 0), (150, -50, 0)])[:, :2].tolist()
    lift = Zone("[bold]Süd lift", (tuple(corners[2:]),), area=False)
    write_kml(Path("course.kml"), Zones(Zone("corridor", (tuple(corners),)), (lift,)))


@pytest.fixture
def field(tmp_path, monkeypatch):
    """Sets up a racing drone in the working folder, and gives a function that switches its autopilot on."""
    monkeypatch.chdir(tmp_path)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    write_video(tmp_path / "camera.mp4", [picture(index, (160, 90)) for index in range(10)])
    write_camera(Camera.from_fov(160, 90, math.radians(50)), tmp_path / "camera.yaml")
    write_site()
    Path("drone.toml").write_text(SETTINGS.format(port=port, wait_s=0.2))

    def switch_on(armed=False):
        Path("drone.toml").write_text(SETTINGS.format(port=port, wait_s=30))
        aircraft = on_a_field(armed=armed)
        stack.enter_context(serving(f"udpin:127.0.0.1:{port}", aircraft))
        return aircraft

    with ExitStack() as stack:
        yield switch_on


def check(*arguments):
    result = CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)
    assert result.exit_code == ("FAILED" in result.stdout)
    return result.stdout


def says(output, status, name, text):
    return re.search(rf"(?m)^{status} +{name} +.*{text}", output)


def test_a_drone_that_is_ready(field, run_skytrail):
    aircraft = field()
    pitch_rad, yaw_rad = aircraft.gimbal.pitch_rad, aircraft.gimbal.yaw_rad
    result = run_skytrail("check", "--model", MODEL)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    for line in [
        ("camera", "160x90 at 30.0 frames a second"),
        ("lens", "50 degrees wide"),
        ("site", r"keep out of 15 m around the line '\[bold]Süd lift'"),
        ("link", "ArduPilot on udpout:.*, disarmed"),
        ("parameters", "suit the racing profile"),
        ("place", "50 m within bounds"),
        ("place", r"(1\.[89]|2\.[0-2]) m below the terrain"),
        ("gimbal", "a turn of 20 degrees"),
    ]:
        assert says(result.stdout, "ok", *line), result.stdout
    assert result.stdout.splitlines()[-1].startswith("Ready to fly")
    assert aircraft.gimbal.demand_rad == pytest.approx((pitch_rad, yaw_rad), abs=0.02)
    assert aircraft.streams.gimbal_owner == (0, 0)
    assert not {"SET_POSITION_TARGET_LOCAL_NED", "PARAM_SET", "SET_MODE"} & set(aircraft.received)


def test_every_fault_is_reported_at_once(field):
    write_video(Path("camera.mp4").resolve(), [np.zeros((120, 160, 3), np.uint8)] * 10, fps=5)
    write_site(ground_m=1048.0)
    aircraft = field()
    aircraft.parameters["GUID_TIMEOUT"] = 3.0
    aircraft.gimbal.stuck = True
    aircraft.drain_battery()
    output = check("--model", "absent.onnx")
    for line in [
        ("camera", "at 5.0 frames a second"),
        ("camera", "frozen"),
        ("lens", "does not scale to 160x120"),
        ("model", "absent.onnx does not exist"),
        ("vehicle", "battery is too low"),
        ("parameters", "GUID_TIMEOUT is 3; set it to 0.5 or less"),
        ("place", r"4[78]\.\d m below the terrain.*ellipsoid"),
        ("gimbal", "did not follow a turn of 20 degrees in pitch and yaw"),
    ]:
        assert says(output, "FAILED", *line), output
    assert "Not ready to fly: 8 failures" in output


def test_an_armed_vehicle_is_left_alone_and_another_sites_files_are_noticed(field):
    write_site(LocalFrame(47.1, 11.0, 1000.0))
    aircraft = field(armed=True)
    output = check()
    assert says(output, "warning", "gimbal", "not moved; disarm")
    assert says(output, "FAILED", "place", "11 km from the zones")
    assert says(output, "FAILED", "place", "off the terrain model")
    assert not {"SET_POSITION_TARGET_LOCAL_NED", "GIMBAL_MANAGER_SET_ATTITUDE"} & set(aircraft.received)
    assert aircraft.streams.gimbal_owner == (0, 0)


def test_arming_during_the_turn_ends_it(field, monkeypatch):
    aircraft = field()
    aircraft.gimbal.stuck = True
    monkeypatch.setattr(aircraft, "_set_gimbal", lambda _: setattr(aircraft.streams, "armed", True))
    assert says(check(), "warning", "gimbal", "was armed, which ended the test")
    assert aircraft.received["GIMBAL_MANAGER_SET_ATTITUDE"] < 40


def test_what_is_absent_fails_once_and_skips_only_what_needs_it(field):
    Path("course.kml").write_text("<kml/>")
    output = check("--source", "absent.mp4")
    assert says(output, "FAILED", "camera", "absent.mp4 does not exist")
    assert says(output, "ok", "lens", "160x90")
    assert says(output, "FAILED", "site", "course.kml: it has no corridor")
    assert says(output, "FAILED", "link", "no heartbeat")
    for name in ("vehicle", "parameters", "place", "gimbal"):
        assert says(output, "skipped", name, "it needs")
