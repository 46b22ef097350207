"""The network that training starts from, and the checkpoint that it ends in."""

import io
import math
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn

from skytrail.detect.classes import athlete_classes
from skytrail.errors import SkytrailError
from skytrail.results import whole_file
from skytrail_export.training.library import Detect, DetectionModel, yaml_model_load
from skytrail_export.training.options import Scratch
from skytrail_export.weights import open_weights

_SHAPES = {
    Scratch.TINY: {"scales": {"n": [0.33, 0.1875, 208]}, "reg_max": 8},
    Scratch.NANO: {"scale": "n"},
    Scratch.SMALL: {"scale": "s"},
}
"""Changes to Ultralytics' yolov8.yaml. A scale is depth, width and the most channels before that width."""

_FIRST_SCORE = 0.005


def starting_network(start: Path | Scratch, names: Sequence[str], athletes: Sequence[int]) -> Any:
    if isinstance(start, Scratch):
        network = DetectionModel(
            yaml_model_load("yolov8n.yaml") | _SHAPES[start], nc=len(names), verbose=False
        )
        sources: list[list[int]] = [[] for _ in names]
    else:
        with open_weights(start) as weights:
            network, known = weights.network, weights.names
        head = network.model[-1]
        if (
            type(head) is not Detect
            or head.reg_max == 1
            or hasattr(head, "one2one_cv2")
            or network.is_fused()
        ):
            raise SkytrailError(f"cannot train from {start}: give an unfused YOLOv8 or YOLO11 for detection")
        sources = [_like(name, known, is_athlete=index in athletes) for index, name in enumerate(names)]
    _set_classes(network, names, sources)
    return network


def _like(name: str, known: Sequence[str], *, is_athlete: bool) -> list[int]:
    """The known classes that a new one starts from: its namesake, or for an athlete those of people."""
    namesakes = [index for index, other in enumerate(known) if other.casefold() == name.casefold()]
    if namesakes or not is_athlete:
        return namesakes
    try:
        return list(athlete_classes(known))
    except SkytrailError:
        return []


@torch.no_grad()
def _set_classes(network: Any, names: Sequence[str], sources: Sequence[Sequence[int]]) -> None:
    head = network.model[-1]
    for branch in head.cv3:
        old = branch[-1]
        new: Any = nn.Conv2d(old.in_channels, len(names), 1)
        new.bias.fill_(math.log(_FIRST_SCORE))
        for row, rows in enumerate(sources):
            if rows:
                new.weight[row], new.bias[row] = old.weight[rows].mean(0), old.bias[rows].mean()
        branch[-1] = new
    head.nc, head.no = len(names), len(names) + 4 * head.reg_max
    network.nc = network.yaml["nc"] = len(names)
    network.names, network.criterion = dict(enumerate(names)), None
    # They hold paths on this machine, or on that of the earlier training.
    network.args, network.pt_path = {}, None
    network.yaml.pop("yaml_file", None)


def save(content: dict[str, Any], path: Path) -> None:
    """Through memory, as PyTorch's own writer reports a full disk as a RuntimeError."""
    torch.save(content, buffer := io.BytesIO())
    with whole_file(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def save_weights(network: Any, size_px: int, path: Path) -> None:
    """As an Ultralytics checkpoint."""
    plain = deepcopy(network).to("cpu", memory_format=torch.contiguous_format)
    save({"model": plain, "train_args": {"task": "detect", "imgsz": size_px}}, path)
