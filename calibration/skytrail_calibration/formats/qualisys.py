"""Qualisys's .qca.txt, from which Pose2Sim makes its own file."""

from xml.etree.ElementTree import Element

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import from_opencv
from skytrail_calibration.formats.entry import Cameras, Entry, Pose

_SUBPIXELS = 64
_TERMS = (
    "radialDistortion1",
    "radialDistortion2",
    "tangentalDistortion1",
    "tangentalDistortion2",
    "radialDistortion3",
)


def read_qualisys(root: Element) -> Cameras:
    """The video cameras, and not those that see only markers."""
    cameras = [
        node for node in root.iter("camera") if node.get("active") == "1" and _films(node.get("model", ""))
    ]
    return Cameras([_entry(camera) for camera in cameras], unit_m=0.001, z_is_up=True)


def numbers_of(node: Element, child: str) -> dict[str, float]:
    if (found := node.find(child)) is None:
        raise SkytrailError(f"a camera has no <{child}>")
    return {name: float(value) for name, value in found.attrib.items()}


def _films(model: str) -> bool:
    return model == "none" or "Video" in model


def _entry(camera: Element) -> Entry:
    name = camera.attrib["serial"]
    view, lens, place = (numbers_of(camera, child) for child in ("fov_video", "intrinsic", "transform"))
    if view != numbers_of(camera, "fov_video_max") or camera.get("viewrotation", "0") != "0":
        raise SkytrailError(f"{name} has a cropped or turned view; convert the file with Pose2Sim first")
    size = (int(view["right"]) + 1, int(view["bottom"]) + 1)
    fx, fy, cx, cy = (
        lens[f"{key}{axis}"] / _SUBPIXELS for key in ("focalLength", "centerPoint") for axis in "UV"
    )
    camera_lens = from_opencv(
        size, [fx, lens["skew"], cx, 0, fy, cy, 0, 0, 1], [lens[term] for term in _TERMS]
    )
    # Its cameras look along -z, with y up.
    from_world = np.array([[place[f"r{row}{column}"] for column in "123"] for row in "123"]) * [
        [1],
        [-1],
        [-1],
    ]
    return Entry(
        name, camera_lens, Pose.from_opencv(from_world, -from_world @ [place[axis] for axis in "xyz"])
    )
