"""OpenCV's FileStorage, as YAML, XML or JSON, and ROS's INI. Each program names the keys as it likes."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import from_opencv
from skytrail_calibration.formats.entry import Cameras, Entry, Pose

_MATRIX = ("cameramatrix", "intrinsicmatrix", "intrinsics", "mtx", "k", "m")
_DISTORTION = (
    "distortioncoefficients",
    "distortioncoeffs",
    "distcoeffs",
    "distcoeff",
    "distortion",
    "dist",
    "d",
)
_PAIRS = (("1", "2"), ("left", "right"), ("l", "r"))
_IS_FISHEYE = {"plumb_bob": False, "rational_polynomial": False, "equidistant": True, "fisheye": True}
_INI_KEY = re.compile(r"^\s*(width|height|camera matrix|distortion)\s*$([-+.\deE\s]*)", re.MULTILINE)


def read_storage(tables: Mapping[Any, Any], name: str, size: tuple[int, int] | None) -> Cameras | None:
    """One lens, or a stereo pair with the R and T of `stereoCalibrate`. None if there is neither."""
    keys = {re.sub("[_ ]", "", str(key)).lower(): value for key, value in tables.items()}
    if _first(keys, _MATRIX) is not None:
        return Cameras([Entry(name, _lens(keys, "", size))])
    for pair in _PAIRS:
        if _first(keys, _MATRIX, pair[0]) is not None:
            left, right = (_lens(keys, suffix, size) for suffix in pair)
            if "r" not in keys or "t" not in keys:
                return Cameras([Entry("left", left), Entry("right", right)])
            second = Pose.from_opencv(np.reshape(_numbers(keys["r"]), (3, 3)), _numbers(keys["t"]))
            first = Pose.from_opencv(np.eye(3), np.zeros(3))
            return Cameras([Entry("left", left, first), Entry("right", right, second)])
    return None


def xml_tables(storage: Element) -> dict[str, list[str]]:
    return {node.tag: (node.findtext("data") or node.text or "").split() for node in storage}


def read_ini(text: str) -> Cameras:
    """A stereo calibration has the sections twice."""
    entries = []
    for part in re.sub("[#;].*", "", text).split("[image]")[1:]:
        (name,) = re.findall(r"\[(.+)]", part)[-1:] or ["camera"]
        keys = {key.replace(" ", ""): numbers.split() for key, numbers in _INI_KEY.findall(part)}
        entries.append(Entry(name, _lens(keys, "", None)))
    return Cameras(entries)


def _lens(keys: Mapping[str, Any], suffix: str, size: tuple[int, int] | None) -> Camera:
    matrix, distortion = _first(keys, _MATRIX, suffix), _first(keys, _DISTORTION, suffix)
    if matrix is None or distortion is None:
        raise SkytrailError(f"it has no {'camera matrix' if matrix is None else 'distortion coefficients'}")
    terms = _numbers(distortion)
    if any(terms[8:]):
        raise SkytrailError("OpenCV's thin prism and tilted sensor models are not supported")
    if len(terms) not in (4, 5, 8, 12, 14):
        raise SkytrailError(f"there are {len(terms)} distortion coefficients, and OpenCV has 4, 5 or 8")
    stated = _size(keys)
    if (size := stated or size) is None:
        raise SkytrailError(
            "it does not give the picture's size; add image_width and image_height, "
            "or give --size to `skytrail calibrate convert`"
        )
    lens = from_opencv(size, _numbers(matrix), terms[:8], fisheye=_is_fisheye(keys, len(terms)))
    if not stated and max(abs(lens.cx / lens.width - 0.5), abs(lens.cy / lens.height - 0.5)) > 0.1:
        raise SkytrailError(f"its centre, {lens.cx:.0f}, {lens.cy:.0f}, is not that of {size[0]}x{size[1]}")
    return lens


def _is_fisheye(keys: Mapping[str, Any], count: int) -> bool:
    if (flag := _first(keys, ("fisheyemodel", "fisheye"))) is not None:
        return any(_numbers(flag))
    if (stated := keys.get("distortionmodel")) is not None:
        (model,) = stated if isinstance(stated, list) else [stated]
        if model not in _IS_FISHEYE:
            raise SkytrailError(f"the distortion model {model!r:.40} is not supported")
        return _IS_FISHEYE[model]
    if count == 4:
        raise SkytrailError(
            "four distortion coefficients may be a fisheye's or a pinhole's; "
            "add fisheye_model: 1 for a fisheye, or a fifth of 0 for a pinhole"
        )
    return False


def _size(keys: Mapping[str, Any]) -> tuple[int, int] | None:
    sides = [_first(keys, (f"image{side}", side)) for side in ("width", "height")]
    both = _first(keys, ("imagesize", "cameraresolution", "resolution"))
    numbers = [number for value in (sides if both is None else [both]) for number in _numbers(value or [])]
    if not numbers:
        return None
    if len(numbers) != 2 or not all(number.is_integer() for number in numbers):
        raise SkytrailError("the picture's size must be two whole numbers")
    return int(numbers[0]), int(numbers[1])


def _first(keys: Mapping[str, Any], names: tuple[str, ...], suffix: str = "") -> Any:
    return next((keys[name + suffix] for name in names if name + suffix in keys), None)


def _numbers(value: Any) -> list[float]:
    """Of a number, a list, a list of rows or a matrix with `data`."""
    value = value["data"] if isinstance(value, dict) else value
    rows = value if isinstance(value, list) else [value]
    return [float(number) for row in rows for number in (row if isinstance(row, list) else [row])]
