"""When recordings started, by clocks that may be in another zone, on another date, or never set."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import cause_of
from skytrail_calibration.lags import correlated
from skytrail_calibration.shoot.clips import Clip, is_later_chapter
from skytrail_calibration.shoot.model import GNSS, Stamp, View

STARTED = "started.json"
SET_BY_HAND_S = 60.0
"""The error of a camera's clock that is in the right zone."""

_WHOLE_SECONDS_SIGMA_S, _TIMECODE_SIGMA_S = 0.7, 0.3
_ZONE_STEP_S, _HOUR_S, _DAY_S = 900, 3600, 86_400
_BIN_S, _BLUR_S = 10.0, 30.0
"""Cameras along a course see the same run up to a minute apart."""
_PLAUSIBLE, _OVERLAP_S = 0.8, 5.0
_FAST_SIZES_S, _FLYING_M_S = 2.0, 3.0


class Started(BaseModel):
    """`started.json`, for a recording whose own files do not say."""

    version: Literal[1] = 1
    time: datetime = Field(description="When its clock read zero. Without a zone, the camera's own time.")
    sigma_s: float = Field(default=_WHOLE_SECONDS_SIGMA_S, gt=0, allow_inf_nan=False)
    gnss: bool = False


class Busy(NamedTuple):
    """A recording's stamp, and the times on its own clock at which something was going on."""

    stamp: Stamp
    time_s: Floats


def stamp_of(folder: Path, clip: Clip | None, camera: str) -> Stamp | None:
    if (path := folder / STARTED).exists():
        return _written(path, camera)
    started = clip and _started(clip)
    return Stamp(*started, camera, SET_BY_HAND_S) if started else None


def _written(path: Path, camera: str) -> Stamp:
    try:
        started = Started.model_validate(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        example = '{"version": 1, "time": "2026-01-15T10:00:03"}'
        raise SkytrailError(f"{path} is not JSON such as {example}: {cause_of(error)}") from error
    unix_s = started.time.replace(tzinfo=started.time.tzinfo or timezone.utc).timestamp()
    return Stamp(unix_s, started.sigma_s, *((GNSS, 0.0) if started.gnss else (camera, SET_BY_HAND_S)))


def _started(clip: Clip) -> tuple[float, float] | None:
    """Timecode is finer, but it need not be the time of day, so the creation time checks it."""
    readings_s = _timecode_readings_s(clip)
    if clip.created_s is None:
        return (readings_s[0], _TIMECODE_SIGMA_S) if readings_s else None
    middle_s = clip.created_s + 0.5
    for reading_s in readings_s:
        if abs(off_s := math.remainder(reading_s - middle_s, _ZONE_STEP_S)) < 2:
            return middle_s + off_s, _TIMECODE_SIGMA_S
    # Some GoPros give every chapter the first one's time.
    return middle_s, _HOUR_S / 2 if is_later_chapter(clip) else _WHOLE_SECONDS_SIGMA_S


def _timecode_readings_s(clip: Clip) -> list[float]:
    """As a clock's face, and as a count of frames since midnight, which falls behind at 29.97 a second."""
    found = re.fullmatch(r"(\d\d):(\d\d):(\d\d)[:;.](\d{1,3})", clip.timecode or "")
    if not found or not any(map(int, found.groups()[1:])):
        return []
    hours, minutes, seconds, frames = map(int, found.groups())
    nominal_fps = math.ceil(clip.fps - 0.01)
    face_s = _HOUR_S * hours + 60 * minutes + seconds + frames / nominal_fps
    return [face_s, face_s * nominal_fps / clip.fps]


def busy_times_s(view: View) -> Floats:
    """When someone fast was in the picture, or failing that anyone, or failing that when it was filming."""
    if not len(seen := view.observations):
        return np.arange(0, sum(video.duration_s for video in view.videos), _BIN_S)
    order = np.lexsort((seen.time_s, seen.track))
    time_s = seen.time_s[order]
    if view.flight:
        place, least = view.flight.poses.position_m[order], np.full(len(seen), _FLYING_M_S)
    else:
        place, least = seen.pixel[order], _FAST_SIZES_S * seen.size_px[order].max(axis=1)
    step = 10  # Boxes jitter from one frame to the next.
    moved, took_s = np.linalg.norm(place[step:] - place[:-step], axis=1), time_s[step:] - time_s[:-step]
    fast = (seen.track[order][step:] == seen.track[order][:-step]) & (moved > least[step:] * took_s)
    return time_s[step:][fast] if fast.any() else time_s


def with_own_clocks(views: Sequence[View]) -> tuple[list[View], list[str]]:
    """One camera cannot film twice at once. Files that say so are of several, or an editor stamped them."""
    spans = sorted(
        (stamp.clock, stamp.unix_s, stamp.unix_s + sum(video.duration_s for video in view.videos), view.name)
        for view in views
        if (stamp := view.started) and stamp.clock != GNSS and stamp.sigma_s < _OVERLAP_S
    )
    clashes = {b[0]: (a[3], b[3]) for a, b in pairwise(spans) if a[0] == b[0] and b[1] < a[2] - _OVERLAP_S}
    notes = [
        f"{a} and {b} were filmed at once, by their files, so each recording in {clock} is taken to have "
        "a clock of its own. If they are of several cameras, give each a folder with its lens"
        for clock, (a, b) in clashes.items()
    ]
    return [
        replace(view, started=view.started._replace(clock=view.name))
        if view.started and view.started.clock in clashes
        else view
        for view in views
    ], notes


def line_up(recordings: Mapping[str, Busy]) -> tuple[dict[str, Stamp], list[str]]:
    """Stamps on one time line, GNSS's or the busiest camera's, and a note for each clock that was moved."""
    stamps, notes = {name: busy.stamp for name, busy in recordings.items()}, list[str]()
    by_clock: dict[str, dict[str, Floats]] = defaultdict(dict)
    for name, (stamp, time_s) in sorted(recordings.items(), key=lambda item: item[1].stamp.unix_s):
        if len(time_s):
            by_clock[stamp.clock][name] = np.unique((stamp.unix_s + time_s) // _BIN_S)
    if len(by_clock) < 2:
        return stamps, notes
    leader = max(by_clock, key=lambda clock: (clock == GNSS, sum(map(len, by_clock[clock].values()))))
    reference = np.concatenate([*by_clock.pop(leader).values()])
    for clock, bins in by_clock.items():
        for number, names in enumerate(_sittings(bins)):
            shift_s, sigma_s = _shift(reference, np.concatenate([bins[name] for name in names]))
            for name in names:
                unix_s, own_sigma_s, *_ = stamps[name]
                stamps[name] = Stamp(unix_s + shift_s, own_sigma_s, clock + "+" * number, sigma_s)
            if shift_s:
                apart, way = timedelta(seconds=round(abs(shift_s))), "behind" if shift_s > 0 else "ahead of"
                other = "GNSS time" if leader == GNSS else f"that of {leader}"
                notes.append(f"{clock}: its clock seems to be {apart} {way} {other}, which is allowed for")
    return stamps, notes


def _sittings(bins: dict[str, Floats]) -> list[list[str]]:
    """A clock that leaps by a day between recordings may have been reset."""
    groups: list[list[str]] = []
    for name, own in bins.items():
        if not groups or (own[0] - bins[groups[-1][-1]][-1]) * _BIN_S > _DAY_S:
            groups.append([])
        groups[-1].append(name)
    return groups


def _shift(reference: Floats, own: Floats) -> tuple[float, float]:
    """What to add to a clock so that it is busy when the reference is, and how well that is known."""
    (first, theirs), (own_first, ours) = _signal(reference), _signal(own)
    score = gaussian_filter1d(correlated(theirs, ours), _BLUR_S / _BIN_S, mode="constant")
    shifts_s = (np.arange(len(score)) - (len(ours) - 1) + first - own_first) * _BIN_S
    plausible_s = shifts_s[score >= _PLAUSIBLE * score.max()]
    hours = np.round(plausible_s / _HOUR_S)
    zones = np.unique(hours[(abs(plausible_s - hours * _HOUR_S) <= 3 * SET_BY_HAND_S) & (abs(hours) <= 26)])
    if 0 in zones or len(zones) == 1:
        return float(min(zones, key=abs)) * _HOUR_S, SET_BY_HAND_S
    best_s = float(shifts_s[score.argmax()])
    return best_s, max(SET_BY_HAND_S, float(abs(plausible_s - best_s).max()) / 2)


def _signal(bins: Floats) -> tuple[float, Floats]:
    """The first bin, and from there on ones where it is busy. What is weeks from the rest is left out."""
    bins = bins[abs(bins - np.sort(bins)[len(bins) // 2]) * _BIN_S < 20 * _DAY_S]
    return float(bins.min()), np.bincount((bins - bins.min()).astype(int)).clip(max=1).astype(float)
