import json
import shutil
from contextlib import closing

import cv2
import numpy as np
import onnx
import pytest
import torch

from skytrail.detect.detector import EngineDetector
from skytrail.detect.graph import wrap
from skytrail.detect.half import to_half
from skytrail.detect.load import cpu_engine, installed_engines, load_detector
from skytrail.detect.plain import read_plain
from skytrail.errors import SkytrailError
from skytrail.record.video_file import VideoFile
from skytrail.team.scene_labels import read_scene_labels, write_scene_labels
from skytrail.team.scenes import scenes_of
from skytrail.team.video import fitted
from skytrail_export.check import probe_image
from skytrail_export.datasets.scenes import SceneSet
from skytrail_export.export import export_graph
from skytrail_export.scene_head import add_scene_head, expose_features, maps_of
from skytrail_export.training.options import Recipe
from skytrail_export.training.scene_fit import SceneHead
from skytrail_export.training.scenes import train_scenes
from skytrail_export.weights import open_weights
from tests.export.networks import save_network

SIZE = 160, 96
COLOURS = {"diving": (40, 40, 220), "finish": (220, 60, 40)}
COURSE = ["diving"] * 4 + ["finish"] * 4


def picture(scene, rng):
    image = rng.integers(90, 130, (32, 960, 3), np.uint8)
    for x in rng.integers(0, 960, 12).tolist():
        cv2.circle(image, (x, 16), 12, COLOURS[scene], -1)
    return image


def record(path, seed, table="scenes.csv"):
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    with closing(VideoFile(path, 2)) as video:
        for number, scene in enumerate(COURSE):
            video.add(picture(scene, rng), number / 2)
    write_scene_labels(path.with_name(table), COURSE)
    return path


@pytest.fixture(scope="module")
def detector_pt(tmp_path_factory):
    return save_network("yolov8n", tmp_path_factory.mktemp("start") / "start.pt")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, detector_pt):
    folder = tmp_path_factory.mktemp("séries du matin")
    record(folder / "heats/1/video.mp4", 1)
    record(folder / "heats/final.mp4", 2, "final.scenes.csv")
    train_scenes(Recipe(folder / "heats", 1, detector_pt), folder / "out", None, overwrite=False)
    return folder / "out"


@pytest.mark.parametrize("family", ["yolov8n", "yolo11n", "yolo26n"])
def test_the_graph_gives_the_heads_own_answer_and_the_same_boxes(family, tmp_path):
    with open_weights(path := save_network(family, tmp_path / "weights.pt")) as weights:
        exported = weights.plain_onnx(SIZE)
    plains = [read_plain(exported, path) for _ in range(3)]
    bare, exposed, headed = map(wrap, plains)
    assert [each.channels for each in maps_of(plains[0])] == [64, 128, 256]
    head = SceneHead(448, 3).eval()
    head.cell.weight.data *= 1000
    expose_features(exposed, plains[1])
    add_scene_head(headed, plains[2], {name: tensor.numpy() for name, tensor in head.state_dict().items()})
    boxes, features, both = (
        cpu_engine(model.SerializeToString(), SIZE, "onnxruntime").run(probe_image(SIZE))
        for model in (bare, exposed, headed)
    )
    assert both[:-3] == pytest.approx(boxes, abs=1e-3)
    assert both[-3:, 0] == pytest.approx(head(torch.tensor(features[None])).softmax(1)[0].tolist(), abs=1e-4)
    assert not both[-3:, 1:].any()
    onnx.checker.check_model(onnx.load_from_string(to_half(headed.SerializeToString())), full_check=True)


def test_training_reports_on_recordings_that_were_held_out(trained):
    summary = json.loads((trained / "summary.json").read_text())
    assert (summary["scenes"], summary["recordings"], summary["folds"]) == (["diving", "finish"], 2, 2)
    assert summary["confusion"] == [[3, 0], [0, 3]]


@pytest.mark.parametrize("engine", installed_engines())
def test_the_model_tells_the_scenes_of_new_pictures(trained, engine):
    detector, rng = load_detector(trained / "model.onnx", engine=engine), np.random.default_rng(9)
    scenes, told = scenes_of(detector, trained / "model.onnx"), []
    for second, scene in enumerate(COURSE):
        detector.detect(fitted(picture(scene, rng), detector.input_size)[0])
        told.append(scenes.update(second))
    assert told == COURSE


def test_export_carries_the_head_at_another_size_and_adds_none_unasked(trained, detector_pt, tmp_path):
    for weights, names in ((trained / "weights.pt", ["diving", "finish"]), (detector_pt, None)):
        (path := tmp_path / "model.onnx").write_bytes(graph := export_graph(weights, SIZE).graph)
        scenes = scenes_of(EngineDetector(cpu_engine(graph, SIZE)), path)
        assert (scenes and scenes.names) == names


def test_track_all_writes_the_scenes(trained, run_skytrail, tmp_path):
    video = record(tmp_path / "new.mp4", 3)
    result = run_skytrail(
        "track-all",
        video,
        "--sport",
        "swimming",
        "--scenes",
        "model",
        "--model",
        trained / "model.onnx",
        "--out",
        tmp_path / "out",
    )
    assert result.returncode == 0, result.stderr
    assert read_scene_labels(tmp_path / "out/scenes.csv").at(range(1, 9), 0).tolist() == COURSE


def test_pictures_are_labelled_by_their_folder_and_grouped_by_their_video(tmp_path):
    rng = np.random.default_rng(0)
    for folder, scene in (("Warm up", "diving"), ("finish", "finish")):
        (tmp_path / folder).mkdir()
        for name in ("a__1", "a__2", "b__1"):
            cv2.imwrite(str(tmp_path / folder / f"{name}.png"), picture(scene, rng))
    shots = list(SceneSet(tmp_path, 2).shots())
    first, second = sorted({shot.recording for shot in shots})
    assert sorted((shot.recording, shot.scene) for shot in shots) == [
        *[(first, "finish")] * 2,
        *[(first, "warm-up")] * 2,
        (second, "finish"),
        (second, "warm-up"),
    ]


def test_labels_that_fit_no_footage_are_refused(tmp_path):
    with pytest.raises(SkytrailError, match="holds neither"):
        SceneSet(tmp_path, 2)
    video, table = record(tmp_path / "a.mp4", 0), tmp_path / "scenes.csv"
    table.write_text("scene,start_s\nstart,0\nend,1:00\n")
    with pytest.raises(SkytrailError, match="a scene after the end of"):
        SceneSet(tmp_path, 2)
    table.write_text("scene,start_s\nstart,0\n")
    with pytest.raises(SkytrailError, match="has 1"):
        SceneSet(tmp_path, 2)
    shutil.copy(video, tmp_path / "b.mp4")
    with pytest.raises(SkytrailError, match="needs one video"):
        SceneSet(tmp_path, 2)


def test_results_and_the_detector_are_never_replaced_unasked(trained, run_skytrail):
    with pytest.raises(SkytrailError, match="already exists"):
        train_scenes(Recipe(trained, 1, trained / "other.pt"), trained, None, overwrite=False)
    with pytest.raises(SkytrailError, match="would be replaced"):
        train_scenes(Recipe(trained, 1, trained / "weights.pt"), trained, None, overwrite=True)
    result = run_skytrail("train", trained, "--scenes", "--scratch", "tiny", "--out", trained)
    assert result.returncode == 1
    assert "takes only" in result.stderr
