"""Telling a file's format from what is in it."""

import re
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from skytrail.config.read import read_tables
from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import cause_of, read_camera
from skytrail_calibration.formats import anipose, kalibr, opencv, qualisys, tsai
from skytrail_calibration.formats.entry import Cameras, Entry

MAX_KILOBYTES = 500
_KNOWN = "a lens or rig of OpenCV, ROS, Kalibr, anipose, Pose2Sim, Qualisys or PETS"
_OPENCV_DIALECT = re.compile(r"^%YAML.*|!!opencv-[\w-]+", re.MULTILINE)
_MALFORMED = (yaml.YAMLError, ElementTree.ParseError, RecursionError, ValueError, TypeError, ArithmeticError)


def is_skytrail_rig(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and "cameras" in read_tables(path)


def read_cameras(path: Path, size: tuple[int, int] | None = None) -> Cameras:
    """Any file but `rig.toml`. `size` is the picture's, for a file that does not state it."""
    try:
        cameras = _parse(path, size)
    except KeyError as error:
        raise SkytrailError(f"{path} lacks {error}") from error
    except _MALFORMED as error:
        raise SkytrailError(f"{path} is not {_KNOWN}: {cause_of(error)}") from error
    except SkytrailError as error:
        raise SkytrailError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from error
    if not (cameras and cameras.entries):
        raise SkytrailError(f"{path} is not {_KNOWN}")
    check_names(cameras, str(path))
    return cameras


def check_names(cameras: Cameras, source: str) -> None:
    ((name, count),) = Counter(entry.name for entry in cameras.entries).most_common(1)
    if count > 1:
        raise SkytrailError(f"{source}: {count} cameras are called {name!r}")


def _parse(path: Path, size: tuple[int, int] | None) -> Cameras | None:
    if path.suffix.lower() == ".toml":
        return anipose.read_anipose(read_tables(path))
    with path.open("rb") as file:
        if len(content := file.read(MAX_KILOBYTES * 1000 + 1)) > MAX_KILOBYTES * 1000:
            raise SkytrailError(f"{path} is larger than {MAX_KILOBYTES} kB, the limit for a lens file")
    # A shoot names each camera by its folder.
    name = path.resolve().parent.name if path.stem == "camera" else path.stem
    text = "\n".join(content.decode("utf-8-sig", "replace").splitlines())
    if text.lstrip().startswith("<"):
        return _from_xml(ElementTree.fromstring(content), name, size)
    if re.search(r"^\[image]", text, re.MULTILINE):
        return opencv.read_ini(text)
    plain, opencv_marks = _OPENCV_DIALECT.subn("", text)
    tables: Any = yaml.safe_load(plain.expandtabs())
    if not isinstance(tables, dict):
        return None
    if "cam0" in tables:
        return kalibr.read_chain(tables)
    if not opencv_marks and {"camera_matrix", "projection_matrix"} <= tables.keys():
        return Cameras([Entry(name, read_camera(path))])
    return opencv.read_storage(tables, name, size)


def _from_xml(root: ElementTree.Element, name: str, size: tuple[int, int] | None) -> Cameras | None:
    match root.tag:
        case "opencv_storage":
            return opencv.read_storage(opencv.xml_tables(root), name, size)
        case "calibration":
            return qualisys.read_qualisys(root)
        case "Camera":
            return tsai.read_tsai(root)
    return None
