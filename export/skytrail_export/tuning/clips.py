"""Labelled videos cut into short clips, and the tracker's scores on them.

On a whole video, one lost lock decides everything after it, so its score jumps about with the settings.
A clip starts again from a true box, which keeps each mishap small.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.camera.feed import DEFAULT_FPS
from skytrail.camera.frame import Frame
from skytrail.detect.interface import Detector
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.track.settings import TrackerSettings
from skytrail.track.target import State, Target
from skytrail.track.tracker import Tracker
from skytrail_export.tuning.held_out import are_held
from skytrail_ground.scoring.files import read_truth
from skytrail_ground.scoring.layouts import Labelled
from skytrail_ground.scoring.measures import Scores, claims, score_boxes
from skytrail_ground.scoring.run import Job, plan

_CLIP_S, _MOST_CLIP_FRAMES, _LEAST_CLIP_FRAMES = 4.0, 120, 10
_LEAST_START_PX = 4
_MOST_RAW_BYTES = 3e9


@dataclass(frozen=True)
class Video:
    job: Job
    truth: Floats
    """Counting pixels from 0."""
    fps: float
    size: tuple[int, int]
    digest: str
    """Not of the pixels, which may decode differently on another worker's machine."""

    def frames(self) -> Iterator[Frame]:
        count = 0
        with self.job.open() as source:
            for count, frame in enumerate(source, 1):
                if count <= len(self.truth):
                    yield frame
        if count != len(self.truth):
            raise SkytrailError(f"{self.job.name} has {count} frames, but its truth has {len(self.truth)}")


class Clip(NamedTuple):
    video: Video
    rows: range


def read_video(sequence: Labelled, fps: float | None) -> Video:
    job, truth = plan(sequence, fps), read_truth(sequence.truth_path)
    truth[:, :2] -= sequence.origin
    with job.open() as source:
        if (first := next(iter(source), None)) is None:
            raise SkytrailError(f"{source.name} has no frames")
        rate, (height, width, _) = source.fps or DEFAULT_FPS, first.image.shape
    file_bytes = Path(source.name).stat().st_size if Path(source.name).is_file() else None
    digest = hashlib.sha256(f"{truth.tolist()} {rate} {width} {height} {file_bytes}".encode()).hexdigest()[
        :16
    ]
    return Video(job, truth, rate, (width, height), digest)


def split(videos: Sequence[Video], hold_out: Sequence[str]) -> tuple[list[Clip], list[Clip]]:
    """The footage to search on, and the footage that the search must never see."""
    wholes = [_from_a_clear_start(video, range(len(video.truth))) for video in videos]
    pairs = list(zip(wholes, are_held([video.job.name for video in videos], hold_out), strict=True))
    if len(videos) == 1:
        (video, rows), most = wholes[0], 2 * len(wholes[0].rows) // 3
        return [Clip(video, rows[:most])], [_from_a_clear_start(video, rows[most:])]
    return [clip for clip, held in pairs if not held], [clip for clip, held in pairs if held]


def _from_a_clear_start(video: Video, rows: range) -> Clip:
    """From the first row in which the athlete is fit to be picked. Without one, it is empty."""
    picture = Box(0, 0, *video.size)

    def is_clear(box: Box) -> bool:
        return min(box.w, box.h) >= _LEAST_START_PX and box.intersection(picture).area > 0.8 * box.area

    start = next((row for row in rows if is_clear(Box(*video.truth[row]))), rows.stop)
    return Clip(video, range(start, rows.stop))


def cut(footage: Sequence[Clip]) -> list[Clip]:
    """Clips end to end, ordered so that any first few are spread over all the videos and their lengths."""
    ranked = []
    for video, rows in footage:
        longest = min(max(_CLIP_S * video.fps, 2 * _LEAST_CLIP_FRAMES), _MOST_CLIP_FRAMES)
        count = max(math.ceil(len(rows) / longest), 1)
        ends = [rows.start + len(rows) * at // count for at in range(count + 1)]
        clips = [_from_a_clear_start(video, range(a, b)) for a, b in pairwise(ends)]
        clips = [clip for clip in clips if len(clip.rows) >= _LEAST_CLIP_FRAMES]
        spread = sorted(range(len(clips)), key=lambda at: f"{at:032b}"[::-1])
        ranked += [(rank, clips[at]) for rank, at in enumerate(spread)]
    return [clip for _, clip in sorted(ranked, key=lambda pair: pair[0])]


class Decoded:
    """The frames of some clips, decoded once. Where they would fill the memory, they are kept as JPEG."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        raw_bytes = sum(3 * math.prod(video.size) * len(rows) for video, rows in clips)
        self._is_packed = raw_bytes > _MOST_RAW_BYTES
        self._frames: dict[tuple[str, int], Frame] = {}
        wanted = {(video.job.name, row) for video, rows in clips for row in rows}
        for name, video in {video.job.name: video for video, _ in clips}.items():
            for row, frame in enumerate(video.frames()):
                if (name, row) in wanted:
                    self._frames[name, row] = replace(frame, image=self._stored(frame.image))

    def _stored(self, image: Image) -> Image:
        if self._is_packed:
            return cast(Image, cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 95])[1])
        return image

    def frames(self, clip: Clip) -> Iterator[Frame]:
        for row in clip.rows:
            frame = self._frames[clip.video.job.name, row]
            yield (
                replace(frame, image=cast(Image, cv2.imdecode(frame.image, cv2.IMREAD_COLOR)))
                if self._is_packed
                else frame
            )


class Attempt:
    """The tracker on one clip, from its first true box."""

    def __init__(self, clip: Clip, detector: Detector, settings: TrackerSettings) -> None:
        self._truth = clip.video.truth[clip.rows.start : clip.rows.stop]
        self._tracker = Tracker(detector, Box(*self._truth[0].tolist()), settings)
        self._targets: list[Target] = []

    def step(self, frame: Frame) -> None:
        self._targets.append(self._tracker.step(frame))

    def scores(self) -> Scores:
        targets = self._targets
        boxes = np.array([target.box or [math.nan] * 4 for target in targets], float)
        tracking, coasting = (
            np.array([t.state is state for t in targets]) for state in (State.TRACKING, State.COASTING)
        )
        return score_boxes(
            self._truth, boxes, claims(np.array([t.time_s for t in targets]), tracking, coasting)
        )


def score_clips(
    clips: Sequence[Clip], detector: Detector, settings: Sequence[TrackerSettings]
) -> list[list[Scores]]:
    """For each clip, the scores of each of the settings. A video is decoded once, and no frame is kept."""
    scores: dict[int, list[Scores]] = {}
    for video in {video.job.name: video for video, _ in clips}.values():
        own = {at: clip for at, clip in enumerate(clips) if clip.video is video}
        running: dict[int, list[Attempt]] = {}
        for row, frame in enumerate(video.frames()):
            for at, clip in own.items():
                if row == clip.rows.start:
                    running[at] = [Attempt(clip, detector, each) for each in settings]
                for attempt in running.get(at, ()):
                    attempt.step(frame)
                if row == clip.rows.stop - 1:
                    scores[at] = [attempt.scores() for attempt in running.pop(at)]
    return [scores[at] for at in range(len(clips))]
