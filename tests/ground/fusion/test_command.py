import csv
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
from typer.testing import CliRunner

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail.site.terrain import write_terrain
from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.rig.model import Clock, Rig, RigCamera
from skytrail_ground.fusion import maps
from skytrail_ground.fusion.cli import app
from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.fusion.sightings import across
from skytrail_ground.scoring.trajectory import read_track, score_track
from tests.ground.fusion.scenes import CAMERAS, ORIGIN, TERRAIN, errors_m, racer

LENS = Camera.from_fov(1920, 1080, 2.3)
NASTY = ['=HYPERLINK("x",1)', "<b>Zoë</b> & ]]> [red]", "'+1"]


def laps(time_s):
    return racer(time_s % 100)


def rig_of(later_s=0.0, **known):
    cameras = {}
    for number, (name, place) in enumerate(CAMERAS.items()):
        forward = (racer(4.0) - place)[None] / np.linalg.norm(racer(4.0) - place)
        (right, up), clock = across(forward)[0], Clock(later_s - 7.3 * number)
        cameras[name] = RigCamera(
            name, LENS, np.array(place, float), np.column_stack([forward[0], right, -up]), clock
        )
    return Rig(cameras, **({"origin": ORIGIN} | known))


@pytest.fixture(scope="module")
def shoot(tmp_path_factory):
    """Three runs, of which the second is out of sight for two seconds."""
    folder, rng = tmp_path_factory.mktemp("fusion") / "Sölden day", np.random.default_rng(0)
    for name, camera in rig_of().cameras.items():
        spans = ((0, 8), (100, 103), (105, 108), (200, 208))
        time_s = np.concatenate([np.arange(*span, 1 / 30) for span in spans]) + rng.uniform(0, 0.03)
        pixels = LENS.pixels((laps(time_s) - camera.position_m) @ camera.enu_from_camera)
        rows = np.column_stack([camera.clock.own_s(time_s), rng.normal(pixels, 0.2)])
        (folder / name).mkdir(parents=True)
        write_camera(LENS, folder / name / "camera.yaml")
        np.savetxt(folder / name / "points.csv", rows, "%.4f", ",", header="time_s,x,y", comments="")
    return folder


@pytest.fixture
def fuse(shoot, tmp_path):
    def run(*options, rig=None, shoot=shoot):
        write_rig(rig or rig_of(), tmp_path / "given.toml")
        arguments = [shoot, "--rig", tmp_path / "given.toml", "--out", tmp_path / "out", *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output

    return run


def names(folder):
    return [run.name for run in read_fused(folder).runs]


def test_the_line_and_its_runs(fuse, tmp_path):
    assert "m/s" in fuse()
    runs = read_fused(tmp_path / "out").runs
    assert [(run.name, len(run.trajectory.segments())) for run in runs] == [
        ("Run 1", 1),
        ("Run 2", 2),
        ("Run 3", 1),
    ]
    assert max(errors_m(run.trajectory, laps).mean() for run in runs) < 0.05
    assert (tmp_path / "out/trajectory.csv").read_text().startswith("time_s,id,x_m,y_m,z_m,vx_m_s,")


def test_maps_keep_places_gaps_and_names(fuse, tmp_path):
    output = fuse(*(f"--name={number}={name}" for number, name in enumerate(NASTY, 1)))
    assert all(name in output for name in NASTY)
    out = tmp_path / "out"
    gpx, kml = (ElementTree.parse(out / f"trajectory.{kind}") for kind in ("gpx", "kml"))
    features = json.loads((out / "trajectory.geojson").read_text())["features"]
    assert [name.text for name in gpx.findall("{*}trk/{*}name")] == NASTY
    assert [name.text for name in kml.findall(".//{*}Placemark/{*}name")] == NASTY
    assert [feature["properties"]["name"] for feature in features] == names(out) == NASTY
    with (out / "runs.csv").open(encoding="utf-8") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [f"'{NASTY[0]}", NASTY[1], "''+1"]

    lines = [part for feature in features for part in feature["geometry"]["coordinates"]]
    for line, segment, text in zip(
        lines, gpx.findall(".//{*}trkseg"), kml.findall(".//{*}coordinates"), strict=True
    ):
        points = [(p.get("lon"), p.get("lat"), p.findtext("{*}ele")) for p in segment]
        assert np.array(points, float).tolist() == line == [json.loads(f"[{p}]") for p in text.text.split()]
    assert len(lines) == 4
    longitude, latitude, height_m = lines[0][-1]
    east_m, north_m, up_m = read_fused(out).runs[0].trajectory.position_enu_m[-1]
    at = pyproj.Proj(proj="aeqd", lat_0=46.5, lon_0=8.0, ellps="WGS84")(longitude, latitude)
    assert (*at, height_m) == pytest.approx((east_m, north_m, 2000 + up_m), abs=0.05)


def test_an_unknown_scale_shows_no_metres(fuse, tmp_path):
    fuse()
    output = fuse("--overwrite", rig=rig_of(scale_known=False, up_known=False, origin=None))
    assert "m/s" not in output
    assert " m " not in output
    assert "no scale" in output
    header = (tmp_path / "out/trajectory.csv").read_text().splitlines()[0].split(",")
    assert [name for name in header if name.endswith(("_m", "_m_s"))] == ["x_m", "y_m", "z_m"]
    assert not any((tmp_path / "out" / name).exists() for name in maps.FILES)
    assert not read_fused(tmp_path / "out").scale_known


def test_names_survive_a_new_clock_and_new_numbers(fuse, shoot, tmp_path):
    fuse("--name", "1=Anna")
    table = tmp_path / "out/runs.csv"
    table.write_text(table.read_text().replace("Run 3", "Zoë").replace(",", ";"), encoding="utf-8-sig")
    assert names(tmp_path / "out") == ["Anna", "Run 2", "Zoë"]
    moved = shutil.copytree(shoot, tmp_path / "shoot")
    fuse("--overwrite", shoot=moved)
    assert names(tmp_path / "out") == ["Run 1", "Run 2", "Run 3"]

    fuse("--overwrite", "--name", "1=Anna", "--name", "3=Zoë", shoot=moved)
    for points in moved.glob("*/points.csv"):
        lines = points.read_text().splitlines(keepends=True)
        points.write_text("".join([lines[0], *lines[241:]]))
    assert "No run fits the name 'Anna'" in fuse("--overwrite", rig=rig_of(later_s=100), shoot=moved)
    assert names(tmp_path / "out") == ["Run 1", "Zoë"]


def test_a_name_is_not_lost_in_silence_when_two_runs_become_one(fuse, tmp_path):
    (tmp_path / "names.csv").write_text("id,name,start_s,end_s\n2,Ben,100,102\n3,Cleo,105,108\n")
    assert "No run fits the name 'Ben'" in fuse("--names", tmp_path / "names.csv")
    assert "No run fits" not in fuse("--overwrite", "--name", "2=Dan")
    assert names(tmp_path / "out") == ["Run 1", "Dan", "Run 3"]


def test_the_report_of_an_earlier_line_goes_with_it(fuse, tmp_path):
    (out := tmp_path / "out").mkdir()
    files = {"report.html", "splits.csv", "taps.json", "notes.txt"}
    for name in files:
        (out / name).write_text("")
    fuse()
    assert all((out / name).exists() for name in files)
    assert "run `skytrail report` again" in fuse("--overwrite")
    assert {name for name in files if (out / name).exists()} == {"taps.json", "notes.txt"}


def test_names_from_a_file(fuse, tmp_path):
    (tmp_path / "names.csv").write_text("ID,Name\n2,  Ben B \n")
    fuse("--names", tmp_path / "names.csv")
    assert names(tmp_path / "out") == ["Run 1", "Ben B", "Run 3"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"id,name\n1,Zo\xeb\n", "line 2: name is not UTF-8"),
        (b"id,name\n1,a\n1,b\n", "line 3"),
        (b"id,name\n0,a\n", "from 1"),
    ],
)
def test_bad_names(fuse, tmp_path, content, problem):
    (tmp_path / "names.csv").write_bytes(content)
    with pytest.raises(SkytrailError, match=problem):
        fuse("--names", tmp_path / "names.csv")
    with pytest.raises(SkytrailError, match="NUMBER=NAME"):
        fuse("--name", "Anna")


def test_terrain_lets_one_camera_do(fuse, tmp_path):
    rig = replace(rig_of(), cameras={"top": rig_of().cameras["top"]})
    with pytest.raises(SkytrailError, match="--terrain"):
        fuse(rig=rig)
    assert not (tmp_path / "out").exists()
    write_terrain(tmp_path / "hill.npz", TERRAIN)
    assert "does not place them: left, right" in fuse("--terrain", tmp_path / "hill.npz", rig=rig)
    assert errors_m(read_fused(tmp_path / "out").runs[0].trajectory, laps).mean() < 0.5


def test_earlier_results_outlive_a_refusal_and_a_full_disk(fuse, tmp_path, monkeypatch):
    fuse("--name", "1=Anna")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(SkytrailError, match="--overwrite"):
        fuse()
    with pytest.raises(SkytrailError, match="not the shoot's"):
        fuse("--overwrite", rig=Rig({"other": rig_of().cameras["top"]}))

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(maps, "write_maps", full)
    with pytest.raises(OSError, match="No space"):
        fuse("--overwrite")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_real_flight_with_no_rig(shared, run_skytrail, tmp_path):
    flight = shared / "data/shoots/eth_flight1"
    result = run_skytrail("fuse", flight, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    errors = score_track(read_track(flight / "truth.csv"), read_track(tmp_path / "trajectory.csv")).errors_m
    assert errors.mean() < 0.04
    assert len(errors) > 0.95 * 634
    fused = read_fused(tmp_path)
    assert (len(fused.runs), len(fused.rest), fused.scale_known) == (1, 0, False)
