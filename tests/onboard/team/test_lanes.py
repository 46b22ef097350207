import json

import numpy as np
import pytest

from skytrail import SkytrailError
from skytrail.team.lanes import Pool, swim
from skytrail.team.laps import read_laps, write_laps
from skytrail.team.pitch import Pitch
from skytrail_hil.pool.race import Race
from skytrail_hil.pool.write import write_race

FPS, PX = 25, 40
CORNERS = (0, 0, 25 * PX, 0, 25 * PX, 10 * PX, 0, 10 * PX)
POOL = Pool(Pitch(CORNERS, (25, 10)), 4)
TIMES_S = np.arange(100 * FPS) / FPS


def swimmer(lane, start_s=3.0, lap_s=15.0, laps=2, *, before=(), first_id=10):
    """From above. They are unseen for 3 s after each wall, and come up under a new id."""
    keys = [*before, (start_s + 0.3, -0.4), (start_s + 1.2, 3)]
    for lap in range(1, laps + 1):
        wall_s, way = start_s + lap * lap_s, 1 if lap % 2 else -1
        keys += [(wall_s - 0.65 * (lap < laps), 12.5 + way * 11.25), (wall_s + 0.1, 12.5 + way * 11.75)]
    along_m = np.interp(TIMES_S, *np.transpose(keys))
    walls_s = start_s + 1.2 * (np.arange(laps) == 0) + lap_s * np.arange(laps)
    since_s = TIMES_S - np.append(-99, walls_s)[ids := walls_s.searchsorted(TIMES_S)]
    rows = boxes(along_m, (lane - 0.5) * 2.5, (1.4, 0.7), first_id + 100 * lane + ids)
    return rows[(since_s > 3) & (keys[-1][0] + 3 > TIMES_S)]


def boxes(along_m, across_m, size_m, ids):
    rows = np.empty((len(TIMES_S), 7))
    rows[:, 0], rows[:, 1], rows[:, 4:6], rows[:, 6] = (
        np.arange(len(rows)) + 1,
        ids,
        np.multiply(size_m, PX),
        0.9,
    )
    rows[:, 2], rows[:, 3] = (along_m - size_m[0] / 2) * PX, (across_m - size_m[1] / 2) * PX
    return rows


def swum(*everyone, anchors=None):
    return swim(np.vstack(everyone), POOL, TIMES_S, anchors)


def totals(race, lane):
    return [lap.total_s for lap in race.laps if lap.lane == lane]


def test_a_lane_is_one_swimmer_and_a_judge_beside_an_empty_one_is_none():
    judge = boxes(np.interp(TIMES_S, [3, 20, 40], [1, 24, 1]), 9.0, (0.6, 2.6), 1)
    timekeeper = boxes(24.2, 3.7, (0.6, 2.6), 2)
    everyone = swimmer(1), swimmer(2, lap_s=17, laps=3)
    race = swum(*everyone, judge, timekeeper)
    assert np.bincount(race.rows[:, 1].astype(int)).tolist() == [0, *map(len, everyone)]
    assert totals(race, 1) == pytest.approx([15, 30], abs=0.15)
    assert totals(race, 2) == pytest.approx([17, 34, 51], abs=0.15)
    assert race.laps[-1][:4] == (2, 2, 3, 75)
    assert race.laps[-1].split_s == pytest.approx(17, abs=0.05)
    assert set(race.places[:, 1]) == {1, 2}


def test_an_early_starter_is_timed_from_the_signal_that_the_others_took():
    race = swum(swimmer(1), swimmer(2, start_s=2.2), swimmer(3))
    assert totals(race, 2) == pytest.approx([14.2, 29.2], abs=0.2)


@pytest.mark.parametrize("out_m", [6, 15])
def test_a_recalled_start_is_no_lap(out_m):
    recalled = [(2, -0.4), (2 + out_m / 2, out_m), (28, 0.7), (33, 0.7), (34, -0.4)]
    race = swum(swimmer(1, start_s=40, before=recalled), swimmer(2, start_s=40))
    assert totals(race, 1) == pytest.approx([15, 30], abs=0.15)


def test_laps_count_afresh_in_the_next_heat():
    second = swimmer(1, start_s=60, lap_s=16, first_id=50)
    race = swum(swimmer(1), second[second[:, 0] > 50 * FPS])
    assert [lap.lap for lap in race.laps] == [1, 2, 1, 2]
    assert totals(race, 1) == pytest.approx([15, 30, 16, 32], abs=0.15)


def test_a_race_that_is_joined_midway_counts_from_the_first_turn():
    rows = swimmer(3, laps=3)
    race = swum(rows[rows[:, 0] > 9 * FPS])
    assert [(lap.lap, lap.since) for lap in race.laps] == [(1, "turn"), (2, "turn")]
    assert totals(race, 3) == pytest.approx([15, 30], abs=0.1)


def test_a_turn_that_was_not_seen_costs_two_splits_but_not_the_total(tmp_path):
    rows = swimmer(1, laps=4)
    race = swum(rows[(rows[:, 0] < 29.5 * FPS) | (rows[:, 0] > 36 * FPS)])
    assert [lap.lap for lap in race.laps] == [1, 3, 4]
    assert totals(race, 1) == pytest.approx([15, 45, 60], abs=0.15)
    write_laps(tmp_path / "laps.csv", race.laps)
    splits_s = [lap.split_s for lap in read_laps(tmp_path / "laps.csv")]
    assert splits_s == pytest.approx([15, np.nan, 15], abs=0.15, nan_ok=True)


def test_a_track_that_slips_into_the_next_lane_is_cut():
    one, two = swimmer(1), swimmer(2)
    is_late = one[:, 0] > 12 * FPS
    one[is_late, 1], two[is_late, 1] = two[is_late, 1], one[is_late, 1]
    rows = swum(one, two).rows
    assert len(rows) > 0.99 * 2 * len(one)
    assert (rows[:, 1] == rows[:, 3] // 100 + 1).all()


def test_a_pan_is_taken_out_though_its_measure_drifts_by_more_than_a_lane():
    rows = np.vstack([swimmer(1), swimmer(2, lap_s=16), swimmer(4)])
    pan_px, anchors = 300 * np.sin(TIMES_S / 5), np.tile(np.eye(3), (len(TIMES_S), 1, 1))
    rows[:, 2] -= pan_px[rows[:, 0].astype(int) - 1]
    anchors[:, 0, 2], anchors[:, 1, 2] = pan_px + 3 * TIMES_S, 3.5 * TIMES_S
    anchors[200:210] = np.nan
    race = swum(rows, anchors=anchors)
    assert len(race.rows) > 0.98 * len(rows)
    assert (race.rows[:, 1] == race.rows[:, 3] // 100 + 1).all()
    assert totals(race, 2) == pytest.approx([16, 32], abs=0.3)


def test_tracks_are_kept_as_they_are_while_the_pool_is_out_of_sight():
    anchors = np.tile(np.eye(3), (len(TIMES_S), 1, 1))
    anchors[25 * FPS :] = np.nan
    race = swum(rows := swimmer(1), anchors=anchors)
    assert (len(race.rows), set(race.rows[:, 1])) == (len(rows), {1, 5})
    assert totals(race, 1) == pytest.approx([15], abs=0.3)


def test_an_empty_pool_has_no_laps(tmp_path):
    race = swum(np.zeros((0, 7)))
    write_laps(tmp_path / "laps.csv", race.laps)
    assert (len(race.rows), len(race.places), read_laps(tmp_path / "laps.csv")) == (0, 0, [])


def test_corners_in_the_wrong_order_and_impossible_lanes_are_refused():
    turned = Pool(Pitch(CORNERS[2:] + CORNERS[:2], (25, 10)), 4)
    with pytest.raises(SkytrailError, match="must lie along lane 1"):
        swim(swimmer(2), turned, TIMES_S, None)
    with pytest.raises(SkytrailError, match="cannot have 8 lanes"):
        Pool(Pitch(CORNERS, (20, 50)), 8)


@pytest.mark.parametrize("mode", [(), ("--offline",)])
def test_the_command_times_a_simulated_race(mode, run_skytrail, tmp_path):
    race, out = Race(11), tmp_path / "out"
    write_race(tmp_path, race, FPS, filmed=False, overwrite=False)
    pool = "--corners", ",".join(map(str, race.corners_px.ravel() + 1)), "--lanes", race.lanes
    given = "--detections", tmp_path / "det/det.txt", "--size", f"{race.length_m}x{race.width_m}"
    result = run_skytrail("track-all", *given, *pool, *mode, "--out", out)
    assert (result.returncode, result.stderr) == (0, "")
    assert set(np.loadtxt(out / "tracks.txt", delimiter=",")[:, 1]) == set(race.swimmers)
    true_s = [wall_s - race.start_s for one in race.swimmers.values() for wall_s in one.walls_s]
    assert [lap.total_s for lap in read_laps(out / "laps.csv")] == pytest.approx(true_s, abs=0.5)
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["sport"], summary["lanes"]) == ("swimming", race.lanes)
