"""Runs for maps and sports programs: GPX, GeoJSON and KML, with a segment for each stretch between gaps."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np

from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_ground.fusion.trajectory import Run

FILES = ("trajectory.gpx", "trajectory.geojson", "trajectory.kml")

_EVERY = 5
"""Ten points a second, so that a map can still draw a whole day."""
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'

_Segment = list[list[float]]
"""Rows of longitude, latitude, height above sea level and the rig's time."""
_Tracks = Sequence[tuple[Run, list[_Segment]]]


def write_maps(folder: Path, runs: Sequence[Run], origin: LocalFrame, unix_s: float | None) -> None:
    """`unix_s` is the time of day at the rig's zero. If it is unknown, GPX times count from 1970."""
    tracks = [(run, list(_segments(run, origin))) for run in runs]
    for name, text in zip(FILES, (_gpx(tracks, unix_s or 0.0), _geojson(tracks), _kml(tracks)), strict=True):
        with (folder / name).open("w", encoding="utf-8") as file:
            file.writelines(text)


def _segments(run: Run, origin: LocalFrame) -> Iterator[_Segment]:
    for whole in run.trajectory.segments():
        part = whole[np.append(np.arange(0, len(whole) - 1, _EVERY), len(whole) - 1)]
        latitude, longitude, height_m = origin.geodetic(part.position_enu_m @ ENU_FROM_NED).T
        if len(part) > 1:
            yield np.column_stack(
                [longitude.round(8), latitude.round(8), height_m.round(3), part.time_s]
            ).tolist()


def _gpx(tracks: _Tracks, unix_s: float) -> Iterator[str]:
    yield f'{_XML}<gpx version="1.1" creator="Skytrail" xmlns="http://www.topografix.com/GPX/1/1">\n'
    for run, segments in tracks:
        yield f"<trk><name>{escape(run.name)}</name><number>{run.id}</number>\n"
        for segment in segments:
            yield "<trkseg>\n"
            for longitude, latitude, height_m, time_s in segment:
                when = np.datetime64(round(unix_s * 1000) + round(time_s * 1000), "ms")
                yield f'<trkpt lat="{latitude:.8f}" lon="{longitude:.8f}">'
                yield f"<ele>{height_m:.3f}</ele><time>{when}Z</time></trkpt>\n"
            yield "</trkseg>\n"
        yield "</trk>\n"
    yield "</gpx>\n"


def _geojson(tracks: _Tracks) -> Iterator[str]:
    features = [
        {
            "type": "Feature",
            "id": run.id,
            "properties": {"name": run.name, "start_s": run.start_s, "end_s": run.end_s},
            "geometry": {
                "type": "MultiLineString",
                "coordinates": [[row[:3] for row in part] for part in segments],
            },
        }
        for run, segments in tracks
    ]
    yield json.dumps({"type": "FeatureCollection", "features": features}) + "\n"


def _kml(tracks: _Tracks) -> Iterator[str]:
    yield f'{_XML}<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>Skytrail</name>\n'
    # Google Earth would otherwise show the name in a balloon, as HTML.
    yield '<Style id="run"><LineStyle><color>ff1c40e8</color><width>3</width></LineStyle>'
    yield "<BalloonStyle><displayMode>hide</displayMode></BalloonStyle></Style>\n"
    for run, segments in tracks:
        yield f"<Placemark><name>{escape(run.name)}</name><styleUrl>#run</styleUrl><MultiGeometry>\n"
        for segment in segments:
            points = " ".join(f"{row[0]:.8f},{row[1]:.8f},{row[2]:.3f}" for row in segment)
            yield "<LineString><altitudeMode>absolute</altitudeMode>"
            yield f"<coordinates>{points}</coordinates></LineString>\n"
        yield "</MultiGeometry></Placemark>\n"
    yield "</Document></kml>\n"
