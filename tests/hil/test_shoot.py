"""What the real flight code logs, read as a shoot."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from skytrail.table import read_table
from skytrail_calibration.shoot import read_shoot
from skytrail_hil.cli import app


@pytest.fixture
def folder(tmp_path, monkeypatch):
    # Or else what a cut log keeps would depend on how busy the computer was.
    monkeypatch.setattr("skytrail.flight.log._FLUSH_EVERY_S", 0.0)
    settings = ("--set", "world.length_m=60", "--set", "camera.fps=15", "--set", "ground_cameras=1")
    result = CliRunner().invoke(app, ["run", "giant-slalom", "--boxes", *settings, "--out", str(tmp_path)])
    assert result.exit_code == 0
    return tmp_path


def test_the_drones_rays_pass_the_athlete_even_after_a_crash(folder):
    columns = ("time_s", "x_m", "y_m", "z_m")
    truth = read_table(folder / "truth.csv", columns).numbers(*columns)
    started_s = json.loads((folder / "truth.json").read_text())["drone"]["started_s"]
    shoot = read_shoot(folder)
    drone, seen, flight = shoot.views[0], shoot.views[0].observations, shoot.views[0].flight
    athlete_m = np.column_stack(
        [np.interp(seen.time_s + started_s, truth[:, 0], axis) for axis in truth.T[1:]]
    )
    rays = np.einsum("nij,nj->ni", flight.poses.enu_from_camera, drone.lens.rays(seen.pixel))
    towards_m = athlete_m - flight.poses.position_m
    assert np.linalg.norm(np.cross(rays, towards_m), axis=1).mean() < 0.5
    assert np.nanmedian(flight.range_m - np.linalg.norm(towards_m, axis=1)) == pytest.approx(0, abs=0.5)
    assert (drone.started.clock, drone.lens_is_guess, shoot.terrain) == ("gnss", False, flight.terrain)
    assert flight.terrain.cell_m == 5
    assert flight.poses.position_sigma_m[-1].max() < 0.1

    log = folder / "drone/flight.mcap"
    log.write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    (folder / "drone/next.mcap").touch()
    shoot = read_shoot(folder)
    assert 0 < len(shoot.views[0].observations) < len(seen)
    assert "next.mcap is empty, so it is left out" in shoot.notes[0]
