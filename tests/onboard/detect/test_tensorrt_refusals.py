"""Whatever is wrong with an engine or its machine comes out as one line, and nothing stays allocated."""

import gc
import sys

import pytest
from onnx import helper

from skytrail.detect.tensorrt_engine import TensorRTEngine
from skytrail.errors import SkytrailError
from tests.onboard.detect import cuda_double, tensorrt_double
from tests.onboard.detect.tensorrt_rig import (
    DOUBLES,
    TENSORRT,
    build_engine,
    echo_model,
    noise,
    onnx_model,
    set_up,
)


@pytest.fixture
def path(request, monkeypatch, tmp_path, capfd):
    gpu = set_up(getattr(request, "param", "doubles"), monkeypatch)
    yield build_engine(echo_model(), tmp_path / "model.engine")
    assert capfd.readouterr().err == ""
    if gpu is not None:
        gc.collect()
        assert (gpu.misuses, gpu.in_use) == ([], 0)


def refusal(path):
    with pytest.raises(SkytrailError) as caught:
        TensorRTEngine(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("path", [DOUBLES, TENSORRT], indirect=True)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda plan: b"", "is empty"),
        (lambda plan: plan[: len(plan) // 2], "is damaged, or was not built by TensorRT"),
        (lambda plan: noise(0).tobytes(), "is damaged, or was not built by TensorRT"),
        (lambda plan: echo_model(), "run `skytrail build-engine --rebuild` on the .onnx model"),
        (lambda plan: b'\x40\0\0\0{"names": {"0"', "damaged Ultralytics header"),
        (lambda plan: b'\x08\0\0\0{"a": 1}', "holds no engine"),
        (lambda plan: b'\x08\0\0\0{"a": 1}' + plan, "damaged Ultralytics header"),
    ],
)
def test_a_spoilt_file(path, spoil, cause):
    path.write_bytes(spoil(path.read_bytes()))
    assert cause in refusal(path)


def test_another_version_is_refused_with_tensorrt_s_first_reason(path):
    path.write_bytes(path.read_bytes().replace(b"10.3.0", b"8.6.2"))
    assert refusal(path) == (
        f"{path} is damaged, or was not built by TensorRT 10.3.0 for this GPU; run `skytrail build-engine "
        "--rebuild` on the .onnx model, and give that model "
        "(TensorRT: Error Code 1: Serialization (assertion failed))"
    )


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (
            {"a": ("f4", [1, 3, 32, 32])},
            "turns float32 (1, 3, 32, 32) into float32 (1, 3, 32, 32) and names no",
        ),
        ({"a": ("f4", [1, 6]), "b": ("f4", [1, 6])}, "has 2 inputs"),
    ],
)
def test_an_engine_of_another_network(path, inputs, cause):
    model = onnx_model([helper.make_node("Sum", list(inputs), ["sum"])], inputs, {"sum": inputs["a"]})
    assert cause in refusal(build_engine(model, path))


@pytest.mark.parametrize(
    ("method", "reply", "cause"),
    [
        ("ICudaEngine.create_execution_context", None, "could not be set up on the GPU; free some memory"),
        ("ICudaEngine.get_tensor_format", tensorrt_double.TensorFormat.CHW32, "packed format"),
        ("IExecutionContext.get_tensor_shape", [-1, 6], "no fixed size"),
        ("IExecutionContext.set_tensor_address", False, "does not accept the memory for 'image'"),
        ("IExecutionContext.execute_async_v3", False, "does not run"),
    ],
)
def test_a_refusal_by_tensorrt(path, monkeypatch, method, reply, cause):
    monkeypatch.setattr(f"{tensorrt_double.__name__}.{method}", lambda *_: reply)
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("module", "fix"),
    [
        ("tensorrt", "--system-site-packages"),
        ("pycuda.driver", "skytrail[jetson]"),
        ("cuda.bindings.driver", "skytrail[jetson]"),
    ],
)
def test_a_missing_package(path, monkeypatch, module, fix):
    monkeypatch.setitem(sys.modules, module, None)
    assert fix in refusal(path)


def test_a_missing_driver(path, monkeypatch, tmp_path):
    (tmp_path / "driver.py").write_text("raise ImportError('libcuda.so.1: cannot open shared object file')")
    sys.modules["pycuda"].__path__ = [str(tmp_path)]
    monkeypatch.delitem(sys.modules, "pycuda.driver")
    assert refusal(path).startswith(
        "CUDA does not load (libcuda.so.1: cannot open shared object file); check"
    )


def test_nothing_is_deserialised_without_a_gpu(path, monkeypatch):
    cuda_double.gpu.present = False
    monkeypatch.delattr(sys.modules["tensorrt"], "Runtime")
    assert refusal(path).startswith(
        "no usable NVIDIA GPU (cuInit failed: no CUDA-capable device is detected)"
    )


@pytest.mark.parametrize("graph", [True, False])
def test_a_fault_in_flight_is_an_error_and_not_the_last_result(path, graph):
    engine = TensorRTEngine(path, graph=graph)
    cuda_double.gpu.faulted = True
    with pytest.raises(SkytrailError, match=r"the GPU failed \(.*(?i:launch).*\); "):
        engine.run(noise(0))
    engine.close()
