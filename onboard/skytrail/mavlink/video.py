"""The picture for the ground station: H.264 in RTP over UDP, as QGroundControl plays it."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import av

from skytrail.camera.frame import Frame
from skytrail.flight.background import Background
from skytrail.flight.recall import Recall
from skytrail.mavlink.ports import UdpOut
from skytrail.mavlink.settings import StreamSettings, split_address
from skytrail.record.encoder import H264Track, even_size

RTP_HZ, RTP_TYPE = 90_000, 96
"""A packet's timestamp is its frame's arrival on the monotonic clock, so that a pick can name its picture."""

# Packets small enough to pass whole through a tunnel or a radio.
_MUXER_OPTIONS = {"packetsize": "1200", "payload_type": str(RTP_TYPE), "rtpflags": "skip_rtcp"}
_USUAL_SIZE = (1920, 1080)
_JITTER_S = 0.005


class VideoStream:
    """Encodes on a thread of its own, and skips the frames that it is too slow for."""

    def __init__(self, settings: StreamSettings) -> None:
        assert settings.to, "there is no stream without an address"
        self._address, self._height = split_address(settings.to), settings.height
        self.port, self.fps = self._address[1], settings.fps
        self.bitrate_bit_s = settings.bitrate_kbit_s * 1000
        self.size = self._shrunk(*_USUAL_SIZE)
        self.wanted, self.recall = True, Recall()
        self._due_s = -math.inf
        self._work = Background(self._send, capacity=1)

    @property
    def running(self) -> bool:
        return self.wanted and not self._work.outcome.done()

    def offer(self, frame: Frame) -> None:
        """Never waits."""
        if self.wanted and frame.time_s >= self._due_s - _JITTER_S and self._work.offer(frame):
            on_schedule = frame.time_s - self._due_s < 1 / self.fps
            self._due_s = (self._due_s if on_schedule else frame.time_s) + 1 / self.fps

    def close(self) -> None:
        """Raises whatever stopped the stream."""
        self._work.close()

    def _shrunk(self, width: int, height: int) -> tuple[int, int]:
        return even_size(width, height, self._height / height)

    def _send(self, frames: Iterator[Frame]) -> None:
        if (first := next(frames, None)) is None:
            return
        self.size = self._shrunk(*first.image.shape[1::-1])
        with (
            closing(_Datagrams(self._address, first.time_s)) as network,
            av.open(network, "w", format="rtp", container_options=_MUXER_OPTIONS) as container,
        ):
            track = H264Track(container, self.size, self.fps, self.bitrate_bit_s)
            for frame in chain([first], frames):
                self.recall.keep(frame)
                track.add(frame.image, frame.time_s - first.time_s)


class _Datagrams:
    """The muxer writes one RTP packet at a time. Those for which there is no network are lost."""

    def __init__(self, address: tuple[str, int], first_s: float) -> None:
        self._address, self._first_s = address, first_s
        self._shift: int | None = None
        self._port: UdpOut | None = None

    def write(self, packet: bytes) -> int:
        stamp = int.from_bytes(packet[4:8], "big")
        if self._shift is None:  # The muxer starts from a random number.
            self._shift = round(self._first_s * RTP_HZ) - stamp
        try:
            self._port = self._port or UdpOut(self._address)
            self._port.write(packet[:4] + ((stamp + self._shift) % 2**32).to_bytes(4, "big") + packet[8:])
        except OSError:
            self.close()
        return len(packet)

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()
