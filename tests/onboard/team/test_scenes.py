from types import SimpleNamespace

import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail.team.scene_labels import read_scene_labels, spans, write_scene_labels
from skytrail.team.scenes import Scenes

FRAMES = np.arange(1, 9)
CLEAN = ["on-block"] * 2 + ["diving"] * 3 + ["swimming"] * 3


def labels_of(tmp_path, text):
    (path := tmp_path / "scenes.csv").write_text(text, encoding="utf-8")
    return read_scene_labels(path).at(FRAMES, (FRAMES - 1) / 2).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "scene,first_frame,last_frame\non-block,1,2\ndiving,3,5\nswimming,6,8\n",
        "scene,first_frame,last_frame\non-block,0,1\ndiving,2,4\nswimming,5,7\n",
        "First frame;Scene\n6;Swimming\n1;On block\n3; DIVING\n",
        "scene,start_s,end_s\non_block,0,1\ndiving,1,2.5\nswimming,2.5,\n",
        "Scene;Start (s);End (s)\non-block;0:00;0:01\ndiving;0:00:01;0:02,5\nswimming;2,5;1:00\n",
    ],
)
def test_frames_and_times_as_people_type_them_give_the_same_scenes(tmp_path, text):
    assert labels_of(tmp_path, text) == CLEAN


def test_frames_outside_every_stretch_have_no_scene(tmp_path):
    assert labels_of(tmp_path, "scene,first_frame,last_frame\na,2,3\nb,6,6\n") == [
        "",
        "a",
        "a",
        "",
        "",
        "b",
        "",
        "",
    ]


def test_what_is_written_is_read(tmp_path):
    write_scene_labels(path := tmp_path / "written.csv", CLEAN)
    assert labels_of(tmp_path, path.read_text()) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scene,start,end\na,1,2\n", "needs the header"),
        ("scene,first_frame,last_frame\nb,4,9\na,1,4\n", "line 3: the scene overlaps"),
        ("scene,first_frame\na,1\nb,1\n", "line 2: the scene overlaps"),
        ("scene,first_frame,last_frame\na,5,4\n", "line 2: the scene ends before"),
        ("scene,first_frame\na,1\nb,2.5\n", "line 3: frames must be whole"),
        ("scene,start_s\na,0\nb,1:75\n", "line 3: start_s is not a time"),
        ("scene,start_s\na,0\nb,\n", "line 3: the scene has no start"),
        ("scene,start_s\na,0\n,4\n", "line 3: the scene has no name"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    with pytest.raises(SkytrailError, match=message):
        labels_of(tmp_path, text)


class Watcher:
    """Scenes a, b and c, which in training came in that order."""

    def __init__(self, fps):
        self.detector, self.fps, self.frame = SimpleNamespace(), fps, 0
        rates_hz = np.array([[0, 0.3, 0.001], [0.001, 0, 0.3], [0.001, 0.001, 0]])
        self.scenes = Scenes(self.detector, list("abc"), rates_hz)

    def see(self, scene, seconds):
        self.detector.candidates = np.zeros((10, 6))
        self.detector.candidates[-3:, 0] = [0.96 if name == scene else 0.02 for name in "abc"]
        frames = range(self.frame, self.frame + round(seconds * self.fps))
        self.frame = frames.stop
        return [self.scenes.update(frame / self.fps) for frame in frames]


@pytest.mark.parametrize("fps", [25, 100])
def test_a_flicker_is_ignored_and_an_expected_change_is_followed_soonest(fps):
    watcher = Watcher(fps)
    assert set(watcher.see("a", 1) + watcher.see("b", 0.04) + watcher.see("a", 1)) == {"a"}
    (_, _, onwards), _ = spans(watcher.see("b", 1))
    (_, _, backwards), _ = spans(watcher.see("a", 1))
    assert onwards / fps <= 0.2 < backwards / fps < 0.6


def test_after_a_cut_the_first_frame_decides():
    watcher = Watcher(25)
    watcher.see("c", 2)
    watcher.scenes.forget()
    assert watcher.see("a", 0.04) == ["a"]
