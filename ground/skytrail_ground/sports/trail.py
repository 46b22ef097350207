"""Draws the athlete's way on pictures: a fused run through a camera's lens, or one camera's own track."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail.record.video_file import VideoFile
from skytrail.results import whole_file
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.sports.pictures import pictures_of
from skytrail_ground.sports.results import Frame, RunAnalysis
from skytrail_ground.sports.signals import stretches

_TRAIL_S, _RECENT_S = 20.0, 3.0
"""A pipe's hits are all worth keeping in sight. A racer's line would only hide the gates."""
_BRIDGED_S = 0.25
"""One camera's track is drawn across a few missed frames, and no more."""
_RED, _WHITE, _BLACK = (40, 40, 230), (255, 255, 255), (0, 0, 0)
_FINE_BITS = 4


class Glimpse(NamedTuple):
    """One frame of a lone camera."""

    time_s: float
    image: Image
    athlete_px: tuple[float, float] | None
    camera_motion: Floats | None
    """The homography from the frame before, or None after a cut."""


def paint(image: Image, project: Callable[[Floats], Floats], result: RunAnalysis, time_s: float) -> None:
    """The latest of the run, and its hits. `project` takes the analysis's points to pixels."""
    part = result.run.trajectory.between(time_s - (_TRAIL_S if result.hits else _RECENT_S), time_s)
    if len(part) > 1:
        pixels = project(part.position_enu_m)
        _lines(image, [pixels[rows] for rows in stretches(_is_near(image, pixels), part.time_s)])
    for hit in result.hits:
        if time_s - _TRAIL_S < hit.apex_s <= time_s and hit.height_m and hit.air_time_s:
            arc_px = project(hit.arc_enu_m)
            # Dots show the fit where the flight was not seen.
            arc_s = np.linspace(hit.take_off_s, hit.landing_s, len(arc_px))
            is_unseen = np.isnan(result.run.trajectory.position_at(arc_s)[:, 0]) & (arc_s <= time_s)
            _lines(image, [np.array([dot, dot]) for dot in arc_px[is_unseen & _is_near(image, arc_px)]])
            apex_px = arc_px[len(arc_px) // 2]
            if ((apex_px > 0) & (apex_px < image.shape[1::-1])).all():
                _label(
                    image,
                    apex_px,
                    f"{hit.number}: {hit.height_m.value:.1f} m, {hit.air_time_s.value:.2f} s",
                )


def draw_run(path: Path, footage: Footage, frame: Frame, result: RunAnalysis) -> None:
    def project(time_s: float, points_m: Floats) -> Floats:
        return footage.pixels(frame.to_rig(points_m), time_s)

    def pictures() -> Iterator[tuple[float, Image]]:
        for time_s, seen in pictures_of(footage, result.run.start_s, result.run.end_s):
            image = seen.copy()
            paint(image, partial(project, time_s), result, time_s)
            yield footage.video_s(time_s), image

    _write(path, pictures(), None)


def draw_track(path: Path, glimpses: Iterable[Glimpse], fps: float | None) -> None:
    """The trail moves with the scene as the camera turns."""

    def pictures() -> Iterator[tuple[float, Image]]:
        trail = np.zeros((0, 3))
        for time_s, seen, athlete_px, camera_motion in glimpses:
            trail = trail[(trail[:, 0] > time_s - _TRAIL_S) & (camera_motion is not None)]
            if len(trail) and camera_motion is not None:
                trail[:, 1:] = cv2.perspectiveTransform(trail[None, :, 1:], camera_motion)[0]
            trail = np.vstack([trail, (time_s, *athlete_px)]) if athlete_px else trail
            image = seen.copy()
            parts = stretches(_is_near(image, trail[:, 1:]), trail[:, 0], max(_BRIDGED_S, 1.5 / (fps or 30)))
            _lines(image, [trail[rows, 1:] for rows in parts])
            yield time_s, image

    _write(path, pictures(), fps)


def _write(path: Path, pictures: Iterator[tuple[float, Image]], fps: float | None) -> None:
    with whole_file(path) as partial_video, closing(VideoFile(partial_video, fps)) as video:
        for time_s, image in pictures:
            video.add(image, time_s)


def _is_near(image: Image, pixels: Floats) -> NDArray[np.bool_]:
    """Far outside the picture, a lens's model means nothing."""
    size = np.array(image.shape[1::-1])
    return np.asarray((np.abs(pixels - size / 2) < size).all(axis=1))


def _lines(image: Image, curves_px: list[Floats]) -> None:
    # OpenCV puts whole coordinates at the centres of pixels, not at their corners.
    fine = [np.rint((curve - 0.5) * 2**_FINE_BITS).astype(np.int32) for curve in curves_px]
    cv2.polylines(image, fine, False, _RED, max(2, round(max(image.shape) / 640)), cv2.LINE_AA, _FINE_BITS)


def _label(image: Image, at_px: Floats, text: str) -> None:
    scale, font = max(0.45, max(image.shape) / 2000), cv2.FONT_HERSHEY_SIMPLEX
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    left = int(np.clip(at_px[0] - width / 2, 4, max(image.shape[1] - width - 4, 4)))
    bottom = int(max(at_px[1] - 2.5 * height, height + 4))
    cv2.rectangle(image, (left - 4, bottom - height - 4), (left + width + 4, bottom + 5), _BLACK, cv2.FILLED)
    cv2.putText(image, text, (left, bottom), font, scale, _WHITE, 1, cv2.LINE_AA)
