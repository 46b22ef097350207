from datetime import datetime, timezone
from fractions import Fraction

import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_calibration.shoot import Stamp
from skytrail_calibration.shoot.clocks import Busy, line_up
from skytrail_calibration.shoot.read import glance
from tests.calibration.shoot.footage import film

TEN_S = datetime(2026, 1, 15, 10, tzinfo=timezone.utc).timestamp()


RESULTS = ("clips/clip-0123456789abcdef.mp4", "trails/run01-1-drone-0001.mp4", "a/jump/trail.mp4")


def chapters(shoot):
    return {view.name: [(video.path.stem, video.start_s) for video in view.videos] for view in shoot.views}


def test_chapters_are_joined_under_every_naming_scheme(tmp_path):
    for name in (
        "GX010007",
        "GX020007",
        "GX040007",
        "GX010008",
        "GOPR0003",
        "GP010003",
        "DJI_0009_001",
        "DJI_0009_002",
    ):
        film(tmp_path / f"a/{name}.MP4", 0.5)
    for number, second in ((1, 0), (2, 3), (3, 20)):
        film(tmp_path / f"b/DJI_000{number}.MP4", 3, created=f"2026-01-15T10:00:{second:02d}Z")
    assert chapters(glance(tmp_path)) == {
        "a/DJI_0009_001": [("DJI_0009_001", 0), ("DJI_0009_002", 0.5)],
        "a/GOPR0003": [("GOPR0003", 0), ("GP010003", 0.5)],
        "a/GX010007": [("GX010007", 0), ("GX020007", 0.5)],
        "a/GX040007": [("GX040007", 0)],
        "a/GX010008": [("GX010008", 0)],
        "b/DJI_0001": [("DJI_0001", 0), ("DJI_0002", 3)],
        "b/DJI_0003": [("DJI_0003", 0)],
    }


def test_what_is_not_footage_is_passed_over(tmp_path):
    for name in ("a/one.mp4", "a/annotated.mp4", "a/SUB/one.mp4", "a/truth.mp4", *RESULTS):
        film(tmp_path / name, 0.3)
    for name in ("a/trajectory.csv", "a/._one.mp4", "a/two.mp4"):
        (tmp_path / name).write_text("no video")
    shoot = glance(tmp_path)
    assert chapters(shoot) == {"a": [("one", 0)]}
    assert ["two.mp4 is not a video" in note for note in shoot.notes] == [True]

    (tmp_path / "a/one.mp4").unlink()
    with pytest.raises(SkytrailError, match="is not a video"):
        glance(tmp_path)


def test_one_table_for_two_recordings_is_refused(tmp_path):
    film(tmp_path / "a/one.mp4", 0.3), film(tmp_path / "a/two.mp4", 0.3)
    (tmp_path / "a/points.csv").write_text("time_s,x,y\n0,1,2\n")
    with pytest.raises(SkytrailError, match="any of 2 recordings"):
        glance(tmp_path)


@pytest.mark.parametrize(
    ("tags", "after_ten_s"),
    [
        ({}, 0.5),
        ({"timecode": "11:00:00:08"}, 0.8),
        ({"timecode": "00:36:32:05"}, 0.5),
        ({"timecode": "09:59:24:02", "fps": Fraction(30000, 1001)}, 0.03),
    ],
)
def test_timecode_refines_the_creation_time_only_if_it_is_the_time_of_day(tmp_path, tags, after_ten_s):
    film(tmp_path / "a/one.mp4", 0.3, created="2026-01-15T10:00:00Z", **tags)
    assert glance(tmp_path).views[0].started.unix_s - TEN_S == pytest.approx(after_ten_s, abs=0.01)


def test_recordings_of_one_camera_are_closer_known_than_those_of_two(tmp_path):
    for name, second in (("a/1", 0), ("a/2", 30), ("b/1", 12)):
        film(tmp_path / f"{name}.mp4", 0.3, created=f"2026-01-15T10:00:{second:02d}Z")
    shoot = glance(tmp_path)
    a1, a2, b = shoot.views
    assert shoot.first_offset(a1, a2) == (30, pytest.approx(1, abs=0.1), "file times")
    assert shoot.first_offset(a2, b) == (-18, pytest.approx(85, abs=1), "file times")


def test_recordings_that_overlap_do_not_share_a_clock(tmp_path):
    for name, second in (("a/left", 0), ("a/right", 4)):
        film(tmp_path / f"{name}.mp4", 20, fps=1, created=f"2026-01-15T10:00:{second:02d}Z")
    shoot = glance(tmp_path)
    assert shoot.first_offset(*shoot.views) == (4, pytest.approx(85, abs=1), "file times")
    assert "a/left and a/right were filmed at once" in shoot.notes[0]


@pytest.mark.parametrize(
    ("wrong_s", "left_s"), [(40, 40), (7200 - 25, -25), (86_400 + 10, 10), (5.5 * 3600, 0), (-3e8 - 1234, 0)]
)
def test_a_clock_in_another_zone_or_year_is_lined_up(wrong_s, left_s):
    starts_s = np.cumsum(np.random.default_rng(0).exponential(150, 20) + 60)
    drone = Busy(Stamp(TEN_S, 0.05, "gnss", 0), (starts_s[:, None] + np.arange(30)).ravel())
    camera = Busy(Stamp(TEN_S + wrong_s, 0.7, "top", 60), (starts_s[3:, None] + np.arange(10, 20)).ravel())
    stamps, notes = line_up({"drone": drone, "top": camera})
    assert stamps["top"].unix_s - TEN_S == pytest.approx(left_s, abs=15)
    assert (stamps["drone"], len(notes)) == (drone.stamp, wrong_s != 40)


def test_a_clock_that_fits_at_many_shifts_says_so():
    drone = Busy(Stamp(TEN_S, 0.05, "gnss", 0), np.arange(6000.0))
    stamps, _ = line_up({"drone": drone, "top": Busy(Stamp(5.0, 0.7, "top", 60), np.arange(100.0))})
    assert stamps["top"].clock_sigma_s > 1400
