"""A game from the folder that `skytrail track-all` writes."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from skytrail.arrays import Floats, Indices
from skytrail.errors import SkytrailError
from skytrail.table import read_table
from skytrail.team.laps import LAPS_FILE, PLACES_FILE, read_laps
from skytrail.team.mot import MAX_FRAMES, read_mot
from skytrail.team.pitch import Pitch
from skytrail_ground.sports.game import Game, Track, athletes_of
from skytrail_ground.sports.pace import running_median
from skytrail_ground.sports.panning import Panning, by_frame
from skytrail_ground.sports.signals import blurred, lengths

TRACKS = "tracks.txt"
_LEAST_STILL = 0.8
"""The share of the frames in which a camera must stand as in its first, to count as fixed."""
_COARSEST_M_PX = 1.0
_USUAL_SIZE_S, _USUAL_COURSE_S = 5.0, 1.5


class _Summary(BaseModel):
    version: Literal[1]
    source: str
    frames: Annotated[int, Field(gt=0, le=MAX_FRAMES + 1)]
    fps: Annotated[float, Field(ge=0.01, le=10_000)]
    sport: str | None = None
    pitch: Pitch | None = None
    lanes: PositiveInt | None = None
    size_px: tuple[PositiveInt, PositiveInt] | None = None
    numbers: dict[int, str | int] = {}

    @property
    def is_swum(self) -> bool:
        return str(self.sport).lower() == "swimming" or bool(self.lanes)

    def name(self, number: int) -> str:
        if self.lanes:
            return f"Lane {number}"
        return f"Track {number}" + (f" (no. {self.numbers[number]})" if number in self.numbers else "")


class _Boxes(NamedTuple):
    id: int
    frames: Indices
    time_s: Floats
    boxes: Floats


def tracked_game(folder: Path, pitch: Pitch | None, names: Mapping[int, str]) -> Game:
    """`pitch` takes the place of the one that track-all was given."""
    summary = _read_summary(folder / "summary.json")
    panning = Panning.read(folder, summary.frames, summary.size_px) if summary.size_px else None
    is_fixed = panning is None or panning.still_share >= _LEAST_STILL
    if pitch and summary.lanes:
        raise SkytrailError(f"the lanes of {folder} were found from other corners; give these to track-all")
    if pitch and not is_fixed:
        raise SkytrailError(
            f"the camera of {folder} pans, zooms or cuts, so --corners would give wrong metres"
        )
    times_s = _frame_times(folder / "times.npy", summary)
    boxes = _read_boxes(folder / TRACKS, times_s)
    pitch = pitch or (summary.pitch if is_fixed or summary.lanes else None)
    if pitch and summary.lanes:
        tracks: Iterator[Track] = _in_lanes(
            folder / PLACES_FILE, summary, times_s, pitch.size_m[1] / summary.lanes
        )
    elif pitch:
        tracks = (_on_the_ground(one, summary, pitch, panning) for one in boxes)
    else:
        tracks = (_in_the_picture(one, summary, panning) for one in boxes)
    athletes, notes = athletes_of(tracks, names)
    laps = read_laps(folder / LAPS_FILE) if summary.lanes else []
    return Game(
        PureWindowsPath(summary.source).name if summary.size_px else folder.resolve().name,
        [athlete.timed_by(laps) for athlete in athletes],
        pitch is not None,
        [*_camera_notes(panning.still_share if panning else None, pitch, summary.lanes), *notes],
        pitch,
        folder / "still.jpg" if panning and is_fixed else None,
        summary.size_px,
        summary.is_swum,
        summary.lanes or 0,
        laps,
    )


def _camera_notes(still: float | None, pitch: Pitch | None, lanes: int | None) -> Iterator[str]:
    if still is None:
        yield (
            "These tracks came without their video, so the camera is taken to be fixed. If it panned or "
            "zoomed, every distance, speed and map here is wrong: give track-all the video too."
        )
    elif still < 1 and lanes:
        yield "The camera moves. The pool is followed from the first frame, less surely as time goes on."
    elif still < _LEAST_STILL:
        yield (
            "The camera pans, zooms or cuts, or sees nothing that stays put, so there is no scale. Its "
            "motion is taken out of the speeds, but the maps show places in the picture, not on the ground."
        )
    elif still < 1 and pitch:
        yield f"The camera had moved in {1 - still:.1%} of the frames, in which nobody counts as seen."


def _read_summary(path: Path) -> _Summary:
    try:
        return _Summary.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise SkytrailError(f"{path} was not written by this version of `skytrail track-all`") from error


def _frame_times(path: Path, summary: _Summary) -> Floats:
    """They are stored only if they are uneven."""
    return by_frame(path, summary.frames) if path.exists() else np.arange(summary.frames) / summary.fps


def _read_boxes(path: Path, times_s: Floats) -> Iterator[_Boxes]:
    """Only those that were detected: the line across a gap may join two people."""
    if not path.stat().st_size:
        return
    table = read_mot(path)
    frames, ids = table.columns["frame"], table.columns.get("id", np.full(len(table.lines), np.nan))
    table.refuse(~((ids >= 0) & (ids < 2**53) & (ids % 1 == 0)), "the id must be a whole number")
    table.refuse(frames > len(times_s), f"summary.json has only {len(times_s)} frames")
    order, is_repeat = np.lexsort((frames, ids)), np.zeros(len(ids), bool)
    is_repeat[order[1:]] = (np.diff(ids[order]) == 0) & (np.diff(frames[order]) == 0)
    table.refuse(is_repeat, "this id has another box in the same frame")
    if "score" in table.columns:
        order = order[table.columns["score"][order] != 0]
    boxes = table.numbers("x", "y", "w", "h")
    for rows in filter(len, np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)):
        yield _Boxes(int(ids[rows[0]]), frames[rows], times_s[frames[rows] - 1], boxes[rows])


def _in_lanes(path: Path, summary: _Summary, times_s: Floats, lane_m: float) -> Iterator[Track]:
    """Where the splits were timed from, in the middle of each lane."""
    table = read_table(path, ("frame", "lane", "along_m"), may_be_empty=True)
    rows = table.numbers("frame", "lane", "along_m")
    table.refuse(np.isnan(rows.sum(axis=1)), "a value is missing")
    table.refuse((rows[:, 0] < 1) | (rows[:, 0] > len(times_s)), "summary.json has no such frame")
    for lane in np.unique(rows[:, 1]).astype(int).tolist():
        own = rows[rows[:, 1] == lane]
        frames, first = np.unique(own[:, 0], return_index=True)
        place_m = np.column_stack([own[first, 2], np.full(len(first), (lane - 0.5) * lane_m)])
        yield Track(lane, summary.name(lane), times_s[frames.astype(int) - 1], place_m, place_m)


def _footing_px(boxes: Floats, summary: _Summary) -> Floats:
    """Where the athlete touches the ground, or lies in the water.

    A box whose feet are hidden, or that takes in a neighbour, would move its athlete metres in depth. So the
    foot is put back by as much as both it and the height stray from their course. A crouch moves only one.
    """
    if summary.is_swum:
        return boxes[:, :2] + boxes[:, 2:] / 2
    feet_px = boxes[:, :2] + boxes[:, 2:] * (0.5, 1)
    taller_px = boxes[:, 3] - running_median(boxes[:, 3:], _USUAL_SIZE_S * summary.fps)[:, 0]
    lower_px = feet_px[:, 1] - blurred(feet_px[:, 1], _USUAL_COURSE_S * summary.fps)
    feet_px[:, 1] -= lower_px.clip(np.minimum(taller_px, 0), np.maximum(taller_px, 0))
    return feet_px


def _on_the_ground(one: _Boxes, summary: _Summary, pitch: Pitch, panning: Panning | None) -> Track:
    footing_px = _footing_px(one.boxes, summary)
    pixels = panning.as_at_first(one.frames, footing_px) if panning else footing_px
    place_m = pitch.to_ground(pixels)
    # Feet below the picture are not where the box ends, and near the horizon a pixel says nothing.
    kept = lengths(pitch.to_ground(pixels - (0, 1)) - place_m) < _COARSEST_M_PX
    if summary.size_px:
        kept &= one.boxes[:, 1] + one.boxes[:, 3] < summary.size_px[1] - 1
    return Track(one.id, summary.name(one.id), one.time_s[kept], place_m[kept], place_m[kept])


def _in_the_picture(one: _Boxes, summary: _Summary, panning: Panning | None) -> Track:
    pixels = _footing_px(one.boxes, summary)
    steps_px = np.diff(pixels, axis=0, prepend=pixels[:1])
    if panning:
        passed = np.diff(one.frames, prepend=one.frames[0])[:, None]
        steps_px = np.nan_to_num(steps_px - passed * panning.flow_px(one.frames, pixels))
    body_px = running_median(one.boxes[:, 2:].max(axis=1, keepdims=True), _USUAL_SIZE_S * summary.fps)
    travel = (steps_px / np.maximum(body_px, 1)).cumsum(axis=0)
    return Track(one.id, summary.name(one.id), one.time_s, travel, pixels)
