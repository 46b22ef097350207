import os

import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_calibration.shoot import read_shoot
from skytrail_calibration.shoot.stir import lively_spans
from skytrail_calibration.shoot.tracking import follow, watch
from tests.calibration.shoot.footage import RedDetector, figure, film
from tests.media import cut_short, write_video

STARTS_S, RUN_S, FPS = (3.0, 14.0), 2.0, 20


def athlete(time_s):
    """They come from far away, and grow."""
    for start_s in STARTS_S:
        if 0 <= (share := (time_s - start_s) / RUN_S) <= 1:
            return 20 + 280 * share**1.5, 40 + 100 * share + 10 * np.sin(6 * share), 16 + 20 * share
    return None


def scene(image, time_s):
    figure(image, 250, 50, 30)
    if place := athlete(time_s):
        figure(image, *place)


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return film(tmp_path_factory.mktemp("day") / "day.mp4", 20, fps=FPS, draw=scene)


@pytest.fixture
def detector(monkeypatch):
    detector = RedDetector()
    monkeypatch.setattr("skytrail.detect.load.load_detector", lambda _: detector)
    return detector


def test_every_pass_is_tracked_and_the_bystander_is_not(day, detector):
    rows = watch(day, detector)
    assert len(set(rows[:, 5])) == len(STARTS_S)
    assert len(rows) > 0.8 * len(STARTS_S) * RUN_S * FPS
    misses_px = rows[:, 1:3] + rows[:, 3:5] / 2 - [athlete(time_s)[:2] for time_s in rows[:, 0]]
    assert np.hypot(*misses_px.T).mean() < 0.6
    assert detector.looks < 2 * len(rows)


def test_a_game_is_told_from_its_video_and_those_who_stand_are_found_too(tmp_path, detector, monkeypatch):
    def game(image, time_s):
        figure(image, 160, 150, 24)
        for lane in range(3):
            figure(image, 160 + 120 * np.sin(0.6 * time_s + 2 * lane), 25 + 40 * lane, 24)

    whole = RedDetector()
    whole.input_size = (320, 192)
    monkeypatch.setattr("skytrail.team.video.whole_frame_detector", lambda *_: whole)
    film(tmp_path / "north" / "game.mp4", 10, fps=FPS, draw=game)
    shoot = read_shoot(tmp_path, is_team=None)
    assert shoot.is_team
    assert np.unique(shoot.views[0].observations.time_s, return_counts=True)[1].tolist() == [4] * 100


def test_quiet_stretches_are_skipped_only_between_close_key_frames(day, tmp_path):
    spans_s = np.array(lively_spans(day)).clip(max=20)
    assert np.diff(spans_s).sum() < 8
    assert all(any(a <= start_s and start_s + RUN_S <= b for a, b in spans_s) for start_s in STARTS_S)
    assert lively_spans(film(tmp_path / "sparse.mp4", 9, gop=30)) == [(0, np.inf)]


def test_a_waving_flag_does_not_hide_the_athlete(tmp_path, detector):
    def windy(image, time_s):
        scene(image, time_s + 1)
        for x in range(30, 300, 45):
            figure(image, x + 4 * np.sin(9 * time_s + x), 165, 24, (120, 30, 30))

    rows = watch(film(tmp_path / "windy.mp4", 4.5, fps=FPS, draw=windy), detector)
    assert len(set(rows[:, 5])) == 1
    assert len(rows) > 0.6 * RUN_S * FPS


def test_tracks_are_kept_until_the_video_changes(day, tmp_path, detector):
    (tmp_path / "top").mkdir()
    for name in ("GX010001.MP4", "GX020001.MP4"):
        (tmp_path / "top" / name).write_bytes(day.read_bytes())
    said = []
    seen = read_shoot(tmp_path, say=said.append).views[0].observations
    assert said == ["Tracking top/GX010001.MP4 (0:20 of video)"]
    assert [round(seen.time_s[seen.track == n].min()) for n in range(4)] == [3, 14, 23, 34]

    looks = detector.looks
    os.utime(tmp_path / "top/GX010001.MP4", (0, 0))
    assert read_shoot(tmp_path).views[0].observations.pixel.tolist() == seen.pixel.tolist()
    assert detector.looks == looks

    [kept] = (tmp_path / ".cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:200])
    film(tmp_path / "top/GX020001.MP4", 1)
    assert len(read_shoot(tmp_path).views[0].observations) == len(seen) / 2


def test_a_video_that_is_cut_short_is_refused(tmp_path, detector):
    (tmp_path / "top").mkdir()
    path = write_video(tmp_path / "top/a.mp4", 60, muxer={"movflags": "faststart"})
    cut_short(path, path.stat().st_size // 2)
    with pytest.raises(SkytrailError, match="cut short"):
        read_shoot(tmp_path)
    assert not any(tmp_path.glob(".cache/*"))


def test_a_moving_camera_takes_up_the_next_athlete(tmp_path, detector):
    def chase(image, time_s):
        if time_s < 2.5 or time_s > 6.5:
            figure(image, 160 + 50 * np.sin(2 * time_s), 90, 50)

    rows = follow(film(tmp_path / "chase.mp4", 9, fps=15, draw=chase), detector)
    assert sorted(set(rows[:, 5])) == [0, 1]
    assert rows[:, 1] + rows[:, 3] / 2 == pytest.approx(160 + 50 * np.sin(2 * rows[:, 0]), abs=4)
