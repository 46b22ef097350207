"""Tracking a fixed camera: accuracy, and processor time beside decoding alone and Ultralytics.

skytrail hil run giant-slalom --ground-video --out runs/gs
python benchmarks/shoot_tracking.py runs/gs [--model M]
"""

import argparse
import json
import resource
import time
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from follow_speed import peer_model

from skytrail.camera.files import excerpt
from skytrail.detect.load import load_detector
from skytrail_calibration.shoot.tracking import watch
from skytrail_hil.ground_cameras import FPS, set_up
from skytrail_hil.run.stand_in import is_plain
from skytrail_hil.scenario import load_scenario
from skytrail_hil.stage import Stage

QUIET_S = 90
PEER_FRAMES = 300


def timed(work, *arguments):
    start_s = time.process_time()
    return work(*arguments), time.process_time() - start_s


def decode(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


def sights(world, camera):
    """The racing athlete's true box and the metres in a pixel, by the time of each frame that shows them."""
    found = {}
    for own_s, world_s in camera.frames(world.stop_s - 1):
        for seen in world.boxes(world_s, camera.lens, camera.pose):
            if seen.person == 0 and is_plain(seen) and seen.in_frame > 0.99 and world_s > world.start_s + 1:
                range_m = np.linalg.norm(world.athlete(world_s).centre_ned_m - camera.pose.position_ned_m)
                found[own_s] = seen.box, range_m / camera.lens.fx
    return found


def score(rows, truth):
    errors_m = []
    for time_s, (box, metres) in truth.items():
        near = rows[abs(rows[:, 0] - time_s) < 0.005]
        miss_px = np.hypot(*(near[:, 1:3] + near[:, 3:5] / 2 - box.centre).T).min(initial=np.inf)
        if miss_px < max(box.w, box.h) / 2:
            errors_m.append(miss_px * metres)
    return f"found in {len(errors_m) / len(truth):.0%}, to {np.mean(errors_m or [np.nan]):.3f} m"


def peer(model, size, path, truth):
    rows = []
    for time_s, image in excerpt(path, min(truth) - 0.01, max(truth) + 0.01):
        [found] = model.track(
            image, imgsz=size, classes=[0], tracker="bytetrack.yaml", persist=True, verbose=False
        )
        rows += [(time_s, x - w / 2, y - h / 2, w, h) for x, y, w, h in found.boxes.xywh.tolist()]
    return np.reshape(rows, (-1, 5))


def with_a_key_frame_each_second(source):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 1920, 1080, "yuv420p"
    encoder.time_base, encoder.gop_size = Fraction(1, round(FPS)), round(FPS)
    encoder.options = {"preset": "superfast", "tune": "zerolatency"}
    with av.open(str(source)) as container:
        for number, frame in enumerate(container.decode(video=0)):
            frame.pts, frame.time_base, frame.pict_type = number, encoder.time_base, 0
            yield from ((bytes(packet), packet.is_keyframe) for packet in encoder.encode(frame))


def write_day(path, packets, runs):
    """Each run is followed by its own first two seconds, in which nobody moves, over and over."""
    with av.open(str(path), "w") as container:
        stream = container.add_mux_stream("h264", round(FPS), width=1920, height=1080)
        for number, (data, is_key) in enumerate(
            (packets + packets[: 2 * round(FPS)] * (QUIET_S // 2)) * runs
        ):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, round(FPS)), is_key
            packet.pts = packet.dts = number
            container.mux(packet)
    return number / FPS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shoot", type=Path)
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    summary, detector = json.loads((given.shoot / "summary.json").read_text()), load_detector(given.model)
    stage = Stage(load_scenario(summary["scenario"]), summary["seed"])
    cameras = set_up(stage)
    for camera in cameras:
        path, truth = given.shoot / camera.name / "video.mp4", sights(stage.world, camera)
        (rows, took_s), (frames, decode_s) = timed(watch, path, detector), timed(decode, path)
        each_ms, floor_ms = 1000 * took_s / frames, 1000 * decode_s / frames
        print(
            f"{camera.name}: {score(rows, truth)}; {each_ms:.1f} ms a frame, decoding {floor_ms:.1f}",
            flush=True,
        )

    with TemporaryDirectory() as scratch:
        packets = list(with_a_key_frame_each_second(path))
        for runs in (1, 5):
            length_s = write_day(day := Path(scratch, "day.mp4"), packets, runs)
            found, took_s = timed(watch, day, detector)
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"{runs} runs in {length_s:.0f} s: {len(found)} boxes, {took_s:.1f} s, peak {peak_mb:.0f} MB"
            )
            if runs == 1:
                print(f"  decoding alone {timed(decode, day)[1]:.1f} s", flush=True)

        model, size = peer_model(Path(scratch), 1920, 1080)
        truth = dict(islice(reversed(truth.items()), PEER_FRAMES))
        peer(model, size, path, dict(islice(truth.items(), 3)))
        theirs, took_s = timed(peer, model, size, path, truth)
        each_ms = 1000 * took_s / ((max(truth) - min(truth)) * FPS)
        print(f"Ultralytics: {score(theirs, truth)}; {each_ms:.1f} ms a frame")
        print(f"Skytrail on those frames: {score(rows, truth)}")


if __name__ == "__main__":
    main()
