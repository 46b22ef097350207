"""Ground cameras through a run, a killed station and a report, and the parts that keep the record."""

import csv
import errno
import os
import time
from contextlib import closing
from datetime import datetime, timezone

import numpy as np
import pytest
from playwright.sync_api import expect

from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.shoot import read_shoot
from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.station.recording import LiveRun, Points, Recording
from skytrail_ground.station.runs import Runs
from tests.ground.station.field import Station, athlete_m, filming, rig_of
from tests.onboard.mavlink.peer import wait_for

NAME = '=1+1 <img src=x> "Zoë"'


def test_a_run_survives_a_kill_is_named_and_leads_to_its_report(tmp_path, browser, run_skytrail):
    rig, shoot, start = rig_of(3), tmp_path / "día 1", {"s": np.inf}
    write_rig(rig, tmp_path / "rig.toml")

    def place_m(time_s):
        return athlete_m(time_s - start["s"]) if 0 < time_s - start["s"] < 6 else None

    with closing(Station(shoot, "--rig", tmp_path / "rig.toml")) as first, filming(first.url, rig, place_m):
        wait_for(lambda: {camera["state"] for camera in first.state()["cameras"]} == {"watching"})
        start["s"] = time.monotonic()
        wait_for(lambda: (shoot / "cam2/points.csv").stat().st_size > 1000)
        first.process.kill()
        with closing(Station(shoot, port=first.port)) as station:
            page = browser.new_context(viewport={"width": 1180, "height": 820}, has_touch=True).new_page()
            page.goto(station.url)
            # What was filmed meanwhile has arrived, so fusion finds the run that this station never saw live.
            expect(page.locator("#runs a[href]")).to_have_count(1, timeout=280_000)
            page.locator("#runs input").fill(NAME)
            page.keyboard.press("Enter")
            wait_for(lambda: b"Zo" in station.ask("/report/report.html").body.partition(b"<h2>")[2][:99], 280)
            with page.expect_popup() as opened:
                page.locator("#runs a").tap()
            expect(opened.value.locator("#run-1 h2")).to_have_text(NAME, timeout=120_000)
            assert page.locator("img").count() == 0
            page.context.close()

    assert [row["name"] for row in csv.DictReader((shoot / "runs.csv").read_text().splitlines())] == [
        f"'{NAME}"
    ]
    for view in read_shoot(shoot).views:
        assert np.diff(view.observations.time_s) == pytest.approx([1 / 30] * 179, abs=0.025)
    result = run_skytrail("fuse", shoot, "--rig", shoot / "rig.toml", "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    (run,) = read_fused(tmp_path / "out").runs
    assert run.name == NAME
    assert np.median(run.trajectory.velocity_enu_m_s[:, 1]) == pytest.approx(15, abs=0.3)


def test_a_full_disk_and_a_power_cut_leave_whole_rows(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    points, table = Points(tmp_path, datetime.now(timezone.utc), None), tmp_path / "points.csv"
    points.add(70.0, 1.0, [(1, 2, 3, 4, 5)])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(os, "fsync", full)
        points.write()
    assert (points.stored_s, table.read_text().count("\n")) == (0.0, 1)
    points.write()
    table.write_text(table.read_text() + "1.5000,1.0\0\0")
    points = Points(tmp_path, datetime.now(timezone.utc), None)
    for time_s in (1.001, 2.0):
        points.add(69 + time_s, time_s, [(1, 2, 3, 4, 5)])
    points.write()
    assert table.read_text().split()[1:] == [f"{time_s}.0000,1.00,2.00,3.00,4.00,5" for time_s in (1, 2)]
    assert points.stored_s == 71.0


def test_fusion_joins_what_was_seen_in_parts_and_drops_a_lift_ride_but_no_name(tmp_path):
    with closing(Recording(tmp_path)) as recording:
        runs = Runs(recording)
        for time_s in np.arange(0, 100, 0.1):
            runs.see(time_s, np.array([10 * time_s, 0, 0]), 10.0 * (time_s % 20 < 5))
        assert [run.key for run in recording.journal.runs] == [1, 2, 3, 4, 5]
        runs.rename(2, "Anna\n")
        runs.rename(4, "Ben")
        runs.merge([LiveRun(key=0, start_s=0, end_s=26, top_speed_m_s=9, reported_as=1)], until_s=70)
        kept = [(run.key, run.name, run.reported_as) for run in recording.journal.runs]
        assert kept == [(2, "Anna", 1), (4, "Ben", None), (5, "", None)]
