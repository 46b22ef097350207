"""Reading zones from whichever file the pilot drew them in, and refusing those that make no sense."""

from pathlib import Path

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail.site.edges import crosses_itself
from skytrail.site.kml import MAX_BYTES, read_kml
from skytrail.site.plan import read_plan
from skytrail.site.zones import Zone, Zones

MAX_POINTS = 10_000
MAX_REACH_M = 50_000.0
"""From the first point drawn. Further off is a slip, or Google Earth's own sightseeing tour."""


def read_zones(path: Path, buffer_m: float) -> Zones:
    """From KML, KMZ or a QGroundControl plan. Lines and points reach `buffer_m` to every side."""
    try:
        zones = _read(path, buffer_m)
        _check(zones)
    except SkytrailError as error:
        raise SkytrailError(f"{path}: {error}") from error
    return zones


def _read(path: Path, buffer_m: float) -> Zones:
    if path.suffix.lower() not in (".kml", ".kmz", ".plan"):
        raise SkytrailError("zones come from a .kml, .kmz or .plan file")
    if path.stat().st_size > MAX_BYTES:
        raise SkytrailError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
    return read_plan(path) if path.suffix.lower() == ".plan" else read_kml(path, buffer_m)


def _check(zones: Zones) -> None:
    if not zones.all:
        raise SkytrailError("it has no corridor and no keep-out zone")
    if sum(len(ring) for zone in zones.all for ring in zone.rings) > MAX_POINTS:
        raise SkytrailError(f"it has more than the limit of {MAX_POINTS:,} points")
    for zone in zones.all:
        _check_points(zone)
    first = zones.all[0]
    frame = LocalFrame(*first.rings[0][0], 0.0)
    for zone in zones.all:
        _check_reach(zone, first, frame)
        # Where an outline overlaps itself, inside and outside change places.
        if zone.area and crosses_itself(zone.edges_m(frame)):
            raise SkytrailError(f"the outline of {zone.name!r} crosses itself; draw it again")


def _check_points(zone: Zone) -> None:
    for ring in zone.rings:
        if len(set(ring)) < (3 if zone.area else 1):
            raise SkytrailError(f"{zone.name!r} has too few points; draw it again, or delete it")
        for latitude, longitude in ring:
            if not (abs(latitude) <= 90 and abs(longitude) <= 180):
                raise SkytrailError(f"{zone.name!r} has latitude {latitude:g} and longitude {longitude:g}")


def _check_reach(zone: Zone, first: Zone, frame: LocalFrame) -> None:
    if max(frame.distance_m(np.array(ring)).max() for ring in zone.rings) > MAX_REACH_M:
        raise SkytrailError(
            f"{zone.name!r} reaches more than {MAX_REACH_M / 1000:g} km from the start of {first.name!r}; "
            "save only the zones of one site"
        )
