import json
from types import SimpleNamespace

import numpy as np
import pytest

import skytrail
from skytrail.errors import SkytrailError
from skytrail.track.settings import TrackerSettings
from skytrail_export.tuning import clips, tracker
from skytrail_export.tuning.options import Search
from skytrail_ground.scoring.layouts import find_sequences
from skytrail_ground.scoring.measures import Scores
from tests.media import write_video
from tests.onboard.track.stage import RACER, FigureDetector, figure_box, picture


def label(folder, frames=40, rows=None):
    folder.mkdir(parents=True)
    boxes = [
        figure_box(100 + 8 * at, 180 + 30 * np.sin(at / 5), 48 + 10 * np.sin(at / 3)) for at in range(frames)
    ]
    write_video(folder / "video.mp4", [picture([(box, RACER)]) for box in boxes], fps=5)
    np.savetxt(folder / "groundtruth.txt", boxes[:rows], delimiter=",")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for name, frames in (("monday", 40), ("tuesday", 38)):
        label(folder / name, frames)
    return folder


def videos_in(folder):
    return [clips.read_video(sequence, None) for sequence in find_sequences(folder)]


def tune(folder, out, budget=3, hold_out=()):
    model = next(folder.glob("*/groundtruth.txt"))
    tracker.tune_tracker(
        videos_in(folder), FigureDetector(), model, Search(out, budget), hold_out=hold_out, most_frames=99
    )
    return json.loads((out / "held-out.json").read_text()), skytrail.load_profile(out / "profile.toml")


def unread(name, frames=300):
    return clips.Video(
        SimpleNamespace(name=name), np.tile([5.0, 5, 20, 40], (frames, 1)), 25, (640, 360), name
    )


def names(footage):
    return [clip.video.job.name for clip in footage]


def test_every_third_recording_is_held_out_with_all_its_parts():
    videos = [unread(name) for name in ("bike1", "group2_1", "group2_2", "ski", "swim", "walk")]
    assert names(clips.split(videos, [])[1]) == ["group2_1", "group2_2", "walk"]
    assert list(map(names, clips.split(videos[3:], ["s*"]))) == [["walk"], ["ski", "swim"]]
    assert [part[0].rows for part in clips.split(videos[:1], [])] == [range(200), range(200, 300)]
    for pattern, cause in (
        ("*", "leaves none to search on"),
        ("luge", "no sequence matches --hold-out luge"),
    ):
        with pytest.raises(SkytrailError, match=cause):
            clips.split(videos, [pattern])


def test_clips_start_where_the_athlete_is_clear_and_take_turns_between_videos():
    long, short = unread("long", 400), unread("short", 90)
    long.truth[100:130], long.truth[130:135, 0], long.truth[300:395] = np.nan, -15, np.nan
    found = clips.cut([clips.Clip(long, range(400)), clips.Clip(short, range(90))])
    assert names(found) == ["long", "short", "long", "long"]
    assert [clip.rows for clip in found] == [range(100), range(90), range(200, 300), range(135, 200)]


def test_frames_that_would_fill_the_memory_are_packed(dataset, monkeypatch):
    (clip, *_) = clips.cut(clips.split(videos_in(dataset), [])[0])
    exact = list(clips.Decoded([clip]).frames(clip))
    monkeypatch.setattr(clips, "_MOST_RAW_BYTES", 0)
    packed = list(clips.Decoded([clip]).frames(clip))
    assert [frame.time_s for frame in packed] == [frame.time_s for frame in exact]
    assert 0 < np.abs(packed[-1].image.astype(int) - exact[-1].image).mean() < 1


def pairs(*gains, wrong_lock=0.0):
    def scores(success, wrong):
        return Scores(np.ones(51), np.full(21, success), wrong, 1.0)

    return [tracker.Pair(scores(0.6, 0.0), scores(0.6 + gain, wrong_lock)) for gain in gains]


@pytest.mark.parametrize(
    ("on_clips", "on_videos", "objection"),
    [
        (pairs(0.02, 0.03, 0.01), pairs(0.01), None),
        (pairs(0.2, 0.3, wrong_lock=0.001), pairs(0.2), "has more wrong locks"),
        (pairs(0.2, 0.3), pairs(0.2, wrong_lock=0.001), "has more wrong locks"),
        (pairs(0.02, 0.03), pairs(-0.01), "does worse"),
        (pairs(-0.02, 0.01), pairs(0.01), "does worse"),
        (pairs(0.1, -0.08, 0.01), pairs(0.01), "is not clearly better"),
        (pairs(0.1), pairs(0.1), "is not clearly better"),
    ],
)
def test_only_a_clear_and_safe_gain_is_an_improvement(on_clips, on_videos, objection):
    assert tracker.objection(on_clips, on_videos) == objection


def test_a_gain_that_holds_is_handed_over(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "objection", lambda *_: None)  # On clips so plain, any gain is slight.
    record, settings = tune(dataset, tmp_path, budget=12)
    assert (record["improved"], list(record["videos"])) == (True, ["tuesday"])
    assert record["clips"]["tuned"]["success"] > 0.8
    assert settings != TrackerSettings()


def test_a_gain_that_does_not_hold_leaves_the_defaults(dataset, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tracker, "objection", lambda *_: "does worse")
    record, settings = tune(dataset, tmp_path, budget=6)
    assert (record["improved"], settings) == (False, TrackerSettings())
    assert "The defaults stand: on held-out footage, the best trial does worse" in capsys.readouterr().out
    with pytest.raises(SkytrailError, match="differs in its footage"):
        tune(dataset, tmp_path, hold_out=["monday"])


@pytest.mark.parametrize(
    ("frames", "rows", "cause"),
    [(5, 5, "no footage to hold out"), (14, 12, "b has 14 frames, but its truth has 12")],
)
def test_unusable_footage_is_refused_before_any_trial(tmp_path, frames, rows, cause):
    label(tmp_path / "data/a", 12)
    label(tmp_path / "data/b", frames, rows)
    with pytest.raises(SkytrailError, match=cause):
        tune(tmp_path / "data", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_writes_a_profile_that_score_run_loads(shared, model_onnx, run_skytrail, tmp_path):
    given = [shared / "data/single", "--only", "otb_skiing", "--model", model_onnx]
    result = run_skytrail("tune", "tracker", *given, "--budget", 2, "--out", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads((tmp_path / "held-out.json").read_text())["clips"]["defaults"]["success"] > 0.3
    result = run_skytrail(
        "score", "run", *given, "--profile", tmp_path / "profile.toml", "--out", tmp_path / "run"
    )
    assert (result.returncode, result.stderr) == (0, "")
