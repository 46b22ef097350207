"""Lens and rig files, Skytrail's and other programs'.

The rig's modules are imported late: they need SciPy, which a drone that only reads its lens may lack.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from skytrail.errors import SkytrailError, needs_extra
from skytrail.geometry.camera import Camera
from skytrail_calibration.formats.entry import Cameras
from skytrail_calibration.formats.read import is_skytrail_rig, read_cameras

if TYPE_CHECKING:
    from skytrail_calibration.rig.model import Rig


def read_lens(path: Path, *, name: str | None = None, size: tuple[int, int] | None = None) -> Camera:
    """`name` picks among several cameras. With the video's `size`, the lens is scaled to it, or refused."""
    cameras = read_any_cameras(path)
    try:
        (entry, *others) = cameras.only([name]).entries if name and cameras.entries[1:] else cameras.entries
        if others:
            raise SkytrailError(
                "it holds several cameras; pick one with `skytrail calibrate convert --camera`"
            )
        return entry.lens.scaled(*size) if size else entry.lens
    except SkytrailError as error:
        raise SkytrailError(f"{path}: {error}") from error


def read_any_rig(path: Path) -> "Rig":
    """Other programs' cameras share one clock."""
    from skytrail_calibration.formats.rigs import rig_of
    from skytrail_calibration.rig.file import read_rig

    if is_skytrail_rig(path):
        return read_rig(path)
    cameras = read_cameras(path)
    try:
        return rig_of(cameras)
    except SkytrailError as error:
        raise SkytrailError(f"{path}: {error}") from error


def read_any_cameras(path: Path, size: tuple[int, int] | None = None) -> Cameras:
    """`size` is the picture's, for a file that does not state it."""
    if not is_skytrail_rig(path):
        return read_cameras(path, size)
    with needs_extra("calibration"):
        from skytrail_calibration.formats.rigs import cameras_of
        from skytrail_calibration.rig.file import read_rig
    return cameras_of(read_rig(path))
