import errno
import os
import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail_calibration.shoot.read import glance
from skytrail_ground.importing.cli import app
from tests.calibration.shoot.footage import film
from tests.faults import cut_off, faults, results_in


def run(*arguments, out):
    return CliRunner().invoke(app, [*map(str, arguments), "--out", str(out)], catch_exceptions=False).output


def card(top, *names, minute=0, serial=None):
    for name in names:
        film(top / "DCIM/100GOPRO" / name, 0.5, created=f"2026-01-15T10:{minute:02d}:00Z")
    if serial:
        (top / "MISC").mkdir(exist_ok=True)
        (top / "MISC/version.txt").write_text(f'{{"camera serial number":"{serial}",\n}}')
    return top


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_a_card_is_copied_untouched_and_without_its_small_copies(tmp_path, run_skytrail):
    top, shoot = card(tmp_path / "Piste é [b]", "GX010001.MP4", "GX020001.MP4"), tmp_path / "my shoot"
    card(top, "GX010002.MP4", minute=2)
    for name in ("GL010001.LRV", "GX010001.THM", "._GX010001.MP4"):
        (top / "DCIM/100GOPRO" / name).write_text("small")
    write_camera(Camera(640, 360, 500, 500, 320, 180), top / "camera.yaml")
    before = contents(top)
    result = run_skytrail("import", top, "--out", shoot)
    assert (result.returncode, result.stderr, contents(top)) == (0, "", before)
    assert "starts +120.0 s from Piste é [b]/GX010001" in result.stdout

    shutil.rmtree(top)
    copies = contents(shoot / top.name)
    assert sorted(copies) == [
        "GX010001/GX010001.MP4",
        "GX010001/GX020001.MP4",
        "GX010002/GX010002.MP4",
        "camera.yaml",
    ]
    assert copies["GX010001/GX020001.MP4"] == before["DCIM/100GOPRO/GX020001.MP4"]
    assert [(len(view.videos), view.lens.fx) for view in glance(shoot).views] == [(2, 250), (1, 250)]


def test_cards_with_one_label_are_one_camera_only_if_something_shows_it(tmp_path):
    shoot = tmp_path / "shoot"
    first = card(tmp_path / "1/GOPRO", "GX010001.MP4", serial="C1")
    run(first, card(tmp_path / "2/GOPRO", "GX010001.MP4", minute=1), out=shoot)
    assert "already in the shoot" in run(first, out=shoot)
    run(card(tmp_path / "2/GOPRO", "GX020001.MP4", "GX010002.MP4", minute=1), out=shoot)
    run(card(tmp_path / "3/NO NAME", "GX010001.MP4", minute=2, serial="C1"), out=shoot)
    run(f"GOPRO={card(tmp_path / '4', 'GX010009.MP4', minute=3)}", out=shoot)
    assert {view.name: len(view.videos) for view in glance(shoot).views} == {
        "GOPRO/GX010001": 1,
        "GOPRO/GX010001-2": 1,
        "GOPRO/GX010009": 1,
        "GOPRO-2/GX010001": 2,
        "GOPRO-2/GX010002": 1,
    }


def test_a_folder_of_cards_may_hold_the_shoot(tmp_path):
    card(tmp_path / "top", "GX010001.MP4"), film(tmp_path / "phone/IMG_1.MOV", 0.5)
    (tmp_path / "survey.csv").write_text("name,x_m,y_m,z_m\ntop,1,2,3\n")
    run(tmp_path, out=tmp_path / "shoot")
    assert "already in the shoot" in run(tmp_path, out=tmp_path / "shoot")
    shoot = glance(tmp_path / "shoot")
    assert ([view.name for view in shoot.views], list(shoot.survey.cameras)) == (["phone", "top"], ["top"])


@pytest.mark.parametrize(("ends_s", "offset"), [((1000, 1100), 100), ((1000, 1001), None)])
def test_videos_without_a_time_get_their_files_unless_a_copy_made_those(tmp_path, ends_s, offset):
    for number, end_s in enumerate(ends_s):
        os.utime(film(tmp_path / f"cam/{number}.mp4", 10 + number / 1e3, fps=1), (end_s, end_s))
    run(tmp_path / "cam", out=tmp_path / "shoot")
    shoot = glance(tmp_path / "shoot")
    found = shoot.first_offset(*shoot.views)
    assert (found and found.offset_s) == offset


def test_a_full_disk_leaves_only_whole_recordings_and_is_resumed(tmp_path, monkeypatch):
    top, shoot = card(tmp_path / "top", "GX010001.MP4", "GX010002.MP4", "GX020002.MP4"), tmp_path / "shoot"
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        with pytest.raises(SkytrailError, match="nothing was copied"):
            run(top, out=shoot)
    assert contents(shoot) == {}

    def copy(source, path):
        path.write_bytes(source.read_bytes())
        if source.name == "GX020002.MP4":
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(shutil, "copyfile", copy)
        run(top, out=shoot)
    assert list(contents(shoot)) == ["top/GX010001/GX010001.MP4"]

    (shoot / "top/.importing-GX010002").mkdir()
    (shoot / "top/.importing-GX010002/GX010002.MP4").write_text("what a kill left")
    run(top, out=shoot)
    assert len(contents(shoot)) == 3


def test_a_broken_video_is_reported_after_the_rest_is_copied(tmp_path):
    top = card(tmp_path / "top", "GX010001.MP4")
    (top / "DCIM/100GOPRO/GX020001.MP4").write_text("the battery died")
    with pytest.raises(SkytrailError, match=r"keep the card.*GX020001"):
        run(top, out=tmp_path / "shoot")
    assert list(contents(tmp_path / "shoot")) == ["top/GX010001/GX010001.MP4"]


@pytest.mark.parametrize(
    ("source", "out", "cause"),
    [
        ("top", "top/shoot", "is on the card"),
        ("nowhere", "shoot", "does not exist"),
        ("top/MISC", "shoot", "holds no video"),
        ("../up=top", "shoot", "cannot name"),
    ],
)
def test_mistakes_change_nothing(tmp_path, monkeypatch, source, out, cause):
    card(tmp_path / "top", "GX010001.MP4", serial="C1")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SkytrailError, match=cause):
        run(source, out=out)
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize("name", ["top", "misc"])
def test_a_recording_is_never_replaced_by_one_of_its_name(tmp_path, name):
    shoot, first = tmp_path / "shoot", card(tmp_path / "1", "GX010001.MP4")
    run(f"{name}={first}", out=shoot)
    (shoot / "trajectory.csv").write_text("fused into the shoot's own folder")
    run(f"{name.upper()}={card(tmp_path / '2', 'GX010001.MP4', minute=5)}", out=shoot)
    assert contents(shoot)[f"{name}/GX010001/GX010001.MP4"] == contents(first)["DCIM/100GOPRO/GX010001.MP4"]
    assert [view.name for view in glance(shoot).views] == [f"{name}/GX010001", f"{name}/GX010001-2"]


def test_what_stays_behind_is_named_even_if_the_shoot_cannot_be_read(tmp_path):
    top = card(tmp_path / "top", "GX010001.MP4")
    (top / "DCIM/100GOPRO/GS010002.360").write_text("a sphere")
    (top / "camera.yaml").write_text("no lens")
    with pytest.raises(
        SkytrailError, match=r"keep the card.*GS010002.360 must.*copying is done.*camera.yaml"
    ):
        run(top, out=tmp_path / "shoot")


@faults
def test_an_import_that_is_cut_off_leaves_no_recording_and_is_finished_by_the_next(tmp_path, kill):
    top, shoot = card(tmp_path / "top", "GX010001.MP4", "GX020001.MP4"), tmp_path / "shoot"
    cut_off("import", top, "--out", shoot, at_bytes=500, kill=kill)
    assert results_in(shoot) == {}
    assert "2 chapters" in run(top, out=shoot)
    assert sorted(contents(shoot).values()) == sorted(contents(top).values())
