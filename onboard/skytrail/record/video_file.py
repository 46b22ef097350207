"""H.264 in MP4, as browsers play it, with each frame at its true time."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import av
from av.error import PyAVCallbackError

from skytrail.arrays import Image
from skytrail.camera.feed import DEFAULT_FPS
from skytrail.record.encoder import H264Track, even_size

# Written in fragments, so that a file that is never closed still plays, and made a plain MP4 on closing.
_MUXER_OPTIONS = {"movflags": "hybrid_fragmented", "frag_duration": "250000", "flush_packets": "1"}


class VideoFile:
    """`fps` is the nominal rate, if known. It sets only the key frames and how long the last frame shows."""

    def __init__(
        self, path: Path, fps: float | None, *, in_flight: bool = False, compact_bit_s: int | None = None
    ) -> None:
        # PyAV keeps the interpreter's lock while it opens a file, so a slow disk would stop the loop.
        self._file = path.open("wb", buffering=0)
        self._container = av.open(self._file, "w", format="mp4", container_options=_MUXER_OPTIONS)
        self._new_track = partial(
            H264Track,
            self._container,
            fps=fps or DEFAULT_FPS,
            in_flight=in_flight,
            compact_bit_s=compact_bit_s,
        )
        self._track: H264Track | None = None
        self._start_s = 0.0

    def add(self, image: Image, time_s: float) -> None:
        """The first picture sets the size, and is shown at time zero."""
        width, height = even_size(image.shape[1], image.shape[0], 1.0)
        if self._track is None:
            self._track = self._new_track((width, height))
            self._start_s = time_s
        # An odd row or column is cut off: scaling would move every pixel from where the lens has it.
        self._track.add(image[:height, :width], time_s - self._start_s)

    def close(self) -> None:
        track, self._track = self._track, None
        # After a failed write FFmpeg fails again with this, which would hide the first error's cause.
        try:
            with suppress(PyAVCallbackError):
                if track:
                    track.finish()
        finally:
            with self._file, suppress(PyAVCallbackError):
                self._container.close()
