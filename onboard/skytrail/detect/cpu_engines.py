"""The engines that need no GPU: OpenVINO and ONNX Runtime."""

import os
from typing import Any

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.detect.runtimes import import_onnxruntime, import_openvino
from skytrail.errors import SkytrailError

_MOST_PIXELS_FOR_ONE_THREAD = 256 * 256
"""A second thread gains little on a small input, and takes a core from the video decoder."""


_CAUSE_WORDS = 25


def _threads(size: tuple[int, int], copies: int) -> int:
    """For each of the copies that run at once. 0 leaves the number to the runtime."""
    if size[0] * size[1] <= _MOST_PIXELS_FOR_ONE_THREAD:
        return 1
    return 0 if copies == 1 else max((os.cpu_count() or 1) // copies, 1)


class OpenVinoEngine:
    """Computes in bfloat16 on processors that have it, except for the decoding of boxes."""

    def __init__(self, graph: bytes, input_size: tuple[int, int], copies: int = 1) -> None:
        self.input_size = input_size
        core = import_openvino().Core()
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": _threads(input_size, copies),
            "ENABLE_CPU_PINNING": False,
        }
        try:
            self._request = core.compile_model(core.read_model(graph), "CPU", settings).create_infer_request()
        except RuntimeError as error:
            raise _refused("OpenVINO", error) from error
        self._input = self._request.get_input_tensor().data[0]
        self._output: Floats = self._request.get_output_tensor().data

    def run(self, image: Image) -> Floats:
        self._input[...] = image
        self._request.infer(share_outputs=True)
        return self._output


class OnnxRuntimeEngine:
    def __init__(self, graph: bytes, input_size: tuple[int, int], copies: int = 1) -> None:
        self.input_size = input_size
        ort, self._session = import_onnxruntime(), onnx_session(graph, _threads(input_size, copies))
        [taken], [given] = self._session.get_inputs(), self._session.get_outputs()
        self._input = np.zeros(taken.shape, np.uint8)
        self._output = np.zeros(given.shape, np.float32)
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(taken.name, ort.OrtValue.ortvalue_from_numpy(self._input))
        self._binding.bind_ortvalue_output(given.name, ort.OrtValue.ortvalue_from_numpy(self._output))

    def run(self, image: Image) -> Floats:
        self._input[0] = image
        self._session.run_with_iobinding(self._binding)
        return self._output


def onnx_session(graph: bytes | str, threads: int) -> Any:
    """From a model, or from its path, beside which its weights may lie."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # INT8 weights are then expanded once, not for every image.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    options.log_severity_level = 4
    errors = ort.capi.onnxruntime_pybind11_state
    try:
        return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except (
        errors.Fail,
        errors.InvalidArgument,
        errors.InvalidGraph,
        errors.InvalidProtobuf,
        errors.NotImplemented,
    ) as error:
        raise _refused("ONNX Runtime", error) from error


def _refused(runtime: str, error: Exception) -> SkytrailError:
    """The runtimes' messages run to many lines, and end with the cause."""
    return SkytrailError(f"{runtime} cannot load the model: {' '.join(str(error).split()[-_CAUSE_WORDS:])}")
