"""The topics that Foxglove draws by itself, known by their schemas' names. They repeat what others hold."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.record.log_file import Topic, nanoseconds, to_json
from skytrail.record.plain import schema
from skytrail.site.zones import Zone, Zones

INFO, WARNING = 2, 3
_UNKNOWN_COVARIANCE = 0
_FORWARD_LEFT_UP = np.diag([1.0, -1, -1])


class _Time(NamedTuple):
    sec: int
    nsec: int


class _Vector(NamedTuple):
    x: float
    y: float
    z: float


class _Quaternion(NamedTuple):
    x: float
    y: float
    z: float
    w: float


class Log(NamedTuple):
    timestamp: _Time
    level: int
    message: str
    name: str = "skytrail"
    file: str = ""
    line: int = 0


class LocationFix(NamedTuple):
    timestamp: _Time
    frame_id: str
    latitude: float
    longitude: float
    altitude: float
    position_covariance: tuple[float, ...] = (0.0,) * 9
    position_covariance_type: int = _UNKNOWN_COVARIANCE


class FrameTransform(NamedTuple):
    timestamp: _Time
    parent_frame_id: str
    child_frame_id: str
    translation: _Vector
    rotation: _Quaternion


class GeoJSON(NamedTuple):
    geojson: str


def _topic(name: str, kind: type) -> Topic:
    return Topic(name, f"foxglove.{kind.__name__}", schema(kind))


LOG = _topic("/log", Log)
TRANSFORM = _topic("/tf", FrameTransform)
ZONES = _topic("/map/zones", GeoJSON)
PLACES = {name: _topic(f"/map/{name}", LocationFix) for name in ("vehicle", "athlete")}


def timestamp(time_s: float) -> _Time:
    return _Time(*divmod(nanoseconds(time_s), 10**9))


def location(time_s: float, name: str, origin: LocalFrame, position_ned_m: ArrayLike) -> LocationFix:
    return LocationFix(timestamp(time_s), name, *origin.geodetic(position_ned_m).tolist())


def transform(
    time_s: float,
    name: str,
    position_ned_m: ArrayLike,
    ned_from_body: Floats = ENU_FROM_NED @ _FORWARD_LEFT_UP,
) -> FrameTransform:
    """Foxglove's z is up: its world here is east-north-up, and a body forward-left-up."""
    turn = cv2.Rodrigues(ENU_FROM_NED @ ned_from_body @ _FORWARD_LEFT_UP)[0].ravel().tolist()
    angle_rad = math.hypot(*turn)
    x, y, z = (part * math.sin(angle_rad / 2) / (angle_rad or 1) for part in turn)
    translation = _Vector(*(ENU_FROM_NED @ np.asarray(position_ned_m)).tolist())
    return FrameTransform(
        timestamp(time_s), "world", name, translation, _Quaternion(x, y, z, math.cos(angle_rad / 2))
    )


def zone_map(zones: Zones) -> GeoJSON:
    features = [
        {
            "type": "Feature",
            "geometry": _geometry(zone),
            "properties": {
                "name": "corridor" if zone is zones.corridor else "keep out",
                "zone": zone.name,
                "buffer_m": zone.buffer_m,
                "style": {"color": "#22aa44" if zone is zones.corridor else "#dd2222"},
            },
        }
        for zone in zones.all
    ]
    return GeoJSON(to_json({"type": "FeatureCollection", "features": features}))


def _geometry(zone: Zone) -> dict[str, Any]:
    rings = [[point[::-1] for point in ring] for ring in zone.rings]
    if zone.area:
        return {"type": "Polygon", "coordinates": [ring + ring[:1] * (ring[0] != ring[-1]) for ring in rings]}
    if len(rings[0]) == 1:
        return {"type": "Point", "coordinates": rings[0][0]}
    return {"type": "MultiLineString", "coordinates": rings}
