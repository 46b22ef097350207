"""`skytrail calibrate gimbal`: the sweep, the file, and the whole in the simulator."""

import json
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from skytrail.cli import app
from skytrail.config import Config, load_config, write_config
from skytrail.errors import SkytrailError
from skytrail.flight.loop import make_setup
from skytrail.flight.pose import Carrier
from skytrail.flight.step import Setup
from skytrail.flight.telemetry import History
from skytrail.mavlink.companion import Companion
from skytrail.preflight.sweep import Sweep
from skytrail_calibration.gimbal.settings import store
from skytrail_hil.aircraft.autopilot import TICK_S
from skytrail_hil.serve import on_a_field, serving
from tests.rtsp_camera import RtspCamera

AIMS, SETPOINTS = "GIMBAL_MANAGER_SET_ATTITUDE", "SET_POSITION_TARGET_LOCAL_NED"
VALUES = {"mount.roll_deg": 0.5, "mount.pitch_deg": -1.25, "camera.latency_ms": 83.5}


def skytrail(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def sweep(aircraft, meddle):
    """In lockstep. `meddle` is called from 5 s on, and gives whether the link still carries."""
    link, now_s = Companion(aircraft.write), 0.0

    def wait():
        nonlocal now_s
        now_s = aircraft.advance(now_s + 4 * TICK_S)
        said = aircraft.read()
        if now_s < 5 or meddle(aircraft.streams) is not False:
            link.receive(said, now_s)
        link.keep_alive(now_s)

    while now_s < 3:
        wait()
    with closing(Sweep(Setup(), link, None, lambda: now_s)) as sweeping:
        while sweeping.turn(None):
            wait()


def test_a_sweep_moves_only_the_gimbal_and_puts_it_back():
    aircraft, aims = on_a_field(armed=False), []
    aircraft.hand_over()
    sweep(aircraft, lambda _: aims.append(aircraft.gimbal.demand_rad))
    assert np.degrees(np.ptp(aims, axis=0)) == pytest.approx([38, 50], abs=1)
    assert np.degrees(aircraft.gimbal.demand_rad) == pytest.approx([-30, 0], abs=0.1)
    assert (aircraft.received[SETPOINTS], aircraft.streams.gimbal_owner) == (0, (0, 0))


@pytest.mark.parametrize(
    ("meddle", "cause", "owner"),
    [
        (lambda streams: setattr(streams, "armed", True), "the vehicle is armed", (0, 0)),
        (lambda streams: setattr(streams, "gimbal_owner", (255, 190)), "someone else", (255, 190)),
        (lambda _: False, "silent|not reporting", (0, 0)),
    ],
)
def test_a_sweep_stops_by_the_next_heartbeat(meddle, cause, owner):
    aircraft = on_a_field(armed=False)
    aircraft.hand_over()
    with pytest.raises(SkytrailError, match=cause):
        sweep(aircraft, meddle)
    assert 5 <= aircraft.vehicle.time_s < 6.2
    assert (aircraft.received[SETPOINTS], aircraft.streams.gimbal_owner) == (0, owner)


@pytest.mark.parametrize("from_the_start", [True, False])
def test_the_command_refuses_an_armed_vehicle(tmp_path, monkeypatch, from_the_start):
    monkeypatch.chdir(tmp_path)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    aircraft, is_over = on_a_field(armed=from_the_start), threading.Event()

    def arm_once_it_moves():
        while not (aircraft.received[AIMS] or is_over.is_set()):
            time.sleep(0.01)
        aircraft.streams.armed = True

    threading.Thread(target=arm_once_it_moves).start()
    with RtspCamera(frames=1500) as camera, serving(f"udpin:{address}", aircraft):
        try:
            with pytest.raises(SkytrailError, match="the vehicle is armed"):
                skytrail(
                    "calibrate",
                    "gimbal",
                    "--sweep",
                    "--source",
                    camera.url,
                    "--autopilot",
                    f"udpout:{address}",
                )
        finally:
            is_over.set()
    assert (aircraft.received[AIMS] == 0) == from_the_start
    assert aircraft.received[SETPOINTS] == 0
    assert not (tmp_path / "drone.toml").exists()


def test_keys_are_switched_on_where_init_put_them(tmp_path):
    write_config(path := tmp_path / "drone.toml", Config())
    before = path.read_text().splitlines()
    store(path, load_config(path), VALUES)
    changed = [line for old, line in zip(before, path.read_text().splitlines(), strict=True) if old != line]
    assert changed == ["latency_ms = 83.5", "pitch_deg = -1.25", "roll_deg = 0.5"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# Süd\r\n[camera]  # ours\r\n  latency_ms   = 100  # guessed\r\nsource='rtsp://a:pw@h'\r\n",
        "camera.fov_deg = 60 # wide\nmount = { kind = 'gimbal' }\n[follow]\n# roll_deg = 3",
        "[mount]\n[record]\n# pitch_deg = 1\nvideo = false # full",
        "[mount]\n# roll_deg = 2 was wrong",
    ],
)
def test_the_rest_of_the_file_stays_as_typed(tmp_path, text):
    (real := tmp_path / "real.toml").write_bytes(text.encode())
    real.chmod(0o600)
    (path := tmp_path / "drone.toml").symlink_to(real)
    store(path, load_config(path), VALUES)
    config, after = load_config(real), real.read_bytes().decode()
    assert (config.mount.roll_deg, config.mount.pitch_deg, config.camera.latency_ms) == tuple(VALUES.values())
    assert all(line in after for line in text.replace("100 ", "83.5 ").split("\n") if "{" not in line)
    assert real.stat().st_mode & 0o777 == 0o600
    with pytest.raises(SkytrailError, match="latency_ms must be less than or equal to 400"):
        store(path, config, {"camera.latency_ms": 700.0})
    assert real.read_bytes().decode() == after


def test_in_the_simulator_fly_comes_to_know_the_true_camera(tmp_path):
    skytrail("hil", "gimbal", "--out", tmp_path, "--seed", 1)
    output = skytrail("calibrate", "gimbal", tmp_path / "flight.mcap", "--config", tmp_path / "drone.toml")
    assert "Verdict: good" in output
    truth = json.loads((tmp_path / "truth.json").read_text())
    setup = make_setup(load_config(tmp_path / "drone.toml"), live=True)
    level = SimpleNamespace(ned_from_gimbal=History().adding(0.0, np.array([1.0, 0, 0, 0])))
    believed = Rotation.from_matrix(Carrier(setup.mount).ned_from_camera(level, 0.0))
    true = Rotation.from_euler(
        "ZYX", [truth[f"{axis}_deg"] for axis in ("yaw", "pitch", "roll")], degrees=True
    )
    assert np.degrees((believed.inv() * true).magnitude()) < 0.2
    assert setup.camera_latency_s * 1000 == pytest.approx(truth["latency_ms"], abs=5)
    assert skytrail("replay", tmp_path / "flight.mcap").startswith("SAME")
    (tmp_path / "video.mp4").unlink()
    with pytest.raises(SkytrailError, match=r"video\.mp4 does not exist"):
        skytrail("calibrate", "gimbal", tmp_path, "--no-write")
