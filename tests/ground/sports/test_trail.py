from contextlib import closing

import cv2
import numpy as np
import pytest

from skytrail.camera.sources import open_source
from skytrail.errors import SkytrailError
from skytrail.record.video_file import VideoFile
from skytrail_ground.fusion.folder import write_fused
from skytrail_ground.sports.films import film_runs, film_video
from tests.faults import cut_off, faults, results_in
from tests.ground.sports import lines
from tests.ground.sports.lines import ENU_FROM_SLOPE, fused_of, weave, without


def write_video(path, pictures, fps):
    with closing(VideoFile(path, fps)) as video:
        for number, picture in enumerate(pictures):
            video.add(picture, number / fps)
    return path


def last_picture(path):
    with open_source(path) as frames:
        return [frame.image for frame in frames][-1]


def is_red(picture, x, y):
    around = picture[round(y) - 2 : round(y) + 2, round(x) - 2 : round(x) + 2].astype(int)
    return (around[..., 2] - around[..., 1]).max() > 70


@pytest.fixture
def panning(tmp_path):
    """The camera pans 4 px a frame after someone who moves 6, and who is hidden for half a second."""
    scene = cv2.resize(
        np.random.default_rng(0).integers(90, 250, (30, 80), np.uint8),
        (800, 300),
        interpolation=cv2.INTER_CUBIC,
    )
    pictures = (cv2.cvtColor(scene[:270, 4 * n : 4 * n + 480], cv2.COLOR_GRAY2BGR) for n in range(50))
    rows = [f"{n / 30:.4f},{300 + 2 * n},{50 + 3 * n}" for n in range(50) if not 20 <= n < 35]
    (tmp_path / "points.csv").write_text("\n".join(["time_s,x,y", *rows]))
    return write_video(tmp_path / "pan é.mp4", pictures, 30)


def test_one_cameras_trail_stays_on_the_scene_and_keeps_its_gap(panning, tmp_path, run_skytrail):
    arguments = "trail", panning, "--track", tmp_path / "points.csv", "--out", tmp_path / "out"
    assert run_skytrail(*arguments).returncode == 0
    picture = last_picture(tmp_path / "out/trail.mp4")
    assert [is_red(picture, 300 + 6 * n - 4 * 49, 50 + 3 * n) for n in (2, 15, 27, 45)] == [
        True,
        True,
        False,
        True,
    ]
    with pytest.raises(SkytrailError, match="already exists"):
        film_video(panning, tmp_path / "out", tmp_path / "points.csv", None, None, overwrite=False)


@pytest.mark.parametrize(
    ("rows", "message"), [("0,1,1\n0,9,9", "several people at once"), ("90,1,1\n91,2,2", "shows no athlete")]
)
def test_a_track_that_does_not_fit_leaves_no_video(panning, tmp_path, rows, message):
    (tmp_path / "points.csv").write_text(f"time_s,x,y\n{rows}")
    with pytest.raises(SkytrailError, match=message):
        film_video(panning, tmp_path, tmp_path / "points.csv", None, None, overwrite=False)
    assert not (tmp_path / "trail.mp4").exists()


def test_a_fused_run_is_drawn_through_the_lens(tmp_path):
    path = write_video(tmp_path / "video.mp4", [np.full((720, 1280, 3), 220, np.uint8)] * 7, 2)
    whole, aim_m = weave()[:155], ENU_FROM_SLOPE @ (22, 0, 0)
    seeing = lines.camera("a/b", aim_m + ENU_FROM_SLOPE @ (0, 50, 30), aim_m, path, end_s=3.5)
    blind = lines.camera("away", aim_m + 50, aim_m + 100, path, end_s=3.5)
    write_fused(tmp_path / "fused", fused_of(without(whole, 1.2, 1.8), footage=[blind, seeing]))
    (film,) = film_runs(tmp_path / "fused", tmp_path / "out", overwrite=False)
    assert film.name == "run01-1-a-b.mp4"
    pixels = seeing.pixels(whole.position_at([0.5, 1.5, 2.5]), 0.0)
    assert [is_red(last_picture(film), *pixel) for pixel in pixels] == [True, False, True]


@faults
def test_a_fault_leaves_no_video(panning, tmp_path, kill):
    film_video(panning, tmp_path / "whole", tmp_path / "points.csv", None, None, overwrite=False)
    cut_off(
        "trail",
        panning,
        "--track",
        tmp_path / "points.csv",
        "--out",
        tmp_path / "out",
        at_bytes=5000,
        kill=kill,
    )
    assert results_in(tmp_path / "out") == {}
