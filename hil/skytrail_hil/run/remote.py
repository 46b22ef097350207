"""The flight code in another process or on another machine, fed video and MAVLink in real time."""

import math
import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple

from skytrail.camera.frame import Frame
from skytrail.errors import SkytrailError
from skytrail.flight.background import Background
from skytrail.geometry.box import Box
from skytrail.mavlink.ports import Port, cause, open_port, readable
from skytrail_hil.aircraft.autopilot import TICK_S, BuiltIn
from skytrail_hil.aircraft.packets import Codec, Message, mav
from skytrail_hil.run import rtsp
from skytrail_hil.run.pilot import GROUND_STATION
from skytrail_hil.run.view import Estimate, Report
from skytrail_hil.stage import Stage

_STATUSES = (mav.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS, mav.MAVLINK_MSG_ID_CAMERA_TRACKING_GEO_STATUS)
_EVERY_FRAME_US = 10_000
_STATUS_LASTS_S = 0.15
_QUEUED_FRAMES = 2


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = re.fullmatch(r"(?:([\w.-]+):)?(\d{1,5})", text, re.ASCII)
        if not (match and 0 < int(match[2]) < 65536):
            raise SkytrailError(f"--remote takes PORT or HOST:PORT, such as 8554, not {text!r}")
        return cls(match[1] or "127.0.0.1", int(match[2]))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Paced(BuiltIn):
    """The built-in aircraft on the wall's clock, from the first `advance` on."""

    _started_s: float | None = None

    def advance(self, until_s: float) -> float:
        self._started_s = self._started_s or time.monotonic()
        time.sleep(max(self._started_s + until_s - time.monotonic(), 0.0))
        return super().advance(max(time.monotonic() - self._started_s - TICK_S, until_s))


class Remote:
    """A `Computer`. All that is known of its tracking is what it tells a ground station."""

    def __init__(self, stage: Stage, port: Port, video: Background[Frame]) -> None:
        self._stage, self._port, self._video = stage, port, video
        self._station = Codec(*GROUND_STATION)
        self._now_s = 0.0
        self._box: Box | None = None
        self._box_s = -math.inf
        self._estimate: Estimate | None = None

    def receive(self, data: bytes, now_s: float) -> None:
        self._port.write(data)

    def tick(self, frame: Frame | None, now_s: float, *, hung: bool) -> Report | None:
        self._now_s = now_s
        if frame is None:
            return None
        self._video.offer(frame)
        box = self._box if now_s - self._box_s < _STATUS_LASTS_S else None
        estimate, self._estimate = self._estimate, None
        return Report(box, estimate=estimate if box else None)

    def read(self) -> bytes:
        data = b""
        while readable(self._port, 0.0):
            data += self._port.read()
        for message in self._station.parse(data):
            self._hear(message)
        return data

    def _hear(self, message: Message) -> None:
        is_active = getattr(message, "tracking_status", None) == mav.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE
        match message.get_type():
            case "HEARTBEAT" if message.type == mav.MAV_TYPE_CAMERA:
                camera = (message.get_srcSystem(), message.get_srcComponent())
                for status in _STATUSES:
                    self._station.out.command_long_send(
                        *camera, mav.MAV_CMD_SET_MESSAGE_INTERVAL, 0, status, _EVERY_FRAME_US, 0, 0, 0, 0, 0
                    )
                self._port.write(self._station.drain())
            case "CAMERA_TRACKING_IMAGE_STATUS":
                self._box, self._box_s = self._in_pixels(message) if is_active else None, self._now_s
            case "CAMERA_TRACKING_GEO_STATUS" if is_active:
                place = (message.lat / 1e7, message.lon / 1e7, message.alt)
                self._estimate = Estimate(self._now_s, self._stage.frame, self._stage.frame.ned(place))

    def _in_pixels(self, status: Message) -> Box:
        width, height = self._stage.lens.width, self._stage.lens.height
        left, top = status.rec_top_x * width, status.rec_top_y * height
        return Box(left, top, status.rec_bottom_x * width - left, status.rec_bottom_y * height - top)


class Server(NamedTuple):
    """RTSP on a TCP port, and MAVLink on the UDP port of the same number."""

    address: Address
    listener: socket.socket
    port: Port

    @contextmanager
    def client(self, stage: Stage) -> Iterator[Remote]:
        """Waits for one."""
        with rtsp.viewer(self.listener) as connection:
            send = partial(rtsp.send_video, partial(rtsp.send_or_drop, connection), stage.scenario.camera.fps)
            with closing(Background(send, _QUEUED_FRAMES)) as video:
                yield Remote(stage, self.port, video)


@contextmanager
def listening(address: Address) -> Iterator[Server]:
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(socket.create_server(address))
        except OSError as error:
            raise SkytrailError(f"cannot listen on {address}: {cause(error)}") from error
        yield Server(address, listener, stack.enter_context(closing(open_port(f"udpin:{address}"))))
