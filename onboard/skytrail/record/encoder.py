"""H.264 for files and for the ground station. The encoder is chosen here and nowhere else."""

from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from skytrail.arrays import Image

_TICK_S = Fraction(1, 90_000)
_BURST_S = 0.25


def even_size(width: int, height: int, scale: float) -> tuple[int, int]:
    """Never enlarged, and even, as 4:2:0 needs."""
    scale = min(scale, 1.0)
    return 2 * max(round(width * scale) // 2, 1), 2 * max(round(height * scale) // 2, 1)


class H264Track:
    """A container's video, with each picture at its true time.

    `fps` is the nominal rate. With `live_bit_s`, the rate is capped and a viewer can join within a second.
    That and `in_flight` spend bits to spare the processor for the tracker. `compact_bit_s` does the opposite,
    and caps the rate of a copy that is to be sent round.
    """

    def __init__(
        self,
        container: OutputContainer,
        size: tuple[int, int],
        fps: float,
        live_bit_s: int | None = None,
        *,
        in_flight: bool = False,
        compact_bit_s: int | None = None,
    ) -> None:
        preset = "ultrafast" if in_flight or live_bit_s else "superfast"
        options = {"preset": preset, "tune": "zerolatency", "crf": "23"}
        if live_bit_s:
            cap = {"maxrate": str(live_bit_s), "bufsize": str(round(live_bit_s * _BURST_S))}
            options |= cap | {"profile": "baseline", "threads": "1"}
        elif compact_bit_s:
            cap = {"maxrate": str(compact_bit_s), "bufsize": str(2 * compact_bit_s)}
            # With B-frames a browser would show each picture two frames after its time.
            options = cap | {"preset": "veryfast", "crf": "26", "bf": "0", "threads": "1"}
        self._container = container
        self._stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        self._stream.width, self._stream.height = self._size = size
        self._stream.gop_size = max(round(fps * (1 if live_bit_s else 2)), 1)
        self._stream.time_base = self._stream.codec_context.time_base = _TICK_S
        self._stream.pix_fmt = "yuv420p"
        self._stream.color_range = ColorRange.MPEG
        self._stream.colorspace = Colorspace.ITU709
        self._stream.color_primaries = ColorPrimaries.BT709
        self._stream.color_trc = ColorTrc.BT709
        self._reformatter = VideoReformatter()
        self._ticks = -1

    def add(self, image: Image, time_s: float) -> None:
        """An image of any size, at its time from the start of the video."""
        picture = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "bgr24"),
            *self._size,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        self._ticks = max(round(time_s / _TICK_S), self._ticks + 1)
        picture.pts, picture.time_base = self._ticks, _TICK_S
        self._container.mux(self._stream.encode(picture))

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))
