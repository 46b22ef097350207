"""The one graph that every engine runs, made by surgery on a plain Ultralytics model.

The network is kept from its first convolution to the last ones of its head. Whatever followed (decoding,
NMS, keypoints, masks) is replaced by one tail that ranks the grid cells and decodes only the best.
"""

import base64
import copy
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from skytrail.arrays import Floats
from skytrail.detect.classes import athlete_classes, gate_classes
from skytrail.detect.metadata import GATES_KEY, METADATA_KEY, Metadata
from skytrail.detect.plain import Level, PlainModel, opset_of

INPUT = "image"
OUTPUT = "candidates"
CANDIDATES = 64
"""For a window. A larger input gets one for each 16 cells, as it may hold a whole team."""
_MOST_CANDIDATES = 2048

ADDED = "skytrail/"
"""Starts the name of every node and tensor that is not the network's own."""


class Builder:
    """Collects new nodes and constants, and names them."""

    def __init__(self, opset: int, prefix: str = ADDED) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._opset, self._prefix = opset, prefix

    def floats(self, values: ArrayLike) -> str:
        return self._constant(values, np.float32)

    def integers(self, *values: int) -> str:
        return self._constant(values, np.int64)

    def _constant(self, values: ArrayLike, dtype: type[np.generic]) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def reshape(self, tensor: str, *shape: int) -> str:
        return self.add("Reshape", tensor, self.integers(*shape))

    def top(self, tensor: str, count: int, axis: int) -> tuple[str, str]:
        """The greatest values along an axis, in order, and their indices."""
        values = self.add("TopK", tensor, self.integers(count), axis=axis)
        self.nodes[-1].output.append(f"{values}_indices")
        return values, f"{values}_indices"

    def total(self, tensor: str, axis: int) -> str:
        if self._opset < 13:
            return self.add("ReduceSum", tensor, axes=[axis], keepdims=0)
        return self.add("ReduceSum", tensor, self.integers(axis), keepdims=0)


def wrap(
    plain: PlainModel, classes: Sequence[str] | None = None, *, keypoints: bool = False
) -> onnx.ModelProto:
    """Turn `plain`, which is used up, into a graph from one BGR image of bytes to its best candidates.

    With `keypoints`, each candidate of a pose model goes on with x, y and a logit for every joint.
    """
    athletes = athlete_classes(plain.names, classes)
    width, height = plain.size
    build = Builder(opset_of(plain.model))
    _feed_bytes(plain, build)
    network = helper.make_graph(
        [*plain.model.graph.node, *build.nodes],
        "skytrail",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, height, width, 3])],
        [],
        [*plain.model.graph.initializer, *build.constants],
    )
    graph = joined(network, _tail(plain, athletes, "athletes", keypoints=keypoints))
    opsets = [helper.make_opsetid("", opset_of(plain.model))]
    model = helper.make_model(
        graph, producer_name="skytrail", opset_imports=opsets, ir_version=plain.model.ir_version
    )
    properties = {METADATA_KEY: Metadata(plain.size, plain.names, list(athletes)).to_json()}
    if gates := gate_classes(plain.names):
        # Kept beside the graph, so that gates cost nothing in flight and can never pass for athletes.
        properties[GATES_KEY] = base64.b64encode(_tail(plain, gates, "gates").SerializeToString()).decode()
    helper.set_model_props(model, properties)
    return model


def with_tail(graph: bytes, stored_tail: bytes) -> bytes:
    """The one graph, ending in a tail from its metadata in place of its own."""
    model = onnx.load_from_string(graph)
    model.graph.CopyFrom(joined(model.graph, onnx.GraphProto.FromString(base64.b64decode(stored_tail))))
    return model.SerializeToString()


def joined(network: onnx.GraphProto, tail: onnx.GraphProto) -> onnx.GraphProto:
    """Where both make a tensor of one name, the tail's node is taken."""
    nodes = _needed([*network.node, *tail.node])
    used = {name for node in nodes for name in node.input}
    constants = [tensor for tensor in [*network.initializer, *tail.initializer] if tensor.name in used]
    return helper.make_graph(nodes, network.name, network.input, tail.output, constants)


def _feed_bytes(plain: PlainModel, build: Builder) -> None:
    """Scaling to 0-1 and swapping blue with red cost nothing once they are in the first weights."""
    first = plain.first
    # TensorRT lets nothing but a cast read unsigned bytes.
    pixels = build.add("Cast", INPUT, to=TensorProto.FLOAT)
    first.input[0] = build.add("Transpose", pixels, perm=[0, 3, 1, 2])
    first.input[1] = build.floats(plain.constant(first.input[1])[:, ::-1] / 255)


def _class_convolution(plain: PlainModel, level: Level, classes: Sequence[int], build: Builder) -> str:
    """A level's last one, with only the rows of these classes."""
    node = copy.deepcopy(level.classes)
    node.input[1:] = [build.floats(plain.constant(name)[list(classes)]) for name in node.input[1:]]
    build.nodes.append(node)
    return str(node.output[0])


def _tail(
    plain: PlainModel, classes: Sequence[int], name: str, *, keypoints: bool = False
) -> onnx.GraphProto:
    """Scores the grid cells for these classes, ranks them and decodes the best."""
    build = Builder(opset_of(plain.model), f"{ADDED}{name}/")
    grids = [grid_cells(plain.size, level.stride_px) for level in plain.levels]
    cells = np.concatenate(grids)
    count = min(max(CANDIDATES, len(cells) // 16), len(cells), _MOST_CANDIDATES)
    box_channels = len(plain.constant(plain.levels[0].boxes.input[1]))

    def by_cell(maps: list[str], channels: int) -> str:
        tables = [
            build.reshape(build.add("Transpose", tensor, perm=[0, 2, 3, 1]), len(grid), channels)
            for tensor, grid in zip(maps, grids, strict=True)
        ]
        return build.add("Concat", *tables, axis=0)

    logits = by_cell(
        [_class_convolution(plain, level, classes, build) for level in plain.levels], len(classes)
    )
    best, scores, labels = _best_cells(build.add("Sigmoid", logits), classes, count, build)
    sides = build.add(
        "Gather", by_cell([level.boxes.output[0] for level in plain.levels], box_channels), best
    )
    distances = _expected_distances(sides, count, box_channels // 4, build)
    steps_px = build.add("Gather", build.floats(cells[:, 2:] * [-1, -1, 1, 1]), best)
    centres_px = build.add("Gather", build.floats(cells[:, [0, 1, 0, 1]]), best)
    boxes = build.add("Add", centres_px, build.add("Mul", distances, steps_px))
    columns, channels = [boxes, scores, labels], 0
    if keypoints:
        last = [level.keypoints for level in plain.levels if level.keypoints]
        channels = len(plain.constant(last[0].input[1]))
        raw = build.add("Gather", by_cell([node.output[0] for node in last], channels), best)
        gains, origins = (
            build.add("Gather", build.floats(np.tile(table, channels // 3)), best)
            for table in _keypoint_maps(cells, from_centre="cv4_kpts" in last[0].input[1])
        )
        columns.append(build.add("Add", origins, build.add("Mul", raw, gains)))
    build.add("Concat", *columns, axis=1)
    build.nodes[-1].output[0] = OUTPUT
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [count, 6 + channels])
    return helper.make_graph(build.nodes, name, [], [output], build.constants)


def _keypoint_maps(cells: Floats, *, from_centre: bool) -> tuple[Floats, Floats]:
    """Each cell's gains and origins for x, y and logit. Before YOLO26, two cells from the corner count 1."""
    sides = cells[:, 2:] * [1, 1, 0]
    centres = cells * [1, 1, 0]
    gains, origins = (sides, centres) if from_centre else (2 * sides, centres - sides / 2)
    return gains + np.array([0, 0, 1]), origins


def grid_cells(size: tuple[int, int], stride_px: int) -> Floats:
    """A row for each cell of a grid, in reading order: x and y of its centre, and its side."""
    y, x = (np.mgrid[: size[1] // stride_px, : size[0] // stride_px] + 0.5) * stride_px
    return np.column_stack([x.ravel(), y.ravel(), np.full(x.size, stride_px)])


def _best_cells(scores: str, classes: Sequence[int], count: int, build: Builder) -> tuple[str, str, str]:
    """The indices of the `count` likeliest cells, a column of their scores and one of their classes."""
    choices = None
    if len(classes) > 1:
        scores, choices = build.top(scores, 1, axis=1)
    top_scores, best = build.top(build.reshape(scores, 1, -1), count, axis=1)
    best = build.reshape(best, count)
    if choices is None:
        labels = build.floats(np.full((count, 1), classes[0]))
    else:
        labels = build.add("Gather", build.floats(classes), build.add("Gather", choices, best))
    return best, build.reshape(top_scores, count, 1), labels


def _expected_distances(sides: str, count: int, bins: int, build: Builder) -> str:
    """From a cell's centre to its box's four sides, in cells. YOLO26 gives them; the others, histograms."""
    if bins == 1:
        return sides
    shares = build.add("Softmax", build.reshape(sides, count, 4, bins), axis=2)
    # Not a matrix product: OpenVINO runs everything up to the last of those in bfloat16.
    return build.total(build.add("Mul", shares, build.floats(np.arange(bins))), axis=2)


def _needed(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """The nodes on which the output depends, each after those that feed it."""
    makers = {name: node for node in nodes for name in node.output}
    feeders: dict[str, list[str]] = {}
    pending = [OUTPUT]
    while pending:
        name = pending.pop()
        if name not in feeders:
            feeders[name] = [makers[source].output[0] for source in makers[name].input if source in makers]
            pending += feeders[name]
    return [makers[name] for name in TopologicalSorter(feeders).static_order()]
