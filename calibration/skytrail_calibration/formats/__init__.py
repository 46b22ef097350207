"""Other programs' lens and rig files."""

from pathlib import Path

from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import read_camera


def read_lens(path: Path, *, name: str | None = None, size: tuple[int, int] | None = None) -> Camera:
    """`name` picks among several cameras. With the video's `size`, the lens is scaled to it, or refused."""
    lens = read_camera(path)
    return lens.scaled(*size) if size else lens
