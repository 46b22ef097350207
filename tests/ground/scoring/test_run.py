import csv
import json
import re

import cv2
import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail_ground.scoring.layouts import find_sequences
from skytrail_ground.scoring.run import plan
from skytrail_hil.detector import MODEL

RANGES = {"ski1_1": (1, 4), "ski1_2": (7, 12)}


def left_px(number):
    return 40 + 3 * number


def write_images(folder, count):
    """A patterned block that moves right over a backdrop whose top left corner gives the frame's number."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    backdrop = cv2.resize(random.integers(180, 230, (24, 32, 3), np.uint8), (320, 240))
    block = cv2.resize(random.integers(0, 150, (10, 5, 3), np.uint8), (30, 60))
    for number in range(1, count + 1):
        image = backdrop.copy()
        image[:16, :16] = 20 * number
        image[90:150, left_px(number) : left_px(number) + 30] = block
        cv2.imwrite(str(folder / f"{number:06}.jpg"), image)


def truth_from_1(first, last):
    return "".join(f"{left_px(number) + 1},91,30,60\n" for number in range(first, last + 1))


@pytest.fixture
def root(tree):
    entries = [
        f"struct('name','{name}','path','d:\\ski1\\','startFrame',{first},'endFrame',{last},'nz',6)"
        for name, (first, last) in RANGES.items()
    ]
    root = tree({"uav/configSeqs.m": ",...\n".join(entries), "uav/anno/UAV123_10fps/att/ski1_1.txt": "0,1"})
    tree({f"uav/anno/UAV123_10fps/{name}.txt": truth_from_1(*span) for name, span in RANGES.items()})
    write_images(root / "uav/data_seq/UAV123_10fps/ski1", 12)
    return root


def test_a_part_gets_its_own_frames_and_its_first_box_from_0(root):
    job = plan(find_sequences(root / "uav")[1], None)
    with job.open() as source:
        frames = [(frame.number, frame.time_s, round(frame.image[4, 4, 0] / 20)) for frame in source]
    assert job.pick == Box(left_px(7), 90, 30, 60)
    assert frames == [(at + 1, pytest.approx(at / 10), at + 7) for at in range(6)]


def test_an_img_folder_must_be_as_long_as_its_truth(tree):
    root = tree({"Ski/groundtruth_rect.txt": truth_from_1(1, 3)})
    write_images(root / "Ski/img", 3)
    (sequence,) = find_sequences(root)
    with plan(sequence, 25).open() as source:
        assert [frame.time_s for frame in source] == [0, 0.04, 0.08]
    tree({"Ski/groundtruth_rect.txt": truth_from_1(1, 2)})
    with pytest.raises(SkytrailError, match="has 3 images, but its truth has 2 frames"):
        plan(sequence, 25)


def test_a_video_beside_its_truth_is_found(shared):
    (sequence,) = find_sequences(shared / "data/single", only=["uav123_person9"])
    job = plan(sequence, None)
    with job.open() as source:
        assert (job.pick, source.frame_count) == (Box(798, 637, 62, 82), 221)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/groundtruth.txt": "nan,nan,nan,nan\n1,1,4,4\n"}, "no box in its first frame"),
        ({"a.txt": "1,1,4,4\n", "b.mp4": ""}, "needs one video or img folder beside it, and has 0"),
        ({"a/groundtruth.txt": "1,1,4,4\n", "a/1.mp4": "", "a/2.MOV": ""}, "and has 2"),
        ({"anno/UAV123/a.txt": "1,1,4,4\n"}, "has no images for a"),
        ({"anno/UAV123/a.txt": "1,1,4,4\n", "data_seq/UAV123/a/000001.jpg": ""}, "has 30 frames a second"),
    ],
)
def test_a_sequence_that_cannot_be_run_is_refused_before_any_is_tracked(tree, files, message):
    (sequence,) = find_sequences(tree(files))
    with pytest.raises(SkytrailError, match=message):
        plan(sequence, 10)


def test_the_benchmark_runs_and_never_mixes_two_runs(root, run_skytrail):
    def run(*options, model=MODEL):
        return run_skytrail("score", "run", "uav", "--out", "out", "--model", model, *options, cwd=root)

    result = run()
    assert (result.returncode, result.stderr) == (0, "")
    rows = list(csv.DictReader((root / "out/ski1_2/target.csv").read_text().splitlines()))
    assert [float(row["x"]) for row in rows] == pytest.approx([left_px(at) for at in range(7, 13)], abs=4)
    mean = json.loads((root / "out/scores.json").read_text())["trackers"][0]["mean"]
    assert (mean["frames"], mean["precision"], mean["accuracy"]) == (10, 1, 1)
    assert mean["timing"]["step_mean_ms"] > 0
    assert result.stdout.endswith(run_skytrail("score", "single", "uav", "out", cwd=root).stdout)

    assert "already exists" in run().stderr
    assert run("--overwrite", model="missing.onnx").returncode == 1
    assert (root / "out/ski1_2/target.csv").exists()

    (root / "uav/data_seq/UAV123_10fps/ski1/000003.jpg").write_text("not a picture")
    broken = run("--overwrite")
    assert broken.returncode == 1
    assert re.fullmatch(r"skytrail: .*000003\.jpg.*stopped after frame 2.*\n", broken.stderr)
    assert not (root / "out/ski1_2/target.csv").exists()
    assert not (root / "out/scores.json").exists()
