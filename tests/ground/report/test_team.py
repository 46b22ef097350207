import csv
import re
from dataclasses import asdict

import cv2
import numpy as np
import pytest

from skytrail import SkytrailError
from skytrail.team.laps import Lap, write_laps
from skytrail.team.pitch import Pitch
from skytrail_ground.report import team_page
from skytrail_ground.report.maps import Sheet
from skytrail_ground.report.write import write_report
from skytrail_ground.sports.one_camera import tracked_game
from tests.faults import cut_off, faults, results_in
from tests.ground.report import days
from tests.ground.report.days import words
from tests.ground.sports import games

PLAYERS = [games.player(np.random.default_rng(seed), 60) for seed in range(3)]
DISTANCES_M = [one.distance_m for one in PLAYERS]
FRAMES = 60 * games.FPS
SLIDE = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])


@pytest.fixture
def rows():
    return games.boxes(np.random.default_rng(0), PLAYERS, 0.5)


def filmed(folder, rows, shifts_px=0.0, **summary):
    """The scene slides to the right by this much in each frame."""
    motions = np.tile(np.eye(3), (FRAMES, 1, 1))
    motions[:, 0, 2] = shifts_px
    rows = rows.copy()
    rows[:, 2] += np.nancumsum(motions[:, 0, 2])[rows[:, 0].astype(int) - 1]
    games.store(folder, rows, size_px=(1920, 1080), **summary)
    np.save(folder / "camera.npy", motions + np.random.default_rng(0).normal(0, 0.1, motions.shape) * SLIDE)
    motions[:, 0, 2] = -motions[:, 0, 2].cumsum()
    np.save(folder / "anchor.npy", motions)
    cv2.imwrite(str(folder / "still.jpg"), np.full((1080, 1920, 3), 120, np.uint8))
    return folder


def column(folder, name, kind=float):
    with (folder / "athletes.csv").open(encoding="utf-8-sig", newline="") as file:
        return [kind(row[name]) for row in csv.DictReader(file)]


def test_the_command_gives_metres_only_once_it_has_the_ground(rows, tmp_path, run_skytrail):
    folder = filmed(tmp_path / "Spiel é", rows)
    assert not re.search(r"km/h|, m\b|\d m\b", words(write_report(folder)))
    assert "_m" not in (folder / "athletes.csv").read_text("utf-8-sig")
    result = run_skytrail("report", folder, "--corners", games.CORNERS, "--size", games.SIZE, "--overwrite")
    assert (result.returncode, result.stderr) == (0, "")
    assert column(folder, "distance_m") == pytest.approx(DISTANCES_M, rel=0.04)
    assert column(folder, "top_speed_m_s") == pytest.approx([p.top_speed_m_s for p in PLAYERS], abs=0.4)
    assert "note" not in words(folder / "report.html")


def test_a_fused_team_is_reported_by_athlete(tmp_path):
    days.store(tmp_path, games.fused(PLAYERS))
    (tmp_path / "hits.csv").write_text("of an earlier report", encoding="utf-8")
    (tmp_path / "runs.csv").write_text("id,name\n2,=Zoë\n", encoding="utf-8")
    assert "Sprints" in words(write_report(tmp_path, overwrite=True))
    assert column(tmp_path, "name", str) == ["Athlete 1", "'=Zoë", "Athlete 3"]
    assert column(tmp_path, "distance_m") == pytest.approx(DISTANCES_M, rel=0.03)
    assert not (tmp_path / "hits.csv").exists()
    with pytest.raises(SkytrailError, match="--against is only for runs"):
        write_report(tmp_path, against="1", overwrite=True)
    with pytest.raises(SkytrailError, match="--corners is only for"):
        write_report(tmp_path, pitch=games.PITCH, overwrite=True)


@pytest.mark.parametrize("shift_px", [4.0, 0.1])
def test_a_pan_gives_no_metres_and_is_not_taken_for_running(rows, tmp_path, shift_px):
    fixed = write_report(filmed(tmp_path / "fixed", rows)).parent
    folder = filmed(tmp_path / "pan", rows, shift_px, pitch=asdict(games.PITCH))
    with pytest.raises(SkytrailError, match="pans"):
        write_report(folder, pitch=games.PITCH)
    assert "The camera pans" in words(write_report(folder))
    assert column(folder, "distance_bodies") == pytest.approx(column(fixed, "distance_bodies"), rel=0.02)


def test_a_knock_is_taken_out_and_nothing_counts_after_a_cut(rows, tmp_path):
    shifts_px = np.zeros(FRAMES)
    shifts_px[500:510] = 4
    write_report(folder := filmed(tmp_path, rows, shifts_px), pitch=games.PITCH)
    assert column(folder, "distance_m") == pytest.approx(DISTANCES_M, rel=0.04)
    shifts_px[1350] = np.nan
    text = words(write_report(filmed(tmp_path, rows, shifts_px), pitch=games.PITCH, overwrite=True))
    assert "had moved in 10.0% of the frames" in text
    assert column(folder, "seen_s") == pytest.approx([54] * 3, abs=0.3)


def test_hidden_feet_and_a_crouch_are_no_dash(tmp_path):
    walker = games.Player(time_s := np.arange(750) / 25, np.column_stack([30 + time_s, 0 * time_s + 40]))
    rows = games.boxes(np.random.default_rng(0), [walker])
    lost_px = 0.4 * rows[:, 5] * np.interp(time_s % 15, [6, 7, 8], [0, 1, 0])
    rows[:, 5] -= lost_px
    rows[:, 3] += lost_px * (time_s > 15)
    write_report(games.store(tmp_path, rows), pitch=games.PITCH)
    assert column(tmp_path, "distance_m") == pytest.approx([30], abs=1)
    assert column(tmp_path, "top_speed_m_s") == pytest.approx([1], abs=0.3)


def test_tracks_of_one_name_are_one_athlete_unless_they_are_seen_together(rows, tmp_path):
    rows[(rows[:, 1] == 1) & (rows[:, 0] > 700), 1] = 9
    games.store(tmp_path, rows)
    (names := tmp_path / "names.csv").write_text("id,name\n1,Ana\n9,Ana\n40,Bo\n", encoding="utf-8")
    text = words(write_report(tmp_path, pitch=games.PITCH, names=names))
    assert column(tmp_path, "ids", str) == ["1 9", "2", "3"]
    assert column(tmp_path, "distance_m") == pytest.approx(DISTANCES_M, rel=0.04)
    assert "Bo for number 40" in text
    assert "taken to be fixed" in text
    names.write_text("id,name\n1,Ana\n2,Ana\n", encoding="utf-8")
    with pytest.raises(SkytrailError, match="1 and 2 are both called Ana, but are seen together for 28 s"):
        write_report(tmp_path, names=names, overwrite=True)


@pytest.mark.parametrize("first", range(4))
@pytest.mark.parametrize("way", [1, -1])
def test_the_heat_is_where_the_athlete_stood_from_whichever_corner(tmp_path, first, way):
    corners = np.roll(np.reshape(games.PITCH.corners_px, (4, 2))[::way], first, axis=0)
    pitch = Pitch(tuple(corners.ravel().tolist()), (68, 105) if first % 2 else (105, 68))
    near_left = games.Player(np.arange(100) / 25, np.tile([21.0, 17.0], (100, 1)))
    game = tracked_game(games.store(tmp_path, games.boxes(np.random.default_rng(0), [near_left])), pitch, {})
    png = np.frombuffer(Sheet.of(game).heat(game.athletes[0].paces), np.uint8)
    opacity = cv2.imdecode(png, cv2.IMREAD_UNCHANGED)[..., 3]
    down, across = (np.argwhere(opacity == opacity.max()).mean(axis=0) + 0.5) / opacity.shape
    assert (across, down) == pytest.approx((0.225, 0.72), abs=0.02)


def test_many_short_tracks_keep_the_page_small(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(team_page, "MOST_MAPS", 20)
    rows[:, 1] += 10 * (rows[:, 0] // 50)
    page = write_report(games.store(tmp_path, rows))
    assert len(column(tmp_path, "seen_s")) == 90
    assert page.read_text("utf-8").count('class="athlete"') == 20
    assert page.stat().st_size < 200e3
    assert "too brief to measure are left out: 3 of 93" in words(page)


def test_a_race_shows_its_lanes_and_splits(rows, tmp_path):
    games.store(tmp_path, rows, lanes=8, pitch=asdict(Pitch(games.PITCH.corners_px, (25, 20))))
    places = (f"{frame + 1},3,{25 - abs(frame / 20 - 25)}\n" for frame in range(1001))
    (tmp_path / "lanes.csv").write_text("frame,lane,along_m\n" + "".join(places), encoding="utf-8")
    laps = [Lap(3, 3, 1, 25.0, 31.5, 31.5, 31.5, "start"), Lap(3, 3, 2, 50.0, 33.25, 64.75, 64.75, "start")]
    write_laps(tmp_path / "laps.csv", [*laps, Lap(3, 3, 4, 100.0, np.nan, 130.0, 130.0, "start")])
    text = words(write_report(tmp_path))
    assert "Lane 3 the start 100 2:10.00 31.50 33.25 Each" in text
    assert "Sprints" not in text
    assert column(tmp_path, "distance_m") == [100]
    assert column(tmp_path, "mean_speed_m_s") == pytest.approx([100 / 130], abs=1e-3)
    assert column(tmp_path, "top_speed_m_s") == pytest.approx([1.25], abs=0.02)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("tracks.txt", "", "nobody"),
        ("tracks.txt", "1,1,5,5,9,9,1\n1,1,7,7,9,9,1\n", "line 2: this id has another box"),
        ("tracks.txt", "1,-1,5,5,9,9,1\n", "line 1: the id"),
        ("tracks.txt", "9999,1,5,5,9,9,1\n", "only 1500 frames"),
        ("summary.json", '{"version": 1}', "this version"),
        ("camera.npy", "", "damaged"),
        ("still.jpg", "x", "damaged"),
    ],
)
def test_a_bad_folder_is_named(rows, tmp_path, name, content, problem):
    (filmed(tmp_path, rows) / name).write_text(content, encoding="utf-8")
    with pytest.raises(SkytrailError, match=problem):
        write_report(tmp_path)
    assert not (tmp_path / "athletes.csv").exists()


@pytest.mark.parametrize(
    ("corners", "size", "problem"),
    [
        ("0,0,9,0,0,9,9,9", "28x15", "in order round"),
        ("0,0,9,0,9,9", "28x15", "X,Y,X,Y"),
        (games.CORNERS, "13,4x6,1", "LENGTHxWIDTH"),
        (games.CORNERS, "0x15", "sides of"),
        (games.CORNERS, None, "together"),
    ],
)
def test_a_bad_rectangle_is_refused(corners, size, problem):
    with pytest.raises(SkytrailError, match=problem):
        Pitch.parse(corners, size)


@faults
def test_a_fault_leaves_the_earlier_report_whole(rows, tmp_path, kill):
    write_report(games.store(tmp_path, rows))
    before = results_in(tmp_path)
    ground = "--corners", games.CORNERS, "--size", games.SIZE
    cut_off("report", tmp_path, *ground, "--overwrite", at_bytes=5000, kill=kill)
    assert results_in(tmp_path) == before


def test_on_a_phone_the_table_sorts_and_corners_can_be_tapped(rows, tmp_path, browser):
    (names := tmp_path / "names.csv").write_text("id,name\n2,<img src=x> Zoë\n", encoding="utf-8")
    path = write_report(filmed(tmp_path, rows), names=names)
    page, errors = (
        browser.new_page(viewport={"width": 375, "height": 700}, has_touch=True, is_mobile=True),
        [],
    )
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri(), timeout=120_000)
    distances = sorted(round(each) for each in column(tmp_path, "distance_bodies"))
    for order in (distances[::-1], distances):
        page.get_by_role("button", name="Distance").tap()
        assert list(map(int, page.locator("nav td:nth-child(3)").all_text_contents())) == order
    page.locator("#corners summary").tap()
    picture = page.locator("#corners svg")
    for x, y in np.reshape(games.PITCH.corners_px, (4, 2)) * picture.bounding_box()["width"] / 1920:
        picture.tap(position={"x": x, "y": y})
    tapped = Pitch.parse(page.locator("code").inner_text().split()[1], games.SIZE)
    assert tapped.corners_px == pytest.approx(games.PITCH.corners_px, abs=8)
    assert page.locator("#run-2 h2").text_content() == "<img src=x> Zoë"
    assert (page.evaluate("[document.images.length, innerWidth]"), errors) == ([0, 375], [])
