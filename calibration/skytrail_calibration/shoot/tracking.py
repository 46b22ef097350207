"""Observations for a camera that has only video."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail.camera.damage import missing_bytes
from skytrail.camera.files import excerpt, open_local
from skytrail.camera.frame import Frame
from skytrail.detect.interface import Detector
from skytrail.detect.resolve import DEFAULT_NAME, resolve_model
from skytrail.errors import SkytrailError
from skytrail.track.target import State
from skytrail.track.tracker import Tracker
from skytrail_calibration.shoot.cache import cached
from skytrail_calibration.shoot.clips import fingerprint
from skytrail_calibration.shoot.model import Observations, Video
from skytrail_calibration.shoot.stir import lively_spans
from skytrail_calibration.shoot.watch import Watcher

_LEAST_STEP_S = 0.024
"""Every frame up to 40 a second, and every second frame at 50 or 60."""
_PICK_ANEW_S = 3.0


class Tracking:
    """The detector is loaded only if some video has not been tracked with it before."""

    def __init__(self, shoot: Path, model: Path | str | None, say: Callable[[str], None]) -> None:
        self._shoot, self._say = shoot, say
        self._model = None if model is None else resolve_model(Path(model), offline=False)

    def observations(self, videos: Sequence[Video], *, moving: bool) -> Observations:
        model = fingerprint(self._model) if self._model else DEFAULT_NAME
        kind = f"{'followed' if moving else 'watched'}-{model}"
        rows, tracks = [], 0
        for video in videos:
            own = cached(self._shoot, video.path, kind, partial(self._track, video, moving))
            rows.append(own + np.array([video.start_s, 0, 0, 0, 0, tracks]))
            tracks += int(own[:, 5].max(initial=-1)) + 1
        joined = np.concatenate(rows)
        return Observations.of_boxes(joined[:, 0], joined[:, 1:5], joined[:, 5])

    @cached_property
    def _detector(self) -> Detector:
        from skytrail.detect.load import load_detector

        return load_detector(self._model)

    def _track(self, video: Video, moving: bool) -> Floats:
        with open_local(video.path) as container, video.path.open("rb") as file:
            if missing := missing_bytes(container, file):
                raise SkytrailError(f"{video.path} is cut short: {missing:,} bytes are missing")
        minutes, seconds = divmod(round(video.duration_s), 60)
        self._say(f"Tracking {video.path.relative_to(self._shoot)} ({minutes}:{seconds:02d} of video)")
        return (follow if moving else watch)(video.path, self._detector)


def watch(path: Path, detector: Detector) -> Floats:
    """Everyone who moves past a fixed camera, as rows of time, x, y, w, h and track."""
    cv2.setNumThreads(1)
    watcher = Watcher(detector)
    for start_s, end_s in lively_spans(path):
        with closing(excerpt(path, start_s, end_s, _LEAST_STEP_S)) as pictures:
            for time_s, image in pictures:
                watcher.step(time_s, image)
    return watcher.finish()


def follow(path: Path, detector: Detector) -> Floats:
    """The same rows for a camera that follows one athlete after another."""
    tracker, rows, track, seen_s = Tracker(detector), [], 0, np.inf
    with closing(excerpt(path, 0.0, np.inf, _LEAST_STEP_S)) as pictures:
        for number, (time_s, image) in enumerate(pictures, 1):
            target = tracker.step(Frame(number, time_s, image))
            if target.state is State.TRACKING and target.box:
                rows.append((time_s, *target.box, track))
                seen_s = time_s
            elif time_s - seen_s > _PICK_ANEW_S:
                tracker.choose(None)
                track, seen_s = track + 1, np.inf
    return np.reshape(rows, (-1, 6))
