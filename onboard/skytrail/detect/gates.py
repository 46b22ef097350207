"""Finding gates with the model that finds athletes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.detect.detector import EngineDetector
from skytrail.detect.interface import Detector
from skytrail.detect.load import cpu_engine, is_engine, read_graph
from skytrail.detect.metadata import GATES_KEY, read_properties
from skytrail.detect.resolve import resolve_model
from skytrail.errors import SkytrailError
from skytrail.geometry.window import Window, cut

POLE_M, PANEL_M = 1.8, 0.75
"""A gate's height above the snow, and its width if it has a panel."""

_LEAST_SCORE = 0.4


def load_gate_detector(model: Path | None) -> EngineDetector | None:
    """A detector on the CPU that returns only gates, or None if the model was not trained on any."""
    if is_engine(model):
        raise SkytrailError(f"{model} finds only athletes; for gates, give the .onnx that it was built from")
    path = resolve_model(model, offline=False)
    graph, metadata = read_graph(path)
    if (tail := read_properties(graph, path).get(GATES_KEY.encode())) is None:
        return None
    from skytrail.detect.graph import with_tail  # Importing ONNX takes half a second.

    return EngineDetector(cpu_engine(with_tail(graph, tail), metadata.input_size))


def whole_gates(detector: Detector, image: Image, window: Window) -> Iterator[Floats]:
    """Boxes in the frame's pixels. A gate that an edge cuts has the wrong middle."""
    size = detector.input_size
    window = window._replace(w=window.h * size[0] / size[1])
    found, to_frame = detector.detect(cut(image, window, size)), window.frame_from_cut(size)
    for corners in found.boxes_xyxy[found.scores > _LEAST_SCORE].reshape(-1, 2, 2):
        box = corners @ to_frame[:, :2].T + to_frame[:, 2]
        if all(
            (inner > 2).all() and (inner < np.subtract(outer, 2)).all()
            for inner, outer in ((corners, size), (box, image.shape[1::-1]))
        ):
            yield box.ravel()
