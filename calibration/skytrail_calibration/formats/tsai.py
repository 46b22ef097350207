"""Tsai's model, in the XML of the PETS data sets."""

from xml.etree.ElementTree import Element

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.geometry import rotation
from skytrail.geometry.camera_file import from_opencv
from skytrail_calibration.formats.entry import Cameras, Entry, Pose
from skytrail_calibration.formats.qualisys import numbers_of

_WITHIN_PX = 0.1


def read_tsai(root: Element) -> Cameras:
    sensor, lens, place = (numbers_of(root, child) for child in ("Geometry", "Intrinsic", "Extrinsic"))
    size, cx, cy = (int(sensor["width"]), int(sensor["height"])), lens["cx"], lens["cy"]
    fx, fy = lens["focal"] * lens["sx"] / sensor["dpx"], lens["focal"] / sensor["dpy"]
    reach = np.hypot(max(cx, size[0] - cx) / fx, max(cy, size[1] - cy) / fy)
    distortion = _inverted(lens["kappa1"] * lens["focal"] ** 2, reach, max(fx, fy))
    from_world = rotation.matrix(np.array(rotation.from_angles(place["rx"], place["ry"], place["rz"])))
    entry = Entry(
        root.get("name", "camera"),
        from_opencv(size, [fx, 0, cx, 0, fy, cy, 0, 0, 1], distortion),
        Pose.from_opencv(from_world, [place["tx"], place["ty"], place["tz"]]),
    )
    return Cameras([entry], unit_m=0.001, z_is_up=True)


def _inverted(kappa: float, reach: float, focal_px: float) -> list[float]:
    """Tsai's polynomial removes distortion and OpenCV's adds it, so the one is fitted to the other."""
    seen = np.linspace(0, reach, 100)
    true = seen * (1 + kappa * seen**2)
    powers = true[:, None] ** [3, 5, 7]
    k1, k2, k3 = terms = np.linalg.lstsq(powers, seen - true, rcond=None)[0]
    if not np.abs(true + powers @ terms - seen).max() * focal_px < _WITHIN_PX:
        raise SkytrailError(f"this Tsai distortion is too strong to convert to within {_WITHIN_PX} px")
    return [float(k1), float(k2), 0.0, 0.0, float(k3)]
