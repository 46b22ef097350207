import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from skytrail import SkytrailError
from skytrail.geometry.box import Box
from skytrail_ground.association.networks import Embedder, NumberReader

PICTURE, BOX = np.zeros((50, 50, 3), np.uint8), Box(5, 5, 20, 40)
SEVENTEEN = np.eye(11)[None, [1, 7]]


def model(path, *answers, size=(8, 8), **saving):
    """It needs a picture of 8 x 8, and then gives `answers` whatever that shows."""
    constants = {"flat": np.array([3 * 8 * 8]), **{f"c{at}": np.float32(a) for at, a in enumerate(answers)}}
    nodes = [
        helper.make_node("Reshape", ["picture", "flat"], ["pixels"]),
        helper.make_node("ReduceMax", ["pixels"], ["most"], keepdims=0),
        helper.make_node("Sub", ["most", "most"], ["zero"]),
        *(helper.make_node("Add", ["zero", f"c{at}"], [f"a{at}"]) for at in range(len(answers))),
    ]
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("picture", TensorProto.FLOAT, ["batch", 3, *size])],
        [helper.make_tensor_value_info(f"a{at}", TensorProto.FLOAT, None) for at in range(len(answers))],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path, **saving
    )
    return path


@pytest.mark.parametrize(
    "answer",
    [9 * SEVENTEEN, 0.89 * SEVENTEEN + 0.01, 9 * SEVENTEEN[0] - 9, np.eye(101)[17, None, :, None, None]],
)
def test_logits_and_probabilities_read_alike(tmp_path, answer):
    reader = NumberReader(model(tmp_path / "é.onnx", answer))
    assert reader(PICTURE, BOX)[1] > 0.8
    assert list(reader.codes) == ["17"]


def test_weights_may_lie_beside_the_model(tmp_path):
    path = model(tmp_path / "m.onnx", np.ones((1, 400)), save_as_external_data=True, location="m.onnx.data")
    assert Embedder(path)(PICTURE, BOX)[0] == pytest.approx(np.full(400, 0.05))


def test_a_model_with_an_output_for_each_digit_is_not_read_by_its_first(tmp_path):
    with pytest.raises(SkytrailError, match="one output"):
        NumberReader(model(tmp_path / "m.onnx", SEVENTEEN[:, 0], SEVENTEEN[:, 1]))


def test_a_model_that_hides_the_size_it_needs_is_refused(tmp_path):
    with pytest.raises(SkytrailError, match="export it at a fixed size"):
        Embedder(model(tmp_path / "m.onnx", np.ones((1, 64)), size=("height", "width")))
