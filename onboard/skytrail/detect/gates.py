"""Finding gates with the model that finds athletes."""

from pathlib import Path

from skytrail.detect.detector import EngineDetector
from skytrail.detect.graph import with_tail
from skytrail.detect.load import cpu_engine, is_engine, read_graph
from skytrail.detect.metadata import GATES_KEY, read_properties
from skytrail.detect.resolve import resolve_model
from skytrail.errors import SkytrailError


def load_gate_detector(model: Path | None) -> EngineDetector | None:
    """A detector on the CPU that returns only gates, or None if the model was not trained on any."""
    if is_engine(model):
        raise SkytrailError(f"{model} finds only athletes; for gates, give the .onnx that it was built from")
    path = resolve_model(model, offline=False)
    graph, metadata = read_graph(path)
    if (tail := read_properties(graph, path).get(GATES_KEY.encode())) is None:
        return None
    return EngineDetector(cpu_engine(with_tail(graph, tail), metadata.input_size))
