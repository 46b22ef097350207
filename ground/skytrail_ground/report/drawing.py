"""The geometry of a chart, as SVG paths in a box of SIDE x SIDE that the page stretches to fit.

The same drawing shows without scripts and, with them, carries the cursor that follows the video.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_ground.sports.signals import stretches

SIDE = 1000
_MOST_POINTS = 900
_LETTER = 16
"""The width of one, in the narrowest chart."""


class Tick(NamedTuple):
    at: float
    """From 0 to SIDE, rightwards or downwards."""
    label: str


class Stroke(NamedTuple):
    kind: str
    """A class in the style sheet."""
    path: str
    colour: str | None = None


class Mark(NamedTuple):
    x: float
    y: float | None
    """None for an upright rule."""
    label: str
    kind: str


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    numbered: bool = True

    @classmethod
    def round(cls, title: str, *values: Floats, margin: float = 0.06, numbered: bool = True) -> "Axis":
        """Holding all the values."""
        known = np.concatenate([np.ravel(each) for each in values])
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        room = margin * (high - low) if high - low > 1e-9 else 0.5
        return cls(title, low - room * (low != 0 or high == 0), high + room, numbered)

    def share(self, values: Floats | float) -> Floats:
        return np.asarray((values - self.low) / (self.high - self.low))

    def ticks(self, most: int) -> list[float]:
        rough = (self.high - self.low) / most
        decade = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= rough)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [count * step for count in counts] if self.numbered else []


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    caption: str = ""
    is_map: bool = False
    """A tap picks the nearest point, rather than the one above or below it."""
    strokes: list[Stroke] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    cursor: list[list[float]] = field(default_factory=list)
    """Times in the run, and the x and the y of each."""

    @property
    def x_ticks(self) -> list[Tick]:
        return [Tick(float(self._across(value)), f"{value:g}") for value in self.x.ticks(9)]

    @property
    def y_ticks(self) -> list[Tick]:
        return [Tick(float(self._down(value)), f"{value:g}") for value in self.y.ticks(5)]

    def line(self, x: Floats, y: Floats, kind: str = "line") -> None:
        """A NaN breaks it."""
        self.strokes.append(Stroke(kind, "".join(self._path(x[rows], y[rows]) for rows in drawn_rows(x + y))))

    def band(self, x: Floats, y: Floats, sigma: Floats) -> None:
        """Two standard deviations to each side."""
        outlines = (
            self._path(
                np.r_[x[rows], x[rows][::-1]], np.r_[(y + 2 * sigma)[rows], (y - 2 * sigma)[rows][::-1]]
            )
            for rows in drawn_rows(x + y + sigma)
        )
        self.strokes.append(Stroke("band", "".join(outlines)))

    def shaded_line(self, x: Floats, y: Floats, shares: Floats, colours: list[str]) -> None:
        """Each piece takes the colour of its share, from 0 to 1."""
        paths = [""] * len(colours)
        for rows in drawn_rows(x + y):
            shades = (shares[rows] * len(colours)).clip(0, len(colours) - 1).astype(int)
            starts = np.r_[0, np.flatnonzero(np.diff(shades)) + 1]
            for start, end in zip(starts, [*starts[1:] + 1, len(rows)], strict=True):
                paths[shades[start]] += self._path(x[rows[start:end]], y[rows[start:end]])
        self.strokes += [Stroke("shaded", *each) for each in zip(paths, colours, strict=True) if each[0]]

    def mark(self, x: float, y: float | None, label: str, kind: str) -> None:
        """A label is dropped where it would touch an earlier one."""
        if not (0 <= self.x.share(x) <= 1 and (y is None or 0 <= self.y.share(y) <= 1)):
            return
        across = float(self._across(x))
        crowded = any(
            m.label and abs(m.x - across) < _LETTER * (len(m.label + label) + 1) / 2 for m in self.marks
        )
        self.marks.append(
            Mark(across, None if y is None else float(self._down(y)), "" if crowded else label, kind)
        )

    def follow(self, time_s: Floats, x: Floats, y: Floats) -> None:
        """Give the cursor its track."""
        rows = np.concatenate([np.empty(0, int), *drawn_rows(time_s + x + y)])
        self.cursor = [
            time_s[rows].round(2).tolist(),
            self._across(x[rows]).tolist(),
            self._down(y[rows]).tolist(),
        ]

    def _across(self, x: Floats | float) -> Floats:
        return (self.x.share(x) * SIDE).round(1)

    def _down(self, y: Floats | float) -> Floats:
        return ((1 - self.y.share(y)) * SIDE).round(0)

    def _path(self, x: Floats, y: Floats) -> str:
        return "M" + " ".join(map("{:g},{:g}".format, self._across(x).tolist(), self._down(y).tolist()))


def drawn_rows(values: Floats) -> list[NDArray[np.int64]]:
    """The rows of each stretch between NaNs, thinned to what a screen can show, with both its ends."""
    stride = math.ceil(len(values) / _MOST_POINTS)
    return [
        np.r_[rows.start : rows.stop - 1 : stride, rows.stop - 1] for rows in stretches(np.isfinite(values))
    ]
