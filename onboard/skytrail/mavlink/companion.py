"""The whole conversation, with no socket, thread or clock: bytes and times in, bytes and telemetry out.

Nothing here can arm, take off, change mode or set a parameter.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable

from skytrail.flight.commands import Commands, Hold
from skytrail.flight.telemetry import Telemetry
from skytrail.geometry.geodesy import LocalFrame
from skytrail.mavlink import tunnel
from skytrail.mavlink.camera import Camera
from skytrail.mavlink.camera_messages import Video
from skytrail.mavlink.listener import Listener, is_copter
from skytrail.mavlink.notices import Notices
from skytrail.mavlink.orders import Orders
from skytrail.mavlink.packets import COMPANION, Message, Reader, Writer, mav
from skytrail.mavlink.setpoints import send_setpoints
from skytrail.mavlink.settings import LinkSettings
from skytrail.mavlink.signing import Signing
from skytrail.mavlink.station import Station

MAX_REQUESTS_PER_S = 100
_HEARTBEAT_EVERY_S = 1.0
_TIMESYNC_EVERY_S = 0.25
_COMMANDS = ("COMMAND_LONG", "COMMAND_INT")


class Companion:
    """Attaches to the first ArduPilot or PX4 copter that it hears, and ignores all others.

    `write` is called with each packet. Positions are given from `origin`, or else from the autopilot's own.
    """

    def __init__(
        self,
        write: Callable[[bytes], object],
        settings: LinkSettings | None = None,
        *,
        origin: LocalFrame | None = None,
        video: Video | None = None,
        signing: Signing | None = None,
    ) -> None:
        self.reader = Reader(signing)
        self._settings, self._origin = settings or LinkSettings(), origin
        self._orders = Orders()
        self._writer = Writer(write, COMPANION, signing)
        self._camera_writer = Writer(write, self._settings.camera_component, signing)
        self._camera = Camera(self._camera_writer, self._settings.camera_component, self._orders, video)
        self._notices = Notices(self._writer)
        self.station = Station(self._writer, self._orders, self.telemetry)
        self._listener: Listener | None = None
        self._heartbeat_s = self._timesync_s = -math.inf
        self._requests_s = deque[float](maxlen=MAX_REQUESTS_PER_S)

    def receive(self, data: bytes, now_s: float) -> None:
        self.hear(self.reader.feed(data), now_s)

    def hear(self, messages: Iterable[Message], now_s: float) -> None:
        self._orders.expire(now_s)
        for message in messages:
            if not (listener := self._listener or self._attach(message)):
                continue
            if message.kind == "TUNNEL":
                said = tunnel.read(message) if message.target_system in (0, listener.autopilot[0]) else None
                if said and self._admits(now_s, is_stop=isinstance(said, tunnel.Stop)):
                    self.station.hear(said, now_s)
            elif message.kind not in _COMMANDS:
                listener.hear(message, now_s)
            elif message.target_system in (0, listener.autopilot[0]):
                self._hear_command(message, now_s)

    def telemetry(self) -> Telemetry | None:
        """None until an autopilot has been heard."""
        return self._listener.telemetry() if self._listener else None

    def send(self, commands: Commands, now_s: float) -> None:
        if listener := self._listener:
            send_setpoints(self._writer, listener.autopilot, commands, now_s)
            self._notices.tell(commands, now_s)
            if commands.hold is Hold.EXITING:
                self._orders.withdraw(now_s)
            self._camera.track(commands.tracking, listener.origin, now_s)
            self.station.tell(commands, now_s)

    def warn(self, line: str) -> None:
        if self._listener:
            self._notices.say(line)

    def keep_alive(self, now_s: float) -> None:
        """Send whatever is due. The control loop calls this on every turn, so a hung loop falls silent."""
        self._orders.expire(now_s)
        if now_s - self._heartbeat_s >= _HEARTBEAT_EVERY_S:
            self._heartbeat_s = now_s
            self._writer.heartbeat(mav.MAV_TYPE_ONBOARD_CONTROLLER)
            if self._listener:
                self._camera.heartbeat()
        if listener := self._listener:
            if now_s - self._timesync_s >= _TIMESYNC_EVERY_S:
                self._timesync_s = now_s
                self._writer.out.timesync_send(0, listener.clock.ask(now_s))
            listener.ask(self._writer, now_s)
            self._camera.report(now_s)

    def _hear_command(self, command: Message, now_s: float) -> None:
        is_ours = command.target_component in (
            COMPANION,
            self._settings.camera_component,
            mav.MAV_COMP_ID_ALL,
        )
        if is_ours and self._admits(now_s, is_stop=command.command == mav.MAV_CMD_CAMERA_STOP_TRACKING):
            self._camera.hear(command, now_s)
            if command.target_component == COMPANION:
                # MAVSDK asks every component whether it is a camera, and waits for each in turn.
                self._writer.acknowledge(command, mav.MAV_RESULT_UNSUPPORTED)

    def _admits(self, now_s: float, *, is_stop: bool) -> bool:
        """Answers to a flood of requests would crowd the setpoints off a serial line."""
        if len(self._requests_s) < MAX_REQUESTS_PER_S or now_s - self._requests_s[0] >= 1.0:
            self._requests_s.append(now_s)
            return True
        return is_stop

    def _attach(self, message: Message) -> Listener | None:
        if is_copter(message) and self._settings.system in (None, message.system):
            self._listener = Listener(message, self._settings, self._origin, self._orders)
            self._writer.join(message.system)
            self._camera_writer.join(message.system)
            self._heartbeat_s = -math.inf
        return self._listener
