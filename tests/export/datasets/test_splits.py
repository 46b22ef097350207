import shutil
from collections import Counter

import cv2
import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail_export.datasets import folds, open_dataset, pictures, ready_to_train, split
from skytrail_export.datasets.splits import split_problems
from tests.export.datasets.sets import LINE, put, scene, videos, yolo


def splits_by(dataset, key):
    found = {}
    for sample in dataset.samples:
        found.setdefault(key(sample), set()).add(sample.split)
    return found


def test_videos_stay_whole_and_every_picture_is_validated_once(tmp_path):
    dataset = open_dataset(videos(tmp_path, 10))
    parted = split(dataset, 0.2, 0.1)
    assert Counter(sample.split for sample in parted.samples) == {"train": 28, "val": 8, "test": 4}
    assert all(len(each) == 1 for each in splits_by(parted, lambda sample: sample.video).values())
    parts = folds(parted, 3)
    validated = Counter(sample.image for part in parts for sample in part.part("val"))
    assert validated == Counter(sample.image for sample in parted.samples if sample.split != "test")
    assert [len(part.part("val")) for part in parts] == [12] * 3
    assert not any(map(split_problems, parts))


def test_too_few_videos_are_refused(tmp_path):
    with pytest.raises(SkytrailError, match=r"a split would be empty: 5 parts .* there are 3"):
        folds(open_dataset(videos(tmp_path, 3)), 5)


def test_loose_frames_are_grouped_by_their_looks(tmp_path):
    order = np.random.default_rng(0).permutation(40).tolist()
    shots = {f"{'val' if n % 4 == 0 else 'train'}/{order[n]:x}z": scene(n // 8, n % 8) for n in range(40)}
    dataset = open_dataset(yolo(tmp_path, shots))
    assert "near-copy" in str(split_problems(dataset)[0])
    scenes = splits_by(
        ready_to_train(dataset), lambda sample: order.index(int(sample.image.stem[:-1], 16)) // 8
    )
    assert sorted(map(sorted, scenes.values())) == [["train"]] * 4 + [["val"]]


def test_loose_frames_are_grouped_by_their_numbering(tmp_path):
    shots = {f"train/run{run}_{n:04}": scene(10 * run + n) for run in range(4) for n in range(5)}
    runs = splits_by(split(open_dataset(yolo(tmp_path, shots))), lambda sample: sample.image.stem[:4])
    assert all(len(each) == 1 for each in runs.values())


def test_one_fixed_camera_is_cut_into_stretches(tmp_path):
    shots = {
        f"train/shot{n}": cv2.circle(scene(0), (10 + n, 10 + 37 * n % 100), 7, (255,) * 3, -1)
        for n in range(60)
    }
    parted = split(open_dataset(yolo(tmp_path, shots)))
    held_out = {int(sample.image.stem[4:]) for sample in parted.part("val")}
    assert 10 <= len(held_out) <= 14
    assert sum(n + 1 not in held_out for n in held_out) <= 5


def test_a_smaller_copy_and_a_shared_video_leak(tmp_path):
    shots = {"train/a": scene(0), "val/b": cv2.resize(scene(0), (117, 88), interpolation=cv2.INTER_AREA)}
    shots |= {"train/run__1": scene(1), "val/run__2": scene(2), "train/c": scene(3), "val/d": scene(4)}
    dataset = open_dataset(yolo(tmp_path, shots))
    video, copy = map(str, split_problems(dataset))
    assert "run__2.jpg: a leak: in val, it is from the same video" in video
    assert "b.jpg: a leak: in val, it is a copy of" in copy
    assert not split_problems(ready_to_train(dataset))


def test_a_file_copied_between_long_videos_leaks(tmp_path):
    shots = {
        f"{part}/{part}__{n:06}": scene(1000 * len(part) + n) for part in ("train", "val") for n in range(160)
    }
    (leak,) = split_problems(
        open_dataset(yolo(tmp_path, shots | {"val/val__000007": shots["train/train__000033"]}))
    )
    assert "val__000007.jpg: a leak: in val, it is a copy of" in str(leak)


def test_a_sound_split_is_kept(tmp_path):
    dataset = open_dataset(yolo(tmp_path, {"train/a": scene(0), "val/b": scene(1)}))
    assert ready_to_train(dataset) is dataset


def marked(root, count=4):
    """A white box on dim scenes, off centre both ways."""
    shots = {f"train/clip{chr(97 + n)}__1": scene(n) // 4 for n in range(count)}
    for image in shots.values():
        image[12:48, 20:40] = 255
    return yolo(root, {name: (image, "0 0.1875 0.25 0.125 0.3") for name, image in shots.items()})


def white_in(sample):
    return cv2.boundingRect(np.uint8(pictures.load(sample.image).min(axis=2) > 180))


def test_flips_go_to_training_only_and_carry_their_boxes(tmp_path, dataset_command):
    dataset_command("split", marked(tmp_path / "in"), "--out", tmp_path / "out", "--flips")
    dataset = open_dataset(tmp_path / "out")
    assert (len(dataset.part("train")), len(dataset.part("val"))) == (12, 1)
    assert {white_in(sample)[:2] for sample in dataset.part("train")} == {
        (20, 12),
        (120, 12),
        (20, 72),
        (120, 72),
    }
    assert all(
        sample.labels[0].box == pytest.approx(white_in(sample), abs=0.01) for sample in dataset.samples
    )


def test_windows_are_like_those_of_flight(tmp_path, dataset_command):
    dataset_command("split", marked(tmp_path / "in"), "--out", tmp_path / "out", "--windows", 40)
    dataset = open_dataset(tmp_path / "out")
    assert (dataset.are_windows, {sample.size for sample in dataset.samples}) == (True, {(128, 128)})
    labelled = [sample for sample in dataset.samples if sample.labels]
    assert 0.7 < len(labelled) / 160 < 0.97
    assert 0.35 < np.median([max(sample.labels[0].box[2:]) / 128 for sample in labelled]) < 0.55
    overlaps = [sample.labels[0].box.iou(Box(*white_in(sample))) for sample in labelled]
    assert np.median(overlaps) > 0.93
    assert np.percentile(overlaps, 10) > 0.55


def test_folds_share_one_copy_and_validate_without_flips(tmp_path, dataset_command):
    dataset_command("split", videos(tmp_path / "in"), "--out", tmp_path / "out", "--folds", 3, "--flips")
    for number in (1, 2, 3):
        fold = open_dataset(tmp_path / f"out/fold-0{number}.yaml")
        assert (len(fold.part("train")), len(fold.part("val")), split_problems(fold)) == (64, 8, [])


def test_only_an_earlier_dataset_is_replaced_and_only_when_asked(tmp_path, dataset_command):
    source, out = videos(tmp_path / "in"), tmp_path / "out"
    dataset_command("import", source, "--out", out)
    corrections = put(out / "corrected.json", "{}")
    with pytest.raises(SkytrailError, match="--overwrite"):
        dataset_command("import", source, "--out", out)
    with pytest.raises(SkytrailError, match="never replaced"):
        dataset_command("import", out, "--out", source, "--overwrite")
    with pytest.raises(SkytrailError, match="being read"):
        dataset_command("split", out, "--out", out, "--overwrite")
    put(source / "labels/train/clipa__000000.txt", "7 .5 .5 .1 .1")
    with pytest.raises(SkytrailError, match="no class 7"):
        dataset_command("import", source, "--out", out, "--overwrite")
    assert len(open_dataset(out).samples) == 24
    dataset_command("import", source, "--out", out, "--overwrite", "--skip-bad")
    assert (len(open_dataset(out).samples), corrections.exists()) == (23, True)


def test_check_through_the_real_command(tmp_path, run_skytrail):
    yolo(tmp_path, {"train/[b]a": (scene(0), f"{LINE}0 .5\n"), "train/c": scene(2), "val/b": (scene(1), "")})
    result = run_skytrail("dataset", "check", tmp_path)
    assert (result.returncode, result.stderr) == (1, "")
    assert "[b]a.txt, line 2: expected 5 values" in result.stdout
    assert "the val split has no boxes" in result.stdout


def test_the_ski_webcam_splits_and_keeps_its_copies_together(shared):
    dataset = open_dataset(shared / "data/detect/ski")
    assert (len(dataset.samples), split_problems(dataset)) == (142, [])
    for part in folds(dataset, 10):
        held_out = {sample.image.stem for sample in part.part("val")}
        assert 7 <= len(held_out) <= 22
        assert ("skier47" in held_out) == ("skier50" in held_out)


def runs(root, folder="{split}/run{run}_"):
    """Loose frames that look unalike, so only their names tell the six runs."""
    return yolo(
        root,
        {
            folder.format(split="train" if run else "val", run=run) + f"{n:04}": scene(10 * run + n)
            for run in range(6)
            for n in range(4)
        },
    )


@pytest.mark.parametrize(
    ("folder", "options"),
    [("{split}/run{run}_", ["--windows", 2]), ("{split}/run{run}_", ["--flips"]), ("{split}/run{run}/", [])],
)
def test_an_import_forgets_no_run(tmp_path, dataset_command, folder, options):
    dataset_command("import", runs(tmp_path / "in", folder), "--out", tmp_path / "out", *options)
    dataset = open_dataset(tmp_path / "out")
    assert not split_problems(dataset)
    for part in folds(dataset, 4):
        by_run = splits_by(part, lambda sample: sample.image.stem[:4])
        assert sorted(by_run) == [f"run{run}" for run in range(6)]
        assert all(len(each) == 1 for each in by_run.values())


def test_a_test_split_is_never_trained_on_unless_it_leaks(tmp_path):
    shots = {f"{'train' if v > 1 else 'test'}/clip{chr(97 + v)}__1": scene(v) for v in range(10)}
    dataset = open_dataset(yolo(tmp_path, shots))
    for seed in range(3):
        ready = ready_to_train(dataset, seed)
        assert (ready.part("test"), len(ready.part("val"))) == (dataset.part("test"), 2)
    leaky = open_dataset(yolo(tmp_path, shots | {"train/clipa__2": scene(20)}))
    assert not split_problems(ready_to_train(leaky))
    with pytest.raises(SkytrailError, match="from the same video, clipa"):
        folds(leaky, 3)


def test_earlier_flips_are_not_held_out_or_flipped_again(tmp_path, dataset_command):
    dataset_command("import", videos(tmp_path / "in"), "--out", tmp_path / "a", "--flips")
    parts = folds(open_dataset(tmp_path / "a"), 3)
    assert sum(len(part.part("val")) for part in parts) == 24
    dataset_command("split", tmp_path / "a", "--out", tmp_path / "b", "--folds", 3)
    fold = open_dataset(tmp_path / "b/fold-01.yaml")
    assert (len(fold.part("train")), len(fold.part("val"))) == (64, 8)
    dataset_command("import", tmp_path / "a", "--out", tmp_path / "c", "--flips")
    assert len(open_dataset(tmp_path / "c").samples) == len(open_dataset(tmp_path / "a").samples) == 84


def test_roboflows_copies_of_a_picture_stay_together(tmp_path):
    shots = {f"train/{name}_jpg.rf.{n}f": scene(ord(name) * 9 + n) for name in "abcdef" for n in range(3)}
    for part in folds(open_dataset(yolo(tmp_path, shots)), 5):
        assert all(len(each) == 1 for each in splits_by(part, lambda sample: sample.image.stem[0]).values())


def test_an_archive_with_splits_is_checked_for_leaks(tmp_path, dataset_command):
    yolo(tmp_path / "in", {"train/a": scene(0), "train/c": scene(1), "val/b": scene(0)})
    result = dataset_command("check", shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in"))
    assert "b.jpg: a leak: in val, it is a copy of" in result.stdout
