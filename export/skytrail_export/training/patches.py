"""Labelled pictures, cut down once to what training and scoring need of them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random
from statistics import fmean
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.geometry.box import Box
from skytrail.geometry.window import Window, cut
from skytrail.track.settings import TrackerSettings
from skytrail_export.datasets.dataset import Dataset, Label, Sample
from skytrail_export.datasets.pictures import painted_out
from skytrail_export.datasets.windows import eye, flight_window, following_window, labels_in, shape_of

_SETTINGS = TrackerSettings()
_FILL = (_SETTINGS.window_fill + _SETTINGS.search_fill) / 2
_MARGIN = 2
"""A patch's side, in windows. It leaves room to shift, turn and zoom out."""
SHORTEST_PX = 6
"""A smaller object is labelled where it shows, but no window is aimed at it."""
_AIMED_FOR_A_TILE = 3
_MOST_TURN_RAD = math.radians(31)
"""The tracker turns further only to bring an athlete upright."""
_MOST_REPEATS = 8
_JPEG_QUALITY = 95

_Cut = TypeVar("_Cut")


class Patch(NamedTuple):
    """What lies round one training window. It is compressed, so that hours of footage fit in memory."""

    jpeg: bytes
    side_px: int
    labels: Floats
    """Rows of x1, y1, x2, y2 and class."""
    stretch: float
    """By which the tracker would heighten its subject, to look more like someone standing."""

    def image(self) -> Image:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)


class Exhibit(NamedTuple):
    """A window to score on."""

    image: Image
    labels: Floats
    follows: bool
    """It is aimed at the object in the first row."""
    frame_from_cut: Floats
    """2 x 2."""


@dataclass(frozen=True)
class Cutter:
    dataset: Dataset
    size_px: int

    def patches(self, samples: Sequence[Sample]) -> list[Patch]:
        """One on each object, and some anywhere, as when the tracker searches."""
        return _from_each(samples, self._patches)

    def exhibits(self, samples: Sequence[Sample], count: int) -> list[Exhibit]:
        """About `count` windows as the tracker cuts them. Up to 192 px, the size leaves them in place."""
        each = 1 if self.dataset.are_windows else max(fmean(len(subjects_in(one)) for one in samples), 1)
        wanted = count / (each * len(samples))
        repeats = min(max(round(wanted), 1), _MOST_REPEATS)
        chosen = Random(0).sample(samples, math.ceil(min(wanted, 1) * len(samples)))
        return _from_each(chosen, lambda sample, random: self._exhibits(sample, random, repeats))

    def _patches(self, sample: Sample, random: Random) -> Iterator[Patch]:
        image = painted_out(sample)
        if self.dataset.are_windows:
            yield self._patch(image, sample, _whole(sample), self.size_px, 1.0)
            return
        subjects = subjects_in(sample)
        aimed = [eye(self.size_px).window_on(box, _FILL, _SETTINGS.stretch) for _, box in subjects]
        for window in aimed + self._tiles(sample, len(aimed), random):
            around = Window(window.x, window.y, _MARGIN * abs(window.w), _MARGIN * abs(window.w))
            yield self._patch(image, sample, around, _MARGIN * self.size_px, abs(window.w) / window.h)

    def _patch(self, image: Image, sample: Sample, window: Window, side_px: int, stretch: float) -> Patch:
        pixels = cut(image, window, (side_px, side_px))
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        return Patch(jpeg, side_px, self._rows(sample, sample.labels, window, side_px), stretch)

    def _exhibits(self, sample: Sample, random: Random, repeats: int) -> Iterator[Exhibit]:
        image, subjects, size = painted_out(sample), subjects_in(sample), (self.size_px, self.size_px)
        views: list[tuple[Window, Label | None]]
        if self.dataset.are_windows:
            whole = _whole(sample)
            views = [
                (whole, min(subjects, key=lambda one: math.dist(one.box.centre, whole[:2]), default=None))
            ]
        else:
            views = [(self._following(label.box, random), label) for label in subjects * repeats]
            views += [(tile, None) for tile in self._tiles(sample, len(views), random)]
        for window, subject in views:
            followed = self._rows(sample, [subject] if subject else [], window, self.size_px)
            others = self._rows(
                sample, [one for one in sample.labels if one is not subject], window, self.size_px
            )
            labels, to_frame = np.vstack([followed, others]), window.frame_from_cut(size)[:, :2]
            yield Exhibit(cut(image, window, size), labels, bool(len(followed)), to_frame)

    def _following(self, box: Box, random: Random) -> Window:
        while abs((window := following_window(box, self.size_px, random)).turn_rad) > _MOST_TURN_RAD:
            pass
        return window

    def _tiles(self, sample: Sample, aimed: int, random: Random) -> list[Window]:
        count = int(aimed / _AIMED_FOR_A_TILE + random.random()) if aimed else 1
        return [flight_window([], sample.size, self.size_px, random) for _ in range(count)]

    def _rows(self, sample: Sample, labels: Sequence[Label], window: Window, side_px: int) -> Floats:
        found = labels_in(window, (side_px, side_px), map(shape_of, labels), sample.size)
        rows = [(x, y, x + w, y + h, self.dataset.names.index(name)) for name, (x, y, w, h) in found]
        return np.array(rows, float).reshape(-1, 5)


def subjects_in(sample: Sample) -> list[Label]:
    return [label for label in sample.labels if max(label.box.w, label.box.h) >= SHORTEST_PX]


def _whole(sample: Sample) -> Window:
    return Window(*Box(0, 0, *sample.size).centre, *sample.size)


def _from_each(samples: Sequence[Sample], cuts: Callable[[Sample, Random], Iterator[_Cut]]) -> list[_Cut]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        by_sample = pool.map(lambda index: list(cuts(samples[index], Random(index))), range(len(samples)))
        return [one for found in by_sample for one in found]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))
