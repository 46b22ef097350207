"""The terrain model that the drone carries, and its file: a NumPy archive."""

import zipfile
import zlib
from dataclasses import astuple, dataclass
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail.results import whole_file

if TYPE_CHECKING:
    from skytrail.site.ground import Ground

FORMAT_VERSION = 1
MAX_NODES = 25_000_000
"""100 MB in memory: 5 km by 5 km at 1 m."""

_BASELINE_M = 500.0


@dataclass(frozen=True, eq=False)
class Terrain:
    frame: LocalFrame
    heights_m: Floats
    """Above sea level, NaN where unknown. Rows run north and columns east, from the south-west node."""
    south_m: float
    """Where the first row is in `frame`."""
    west_m: float
    cell_m: float

    def describe(self) -> str:
        north_m, east_m = (np.array(self.heights_m.shape) - 1) * self.cell_m
        return (
            f"{north_m:.0f} m north by {east_m:.0f} m east in cells of {self.cell_m:g} m, "
            f"{np.nanmin(self.heights_m):.0f} to {np.nanmax(self.heights_m):.0f} m above sea level, "
            f"{np.isnan(self.heights_m).mean():.0%} unknown"
        )

    def in_frame(self, frame: LocalFrame) -> "Ground":
        """Two frames some kilometres apart differ by an affine map, so the grid is never resampled."""
        from skytrail.site.ground import Ground  # Converting a GeoTIFF need not wait for Numba.

        middle = (np.array(self.heights_m.shape) - 1) / 2
        nodes = middle + np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]) * _BASELINE_M / self.cell_m
        here = np.column_stack([nodes * self.cell_m + (self.south_m, self.west_m), np.zeros(4)])
        there = frame.ned(self.frame.geodetic(here))
        there[:, 2] = 1
        grid_from_ned = np.linalg.lstsq(there, nodes, rcond=None)[0].T
        heights_m = np.require(self.heights_m, np.float32, ["C", "W"])
        return Ground(heights_m, np.ascontiguousarray(grid_from_ned), float(frame.altitude_m))


def write_terrain(path: Path, terrain: Terrain) -> None:
    with whole_file(path) as partial, partial.open("wb") as file:
        np.savez(  # Compression would save a quarter of the size, and take most of the time.
            file,
            skytrail_terrain=FORMAT_VERSION,
            origin=np.array(astuple(terrain.frame), float),
            south_west_cell_m=np.array([terrain.south_m, terrain.west_m, terrain.cell_m], float),
            heights_m=np.asarray(terrain.heights_m, np.float32),
        )


def read_terrain(path: Path) -> Terrain:
    if path.suffix.lower() in (".tif", ".tiff"):
        converted = quote(str(path.with_suffix(".npz")))
        raise SkytrailError(
            f"the drone reads no GeoTIFF; run `skytrail terrain {quote(str(path))} --out {converted}`, "
            "and name that file instead"
        )
    try:
        with zipfile.ZipFile(path) as archive:
            return _from_archive(path, archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise SkytrailError(f"{path} is damaged, or was not written by `skytrail terrain`") from error


def _from_archive(path: Path, archive: zipfile.ZipFile) -> Terrain:
    def array(name: str) -> Floats:
        with archive.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file)

    if (version := int(array("skytrail_terrain"))) != FORMAT_VERSION:
        raise SkytrailError(f"{path} has terrain format {version}, not {FORMAT_VERSION}; convert it again")
    if archive.getinfo("heights_m.npy").file_size > MAX_NODES * 4 + 1024:
        raise SkytrailError(f"{path} has more than {MAX_NODES:,} heights, the limit for a terrain model")
    origin, layout, heights_m = array("origin"), array("south_west_cell_m"), array("heights_m")
    south_m, west_m, cell_m = layout.tolist()
    rows, columns = heights_m.shape
    if not (np.isfinite([*origin, *layout]).all() and cell_m > 0 and min(rows, columns) >= 2):
        raise ValueError("not a grid")
    if np.isinf(heights_m).any() or np.isnan(heights_m).all():
        raise ValueError("not heights")
    return Terrain(LocalFrame(*origin.tolist()), heights_m, south_m, west_m, cell_m)
