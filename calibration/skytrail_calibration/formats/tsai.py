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
    seen = np.linspace(0, reach, 1000)
    true = seen * (1 + kappa * seen**2)
    powers = true[:, None] ** [2, 4, 6]
    # seen * (1 + below) = true * (1 + above) is linear in the terms of the rational model.
    terms = np.linalg.lstsq(
        np.hstack([true[:, None] * powers, -seen[:, None] * powers]), seen - true, rcond=1e-8
    )[0]
    fitted = true * (1 + powers @ terms[:3]) / (1 + powers @ terms[3:])
    if not np.abs(fitted - seen).max() * focal_px < _WITHIN_PX:
        raise SkytrailError(f"this Tsai distortion is too strong to convert to within {_WITHIN_PX} px")
    k1, k2, *higher = terms.tolist()
    return [k1, k2, 0.0, 0.0, *higher]
