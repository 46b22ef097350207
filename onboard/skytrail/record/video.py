"""The annotated video."""

from pathlib import Path

from skytrail.camera.frame import Frame
from skytrail.record.encoder import even_size
from skytrail.record.overlay import Overlay
from skytrail.record.video_file import VideoFile
from skytrail.track.target import Target

MAX_SIDE = 1920
"""Larger frames are shrunk: encoding 4K would take more memory than all the rest."""


class AnnotatedVideo:
    def __init__(self, path: Path, fps: float | None) -> None:
        self._file = VideoFile(path, fps)
        self._overlay: Overlay | None = None

    def add(self, frame: Frame, target: Target, caption: str = "") -> None:
        """Draw `target` on a copy of the frame, with the lines of `caption` below its state."""
        if self._overlay is None:
            height, width = frame.image.shape[:2]
            self._overlay = Overlay(even_size(width, height, MAX_SIDE / max(width, height)))
        self._file.add(self._overlay.draw(frame.image, target, caption), frame.time_s)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "AnnotatedVideo":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
