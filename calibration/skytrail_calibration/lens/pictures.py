"""The pictures to search for the board: every image, and the sharpest frame of each stretch of a video."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2

from skytrail.arrays import Image
from skytrail.camera.feed import DEFAULT_FPS
from skytrail.camera.files import video_file
from skytrail.camera.images import SUFFIXES, image_paths, read_grey, read_turns
from skytrail.errors import SkytrailError
from skytrail_calibration.lens import PLOT_SUFFIX

MAX_IMAGES = 5000
_ENOUGH_KEYS = 40
"""Cameras make one or two a second, which is as often as a board comes to a new place."""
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
    paths = [path for source in sources for path in _files(source)]
    if len(paths) > MAX_IMAGES:
        raise SkytrailError(f"{len(paths)} pictures are over the limit of {MAX_IMAGES}; 20 to 40 are enough")
    names_differ = len({path.name for path in paths}) == len(paths)
    # A phone that looks down on a board tags its photos as turned any way, but its lens stays where it is.
    turns = next((read_turns(path) for path in paths if path.suffix.lower() in SUFFIXES), [])
    for path in paths:
        name = path.name if names_differ else str(path)
        if path.suffix.lower() in SUFFIXES:
            yield Picture(name, partial(read_grey, path, turns), is_frame=False)
        else:
            for number, grey in _sharpest_frames(path):
                yield Picture(f"{name} frame {number}", grey.view, is_frame=True)


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    return [path for path in image_paths(source) if not path.name.endswith(PLOT_SUFFIX)]


def _sharpest_frames(path: Path) -> Iterator[tuple[int, Image]]:
    video = video_file(path, None, grey=True, enough_keys=_ENOUGH_KEYS)
    stretch = min(-(-video.frame_count // _STRETCHES) if video.frame_count else 5, _LONGEST_STRETCH)
    with closing(video.pictures) as frames:
        numbered = ((round(time_s * (video.fps or DEFAULT_FPS)) + 1, grey) for time_s, grey in frames)
        for _, some in groupby(numbered, lambda frame: (frame[0] - 1) // stretch):
            yield max(some, key=lambda frame: _sharpness(frame[1]))


def _sharpness(grey: Image) -> float:
    """Blur spreads an edge's step over more pixels, which lowers the sum of the squares."""
    height, width = grey.shape
    # Pixels are picked, not averaged, which is quicker and blurs nothing.
    sample = cv2.resize(grey, (min(width, 640), min(height, 360)), interpolation=cv2.INTER_NEAREST)
    return cv2.norm(sample[1:, 1:], sample[:-1, 1:]) * cv2.norm(sample[1:, 1:], sample[1:, :-1])
