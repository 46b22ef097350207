"""`survey.csv`: named places, in metres or as latitude, longitude and height."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.table import Table, read_table
from skytrail_calibration.shoot.model import Survey, View
from skytrail_calibration.shoot.tables import check_names, spelling

MAX_EXTENT_M = 50_000.0

_HEIGHT = ("height_m", "h", "altitude_m", "altitude", "elevation_m", "elevation", "alt", "ele")
_METRES = (
    ("x_m", "x", "east_m", "east", "easting_m", "easting"),
    ("y_m", "y", "north_m", "north", "northing_m", "northing"),
    ("z_m", "z", "up_m", "up", *_HEIGHT),
)
_GEODETIC = (
    ("latitude_deg", "latitude", "lat"),
    ("longitude_deg", "longitude", "lon", "long", "lng"),
    _HEIGHT,
)
"""Each column's spellings. The table reader shortens `height` to `h`."""
_NEEDS_NO_MARK = ("start", "finish", "lip", "takeoff")
_SAME_PLACE_M = 0.05


def read_survey(path: Path, cameras: Iterable[str]) -> tuple[Survey, LocalFrame | None]:
    spellings = [name for column in (*_METRES, *_GEODETIC) for name in column]
    table = read_table(path, ["name"], optional=spellings, words=["name"])
    check_names(table)
    names = table.columns["name"].tolist()
    is_first = np.zeros(len(names), bool)
    is_first[np.unique(names, return_index=True)[1]] = True
    table.refuse(~is_first, "this name is on an earlier line too")
    places_m, origin = _places(table)
    folders, survey = {spelling(name): name for name in cameras}, Survey(geodetic=origin is not None)
    for name, place_m in zip(names, places_m, strict=True):
        if name in folders:
            survey.cameras[folders[name]] = place_m
        else:
            (survey.gates if name.startswith("gate") else survey.markers)[name] = place_m
    return survey, origin


def unmatched(survey: Survey, views: Sequence[View]) -> Iterator[str]:
    """A row with a camera's name misspelt would pass for a marker, and the camera would go unplaced."""
    marked = {mark.name for view in views for mark in view.marks}
    idle = [name for name in survey.markers if name not in marked and not name.startswith(_NEEDS_NO_MARK)]
    rowless = sorted({v.camera for v in views if not (v.flight or v.marks)} - survey.cameras.keys())
    if idle and rowless:
        yield (
            f"survey.csv has no row for {', '.join(rowless)}, and no camera or mark is called "
            f"{', '.join(idle[:5])}; a camera's row needs the name of its folder"
        )


def _places(table: Table) -> tuple[Floats, LocalFrame | None]:
    metres, geodetic = _triple(table, _METRES), _triple(table, _GEODETIC)
    if geodetic is not None and (metres is None or np.isfinite(geodetic).all()):
        return _on_earth(table, geodetic, metres)
    if metres is None:
        raise SkytrailError(
            f"{table.path} needs the columns x_m,y_m,z_m or latitude_deg,longitude_deg,height_m"
        )
    table.refuse(np.isnan(metres.sum(axis=1)), "x_m, y_m or z_m is missing")
    return metres, None


def _triple(table: Table, columns: tuple[tuple[str, ...], ...]) -> Floats | None:
    names = [next((name for name in spellings if name in table.columns), "") for spellings in columns]
    return table.numbers(*names) if all(names) else None


def _on_earth(table: Table, geodetic: Floats, metres: Floats | None) -> tuple[Floats, LocalFrame]:
    """The origin is the zero of the file's metres if they run east, north and up, else its first row."""
    table.refuse(np.isnan(geodetic.sum(axis=1)), "the latitude, longitude or height is missing")
    table.refuse(
        (abs(geodetic[:, :2]) / (90, 180)).max(axis=1) > 1, "no such latitude or longitude, in degrees"
    )
    first = LocalFrame(*geodetic[0].tolist())
    too_far = first.distance_m(geodetic) > MAX_EXTENT_M
    table.refuse(too_far, f"this is over {MAX_EXTENT_M / 1000:g} km from the first row")
    if metres is not None and (abs(metres) < MAX_EXTENT_M).all():
        own = LocalFrame(*first.geodetic(-metres[0] @ ENU_FROM_NED).tolist())
        if abs(own.ned(geodetic) @ ENU_FROM_NED - metres).max() < _SAME_PLACE_M:
            return metres, own
    return first.ned(geodetic) @ ENU_FROM_NED, first
