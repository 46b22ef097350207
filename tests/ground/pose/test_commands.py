import os

import pytest

from benchmarks import rotations, shelf


def test_shelf(shared, run_skytrail, tmp_path):
    """Real OpenPose joints of up to four people, who hide each other."""
    data, shoot, fused = shared / "data/multiview/shelf", tmp_path / "shoot", tmp_path / "fused"
    shelf.write_shoot(data, shoot)
    result = run_skytrail("fuse", shoot, "--sport", "team", "--rig", shoot / "rig.toml", "--out", fused)
    assert result.returncode == 0, result.stderr
    scores = shelf.scores(data, fused)
    assert scores["covered"] >= 0.99 * scores["true poses"]
    assert scores["mean error, mm"] < 50.5
    assert scores["PCP, %"] > 97


def test_a_halfpipes_report_has_its_tricks(run_skytrail, tmp_path):
    shoot, fused = tmp_path / "pipe", tmp_path / "fused"
    settings = ("--set", "world.flips=true", "--set", "world.length_m=68", "--set", "ground_cameras=2")
    for command in (
        ("hil", "run", "halfpipe", "--boxes", *settings, "--out", shoot),
        ("fuse", shoot, "--out", fused),
        ("report", fused),
    ):
        result = run_skytrail(*command)
        assert result.returncode == 0, result.stderr
    page, pairs = (fused / "report.html").read_text(encoding="utf-8"), list(rotations.paired(fused))
    assert [true["flips"] for true, _ in pairs] == [0, 1]
    for true, row in pairs:
        assert rotations.signed(row, "spin_deg") == pytest.approx(true["spin_deg"], abs=40)
        assert (rotations.signed(row, "trick_deg"), int(row["flips"])) == (true["trick_deg"], true["flips"])
        assert f"{row['spin_to']} {row['trick_deg']}" in page


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--poses"], "has no yolov8n-pose.onnx or yolov8n-pose.pt"),
        (["--pose-model", "missing.pt"], "missing.pt does not exist"),
        (["--no-poses", "--pose-model", "missing.pt"], "no use with --no-poses"),
    ],
)
def test_a_pose_model_is_checked_before_anything_else(run_skytrail, tmp_path, options, problem):
    environment = os.environ | {"SKYTRAIL_MODELS": str(tmp_path)}
    result = run_skytrail("fuse", tmp_path, *options, "--out", tmp_path / "out", env=environment)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert problem in result.stderr
