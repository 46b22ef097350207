"""Cuts the online tracks where identity is in doubt: wherever tracking backwards gives another answer."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices, compiled
from skytrail.team.recording import TRACK_COLUMNS, Detections, track_recording
from skytrail.team.settings import Records, TeamSettings
from skytrail_ground.association.flow import END, UNUSED, path_numbers
from skytrail_ground.association.settings import LinkSettings

TIP = np.dtype(
    [
        (name, float)
        for name in ("time_s", "x", "feet", "width", "height", "vx", "vy", "score", "stature", "stance")
    ]
    + [("row", np.int64), ("beyond", np.int64)]
)
"""One end of a piece, as the pass that came along it knew it. `stature` and `stance` are the settled height
and feet. `row` is its detection, and `beyond` the one that the same pass went on to, or END."""

_ID, _DETECTION = TRACK_COLUMNS.index("id"), TRACK_COLUMNS.index("detection")
_STATE = [TRACK_COLUMNS.index(name) for name in ("x", "y", "w", "h", "vx", "vy")]


class Pass(NamedTuple):
    """What the online tracker made of each detection, going one way."""

    is_tracked: NDArray[np.bool_]
    beyond: Indices
    """The next detection of its track in that direction, or END."""
    states: Floats
    """The filtered box, and its velocity in true time."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """Runs of detections that are surely one athlete, in order of their last frames."""

    rows: Indices
    starts: Indices
    """Piece p has the detections `rows[starts[p] : starts[p + 1]]`, in order of time."""
    heads: Records
    tails: Records

    @property
    def tips(self) -> tuple[Records, Records]:
        return self.heads, self.tails


def online_pass(detections: Detections, settings: TeamSettings, *, backwards: bool) -> Pass:
    count = len(detections.frames)
    ids, states = np.zeros(count, np.int64), np.zeros((count, 6), np.float32)
    states[:, :4] = detections.boxes
    for table, _ in track_recording(detections, settings, backwards=backwards):
        seen = table[table[:, _DETECTION] >= 0]
        rows = seen[:, _DETECTION].astype(int)
        ids[rows], states[rows] = seen[:, _ID], seen[:, _STATE]
    states[:, 4:] *= -1 if backwards else 1
    order = ids.argsort(kind="stable")[:: -1 if backwards else 1]
    beyond = np.full(len(ids), END)
    beyond[order[:-1]] = np.where((ids[order[1:]] == ids[order[:-1]]) & (ids[order[1:]] > 0), order[1:], END)
    return Pass(ids > 0, beyond, states)


def cut(
    detections: Detections,
    forward: Pass,
    backward: Pass,
    settings: LinkSettings,
    is_used: NDArray[np.bool_] | None = None,
    doubted: Indices | None = None,
) -> Pieces:
    """A second cut keeps some of the first one's pieces, and also ends one at each `doubted` detection."""
    frames, time_s, after = detections.frames, detections.time_of(detections.frames), forward.beyond
    is_sure = (after != END) & (backward.beyond[after] == np.arange(len(after)))
    is_sure &= (time_s[after] - time_s <= settings.sure_gap_s) | (frames[after] == frames + 1)
    if doubted is not None:
        is_sure[doubted] = False
    if is_used is None:
        is_used = forward.is_tracked | backward.is_tracked | (detections.scores > settings.even_score)
    following = np.where(is_used, np.where(is_sure, after, END), UNUSED)

    numbers, lasts = path_numbers(following), np.flatnonzero(following == END)
    numbers = np.append(numbers[lasts].argsort(), -1)[numbers]
    rows = numbers.argsort(kind="stable")[(~is_used).sum() :]
    starts = numbers[rows].searchsorted(np.arange(len(lasts) + 1))

    def tips(way: Pass, at: Indices, inwards: int) -> Records:
        row, tip = rows[at], np.zeros(len(at), TIP)
        x, y, tip["width"], tip["height"], tip["vx"], tip["vy"] = way.states[row].T
        tip["time_s"], tip["x"], tip["feet"] = time_s[row], x + tip["width"] / 2, y + tip["height"]
        tip["score"], tip["row"], tip["beyond"] = detections.scores[row], row, way.beyond[row]
        _settle(
            tip,
            rows,
            at,
            np.diff(starts) * inwards,
            time_s,
            detections.boxes,
            detections.scores,
            settings.settle_s,
        )
        return tip

    return Pieces(rows, starts, tips(backward, starts[:-1], 1), tips(forward, starts[1:] - 1, -1))


@compiled
def _settle(
    tips: Records,
    rows: Indices,
    at: Indices,
    spans: Indices,
    time_s: Floats,
    boxes: Floats,
    scores: Floats,
    settle_s: float,
) -> None:
    for piece in range(len(tips)):
        total = stature = stance = 0.0
        for index in range(at[piece], at[piece] + spans[piece], 1 if spans[piece] > 0 else -1):
            row = rows[index]
            age = abs(time_s[row] - tips[piece]["time_s"]) / settle_s
            if age > 3:
                break
            weight = (scores[row] ** 4 + 1e-9) * math.exp(-age)
            total, stature = total + weight, stature + weight * boxes[row, 3]
            stance += weight * (boxes[row, 1] + boxes[row, 3])
        tips[piece]["stature"], tips[piece]["stance"] = stature / total, stance / total
