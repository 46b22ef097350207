"""Windows like those that the tracker shows its detector, and the labels that fall in them."""

import math
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.detect.interface import Detections
from skytrail.geometry.box import Box, Point
from skytrail.geometry.window import Window
from skytrail.track.settings import TrackerSettings
from skytrail.track.sightings import UPRIGHT, VIEWS, Eye
from skytrail_export.datasets.dataset import Label

_SETTINGS = TrackerSettings()
_FOLLOWING, _NEARBY = 0.6, 0.25
"""Shares of the windows. The rest fall anywhere in the frame."""
_UPRIGHT_SHARE = 0.65
_TILE_TURNS_DEG = (0, 0, 0, 0, 25, -25)
_TILE_LENGTHS = (0.025, 0.42)
"""Of the person whom a tile looks for, as shares of the frame's shorter side."""
_LEAST_SHOWN = 0.25
_SHORTEST_PX, _THINNEST_PX = 5.0, 4.0


class Shape(NamedTuple):
    name: str
    points: Floats
    """n x 2, round the thing's outline in the frame."""

    @property
    def box(self) -> Box:
        return _around(self.points)


class _Blind(NamedTuple):
    """Lets the tracker's own code size the windows, with no model at hand."""

    input_size: tuple[int, int]

    def detect(self, image: Image) -> Detections:
        return Detections(np.empty((0, 4)), np.empty(0))


def eye(size: int) -> Eye:
    return Eye(_Blind((size, size)))


def following_window(box: Box, size: int, random: Random) -> Window:
    """On an athlete who is held: a little off centre, wider with doubt, sometimes turned or mirrored."""
    view = UPRIGHT if random.random() < _UPRIGHT_SHARE else random.choice(VIEWS[1:])
    doubt = random.expovariate(1 / 0.3)
    x, y = (at + random.gauss(0, 0.07 + 0.2 * doubt) * max(box.w, box.h) for at in box.centre)
    aim = Box.around(x, y, *(side * random.lognormvariate(0, _SETTINGS.size_noise) for side in box[2:]))
    fill = 1 / (1 / _SETTINGS.window_fill + doubt)
    window = eye(size).window_on(aim, fill, _SETTINGS.stretch, view)
    return window._replace(w=window.w * random.choice((1, -1)))


def flight_window(boxes: Sequence[Box], frame: tuple[int, int], size: int, random: Random) -> Window:
    """One that follows one of `boxes`, a tile of a search that comes near one, or a tile anywhere."""
    kind = random.random() if boxes else 1.0
    if kind < _FOLLOWING:
        window = following_window(random.choice(boxes), size, random)
    elif kind < _FOLLOWING + _NEARBY:
        box = random.choice(boxes)
        window = _tile(box.centre, max(box.w, box.h) * log_uniform(0.5, 3.0, random), size, random)
        window = window._replace(
            x=window.x + random.uniform(-0.55, 0.55) * window.h,
            y=window.y + random.uniform(-0.55, 0.55) * window.h,
        )
    else:
        anywhere = Point(*(random.uniform(0, side) for side in frame))
        window = _tile(anywhere, min(frame) * log_uniform(*_TILE_LENGTHS, random), size, random)
    return window._replace(x=min(max(window.x, 0), frame[0]), y=min(max(window.y, 0), frame[1]))


def _tile(centre: Point, length_px: float, size: int, random: Random) -> Window:
    window = eye(size).window(centre, length_px, _SETTINGS.search_fill)
    turn_rad = math.radians(random.choice(_TILE_TURNS_DEG))
    return window._replace(w=window.w * random.choice((1, -1)), turn_rad=turn_rad)


def log_uniform(low: float, high: float, random: Random) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def circle(count: int) -> Floats:
    turns_rad = np.linspace(0, math.tau, count, endpoint=False)
    return np.column_stack([np.cos(turns_rad), np.sin(turns_rad)])


_RIM = circle(24)


def shape_of(label: Label) -> Shape:
    """The ellipse in a box, as the tracker takes people to be. The corners would swell a turned label."""
    return Shape(label.name, label.box.centre + _RIM * label.box[2:] / 2)


def labels_in(
    window: Window, size: tuple[int, int], shapes: Iterable[Shape], frame: tuple[int, int]
) -> list[Label]:
    """The boxes in a cut of this size. Slivers at its edge, and specks, go without."""
    to_frame = window.frame_from_cut(size)
    from_frame, bounds = np.linalg.inv(to_frame[:, :2]).T, Box(0, 0, *size)
    labels = []
    for name, points in shapes:
        whole, in_frame = (
            _around((each - to_frame[:, 2]) @ from_frame) for each in (points, points.clip(0, frame))
        )
        shown = in_frame.intersection(bounds)
        if shown.area > _LEAST_SHOWN * whole.area and max(shown.w, shown.h) >= _SHORTEST_PX:
            # A slalom pole is thinner than a pixel, and no detector can learn such a box.
            padded = Box.around(*shown.centre, max(shown.w, _THINNEST_PX), max(shown.h, _THINNEST_PX))
            labels.append(Label(name, padded.intersection(bounds)))
    return labels


def _around(points: Floats) -> Box:
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return Box(left, top, right - left, bottom - top)
