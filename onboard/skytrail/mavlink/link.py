"""The conversation with the autopilot, over a real port."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from threading import Event, Lock

from skytrail.errors import SkytrailError
from skytrail.flight.commands import Commands
from skytrail.flight.step import Decision, Inputs, Setup
from skytrail.flight.telemetry import Telemetry
from skytrail.geometry.geodesy import LocalFrame
from skytrail.mavlink.camera_messages import Video
from skytrail.mavlink.companion import Companion
from skytrail.mavlink.ports import Port, cause, open_port, readable
from skytrail.mavlink.settings import LinkSettings
from skytrail.mavlink.signing import Signing, read_key

_READ_TIMEOUT_S = 0.05
_REOPEN_EVERY_S = 0.25


class Link:
    """Any thread may call it, and none waits for the port.

    A thread of its own drains the port, and opens it again after a break. Nothing is queued: what is sent
    while the port is down is lost, and the flight code sees its telemetry grow old.
    """

    def __init__(
        self,
        url: str,
        settings: LinkSettings | None = None,
        *,
        origin: LocalFrame | None = None,
        video: Video | None = None,
    ) -> None:
        self.url = url
        key_file = settings.signing_key_file if settings else None
        signing = Signing(read_key(key_file), datetime.now(timezone.utc)) if key_file else None
        self._companion = Companion(self._write, settings, origin=origin, video=video, signing=signing)
        self._port: Port = open_port(url)
        self._broken: str | None = None
        self._lock, self._closing = Lock(), Event()
        self._threads = ThreadPoolExecutor(1, "mavlink")
        self._reader = self._threads.submit(self._serve)

    @property
    def trouble(self) -> str | None:
        """Why nothing is being heard, where that is known."""
        if self._companion.reader.refused and self.telemetry() is None:
            return self._broken or f"the packets on {self.url} are not signed with the key"
        return self._broken

    def telemetry(self) -> Telemetry | None:
        """None until an autopilot has been heard."""
        if self._reader.done():
            self._reader.result()
        with self._lock:
            return self._companion.telemetry()

    def send(self, commands: Commands, now_s: float) -> None:
        with self._lock:
            self._companion.send(commands, now_s)

    def show(self, setup: Setup, inputs: Inputs, decision: Decision) -> None:
        """What a turn of the loop saw, for `skytrail station`."""
        with self._lock:
            self._companion.station.show(setup, inputs, decision)

    def warn(self, line: str) -> None:
        """A line for the pilot, on the ground station."""
        with self._lock:
            self._companion.warn(line)

    def keep_alive(self, now_s: float) -> None:
        with self._lock:
            self._companion.keep_alive(now_s)

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        with self._lock:
            was_open, self._broken = not self._broken, f"{self.url} is closed"
        if was_open:
            self._port.close()

    def _write(self, packet: bytes) -> None:
        if not self._broken:
            try:
                self._port.write(packet)
            except OSError as error:
                self._note_break(error)

    def _note_break(self, error: OSError) -> None:
        self._broken = f"lost the link to {self.url}: {cause(error)}"

    def _serve(self) -> None:
        while not self._closing.is_set():
            try:
                self._read()
            except OSError as error:
                with self._lock:
                    self._note_break(error)
            if self._broken:
                self._port.abandon()
                self._reopen()

    def _read(self) -> None:
        if readable(self._port, _READ_TIMEOUT_S):
            data, now_s = self._port.read(), time.monotonic()
            # Outside the lock, so that a flood of noise does not hold up the loop.
            messages = self._companion.reader.feed(data)
            with self._lock:
                self._companion.hear(messages, now_s)

    def _reopen(self) -> None:
        while not self._closing.wait(_REOPEN_EVERY_S):
            try:
                port = open_port(self.url)
            except SkytrailError:
                continue
            with self._lock:
                self._port, self._broken = port, None
            return
