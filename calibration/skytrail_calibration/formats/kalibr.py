"""Kalibr's camchain files, and OpenVINS's edits of them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, TypeAdapter

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import from_opencv
from skytrail_calibration.formats.entry import Cameras, Entry, Pose

_COEFFICIENTS = {"radtan": 4, "equidistant": 4, "equi": 4, "none": 0}
_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
_Transform = tuple[_Row, _Row, _Row, _Row]


class _Camera(BaseModel):
    camera_model: str
    intrinsics: list[float]
    distortion_model: str
    distortion_coeffs: list[float] = []
    resolution: tuple[int, int]
    T_cam_imu: _Transform | None = None
    T_imu_cam: _Transform | None = None
    T_cn_cnm1: _Transform | None = None
    timeshift_cam_imu: FiniteFloat = 0.0


def read_chain(tables: Mapping[Any, Any]) -> Cameras:
    """The world is the IMU's frame if there is one, and else the first camera's, in OpenCV's axes."""
    names = sorted((key for key in tables if re.fullmatch(r"cam\d+", str(key))), key=lambda key: int(key[3:]))
    stored = TypeAdapter(dict[str, _Camera]).validate_python({name: tables[name] for name in names})
    entries, from_world = list[Entry](), None
    for name, camera in stored.items():
        if camera.T_cam_imu:
            from_world = np.array(camera.T_cam_imu)
        elif camera.T_imu_cam:
            from_world = np.linalg.inv(camera.T_imu_cam)
        elif camera.T_cn_cnm1 and from_world is not None:
            from_world = np.array(camera.T_cn_cnm1) @ from_world
        else:
            from_world = None if entries else np.eye(4)
        pose = None if from_world is None else Pose.from_opencv(from_world[:3, :3], from_world[:3, 3])
        entries.append(Entry(name, _lens(name, camera), pose, camera.timeshift_cam_imu))
    return Cameras(entries, unit_m=1.0)


def _lens(name: str, camera: _Camera) -> Camera:
    model, terms = camera.distortion_model, camera.distortion_coeffs
    if camera.camera_model != "pinhole" or model not in _COEFFICIENTS:
        raise SkytrailError(
            f"{name} has Kalibr's {camera.camera_model[:20]}-{model[:20]} model, which is not supported; "
            "calibrate it as pinhole-radtan or pinhole-equi"
        )
    if (len(camera.intrinsics), len(terms)) != (4, _COEFFICIENTS[model]):
        raise SkytrailError(f"{name} needs 4 intrinsics and {_COEFFICIENTS[model]} distortion_coeffs")
    fx, fy, cx, cy = camera.intrinsics
    return from_opencv(camera.resolution, [fx, 0, cx, 0, fy, cy, 0, 0, 1], terms, fisheye="equi" in model)
