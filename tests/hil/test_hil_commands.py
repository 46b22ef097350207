import csv
import json
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import read_camera
from skytrail.record.replay import Outcome, replay
from skytrail.table import read_table
from skytrail_hil.aircraft.packets import Codec
from skytrail_hil.cli import app
from skytrail_hil.detector import MODEL
from tests.onboard.flight.scene import BOX_IN_VIDEO, write_video

SHORT = """
ground_cameras = 2
world = { length_m = 60, wait_s = 0, bystanders = 1 }
camera = { width = 640, height = 360, fov_deg = 30, fps = 15 }
"""


@contextmanager
def started(*arguments):
    command = [Path(sys.executable).with_name("skytrail"), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def short(tmp_path):
    (path := tmp_path / "short.toml").write_text(SHORT)
    return path


def test_a_rendered_run_follows_the_athlete_and_leaves_a_shoot(run_skytrail, short, tmp_path):
    out = tmp_path / "shoot"
    result = run_skytrail("hil", "run", short, "--out", out)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith(f"Watch {out / 'drone/annotated.mp4'}\n")

    summary = json.loads((out / "summary.json").read_text())
    assert (summary["in_frame"], summary["wrong_lock"], summary["breaches"]) == (1, 0, [])
    assert summary["tracking"] > 0.9
    assert summary["position_error_m"] < 1.2
    assert summary["drone_top_speed_m_s"] > 0.7 * summary["top_speed_m_s"] > 5
    assert min(summary["min_clearance_m"], summary["min_distance_m"]) > 15
    assert summary["max_range_m"] < 50

    assert replay(out / "drone/flight.mcap").outcome is Outcome.SAME
    for name in ("video.mp4", "annotated.mp4"):
        with av.open(out / "drone" / name) as video:
            assert video.streams.video[0].frames > summary["frames"]
    assert (out / "plots.png").stat().st_size > 50_000
    assert_the_ground_cameras_saw_the_truth(out)


def assert_the_ground_cameras_saw_the_truth(out):
    truth = read_table(out / "truth.csv", ("time_s", "x_m", "y_m", "z_m")).numbers(
        "time_s", "x_m", "y_m", "z_m"
    )
    cameras = json.loads((out / "truth.json").read_text())
    survey = {row["name"]: row for row in csv.DictReader((out / "survey.csv").read_text().splitlines())}
    for name in ("ground01", "ground02"):
        columns = ("time_s", "x", "y", "h")
        points = read_table(out / name / "points.csv", columns).numbers(*columns)
        time_s = cameras[name]["started_s"] + points[:, 0] / cameras[name]["clock_rate"]
        centre_m = np.column_stack([np.interp(time_s, truth[:, 0], axis) for axis in truth[:, 1:].T])
        rays = (centre_m - [float(survey[name][f"{axis}_m"]) for axis in "xyz"]) @ cameras[name][
            "enu_from_camera"
        ]
        misses = np.hypot(*(read_camera(out / name / "camera.yaml").pixels(rays) - points[:, 1:3]).T)
        # The bystander has the other half of the rows.
        assert np.sum(misses < 0.2 * points[:, 3]) > 0.6 * 30 * truth[-1, 0]


def test_results_are_replaced_only_when_asked(short, tmp_path):
    out = tmp_path / "shoot"
    (out / "ground03").mkdir(parents=True)
    for name in ("summary.json", "ground03/points.csv", "notes.txt"):
        (out / name).write_text("earlier")
    arguments = ["run", str(short), "--boxes", "--out", str(out), "--set", "ground_cameras=0"]
    assert "summary.json already exists" in str(CliRunner().invoke(app, arguments).exception)
    assert CliRunner().invoke(app, [*arguments, "--overwrite", "--autopilot", "nowhere"]).exit_code == 1
    assert (out / "summary.json").read_text() == "earlier"

    result = CliRunner().invoke(app, [*arguments, "--overwrite", "--fault", "low-battery", "--gnss", "plain"])
    assert "Fault: low-battery at" in result.output
    assert json.loads((out / "summary.json").read_text())["gnss"] == "plain"
    assert not (out / "ground03").exists()
    assert (out / "notes.txt").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("giant", "neither a file nor one of alpine-dem, crossing"),
        ("slalom --fault gremlin", "no fault 'gremlin'"),
        ("slalom --gnss good", "vehicle.gnss must be 'rtk' or 'plain'"),
        ("slalom --set wind", "KEY=VALUE"),
        ("slalom --set version.x=1", "version is not a table"),
        ("slalom --data hill.tif", "slalom takes no --data"),
        ("ski-gnss", "name it with --data"),
        ("slalom --boxes --remote 8554", "only one of"),
        ("slalom --remote 70000", "PORT or HOST:PORT"),
        ("slalom --remote 8554 --fault hung-loop", "cannot cause hung-loop"),
    ],
)
def test_bad_options_are_refused_by_cause(arguments, cause, tmp_path):
    result = CliRunner().invoke(app, ["run", *arguments.split(), "--out", str(tmp_path / "out")])
    assert isinstance(result.exception, SkytrailError)
    assert cause in str(result.exception)
    assert not list(tmp_path.rglob("*.*"))


def test_another_process_flies_on_video_and_mavlink_from_the_network(short, tmp_path):
    port, out = free_port(), tmp_path / "a shoot"
    with started("hil", "run", short, "--remote", port, "--out", out) as rig:
        assert rig.stdout.readline().startswith("Waiting")
        _, *fly = shlex.split(rig.stdout.readline())
        assert f"rtsp://127.0.0.1:{port}/camera" in fly
        with socket.create_connection(("127.0.0.1", port)) as stray:
            stray.sendall(b"GET / HTTP/1.0\r\n\r\n")
        with started(*fly):
            assert (rig.communicate(timeout=240)[1], rig.returncode) == ("", 0)
    summary = json.loads((out / "summary.json").read_text())
    # How well it follows in real time depends on the machine.
    assert summary["tracking"] > 0
    assert summary["drone_top_speed_m_s"] > 1
    assert (out / "drone/0001/flight.mcap").exists()


def test_the_demo_flies_the_stand_in_and_names_the_video(run_skytrail, tmp_path):
    video = write_video(tmp_path / "run.mp4")
    result = run_skytrail("hil", "demo", video, "--box", BOX_IN_VIDEO, "--model", MODEL, "--out", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    ending = re.search(r"received (\d+) follow and (\d+) gimbal setpoints. Watch (.+)\n$", result.stdout)
    assert int(ending[1]) > int(ending[2]) > 0
    assert Path(ending[3]) == tmp_path / "0001/annotated.mp4"
    assert Path(ending[3]).stat().st_size > 1000


def test_the_autopilot_reports_each_second_and_counts_on_ctrl_c():
    with socket.socket(type=socket.SOCK_DGRAM) as end:
        end.bind(("127.0.0.1", 0))
        end.settimeout(60)
        url, companion = f"udpout:127.0.0.1:{end.getsockname()[1]}", Codec(1, 191)
        companion.out.set_position_target_local_ned_send(0, 1, 1, 1, 1031, *[0] * 11)
        with started("hil", "autopilot", "--connect", url) as process:
            end.sendto(companion.drain(), end.recvfrom(1000)[1])
            assert url in process.stdout.readline()
            assert "1 follow and 0 gimbal setpoints in 1 s" in process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.stdout.read() == "autopilot: received 1 follow and 0 gimbal setpoints in all\n"
            assert process.wait() == 0


def test_a_breach_is_an_exit_status_and_still_leaves_the_results(short, tmp_path):
    arguments = ["run", str(short), "--boxes", "--out", str(tmp_path), "--set", "site.corridor_width_m=20"]
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, "BREACHED: fence" in result.output) == (3, True)
    assert json.loads((tmp_path / "summary.json").read_text())["breaches"] == ["fence"]
