"""Videos of made-up athletes in kits and numbered bibs, and small ONNX models that know those bibs."""

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from skytrail.record.video_file import VideoFile
from skytrail.team.mot import write_tracks

RED, BLUE = (40, 40, 200), (200, 90, 30)
_CROP = (16, 40)


def sprite(kit, number):
    """Blue, green, red and opacity. Without a number, the athlete has their side to the camera."""
    picture = np.zeros((160, 64, 4), np.uint8)
    cv2.circle(picture, (32, 14), 14, (140, 170, 220, 255), cv2.FILLED)
    picture[28:96, 2:62], picture[96:, 10:30], picture[96:, 34:54] = (
        (*kit, 255),
        (30, 30, 30, 255),
        (30, 30, 30, 255),
    )
    if number is not None:
        picture[38:84, 8:56] = 255
        cv2.putText(picture, f"{number:2}", (10, 74), cv2.FONT_HERSHEY_PLAIN, 2.2, (0, 0, 0, 255), 3)
    return picture


def paint(image, box, picture):
    x, y, w, h = box
    left, top = int(max(x, 0)), int(max(y, 0))
    area = image[top : max(int(y + h) + 1, 0), left : max(int(x + w) + 1, 0)]
    if area.size:
        small = cv2.resize(picture, (max(round(w), 1), max(round(h), 1)), interpolation=cv2.INTER_AREA)
        placed = cv2.warpAffine(
            small, np.array([[1, 0, x - left], [0, 1, y - top]], float), area.shape[1::-1]
        )
        area[:] = (area * (1 - placed[..., 3:] / 255) + placed[..., :3]).clip(0, 255)


def grass(size, seed=0):
    patches = np.random.default_rng(seed).uniform(0.7, 1.3, (size[1] // 24, size[0] // 24, 1)) * (60, 130, 70)
    return cv2.resize(patches, size, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def film(path, truth, kits, numbers, size=(1280, 720), fps=25.0, facing=1.0):
    """`truth` is (frame, athlete, 4), NaN where absent. Bibs face the camera for `facing` of the time."""
    field, file = grass(size), VideoFile(path, fps)
    sprites = [(sprite(kit, None), sprite(kit, number)) for kit, number in zip(kits, numbers, strict=True)]
    for frame, boxes in enumerate(truth):
        image = field.copy()
        for athlete in np.argsort(boxes[:, 1] + boxes[:, 3])[: np.isfinite(boxes[:, 0]).sum()]:
            faces = (frame / fps / (2 + athlete % 5 / 2) + athlete * 0.37) % 1 < facing
            paint(image, boxes[athlete], sprites[athlete][int(faces)])
        file.add(image, frame / fps)
    file.close()
    return path


def detections_file(path, detections):
    with path.open("w") as file:
        ids = np.full(len(detections.frames), -1)
        write_tracks(file, np.column_stack([detections.frames, ids, detections.boxes, detections.scores]))
    return path


def number_model(path, numbers, form="places", examples=6000, hidden=800):
    """Random features and a ridge regression, on bibs in boxes that are a little off.

    `form` is "places" (2 x 11 logits), "whole" (101 logits) or "embedding".
    """
    random, field, choices = np.random.default_rng(1), grass((480, 480)), [*numbers, None]
    sprites = [[sprite(kit, number) for kit in (RED, BLUE)] for number in choices]
    labels, crops = random.integers(len(choices), size=examples), []
    for label in labels:
        left, top = random.integers(400, size=2)
        crop = field[top : top + 2 * _CROP[1], left : left + 2 * _CROP[0]].copy()
        box = 2 * np.tile(_CROP, 2) * (random.normal(0, 0.03, 4) + np.array([0, 0, 1, 1]))
        paint(crop, box, sprites[label][random.integers(2)])
        crops.append(cv2.resize(crop, _CROP, interpolation=cv2.INTER_AREA))
    planes = ((np.array(crops)[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(
        0, 3, 1, 2
    )
    mix = random.normal(0, 0.1, (3, _CROP[1], _CROP[0], hidden))
    mix[:, :9], mix[:, 22:] = 0, 0
    planes, mix = planes.reshape(examples, -1).astype(np.float32), mix.reshape(-1, hidden).astype(np.float32)
    features = np.maximum(planes @ mix, 0).astype(float)
    if form == "places":
        digits = [
            [10 if digit == " " else int(digit) for digit in f"{each or '':2}"[-2:]] for each in choices
        ]
        wanted = np.eye(11)[digits]
    else:
        wanted = np.eye(101)[[100 if each is None else each for each in choices]]
    wanted = wanted - wanted.mean(axis=0) * (form == "embedding")
    answers = 10 * wanted[labels].reshape(examples, -1)
    weights = np.linalg.solve(features.T @ features + 10 * np.eye(hidden), features.T @ answers)
    constants = {"mix": mix, "weights": weights.astype(np.float32), "shape": np.array([1, *wanted.shape[1:]])}
    steps = [
        ("Flatten", ["box"]),
        ("MatMul", ["0", "mix"]),
        ("Relu", ["1"]),
        ("MatMul", ["2", "weights"]),
        ("Reshape", ["3", "shape"]),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [str(index)]) for index, (kind, inputs) in enumerate(steps)],
        "bibs",
        [helper.make_tensor_value_info("box", TensorProto.FLOAT, ["batch", 3, *_CROP[::-1]])],
        [helper.make_tensor_value_info("4", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
