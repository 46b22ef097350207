"""The station's side of the nodes: their clocks, their frames, and who is still there."""

import asyncio
import heapq
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from aiohttp import WSMsgType, web
from pydantic import ValidationError

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.mavlink.clock import BootClock
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.shoot.model import centre_sigma_px
from skytrail_calibration.shoot.tables import spelling
from skytrail_ground.fusion.live import EARLY_S, LATE_S, Observation
from skytrail_ground.station import wire
from skytrail_ground.station.recording import Points, Recording

MAX_CAMERAS = 64
MAX_FRAMES_S = 1000
"""From one node. One that sends faster, as after a break, is made to wait."""
SILENT_S = 1.0

_PING_S, _FIRST_PINGS_S, _PONGS_NEEDED = 0.25, 0.01, 5
_GONE_S = 5.0
_FRAMES_REMEMBERED = 256


class GroundCamera:
    def __init__(self, name: str, placed: RigCamera | None) -> None:
        self.name, self.placed = name, placed
        self.points: Points | None = None
        self.socket: web.WebSocketResponse | None = None
        self.started: int | None = None
        self.heard_s = self.seen_s = self.unfused_s = -math.inf
        self.is_filming = False
        self.newest_s: list[float] = []
        """A heap of the node's own times for its latest frames."""

    def is_new(self, own_s: float) -> bool:
        """One that is older than all that are remembered counts as a repeat."""
        if own_s in self.newest_s:
            return False
        heapq.heappush(self.newest_s, own_s)
        return len(self.newest_s) <= _FRAMES_REMEMBERED or heapq.heappop(self.newest_s) != own_s

    def state(self, now_s: float) -> str:
        if self.socket is None or now_s - self.heard_s > SILENT_S:
            return "offline"
        if not self.is_filming:
            return "no picture"
        return "sees someone" if now_s - self.seen_s < LATE_S else "watching"


class Cameras:
    def __init__(
        self, recording: Recording, placed: dict[str, RigCamera], fuse: Callable[[Observation, float], bool]
    ) -> None:
        self._recording, self._fuse = recording, fuse
        self._placed = {spelling(name): camera for name, camera in placed.items()}
        self.all = {
            spelling(name): GroundCamera(name, self._placed.get(spelling(name)))
            for name in (*placed, *recording.journal.sizes)
        }
        self._joining = asyncio.Lock()

    async def serve(self, socket: web.WebSocketResponse) -> None:
        """One node, until it goes."""
        try:
            hello = wire.Hello.model_validate_json(await socket.receive_str(timeout=_GONE_S))
            async with self._joining:
                camera = await self._join(hello, socket)
        except (ValidationError, TypeError):
            await socket.close(code=wire.REFUSED, message=b"it is not a node of this version")
        except SkytrailError as error:
            await socket.close(code=wire.REFUSED, message=str(error).encode("ascii", "replace")[:120])
        except (OSError, asyncio.TimeoutError) as error:
            await socket.close(code=wire.TRY_LATER, message=str(error).encode("ascii", "replace")[:120])
        else:
            await _Connection(camera, socket, self._recording.now_s, self._fuse).run()

    async def _join(self, hello: wire.Hello, socket: web.WebSocketResponse) -> GroundCamera:
        name, journal = wire.checked_name(hello.name), self._recording.journal
        camera = self.all.get(spelling(name)) or GroundCamera(name, None)
        if spelling(name) not in self.all and len(self.all) >= MAX_CAMERAS:
            raise SkytrailError(f"a station takes at most {MAX_CAMERAS} cameras")
        if (size := journal.sizes.get(camera.name, hello.size)) != hello.size:
            raise SkytrailError(
                f"its picture was {size[0]}x{size[1]} earlier in this shoot; give it a new name"
            )
        if camera.state(self._recording.now_s()) != "offline" and camera.started != hello.started:
            raise ConnectionError("another node has this name")
        lens: Camera | None = camera.placed.lens if camera.placed else hello.lens
        lens = lens and lens.scaled(*size)
        if camera.points is None:
            folder = self._recording.folder / camera.name
            camera.points = await asyncio.to_thread(Points, folder, journal.started, lens)
        if camera.placed and lens:
            camera.placed = replace(camera.placed, lens=lens)
        if camera.started != hello.started:
            camera.points.stored_s, camera.newest_s = 0.0, []  # After a reboot, its clock starts again.
        journal.sizes[camera.name], self.all[spelling(name)] = size, camera
        camera.socket, camera.started, camera.heard_s = socket, hello.started, self._recording.now_s()
        return camera


class _Connection:
    def __init__(
        self,
        camera: GroundCamera,
        socket: web.WebSocketResponse,
        now_s: Callable[[], float],
        fuse: Callable[[Observation, float], bool],
    ) -> None:
        assert camera.points
        self._camera, self._points, self._socket = camera, camera.points, socket
        self._now_s, self._fuse = now_s, fuse
        self._clock, self._offset_s, self._pongs = BootClock(), math.nan, 0
        self._asked_ns: list[int] = []

    async def run(self) -> None:
        pinging, camera, due_s = asyncio.create_task(self._ping()), self._camera, 0.0
        try:
            with suppress(asyncio.TimeoutError):
                while camera.socket is self._socket and not self._points.is_full:
                    message = await self._socket.receive(_GONE_S)
                    if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                        break
                    due_s = max(due_s, self._now_s() - LATE_S) + self._hear(message.data) / MAX_FRAMES_S
                    await asyncio.sleep(max(due_s - self._now_s(), 0))
        finally:
            pinging.cancel()
            if camera.socket is self._socket:
                camera.socket = None

    async def _ping(self) -> None:
        with suppress(ConnectionError):
            while True:
                self._asked_ns = [*self._asked_ns[-15:], self._clock.ask(self._now_s())]
                ready = self._pongs >= _PONGS_NEEDED
                ping = wire.Ping(asked_ns=self._asked_ns[-1], ready=ready, stored_s=self._points.stored_s)
                await self._socket.send_str(ping.model_dump_json())
                await asyncio.sleep(_PING_S if ready or len(self._asked_ns) > 15 else _FIRST_PINGS_S)

    def _hear(self, text: str | bytes) -> int:
        """Says how many frames it counts for."""
        try:
            said = wire.FROM_NODE.validate_json(text)
        except ValidationError:
            return wire.MAX_FRAMES
        now_s = self._now_s()
        if isinstance(said, wire.Frames):
            for own_s, people in said.frames:
                self._take(own_s, people, now_s)
            return max(len(said.frames), 1)
        if said.asked_ns in self._asked_ns:
            self._clock.hear_timesync(round(said.now_s * 1e9), said.asked_ns, now_s)
            self._offset_s, self._pongs = self._clock.ours(said.now_s, now_s) - said.now_s, self._pongs + 1
            self._camera.heard_s, self._camera.is_filming = now_s, said.filming
        return 1

    def _take(self, own_s: float, people: list[wire.Person], now_s: float) -> None:
        camera, time_s = self._camera, own_s + self._offset_s
        if not time_s <= now_s + EARLY_S or not camera.is_new(own_s):
            return
        self._points.add(own_s, time_s, people)
        camera.seen_s = max(camera.seen_s, time_s)
        if (placed := camera.placed) and now_s - time_s < LATE_S:
            boxes = np.array(people)
            directions = placed.lens.rays(boxes[:, :2]) @ placed.enu_from_camera.T
            sigma_rad = centre_sigma_px(boxes[:, 2:4]).max() / placed.lens.fy
            if self._fuse(Observation(camera.name, time_s, placed.position_m, directions, sigma_rad), now_s):
                return
        camera.unfused_s = max(camera.unfused_s, time_s)
