"""A copy of a video with every athlete's box and id drawn on it."""

import colorsys
from collections.abc import Callable, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.camera.sources import open_source
from skytrail.record.encoder import even_size
from skytrail.record.video import MAX_SIDE
from skytrail.record.video_file import VideoFile

_HUE_STEP = 0.618
"""Ids that are near each other get colours that are far apart."""


def annotate(
    video: Path,
    fps: float | None,
    out: Path,
    rows: Floats,
    frame_count: int,
    numbers: Mapping[int, str],
    after_frame: Callable[[], None],
) -> None:
    """`rows` begin with frame, id, box and score, in order of frame."""
    starts = rows[:, 0].searchsorted(np.arange(frame_count + 1) + 1)
    with open_source(video, fps=fps) as source, closing(VideoFile(out, source.fps)) as file:
        for frame in islice(source, frame_count):
            height, width = frame.image.shape[:2]
            size = even_size(width, height, MAX_SIDE / max(width, height))
            canvas = np.asarray(cv2.resize(frame.image, size), np.uint8)
            for _, athlete, x, y, w, h, score in rows[starts[frame.number - 1] : starts[frame.number], :7]:
                corners = (np.array([x, y, x + w, y + h]) * size[0] / width).round().astype(int).tolist()
                _draw(canvas, corners, int(athlete), numbers.get(int(athlete)), is_seen=score > 0)
            file.add(canvas, frame.time_s)
            after_frame()


def _draw(canvas: Image, corners: list[int], athlete: int, number: str | None, *, is_seen: bool) -> None:
    colour = [255 * part for part in colorsys.hsv_to_rgb(athlete * _HUE_STEP % 1, 0.7, 1)]
    text, (left, top, right, bottom) = f"{athlete} #{number}" if number else str(athlete), corners
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, max(canvas.shape) / 2600)
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    cv2.rectangle(canvas, (left, top), (right, bottom), colour, 2 if is_seen else 1)
    left, top = max(left, 0), max(top, height + 4)  # The label stays in the picture.
    cv2.rectangle(canvas, (left, top - height - 4), (left + width + 2, top), colour, cv2.FILLED)
    cv2.putText(canvas, text, (left + 1, top - 2), font, scale, (0, 0, 0), 1, cv2.LINE_AA)
