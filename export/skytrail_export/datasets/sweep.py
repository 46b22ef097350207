"""Finding everything in one frame. In flight there is time for three windows; here, for all of them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from skytrail.arrays import Image
from skytrail.detect.interface import Detector
from skytrail.geometry.box import Box
from skytrail.geometry.window import Window
from skytrail.track.settings import TrackerSettings
from skytrail.track.sightings import VIEWS, Eye, Sighting

_SETTINGS = TrackerSettings()
_TILES, _FINEST_TILE = (1.1, 0.55, 0.27), 0.14
"""Their heights, as shares of the frame's shorter side."""
_SMALL_LENGTH = 0.06
"""The finest tiles cost more than all the others, so are cut only where someone is this small."""
_STEP = 0.7
_LEAST_CONTRAST = 16
"""Of 255. A tile with less in every colour is bare snow or sky."""
_HINT_SCORE, _SURE_SCORE = 0.12, 0.4


def sweep(
    detector: Detector, image: Image, known: Sequence[Box] = (), hints: Sequence[Box] = ()
) -> list[Box]:
    """Whoever is not `known`. Each find, and each hint, must stand up to a window of its own."""
    eye, found = Eye(detector), list(known)
    _confirm(eye, image, [*_glimpses(eye, image, _TILES), *hints], found)
    if any(max(box.w, box.h) < _SMALL_LENGTH * min(image.shape[:2]) for box in found):
        _confirm(eye, image, _glimpses(eye, image, [_FINEST_TILE]), found)
    return found[len(known) :]


def _glimpses(eye: Eye, image: Image, shares: Sequence[float]) -> list[Box]:
    tiles = (tile for share in shares for tile in _tiles(eye, image, share) if not _is_bare(image, tile))
    seen = [sighting for tile in tiles for sighting in eye.look(image, tile, _HINT_SCORE)]
    return [sighting.box for sighting in sorted(seen, key=lambda each: (each.cropped, -each.score))]


def _tiles(eye: Eye, image: Image, share: float) -> Iterator[Window]:
    height, width = image.shape[:2]
    tall = share * min(width, height) * max(eye.size[1] / 192, 1)
    wide = tall * eye.size[0] / eye.size[1]
    xs, ys = (
        np.linspace(
            side / 2, whole - side / 2, max(math.ceil((whole - side) / (_STEP * side)), 0) + 1
        ).tolist()
        for whole, side in ((width, wide), (height, tall))
    )
    return (Window(x, y, wide, tall) for y in ys for x in xs)


def _is_bare(image: Image, tile: Window) -> bool:
    left, top, right, bottom = (
        max(round(middle + way * side / 2), 0)
        for way in (-1, 1)
        for middle, side in ((tile.x, tile.w), (tile.y, tile.h))
    )
    part = image[top : bottom + 1, left : right + 1]
    return bool((part.max(axis=0).max(axis=0) - part.min(axis=0).min(axis=0)).max() < _LEAST_CONTRAST)


def _confirm(eye: Eye, image: Image, candidates: Sequence[Box], found: list[Box]) -> None:
    refused: list[Box] = []
    for box in candidates:
        if not _is_among(box, found) and all(box.iou(other) < 0.6 for other in refused):
            sighting = _closer_look(eye, image, box)
            if sighting and not _is_among(sighting.box, found):
                found.append(sighting.box)
            else:
                refused.append(box)


def _closer_look(eye: Eye, image: Image, box: Box) -> Sighting | None:
    for view in VIEWS[:3]:
        window = eye.window_on(box, _SETTINGS.window_fill, _SETTINGS.stretch, view)
        for sighting in eye.look(image, window, _SURE_SCORE):
            if not sighting.cropped and sighting.box.iou(box) > 0.3:
                return sighting
    return None


def _is_among(box: Box, boxes: Sequence[Box]) -> bool:
    """Or part of one of them."""
    return any(box.iou(other) > 0.5 or box.intersection(other).area > 0.8 * box.area for other in boxes)
