"""Top-down pose beside Ultralytics' own, with the same weights on the same windows, and how the two agree.

python benchmarks/pose_speed.py DATA/multi/PETS09-S2L1
"""

import argparse
import math
import shutil
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from skytrail.camera.files import excerpt
from skytrail.detect.resolve import default_model
from skytrail.detect.runtimes import import_openvino
from skytrail.geometry.window import Window, cut
from skytrail.team.mot import read_detections
from skytrail_export.weights import import_ultralytics
from skytrail_ground.pose import load_poser
from skytrail_ground.pose.network import DEFAULT_NAME, SIZE

FRAMES, EVERY, ROUNDS = 30, 20, 3


def peers(scratch):
    yolo = import_ultralytics().YOLO
    weights = shutil.copy(default_model((".pt",), DEFAULT_NAME), scratch)
    # By way of ONNX, because OpenVINO's own converter reports its use over the network.
    onnx, openvino = yolo(weights).export(format="onnx", imgsz=SIZE[::-1]), import_openvino()
    exported = scratch / "pose_openvino_model"
    openvino.save_model(openvino.Core().read_model(onnx), exported / "model.xml", compress_to_fp16=False)
    (exported / "metadata.yaml").write_text(
        f"task: pose\nstride: 32\nbatch: 1\nimgsz: {list(SIZE[::-1])}\n"
        "names: {0: person}\nkpt_shape: [17, 3]\n"
    )
    pytorch, optimised = yolo(weights), yolo(exported, task="pose")
    options = {"imgsz": SIZE[::-1], "verbose": False}
    return {
        "Ultralytics, PyTorch, a batch a frame": lambda crops: pytorch.predict(crops, **options),
        "Ultralytics, OpenVINO": lambda crops: [optimised.predict(crop, **options)[0] for crop in crops],
    }


def window_of(box):
    step = max(box[2:] / SIZE) / 0.85
    return Window(*(box[:2] + box[2:] / 2), step * SIZE[0], step * SIZE[1])


def timed(estimate, frames):
    """The least time of a few rounds, by the clock and of the processor, in ms a box."""
    rounds = []
    for _ in range(ROUNDS):
        start = np.array([time.perf_counter(), time.process_time()])
        results = [each for frame in frames for each in estimate(*frame)]
        rounds.append([time.perf_counter(), time.process_time()] - start)
    return 1000 * np.min(rounds, axis=0) / len(results), results


def apart(pose, other, box):
    """The mean distance between the limbs' joints, as a share of the box's height."""
    return np.linalg.norm(pose[5:, :2] - other[5:, :2], axis=1).mean() / box[3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    sequence = parser.parse_args().sequence
    found, poser = read_detections(sequence / "det/det.txt", None), load_poser()
    pictures = islice(enumerate(excerpt(sequence / "video.mp4", 0, math.inf), 1), 0, FRAMES * EVERY, EVERY)
    frames = [
        (image.copy(), found.boxes[(found.frames == n) & (found.scores > 0.9)]) for n, (_, image) in pictures
    ]
    boxes = np.concatenate([each for _, each in frames])
    ours_ms, poses = timed(poser.estimate, frames)
    print(f"Skytrail, {len(boxes)} boxes: {ours_ms[0]:.2f} ms each, {ours_ms[1]:.2f} ms of processor time")
    with TemporaryDirectory() as scratch:
        for name, predict in peers(Path(scratch)).items():
            crops = [([cut(image, window_of(box), SIZE) for box in each],) for image, each in frames]
            theirs_ms, results = timed(predict, crops)
            off = [
                min(
                    apart(pose, cv2.transform(other[None], window_of(box).frame_from_cut(SIZE))[0], box)
                    for other in result.keypoints.xy.numpy()
                )
                for pose, box, result in zip(poses, boxes, results, strict=True)
                if len(result) and pose.any()
            ]
            ratios = " and ".join(f"{ratio:.1f}" for ratio in theirs_ms / ours_ms)
            print(f"{name}: {theirs_ms[0]:.2f} and {theirs_ms[1]:.2f} ms, {ratios} times as long;", end=" ")
            print(f"joints {np.median(off):.1%} of the height apart")
    for quarters in range(4):
        turned = [each for frame in frames for each in turned_back(poser, *frame, quarters)]
        same = [apart(*each) < 0.05 for each in zip(turned, poses, boxes, strict=True) if each[1].any()]
        print(f"Turned by {90 * quarters} degrees: the same pose in {sum(same)} of {len(same)}")


def turned_back(poser, image, boxes, quarters):
    """The poses found in a picture that is turned anticlockwise, in the pixels of the upright one."""
    for _ in range(quarters):
        x, y, w, h = boxes.T
        image, boxes = np.rot90(image), np.column_stack([y, image.shape[1] - x - w, h, w])
    points, size = poser.estimate(np.ascontiguousarray(image), boxes)[..., :2], image.shape[:2]
    for _ in range(quarters):
        points, size = np.stack([size[0] - points[..., 1], points[..., 0]], axis=-1), size[::-1]
    return points


if __name__ == "__main__":
    main()
