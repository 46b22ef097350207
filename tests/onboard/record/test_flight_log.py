import errno
import gzip
import json
import os
import resource
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path
from threading import Event, Timer

import av
import numpy as np
import pytest
from mcap.reader import make_reader

from skytrail.config import Config
from skytrail.flight.background import Background
from skytrail.flight.log import FlightLog, numbered_folder
from skytrail.geometry import rotation
from skytrail.geometry.camera_file import read_camera
from skytrail.record import topics
from skytrail.record.log_file import LogReader, LogWriter
from skytrail.record.replay import Outcome, replay
from skytrail.record.video_file import VideoFile
from tests.conftest import ROOT
from tests.onboard.record import flights
from tests.onboard.record.flights import FPS, SETUP, number_in, record, turns


def read(folder):
    """By the library's indexed reader: each topic's messages, and its schema."""
    messages, schemas = defaultdict(list), {}
    with (folder / "flight.mcap").open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            schemas[channel.topic] = json.loads(schema.data)
            messages[channel.topic].append(json.loads(message.data, parse_constant=pytest.fail))
    return messages, schemas


def filmed(path):
    """The number drawn in each picture, and its time."""
    found = []
    with av.open(path) as video:
        for frame in video.decode(video=0):
            found.append((number_in(frame.to_ndarray(format="bgr24")), frame.time))
    return found


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def stall(monkeypatch, kind, method):
    """Make a writer wait, as on a disk that has stopped answering, until the event is set."""
    moving, original = Event(), getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda *arguments: (moving.wait(60), original(*arguments))[1])
    return moving


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    config = Config.model_validate({"camera": {"source": "rtsp://me:hunter2@camera/", "fov_deg": 55.5}})
    flown = record(folder, 90, config=config, annotate=True)
    return folder, flown, *read(folder)


def test_a_frame_holds_all_that_makes_it_a_ray_in_the_world(flight):
    folder, flown, messages, _ = flight
    frame, (inputs, _, _) = messages["/frame"][60], flown[60]
    assert (frame["frame"], frame["video_frame"], frame["state"]) == (61, 61, "tracking")
    assert frame["time_s"] == pytest.approx(2.0)
    assert frame["captured_s"] == inputs.now_s - flights.LATENCY_S
    assert frame["utc_s"] == frame["captured_s"] + flights.UTC_OFFSET_S
    assert frame["box"] == inputs.target.box._asdict()
    assert frame["origin"] == {"latitude_deg": 47.0, "longitude_deg": 11.0, "altitude_m": 1500.0}
    assert frame["position_ned_m"] == pytest.approx([10, 5, -20], abs=0.05)
    forward = np.reshape(frame["ned_from_camera"], (3, 3))[:, 0]
    assert rotation.pitch_and_yaw(forward) == pytest.approx((flights.PITCH_RAD, flights.YAW_RAD))
    [lens] = messages["/lens"]
    assert (lens["camera"]["fx"], lens["calibrated"], lens["latency_s"]) == (SETUP.lens.fx, True, 0.1)
    assert read_camera(folder / "camera.yaml").fx == SETUP.lens.fx


def test_a_recording_has_no_measured_pose_and_a_guessed_lens_no_file(tmp_path):
    record(tmp_path, 5, replace(SETUP, live=False, lens=None))
    messages, _ = read(tmp_path)
    assert not any("ned_from_camera" in frame for frame in messages["/frame"])
    assert not messages["/lens"][0]["calibrated"]
    assert not (tmp_path / "camera.yaml").exists()


def test_news_is_logged_once(flight):
    _, flown, messages, _ = flight
    assert [sample["time_s"] for sample in messages["/gimbal"]] == [inputs.now_s for inputs, _, _ in flown]
    assert messages["/order"] == [
        {"number": 1, "time_s": 5000.1, "follow": True, "where": {"x": 0.5, "y": 0.5}}
    ]
    assert messages["/parameters"] == [{"values": {"GUID_TIMEOUT": 0.5}}]
    assert [line["message"].partition(":")[0] for line in messages["/log"]] == ["holding", "following"]
    assert [decision["commands"].get("hold") for decision in messages["/decision"][:2]] == ["no_pick"] * 2
    assert len(messages["/vehicle"]) == 30
    assert messages["/health"][-1] == {"steps": 90, "steps_dropped": 0, "video_frames_dropped": 0}


def test_the_map_and_the_poses_are_east_north_up(flight):
    messages = flight[2]
    fix = messages["/map/vehicle"][-1]
    assert (fix["latitude"], fix["longitude"]) == pytest.approx((47.00009, 11.000066), abs=1e-6)
    assert fix["altitude"] == pytest.approx(1520, abs=0.05)
    camera = next(pose for pose in messages["/tf"] if pose["child_frame_id"] == "camera")
    assert list(camera["translation"].values()) == pytest.approx([5, 10, 20], abs=0.05)
    forward, left, _ = rotation.matrix(np.array([camera["rotation"][part] for part in "wxyz"])).T
    assert forward == pytest.approx([0.5826, 0.6943, -0.4226], abs=1e-4)
    assert left == pytest.approx([-0.7660, 0.6428, 0], abs=1e-4)
    corridor, lift = json.loads(messages["/map/zones"][0]["geojson"])["features"]
    [ring] = corridor["geometry"]["coordinates"]
    assert ring[0] == ring[-1] == [10.99, 46.99]
    assert (lift["properties"]["zone"], lift["geometry"]["type"]) == ("lift", "MultiLineString")


KINDS = {"object": dict, "array": list, "string": str, "boolean": bool, "integer": int, "number": int | float}


def fields(schema, prefix=""):
    """Each leaf's path. It fails on any schema that Foxglove's parser refuses."""
    if schema["type"] == "array":
        assert schema["items"]["type"] != "array"
        return fields(schema["items"], prefix)
    if schema["type"] == "object":
        return {
            path for name, part in schema["properties"].items() for path in fields(part, f"{prefix}.{name}")
        }
    assert schema["type"] in KINDS
    return {prefix}


def check(value, schema):
    assert isinstance(value, KINDS[schema["type"]])
    for item in value if schema["type"] == "array" else ():
        check(item, schema["items"])
    for name in value if schema.get("properties") else ():
        check(value[name], schema["properties"][name])


def test_every_message_fits_a_schema_that_foxglove_reads(flight):
    _, _, messages, schemas = flight
    assert len(schemas) == 14
    for topic, schema in schemas.items():
        fields(schema)
        for message in messages[topic]:
            check(message, schema)


def test_no_field_of_format_1_has_been_renamed_or_removed():
    """Stored flights have these. To change one, raise FORMAT and go on reading the old one."""
    promised = set(Path(__file__).with_name("format_1.txt").read_text().split())
    ours = [topic for topic in vars(topics).values() if isinstance(topic, topics.Topic)]
    assert promised - {path for topic in ours for path in fields(topic.schema, topic.name)} == set()


def test_the_settings_are_kept_without_the_cameras_password(flight):
    with (flight[0] / "flight.mcap").open("rb") as file:
        attached = {attachment.name: attachment.data for attachment in make_reader(file).iter_attachments()}
    assert json.loads(attached["config.json"])["camera"]["fov_deg"] == 55.5
    everything = (
        attached["config.json"] + gzip.decompress(attached["setup.json.gz"]) + repr(flight[2]).encode()
    )
    assert b"hunter2" not in everything


def test_the_video_is_clean_and_on_the_clock_of_the_tables(flight):
    folder, flown, _, _ = flight
    assert filmed(folder / "video.mp4") == [(n, pytest.approx((n - 1) / FPS)) for n in range(1, 91)]
    with av.open(folder / "video.mp4") as clean, av.open(folder / "annotated.mp4") as annotated:
        errors = [
            np.abs(
                next(video.decode(video=0)).to_ndarray(format="bgr24") - flown[0][2].image.astype(int)
            ).max()
            for video in (clean, annotated)
        ]
    assert errors[0] < 20 < 100 < errors[1]
    assert (folder / "target.csv").read_text().splitlines()[31].startswith("31,1.000000,")
    commands = (folder / "commands.csv").read_text().splitlines()
    assert commands[1] == "1,0.100,0.000,0.000,0.000,,,,take,,1,waiting for an athlete to be picked"
    assert commands[31].startswith(f"31,1.100,{flown[30][1].commands.velocity.north_m_s:.3f},")


def test_a_picture_with_odd_sides_is_cut_not_scaled(tmp_path):
    video = VideoFile(tmp_path / "video.mp4", FPS)
    video.add(flights.picture(0b101010101010, (321, 181)), 7.0)
    video.close()
    assert filmed(tmp_path / "video.mp4") == [(0b101010101010, 0.0)]
    with av.open(tmp_path / "video.mp4") as file:
        assert (file.streams.video[0].width, file.streams.video[0].height) == (320, 180)


def test_a_stalled_encoder_costs_frames_and_the_log_says_which(tmp_path, monkeypatch):
    moving, flown = stall(monkeypatch, VideoFile, "add"), turns()
    log = FlightLog(tmp_path, SETUP, fps=FPS, tell=None)
    for turn in islice(flown, 40):
        log.add(*turn)
    moving.set()
    for turn in islice(flown, 20):
        time.sleep(0.02)
        log.add(*turn)
    log.close()
    messages, video = read(tmp_path)[0], filmed(tmp_path / "video.mp4")
    kept = [frame for frame in messages["/frame"] if "video_frame" in frame]
    assert [video[frame["video_frame"] - 1] for frame in kept] == [
        (frame["frame"], pytest.approx(frame["time_s"])) for frame in kept
    ]
    dropped = messages["/health"][-1]["video_frames_dropped"]
    assert 30 <= dropped == 60 - len(video)
    assert f"To keep up, {dropped} frames were left out of the video" in log.report()
    assert replay(tmp_path / "flight.mcap").outcome is Outcome.SAME


def test_a_stalled_disk_costs_steps_and_replay_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("skytrail.flight.log._QUEUED_RECORDS", 22)
    moving, flown = stall(monkeypatch, LogWriter, "attach"), turns()
    log = FlightLog(tmp_path, SETUP, video=False, tell=None)
    for turn in islice(flown, 50):  # Two of the 22 places go to the lines that say what it is doing.
        log.add(*turn)
    moving.set()
    table = tmp_path / "target.csv"
    wait_until(lambda: table.exists() and table.read_text().count("\n") == 21)
    for turn in islice(flown, 10):
        log.add(*turn)
    log.close()
    messages, verdict = read(tmp_path)[0], replay(tmp_path / "flight.mcap")
    assert [frame["frame"] for frame in messages["/frame"]] == [*range(1, 21), *range(51, 61)]
    assert messages["/health"][-1]["steps_dropped"] == 30
    assert "The disk was too slow, and 30 steps were left out of the log" in log.report()
    assert (verdict.outcome, verdict.steps) == (Outcome.INCOMPLETE, 20)
    assert "30 were dropped from the log, and the 10 after the gap cannot be checked" in verdict.line


def test_in_lockstep_a_slow_writer_is_waited_for():
    taken = []
    work = Background(lambda items: taken.extend(time.sleep(0.002) or n for n in items), 2, lossless=True)
    assert all(work.offer(n) for n in range(50))
    work.finish()
    assert taken == list(range(50))


def test_the_last_steps_of_a_hung_loop_reach_the_disk(tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    log = FlightLog(tmp_path, SETUP, tell=None)
    try:
        for turn in islice(turns(), 5):
            log.add(*turn)
        wait_until(lambda: len(list(tmp_path.iterdir())) == 5 and (tmp_path / "commands.csv").stat().st_size)
        wait_until(lambda: len(list(LogReader(tmp_path / "flight.mcap").messages("/frame"))) == 5)
        wait_until(lambda: synced >= {path.stat().st_ino for path in (tmp_path, *tmp_path.iterdir())})
    finally:
        log.close()


def fly_in_a_process(folder, **options):
    command = [sys.executable, "-m", flights.__name__, folder]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, **options)


def test_a_killed_flight_is_readable_up_to_its_last_second(tmp_path):
    with fly_in_a_process(tmp_path) as process:
        assert "step 100\n" in process.stdout
        process.kill()
        flown = 100 + process.stdout.read().count("step")
    verdict = replay(tmp_path / "flight.mcap")
    assert verdict.outcome is Outcome.SAME
    assert "the log is cut off there" in verdict.line
    assert verdict.steps >= flown - FPS
    assert filmed(tmp_path / "video.mp4")[-1][0] >= flown - FPS


def test_a_disk_that_fills_stops_the_recording_and_not_the_flight(tmp_path):
    next(turns())  # Numba must not have to write its cache under the limit.
    with fly_in_a_process(tmp_path) as process:
        assert "step 20\n" in process.stdout
        resource.prlimit(
            process.pid, resource.RLIMIT_FSIZE, ((tmp_path / "flight.mcap").stat().st_size + 20_000,) * 2
        )
        assert "recording has stopped (File too large), and the flight goes on\n" in islice(
            process.stdout, 300
        )
        later = "".join(islice(process.stdout, 40))
        process.kill()
    assert later.count("step") > 30
    assert "following" in later
    assert "recording" not in later
    assert all((tmp_path / name).read_text().endswith("\n") for name in ("target.csv", "commands.csv"))
    assert replay(tmp_path / "flight.mcap").outcome is Outcome.SAME


def test_a_full_disk_is_told_once_though_it_stops_every_file(tmp_path):
    for name in ("video.mp4", "annotated.mp4", "commands.csv"):
        (tmp_path / name).symlink_to("/dev/full")
    lines = []
    log = FlightLog(tmp_path, SETUP, annotate=True, tell=lines.append)
    for turn in islice(turns(), 30):
        log.add(*turn)
    log.close()
    assert [line for line in lines if "recording" in line] == [
        "recording has stopped (No space left on device), and the flight goes on"
    ]
    assert not log.complete
    assert list(log.report()) == [f"Followed in 28 of 30 frames. What could be recorded is in {tmp_path}"]


def test_in_lockstep_a_full_disk_is_an_error(tmp_path):
    (tmp_path / "video.mp4").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        record(tmp_path, 40)


def test_folders_are_numbered_after_the_last_even_on_a_full_disk(tmp_path, monkeypatch):
    (tmp_path / "0007").mkdir()
    assert numbered_folder(tmp_path) == tmp_path / "0008"

    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "mkdir", no_room)
    lines = []
    log = FlightLog(numbered_folder(tmp_path), SETUP, tell=lines.append)
    log.close()
    assert log.folder == tmp_path / "0009"
    assert lines == ["recording has stopped (No space left on device), and the flight goes on"]


def test_a_video_that_runs_out_of_room_names_the_cause_and_plays(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)
    np.save(tmp_path / "noise.npy", noise)
    script = """if True:
        import contextlib, pathlib, resource, numpy
        from skytrail.record.video_file import VideoFile
        resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))
        with contextlib.closing(VideoFile(pathlib.Path("video.mp4"), 30)) as video:
            for number, image in enumerate(numpy.load("noise.npy")):
                video.add(image, number / 30)
    """
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr.splitlines()[-1] == "OSError: [Errno 27] File too large"
    with av.open(tmp_path / "video.mp4") as video:
        assert len(list(islice(video.decode(video=0), 20))) == 20


def test_a_file_that_will_not_open_does_not_hold_up_the_loop(tmp_path):
    os.mkfifo(tmp_path / "video.mp4")
    with fly_in_a_process(tmp_path) as process:
        patience = Timer(60, process.kill)
        patience.start()
        went_on = "step 15\n" in process.stdout
        patience.cancel()
        process.kill()
    assert went_on


def test_work_that_was_never_closed_does_not_keep_the_process_alive():
    code = "from skytrail.flight.background import Background; Background(list, 1)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
