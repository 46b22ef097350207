"""The frames of a video that are worth searching for the board. Decoding them all is most of the work."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple, TypeAlias

import av
import cv2

from skytrail.arrays import Image
from skytrail.camera.convert import Converter
from skytrail.camera.feed import DEFAULT_FPS
from skytrail.camera.files import open_local, video_file, video_stream
from skytrail.errors import SkytrailError
from skytrail_calibration.lens.threads import THREADS, mapped

_ENOUGH_KEYS = 40
"""Cameras make one or two a second, which is as often as a board comes to a new place in so long a video."""
_GLIMPSE_EVERY_S, _CLOSEST_KEYS_S = 0.5, 0.35
_FRAMES_A_GLIMPSE = 3
_STRETCHES, _LONGEST_STRETCH = 100, 30

Numbered: TypeAlias = tuple[int, Image]
_Packet: TypeAlias = "av.Packet[av.VideoStream]"


class _Run(NamedTuple):
    """From a key frame to the last glimpse before the next. What follows that is never decoded."""

    packets: list[_Packet]
    """Their times are their numbers."""
    glimpses: list[int]


def glimpses(path: Path) -> Iterator[Numbered]:
    """Each key frame and, unless those are enough, a sharp frame for each half second until the next."""
    video = video_file(path, None)  # It names what is wrong with a file that is no video.
    video.pictures.close()
    with ExitStack() as files:

        def opened() -> av.VideoStream:
            return video_stream(files.enter_context(open_local(path)), str(path))

        idle = SimpleQueue[av.VideoStream]()
        for _ in range(THREADS):
            idle.put(stream := opened())
            stream.thread_count = 1
        try:
            keys = islice((packet for packet in _packets(opened()) if packet.is_keyframe), _ENOUGH_KEYS)
            runs = _runs(opened(), video.fps or DEFAULT_FPS, keys_only=len(list(keys)) == _ENOUGH_KEYS)
            for found in mapped(partial(_decoded, idle), runs):
                yield from found
        except av.FFmpegError as error:
            raise SkytrailError(f"{path} is damaged") from error


def sharpest_frames(path: Path) -> Iterator[Numbered]:
    """Of each of many stretches."""
    video = video_file(path, None, grey=True)
    stretch = min(-(-video.frame_count // _STRETCHES) if video.frame_count else 5, _LONGEST_STRETCH)
    with closing(video.pictures) as frames:
        numbered = enumerate((grey for _, grey in frames), 1)
        for _, some in groupby(numbered, lambda frame: (frame[0] - 1) // stretch):
            yield _sharpest(some)


def _packets(stream: av.VideoStream) -> Iterator[_Packet]:
    assert isinstance(stream.container, av.container.InputContainer)
    return (packet for packet in stream.container.demux(stream) if packet.size)


def _runs(stream: av.VideoStream, fps: float, *, keys_only: bool) -> Iterator[_Run]:
    key, due = 0, 1.0

    def key_of(numbered: tuple[int, _Packet]) -> int:
        nonlocal key
        number, packet = numbered
        packet.pts = packet.dts = number
        key = number if packet.is_keyframe else key
        return key

    for first, group in groupby(enumerate(_packets(stream), 1), key_of):
        if first >= due:
            due, packets = first + _CLOSEST_KEYS_S * fps, [packet for _, packet in group]
            count = 1 if keys_only else round(len(packets) / max(_GLIMPSE_EVERY_S * fps, 1)) or 1
            steps = [len(packets) * part // count for part in range(count)]
            yield _Run(packets[: steps[-1] + 1], [first + step for step in steps])


def _decoded(idle: SimpleQueue[av.VideoStream], run: _Run) -> list[Numbered]:
    decoder = (stream := idle.get()).codec_context
    glimpse_of = {last - back: last for last in run.glimpses for back in range(_FRAMES_A_GLIMPSE)}
    best, convert = dict[int, Numbered](), None
    try:
        for frame in (frame for packet in (*run.packets, None) for frame in decoder.decode(packet)):
            if frame.pts in glimpse_of and not frame.is_corrupt:
                convert = convert or Converter(frame, grey=True)
                glimpse, numbered = glimpse_of[frame.pts], (frame.pts, convert(frame))
                best[glimpse] = _sharpest([best[glimpse], numbered]) if glimpse in best else numbered
    finally:
        decoder.flush_buffers()
        idle.put(stream)
    return list(best.values())


def _sharpest(frames: Iterable[Numbered]) -> Numbered:
    return max(frames, key=lambda frame: _sharpness(frame[1]))


def _sharpness(grey: Image) -> float:
    """Blur spreads an edge's step over more pixels, which lowers the sum of the squares."""
    height, width = grey.shape
    # Pixels are picked, not averaged, which is quicker and blurs nothing.
    sample = cv2.resize(grey, (min(width, 640), min(height, 360)), interpolation=cv2.INTER_NEAREST)
    return cv2.norm(sample[1:, 1:], sample[:-1, 1:]) * cv2.norm(sample[1:, 1:], sample[1:, :-1])
