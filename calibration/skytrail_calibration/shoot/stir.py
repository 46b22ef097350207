"""Where and when something moves in a fixed camera's video."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Image
from skytrail.camera.convert import Converter
from skytrail.camera.files import open_local, video_stream
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box

_THUMBNAIL_PX = 960
_LEAST_CHANGE, _ABOVE_USUAL = 14.0, 5.0
_USUAL_OVER = 100
"""Pictures over which a flag or a branch teaches its pixels to expect change."""
_CELL_PX, _LEAST_PIXELS = 4, 4
_SHAKEN_SHARE = 0.15
_SHORTEST_SKIP_S, _LONGEST_SKIP_S = 0.39, 1.1
"""Between key frames that are further apart, an athlete could cross the picture unseen."""


class Stir:
    """Compares each picture with two earlier ones, so that only where a mover is now stands out."""

    def __init__(self, back: tuple[int, int]) -> None:
        self._back = back
        self._earlier: deque[NDArray[Any]] = deque(maxlen=max(back))
        self._usual: NDArray[Any] | None = None

    def forget(self) -> None:
        self._earlier.clear()

    def patches(self, image: Image) -> list[Box] | None:
        """None if the whole picture changed: the camera moved, or the light."""
        grey, stride = _thumbnail(image)
        earlier = [self._earlier[-min(back, len(self._earlier))] for back in self._back if self._earlier]
        self._earlier.append(grey)
        if not earlier:
            return []
        change = cv2.min(*(cv2.absdiff(grey, before) for before in earlier))
        if self._usual is None:
            self._usual = np.zeros(grey.shape, np.float32)
        least = cv2.convertScaleAbs(self._usual, alpha=_ABOVE_USUAL)
        changed = cv2.compare(change, np.maximum(least, np.uint8(_LEAST_CHANGE)), cv2.CMP_GT)
        if (count := cv2.countNonZero(changed)) > _SHAKEN_SHARE * changed.size:
            return None
        cv2.accumulateWeighted(change, self._usual, 1 / _USUAL_OVER)
        return list(_patches(changed, stride)) if count >= _LEAST_PIXELS else []


def _thumbnail(image: Image) -> tuple[NDArray[Any], int]:
    grey, stride = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), 1
    while max(grey.shape) > 1.3 * _THUMBNAIL_PX:
        grey, stride = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * stride
    return grey, stride


def _patches(changed: NDArray[Any], stride: int) -> Iterator[Box]:
    """Changed pixels, joined across small gaps."""
    cells = cv2.resize(changed, None, fx=1 / _CELL_PX, fy=1 / _CELL_PX, interpolation=cv2.INTER_AREA)
    outlines, _ = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        left, top, wide, tall = (_CELL_PX * side for side in cv2.boundingRect(outline))
        inside = changed[top : top + tall, left : left + wide]
        if cv2.countNonZero(inside) >= _LEAST_PIXELS:
            x, y, w, h = cv2.boundingRect(inside)
            yield Box(stride * (left + x), stride * (top + y), stride * w, stride * h)


def lively_spans(path: Path) -> list[tuple[float, float]]:
    """The stretches that are worth decoding, judged by the key frames alone."""
    stir, keys = Stir((1, 2)), []
    try:
        for time_s, image in _key_frames(path):
            keys.append((time_s, image is None or stir.patches(image) != []))
    except av.FFmpegError as error:
        raise SkytrailError(f"{path} is damaged") from error
    spans: list[tuple[float, float]] = []
    # Whoever is in the first picture has nothing to be compared with, and the last has nothing after it.
    for (start_s, was), (end_s, is_lively) in pairwise([(0.0, True), *keys[1:], (np.inf, True)]):
        if was or is_lively:
            joins = spans and start_s - spans[-1][1] <= _LONGEST_SKIP_S
            spans.append((spans.pop()[0] if joins else start_s, end_s))
    return spans


def _key_frames(path: Path) -> Iterator[tuple[float, Image | None]]:
    """Without a picture where the one before is too long ago to say anything of the time between."""
    with open_local(path) as container:
        stream = video_stream(container, str(path))
        decoder, convert, last_s = stream.codec_context, None, 0.0
        for packet in container.demux(stream):
            if not (packet.is_keyframe and packet.size) or packet.pts is None or not stream.time_base:
                continue
            time_s, image = float((packet.pts - (stream.start_time or 0)) * stream.time_base), None
            if convert and time_s - last_s < _SHORTEST_SKIP_S:
                continue
            if time_s - last_s <= _LONGEST_SKIP_S:
                for frame in [*decoder.decode(packet), *decoder.decode(None)]:
                    convert = convert or Converter(frame)
                    image = convert(frame)
                decoder.flush_buffers()
            last_s = time_s
            yield time_s, image
