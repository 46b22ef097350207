"""The tables in a camera's folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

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

_TIMES, _SUMMARY = "times.npy", "summary.json"


class _Summary(BaseModel):
    fps: float = Field(gt=0, allow_inf_nan=False)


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
    time_s, scores = times_of_frames(table, clips), table.columns.get("score", np.zeros(len(table.lines)))
    track = _track_numbers(table.columns["id"]) if "id" in table.columns else NO_TRACK
    # Predictions score 0, but so does every row from a program that has no scores.
    seen = (scores != 0) | (not scores.any())
    return Observations.of_boxes(time_s, table.numbers("x", "y", "w", "h"), track)[seen]


def times_of_frames(table: Table, clips: Sequence[Clip]) -> Floats:
    """For the column `frame`, which counts from 1, in seconds since the recording began."""
    frames, path = table.columns["frame"], table.path
    if (times_s := frame_times_s(clips) if clips else _noted_times_s(path.with_name(_TIMES))) is not None:
        table.refuse(frames > len(times_s), f"the video has only {len(times_s)} frames")
        return np.asarray(times_s[frames - 1])
    own = sequence_info(path).get("framerate") or _noted_fps(path.with_name(_SUMMARY))
    if fps := own or sequence_info(path.parent).get("framerate"):
        return np.asarray((frames - 1) / fps)
    raise SkytrailError(
        f"{path} counts frames, and nothing gives their rate; put its video beside it, or write a "
        "seqinfo.ini of two lines, [Sequence] and for example frameRate=25, there or in the folder above"
    )


def _noted_times_s(path: Path) -> Floats | None:
    """`track-all` notes each frame's time where a video's rate is uneven."""
    try:
        return np.asarray(np.load(path), float).ravel() if path.exists() else None
    except (ValueError, EOFError) as error:
        raise SkytrailError(f"{path} is damaged; run `skytrail track-all` again") from error


def _noted_fps(path: Path) -> float | None:
    """None unless it is `track-all`'s summary: other programs use that name too."""
    try:
        return _Summary.model_validate_json(path.read_bytes()).fps if path.exists() else None
    except ValidationError:
        return None


def _track_numbers(given: Floats) -> NDArray[np.int64]:
    return np.where((given >= 0) & (given < 2**53), given, NO_TRACK).astype(np.int64)


def _check(table: Table, seen: NDArray[np.bool_], place_px: Floats, size_px: Floats) -> None:
    table.refuse(seen & ~(abs(table.columns["time_s"]) < MAX_TIME_S), "time_s is missing, or not in seconds")
    table.refuse(seen & np.isnan(place_px).any(axis=1), "part of the position is missing")
    table.refuse(seen & (size_px <= 0).any(axis=1), "w and h must be above zero")
