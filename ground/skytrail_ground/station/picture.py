"""The drone's video, from RTP packets to pictures that know their time on the drone's clock.

FFmpeg's own RTP reader is not used: it counts time from the first packet, and a pick needs the sender's.
"""

import asyncio
import math
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import av
import cv2
import numpy as np

from skytrail.arrays import Image
from skytrail.flight.background import Background
from skytrail.mavlink.video import RTP_HZ, RTP_TYPE
from skytrail_ground.station.drone import Drone

MAX_PIXELS = 4096 * 1088
MAX_PACKETS, MAX_PACKET_BYTES = 2048, 1500
"""In one picture, and in one packet."""

_HEADER = struct.Struct(">BBHI4x")
_PLAIN_VERSION_2, _LAST_OF_PICTURE = 0x80, 0x80
_SEVERAL_UNITS, _PART_OF_A_UNIT, _FIRST_PART = 24, 28, 0x80
_START_CODE = b"\0\0\0\1"
_OLDEST_S, _EARLIEST_S = 5.0, 0.2
_QUEUED_PICTURES = 8
_KEY_FRAME = re.compile(b"\0\0\0\1[\x25\x45\x65]")
_MOST_MISSED_S = 0.15
"""Since the last key frame. The decoder covers a loss with old content, which would pass for new."""


class Picture(NamedTuple):
    session: int
    time_s: float
    """On the drone's clock."""
    jpeg: bytes


class _Coded(NamedTuple):
    session: int
    time_s: float
    units: bytes
    is_current: bool


class Receiver(asyncio.DatagramProtocol):
    """Packets whose time is not the drone's present are passed over."""

    def __init__(
        self, drone: Drone, now_s: Callable[[], float], record: Callable[[float, Image], None]
    ) -> None:
        self.newest: Picture | None = None
        self._drone, self._now_s, self._record = drone, now_s, record
        self._session, self._ticks = 0, 0
        self._packets: dict[int, bytes] | None = None
        self._missed_s, self._finished_s, self._next_number = math.inf, 0.0, 0
        self._decoding = Background[_Coded](self._decode, _QUEUED_PICTURES)

    def datagram_received(self, data: bytes, _: object) -> None:
        if not (status := self._drone.status) or not _HEADER.size + 2 <= len(data) <= MAX_PACKET_BYTES:
            return
        version, kind, number, stamp = _HEADER.unpack_from(data)
        now = round((self._now_s() - self._drone.offset_s) * RTP_HZ)
        ticks = now + (stamp - now + 2**31) % 2**32 - 2**31
        is_ours = version == _PLAIN_VERSION_2 and kind & ~_LAST_OF_PICTURE == RTP_TYPE
        if not (is_ours and -_EARLIEST_S < (now - ticks) / RTP_HZ < _OLDEST_S):
            return
        if ticks > self._ticks or status.session != self._session:
            self._finish(has_end=False)
            self._session, self._ticks, self._packets = status.session, ticks, {}
        if ticks == self._ticks and self._packets is not None and len(self._packets) < MAX_PACKETS:
            self._packets[number] = data[_HEADER.size :]
            if kind & _LAST_OF_PICTURE:
                self._finish(has_end=True)

    def connection_lost(self, _: Exception | None) -> None:
        self._decoding.close()

    def _finish(self, *, has_end: bool) -> None:
        packets, self._packets = self._packets, None
        if packets:
            first = next(iter(packets))
            order = sorted(packets, key=lambda number: (number - first + 2**15) % 2**16)
            units = b"".join(part for number in order for part in _unpacked(packets[number]))
            time_s, is_whole = self._ticks / RTP_HZ, has_end and (order[-1] - order[0]) % 2**16 < len(order)
            step_s = abs(time_s - self._finished_s)
            if is_whole and _KEY_FRAME.search(units):
                self._missed_s = 0.0
            elif not is_whole or order[0] != self._next_number:
                self._missed_s += step_s
            if not self._decoding.offer(
                _Coded(self._session, time_s, units, self._missed_s <= _MOST_MISSED_S)
            ):
                self._missed_s = math.inf
            self._finished_s, self._next_number = time_s, (order[-1] + 1) % 2**16

    def _decode(self, pictures: Iterator[_Coded]) -> None:
        codec = av.CodecContext.create("h264", "r")
        codec.options, codec.thread_count = {"max_pixels": str(MAX_PIXELS)}, 1
        for session, time_s, units, is_current in pictures:
            with suppress(av.FFmpegError):
                for frame in codec.decode(av.Packet(units)) if units else ():
                    if not is_current:
                        continue
                    image = np.asarray(frame.to_ndarray(format="bgr24"), np.uint8)
                    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
                    self.newest = Picture(session, time_s, jpeg.tobytes())
                    self._record(time_s, image)


def _unpacked(payload: bytes) -> Iterator[bytes]:
    """RFC 6184's three kinds of packet, as the stream that a decoder takes."""
    kind = payload[0] & 0x1F
    if kind == _PART_OF_A_UNIT:
        if payload[1] & _FIRST_PART:
            yield _START_CODE + bytes([payload[0] & 0xE0 | payload[1] & 0x1F])
        yield payload[2:]
    elif kind == _SEVERAL_UNITS:
        rest = payload[1:]
        while rest:
            end = 2 + int.from_bytes(rest[:2], "big")
            yield _START_CODE + rest[2:end]
            rest = rest[end:]
    else:
        yield _START_CODE + payload
