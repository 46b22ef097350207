import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import procrustes

from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail_calibration.rig.file import read_rig, write_rig
from skytrail_calibration.rig.model import Clock, Finding, Mounting, Quality, Rig, RigCamera, about_up
from skytrail_calibration.rig.solve import calibrate_rig
from skytrail_calibration.shoot import Survey, read_shoot
from tests.calibration.rig import scenes
from tests.faults import cut_off, faults, results_in

FIXED = RigCamera(
    'côté "nord"/1',
    scenes.LENS,
    np.array([1.0, 2.0, 3.0]),
    about_up(0.5),
    Clock(-61.25, 1.00004),
    0.02,
    quality=Quality(0.5, 100, 3, 0.1, 0.002, 0.001, 0.03),
    wander=np.array([[0.0, 0.01], [10.0, -0.02]]),
)
MOVING = RigCamera(
    "drone", scenes.LENS, mounting=Mounting(0.01, 0.005, np.array([[0.0, 1, 2, 3], [5, 2, 3, 4]]), 1.01)
)
RIG = Rig(
    {camera.name: camera for camera in (FIXED, MOVING)},
    origin=LocalFrame(47.0, 11.0, 2000.0),
    rig_from_survey=np.eye(3, 4),
    findings=(Finding("weak", "drone", "film more runs"),),
)


def test_a_rig_gives_the_same_rays_after_a_round_trip(tmp_path):
    write_rig(RIG, tmp_path / "rig.toml")
    back = read_rig(tmp_path / "rig.toml")
    assert (back.origin, back.findings) == (RIG.origin, RIG.findings)
    assert back.cameras[FIXED.name].quality == FIXED.quality
    for camera, view in zip((MOVING, FIXED), scenes.make("drone, one run").shoot.views, strict=False):
        for before, after in zip(camera.rays(view), back.cameras[camera.name].rays(view), strict=True):
            np.testing.assert_allclose(after, before, atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version = 1", "version = 2", "version"),
        ("[0.0, 0.0, 1.0]]", "[0.0, 0.0, -1.0]]", "not a rotation"),
        ("clock_rate = 1.00004", "clock_rate = 0.0", "clock_rate"),
        ("[10.0, -0.02]", "[-10.0, -0.02]", "times rise"),
        ("width = 1920", "width = 0", "picture's sides"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, words):
    write_rig(RIG, path := tmp_path / "rig.toml")
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(SkytrailError, match=words):
        read_rig(path)


def test_the_command_writes_the_same_rig_each_time(tmp_path, run_skytrail):
    made = scenes.field(np.random.default_rng(0), 3, span_s=40.0)
    views = tuple(replace(view, name=f"${view.name}^$ [é]") for view in made.shoot.views)
    shoot, out = (
        scenes.save(made._replace(shoot=replace(made.shoot, views=views)), tmp_path / "a day"),
        tmp_path / "rig.toml",
    )
    result = run_skytrail("calibrate", "rig", shoot, "--out", out)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Verdict: good, but with no scale" in result.stdout
    assert " m " not in result.stdout
    assert "UNKNOWN" in out.read_text(encoding="utf-8")
    assert out.with_suffix(".png").stat().st_size > 20_000
    first, second = (calibrate_rig(read_shoot(shoot)) for _ in range(2))
    for name, camera in read_rig(out).cameras.items():
        assert (first.cameras[name].position_m == second.cameras[name].position_m).all()
        assert camera.position_m == pytest.approx(first.cameras[name].position_m, abs=1e-4)
    whole = results_in(tmp_path)
    for kill in (False, True):
        cut_off("calibrate", "rig", shoot, "--out", out, "--overwrite", at_bytes=10_000, kill=kill)
        assert results_in(tmp_path) == whole
    refused = run_skytrail("calibrate", "rig", shoot, "--out", out)
    assert refused.returncode == 1
    assert "already exists" in refused.stderr


def test_a_real_flight_meets_the_published_clocks_and_the_survey(shared):
    shoot = read_shoot(shared / "data/shoots/eth_flight3")
    rig = calibrate_rig(replace(shoot, survey=Survey()))
    # The frame of each camera at cam0's first, and its frames a second.
    published = [(1008.0, 30), (546.98, 29.727), (251.16, 25), (961.02, 29.97), (137.51, 50)]
    for camera, (frame, fps) in zip(list(rig.cameras.values())[1:], published, strict=True):
        assert camera.clock.own_s(0.0) * fps == pytest.approx(frame, abs=1)
    surveyed_m = np.array([shoot.survey.cameras[name] for name in rig.cameras])
    fixed, moved, _ = procrustes(surveyed_m, [camera.position_m for camera in rig.cameras.values()])
    size_m = math.sqrt(((surveyed_m - surveyed_m.mean(axis=0)) ** 2).sum())
    assert np.linalg.norm(fixed - moved, axis=1).mean() * size_m < 0.3


@faults
def test_a_fault_leaves_no_converted_rig(tmp_path, kill):
    write_rig(RIG, tmp_path / "rig.toml")
    out = tmp_path / "out/calibration.toml"
    cut_off(
        "calibrate",
        "convert",
        tmp_path / "rig.toml",
        "--to",
        "anipose",
        "--out",
        out,
        at_bytes=200,
        kill=kill,
    )
    assert results_in(out.parent) == {}
