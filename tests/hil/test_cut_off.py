"""A full disk or a kill, in each command of the flight code and the simulator that writes a result."""

import json

import pytest
from typer.testing import CliRunner

from skytrail_hil.cli import app
from tests.faults import cut_off, faults, results_in

SHORT = ("--set", "world.length_m=60", "--set", "world.wait_s=0", "--set", "ground_cameras=1")
RUN = ("run", "slalom", "--boxes", *SHORT)


@pytest.fixture(scope="module")
def shoot(tmp_path_factory):
    out = tmp_path_factory.mktemp("earlier") / "Zoë's run"
    assert CliRunner().invoke(app, [*RUN, "--out", str(out)]).exit_code == 0
    return out


@faults
def test_a_run_that_is_cut_off_leaves_the_earlier_one_whole(kill, shoot):
    before = results_in(shoot)
    at_bytes = len(before["drone/flight.mcap"]) // 2
    cut_off("hil", *RUN, "--seed", 1, "--out", shoot, "--overwrite", at_bytes=at_bytes, kill=kill)
    assert results_in(shoot) == before
    assert json.loads(before["summary.json"])["seed"] == 0


@faults
@pytest.mark.parametrize(
    "command", [("day", "--runs", 1, "--batteries", 1), ("gimbal",)], ids=["day", "gimbal"]
)
def test_a_day_or_a_sweep_that_is_cut_off_leaves_nothing(kill, command, shoot, tmp_path):
    cut_off("hil", *command, "--out", tmp_path, at_bytes=400, kill=kill)
    assert results_in(tmp_path) == {}


@faults
def test_init_that_is_cut_off_keeps_the_pilots_settings(kill, tmp_path):
    (tmp_path / "drone.toml").write_text("mine")
    cut_off("init", "--overwrite", at_bytes=1000, kill=kill, cwd=tmp_path)
    assert results_in(tmp_path) == {"drone.toml": b"mine"}
