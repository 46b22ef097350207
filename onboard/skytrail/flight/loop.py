"""The edge of the flight code, where the step meets the tracker, the link and the clock.

A flight and the simulator both call `assemble`, and then `Loop.turn` with each frame.
"""

import math
import time
from collections.abc import Callable
from typing import Protocol

from skytrail.arrays import Floats
from skytrail.camera.frame import Frame
from skytrail.config import Config
from skytrail.errors import SkytrailError
from skytrail.flight.commands import STILL, Commands, Hold
from skytrail.flight.freeze import FreezeWatch
from skytrail.flight.pose import Carrier, Viewpoint
from skytrail.flight.recall import CatchUp, Recall
from skytrail.flight.rehearsal import rehearse
from skytrail.flight.safety import MAX_STEP_GAP_S
from skytrail.flight.step import Decision, Inputs, Setup, Step
from skytrail.flight.telemetry import Order, Telemetry
from skytrail.flight.watchdog import Watchdog
from skytrail.geometry.box import Box, Point
from skytrail.geometry.camera_file import load_lens
from skytrail.site.site import load_site
from skytrail.track.target import State, Target


class Follower(Protocol):
    """The tracker, or something that stands in for it."""

    def step(self, frame: Frame, camera_motion: Floats | None = None) -> Target: ...

    def choose(self, pick: Box | Point | None) -> None: ...

    def release(self) -> None: ...

    def disown(self) -> None: ...


class Radio(Protocol):
    """The link, with or without its port."""

    def telemetry(self) -> Telemetry | None: ...

    def send(self, commands: Commands, now_s: float) -> None: ...

    def keep_alive(self, now_s: float) -> None: ...


class Log(Protocol):
    def add(self, inputs: Inputs, decision: Decision, frame: Frame | None = None) -> None: ...


def make_setup(config: Config, *, live: bool) -> Setup:
    """Read the files that the settings name."""
    if config.follow.racing and not live:
        raise SkytrailError("racing needs a live camera: a recording does not show what the vehicle flies at")
    return Setup(
        config.follow,
        config.mount,
        load_lens(config.camera.lens) if config.camera.lens else None,
        math.radians(config.camera.fov_deg),
        load_site(config),
        live,
        config.camera.latency_ms / 1000 if live else 0.0,
    )


def assemble(
    setup: Setup,
    *,
    tracker: Follower,
    link: Radio,
    log: Log | None = None,
    clock: Callable[[], float] = time.monotonic,
    pick: Box | Point | None = None,
    dry_run: bool = False,
    recall: Recall | None = None,
) -> "Loop":
    """`pick` is in the first frame. Without it, a camera waits for the operator and a recording does not.

    `recall` holds the pictures that the ground station was sent.
    """
    rehearse()
    tracker.release()
    if is_picked := pick is not None or not setup.live:
        tracker.choose(pick)
    return Loop(
        setup, tracker, link, log, clock, recall or Recall(), dry_run=dry_run, has_first_pick=is_picked
    )


class Loop:
    def __init__(
        self,
        setup: Setup,
        tracker: Follower,
        link: Radio,
        log: Log | None,
        clock: Callable[[], float],
        recall: Recall,
        *,
        dry_run: bool,
        has_first_pick: bool,
    ) -> None:
        self.setup, self.watchdog = setup, Watchdog(self.send)
        self._step, self._carrier = Step(setup), Carrier(setup.mount)
        self._tracker, self._link, self._log, self._clock = tracker, link, log, clock
        self._dry_run, self._has_first_pick, self._is_picked = dry_run, has_first_pick, False
        self._obeyed: int | None = None
        self._freeze, self._recall = FreezeWatch(), recall
        self._catch_up: CatchUp | None = None
        self._tracked_from: Viewpoint | None = None
        self._vehicle: Telemetry | None = None

    def turn(self, frame: Frame | None) -> tuple[Inputs, Decision] | None:
        """Call with each frame, stamped at its arrival, and at least every 0.1 s.

        None until an autopilot has been heard.
        """
        if (vehicle := self._link.telemetry()) is None:
            self._link.keep_alive(self._clock())
            return None
        self._vehicle, viewpoint = vehicle, None
        if frame and self.setup.live:
            frame = Frame(frame.number, frame.time_s - self.setup.camera_latency_s, frame.image)
            viewpoint = self._viewpoint(vehicle, frame.time_s)
            frame = None if self._freeze.is_frozen(frame, viewpoint) else frame
        order, target, picture, refusal = self._obey(vehicle.order, frame), None, None, None
        if frame:
            picture = (frame.image.shape[1], frame.image.shape[0])
            order = self._catch_up.order if self._catch_up else order
            target, refusal = self._track(frame, self._camera_motion(picture, viewpoint), order)
        if self._catch_up:  # Until the pick is vouched for, the step knows only that nobody is in sight.
            order = None
        # The clock is read after the tracker has taken its time, so that freshness is judged truly.
        inputs = Inputs(self._clock(), vehicle, target, picture, order, refusal)
        decision = self._decide(inputs, frame)
        if self._step.tracks_a_stranger:
            self._tracker.disown()
        if self._is_picked and not (decision.commands.tracking.picked or self._catch_up):
            self._tracker.release()
            self._is_picked = False
        self._link.keep_alive(inputs.now_s)
        return inputs, decision

    def let_go(self) -> Commands | None:
        """Stop the vehicle and give the gimbal back. No turn may follow."""
        # The link may be what failed, so it is not asked again.
        if self._vehicle is None:
            return None
        return self._decide(Inputs(self._clock(), self._vehicle, exiting=True), None).commands

    def send(self, commands: Commands) -> None:
        """A dry run still tells the ground station what it sees."""
        if self._dry_run:
            commands = Commands(hold=commands.hold, tracking=commands.tracking, notice=commands.notice)
        self._link.send(commands, self._clock())

    def _decide(self, inputs: Inputs, frame: Frame | None) -> Decision:
        decision = self._step.step(inputs)
        commands = decision.commands
        if commands.velocity and not inputs.exiting and self._clock() - inputs.now_s > MAX_STEP_GAP_S:
            # The step itself hung, and what it decided is stale.
            commands = Commands(STILL, hold=Hold.LOOP_STALLED)
        self.watchdog.feed(commands, inputs.now_s)
        self.send(commands)
        if self._log:
            self._log.add(inputs, decision, frame)
        return decision

    def _viewpoint(self, vehicle: Telemetry, captured_s: float) -> Viewpoint | None:
        attitude = self._carrier.ned_from_camera(vehicle, captured_s)
        if attitude is None or not vehicle.position_ned_m:
            return None
        return Viewpoint(vehicle.position_ned_m.values[-1], attitude)

    def _obey(self, order: Order | None, frame: Frame | None) -> Order | None:
        """Pass a new order to the tracker. A pick waits for a frame to be made in, and a stop does not."""
        if frame and self._has_first_pick:
            self._has_first_pick, self._is_picked = False, True
            return Order(0, frame.time_s, follow=True)
        if order is None or order.number == self._obeyed or (order.follow and frame is None):
            return None
        if order.follow and frame:
            self._tracker.choose(order.in_pixels(frame.image.shape[1], frame.image.shape[0]))
        else:
            self._tracker.release()
        self._obeyed, self._is_picked, self._has_first_pick = order.number, order.follow, False
        latency_s = self.setup.camera_latency_s if self.setup.live else 0.0
        self._catch_up = None if order.picture_s is None else CatchUp(order, self._recall, latency_s)
        return order

    def _camera_motion(self, picture: tuple[int, int], viewpoint: Viewpoint | None) -> Floats | None:
        before, self._tracked_from = self._tracked_from, viewpoint
        if before and viewpoint:
            return self.setup.camera(*picture).motion(before.ned_from_camera, viewpoint.ned_from_camera)
        return None

    def _track(self, frame: Frame, motion: Floats | None, order: Order | None) -> tuple[Target, str | None]:
        try:
            if self._catch_up:
                return self._go_on_catching_up(self._catch_up, frame), None
            return self._tracker.step(frame, motion), None
        except SkytrailError as refusal:
            # A tap that misses must not end the flight, but a recording's first frame never comes again.
            if not self.setup.live and not (order and order.number):
                raise
            return Target(frame.number, frame.time_s, State.LOST), str(refusal)

    def _go_on_catching_up(self, catch_up: CatchUp, frame: Frame) -> Target:
        try:
            target = catch_up.advance(self._tracker.step, frame)
        except SkytrailError:
            self._tracker.release()
            self._catch_up = None
            raise
        self._catch_up = None if target else catch_up
        return target or Target(frame.number, frame.time_s, State.LOST)
