"""The tables in a camera's folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.table import Table, plain_text, read_table
from skytrail.team.mot import read_mot, sequence_info
from skytrail.track.target import State
from skytrail_calibration.shoot.clips import Clip, frame_times_s
from skytrail_calibration.shoot.model import NO_TRACK, Mark, Observations, centre_sigma_px

POINTS, TARGET, TRACKS, MARKS = "points.csv", "target.csv", "tracks.txt", "marks.csv"
SIGHTINGS = (POINTS, TARGET, TRACKS)
"""In order of preference."""
MAX_TIME_S = 1e10
"""Room for Unix time."""


def read_sightings(path: Path, clips: Sequence[Clip]) -> Observations:
    """A table without rows is of a camera that saw nobody, which is no mistake."""
    name = path.name.lower()
    if name == TRACKS and not path.stat().st_size:  # It has no header.
        return Observations.none()
    found = _points(path) if name == POINTS else _target(path) if name == TARGET else _tracks(path, clips)
    return found[np.argsort(found.time_s, kind="stable")]


def read_marks(path: Path) -> tuple[Mark, ...]:
    table = read_table(path, ["name", "x", "y"], optional=["time_s"], words=["name"])
    check_names(table)
    table.refuse(np.isnan(table.columns["x"] + table.columns["y"]), "x or y is missing")
    columns = [table.columns[name].tolist() for name in Mark._fields if name in table.columns]
    return tuple(Mark(*row) for row in zip(*columns, strict=True))


def check_names(table: Table) -> None:
    names = table.columns["name"]
    table.refuse(np.array([not name for name in names]), "the name is empty")
    table.refuse(
        np.array(["\ufffd" in name for name in names]), "the name is not UTF-8; save the file as that"
    )


def spelling(name: str) -> str:
    """As a table's words have it."""
    return plain_text(name).lower()


def _points(path: Path) -> Observations:
    table = read_table(
        path, ["time_s", "x", "y"], optional=["w", "h", "track", "sigma_px"], may_be_empty=True
    )

    def column(name: str) -> Floats:
        return np.asarray(table.columns.get(name, np.full(len(table.lines), np.nan)))

    pixel, size_px = table.numbers("x", "y"), np.column_stack([column("w"), column("h")])
    seen = np.isfinite(pixel).sum(axis=1) > 0
    _check(table, seen, pixel, size_px)
    table.refuse(column("sigma_px") <= 0, "sigma_px must be above zero")
    sigma_px = np.where(np.isnan(column("sigma_px")), centre_sigma_px(size_px), column("sigma_px"))
    track = _track_numbers(column("track"))
    return Observations(table.columns["time_s"], pixel, sigma_px, size_px, track)[seen]


def _target(path: Path) -> Observations:
    """Coasting rows are predictions, so they are left out."""
    table = read_table(
        path, ["time_s", "x", "y", "w", "h"], optional=["state"], words=["state"], may_be_empty=True
    )
    boxes = table.numbers("x", "y", "w", "h")
    state = table.columns.get("state", np.full(len(boxes), State.TRACKING.value))
    table.refuse(
        ~np.isin(state, [each.value for each in State]), "the state is not tracking, coasting or lost"
    )
    seen = (np.isfinite(boxes).sum(axis=1) > 0) & (state == State.TRACKING.value)
    _check(table, seen, boxes, boxes[:, 2:])
    return Observations.of_boxes(table.columns["time_s"], boxes, 0)[seen]


def _tracks(path: Path, clips: Sequence[Clip]) -> Observations:
    table = read_mot(path)
    frames, time_s = table.columns["frame"], times_of_frames(table, clips)
    track = _track_numbers(table.columns["id"]) if "id" in table.columns else NO_TRACK
    seen = table.columns.get("score", frames) != 0
    return Observations.of_boxes(time_s, table.numbers("x", "y", "w", "h"), track)[seen]


def times_of_frames(table: Table, clips: Sequence[Clip]) -> Floats:
    """For the column `frame`, which counts from 1, in seconds since the recording began."""
    frames = table.columns["frame"]
    if clips:
        times_s = frame_times_s(clips)
        table.refuse(frames > len(times_s), f"the video beside it has only {len(times_s)} frames")
        return np.asarray(times_s[frames - 1])
    if fps := sequence_info(table.path).get("framerate"):
        return np.asarray((frames - 1) / fps)
    raise SkytrailError(
        f"{table.path} counts frames; put its video, or a seqinfo.ini with frameRate, beside it"
    )


def _track_numbers(given: Floats) -> NDArray[np.int64]:
    return np.where((given >= 0) & (given < 2**53), given, NO_TRACK).astype(np.int64)


def _check(table: Table, seen: NDArray[np.bool_], place_px: Floats, size_px: Floats) -> None:
    table.refuse(seen & ~(abs(table.columns["time_s"]) < MAX_TIME_S), "time_s is missing, or not in seconds")
    table.refuse(seen & np.isnan(place_px).any(axis=1), "part of the position is missing")
    table.refuse(seen & (size_px <= 0).any(axis=1), "w and h must be above zero")
