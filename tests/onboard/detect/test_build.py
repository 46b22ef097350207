"""Building, caching and verifying engines of the real YOLOv8n."""

import gc
import os
import platform
import shutil
import signal
import socket
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from typer.testing import CliRunner

from skytrail.cache import cache_path
from skytrail.cli import app
from skytrail.config import Config, with_options
from skytrail.detect import samples
from skytrail.detect.build import build_engine
from skytrail.detect.cpu_engines import OnnxRuntimeEngine
from skytrail.detect.load import engines_for, load_detector
from skytrail.detect.metadata import Precision
from skytrail.detect.photo import PHOTO_KEY
from skytrail.detect.tensorrt_engine import TensorRTEngine
from skytrail.detect.verify import verify_chosen
from skytrail.errors import SkytrailError
from skytrail.preflight.sight import judge_model
from tests.onboard.detect import cuda_double, tensorrt_double
from tests.onboard.detect.tensorrt_operators import types_in
from tests.onboard.detect.tensorrt_rig import DOUBLES, TENSORRT, set_up


@pytest.fixture
def model(request, model_onnx, tmp_path, monkeypatch):
    """On a computer with TensorRT and an empty cache. Fewer windows than usual keep the tests quick."""
    set_up(getattr(request, "param", "doubles"), monkeypatch)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(samples, "_WINDOWS_A_PHOTO", 20)
    monkeypatch.setattr(samples, "_FRAMES", 18)
    yield shutil.copyfile(model_onnx, tmp_path / "my model.onnx")
    gc.collect()  # Engines that a traceback holds must close while their GPU is there.


@pytest.fixture
def video(shared):
    return shared / "data/single/uav123_person9/video.mp4"


def refusal(work, *arguments, **options):
    with pytest.raises(SkytrailError) as error:
        work(*arguments, **options)
    assert "\n" not in str(error.value)
    return str(error.value)


def for_flight(model):
    return load_detector(model, offline=True)


def cached_files():
    return sorted(path.name for path in cache_path("engines").rglob("*") if path.is_file())


def with_photo(model, text):
    loaded = onnx.load(model)
    onnx.helper.set_model_props(
        loaded, {each.key: each.value for each in loaded.metadata_props} | {PHOTO_KEY: text}
    )
    onnx.save(loaded, model)


def changed(is_meant, change):
    """A fault that applies `change` to the constants that `is_meant` picks."""

    def fault(graph):
        model = onnx.load_from_string(graph)
        for tensor in model.graph.initializer:
            if is_meant(tensor.name, values := numpy_helper.to_array(tensor)):
                tensor.CopyFrom(numpy_helper.from_array(change(values).astype(values.dtype), tensor.name))
        return model.SerializeToString()

    return fault


def is_centres(name, values):
    return values.shape == (16 * 16 + 8 * 8, 4) and values.min() > 0


HALF_A_PIXEL_OFF = changed(is_centres, lambda centres: centres + np.array([0.5, 0, 0.5, 0]))
FAULTS = {
    "half a pixel off": HALF_A_PIXEL_OFF,
    "red for blue": changed(
        lambda _, values: values.shape == (16, 3, 3, 3), lambda weights: weights[:, ::-1]
    ),
    "scores a little low": changed(
        lambda _, values: values.shape == (1,) and values.dtype.kind == "f", lambda bias: bias - 0.1
    ),
    "one layer a tenth weak": changed(
        lambda name, _: name == "model.5.conv.weight", lambda weights: weights * 0.9
    ),
    "not a number": changed(is_centres, lambda centres: centres * np.nan),
}


@pytest.mark.parametrize("model", [DOUBLES, TENSORRT], indirect=True)
def test_one_command_takes_a_model_to_flight(model):
    assert f"run: skytrail build-engine '{model}' (or choose the CPU with --engine" in refusal(
        for_flight, model
    )
    assert cached_files() == []
    first, second = (CliRunner().invoke(app, ["build-engine", str(model)]) for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 0), first.exception
    assert "Against the ONNX: 100.0% of" in first.output
    assert ("Built " in first.output, "Kept " in second.output) == (True, True)
    assert isinstance(for_flight(model).engine, TensorRTEngine)
    assert isinstance(load_detector(model, engine="onnxruntime", offline=True).engine, OnnxRuntimeEngine)
    agreed, _ = judge_model(with_options(Config(), {"model.path": model}), None)
    assert (agreed.status.value, "FP16 engine for TensorRT" in agreed.text) == ("ok", True)


@pytest.mark.parametrize("model", [DOUBLES, TENSORRT], indirect=True)
def test_int8_is_calibrated_and_tested_on_footage_that_is_then_remembered(model, video):
    assert "give it with --source" in refusal(build_engine, model, Precision.INT8)
    built = build_engine(model, Precision.INT8, [video])
    assert 0.95 < built.agreement.iou < 0.999
    assert f"INT8 engine for TensorRT {sys.modules['tensorrt'].__version__}" in verify_chosen(model)
    assert build_engine(model).agreement.people == built.agreement.people
    assert "FP16 engine" in verify_chosen(model)
    assert build_engine(model, Precision.INT8)[:2] == built[:2]
    assert "INT8 engine" in verify_chosen(model)


@pytest.mark.parametrize("version", tensorrt_double.VERSIONS)
def test_every_version_runs_the_network_in_half_precision_and_decodes_in_single(model, monkeypatch, version):
    tensorrt_double.install(monkeypatch, version=version)
    assert build_engine(model).agreement.iou > 0.995
    [(flags, layers, _)] = tensorrt_double.builds
    nodes = [layer._node for layer in layers]
    kinds = types_in(onnx.load_from_string(build_engine(model).path.read_bytes().partition(b"\0")[2]))
    decoding = [
        node for node in nodes if node.name.startswith("skytrail/") and kinds[node.output[0]] != "INT64"
    ][2:]
    assert {"Softmax", "TopK", "Sigmoid", "Add"} <= {node.op_type for node in decoding}
    assert {kinds[node.output[0]] for node in decoding} == {"FLOAT"}
    convolved = {kinds[node.output[0]] for node in nodes if node.op_type == "Conv"}
    if version.startswith("11"):
        assert (flags, convolved) == (set(), {"FLOAT16"})
    else:
        assert (flags, convolved) == ({"FP16", "OBEY_PRECISION_CONSTRAINTS"}, {"FLOAT"})
        single = tensorrt_double.DataType.FLOAT
        assert [
            layer._node for layer in layers if layer.precision is layer._output_type is single
        ] == decoding


@pytest.mark.parametrize("fault", FAULTS)
def test_a_subtly_wrong_engine_is_refused_and_leaves_nothing(model, monkeypatch, fault):
    monkeypatch.setattr(tensorrt_double, "miscompile", FAULTS[fault])
    assert f"FP16 engine differs from {model} and was not kept" in refusal(build_engine, model)
    assert cached_files() == []
    assert "has no engine" in refusal(for_flight, model)


def test_an_engine_that_goes_wrong_later_fails_the_check_and_cannot_fly(model, monkeypatch):
    build_engine(model)
    with monkeypatch.context() as patch:
        patch.setattr(
            tensorrt_double, "program", lambda graph: tensorrt_double.OnnxProgram(HALF_A_PIXEL_OFF(graph))
        )
        config = with_options(Config(), {"model.path": model})
        assert "differs from" in refusal(list, judge_model(config, None))
    assert "was discarded; run: skytrail build-engine" in refusal(for_flight, model)
    assert build_engine(model).is_new
    assert not tensorrt_double.builds[-1].had_timings


def test_a_failed_build_leaves_the_earlier_engine_flying(model, monkeypatch):
    build_engine(model, Precision.FP32)
    before = cached_files()
    monkeypatch.setattr(tensorrt_double.Builder, "build_serialized_network", lambda *_: None)
    assert "TensorRT 10.3.0 could not build the FP16 engine" in refusal(build_engine, model)
    assert "could not build the FP32" in refusal(build_engine, model, Precision.FP32, rebuild=True)
    assert cached_files() == before
    assert "FP32 engine" in verify_chosen(model)


@pytest.mark.parametrize("change", ["model", "version", "gpu", "one bit"])
def test_a_stale_or_damaged_engine_is_rebuilt_and_never_loaded(model, monkeypatch, change):
    path = build_engine(model).path
    if change == "model":
        model.write_bytes(HALF_A_PIXEL_OFF(model.read_bytes()))
    elif change == "version":
        tensorrt_double.install(monkeypatch, version="10.16.2")
    elif change == "gpu":
        cuda_double.gpu.multiprocessors = 16
    else:
        plan = bytearray(path.read_bytes())
        plan[len(plan) // 2] ^= 1
        path.write_bytes(plan)
    with monkeypatch.context() as patch:
        patch.delattr(sys.modules["tensorrt"], "Runtime")
        assert "run: skytrail build-engine" in refusal(for_flight, model)
    assert build_engine(model).is_new
    assert tensorrt_double.builds[-1].had_timings == (change in ("model", "one bit"))
    assert isinstance(for_flight(model).engine, TensorRTEngine)


def test_damaged_timings_are_ignored_and_a_copy_of_the_model_shares_its_engine(model):
    build_engine(model, Precision.FP32)
    [timings] = cache_path("engines").glob("*.timings")
    timings.write_bytes(b"junk")
    assert build_engine(model).is_new
    assert timings.read_bytes() != b"junk"
    assert not build_engine(shutil.copyfile(model, model.with_name("copy.onnx"))).is_new


def test_without_people_to_test_on_nothing_is_built(model, video, tmp_path):
    with_photo(model, "")
    assert f"run: skytrail build-engine '{model}' --source VIDEO" in refusal(build_engine, model)
    with_photo(model, "anVuaw==")
    assert "damaged test picture" in refusal(build_engine, model)
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/1.png").write_bytes(cv2.imencode(".png", np.zeros((128, 128, 3), np.uint8))[1])
    assert "people in only 0 of the frames" in refusal(build_engine, model, sources=[tmp_path / "empty"])
    assert tensorrt_double.builds == []
    build_engine(model, sources=[video])
    assert "agrees with the ONNX" in verify_chosen(model)
    [windows] = cache_path("engines").rglob("*.npz")
    windows.write_bytes(windows.read_bytes()[:1000])
    assert "is damaged; run: skytrail build-engine" in refusal(verify_chosen, model)


def test_a_model_that_the_parser_refuses(model, monkeypatch):
    def parse(parser, _):
        parser._errors.append("No importer registered\nfor op: Mish")

    monkeypatch.setattr(tensorrt_double.OnnxParser, "parse", parse)
    assert refusal(build_engine, model).endswith("export` (TensorRT: No importer registered for op: Mish)")


def test_on_the_ground_a_model_runs_on_the_cpu_until_its_engine_is_built(model):
    assert not isinstance(load_detector(model).engine, TensorRTEngine)
    assert "has no engine" in refusal(load_detector, model, engine="tensorrt")
    build_engine(model)
    assert isinstance(load_detector(model).engine, TensorRTEngine)
    assert engines_for(model)[0] == "tensorrt"


def test_a_missing_gpu_or_a_jetson_that_hides_tensorrt_never_means_the_cpu(model, monkeypatch):
    cuda_double.gpu.present = False
    for work in (for_flight, build_engine):
        assert refusal(work, model).startswith("no usable NVIDIA GPU")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(platform, "release", lambda: "5.15.148-tegra")
    for work in (for_flight, build_engine):
        assert "--system-site-packages" in refusal(work, model)


def test_a_bare_engine_gets_a_warning_from_the_check(model):
    config = with_options(Config(), {"model.path": build_engine(model).path})
    untested, _ = judge_model(config, None)
    assert (untested.status.value, "no ONNX" in untested.text) == ("warning", True)


def test_fly_neither_builds_nor_takes_the_cpu(model, video, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        autopilot.bind(("127.0.0.1", 0))
        url = f"udpout:127.0.0.1:{autopilot.getsockname()[1]}"
        options = ["--model", model, "--source", video, "--autopilot", url, "--out", tmp_path / "out"]
        result = CliRunner().invoke(app, ["fly", *map(str, options)])
    assert "has no engine for TensorRT 10.3.0 on Orin (sm_87, 8 SMs); run: " in str(result.exception)
    assert (tensorrt_double.builds, (tmp_path / "out").exists()) == ([], False)


def test_ctrl_c_ends_a_build_at_once_and_leaves_nothing(model):
    script = """
import os, signal, sys, pytest
from pathlib import Path
from skytrail.detect.build import build_engine
from tests.onboard.detect import tensorrt_double, tensorrt_rig
tensorrt_rig.set_up("doubles", pytest.MonkeyPatch())
import onnxruntime.quantization
assert "torch" not in sys.modules
tensorrt_double.miscompile = lambda _: os.kill(os.getpid(), signal.SIGINT)
build_engine(Path(sys.argv[1]))
"""
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, "-c", script, model], capture_output=True, env=os.environ | paths
    )
    assert (result.returncode, result.stderr, cached_files()) == (-signal.SIGINT, b"", [])
