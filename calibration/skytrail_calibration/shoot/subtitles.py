"""DJI's `.srt` telemetry, in each of the dialects that its drones write."""

import math
import re
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError

MAX_MEGABYTES = 200

_N = r"([-+]?\d{1,9}(?:\.\d+)?)"
_NEXT_CUE = re.compile(r"^[ \t]*\d+[ \t]*$", re.MULTILINE)
_CUE_TIME = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3})\s*-->")
_CLOCK = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?)\s(\d\d?):(\d\d):(\d\d)(?:[.,](\d{3}))?")
_LATITUDE, _LONGITUDE = (re.compile(rf"{name}\s*:\s*{_N}") for name in ("latitude", "longt?itude"))
_GPS = re.compile(rf"(?:GPS|RTK)\s?\({_N},\s?{_N},\s?{_N}(M?)")
_ABOVE_TAKE_OFF = re.compile(rf"(?:rel_alt\s*:|BAROMETER:|Hb:|,\sH\s)\s*{_N}")
_ALTITUDE = re.compile(rf"(?:abs_alt|\[altitude)\s*:\s*{_N}")
_HOME_ALTITUDE = re.compile(rf"HOME\s\([^,)]*,[^,)]*,\s?{_N}m")
_PITCH_ROLL_YAW = re.compile(rf"G\.PRY\s\({_N}[^,]*,\s?{_N}[^,]*,\s?{_N}")
_GIMBAL = [re.compile(rf"gb_{axis}\s*:\s*{_N}") for axis in ("pitch", "roll", "yaw")]
_FOCAL, _ZOOM = (re.compile(rf"{name}\s*:\s*{_N}") for name in ("focal_len", "dzoom_ratio"))
_STABILISED = re.compile(r"\[eis\s*:\s*(?!\s|close)")


class Cues(NamedTuple):
    """Parallel arrays, NaN where a cue does not say."""

    time_s: Floats
    """In the video."""
    clock_s: Floats
    """The drone's own time, as Unix time if that were UTC."""
    latitude_deg: Floats
    longitude_deg: Floats
    step_deg: Floats
    """Of the last digit of those two."""
    height_m: Floats
    """Above the take-off point."""
    altitude_m: Floats
    """By the barometer, and often tens of metres out."""
    pitch_deg: Floats
    roll_deg: Floats
    yaw_deg: Floats
    focal_mm: Floats
    """As on 35 mm film, digital zoom included."""
    stabilised: Floats
    """1 where the picture was shifted after the gimbal's angles were taken."""


def read_cues(path: Path) -> Cues:
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise SkytrailError(f"{path} is larger than {MAX_MEGABYTES} MB, the limit for subtitles")
    # All that matters is ASCII; only the degree sign is not.
    blocks = _NEXT_CUE.split(path.read_text(encoding="utf-8-sig", errors="replace"))
    cues = Cues(*np.reshape([_cue(block) for block in blocks if block.strip()], (-1, len(Cues._fields))).T)
    if not len(cues.time_s):  # What a drone leaves when it loses power.
        return cues
    if np.isnan(cues.clock_s).all() and np.isnan(cues.step_deg).all():
        raise SkytrailError(
            f"{path} holds no DJI telemetry as UTF-8 text; if it is mere subtitles, remove it"
        )
    if np.isnan(cues.time_s).all():
        cues = cues._replace(time_s=cues.clock_s - cues.clock_s[np.isnan(cues.clock_s).argmin()])
    return Cues(*(column[~np.isnan(cues.time_s)] for column in cues))


def _cue(text: str) -> tuple[float, ...]:
    time_s = math.nan
    if found := _CUE_TIME.search(text):
        hours, minutes, seconds, ms = map(int, found.groups())
        time_s = 3600 * hours + 60 * minutes + seconds + ms / 1000
    height_m, altitude_m = _number(_ABOVE_TAKE_OFF, text), _number(_ALTITUDE, text)
    if math.isnan(altitude_m):
        altitude_m = _number(_HOME_ALTITUDE, text) + height_m
    together = _PITCH_ROLL_YAW.search(text)
    angles = map(float, together.groups()) if together else (_number(axis, text) for axis in _GIMBAL)
    focal_mm = _scaled(_FOCAL, text, 10) * np.nan_to_num(_scaled(_ZOOM, text, 10_000), nan=1.0)
    is_stabilised = _STABILISED.search(text) is not None
    return time_s, _clock_s(text), *_place(text), height_m, altitude_m, *angles, focal_mm, is_stabilised


def _number(pattern: re.Pattern[str], text: str) -> float:
    return float(found[1]) if (found := pattern.search(text)) else math.nan


def _scaled(pattern: re.Pattern[str], text: str, factor: int) -> float:
    """Older drones write whole numbers, multiplied by a factor."""
    found = pattern.search(text)
    return float(found[1]) / (1 if "." in found[1] else factor) if found else math.nan


def _clock_s(text: str) -> float:
    if found := _CLOCK.search(text):
        year, month, day, hour, minute, second, ms = (int(part or 0) for part in found.groups())
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, 1000 * ms, timezone.utc).timestamp()
    return math.nan


def _place(text: str) -> tuple[float, float, float]:
    if (north := _LATITUDE.search(text)) and (east := _LONGITUDE.search(text)):
        latitude, longitude = north[1], east[1]
    elif found := _GPS.search(text):
        # Only the dialect that ends in an altitude puts the latitude first.
        latitude, longitude = (found[1], found[2]) if found[4] else (found[2], found[1])
    else:
        return math.nan, math.nan, math.nan
    step_deg = 10.0 ** -len(latitude.partition(".")[2])
    north_deg, east_deg = float(latitude), float(longitude)
    has_fix = (north_deg or east_deg) and abs(north_deg) <= 90 and abs(east_deg) <= 180
    return (north_deg, east_deg, step_deg) if has_fix else (math.nan, math.nan, step_deg)
