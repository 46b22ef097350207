"""A node's connection. What the station has not stored is sent again when it comes back."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import aiohttp
from pydantic import ValidationError

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail_ground.station import wire

BACKLOG_FRAMES = 36_000
"""Ten minutes of someone in sight, at 60 frames a second."""

_SILENT_S, _RETRY_S, _FILMING_S = 3.0, 0.5, 1.0


class Uplink:
    def __init__(self, url: str, key: str, say: Callable[[str], None]) -> None:
        self._url, self._key, self._say = url + wire.PATH, key, say
        self._unsent: deque[wire.Seen] = deque(maxlen=BACKLOG_FRAMES)
        self._unstored: deque[wire.Seen] = deque(maxlen=BACKLOG_FRAMES)
        self._more, self._filmed_s, self._said = asyncio.Event(), 0.0, ""

    @property
    def waiting(self) -> int:
        return len(self._unsent) + len(self._unstored)

    def add(self, captured_s: float, people: list[wire.Person]) -> None:
        """Call with every frame, even an empty one."""
        self._filmed_s = time.monotonic()
        with suppress(ValidationError):  # Nobody, or a box that the station would not take.
            self._unsent.append(wire.SEEN.validate_python((captured_s, people[: wire.MAX_PEOPLE])))
            self._more.set()

    async def run(self, name: str, size: tuple[int, int], lens: Camera | None) -> None:
        """Until it is cancelled, or refused for good."""
        hello = wire.Hello(name=name, started=secrets.randbits(48), size=size, lens=lens)
        timeout = aiohttp.ClientTimeout(total=_SILENT_S)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            while True:
                why = "it does not answer"
                with suppress(aiohttp.ClientError, asyncio.TimeoutError, OSError, ValidationError):
                    why = await self._connect(session, hello) or why
                self._tell(f"Waiting for the station: {why}")
                self._unsent = deque([*self._unstored, *self._unsent], BACKLOG_FRAMES)
                self._unstored.clear()
                await asyncio.sleep(_RETRY_S)

    async def _connect(self, session: aiohttp.ClientSession, hello: wire.Hello) -> str | None:
        try:
            socket = await session.ws_connect(
                self._url,
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=aiohttp.ClientWSTimeout(ws_receive=_SILENT_S, ws_close=_RETRY_S),
                max_msg_size=wire.MAX_MESSAGE_BYTES,
            )
        except aiohttp.WSServerHandshakeError as error:
            if error.status == 401:
                raise SkytrailError("the station refused the key; give its node.key as --key-file") from None
            if error.status == 403:
                raise SkytrailError("the station answers only to its IP address, not to a name") from None
            raise
        async with socket:
            await socket.send_str(hello.model_dump_json())
            last = await self._converse(socket)
        if last.data == wire.REFUSED:
            raise SkytrailError(f"the station refused this camera: {last.extra}")
        return str(last.extra) if last.data == wire.TRY_LATER else None

    async def _converse(self, socket: aiohttp.ClientWebSocketResponse) -> aiohttp.WSMessage:
        sending = None
        try:
            while (message := await socket.receive()).type is aiohttp.WSMsgType.TEXT:
                ping, now_s = wire.Ping.model_validate_json(message.data), time.monotonic()
                pong = wire.Pong(
                    asked_ns=ping.asked_ns, now_s=now_s, filming=now_s - self._filmed_s < _FILMING_S
                )
                await asyncio.wait_for(socket.send_str(pong.model_dump_json()), _SILENT_S)
                while self._unstored and self._unstored[0][0] <= ping.stored_s:
                    self._unstored.popleft()
                if ping.ready and sending is None:
                    self._tell("Connected to the station")
                    sending = asyncio.create_task(self._send(socket))
            return message
        finally:
            if sending:
                sending.cancel()

    async def _send(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(ConnectionError):  # The reader sees it too.
            while True:
                self._more.clear()
                if not self._unsent:
                    await self._more.wait()
                frames = list(islice(self._unsent, wire.MAX_FRAMES))
                self._unstored.extend(self._unsent.popleft() for _ in frames)
                await socket.send_str(wire.Frames(frames=frames).model_dump_json())

    def _tell(self, line: str) -> None:
        if line != self._said:
            self._said = line
            self._say(line)
