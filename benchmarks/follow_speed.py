"""The follower's speed beside Ultralytics' ByteTrack on OpenVINO, and how it scales.

python benchmarks/follow_speed.py [peer] [4k] [start] [memory]
"""

import math
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import psutil
from follow_data import WEIGHTS, sequences, track, track_command

from skytrail.detect.runtimes import import_openvino
from skytrail_export.weights import import_ultralytics


def export_peer(weights, exported, size):
    """By way of ONNX, because OpenVINO's own converter reports its use over the network."""
    yolo = import_ultralytics().YOLO(shutil.copyfile(weights, exported.with_suffix(".pt")))
    openvino, onnx = import_openvino(), yolo.export(format="onnx", imgsz=size)
    openvino.save_model(openvino.Core().read_model(onnx), exported / "model.xml", compress_to_fp16=False)
    names = dict(enumerate(yolo.names.values()))
    (exported / "metadata.yaml").write_text(
        f"task: detect\nstride: 32\nbatch: 1\nimgsz: {size}\nnames: {names}\n"
    )


def peer_model(scratch, width, height):
    """The same weights at Ultralytics' usual 640 px, cut to the video's shape so that none is padding."""
    size = [32 * math.ceil(20 * side / max(width, height)) for side in (height, width)]
    if not (exported := scratch / f"peer_{size[0]}_{size[1]}_openvino_model").exists():
        export_peer(WEIGHTS, exported, size)
    return import_ultralytics().YOLO(exported, task="detect"), size


def time_peer(scratch, video):
    """Seconds in ByteTrack's calls alone, and with decoding, after a warm-up."""
    capture = cv2.VideoCapture(str(video))
    _, first = capture.read()
    model, size = peer_model(scratch, *first.shape[1::-1])
    options = {"persist": True, "tracker": "bytetrack.yaml", "classes": [0], "imgsz": size, "verbose": False}
    for _ in range(5):
        model.track(first, **options)
    capture, working_s, start_s = cv2.VideoCapture(str(video)), 0.0, time.perf_counter()
    while (image := capture.read()[1]) is not None:
        before_s = time.perf_counter()
        model.track(image, **options)
        working_s += time.perf_counter() - before_s
    return working_s, time.perf_counter() - start_s


def peer(scratch):
    print("| Video | Step, ms | Peer | p99 / p50 | With decoding, ms | Peer |\n|---|---|---|---|---|---|")
    totals = np.zeros(5)
    for name, video, truth in sequences():
        summary = track(video, truth[0], scratch)
        frames, step = summary["frames"], summary["step_ms"]
        working_s, all_s = time_peer(scratch, video)
        spent_ms = [step["mean"] * frames, 1000 * working_s, 1000 * summary["seconds"], 1000 * all_s]
        totals += [*spent_ms, frames]
        cells = [spent / frames for spent in spent_ms]
        cells.insert(2, step["p99"] / step["p50"])
        print(f"| {name} | " + " | ".join(f"{cell:.2f}" for cell in cells) + " |", flush=True)
    ours, theirs, ours_all, theirs_all = totals[:4] / totals[4]
    print(f"Step: {ours:.2f} ms against {theirs:.2f}, {theirs / ours:.1f}x")
    print(f"With decoding: {ours_all:.2f} ms against {theirs_all:.2f}, {theirs_all / ours_all:.1f}x")


def longest_720p():
    _, video, truth = max(sequences(), key=lambda sequence: len(sequence[2]))
    return video, truth[0]


def enlarged(video, path, factor):
    with av.open(str(video)) as source, av.open(str(path), "w") as copy:
        stream = copy.add_stream("libx264", source.streams.video[0].average_rate, {"preset": "ultrafast"})
        stream.width, stream.height = 1280 * factor, 720 * factor
        for frame in source.decode(video=0):
            copy.mux(stream.encode(frame.reformat(stream.width, stream.height)))
        copy.mux(stream.encode(None))
    return path


def four_k(scratch):
    video, box = longest_720p()
    copies = {factor: enlarged(video, scratch / f"{factor}.mp4", factor) for factor in (1, 3)}
    runs = [
        [track(path, box * factor, scratch)["step_ms"]["mean"] for factor, path in copies.items()]
        for _ in range(3)
    ]
    small, large = np.median(runs, axis=0)
    print(f"Step at 720p: {small:.2f} ms; at 4K: {large:.2f} ms, {large / small:.2f}x")
    print(f"Peak memory at 4K: {max(watch_memory(copies[3], box * 3, scratch))} MB")


def start(scratch):
    video, box = longest_720p()
    table, waits_s = scratch / "target.csv", []
    for _ in range(6):
        table.unlink(missing_ok=True)
        start_s = time.perf_counter()
        with subprocess.Popen(track_command(video, box, scratch), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not (table.exists() and table.read_text().count("\n") > 1):
                time.sleep(0.005)
            waits_s.append(time.perf_counter() - start_s)
    print(f"Warm start to the first row: {statistics.median(waits_s[1:]):.2f} s")


def watch_memory(video, box, out):
    """Resident megabytes, five times a second."""
    samples = []
    with psutil.Popen(track_command(video, box, out), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            samples.append(round(process.memory_info().rss / 1e6))
            time.sleep(0.2)
    return [sample for sample in samples if sample]


def memory(scratch, frames=50_000):
    """One video over and over, so the athlete is lost and found again hundreds of times."""
    video, box = longest_720p()
    with av.open(str(video)) as source, av.open(str(scratch / "long.mp4"), "w") as copy:
        original = source.streams.video[0]
        stream = copy.add_stream_from_template(original)
        packets = [packet for packet in source.demux(original) if packet.size]
        for lap in range(math.ceil(frames / len(packets))):
            for packet in packets:
                repeat = av.Packet(bytes(packet))
                repeat.stream, repeat.time_base, repeat.is_keyframe = (
                    stream,
                    packet.time_base,
                    packet.is_keyframe,
                )
                repeat.pts, repeat.dts = (
                    stamp + lap * original.duration for stamp in (packet.pts, packet.dts)
                )
                copy.mux(repeat)
    samples = watch_memory(scratch / "long.mp4", box, scratch)
    print("Memory in each tenth of the run, MB:", [int(max(part)) for part in np.array_split(samples, 10)])


if __name__ == "__main__":
    parts = {"peer": peer, "4k": four_k, "start": start, "memory": memory}
    with TemporaryDirectory() as folder:
        for part in sys.argv[1:] or parts:
            parts[part](Path(folder))
