"""A hill from a real descent, as the Ski Tracks phone app records them (`.skiz`)."""

import math
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail.table import read_table
from skytrail_hil.world import paths
from skytrail_hil.world.hill import Hill, ground_through, nodes_around
from skytrail_hil.world.spec import RecordedSpec

MAX_MEGABYTES = 50

_COLUMNS = ("time", "latitude", "longitude", "altitude", "heading", "speed", "accuracy", "vertical_accuracy")
_LEAST_DROP_M = 50.0
_LIFT_RISE_M = 20.0
_MOVING_M_S = 4.0
_FASTEST_M_S = 70.0
_GNSS_SMOOTHING_M = 6.0


@lru_cache(maxsize=4)
def recorded(spec: RecordedSpec, length_m: float) -> Hill:
    """The fastest `length_m` of the descent, without its pauses."""
    descents = _descents(_read_fixes(spec.path))
    if spec.run > len(descents):
        raise SkytrailError(f"{spec.path} has {len(descents)} descents, so there is no run {spec.run}")
    fixes = _from_fastest(descents[spec.run - 1], length_m)
    frame = LocalFrame(*fixes[0, 1:4].tolist())
    rows = np.column_stack([frame.ned(fixes[:, 1:4]), fixes[:, 5]])
    along_m = paths.distances_m(rows[:, :2])
    rows = rows[: np.searchsorted(along_m, 1.5 * length_m) + 1]
    if (np.diff(along_m[: len(rows)]) > _FASTEST_M_S * np.diff(fixes[: len(rows), 0]).clip(1, 20)).any():
        raise SkytrailError(f"{spec.path}: the position jumps in run {spec.run}; choose another")
    if along_m[-1] < _LEAST_DROP_M:
        raise SkytrailError(f"{spec.path}: run {spec.run} is only {along_m[-1]:.0f} m long; choose another")
    rows = paths.rounded(rows, _GNSS_SMOOTHING_M)[: round(length_m / paths.STEP_M)]
    nodes_ne_m = nodes_around(rows[:, :2])
    ground, zero_m = ground_through(nodes_ne_m, _heights_m(rows[:, :3], nodes_ne_m))
    origin = LocalFrame(frame.latitude_deg, frame.longitude_deg, frame.altitude_m + zero_m)
    return Hill(origin, ground, rows[:, :2], rows[:, 3])


def _read_fixes(path: Path) -> Floats:
    try:
        with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            if archive.getinfo("Nodes.csv").file_size > MAX_MEGABYTES * 1e6:
                raise SkytrailError(f"it holds over {MAX_MEGABYTES} MB of positions, the limit")
            nodes = Path(archive.extract("Nodes.csv", folder))
            fixes = read_table(nodes, _COLUMNS[:6], unnamed=_COLUMNS).numbers(*_COLUMNS[:6])
    except (zipfile.BadZipFile, zlib.error, KeyError, SkytrailError) as error:
        raise SkytrailError(f"{path} is damaged, or is not a Ski Tracks file ({error})") from error
    return np.asarray(fixes[np.isfinite(fixes).all(axis=1)])


def _descents(fixes: Floats) -> list[Floats]:
    """The fixes at which the skier moves, from each summit to the foot of the next lift."""
    descents, top, bottom, altitude_m = [], 0, 0, [*fixes[:, 3].tolist(), math.inf]
    for i, here_m in enumerate(altitude_m):
        if (
            altitude_m[top] - altitude_m[bottom] >= _LEAST_DROP_M
            and here_m > altitude_m[bottom] + _LIFT_RISE_M
        ):
            descents.append(fixes[top : bottom + 1])
            top = bottom = i
        elif here_m >= altitude_m[top]:
            top = bottom = i
        elif here_m < altitude_m[bottom]:
            bottom = i
    moving = [descent[descent[:, 5] >= _MOVING_M_S] for descent in descents]
    return [descent for descent in moving if len(descent) > 1]


def _from_fastest(fixes: Floats, length_m: float) -> Floats:
    """The fixes from the start of the quickest stretch of this length."""
    along_m = paths.distances_m(LocalFrame(*fixes[0, 1:4].tolist()).ned(fixes[:, 1:4])[:, :2])
    moving_s = np.cumsum(np.diff(along_m, prepend=0) / fixes[:, 5])
    taken_s = np.interp(along_m + length_m, along_m, moving_s, right=math.inf) - moving_s
    return fixes[taken_s.argmin() :]


def _heights_m(line_ned_m: Floats, nodes_ne_m: Floats) -> Floats:
    """A phone knows only the line, so each node takes the height of the nearest part of it."""
    known_ned_m = line_ned_m[::16]
    weighted_m, total = np.zeros(nodes_ne_m.shape[:2]), np.zeros(nodes_ne_m.shape[:2])
    for north_m, east_m, down_m in known_ned_m:
        weight = ((nodes_ne_m[..., 0] - north_m) ** 2 + (nodes_ne_m[..., 1] - east_m) ** 2 + 30.0**2) ** -3
        weighted_m, total = weighted_m - weight * down_m, total + weight
    return weighted_m / total
