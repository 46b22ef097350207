"""The pictures to search for the board: every image, and the sharpest frame of each stretch of a video."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skytrail.arrays import Image
from skytrail.camera.frame import Frame
from skytrail.camera.images import SUFFIXES, image_paths, read_grey
from skytrail.camera.sources import open_source
from skytrail.errors import SkytrailError

MAX_IMAGES = 5000
_STRETCHES = 100
_LONGEST_STRETCH = 30
"""Frames. It also serves where a video does not tell its length."""


class Picture(NamedTuple):
    name: str
    grey: Callable[[], Image]
    is_frame: bool


def pictures(sources: Sequence[Path]) -> Iterator[Picture]:
    if missing := [path for path in sources if not path.exists()]:
        raise SkytrailError(f"{missing[0]} does not exist")
    paths = [path for source in sources for path in (image_paths(source) if source.is_dir() else [source])]
    if len(paths) > MAX_IMAGES:
        raise SkytrailError(f"{len(paths)} pictures are over the limit of {MAX_IMAGES}; 20 to 40 are enough")
    names_differ = len({path.name for path in paths}) == len(paths)
    for path in paths:
        name = path.name if names_differ else str(path)
        if path.suffix.lower() in SUFFIXES:
            yield Picture(name, partial(read_grey, path), is_frame=False)
        else:
            for frame in _sharpest_frames(path):
                yield Picture(f"{name} frame {frame.number}", partial(_grey, frame), is_frame=True)


def _sharpest_frames(path: Path) -> Iterator[Frame]:
    with open_source(path) as video:
        stretch = min(-(-video.frame_count // _STRETCHES) if video.frame_count else 5, _LONGEST_STRETCH)
        for _, frames in groupby(video, lambda frame: (frame.number - 1) // stretch):
            yield max(frames, key=_sharpness)


def _sharpness(frame: Frame) -> float:
    """Blur spreads an edge's step over more pixels, which lowers the sum of the squares."""
    height, width = frame.image.shape[:2]
    size = (min(width, 640), min(height, 360))
    # Pixels are picked, not averaged, which is quicker and blurs nothing.
    sample = cv2.resize(frame.image, size, interpolation=cv2.INTER_NEAREST)
    return cv2.norm(sample[1:, 1:], sample[:-1, 1:]) * cv2.norm(sample[1:, 1:], sample[1:, :-1])


def _grey(frame: Frame) -> Image:
    return np.asarray(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), np.uint8)
