"""Descents from a GPX track, as a phone or watch saves a day: noisy, with lifts, perhaps without heights."""

import math
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from scipy.interpolate import make_smoothing_spline
from scipy.ndimage import binary_dilation, median_filter, uniform_filter1d

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory
from skytrail_ground.sports.signals import blurred, interpolated, lengths, stretches, swings

MAX_MEGABYTES = 100

_TIME = TypeAdapter(datetime)
_FARTHEST_M = 100_000.0
_BIAS_M = np.array([3.0, 3.0, 6.0])
"""A receiver's slow error, which no smoothing removes."""
_AGILITY_M2_S3 = np.array([6.0, 6.0, 0.5])
_GAP_S, _GAP_M, _LEAST_FIXES = 10.0, 40.0, 5
_PAUSE_S, _STILL_M_S, _SKIING_M_S = 60, 1.0, 3.0
_LIFT_S, _LIFT_M_S, _LIFT_ASIDE_M = 45, 6.5, 4.0
_CLIMB_M, _LEAST_DROP_M, _LEAST_M = 20.0, 5.0, 50.0


class Track(NamedTuple):
    unix_s: Floats
    geodetic: Floats
    """Rows of latitude, longitude and height, which is NaN where the file has none."""

    @property
    def has_heights(self) -> bool:
        heights_m = self.geodetic[np.isfinite(self.geodetic[:, 2]), 2]
        # Some programs write 0 for "unknown".
        return len(heights_m) > len(self.geodetic) / 2 and bool(np.ptp(heights_m) > 0)

    @property
    def origin(self) -> LocalFrame:
        return LocalFrame(*np.nan_to_num(self.geodetic[len(self.geodetic) // 2]).tolist())


def read_gpx(path: Path) -> Track:
    """The points of all its tracks, in order of time."""
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise SkytrailError(f"{path} is larger than {MAX_MEGABYTES} MB, the limit for a GPX file")
    try:
        points = ElementTree.fromstring(path.read_bytes().lstrip()).findall(".//{*}trkpt")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SkytrailError(f"{path} is not a GPX file, or is cut short ({error})") from error
    timed = [(number, point) for number, point in enumerate(points, 1) if point.findtext("{*}time")]
    if len(timed) < _LEAST_FIXES:
        lacks = (
            "times; export the recorded activity, not a route"
            if len(points) > len(timed)
            else "recorded track"
        )
        raise SkytrailError(f"{path} has no {lacks}")
    rows = np.array([_fix(point, f"{path}, track point {number}") for number, point in timed])
    unix_s, first = np.unique(rows[:, 0], return_index=True)
    return Track(unix_s, rows[first, 1:])


def _fix(point: ElementTree.Element, where: str) -> tuple[float, float, float, float]:
    try:
        when = _TIME.validate_python(point.findtext("{*}time", "").strip())
        latitude_deg, longitude_deg = float(point.get("lat", "")), float(point.get("lon", ""))
        height_m = float(point.findtext("{*}ele", "").strip() or "nan")
    except ValueError as error:
        raise SkytrailError(f"{where}: its time, lat, lon or ele cannot be read") from error
    if not (abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180) or math.isinf(height_m):
        raise SkytrailError(f"{where}: {latitude_deg}, {longitude_deg}, {height_m} is not on the earth")
    # The format's times are UTC.
    return when.replace(tzinfo=when.tzinfo or timezone.utc).timestamp(), latitude_deg, longitude_deg, height_m


def descents(track: Track, origin: LocalFrame) -> list[Trajectory]:
    """On the clock of the track's first point. Without heights they are level."""
    is_near = origin.distance_m(track.geodetic) < _FARTHEST_M
    time_s, geodetic = track.unix_s[is_near] - track.unix_s[0], track.geodetic[is_near]
    known = np.isfinite(geodetic[:, 2])
    has_heights = track.has_heights and bool(known.any())
    geodetic[:, 2] = (
        np.interp(time_s, time_s[known], geodetic[known, 2]) if has_heights else origin.altitude_m
    )
    places_m, found = origin.ned(geodetic) @ ENU_FROM_NED, []
    for rows in stretches(np.ones(len(time_s), bool), time_s, _PAUSE_S):
        outing_s, outing_m = _without_spikes(time_s[rows], places_m[rows])
        for start_s, end_s in _descent_times(outing_s, outing_m, has_heights):
            own = slice(*np.searchsorted(outing_s, (start_s, end_s + 1)))
            if parts := list(_smoothed(outing_s[own], outing_m[own])):
                found.append(Trajectory.joined(parts))
    return found


def _without_spikes(time_s: Floats, places_m: Floats) -> tuple[Floats, Floats]:
    """On any steady course a fix is the median of its neighbours."""
    apart_m = lengths(places_m - median_filter(places_m, (5, 1), mode="nearest"))
    is_good = np.maximum(apart_m, _off_line_m(time_s, places_m).max(axis=1)) < _GAP_M
    is_good |= apart_m < 1.0
    return time_s[is_good], places_m[is_good]


def _off_line_m(time_s: Floats, places_m: Floats) -> Floats:
    """How far each fix is, along each axis, from where its two neighbours put it."""
    off_m = np.zeros_like(places_m)
    shares = (np.diff(time_s)[:-1] / (time_s[2:] - time_s[:-2]))[:, None]
    off_m[1:-1] = places_m[1:-1] - places_m[:-2] - shares * (places_m[2:] - places_m[:-2])
    return np.abs(off_m)


def _descent_times(time_s: Floats, places_m: Floats, has_heights: bool) -> Iterator[tuple[float, float]]:
    if len(time_s) < _LEAST_FIXES or time_s[-1] - time_s[0] < _LEAST_FIXES:
        return
    seconds = np.arange(time_s[0], time_s[-1])
    path_m = blurred(interpolated(seconds, time_s, places_m), 2.0)
    speed_m_s = lengths(np.gradient(path_m[:, :2], axis=0))
    is_carried = _climbing(path_m[:, 2], speed_m_s) if has_heights else _on_a_lift(path_m[:, :2])
    is_near_skiing = binary_dilation((speed_m_s > _SKIING_M_S) & ~is_carried, iterations=_PAUSE_S // 2)
    for rows in stretches(is_near_skiing & ~is_carried):
        # From setting off to stopping, without the shuffling in the queue.
        own_m_s = speed_m_s[rows]
        least_m_s = max(_SKIING_M_S, 0.3 * own_m_s.max())
        spells = [each for each in stretches(own_m_s > _STILL_M_S) if own_m_s[each].max() > least_m_s]
        if spells:
            first, last = rows.start + spells[0].start, rows.start + spells[-1].stop - 1
            gone_m = path_m[last] - path_m[first]
            if lengths(gone_m) > _LEAST_M and (not has_heights or gone_m[2] < -_LEAST_DROP_M):
                yield seconds[first] - 1, seconds[last] + 1


def _climbing(height_m: Floats, speed_m_s: Floats) -> NDArray[np.bool_]:
    """The lowest fix is anywhere on the run-out, so a climb starts only once the skier has slowed."""
    climbing = np.zeros(len(height_m), bool)
    for first, last in swings(height_m, _CLIMB_M):
        slowed = first + int(np.argmax(speed_m_s[first : first + _PAUSE_S // 2] < _SKIING_M_S))
        climbing[slowed:last] = height_m[last] > height_m[first]
    return climbing


def _on_a_lift(path_m: Floats) -> NDArray[np.bool_]:
    """A lift keeps one speed on one straight line for longer than any skier."""
    steps_m = np.gradient(path_m, axis=0)
    mean_m_s = uniform_filter1d(steps_m, _LIFT_S, axis=0)
    half = _LIFT_S // 2
    around_m = np.lib.stride_tricks.sliding_window_view(
        np.pad(path_m, ((half, half), (0, 0)), "edge"), _LIFT_S, 0
    )
    off_m = around_m - mean_m_s[..., None] * np.arange(-half, half + 1)
    is_steady = np.sqrt(off_m.var(axis=2).sum(axis=1)) < _LIFT_ASIDE_M
    is_steady &= (lengths(mean_m_s) > _STILL_M_S) & (lengths(mean_m_s) < _LIFT_M_S)
    return np.asarray(binary_dilation(is_steady, iterations=half))


def _smoothed(time_s: Floats, places_m: Floats) -> Iterator[Trajectory]:
    """The stretches between gaps, on the grid that the cameras' lines have."""
    if len(time_s) < _LEAST_FIXES:
        return
    steps_s = np.diff(time_s)
    step_s = float(np.median(steps_s))
    # For white noise, the median distance from the neighbours' mean is 0.83 deviations.
    noise_m = np.maximum(np.median(_off_line_m(time_s, places_m), axis=0) / 0.83, 0.5)
    is_gap = (steps_s > _GAP_S) | ((steps_s > 2.5 * step_s) & (lengths(np.diff(places_m, axis=0)) > _GAP_M))
    # The steady state of the smoother that such a spline is.
    lag_s = (noise_m[:2].mean() ** 2 * step_s / _AGILITY_M2_S3[0]) ** 0.25
    speed_sigma_m_s = math.sqrt(_AGILITY_M2_S3[0] * lag_s / math.sqrt(8))
    for rows in np.split(np.arange(len(time_s)), np.flatnonzero(is_gap) + 1):
        fixes_s = time_s[rows]
        grid_s = np.arange(math.ceil(fixes_s[0] * RATE_HZ), math.floor(fixes_s[-1] * RATE_HZ) + 1) / RATE_HZ
        if len(rows) >= _LEAST_FIXES and len(grid_s):
            splines = [
                make_smoothing_spline(fixes_s, axis_m, lam=stiffness)
                for axis_m, stiffness in zip(places_m[rows].T, noise_m**2 / _AGILITY_M2_S3, strict=True)
            ]
            position_m, velocity_m_s = (
                np.column_stack([each(grid_s, nu) for each in splines]) for nu in (0, 1)
            )
            ones = np.ones(len(grid_s), np.int64)
            sigma_m = np.tile(np.hypot(_BIAS_M, noise_m), (len(grid_s), 1))
            yield Trajectory(grid_s, position_m, velocity_m_s, sigma_m, ones * speed_sigma_m_s, ones)
