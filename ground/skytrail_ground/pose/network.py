"""From a pose model's path, or none, to a `Poser`."""

import os
from dataclasses import replace
from pathlib import Path

from skytrail.detect.load import cpu_engine
from skytrail.detect.metadata import read_metadata
from skytrail.detect.resolve import check_model_file, converted, default_model
from skytrail.errors import SkytrailError
from skytrail.team.keypoints import JOINTS
from skytrail_ground.pose.poser import Poser

DEFAULT_NAME = "yolov8n-pose"
SUFFIXES = (".onnx", ".pt")
SIZE = (128, 160)
"""Width and height of the network's input. A larger one finds no more, as one person fills it."""
_MOST_ENGINES = 4
_FINEST_STRIDE_PX = 16
"""Finer grids take a quarter of the time, and find only people much smaller than the window."""


def pose_model(model: Path | None) -> Path:
    """The user's, or the default, which may be downloaded."""
    path = model or default_model(SUFFIXES, DEFAULT_NAME)
    check_model_file(path, SUFFIXES)
    return path


def load_poser(model: Path | None = None, engine: str | None = None) -> Poser:
    """Ultralytics' `.pt` or `.onnx`, or the default model. It runs on the CPU, even beside TensorRT."""
    from skytrail.detect.graph import wrap
    from skytrail.detect.plain import read_plain

    path = pose_model(model)
    graph = (converted(path, SIZE, plain=True) if path.suffix.lower() == ".pt" else path).read_bytes()
    if read_metadata(graph, path) is not None:
        raise SkytrailError(f"{path} is from `skytrail export`, which keeps only boxes; give its .pt")
    plain = read_plain(graph, path, SIZE)
    channels = [len(plain.constant(level.keypoints.input[1])) for level in plain.levels if level.keypoints]
    if channels != [3 * len(JOINTS)] * len(plain.levels):
        raise SkytrailError(f"{path} is not a pose model with COCO's 17 joints, such as {DEFAULT_NAME}.pt")
    coarse = [level for level in plain.levels if level.stride_px >= _FINEST_STRIDE_PX]
    wrapped = wrap(replace(plain, levels=coarse), keypoints=True).SerializeToString()
    name, count = None if engine == "tensorrt" else engine, min(os.cpu_count() or 1, _MOST_ENGINES)
    return Poser([cpu_engine(wrapped, plain.size, name) for _ in range(count)])
