"""The station's addresses: its page, the page's two sockets and three commands, the nodes and the report."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from aiohttp import WSCloseCode, WSMsgType, web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skytrail.record.plain import plain
from skytrail_ground.fusion.names import MAX_LENGTH
from skytrail_ground.station import wire
from skytrail_ground.station.cameras import MAX_CAMERAS
from skytrail_ground.station.drone import Drone
from skytrail_ground.station.guard import Guard, add_headers
from skytrail_ground.station.live import Live

MAX_PAGES, MAX_COMMAND_BYTES = 16, 4096
STATE_HZ = 50

_ASSETS = Path(__file__).with_name("assets")
_STOP_ANSWERED_S, _PAGE_SILENT_S, _PICTURE_POLL_S, _PICTURE_WAIT_S = 0.4, 10.0, 0.01, 1.0
_Body = TypeVar("_Body", bound=BaseModel)


class _Tap(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    session: int
    picture_s: float
    x: float = Field(ge=0, le=1)
    y: float = Field(ge=0, le=1)


class _Press(BaseModel):
    press: str = Field(default_factory=secrets.token_hex, max_length=64)


class _Naming(BaseModel):
    key: int
    name: str = Field(max_length=MAX_LENGTH)


def make_app(live: Live, guard: Guard) -> web.Application:
    app, pages = web.Application(middlewares=[guard.check], client_max_size=MAX_COMMAND_BYTES), _Pages(live)
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(pages.close)
    app.add_routes(
        [
            web.get("/", pages.asset),
            web.get(r"/{name:(station\.css|page\.js|map\.js|picture\.js|link\.js)}", pages.asset),
            web.get(r"/report/{name:(report\.html|clips/[\w-]{1,64}\.mp4)}", pages.report),
            web.get("/day", pages.day),
            web.get("/state", pages.socket(pages.states, MAX_PAGES)),
            web.get("/picture", pages.socket(pages.pictures, MAX_PAGES)),
            web.get(wire.PATH, pages.socket(live.cameras.serve, 2 * MAX_CAMERAS, wire.MAX_MESSAGE_BYTES)),
            web.post("/stop", pages.stop),
            web.post("/pick", pages.pick),
            web.post("/name", pages.name),
        ]
    )
    return app


class _Pages:
    """A page asks for each state and picture, so none can queue up, and it knows how old each is."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._stops: dict[str, asyncio.Task[None]] = {}
        self._open: list[set[web.WebSocketResponse]] = []

    def socket(
        self, serve: Callable[[web.WebSocketResponse], Awaitable[None]], most: int, max_bytes: int = 64
    ) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        self._open.append(sockets := set[web.WebSocketResponse]())

        async def handle(request: web.Request) -> web.StreamResponse:
            if len(sockets) >= most:
                raise web.HTTPServiceUnavailable
            sockets.add(socket := web.WebSocketResponse(max_msg_size=max_bytes, compress=False, timeout=1.0))
            try:
                await socket.prepare(request)
                with suppress(ConnectionError, asyncio.TimeoutError):
                    await serve(socket)
            finally:
                sockets.remove(socket)
            return socket

        return handle

    async def close(self, _: web.Application) -> None:
        await asyncio.gather(*(one.close(code=WSCloseCode.GOING_AWAY) for each in self._open for one in each))

    async def states(self, socket: web.WebSocketResponse) -> None:
        """A stop comes this way too, so that it gets through whenever the page looks live."""
        due_s = 0.0
        while (message := await socket.receive(_PAGE_SILENT_S)).type is WSMsgType.TEXT:
            if message.data.startswith("stop ") and self._live.drone:
                self._press(message.data.removeprefix("stop "))
            await asyncio.sleep(due_s - self._live.now_s())
            due_s = self._live.now_s() + 1 / STATE_HZ
            if message.data == "?":
                stopped = [press for press, stop in self._stops.items() if _is_confirmed(stop)]
                await socket.send_json(plain(self._live.state() | {"stopped": stopped}))

    async def pictures(self, socket: web.WebSocketResponse) -> None:
        """A line of JSON and a JPEG, or nothing if no picture came for a while."""
        live, sent = self._live, None
        while (await socket.receive(_PAGE_SILENT_S)).type is WSMsgType.TEXT:
            asked_s, picture = live.now_s(), None
            while picture in (None, sent) and live.now_s() - asked_s < _PICTURE_WAIT_S:
                await asyncio.sleep(_PICTURE_POLL_S)
                picture = live.receiver and live.receiver.newest
            if not (picture and live.drone and live.drone.status) or picture is sent:
                await socket.send_bytes(b"")
                continue
            sent, is_current = picture, picture.session == live.drone.status.session
            about = {
                "session": picture.session,
                "picture_s": picture.time_s,
                "age_when_asked_s": asked_s - picture.time_s - live.drone.offset_s,
                "box": live.drone.box_in(picture.time_s),
            }
            await socket.send_bytes(json.dumps(about).encode() + b"\n" + picture.jpeg if is_current else b"")

    async def asset(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(_ASSETS / request.match_info.get("name", "station.html"))

    async def report(self, request: web.Request) -> web.StreamResponse:
        path = self._live.recording.folder.resolve() / wire.RESULTS / request.match_info["name"]
        if path.resolve() != path or not path.is_file():
            raise web.HTTPNotFound
        return web.FileResponse(path)

    async def day(self, _: web.Request) -> web.StreamResponse:
        return web.json_response(plain(self._live.day()))

    async def stop(self, request: web.Request) -> web.StreamResponse:
        stop = self._press((await _body(request, _Press)).press)
        await asyncio.wait([stop], timeout=_STOP_ANSWERED_S)
        return web.json_response({"confirmed": _is_confirmed(stop)})

    async def pick(self, request: web.Request) -> web.StreamResponse:
        tap = await _body(request, _Tap)
        result = await self._drone().pick(tap.session, tap.picture_s, tap.x, tap.y)
        return web.json_response({"result": result.name})

    async def name(self, request: web.Request) -> web.StreamResponse:
        naming = await _body(request, _Naming)
        if not self._live.runs.rename(naming.key, naming.name):
            raise web.HTTPNotFound
        return web.json_response({})

    def _press(self, press: str) -> asyncio.Task[None]:
        """A page repeats one press until it is confirmed, and that starts no second stop."""
        if press not in self._stops:
            self._stops = dict([*self._stops.items()][-MAX_PAGES:]) | {press: self._drone().stop()}
        return self._stops[press]

    def _drone(self) -> Drone:
        if self._live.drone is None:
            raise web.HTTPConflict(text="The station was started without --drone.")
        return self._live.drone


def _is_confirmed(stop: asyncio.Task[None]) -> bool:
    return stop.done() and not stop.cancelled()


async def _body(request: web.Request, kind: type[_Body]) -> _Body:
    try:
        return kind.model_validate_json(await request.read())
    except (ValidationError, web.RequestPayloadError, ConnectionError):
        raise web.HTTPBadRequest from None
