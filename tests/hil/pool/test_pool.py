import json

import cv2
import numpy as np
import pytest

from skytrail.camera.sources import open_source
from skytrail.table import read_table
from skytrail.team.mot import read_detections, read_mot
from skytrail.team.scene_labels import read_scene_labels, spans
from skytrail_hil.pool import Race, figure
from skytrail_hil.pool.boxes import watch
from skytrail_hil.pool.film import PoolRenderer


@pytest.fixture(scope="module")
def race():
    return Race(1)


def recalled(watched):
    """For each true box, whether a detection overlaps it by half."""
    truth, found = watched.truth[:, None], watched.detections
    hits = []
    for frame in range(1, len(watched.times_s) + 1):
        a, b = truth[truth[:, 0, 0] == frame, :, 2:6], found[found[:, 0] == frame, 1:5]
        ends = np.minimum(a[..., :2] + a[..., 2:], b[:, :2] + b[:, 2:])
        common = (ends - np.maximum(a[..., :2], b[:, :2])).clip(0).prod(axis=-1)
        hits += (3 * common > a[..., 2:].prod(axis=-1) + b[:, 2:].prod(axis=-1)).any(axis=1).tolist()
    return np.array(hits)


def test_seeds_vary_the_pool_and_all_of_it_is_in_the_picture():
    races = [Race(seed) for seed in range(30)]
    assert {race.length_m for race in races} == {25, 50}
    assert {race.lanes for race in races} == {6, 8, 10}
    assert {race.lanes - len(race.swimmers) for race in races} == {0, 1, 2}
    corners = np.array([race.corners_px for race in races])
    assert ((corners > 0) & (corners < (1280, 720))).all()
    assert 0.2 < (corners[:, 0, 0] < corners[:, 1, 0]).mean() < 0.8


@pytest.mark.parametrize("laps", [1, 2, 3])
def test_scenes_come_in_order_and_last_from_the_first_swimmer_to_the_last(laps):
    race = Race(4, laps)
    times_s = np.arange(0, race.duration_s, 0.02)
    scenes = race.scenes(times_s)
    order = ["on-block", "diving", "swimming", *["turning", "swimming"] * (laps - 1), "finish"]
    assert [name for name, _, _ in spans(scenes)] == order
    own = np.array([swimmer.scenes(times_s) for swimmer in race.swimmers.values()])
    assert all([name for name, _, _ in spans(one)] == order for one in own)
    assert ((scenes == "on-block") == (own == "on-block").all(axis=0)).all()
    assert ((scenes == "finish") == (own == "finish").any(axis=0)).all()
    assert (scenes[(own == "turning").any(axis=0)] == "turning").all()


def test_splits_are_when_feet_and_hands_reach_the_wall():
    race = Race(6, laps=3)
    for index, swimmer in enumerate(race.swimmers.values()):
        north_m = race.swimmers_at(np.array(swimmer.walls_s))[:, index, :, 0]
        reached_m = [north_m[0, figure.FOOT], north_m[1, figure.FOOT], north_m[2, figure.HAND]]
        assert reached_m == pytest.approx([race.length_m, 0, race.length_m], abs=0.3)
        assert 1.2 < 3 * race.length_m / (swimmer.walls_s[-1] - race.start_s) < 2.4


def test_swimmers_keep_to_their_lanes_and_never_jump(race):
    joints = race.swimmers_at(np.arange(0, race.duration_s, 0.04))
    assert (joints[..., 1] // 2.5 + 1 == np.array(list(race.swimmers))[:, None]).all()
    assert np.linalg.norm(np.diff(joints[:, :, figure.PELVIS, :3], axis=0), axis=-1).max() < 0.3


def test_the_stand_in_detector_loses_swimmers_in_turns_and_under_water(race):
    watched = watch(race, 25)
    hits = recalled(watched)
    own = np.column_stack([one.scenes(watched.times_s) for one in race.swimmers.values()]).ravel()
    is_deep = race.swimmers_at(watched.times_s)[..., 2].min(axis=-1).ravel() > 0.3
    assert hits[own == "on-block"].mean() > 0.95
    assert 0.7 < hits[own == "swimming"].mean() < 0.92
    assert hits[own == "turning"].mean() < 0.65
    assert hits[is_deep].mean() < 0.6
    assert hits.sum() < 0.9 * len(watched.detections)


def test_swimmers_are_drawn_in_their_true_boxes_and_a_seed_repeats(race):
    watched, renderer = watch(race, 5), PoolRenderer(race)
    first, later = renderer.frame(0.0), renderer.frame(float(watched.times_s[60]))
    assert (PoolRenderer(race).frame(0.0) == first).all()
    change = cv2.absdiff(first, later).max(axis=2)
    for x, y, w, h in watched.truth[np.isin(watched.truth[:, 0], (1, 61)), 2:6].round().astype(int):
        assert (change[y : y + h, x : x + w] > 25).mean() > 0.15
    assert (change > 25).mean() < 0.1


def test_the_command_writes_a_sequence_that_skytrail_reads(run_skytrail, tmp_path, race):
    out = tmp_path / "finale été"
    result = run_skytrail("hil", "pool", "--seed", 1, "--fps", 1, "--out", out)
    assert result.returncode == 0, result.stderr
    watched = watch(race, 1)
    with open_source(out / "race.mp4") as source:
        assert [frame.time_s for frame in source] == pytest.approx(watched.times_s)
    truth = read_mot(out / "gt/gt.txt").numbers("frame", "id", "x", "y", "w", "h", "visibility")
    assert truth - (0, 0, 1, 1, 0, 0, 0) == pytest.approx(watched.truth, abs=0.006)
    assert read_detections(out / "det/det.txt", None).frame_count == len(watched.times_s)
    labels = read_scene_labels(out / "scenes.csv")
    assert (labels.at(watched.times_s + 1, watched.times_s) == race.scenes(watched.times_s)).all()
    splits = read_table(out / "splits.csv", ("lane", "lap", "distance_m", "time_s"))
    last_s = race.swimmers[1].walls_s[1] - race.start_s
    assert splits.numbers(*splits.columns)[1] == pytest.approx([1, 2, 50, last_s], abs=1e-3)
    corners = json.loads((out / "truth.json").read_text())["corners_px"]
    assert corners == pytest.approx(race.corners_px, abs=0.06)

    again = run_skytrail("hil", "pool", "--boxes", "--out", out)
    assert (again.returncode, (out / "race.mp4").exists()) == (1, True)
    assert run_skytrail("hil", "pool", "--boxes", "--out", out, "--overwrite").returncode == 0
    assert not (out / "race.mp4").exists()
