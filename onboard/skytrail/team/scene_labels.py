"""Which scene each stretch of a recording shows, as a table that a coach can type."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.table import Table, read_table

SCENES_FILE = "scenes.csv"

_FRAMES, _TIMES = ("first_frame", "last_frame"), ("start_s", "end_s")
_ALIASES = {
    "start_frame": "first_frame",
    "end_frame": "last_frame",
    "start_time": "start_s",
    "end_time": "end_s",
}
_CLOCK = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?(\d{1,9}(?:[.,]\d*)?)")
_SLACK_S = 1e-4
"""A frame's time is rounded to its file's clock."""


@dataclass(frozen=True, eq=False)
class SceneLabels:
    """Stretches in order, each from its start up to but not including its stop."""

    names: NDArray[Any]
    starts: Floats
    stops: Floats
    in_frames: bool
    """Or else in seconds from the first frame."""

    def at(self, frames: ArrayLike, times_s: ArrayLike) -> NDArray[Any]:
        """The names at these frames, which count from 1 and have these times; "" where there is none."""
        moments = np.asarray(frames) if self.in_frames else np.add(times_s, _SLACK_S)
        rows = self.starts.searchsorted(moments, side="right") - 1
        return np.where((rows >= 0) & (moments < self.stops[rows]), self.names[rows], "")


def scene_name(text: str) -> str:
    """In one spelling: `On block` is `on-block`."""
    return re.sub(r"[\s_-]+", "-", text.strip().lower())


def read_scene_labels(path: Path) -> SceneLabels:
    """A stretch without an end lasts until the next. A file that has a frame 0 counts from it."""
    table = read_table(
        path, ("scene",), optional=(*_FRAMES, *_TIMES), texts=("scene", *_TIMES), aliases=_ALIASES
    )
    in_frames = _FRAMES[0] in table.columns
    if not in_frames and _TIMES[0] not in table.columns:
        raise SkytrailError(f"{path} needs the header scene,first_frame,last_frame or scene,start_s,end_s")
    starts, stops = _frames(table) if in_frames else (_seconds(table, name) for name in _TIMES)
    names = np.array([scene_name(name) for name in table.columns["scene"]], object)
    table.refuse(names == "", "the scene has no name")
    table.refuse(np.isnan(starts), "the scene has no start")
    table.refuse(stops <= starts, "the scene ends before it starts")
    order = starts.argsort(kind="stable")
    next_starts = np.append(starts[order][1:], np.inf)[order.argsort()]
    table.refuse((stops > next_starts) | (starts == next_starts), "the scene overlaps the next one")
    return SceneLabels(names[order], starts[order], np.fmin(stops, next_starts)[order], in_frames)


def _frames(table: Table) -> tuple[Floats, Floats]:
    firsts, lasts = (table.columns.get(name, np.full(len(table.lines), np.nan)) for name in _FRAMES)
    table.refuse((firsts < 0) | (firsts % 1 > 0) | (lasts % 1 > 0), "frames must be whole numbers")
    shift = (firsts == 0).any()
    return firsts + shift, lasts + shift + 1


def _seconds(table: Table, column: str) -> Floats:
    """From 65.2, 1:05.2 or 0:01:05.2."""
    cells = table.columns.get(column, np.full(len(table.lines), ""))
    clocks = [_CLOCK.fullmatch(cell) for cell in cells]
    table.refuse(
        (cells != "") & np.array([clock is None for clock in clocks]),
        f"{column} is not a time like 65.2 or 1:05.2",
    )
    parts = [
        [float(part.replace(",", ".")) for part in clock.groups("0")] if clock else [np.nan] * 3
        for clock in clocks
    ]
    return np.asarray(np.dot(parts, (3600, 60, 1)))


def spans(names: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """From a name for each frame, every stretch's name and its first and last frame."""
    last = 0
    for name, run in groupby(names):
        first, last = last + 1, last + sum(1 for _ in run)
        yield name, first, last


def write_scene_labels(path: Path, names: Iterable[str]) -> None:
    """From a name for each frame."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("scene", *_FRAMES), *spans(names)])
