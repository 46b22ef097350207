"""anipose's calibration.toml, and Pose2Sim's Calib.toml, which has the same layout."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, TypeAdapter

from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import from_opencv, to_opencv
from skytrail_calibration.formats.entry import OPENCV_FROM_CAMERA, Cameras, Entry, Pose

_Three = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class _Camera(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    size: tuple[int, int]
    matrix: tuple[_Three, _Three, _Three]
    distortions: list[float]
    rotation: _Three
    translation: _Three
    fisheye: bool | None = None


class _Metadata(BaseModel):
    """What Skytrail adds. anipose keeps whatever it finds in this table."""

    in_metres: bool | None = None
    z_is_up: bool = False


def read_anipose(tables: Mapping[str, Any]) -> Cameras:
    cameras = {key: table for key, table in tables.items() if isinstance(table, dict) and key != "metadata"}
    stored = TypeAdapter(dict[str, _Camera]).validate_python(cameras).values()
    entries, metadata = (
        [_entry(camera) for camera in stored],
        _Metadata.model_validate(tables.get("metadata", {})),
    )
    # Pose2Sim works in metres with z up, and says of every camera whether it is a fisheye. anipose
    # says it only of those that are, and its unit is whatever the board was measured in.
    if metadata.in_metres is None and any(camera.fisheye is False for camera in stored):
        return Cameras(entries, 1.0, z_is_up=True)
    return Cameras(entries, 1.0 if metadata.in_metres else None, metadata.z_is_up)


def _entry(camera: _Camera) -> Entry:
    if len(camera.distortions) not in (4, 5, 8):
        raise SkytrailError(f"{camera.name} has {len(camera.distortions)} distortions, not 4, 5 or 8")
    lens = from_opencv(
        camera.size, [*chain(*camera.matrix)], camera.distortions, fisheye=bool(camera.fisheye)
    )
    return Entry(
        camera.name,
        lens,
        Pose.from_opencv(np.asarray(cv2.Rodrigues(np.array(camera.rotation))[0], float), camera.translation),
    )


def anipose_tables(cameras: Cameras) -> dict[str, Any]:
    # anipose orders the cameras by their tables' names, as text.
    digits = len(str(len(cameras.entries) - 1))
    tables = {
        f"cam_{at:0{digits}}": _table(entry, cameras.unit_m or 1.0)
        for at, entry in enumerate(cameras.entries)
    }
    about = {"skytrail_version": 1, "in_metres": cameras.unit_m is not None, "z_is_up": cameras.z_is_up}
    return tables | {"metadata": about}


def _table(entry: Entry, unit_m: float) -> dict[str, Any]:
    pose = entry.pose or Pose.from_opencv(np.eye(3), np.zeros(3))
    from_world, (matrix, distortion) = OPENCV_FROM_CAMERA @ pose.world_from_camera.T, to_opencv(entry.lens)
    return {
        "name": entry.name,
        "size": [entry.lens.width, entry.lens.height],
        "matrix": matrix,
        "distortions": distortion,
        "rotation": cv2.Rodrigues(from_world)[0].ravel().tolist(),
        "translation": (-from_world @ pose.position * unit_m + 0.0).tolist(),
        "fisheye": entry.lens.fisheye,
    }
