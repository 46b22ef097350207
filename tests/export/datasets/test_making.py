"""Pictures from video, and from the simulator."""

import itertools
import json
import shutil
import signal
import zipfile

import cv2
import numpy as np
import pytest

from skytrail.detect.interface import Detections
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail_export.datasets import footage, open_dataset, pictures, simulated
from skytrail_export.datasets.sources import read_sources
from skytrail_hil.world.course import DISCIPLINES
from tests.export.datasets.sets import boxes, put, scene

STANDING = Box(250, 30, 12, 30)


class RedDetector:
    input_size = 128, 128

    def detect(self, image):
        found = cv2.connectedComponentsWithStats(np.uint8((image[..., 2] > 170) & (image[..., 0] < 90)))[2][
            1:, :4
        ]
        return Detections(
            np.hstack([found[:, :2], found[:, :2] + found[:, 2:]]) * 1.0, np.full(len(found), 0.9)
        )


def runner(number):
    return Box(20 + 3 * number, 100, 16, 40)


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "load_detector", lambda model: RedDetector())
    monkeypatch.setattr("skytrail.detect.load.load_detector", lambda model: RedDetector())
    monkeypatch.setattr(footage, "load_gate_detector", lambda model: None)
    (path := tmp_path / "run/run 1.avi").parent.mkdir()
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (320, 180))
    for number in range(1, 22):
        image = 128 + cv2.resize(scene(0), (320, 180)) // 3
        for x, y, w, h in (runner(number), STANDING):
            image[y : y + h, x : x + w] = 0, 0, 255
        writer.write(image)
    writer.release()
    return path


def test_frames_label_everyone_and_come_back_from_both_tools(tmp_path, video, dataset_command):
    out = tmp_path / "out"
    assert "model-labelled" in dataset_command("frames", video, "--out", out).stdout
    samples = open_dataset(out).samples
    assert [sample.image.stem for sample in samples] == ["run-1__000001", "run-1__000011", "run-1__000021"]
    for sample, number in zip(samples, (1, 11, 21), strict=True):
        left, right = sorted(label.box for label in sample.labels)
        assert min(left.iou(runner(number)), right.iou(STANDING)) > 0.75

    dataset_command("import", out, "--out", tmp_path / "again")
    assert "labels: model-labelled" in (tmp_path / "again/data.yaml").read_text()

    assert "annotations/instances_default.json" in zipfile.ZipFile(out / "cvat.zip").namelist()
    tasks = json.loads((out / "label-studio.json").read_text())
    submitted = put(
        out / "export.json", json.dumps([task | {"annotations": task["predictions"]} for task in tasks])
    )
    for export in (out / "cvat.zip", submitted):
        back = read_sources([export], scratch=tmp_path, images=out).dataset.samples
        assert {sample.video for sample in back} == {"run-1"}
        assert np.allclose(
            *([[row[1:] for row in boxes(each)] for each in both] for both in (back, samples)), atol=0.02
        )


def test_a_broken_video_loses_no_other(tmp_path, video, dataset_command):
    put(video.with_name("broken.mp4"), "no video")
    with pytest.raises(SkytrailError, match=r"broken\.mp4 is not a video"):
        dataset_command("frames", video.parent, "--out", tmp_path / "out", "--every", 2)
    assert len(open_dataset(tmp_path / "out").samples) == 2


def test_unlabelled_people_beside_one_athlete_are_painted_out(tmp_path, video, dataset_command):
    put(video.with_name("groundtruth.txt"), "".join("{},{},{},{}\n".format(*runner(n)) for n in range(1, 22)))
    dataset_command("import", video.parent, "--out", tmp_path / "out")
    sample = open_dataset(tmp_path / "out").samples[1]
    image = pictures.load(sample.image)
    assert boxes(sample) == [("athlete", *runner(11))]
    assert (image[45, 256].tolist(), image[120, 60].tolist()) == (
        pytest.approx([114] * 3, abs=8),
        pytest.approx([0, 0, 255], abs=12),
    )


def test_each_split_has_worlds_of_its_own_in_every_discipline():
    visits = list(simulated._visits(5000, 250, 0))
    assert sum(visit.pictures for visit in visits) == 5000
    assert len({visit.name for visit in visits}) == len(visits)
    assert {(visit.split, visit.discipline) for visit in visits} == {
        (split, discipline) for split in ("train", "val", "test") for discipline in DISCIPLINES
    }


def test_simulated_windows_have_their_people_inside_the_boxes(tmp_path, dataset_command):
    dataset_command("simulate", "--out", tmp_path, "--count", 130, "--workers", 1)
    dataset = open_dataset(tmp_path)
    assert (dataset.names, dataset.are_windows, len(dataset.part("train"))) == (
        ("athlete", "gate"),
        True,
        104,
    )
    assert 5 < sum(not sample.labels for sample in dataset.samples) < 50
    assert sum(label.name == "gate" for sample in dataset.samples for label in sample.labels) > 10
    tight = []
    for sample in dataset.samples:
        is_dark = pictures.load(sample.image).min(axis=2) < 110
        for x, y, w, h in (np.round(box).astype(int) for name, box in sample.labels if name == "athlete"):
            rows, columns = (is_dark[y : y + h, x : x + w].any(axis=axis).mean() for axis in (1, 0))
            tight.append(min(rows, columns))
    assert np.percentile(tight, 25) > 0.85


def test_a_seed_gives_the_same_frames(tmp_path):
    first, second = (open_dataset(simulated.simulate(tmp_path / name, 10, size=None)) for name in "ab")
    assert first.samples[0].size == (1280, 720)
    assert [each.image.read_bytes() for each in first.samples] == [
        each.image.read_bytes() for each in second.samples
    ]


def test_ctrl_c_keeps_the_frames_so_far_but_not_in_place_of_a_whole_run(tmp_path, video):
    def harvest(out, stop_at):
        count = itertools.count(1)
        return footage.harvest(
            [video],
            out,
            every_s=1,
            pick=None,
            model=None,
            overwrite=True,
            advance=lambda _: next(count) == stop_at and signal.raise_signal(signal.SIGINT),
        )

    assert harvest(tmp_path / "out", 13).failures == [f"stopped at 1 s of {video}"]
    assert len(open_dataset(tmp_path / "out").samples) == 2
    with pytest.raises(SkytrailError, match="as it was"):
        harvest(tmp_path / "out", 2)
    assert len(json.loads((tmp_path / "out/label-studio.json").read_text())) == 2


def test_what_is_being_read_is_not_replaced(tmp_path, video, dataset_command):
    dataset_command("frames", video, "--out", out := tmp_path / "out")
    copy = shutil.copytree(out / "images", tmp_path / "copy")
    for arguments in (["import", out / "cvat.zip", "--images", copy], ["frames", out / "images/train"]):
        with pytest.raises(SkytrailError, match="being read"):
            dataset_command(*arguments, "--out", out, "--overwrite")
