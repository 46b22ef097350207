"""Reading an ONNX file as Ultralytics exports it, and finding its detection head."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import NodeProto, TensorProto, numpy_helper

from skytrail.arrays import Floats
from skytrail.detect.metadata import DEFAULT_SIZE, check_size, not_onnx
from skytrail.errors import SkytrailError

_OLDEST_OPSET = 11

_HEAD_WEIGHT = re.compile(r"(?:\.|\.one2one_)cv(?P<branch>[23])\.(?P<level>\d)\.2\.weight$")
"""Every YOLO head ends, at each level, in one convolution for the boxes (cv2) and one for the classes."""

_KEYPOINT_WEIGHT = re.compile(r"(?:\.|\.one2one_)cv4(?:\.(\d)\.2|_kpts\.(\d))\.weight$")
"""A pose model has a third. YOLO26 names it cv4_kpts."""

_UNUSABLE_TASKS = {
    "classify": "a classifier",
    "obb": "an oriented-box model",
    "semantic": "a semantic segmentation model",
    "depth": "a depth model",
}


@dataclass(frozen=True)
class Level:
    """The last convolutions of one of the head's grids."""

    stride_px: int
    boxes: NodeProto
    classes: NodeProto
    keypoints: NodeProto | None
    """Other kinds of model have one too, for masks, say."""


@dataclass(frozen=True)
class PlainModel:
    model: onnx.ModelProto
    """In single precision, whatever the file had."""
    names: list[str]
    size: tuple[int, int]
    """Width and height of the input: the default, if the file leaves it open."""
    first: NodeProto
    """The convolution that reads the image."""
    levels: list[Level]
    """Finest first."""

    @property
    def nms_free(self) -> bool:
        """Whether the head is the one trained to give a single box for each object."""
        return "one2one" in self.levels[0].boxes.input[1]

    def constant(self, name: str) -> Floats:
        return numpy_helper.to_array(next(t for t in self.model.graph.initializer if t.name == name))


def check_task(task: str, path: Path) -> None:
    """Refuse the Ultralytics tasks that give no upright boxes."""
    if task in _UNUSABLE_TASKS:
        raise SkytrailError(f"{path} is {_UNUSABLE_TASKS[task]}; Skytrail needs a detection model")


def not_yolo(path: Path) -> SkytrailError:
    return SkytrailError(f"{path} is not a detector of the kind of YOLOv8, YOLO11 and YOLO26")


def read_plain(graph: bytes, path: Path, default_size: tuple[int, int] = DEFAULT_SIZE) -> PlainModel:
    """Parse the contents of the file at `path`, refusing all but YOLO detectors."""
    try:
        model = onnx.load_from_string(graph)
    except DecodeError as error:
        raise not_onnx(path) from error
    if not model.graph.node:
        raise not_onnx(path)
    properties = {entry.key: entry.value for entry in model.metadata_props}
    try:
        names = [str(name) for _, name in sorted(ast.literal_eval(properties["names"]).items())]
        coarsest_stride_px = int(properties["stride"])
    except (AttributeError, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise SkytrailError(f"{path} was exported by neither Skytrail nor Ultralytics") from error
    check_task(properties.get("task", "detect"), path)
    _check_operators(model, path)
    _unshare_constants(model.graph)
    _widen_half_precision(model.graph)
    levels = _levels(model.graph, coarsest_stride_px, len(names), path)
    size = _input_size(model.graph, path) or default_size
    check_size(size, coarsest_stride_px)
    return PlainModel(model, names, size, _first_convolution(model.graph, path), levels)


def opset_of(model: onnx.ModelProto) -> int:
    return max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)


def _check_operators(model: onnx.ModelProto, path: Path) -> None:
    if opset_of(model) < _OLDEST_OPSET:
        raise SkytrailError(
            f"{path} uses ONNX opset {opset_of(model)}; Skytrail needs {_OLDEST_OPSET} or later"
        )
    if any(node.op_type == "DequantizeLinear" for node in model.graph.node):
        raise SkytrailError(f"{path} was quantised elsewhere; give its .pt to `skytrail export --int8`")
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in model.graph.initializer):
        raise SkytrailError(f"{path} keeps its weights in another file; give its .pt to `skytrail export`")


def _input_size(graph: onnx.GraphProto, path: Path) -> tuple[int, int] | None:
    # A dynamic dimension reads as 0.
    shapes = [[dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in graph.input]
    match shapes:
        case [[0 | 1, 3, height, width]]:
            return (width, height) if width and height else None
    raise SkytrailError(f"{path} takes input of shape {shapes}; export it for one colour image (batch=1)")


def _convolutions(graph: onnx.GraphProto) -> list[NodeProto]:
    """Those whose weights and bias are stored in the file."""
    stored = {tensor.name for tensor in graph.initializer}
    return [
        node
        for node in graph.node
        if node.op_type == "Conv" and len(node.input) == 3 and stored.issuperset(node.input[1:])
    ]


def _first_convolution(graph: onnx.GraphProto, path: Path) -> NodeProto:
    image = graph.input[0].name
    casts = [node.output[0] for node in graph.node if node.op_type == "Cast" and node.input[0] == image]
    readers = [node for node in _convolutions(graph) if node.input[0] in (image, *casts)]
    if len(readers) != 1:
        raise not_yolo(path)
    return readers[0]


def _levels(graph: onnx.GraphProto, coarsest_stride_px: int, class_count: int, path: Path) -> list[Level]:
    found = {
        (match["branch"], int(match["level"])): node
        for node in _convolutions(graph)
        if (match := _HEAD_WEIGHT.search(node.input[1]))
    }
    count = len(found) // 2
    if not count or set(found) != {(branch, level) for branch in "23" for level in range(count)}:
        raise not_yolo(path)
    third = {
        int(match[1] or match[2]): node
        for node in _convolutions(graph)
        if (match := _KEYPOINT_WEIGHT.search(node.input[1]))
    }
    levels = [
        Level(coarsest_stride_px >> (count - 1 - at), found["2", at], found["3", at], third.get(at))
        for at in range(count)
    ]
    channels = {tensor.name: tensor.dims[:1] for tensor in graph.initializer}
    if any(level.stride_px < 1 or channels[level.classes.input[1]] != [class_count] for level in levels):
        raise not_yolo(path)
    return levels


def _unshare_constants(graph: onnx.GraphProto) -> None:
    """PyTorch stores equal tensors once, and reaches them through Identity nodes."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]:
        graph.initializer.append(stored[node.input[0]])
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)


def _widen_half_precision(graph: onnx.GraphProto) -> None:
    """Each engine picks its own precision, and half precision is slow on a CPU."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            widened = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(widened, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
