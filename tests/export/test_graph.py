"""The one graph against PyTorch, whether made by `skytrail export` or wrapped round a plain file."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from skytrail.detect.gates import load_gate_detector
from skytrail.detect.half import to_half
from skytrail.detect.load import cpu_engine, installed_engines, load_detector, read_graph
from skytrail.detect.metadata import DEFAULT_SIZE
from skytrail.errors import SkytrailError
from skytrail_export.check import check_candidates, probe_image
from skytrail_export.export import export_graph
from skytrail_export.weights import import_ultralytics, open_weights
from tests.export.networks import ATHLETES, save_network
from tests.onboard.detect.engine_contract import as_box, person_window
from tests.onboard.detect.tensorrt_operators import assert_every_version_parses

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    return {family: save_network(family, folder / f"{family}.pt") for family in ["yolo11n", "yolo26n"]}


def plain_export(weights, folder, **options):
    return import_ultralytics().YOLO(shutil.copy(weights, folder)).export(format="onnx", **options)


@pytest.mark.parametrize(("family", "size", "rows"), [("yolo11n", (32, 64), 40), ("yolo26n", (160, 96), 64)])
def test_export_gives_the_one_graph(networks, family, size, rows):
    exported = export_graph(networks[family], size)
    assert exported.athletes == ["Skier", "snowboarder"]
    assert exported.error_px < 0.01
    assert_every_version_parses(exported.graph)
    assert_every_version_parses(to_half(exported.graph))
    for name in installed_engines():
        candidates = cpu_engine(exported.graph, size, name).run(probe_image(size))
        assert candidates.shape == (rows, 6)
        assert set(candidates[:, 5]) == set(ATHLETES)


def test_gates_are_read_from_the_same_file(networks, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(export_graph(networks["yolo11n"], (64, 64)).graph)
    image = probe_image((64, 64))
    with open_weights(networks["yolo11n"]) as weights:
        cells = weights.predict(image, nms_free=False)[: 8 * 8 + 4 * 4]
    candidates = load_gate_detector(path).engine.run(image)
    assert set(candidates[:, 5]) == {0}
    assert candidates[:, 4] == pytest.approx(np.sort(cells[:, 4])[::-1][:64], abs=0.06)  # In bfloat16.


def test_a_model_without_gates_has_no_gate_detector(model_onnx):
    assert load_gate_detector(model_onnx) is None


@pytest.mark.parametrize(
    ("family", "options", "size"),
    [
        ("yolo11n", {"imgsz": (64, 96), "opset": 12, "simplify": False}, (96, 64)),
        ("yolo26n", {"imgsz": 64, "nms": False, "dynamic": True}, DEFAULT_SIZE),
    ],
)
def test_plain_files_match_pytorch(networks, tmp_path, family, options, size):
    path = plain_export(networks[family], tmp_path, **options)
    image = probe_image(size)
    with open_weights(networks[family]) as weights:
        cells = weights.predict(image, nms_free=family == "yolo26n")
    candidates = load_detector(path, engine="onnxruntime", offline=True).engine.run(image)
    assert check_candidates(candidates, cells, ATHLETES) < 0.01
    fastest = load_detector(path).engine.run(image)
    assert fastest[:, 4] == pytest.approx(candidates[:, 4], rel=0.1)


@pytest.mark.parametrize(
    ("weights", "options"), [("yolov8n.pt", {"nms": True, "half": True}), ("yolov8n-pose.pt", {})]
)
def test_plain_files_find_the_person_that_ultralytics_finds(shared, tmp_path, weights, options):
    weights = shared / "data/models" / weights
    detector = load_detector(plain_export(weights, tmp_path, imgsz=(160, 192), **options))
    image, _ = person_window(shared, (192, 160))
    [result] = import_ultralytics().YOLO(weights).predict(image, imgsz=(160, 192), classes=[0], conf=0.1)
    boxes, scores = detector.detect(image)
    assert as_box(boxes[0]).iou(as_box(result.boxes.xyxy[0].tolist())) > 0.9
    assert scores[0] == pytest.approx(result.boxes.conf[0].item(), abs=0.03)


def test_an_unsimplified_plain_file_survives_half_precision(networks, tmp_path):
    path = plain_export(networks["yolo11n"], tmp_path, imgsz=64, dynamic=True, simplify=False)
    graph, _ = read_graph(Path(path))
    image = probe_image(DEFAULT_SIZE)
    half, single = (
        cpu_engine(each, DEFAULT_SIZE, "onnxruntime").run(image) for each in (to_half(graph), graph)
    )
    assert half[:, 4] == pytest.approx(single[:, 4], abs=0.05)


def test_a_fixed_batch_is_refused(networks, tmp_path):
    with pytest.raises(SkytrailError, match="batch=1"):
        load_detector(plain_export(networks["yolo11n"], tmp_path, imgsz=32, batch=2, simplify=False))


def test_the_check_catches_faulty_graphs(shared, model_onnx):
    image = probe_image(DEFAULT_SIZE)
    with open_weights(shared / "data/models/yolov8n.pt") as weights:
        cells = weights.predict(image, nms_free=False)[: 16 * 16 + 8 * 8]
    engine = cpu_engine(model_onnx.read_bytes(), DEFAULT_SIZE, "onnxruntime")
    with pytest.raises(SkytrailError, match="scores differ"):
        check_candidates(engine.run(image[..., ::-1]), cells, [0])
    with pytest.raises(SkytrailError, match="scores differ"):
        check_candidates(engine.run(image)[1:], cells, [0])
    with pytest.raises(SkytrailError, match=r"boxes are 0\.50 px from"):
        check_candidates(engine.run(image) + np.float32([0.5, 0, 0, 0, 0, 0]), cells, [0])
