import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from skytrail import SkytrailError, open_source
from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.report import clips
from skytrail_ground.report.director import Director
from skytrail_ground.report.drawing import Axis, Chart
from skytrail_ground.report.run_view import SpeedScale
from skytrail_ground.report.write import write_report
from skytrail_ground.sports.analysis import analyse
from tests.faults import cut_off, faults, results_in
from tests.ground.report import days
from tests.ground.report.days import words
from tests.ground.sports import lines


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    return days.write_day(tmp_path_factory.mktemp("day"))


@pytest.fixture
def day(filmed, tmp_path):
    return shutil.copytree(filmed.parent, tmp_path / "day") / "fused"


def test_the_command_writes_a_page_and_tables_and_keeps_them(day, run_skytrail):
    result = run_skytrail("report", day, "--against", "2", "--no-video")
    assert (result.returncode, result.stderr) == (0, "")
    assert "Time behind Run 2" in words(day / "report.html")
    assert (day / "splits.csv").exists()
    assert not (day / "clips").exists()
    with pytest.raises(SkytrailError, match="--overwrite"):
        write_report(day)
    with pytest.raises(SkytrailError, match="Nobody"):
        write_report(day, against="Nobody", overwrite=True)
    assert "Time behind Run 2" in words(day / "report.html")


@faults
@pytest.mark.parametrize("at_bytes", [5000, 1_000_000], ids=["in a clip", "in the page"])
def test_a_fault_leaves_the_earlier_report_and_no_part_of_a_clip(day, kill, at_bytes):
    write_report(day, video=False)
    before = results_in(day)
    cut_off("report", day, "--against", "2", "--overwrite", at_bytes=at_bytes, kill=kill)
    after = results_in(day)
    assert {name: after.pop(name) for name in before} == before
    assert sorted(name.split(".")[-1] for name in after) == ([] if at_bytes == 5000 else ["json", "mp4"])


def test_a_folder_that_fuse_did_not_write_is_named(tmp_path):
    with pytest.raises(SkytrailError, match="skytrail fuse"):
        write_report(tmp_path)
    with pytest.raises(SkytrailError, match="--gpx and --out"):
        write_report(None, tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_gpx_file_alone_makes_a_report(day, tmp_path):
    days.store(day, lines.fused_of(lines.weave(np.arange(0, 900, 0.3))))
    text = words(write_report(None, tmp_path / "watch", gpx=[day / "trajectory.gpx"]))
    assert float(re.search(r"Mean speed, km/h ([\d.]+)", text)[1]) == pytest.approx(55.8, abs=1.5)


def test_the_director_cuts_once_to_the_nearer_camera_and_shows_no_other_time(filmed):
    fused = read_fused(filmed)
    first, second = (Director(run.trajectory, fused.footage, metre=1).takes() for run in fused.runs)
    assert [take.footage.camera for take in first] == ["upper", "lower"]
    assert first[0].end_s == first[1].start_s == pytest.approx(2.3, abs=0.6)
    assert [take.footage for take in second] == [None]


def test_the_clip_keeps_the_runs_time_with_the_athlete_in_the_middle(day):
    write_report(day, embedded=False)
    (path,) = (day / "clips").glob("*.mp4")
    with open_source(path) as source:
        frames = list(source)
    assert frames[-1].time_s == pytest.approx(4.98, abs=0.01)
    for frame in (frames[12], frames[38]):
        assert days.dot(frame.image, 1) == pytest.approx((0.5, 0.5), abs=0.02)
    assert f'src="clips/{path.name}"' in (day / "report.html").read_text(encoding="utf-8")


def test_clips_go_with_a_report_to_a_new_folder(day, tmp_path):
    assert list(write_report(day, tmp_path / "new").parent.glob("clips/*.mp4"))


def test_clips_are_kept_until_the_line_changes(day, monkeypatch):
    write_report(day)
    before = {path: path.stat().st_mtime_ns for path in (day / "clips").iterdir()}
    (own := day / "clips" / "mine.mp4").write_bytes(b"the coach's")
    write_report(day, overwrite=True)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    monkeypatch.setattr(clips, "_EMBEDDED_BYTES", 50e3)
    write_report(day, overwrite=True)
    assert not any(path.exists() for path in before)
    assert sum(path.stat().st_size for path in (day / "clips").glob("clip*.mp4")) < 50e3
    assert own.exists()


def test_clips_outlive_their_videos(day, tmp_path):
    write_report(day)
    shutil.rmtree(read_fused(day).shoot)
    assert "data:video/mp4" in write_report(day, overwrite=True).read_text(encoding="utf-8")
    assert "2 of the shoot&#39;s videos were not found" in words(write_report(day, tmp_path / "anew"))


def test_a_video_smaller_than_its_lens_is_cut_at_the_same_place(day):
    fused = read_fused(day)
    days.store(day, replace(fused, footage=[replace(one, lens=lines.LENS) for one in fused.footage]))
    write_report(day)
    with open_source(next((day / "clips").glob("*.mp4"))) as source:
        assert days.dot(list(source)[12].image, 1) == pytest.approx((0.5, 0.5), abs=0.02)


def test_time_behind_leaves_out_the_run_out_and_says_when_it_is_of_a_part(tmp_path):
    time_s = np.arange(0, 24, 0.02)
    gliding = lines.weave(np.interp(time_s, [0, 16, 24], [0, 240, 300]), start_s=30)
    lost = lines.weave(start_s=60)[:400]
    days.store(tmp_path, lines.fused_of(lines.weave(), gliding, lost, marks=lines.poles(9)))
    text = words(write_report(tmp_path, against="1"))
    assert re.search(r"Run 2 13\.3\d ±\S+ \+0\.00 ", text)
    assert re.search(r"Run 3 \(\+0\.00\) .*? 5 of 9 4 ", text)
    assert "Course time is from gate01 to gate09. Everyone is compared with Run 1. A time in brackets" in text


def test_without_a_scale_nothing_is_in_metres(tmp_path):
    days.store(
        tmp_path, lines.fused_of(lines.weave(), lines.weave(start_s=40), scale_known=False, up_known=False)
    )
    text = words(write_report(tmp_path))
    assert "% of top speed" in text
    assert not re.search(r"km/h|Metres|, m\b|\d m\b", text)


def test_a_halfpipe_gets_its_hits(tmp_path):
    world = lines.world_of("halfpipe")
    days.store(tmp_path, lines.fused_of(lines.athlete(world), marks=lines.survey(world)))
    text = words(write_report(tmp_path))
    highest_m = float(re.search(r"Highest, m ([\d.]+)", text)[1])
    assert highest_m == pytest.approx(max(hit.height_m for hit in world.pipe.hits), abs=0.05)
    assert "Height above the lip" in text


def test_a_chart_breaks_at_gaps_and_keeps_both_ends_of_a_long_line():
    x = np.linspace(0, 10, 100_001)
    chart = Chart("", Axis("", 0, 10), Axis("", 0, 1))
    chart.line(x, np.where(abs(x - 5) < 1, np.nan, x / 10))
    before, after = (part.split() for part in chart.strokes[0].path.split("M")[1:])
    assert (before[0], before[-1], after[0], after[-1]) == ("0,1000", "400,600", "600,400", "1000,0")
    assert len(before + after) < 900
    assert [tick.label for tick in chart.x_ticks] == ["0", "2", "4", "6", "8", "10"]


def test_the_colours_are_not_spent_on_setting_off():
    down_m = np.concatenate([np.linspace(0, 1, 500) ** 2 * 75, np.arange(75.3, 600, 0.3)])
    scale = SpeedScale.of(analyse(lines.fused_of(lines.weave(down_m, swing_m=0.0))))
    assert (scale.low, scale.top) == pytest.approx((0.75 * 54, 54), abs=0.2)
