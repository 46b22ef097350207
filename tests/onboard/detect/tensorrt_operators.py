"""What the ONNX parsers of TensorRT 8.6, 10 and 11 all accept, of the operators that Skytrail may use.

From docs/operators.md in onnx-tensorrt: the tables for 8.6, 10.0 and 10.15, and 11.5's opsets and types.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSETS = range(9, 18)

_FLOATS = {"FLOAT", "FLOAT16"}
_NUMBERS = _FLOATS | {"INT32", "INT64"}
"""8.6 narrows INT64 to INT32."""

DATA_TYPES = {
    **dict.fromkeys(("Conv", "MatMul", "MaxPool", "ReduceSum", "Resize", "Sigmoid", "Softmax"), _FLOATS),
    **dict.fromkeys(("Div", "ReduceMean", "Relu", "Sqrt", "Sub"), _FLOATS),
    **dict.fromkeys(
        ("Add", "Concat", "Gather", "Mul", "Reshape", "Slice", "Split", "TopK", "Transpose"), _NUMBERS
    ),
    "Cast": _NUMBERS | {"UINT8"},
    # Half-precision scales need opset 19.
    "QuantizeLinear": {"FLOAT"},
    "DequantizeLinear": {"INT8"},
}
"""Of each one's first input."""

_CONSTANT_INPUTS = {
    "ReduceSum": 1,
    "Resize": 1,
    "Slice": 3,
    "TopK": 1,
    "QuantizeLinear": 1,
    "DequantizeLinear": 1,
}
"""From this input on."""


def types_in(model):
    graph = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    kinds = {
        each.name: each.type.tensor_type.elem_type
        for each in [*graph.input, *graph.value_info, *graph.output]
    }
    kinds |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return {name: TensorProto.DataType.Name(kind) for name, kind in kinds.items()}


def assert_every_version_parses(graph):
    model = onnx.load_from_string(graph)
    onnx.checker.check_model(model, full_check=True)
    assert all(entry.version in OPSETS for entry in model.opset_import if not entry.domain)
    kinds = types_in(model)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    assert [name for name, kind in kinds.items() if kind == "UINT8"] == ["image"]
    assert all(float(np.abs(values).max(initial=0)) < 2**31 for values in constants.values())
    for node in model.graph.node:
        assert not node.domain
        assert kinds[node.input[0]] in DATA_TYPES[node.op_type], node.name
        fixed = node.input[_CONSTANT_INPUTS.get(node.op_type, len(node.input)) :]
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        assert _meets_restrictions(node, attributes, [constants[name] for name in fixed if name]), node.name


def _meets_restrictions(node, attributes, constants):
    match node.op_type:
        case "MaxPool":
            is_dense = set(attributes.get("dilations", [1])) == {1}
            return is_dense and len(attributes["kernel_shape"]) == 2 and len(node.output) == 1
        case "Resize":
            return (attributes["mode"], attributes["coordinate_transformation_mode"]) == (
                b"nearest",
                b"asymmetric",
            )
        case "TopK":
            return attributes.get("sorted", 1) == 1 and constants[0].item() < 3840
        case "QuantizeLinear" | "DequantizeLinear":
            scale, zero = constants
            by_output_channel = scale.size == 1 or attributes["axis"] == 0
            return by_output_channel and (scale > 0).all() and zero.dtype == np.int8 and not zero.any()
    return True
