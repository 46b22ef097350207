"""Turning the loop in real time, with a camera and a port."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from skytrail.camera.frame import Frame
from skytrail.camera.sources import EndOfVideo, Source
from skytrail.computer.supervisor import supervision
from skytrail.errors import SkytrailError
from skytrail.flight.loop import Loop
from skytrail.flight.safety import telemetry_fault
from skytrail.flight.step import Setup
from skytrail.flight.telemetry import Telemetry
from skytrail.flight.watchdog import STOPS_SENT, Watchdog
from skytrail.mavlink.link import Link
from skytrail.preflight.parameters import parameter_problems

_POLL_S = 0.02
_WAIT_FOR_FRAME_S = 0.05
_WATCH_EVERY_S = 0.05
_WAIT_FOR_STREAMS_S = 2.0
_WAIT_FOR_PARAMETERS_S = 15.0


def wait_for_heartbeat(link: Link, timeout_s: float) -> Telemetry:
    if (vehicle := wait_until(link, timeout_s, lambda _: True)) is None:
        trouble = f" ({link.trouble})" if link.trouble else ""
        raise SkytrailError(
            f"no heartbeat from an ArduPilot or PX4 copter on {link.url} in {timeout_s:g} s{trouble}"
        )
    return vehicle


def wait_for_autopilot(link: Link, timeout_s: float, setup: Setup) -> Telemetry:
    """Wait for a heartbeat, and then briefly for the streams, so that the first frames are not wasted."""
    vehicle = wait_for_heartbeat(link, timeout_s)
    if setup.profile.racing:
        vehicle = wait_until(link, _WAIT_FOR_PARAMETERS_S, lambda vehicle: vehicle.parameters_read) or vehicle
        if problems := parameter_problems(vehicle.firmware, vehicle.parameters, setup.profile):
            more = f" (and {len(problems) - 1} more; run skytrail check)" if problems[1:] else ""
            raise SkytrailError(f"racing is refused: {problems[0]}{more}")

    def is_streaming(vehicle: Telemetry) -> bool:
        return not telemetry_fault(vehicle, time.monotonic(), setup.mount, live=setup.live)

    return wait_until(link, _WAIT_FOR_STREAMS_S, is_streaming) or vehicle


def wait_until(link: Link, timeout_s: float, is_ready: Callable[[Telemetry], bool]) -> Telemetry | None:
    """The telemetry once it is ready, or as it is when time is up."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        link.keep_alive(time.monotonic())
        time.sleep(_POLL_S)
        vehicle = link.telemetry()
        if (vehicle and is_ready(vehicle)) or time.monotonic() > deadline_s:
            return vehicle


def run(
    loop: Loop,
    source: Source,
    link: Link,
    *,
    told_to_stop: Callable[[], bool],
    note: Callable[[str], None],
    show: Callable[[Frame], None] | None = None,
) -> None:
    """Fly until the video ends or it is told to stop. However this ends, the vehicle is told to stop."""
    trouble = None
    try:
        with supervision() as alive, _watching(loop.watchdog, note), suppress(EndOfVideo):
            while not told_to_stop():
                frame = source.read(_WAIT_FOR_FRAME_S)
                if turned := loop.turn(frame):
                    link.show(loop.setup, *turned)
                alive()
                if frame and show:
                    show(frame)
                if trouble != (trouble := link.trouble):
                    note(f"the link is down: {trouble}" if trouble else "the link is back")
    finally:
        if last := loop.let_go():
            for _ in range(STOPS_SENT - 1):
                time.sleep(_POLL_S)
                loop.send(last)


@contextmanager
def _watching(watchdog: Watchdog, note: Callable[[str], None]) -> Iterator[None]:
    def watch() -> None:
        while not closing.wait(_WATCH_EVERY_S):
            if watchdog.check(time.monotonic()):
                note("the loop has hung, and the vehicle was told to stop")

    closing, thread = Event(), Thread(target=watch, name="skytrail-watchdog")
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
