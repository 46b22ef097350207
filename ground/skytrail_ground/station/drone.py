"""The station's MAVLink: what the drone reports, and the picks and stops that go to it.

It sends no heartbeat, which would hide from the autopilot that the pilot's ground station was lost.
"""

import asyncio
import math
import secrets
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.flight.commands import Hold
from skytrail.flight.telemetry import Fix
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.mavlink import tunnel
from skytrail.mavlink.clock import BootClock
from skytrail.mavlink.packets import COMPANION, Message, Reader, Writer, mav, text_of
from skytrail.mavlink.ports import Port, open_port, readable
from skytrail.mavlink.settings import LinkSettings
from skytrail.mavlink.signing import Signing, read_key
from skytrail.mavlink.station import PICK_WITHIN_S
from skytrail.mavlink.tunnel import Answer, Result
from skytrail.record.topics import LensRecord

STALE_S = 0.7
"""Without an answer to anything asked this recently, the drone counts as silent."""

_SYSTEM = 253
_HELLO_S, _REPEAT_S, _ANSWER_WITHIN_S, _ECHO_WITHIN_S = 0.2, 0.05, 2.5, 3.0
_SIGHTS_KEPT, _SAME_PICTURE_S = 45, 0.08
_READ_EVERY_S, _MOST_BYTES_S = 0.005, 200_000


class Sighting(NamedTuple):
    """One of the drone's frames, on the station's clock. What is not known is NaN."""

    time_s: float
    tracking: bool
    posed: bool
    camera: LocalFrame | None
    ned_from_camera: Floats
    box: Floats
    """In shares of the picture."""
    athlete_ned_m: Floats
    """From the camera."""
    velocity_ned_m_s: Floats
    sigma_m: float


def place_of(said: tunnel.Status | tunnel.Sight) -> LocalFrame | None:
    on_earth = abs(said.latitude_deg) < 90 and abs(said.longitude_deg) <= 180 and abs(said.altitude_m) < 1e5
    return LocalFrame(said.latitude_deg, said.longitude_deg, said.altitude_m) if on_earth else None


class Drone:
    def __init__(self, url: str, settings: LinkSettings, now_s: Callable[[], float]) -> None:
        self.status: tunnel.Status | None = None
        self.lens: LensRecord | None = None
        self.sightings: deque[Sighting] = deque(maxlen=_SIGHTS_KEPT)
        self.on_sighting: Callable[[Sighting], None] = lambda _: None
        self.offset_s = math.nan
        """What to add to the drone's times."""
        self.stopping_since_s: float | None = None
        self._url, self._system, self._now_s = url, settings.system, now_s
        key_file = settings.signing_key_file
        signing = Signing(read_key(key_file), datetime.now(timezone.utc)) if key_file else None
        self._reader, self._writer = Reader(signing), Writer(self._write, mav.MAV_COMP_ID_USER1, signing)
        self._writer.join(_SYSTEM)
        self._port: Port | None = open_port(url)
        self._clock = BootClock()
        self._stop: asyncio.Task[None] | None = None
        self._answers: dict[int, int] = {}
        self._picking: tunnel.Pick | None = None

    @property
    def age_s(self) -> float:
        """Since the last question that was answered, so a link that works one way only grows old too."""
        return self._now_s() - self.status.asked_ns / 1e9 if self.status else math.inf

    @property
    def round_trip_s(self) -> float | None:
        return self._clock.round_trip_s

    @property
    def fix(self) -> Fix:
        return Fix(min(self.status.fix, Fix.RTK_FIXED) if self.status else 0)

    def safety(self) -> tuple[str, str]:
        """`following`, `holding` or `unknown`, and why."""
        if (status := self.status) is None:
            unsigned = "its packets are not signed with the key" if self._reader.refused else ""
            return "unknown", unsigned or "the drone has not been heard yet"
        if self.age_s > STALE_S:
            return "unknown", f"no answer from the drone for {math.ceil(self.age_s)} s"
        if not status.now_s - status.decided_s < STALE_S:
            return "unknown", "the drone answers, but its control loop is not running"
        if not (hold := text_of(status.hold)):
            return "following", "" if status.steering else "a dry run: nothing is steered"
        return "holding", Hold[hold].value if hold in Hold.__members__ else hold

    def box_in(self, picture_s: float) -> list[float] | None:
        """The athlete's in the picture of that time on the drone's clock."""
        time_s = picture_s + self.offset_s - (self.lens.latency_s if self.lens else 0.0)
        near = min(self.sightings, key=lambda one: abs(one.time_s - time_s), default=None)
        is_known = near and abs(near.time_s - time_s) < _SAME_PICTURE_S and np.isfinite(near.box).all()
        return near.box.tolist() if near and is_known else None

    async def run(self) -> None:
        asked_s = -math.inf
        try:
            while True:
                if self._port is None:
                    await asyncio.sleep(_HELLO_S)
                    with suppress(SkytrailError):
                        self._port = await asyncio.to_thread(open_port, self._url)
                if self._now_s() - asked_s >= _HELLO_S:
                    asked_s = self._now_s()
                    self._send(tunnel.Hello(self._clock.ask(asked_s)))
                await asyncio.sleep(max(self._read() / _MOST_BYTES_S, _READ_EVERY_S))
        finally:
            self._break()

    def stop(self) -> asyncio.Task[None]:
        """It is repeated until the drone confirms it, however long that takes."""
        self._picking = None
        if self._stop is None or self._stop.done():
            self.stopping_since_s, self._stop = self._now_s(), asyncio.create_task(self._keep_stopping())
        return self._stop

    async def pick(self, session: int, picture_s: float, x: float, y: float) -> Result:
        """WAITING if the drone did not say. The drone judges lateness again, by its own clock."""
        is_fresh = 0 <= self._now_s() - picture_s - self.offset_s <= PICK_WITHIN_S and self.age_s <= STALE_S
        if not (is_fresh and self.status and self.status.session == session):
            return Result.LATE
        if self.stopping_since_s is not None or self._picking:
            return Result.FAILED
        pick = self._picking = tunnel.Pick(secrets.randbits(32), session, picture_s, x, y)
        deadline_s = self._now_s() + _ANSWER_WITHIN_S
        try:
            return await self._ask(pick, lambda: self._picking is pick and self._now_s() < deadline_s)
        finally:
            if self._picking is pick:
                self._picking = None

    async def _keep_stopping(self) -> None:
        while await self._ask(tunnel.Stop(secrets.randbits(32)), lambda: True) is not Result.DONE:
            pass
        self.stopping_since_s = None

    async def _ask(self, request: tunnel.Pick | tunnel.Stop, goes_on: Callable[[], bool]) -> Result:
        self._answers[request.request] = Result.WAITING
        try:
            while self._answers[request.request] == Result.WAITING and goes_on():
                self._send(request)
                await asyncio.sleep(_REPEAT_S)
            return Result(self._answers[request.request])
        finally:
            del self._answers[request.request]

    def _send(self, said: tunnel.Said) -> None:
        tunnel.send(self._writer, said, (self._system or 0, COMPANION))

    def _write(self, packet: bytes) -> None:
        try:
            if self._port:
                self._port.write(packet)
        except OSError:
            self._break()

    def _break(self) -> None:
        port, self._port = self._port, None
        if port:
            port.abandon()

    def _read(self) -> int:
        """Says how many bytes came. A flood is left to overflow the port."""
        size = 0
        try:
            while self._port and size < _MOST_BYTES_S * _READ_EVERY_S * 8 and readable(self._port, 0):
                size += len(data := self._port.read()) + 1
                for message in self._reader.feed(data):
                    self._hear(message, self._now_s())
        except OSError:
            self._break()
        return size

    def _hear(self, message: Message, now_s: float) -> None:
        if message.component != COMPANION or self._system not in (None, message.system):
            return
        said = tunnel.read(message)
        if isinstance(said, tunnel.Status):
            self._hear_status(said, message.system, now_s)
        elif isinstance(said, Answer):
            if self._answers.get(said.request) == Result.WAITING and said.result <= max(Result):
                self._answers[said.request] = said.result
        elif isinstance(said, tunnel.Lens) and self.status and said.session == self.status.session:
            self._hear_lens(said)
        elif isinstance(said, tunnel.Sight) and self.status and said.session == self.status.session:
            self._hear_sight(said, now_s)

    def _hear_status(self, status: tunnel.Status, system: int, now_s: float) -> None:
        before = self.status
        if not (0 <= now_s - status.asked_ns / 1e9 < _ECHO_WITHIN_S and 0 < status.now_s < 1e9):
            return
        if before and before.session != status.session:
            if status.asked_ns <= before.asked_ns:
                return
            self._clock, self.lens = BootClock(), None
            self.sightings.clear()
        elif before and status.now_s <= before.now_s:
            return
        self._clock.hear_timesync(round(status.now_s * 1e9), status.asked_ns, now_s)
        self.offset_s = self._clock.ours(status.now_s, now_s) - status.now_s
        self.status, self._system = status, system

    def _hear_lens(self, lens: tunnel.Lens) -> None:
        fx, fy, cx, cy, *distortion = tunnel.LENS_VALUES.unpack(lens.values)
        with suppress(SkytrailError):
            bends = tuple(distortion[: 4 if lens.fisheye else 8])
            camera = Camera(lens.width, lens.height, fx, fy, cx, cy, bends, lens.fisheye)
            if 0 <= lens.latency_s <= 1:
                self.lens = LensRecord(camera, lens.calibrated, lens.latency_s)

    def _hear_sight(self, sight: tunnel.Sight, now_s: float) -> None:
        time_s, values = sight.captured_s + self.offset_s, np.array(tunnel.SIGHT_VALUES.unpack(sight.values))
        after_s = self.sightings[-1].time_s if self.sightings else 0.0
        if not max(after_s, now_s - _ECHO_WITHIN_S) < time_s < now_s + _REPEAT_S or (abs(values) > 1e5).any():
            return
        attitude = np.column_stack([values[:3], values[3:6], np.cross(values[:3], values[3:6])])
        place = place_of(sight) if abs(attitude.T @ attitude - np.eye(3)).max() < 1e-3 else None
        box = values[6:10] if (values[8:10] > 0).all() else np.full(4, math.nan)
        is_tracking = sight.tracking and bool(np.isfinite(box).all())
        self.sightings.append(
            Sighting(
                time_s,
                is_tracking,
                sight.posed,
                place,
                attitude,
                box,
                values[10:13],
                values[13:16],
                values[16],
            )
        )
        self.on_sighting(self.sightings[-1])
