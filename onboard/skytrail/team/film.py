"""What is kept of a video while its athletes are tracked, for the steps that need all of it."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.team.anchor import Anchor
from skytrail.team.recording import Detections
from skytrail.team.scene_labels import SCENES_FILE, write_scene_labels
from skytrail.team.steady import Steadying
from skytrail.team.video import Seen

_KEPT_COLUMNS = 6
"""Of the online tracker's: id, box and score."""


@dataclass
class Film:
    still: Image
    """The first frame."""
    nominal_fps: float
    scenes: list[str] = field(default_factory=list)
    """As a model's scene head saw them."""
    stop_reason: str | None = None
    steps_s: list[float] = field(default_factory=list)
    anchors: list[Floats] = field(default_factory=list)
    """Each frame's homography to the first."""
    _seen: list[tuple[float, Floats, Floats, Floats, str, Floats]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._anchor = Anchor(self.still)

    def add(self, seen: Seen, step_s: float) -> None:
        tracks = np.insert(seen.tracks[:, :_KEPT_COLUMNS], 0, seen.frame.number, axis=1)
        self._seen.append(
            (seen.frame.time_s, seen.boxes, seen.scores, seen.camera_motion, seen.regime, tracks)
        )
        start_s = time.perf_counter()
        self.anchors.append(self._anchor.locate(seen.frame.image))
        self.steps_s.append(step_s + time.perf_counter() - start_s)

    @property
    def fps(self) -> float:
        """The mean rate, where frames are uneven."""
        span_s = self._seen[-1][0] - self._seen[0][0]
        return round((len(self._seen) - 1) / span_s, 6) if span_s > 0 else self.nominal_fps

    @property
    def times_s(self) -> Floats:
        return np.array([each[0] - self._seen[0][0] for each in self._seen])

    @property
    def camera_motions(self) -> Floats:
        return np.array([each[3] for each in self._seen])

    def online_rows(self) -> Floats:
        return np.concatenate([each[5] for each in self._seen])

    def write(self, folder: Path) -> None:
        """What the report needs of the video, and the scenes."""
        (folder / "still.jpg").write_bytes(cv2.imencode(".jpg", self.still)[1].tobytes())
        np.save(folder / "camera.npy", self.camera_motions.astype(np.float32))
        np.save(folder / "anchor.npy", np.array(self.anchors, np.float32))
        if self.scenes:
            write_scene_labels(folder / SCENES_FILE, self.scenes)

    def steadied(self) -> tuple[Detections, Steadying]:
        """The detections as a camera that stood still would have had them."""
        _, boxes, scores, _, regimes, _ = zip(*self._seen, strict=True)
        frames = np.arange(1, len(boxes) + 1).repeat([len(each) for each in scores])
        steadying = Steadying.of(self.camera_motions, np.array(self.still.shape[1::-1]) / 2, self.fps)
        held = steadying.apply(frames, np.concatenate(boxes))
        return Detections(
            frames, held, np.concatenate(scores), self.fps, len(boxes), scenes=regimes
        ), steadying
