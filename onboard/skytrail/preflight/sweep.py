"""Sweeping the gimbal of a disarmed vehicle, and recording it as a flight, for `calibrate gimbal`."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from skytrail.arrays import Floats
from skytrail.camera.frame import Frame
from skytrail.camera.sources import open_source
from skytrail.cli.signals import stop_requests
from skytrail.config import Config
from skytrail.errors import SkytrailError
from skytrail.flight import realtime
from skytrail.flight.commands import Aim, Commands, GimbalClaim
from skytrail.flight.log import FlightLog, numbered_folder
from skytrail.flight.loop import Log, Radio, assemble, make_setup
from skytrail.flight.rehearsal import rehearse
from skytrail.flight.step import Setup
from skytrail.flight.telemetry import GimbalOwner, Telemetry
from skytrail.geometry.box import Box, Point
from skytrail.geometry.rotation import wrap
from skytrail.mavlink.link import Link
from skytrail.preflight.gimbal import aim_of, is_disarmed
from skytrail.record.log_file import LOG_NAME
from skytrail.track.target import State, Target

SWEEP_S = 20.0
_EASE_S = 2.0
_CENTRE_PITCH_RAD = math.radians(-8)
_PITCH_RAD, _YAW_RAD = math.radians(16), math.radians(25)
_PITCH_PERIOD_S, _YAW_PERIOD_S = 3.7, 5.3
"""Unrelated, so that the axis of the turn keeps changing and no second latency fits."""
_SEND_EVERY_S = 0.02
_WAIT_FOR_GIMBAL_S = 15.0
_GIMBAL_SILENT_S = 1.0


class Sweep:
    """All that it sends is the gimbal's claim and aim, and only while the vehicle is known to be disarmed.

    The flight loop runs beside it to write the log, through a radio that cannot send.
    """

    def __init__(
        self, setup: Setup, link: Radio, log: Log, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._link, self._clock = link, clock
        self._loop = assemble(setup, tracker=_Blind(), link=_Mute(link), log=log, clock=clock, dry_run=True)
        self._began: tuple[float, Aim, float] | None = None
        self._sent_s = -math.inf

    def turn(self, frame: Frame | None) -> bool:
        """Call with each frame once the gimbal reports, and at least every 0.1 s. False when it is over."""
        vehicle, now_s = self._link.telemetry(), self._clock()
        assert vehicle
        check_free(vehicle, now_s)
        if self._began is None:
            start = aim_of(vehicle)
            nose_rad = float(vehicle.heading_rad.values[-1][0]) if vehicle.heading_rad else start.yaw_rad
            self._began = now_s, start, nose_rad
            self._link.send(Commands(gimbal_claim=GimbalClaim.TAKE), now_s)
        began_s, start, nose_rad = self._began
        if now_s - self._sent_s >= _SEND_EVERY_S:
            self._sent_s = now_s
            self._link.send(Commands(aim=_aim(now_s - began_s, start, nose_rad)), now_s)
        self._loop.turn(frame)
        return now_s - began_s < SWEEP_S

    def close(self) -> None:
        if self._began:
            self._link.send(Commands(gimbal_claim=GimbalClaim.RELEASE), self._clock())


def check_free(vehicle: Telemetry, now_s: float) -> None:
    if not is_disarmed(vehicle, now_s):
        state = "the vehicle is armed" if vehicle.armed else "the autopilot has gone silent"
        raise SkytrailError(f"{state}; the gimbal is swept only while it is known to be disarmed")
    if vehicle.gimbal_owner is GimbalOwner.SOMEONE_ELSE:
        raise SkytrailError("someone else has the gimbal; release it in the ground station")
    if vehicle.ned_from_gimbal.age_s(now_s) > _GIMBAL_SILENT_S:
        raise SkytrailError("the gimbal is not reporting its attitude; run skytrail check")


def record_sweep(config: Config, out: Path) -> Path:
    """Gives the log."""
    if config.camera.source is None or (url := config.autopilot.url) is None:
        raise SkytrailError("a sweep needs camera.source and autopilot.url, or --source and --autopilot")
    if config.mount.kind != "gimbal":
        raise SkytrailError('mount.kind is "fixed", so there is no gimbal to sweep')
    setup = make_setup(config, live=True)
    rehearse()
    with ExitStack() as stack:
        frames = stack.enter_context(
            open_source(config.camera.source.get_secret_value(), fps=config.camera.fps)
        )
        if not frames.live:
            raise SkytrailError(f"{frames.name} is a recording, and a sweep needs the gimbal's live camera")
        link = stack.enter_context(closing(Link(url, config.autopilot)))
        _wait_until_free(link, config.autopilot.wait_s)
        out.mkdir(parents=True, exist_ok=True)
        log = FlightLog(numbered_folder(out), setup, fps=frames.fps, config=config, dry_run=True, tell=None)
        with stop_requests() as signals, closing(log), closing(Sweep(setup, link, log)) as sweep:
            print(f"Sweeping for {SWEEP_S:g} s, and recording in {log.folder}", flush=True)
            while not signals and sweep.turn(frames.read(_SEND_EVERY_S)):
                pass
    if signals or not log.complete:
        raise SkytrailError(f"the sweep was {'stopped' if signals else 'not recorded; is the disk full?'}")
    return log.folder / LOG_NAME


def _wait_until_free(link: Link, wait_s: float) -> None:
    def is_settled(vehicle: Telemetry) -> bool:
        return vehicle.armed or bool(
            vehicle.ned_from_gimbal and vehicle.gimbal_owner is not GimbalOwner.UNREPORTED
        )

    vehicle = realtime.wait_for_heartbeat(link, wait_s)
    check_free(realtime.wait_until(link, _WAIT_FOR_GIMBAL_S, is_settled) or vehicle, time.monotonic())


def _aim(elapsed_s: float, start: Aim, nose_rad: float) -> Aim:
    """About the nose, which every gimbal can reach. It eases out from where it was, and back."""
    share = math.sin(math.pi / 2 * max(min(elapsed_s / _EASE_S, (SWEEP_S - elapsed_s) / _EASE_S, 1), 0)) ** 2
    pitch_rad = _CENTRE_PITCH_RAD + _PITCH_RAD * math.sin(math.tau * elapsed_s / _PITCH_PERIOD_S)
    right_rad = wrap(nose_rad - start.yaw_rad) + _YAW_RAD * math.sin(math.tau * elapsed_s / _YAW_PERIOD_S)
    return Aim(
        start.pitch_rad + share * (pitch_rad - start.pitch_rad), wrap(start.yaw_rad + share * right_rad)
    )


class _Blind:
    def step(self, frame: Frame, camera_motion: Floats | None = None) -> Target:
        return Target(frame.number, frame.time_s, State.LOST)

    def choose(self, pick: Box | Point | None) -> None:
        pass

    def release(self) -> None:
        pass

    def disown(self) -> None:
        pass


class _Mute:
    def __init__(self, link: Radio) -> None:
        self.telemetry, self.keep_alive = link.telemetry, link.keep_alive

    def send(self, commands: Commands, now_s: float) -> None:
        pass
