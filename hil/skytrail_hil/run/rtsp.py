"""The drone's camera as a network camera: H.264 over RTSP to one client, on the TCP connection itself."""

import re
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import av

from skytrail.camera.frame import Frame
from skytrail.record.encoder import H264Track

_DESCRIPTION = (
    "v=0\r\ns=Skytrail\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
)
_ANSWERS = {
    "OPTIONS": "Public: DESCRIBE, SETUP, PLAY\r\n\r\n",
    "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(_DESCRIPTION)}\r\n\r\n{_DESCRIPTION}",
    "SETUP": "Session: 1;timeout=86400\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    "PLAY": "Session: 1\r\n\r\n",
}
_REQUEST = re.compile(rf"({'|'.join(_ANSWERS)}) .*^(CSeq: \d+)", re.DOTALL | re.MULTILINE)
_MUXER_OPTIONS = {"packetsize": "16000", "payload_type": "96", "rtpflags": "skip_rtcp"}
_BITRATE_BIT_S = 20_000_000
_SILENCE_S = 5.0
_LINE_BYTES, _LINES = 4096, 64


def viewer(listener: socket.socket) -> socket.socket:
    """Wait for a client that asks to play. Any other is dropped."""
    while True:
        connection, _ = listener.accept()
        connection.settimeout(_SILENCE_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            if _asks_to_play(connection):
                return connection
        connection.close()


def send_or_drop(connection: socket.socket, data: bytes) -> None:
    """That the client has gone is for the judge to notice."""
    try:
        connection.sendall(data)
    except OSError:
        connection.close()


def send_video(send: Callable[[bytes], object], fps: float, frames: Iterator[Frame]) -> None:
    if (first := next(frames, None)) is None:
        return
    sink = _Interleaved(send)
    with av.open(sink, "w", format="rtp", container_options=_MUXER_OPTIONS) as container:
        track = H264Track(container, (first.image.shape[1], first.image.shape[0]), fps, _BITRATE_BIT_S)
        for frame in chain([first], frames):
            track.add(frame.image, frame.time_s - first.time_s)


def _asks_to_play(connection: socket.socket) -> bool:
    with connection.makefile(encoding="latin-1") as text:
        next_line = partial(text.readline, _LINE_BYTES)
        while request := _REQUEST.match("".join(islice(iter(next_line, "\n"), _LINES))):
            method, sequence = request.groups()
            connection.sendall(f"RTSP/1.0 200 OK\r\n{sequence}\r\n{_ANSWERS[method]}".encode())
            if method == "PLAY":
                return True
    return False


class _Interleaved:
    """The muxer writes one RTP packet at a time."""

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send

    def write(self, packet: bytes) -> int:
        self._send(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
        return len(packet)
