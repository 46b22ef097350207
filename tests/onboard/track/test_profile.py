import csv

import pytest

import skytrail
from skytrail.config import load_config
from skytrail.errors import SkytrailError
from skytrail.preflight.checks import CHECKS, Bench
from skytrail.track.profile import RANGES, write_profile
from skytrail.track.settings import TrackerSettings
from tests.onboard.flight.scene import BOX_IN_VIDEO, write_video


def test_a_profile_changes_only_what_it_names(tmp_path):
    write_profile(path := tmp_path / "profile.toml", {"agility": 4, "stretch": 0.25}, "For slalom.")
    assert skytrail.load_profile(str(path)) == TrackerSettings(agility=4, stretch=0.25)
    assert skytrail.load_profile(None) == TrackerSettings()
    assert all(low < getattr(TrackerSettings, name) < high for name, (low, high) in RANGES.items())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "version is missing"),
        ("version = 2\n[tracker]", "version must be 1, not 2"),
        ("version = 1", "tracker is missing"),
        ("version = 1\n[tracker]\nagility = 60", "tracker.agility must be less than or equal to 6"),
        ("version = 1\n[tracker]\nagility = nan", "tracker.agility must be a finite number"),
        ("version = 1\n[tracker]\nagilty = 2", "did you mean tracker.agility"),
        ("version = 1\n[tracker]\nrecovery_evidence = 0", "there is no key 'tracker.recovery_evidence'"),
    ],
)
def test_a_bad_or_unsafe_profile_is_refused(tmp_path, text, cause):
    (path := tmp_path / "profile.toml").write_text(text)
    with pytest.raises(SkytrailError, match=cause):
        skytrail.load_profile(path)


def test_check_reads_the_profile_beside_drone_toml(tmp_path):
    (tmp_path / "drone.toml").write_text('[tracker]\nprofile = "slalom.toml"')
    bench = Bench(load_config(tmp_path / "drone.toml"), None)
    with pytest.raises(SkytrailError, match=r"slalom\.toml is not a file"):
        list(CHECKS["tracker"](bench))
    write_profile(tmp_path / "slalom.toml", {}, "")
    assert "is a valid profile" in next(CHECKS["tracker"](bench)).text


def test_track_and_the_api_follow_the_profile(model_onnx, run_skytrail, tmp_path):
    video, pick = write_video(tmp_path / "run.mp4"), skytrail.Box(*map(float, BOX_IN_VIDEO.split(",")))
    write_profile(profile := tmp_path / "profile.toml", {"centre_gain": 1.0, "outline_gain": 0.2}, "")
    plain, tuned = (
        [t.box.w for t in skytrail.track_video(video, pick, model=model_onnx, profile=each) if t.box]
        for each in (None, profile)
    )
    result = run_skytrail(
        "track", video, "--box", BOX_IN_VIDEO, "--model", model_onnx, "--profile", profile, "--out", tmp_path
    )
    assert result.returncode == 0, result.stderr
    written = [
        float(row["w"])
        for row in csv.DictReader((tmp_path / "target.csv").read_text().splitlines())
        if row["w"]
    ]
    assert written == pytest.approx(tuned, abs=0.01)
    assert written != pytest.approx(plain, abs=0.01)
