from importlib.util import find_spec

import numpy as np
import onnx
import pytest

from skytrail.detect.load import cpu_engine, load_detector
from skytrail.detect.metadata import DEFAULT_SIZE
from skytrail.errors import SkytrailError
from skytrail_export.export import export_graph
from skytrail_hil.detector import MODEL
from tests.onboard.detect.engine_contract import EngineContract, person_window


@pytest.fixture(scope="module", params=["openvino", "onnxruntime"])
def name(request):
    if not find_spec(request.param):
        pytest.skip(f"{request.param} is not installed")
    return request.param


@pytest.fixture(scope="module")
def engine(name, model_onnx):
    return cpu_engine(model_onnx.read_bytes(), DEFAULT_SIZE, name)


class TestCpuEngines(EngineContract):
    pass


def test_a_graph_that_cannot_run_is_refused_in_one_line(name, tmp_path, capfd):
    model = onnx.load(MODEL)
    model.graph.node[5].op_type = "Unheard"
    onnx.save(model, tmp_path / "odd.onnx")
    with pytest.raises(SkytrailError, match=r"^[^\n]* cannot load the model: [^\n]*Unheard[^\n]*$"):
        load_detector(tmp_path / "odd.onnx", engine=name)
    assert capfd.readouterr() == ("", "")


def test_boxes_far_from_the_origin_keep_sub_pixel_precision(shared):
    """In bfloat16, coordinates past 512 would be multiples of 4."""
    size = (640, 640)
    graph = export_graph(shared / "data/models/yolov8n.pt", size).graph
    image = np.pad(person_window(shared)[0], [(512, 0), (512, 0), (0, 0)], mode="edge")
    rows, expected = (cpu_engine(graph, size, each).run(image) for each in (None, "onnxruntime"))
    assert expected[0, :4].min() > 512
    assert np.abs(rows[:, :4] - expected[0, :4]).max(axis=1).min() < 0.3
