"""Other programs' files, and `skytrail calibrate convert`."""

import json
import re
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from skytrail.cli import app
from skytrail.config import Config, with_options
from skytrail.config.read import read_tables
from skytrail.errors import SkytrailError
from skytrail.flight.loop import make_setup
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import read_camera, to_opencv
from skytrail_calibration.formats import read_any_cameras, read_any_rig, read_lens
from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.rig.model import Clock, Mounting, Rig, RigCamera

LENS = Camera(640, 480, 500, 501, 320.5, 240.5, (-0.2, 0.05, 0.001, 0, 0))
MATRIX, TERMS = map(np.array, to_opencv(LENS))
KALIBR = """
cam0:
  camera_model: pinhole
  intrinsics: [500, 501, 320, 240]
  distortion_model: radtan
  distortion_coeffs: [-0.2, 0.05, 1e-03, 0]
  resolution: [640, 480]
"""
PLAIN = """
image_width: 640
image_height: 480
K: [[500, 0, 320], [0, 501, 240], [0, 0, 1]]
D: [-0.2, 0.05, 0.001, 0, 0]
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(shared):
    return shared / "data/calibration"


def convert(*arguments):
    result = CliRunner().invoke(app, ["calibrate", "convert", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def store(path, **values):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in values.items():
        storage.write(key, value)
    storage.release()
    return path


def pixels(camera, points_m):
    return camera.lens.pixels((points_m - camera.position_m) @ camera.enu_from_camera)


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_what_opencv_writes(tmp_path, suffix):
    size = {"image_width": 640, "image_height": 480}
    path = store(
        tmp_path / f"lens{suffix}", **size, cameraMatrix=MATRIX, distCoeffs=np.pad(TERMS, (0, 9))[None]
    )
    assert read_lens(path).pixels([[1, 0.4, 0.3]]) == pytest.approx(LENS.pixels([[1, 0.4, 0.3]]))
    store(path, **size, fisheye_model=1, camera_matrix=MATRIX, distortion_coefficients=TERMS[:4, None])
    assert read_lens(path).fisheye


def test_an_opencv_stereo_pair_is_a_rig_in_a_unit_that_must_be_given(tmp_path):
    turn, shift, point = np.array([0, 0.2, 0.1]), np.array([-80.0, 1, 2]), np.array([[100.0, -50, 900]])
    lenses = {"M1": MATRIX, "D1": TERMS[None], "M2": MATRIX, "D2": TERMS[None]}
    path = store(tmp_path / "pair.yml", **lenses, R=cv2.Rodrigues(turn)[0], T=shift[:, None])
    with pytest.raises(SkytrailError, match="does not give the picture's size"):
        read_lens(path, name="left", size=(768, 576))
    with pytest.raises(SkytrailError, match="is not that of 1280x960"):
        convert(path, "--size", "1280x960", "--to", "rig", "--out", "rig.toml")
    convert(path, "--size", "640x480", "--to", "rig", "--out", "unknown.toml")
    assert not read_any_rig(tmp_path / "unknown.toml").scale_known
    with pytest.raises(SkytrailError, match="already Skytrail's rig"):
        convert("unknown.toml", "--unit", "mm", "--to", "rig", "--out", "unknown.toml", "--overwrite")
    convert(path, "--size", "640x480", "--unit", "mm", "--to", "rig", "--out", "rig.toml")
    expected = cv2.projectPoints(point, turn, shift, MATRIX, TERMS)[0][0] + 0.5
    assert pixels(read_any_rig(tmp_path / "rig.toml").cameras["right"], point / 1000) == pytest.approx(
        expected, abs=0.01
    )


def test_a_lens_is_scaled_only_where_that_is_exact_and_fly_reads_it(tmp_path):
    (path := tmp_path / "camchain.yaml").write_text(KALIBR)
    assert read_lens(path, name="north", size=(1280, 960)).cx == 641
    assert make_setup(with_options(Config(), {"camera.lens": path}), live=True).lens.cy == 240.5
    with pytest.raises(SkytrailError, match=r"camchain.yaml: .* does not scale to 1280x720"):
        read_lens(path, size=(1280, 720))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KALIBR.replace("pinhole", "omni"), "omni-radtan model"),
        (KALIBR.replace("radtan", "fov"), "pinhole-fov model"),
        (KALIBR.replace("501", "501,5"), "needs 4 intrinsics"),
        (KALIBR.replace("resolution", "size"), "cam0.resolution: Field required"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), "several cameras"),
        (KALIBR + f"  T_cam_imu: {np.ones((4, 4)).tolist()}", "not a rotation"),
        (PLAIN.replace("0, 0]\n", "0]\n"), "a fisheye's or a pinhole's"),
        (PLAIN.replace("0, 0]\n", "0, 0, 0, 0, 0, 1, 0, 0, 0]\n"), "thin prism"),
        (PLAIN.replace("500, 0", "500, 1"), "without skew"),
        (PLAIN.replace("640", "640.5"), "two whole numbers"),
        (PLAIN.replace("501", "wide"), "'wide'"),
        (PLAIN + "distortion_model: kb8", "'kb8' is not supported"),
        ("[image]\nwidth\n640\n", "no camera matrix"),
        ("<Camera><Geometry/><Intrinsic/><Extrinsic/></Camera>", "lacks 'width'"),
        ("<Camera>", "no element found"),
        ("[" * 5000, "is not a lens or rig"),
        ("", "is not a lens or rig"),
        ("#" * 600_000, "larger than 500 kB"),
    ],
    ids=lambda value: re.sub(r"\W", "", value)[-20:],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, cause):
    (path := tmp_path / "lens.yaml").write_text(text)
    with pytest.raises(SkytrailError, match=cause) as caught:
        read_lens(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


def test_a_rig_goes_to_anipose_and_back_and_to_ros(tmp_path):
    turn, points_m = cv2.Rodrigues(np.array([0.1, 0.2, 0.3]))[0], np.array([[30.0, 4, -2], [20, 9, -5]])
    wide = Camera(640, 480, 200, 200, 320, 240, (0.01, 0.002, 0, 0), fisheye=True)
    fixed = [RigCamera("../Süd", LENS, np.array([1.0, 2, 3]), turn), RigCamera("b", wide, clock=Clock(2.5))]
    moving = RigCamera("drone", LENS, mounting=Mounting())
    write_rig(Rig({camera.name: camera for camera in [*fixed, moving]}), tmp_path / "rig.toml")
    output = convert("rig.toml", "--to", "anipose", "--out", "calibration.toml")
    assert "fixed pose: drone" in output
    assert "../Süd 2.500 s, b 0.000 s" in output
    back = read_any_rig(tmp_path / "calibration.toml")
    assert (back.scale_known, back.up_known) == (True, True)
    for camera, table in zip(fixed, read_tables(tmp_path / "calibration.toml").values(), strict=False):
        project = cv2.fisheye.projectPoints if table["fisheye"] else cv2.projectPoints
        terms = [np.array(table[key]) for key in ("rotation", "translation", "matrix", "distortions")]
        assert project(points_m[:, None], *terms)[0][:, 0] + 0.5 == pytest.approx(pixels(camera, points_m))
        assert pixels(back.cameras[camera.name], points_m) == pytest.approx(pixels(camera, points_m))
    convert("rig.toml", "--to", "ros", "--out", "shoot")
    assert [read_camera(tmp_path / "shoot" / name / "camera.yaml") for name in ("_._Süd", "b")] == [
        LENS,
        wide,
    ]
    with pytest.raises(SkytrailError, match="already exists"):
        convert("rig.toml", "--to", "ros", "--out", "shoot")
    with pytest.raises(SkytrailError, match="holds one lens"):
        convert("rig.toml", "--to", "ros", "--out", "camera.yaml")


@pytest.mark.parametrize(
    ("name", "size", "fx", "cx", "terms"),
    [
        ("opencv/left_intrinsics.yml", (640, 480), 535.916, 342.283, 5),
        ("opencv/tutorial_camera_charuco.yml", (640, 480), 452.511, 317.703, 5),
        ("ros/calib5.ini", (640, 480), 369.345, 320.739, 5),
        ("ros/calib8.ini", (640, 480), 369.345, 320.739, 8),
        ("ros/ost.txt", (1920, 1080), 1588.053, 964.987, 5),
        ("ros/ost.yaml", (1920, 1080), 1588.053, 964.987, 5),
        ("ros/test_calibration.yaml", (640, 480), 1168.68, 295.015, 5),
        ("kalibr_raw/camchain.yaml", (752, 480), 461.487, 356.391, 4),
    ],
)
def test_real_lens_files(data, name, size, fx, cx, terms):
    lens = read_lens(data / "calib_formats" / name)
    assert (lens.width, lens.height, len(lens.distortion), lens.fisheye) == (*size, terms, terms == 4)
    assert (lens.fx, lens.cx - 0.5) == pytest.approx((fx, cx), abs=0.001)


@pytest.mark.parametrize(
    ("name", "baseline_m"),
    [("euroc_mav", 0.110), ("rs_t265", 0.063), ("tum_vi", 0.101), ("uzhfpv_outdoor", 0.079)],
)
def test_kalibrs_second_camera_is_to_the_right_of_the_first(data, tmp_path, name, baseline_m):
    paths = [data / "calib_formats/kalibr_openvins" / name / "kalibr_imucam_chain.yaml"]
    if "T_cn_cnm1" in (text := paths[0].read_text()):
        paths.append(tmp_path / "chain.yaml")
        paths[1].write_text(text.replace("T_cam_imu", "unused"))
    for path in paths:
        left, right = read_any_rig(path).cameras.values()
        assert (right.position_m - left.position_m) @ left.enu_from_camera == pytest.approx(
            [0, baseline_m, 0], abs=0.003
        )


def test_the_copied_anipose_camera_is_refused_and_the_unit_is_not_guessed(data, tmp_path):
    path = data / "anipose_charuco/calibration.toml"
    with pytest.raises(SkytrailError, match="side and top have the very same pose"):
        read_any_rig(path)
    convert(path, "--camera", "back", "--camera", "top", "--to", "anipose", "--out", "two.toml")
    assert not read_any_rig(tmp_path / "two.toml").scale_known
    assert read_tables(tmp_path / "two.toml")["cam_0"]["translation"] == pytest.approx(
        read_tables(path)["cam_0"]["translation"]
    )


@pytest.mark.parametrize("name", ["Calib_qualisys.toml", "Calib.qca.txt", "Calib_scene.toml"])
def test_pose2sims_athlete_reprojects(data, name):
    rig = read_any_rig(data / "pose2sim_demo/calibration" / name)
    assert (rig.scale_known, rig.up_known) == (True, True)
    (trc,) = (data / "pose2sim_demo/balancing/pose-3d").iterdir()
    names, rows = trc.read_text().splitlines()[3].split("\t"), np.loadtxt(trc, skiprows=5)
    joints = {"LShoulder": 5, "RShoulder": 6, "LHip": 11, "RHip": 12}
    joints_m = np.stack([rows[:, names.index(joint) + np.array([2, 0, 1])] for joint in joints], axis=1)
    for at, camera in enumerate(rig.cameras.values(), start=1):
        errors_px = []
        files = sorted((data / f"pose2sim_demo/balancing/pose/cam0{at}_json").iterdir())
        for path, points_m in zip(files, joints_m, strict=False):
            people = [person["pose_keypoints_2d"] for person in json.loads(path.read_text())["people"]]
            seen = np.reshape(people, (-1, 25, 3))[:, list(joints.values()), :2]
            errors_px.append(np.linalg.norm(seen - pixels(camera, points_m), axis=2).min(axis=0))
        assert np.median(errors_px) < (20, 12, 27, 16)[at - 1]


def test_the_people_of_pets_are_of_human_height(data):
    (camera,) = read_any_rig(data / "pets09/calibration/View_001.xml").cameras.values()
    boxes = ElementTree.parse(data / "pets09/annotations/PETS2009-S2L1.xml").iter("box")
    x, y, h = np.array([[float(box.get(key)) for key in ("xc", "yc", "h")] for box in boxes]).T
    feet, head = (
        camera.lens.rays(np.column_stack([x, y + side * h / 2])) @ camera.enu_from_camera.T
        for side in (1, -1)
    )
    away_m = -camera.position_m[2] / feet[:, 2] * np.hypot(*feet.T[:2])
    assert np.median(camera.position_m[2] + away_m * head[:, 2] / np.hypot(*head.T[:2])) == pytest.approx(
        1.749, abs=0.01
    )


def test_several_files_make_a_rig_only_if_they_share_a_world(data, tmp_path):
    convert(*sorted((data / "pets09/calibration").iterdir())[:6], "--to", "rig", "--out", "rig.toml")
    assert len(read_any_cameras(tmp_path / "rig.toml").entries) == 6
    (tmp_path / "cam0.yaml").write_text(KALIBR)
    with pytest.raises(SkytrailError, match="no pose"):
        convert("cam0.yaml", data / "calib_formats/ros/ost.txt", "--to", "rig", "--out", "other.toml")
