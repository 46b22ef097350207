import json
import sys
from types import ModuleType

import numpy as np
import onnx
import pytest

from skytrail.detect import load
from skytrail.detect.cpu_engines import OnnxRuntimeEngine, OpenVinoEngine
from skytrail.detect.load import load_detector, read_graph
from skytrail.detect.metadata import DEFAULT_SIZE, FORMAT_VERSION
from skytrail.detect.tensorrt_session import start
from skytrail.errors import SkytrailError
from skytrail_hil.detector import MODEL


def test_the_file_says_what_it_finds(model_onnx):
    graph, metadata = read_graph(model_onnx)
    assert graph == model_onnx.read_bytes()
    assert (metadata.input_size, metadata.athletes) == (DEFAULT_SIZE, [0])
    assert (len(metadata.names), metadata.names[:2]) == (80, ["person", "bicycle"])


@pytest.mark.skipif("openvino" not in load.installed_engines(), reason="OpenVINO is not installed")
def test_the_fastest_engine_is_the_default():
    assert isinstance(load_detector(str(MODEL)).engine, OpenVinoEngine)
    assert isinstance(load_detector(MODEL, engine="onnxruntime").engine, OnnxRuntimeEngine)


def test_without_openvino(monkeypatch):
    monkeypatch.setattr(load, "find_spec", lambda name: name != "openvino")
    assert isinstance(load_detector(MODEL).engine, OnnxRuntimeEngine)
    with pytest.raises(SkytrailError, match="pip install openvino"):
        load_detector(MODEL, engine="openvino")


@pytest.mark.parametrize(
    ("model", "engine", "cause"),
    [
        (None, "cuda", "no engine 'cuda'"),
        ("model.engine", "openvino", "only tensorrt can"),
    ],
)
def test_an_engine_that_does_not_suit_is_refused(model, engine, cause):
    with pytest.raises(SkytrailError, match=cause):
        load_detector(model, engine=engine)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("model.onnx", None, "does not exist"),
        ("model.engine", None, "does not exist"),
        ("model.onnx", b"", "is empty"),
        ("model.pt", b"", "is empty"),
        ("model.tflite", b"TFL3", "wrong kind of model"),
        ("model.onnx", b"<html>Not found</html>", "not an ONNX model"),
        ("model.onnx", b"\x08\x08", "not an ONNX model"),
        ("model.onnx", np.random.default_rng(0).bytes(4096), "not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_is_refused(tmp_path, name, contents, cause):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(SkytrailError, match=cause) as error:
        load_detector(tmp_path / name)
    assert name in str(error.value)


def test_folders_and_huge_or_truncated_files_are_refused(tmp_path):
    with pytest.raises(SkytrailError, match="is not a file"):
        load_detector(tmp_path)
    path = tmp_path / "model.onnx"
    path.write_bytes(MODEL.read_bytes()[:1_000_000])
    with pytest.raises(SkytrailError, match="cut short"):
        load_detector(path)
    with path.open("r+b") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(SkytrailError, match="limit of 1 GiB"):
        load_detector(path)


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"skytrail": json.dumps({"version": FORMAT_VERSION + 1})}, "update Skytrail"),
        ({"skytrail": "{"}, "damaged Skytrail metadata"),
        ({}, "neither Skytrail nor Ultralytics"),
        ({"names": "{0: 'person'}", "stride": "32", "task": "classify"}, "is a classifier"),
        ({"names": "{0: 'person'}", "stride": "32", "task": "obb"}, "oriented-box"),
        ({"names": "{0: 'person'}", "stride": "32", "task": "semantic"}, "semantic segmentation"),
        ({"names": "{0: 'person'}", "stride": "32", "task": "detect"}, "not a detector of the kind"),
    ],
)
def test_a_model_of_the_wrong_kind_is_refused(tmp_path, properties, cause):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[1,3,8,8] x) => (float[1,3,8,8] y) {y = Relu(x)}'
    )
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(SkytrailError, match=cause):
        load_detector(tmp_path / "model.onnx")


def test_flight_refuses_the_cpu_once_an_engine_was_built_even_if_tensorrt_is_gone(monkeypatch):
    monkeypatch.setattr("skytrail.detect.load.EngineStore.was_built", True)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(SkytrailError, match="TensorRT does not load"):
        load_detector(MODEL, offline=True)


def test_tensorrt_that_cannot_start_gives_one_line():
    def runtime(_logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    trt = ModuleType("tensorrt")
    trt.ILogger, trt.Runtime = object, runtime
    for part in ("Runtime", "Builder"):
        with pytest.raises(SkytrailError, match=f"{part} does not start"):
            start(trt, part)
