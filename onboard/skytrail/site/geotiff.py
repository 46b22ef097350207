"""From a GeoTIFF to a terrain model. It needs the `ground` extra, which the drone can do without."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError, needs_extra
from skytrail.geometry.geodesy import EQUATOR_M, LocalFrame
from skytrail.site.grids import bilinear, places_of
from skytrail.site.terrain import MAX_NODES, Terrain

if TYPE_CHECKING:
    from skytrail.site.zones import Zone

with needs_extra("ground"):
    import pyproj
    import rasterio
    from rasterio.windows import Window

METRES_IN = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937}
MARGIN_M = 300.0
"""Around a corridor: room to brake, and for the athlete and the take-off point beside it."""
MAX_SIDE_M = 50_000.0
MAX_SOURCE_CELLS = 100_000_000
CREST_TOLERANCE_M = 1.0
"""No cell of the GeoTIFF stands higher than this above the model."""
MIN_CELL_M = 1.0
"""Finer detail changes nothing 8 m up, and slows every lookup along a path."""

_HEIGHTS_ON_EARTH_M = (-450.0, 8900.0)
_UNIT_NAMES = {
    **dict.fromkeys(("m", "metre", "meter", "metres", "meters"), "m"),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), "ft"),
    **dict.fromkeys(("us-ft", "ftus", "us survey foot", "foot_us"), "us-ft"),
}
_TILE = 256
_SPREAD = np.indices((9, 9)).reshape(2, -1).T / 8
"""Points all over the unit square, since a map's straight edges are curved on another."""

_Pair = NDArray[np.int_]


def read_geotiff(
    path: Path,
    *,
    around: "Zone | None" = None,
    cell_m: float | None = None,
    unit: str | None = None,
) -> Terrain:
    """All of the file, or the part around a zone, on a grid aligned with true north."""
    if not path.is_file():
        raise SkytrailError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            # Other drivers would follow a file's references to other files and hosts.
            with rasterio.open(path.resolve(), driver="GTiff") as dataset:
                return _resampled(_Source(dataset, unit), around, cell_m)
    except (rasterio.errors.RasterioError, pyproj.exceptions.ProjError) as error:
        raise SkytrailError(
            f"{path} is not a GeoTIFF that can be read ({error.__cause__ or error})"
        ) from error
    except SkytrailError as error:
        raise SkytrailError(f"{path}: {error}") from error


class _Source:
    """A raster's heights in metres. Pixels are (row, column), whole at the centres of its cells."""

    def __init__(self, dataset: Any, unit: str | None) -> None:
        if dataset.crs is None or dataset.transform.is_identity:
            raise SkytrailError("it has no coordinate system; export it again as a GeoTIFF with one")
        if dataset.count - (dataset.colorinterp[-1].name == "alpha") != 1 or _is_picture(dataset):
            raise SkytrailError("it holds a picture, not one band of heights")
        crs = pyproj.CRS(dataset.crs.to_wkt())
        self._dataset = dataset
        self._metres = METRES_IN[unit] if unit else _metres_in_unit(dataset, crs)
        self._to_map = _to_map(crs)
        self._map_from_pixels = np.reshape(dataset.transform, (3, 3)) @ [[0, 1, 0.5], [1, 0, 0.5], [0, 0, 1]]
        self.size = np.array(dataset.shape)

    def geodetic(self, pixels: Floats) -> Floats:
        x, y = np.moveaxis(pixels @ self._map_from_pixels[:2, :2].T + self._map_from_pixels[:2, 2], -1, 0)
        longitude, latitude = self._to_map.transform(x, y, direction="INVERSE")
        if not (np.abs(latitude) <= 90).all():
            raise SkytrailError("its coordinates do not fit its coordinate system")
        return np.stack([latitude, longitude, np.zeros_like(latitude)], axis=-1)

    def pixels(self, geodetic: Floats) -> Floats:
        on_map = np.stack(self._to_map.transform(geodetic[..., 1], geodetic[..., 0]), axis=-1)
        pixels: Floats = (on_map - self._map_from_pixels[:2, 2]) @ np.linalg.inv(
            self._map_from_pixels[:2, :2]
        ).T
        return pixels

    def heights_m(self, pixels: Floats) -> Floats:
        """At (2, ...)."""
        flat = pixels.reshape(2, -1)
        first = np.nan_to_num(np.fmin.reduce(flat, axis=1)).clip(0, self.size - 2).astype(int)
        end = np.nan_to_num(np.fmax.reduce(flat, axis=1) + 2).clip(first + 2, self.size).astype(int)
        return bilinear(self.read(first, end), pixels - first.reshape(2, *[1] * (pixels.ndim - 1)))

    def read(self, first: _Pair, end: _Pair) -> Floats:
        raw = self._dataset.read(1, window=Window(*first[::-1], *(end - first)[::-1]), masked=True)
        with np.errstate(over="ignore", invalid="ignore"):
            heights_m = raw.data.astype(np.float32, copy=False)
            heights_m *= self._dataset.scales[0] * self._metres
            heights_m += self._dataset.offsets[0] * self._metres
        # Voids are often -9999, -32768 or the largest float without being declared.
        lowest_m, highest_m = _HEIGHTS_ON_EARTH_M
        heights_m[raw.mask | (heights_m < lowest_m) | (heights_m > highest_m)] = np.nan
        return np.asarray(heights_m)


def _to_map(crs: pyproj.CRS) -> pyproj.Transformer:
    # PROJ would take an unknown datum for WGS84, which an old one is hundreds of metres from.
    is_modern = crs.ellipsoid is not None and crs.ellipsoid.semi_major_metre == EQUATOR_M
    try:
        return pyproj.Transformer.from_crs("EPSG:4326", crs.to_2d(), always_xy=True, allow_ballpark=is_modern)
    except pyproj.exceptions.ProjError as error:
        raise SkytrailError(f"{crs.name!r} cannot be tied to WGS84; export it with an EPSG code") from error


def _is_picture(dataset: Any) -> bool:
    """A hillshade, as map portals offer beside the heights."""
    return bool(dataset.dtypes[0] == "uint8" and dataset.scales[0] == 1 and dataset.offsets[0] == 0)


def _metres_in_unit(dataset: Any, crs: pyproj.CRS) -> float:
    if stated := (dataset.units[0] or "").strip().lower():
        if stated not in _UNIT_NAMES:
            raise SkytrailError(f"its heights are in {stated!r}; if that is a length, give it with --unit")
        return METRES_IN[_UNIT_NAMES[stated]]
    for axis in crs.axis_info:
        if axis.direction == "up":
            return axis.unit_conversion_factor
    if crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1:
        raise SkytrailError(
            f"its map unit is the {crs.axis_info[0].unit_name} and its heights have none; "
            "give --unit m, ft or us-ft"
        )
    return 1.0


def _resampled(source: _Source, around: "Zone | None", cell_m: float | None) -> Terrain:
    if source.size.min() < 2:
        raise SkytrailError("it is less than two cells across")
    frame, south_west_m, north_east_m = _extent(source, around)
    source_cell_m = _cell_m(source, frame)
    cell_m = cell_m or max(round(source_cell_m, 1), MIN_CELL_M)
    shape = np.ceil((north_east_m - south_west_m) / cell_m).astype(int) + 1
    heights_m = _empty_grid(int(shape[0]), int(shape[1]), cell_m, source_cell_m)
    side = int(np.clip(_TILE * source_cell_m / cell_m, 1, _TILE))
    south_m, west_m = south_west_m.tolist()
    terrain = Terrain(frame, heights_m, south_m, west_m, cell_m)
    for first, end in _tiles(np.zeros(2, int), shape, side):
        pixels = places_of(partial(_pixels, source, terrain), first, end)
        heights_m[first[0] : end[0], first[1] : end[1]] = source.heights_m(pixels)
    heights_m += _lift_m(source, terrain)
    if np.isnan(heights_m).all():
        raise SkytrailError(f"it has no heights {f'near {around.name!r}' if around else 'on Earth'}")
    return terrain


def _tiles(first: _Pair, end: _Pair, side: int) -> Iterator[tuple[_Pair, _Pair]]:
    for corner in product(range(first[0], end[0], side), range(first[1], end[1], side)):
        yield np.array(corner), np.minimum(np.add(corner, side), end)


def _pixels(source: _Source, terrain: Terrain, nodes: Floats) -> Floats:
    north_east_m = nodes * terrain.cell_m + (terrain.south_m, terrain.west_m)
    return source.pixels(terrain.frame.geodetic(np.insert(north_east_m, 2, 0, axis=-1)))


def _nodes(source: _Source, terrain: Terrain, pixels: Floats) -> Floats:
    north_east_m = terrain.frame.ned(source.geodetic(pixels))[..., :2]
    return (north_east_m - (terrain.south_m, terrain.west_m)) / terrain.cell_m


def _lift_m(source: _Source, terrain: Terrain) -> Floats:
    """What to add to each node so that no crest, and no void, of the source slips between the nodes."""
    lift_m, last_node = np.zeros(terrain.heights_m.shape, np.float32), np.array(terrain.heights_m.shape) - 1
    covered = _pixels(source, terrain, _SPREAD * last_node)
    bounds = np.clip(np.nan_to_num([covered.min(axis=0) - 1, covered.max(axis=0) + 2]), 0, source.size)
    for first, end in _tiles(bounds[0].astype(int), bounds[1].astype(int), _TILE):
        places = places_of(partial(_nodes, source, terrain), first, end)
        model_m = bilinear(terrain.heights_m, places)
        excess_m = source.read(first, end) - model_m - CREST_TOLERANCE_M
        missed = np.isfinite(model_m) & ~(excess_m <= 0)
        nodes = np.minimum(places[:, missed].T, last_node - 1).astype(int)
        with np.errstate(invalid="ignore"):
            for corner in product((0, 1), repeat=2):
                np.maximum.at(lift_m, tuple((nodes + corner).T), excess_m[missed])
    return lift_m


def _extent(source: _Source, around: "Zone | None") -> tuple[LocalFrame, Floats, Floats]:
    """A frame amid what is wanted, and the south-west and north-east corners in it."""
    if around:
        outline = np.array([(*point, 0.0) for point in around.rings[0]])
        middle, margin_m = outline[0], MARGIN_M + around.buffer_m
    else:
        outline = source.geodetic(_SPREAD * (source.size - 1))
        middle, margin_m = outline[len(outline) // 2], 0.0
    altitude_m = source.heights_m(source.pixels(outline).T)
    known_m = altitude_m[np.isfinite(altitude_m)]
    frame = LocalFrame(
        float(middle[0]), float(middle[1]), float(round(known_m.mean())) if len(known_m) else 0.0
    )
    corners_m = frame.ned(outline)[:, :2]
    south_west_m, north_east_m = corners_m.min(axis=0) - margin_m, corners_m.max(axis=0) + margin_m
    if max(*(north_east_m - south_west_m), frame.distance_m(outline).max()) > MAX_SIDE_M:
        raise SkytrailError(
            f"it spans more than the limit of {MAX_SIDE_M / 1000:g} km; crop it with --corridor"
        )
    return frame, south_west_m, north_east_m


def _cell_m(source: _Source, frame: LocalFrame) -> float:
    """On the ground, which on some maps is far from what the map's units say."""
    origin = np.clip(source.pixels(frame.geodetic([0, 0, 0])), 0, source.size - 1)
    here, *beside = source.geodetic(origin + np.array([[0, 0], [1, 0], [0, 1]]))
    return float(LocalFrame(*here).distance_m(beside).min())


def _empty_grid(rows: int, columns: int, cell_m: float, source_cell_m: float) -> Floats:
    if rows * columns > MAX_NODES:
        raise SkytrailError(
            f"it would make {rows * columns:,} heights, over the limit of {MAX_NODES:,}; "
            "crop it with --corridor, or give a larger --cell-m"
        )
    if (rows - 1) * (columns - 1) * (cell_m / source_cell_m) ** 2 > MAX_SOURCE_CELLS:
        raise SkytrailError(
            f"it has over {MAX_SOURCE_CELLS:,} cells to read, the limit; crop it with --corridor"
        )
    return np.empty((rows, columns), np.float32)
