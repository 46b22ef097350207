"""A day of twenty runs, from the memory cards to the fused line."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from typer.testing import CliRunner

from skytrail.table import read_table
from skytrail_calibration.shoot import read_shoot
from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.sports.analysis import analyse
from skytrail_hil.cli import app
from tests.ground.sports.lines import line_of

SHORT = ("--set", "world.length_m=150", "--set", "camera.fps=15")
PLACE = ("x_m", "y_m", "z_m")


def day(*arguments):
    return CliRunner().invoke(app, ["day", *SHORT, *map(str, arguments)])


def test_twenty_runs_are_imported_and_fused(run_skytrail, tmp_path):
    cards, folder, out = tmp_path / "cards", tmp_path / "shoot", tmp_path / "fused"
    assert day("--out", cards).exit_code == 0
    truth = json.loads((cards / "truth.json").read_text())
    result = run_skytrail("import", cards, "--out", folder)
    assert result.returncode == 0, result.stderr
    assert "ground01: its clock seems to be 1:00:00 ahead of GNSS time" in result.stdout
    assert not any(folder.rglob("truth.*"))

    shoot = read_shoot(folder)
    starts_s = [each["started_s"] for name, each in truth.items() if "/" in name]
    assert [len(view.videos) for view in shoot.views] == [0, 0, 0, 5, 2, 3]
    for view, start_s in zip(shoot.views, starts_s, strict=True):
        offset_s, sigma_s, _ = shoot.first_offset(shoot.views[0], view)
        assert offset_s == pytest.approx(start_s - starts_s[0], abs=sigma_s)
        assert sigma_s < (0.1 if view.flight else 61)

    result = run_skytrail("fuse", folder, "--out", out)
    assert result.returncode == 0, result.stderr
    assert "left out" not in result.stdout
    fused = read_fused(out)
    assert len(fused.runs) == 20
    true, true_runs = read_table(cards / "truth.csv", ("time_s", *PLACE, "run")), []
    for run in fused.runs:
        rows = true.columns["run"] == run.id
        time_s, true_m = true.columns["time_s"][rows] - starts_s[0], true.numbers(*PLACE)[rows]
        errors_m = np.linalg.norm(run.trajectory.position_at(time_s) - true_m, axis=1)
        assert np.isfinite(errors_m).mean() > 0.9
        assert np.nanmean(errors_m) < 0.45
        assert np.mean(run.trajectory.views >= 2) > 0.5
        fine_s = np.arange(time_s[0], time_s[-1], 0.02)
        true_runs.append(replace(run, trajectory=line_of(fine_s, CubicSpline(time_s, true_m)(fine_s))))

    found, wanted = analyse(fused), analyse(replace(fused, runs=true_runs))
    assert {split.status for result in found.runs for split in result.splits} == {"passed"}
    # From gate to gate: the truth does not hold the wait by which a start is timed.
    found_s, wanted_s = (
        np.array([[split.sector_s.value for split in result.splits[2:]] for result in each.runs])
        for each in (found, wanted)
    )
    assert abs(found_s - wanted_s).mean() < 0.01


def test_a_day_is_replaced_only_when_asked(tmp_path):
    assert day("--out", tmp_path, "--runs", 2).exit_code == 0
    assert "already exists" in str(day("--out", tmp_path).exception)
    assert day("--out", tmp_path, "--runs", 1, "--set", "ground_cameras=1", "--overwrite").exit_code == 0
    assert [view.name for view in read_shoot(tmp_path).views] == ["drone", "ground01"]
    assert not (tmp_path / "ground02").exists()
