"""The operator's picks and stops, and the RC switch that gives them."""

import math

from skytrail.flight.telemetry import Order
from skytrail.geometry.box import Box, Point
from skytrail.mavlink.packets import Message, mav

_PICK_LASTS_S = 1.0
_VALID_US, _OFF_BELOW_US, _ON_ABOVE_US = range(800, 2201), 1300, 1700
_ON_FOR_S = 0.4
"""A receiver that loses its transmitter may move the channel before the autopilot reports the loss."""
_MAX_RC_GAP_S = 1.0


class Orders:
    def __init__(self) -> None:
        self.last: Order | None = None
        self.taken_up = 0
        """The number of the last order that the flight loop has acted on."""

    def give(
        self, now_s: float, *, follow: bool, where: Box | Point | None = None, picture_s: float | None = None
    ) -> Order:
        self.last = Order(self.last.number + 1 if self.last else 1, now_s, follow, where, picture_s)
        return self.last

    def expire(self, now_s: float) -> None:
        """Carried out on a much later picture, a pick would fall on whoever stood there by then."""
        if self.last and now_s - self.last.time_s > _PICK_LASTS_S:
            self.withdraw(now_s)

    def withdraw(self, now_s: float) -> None:
        """Replace a pick that has not been acted on with a stop."""
        if self.last and self.last.follow and self.last.number > self.taken_up:
            self.give(now_s, follow=False)


class Switch:
    """Picks only when it is seen to go from off to on, with the transmitter heard throughout."""

    def __init__(self, channel: int | None, orders: Orders) -> None:
        self.heard_s = -math.inf
        self._channel, self._orders = channel, orders
        self._lost = self._ready = self._on = False
        self._on_since_s = math.inf

    def hear_status(self, status: Message) -> None:
        """In failsafe, ArduPilot goes on reporting the channels."""
        unhealthy = status.onboard_control_sensors_present & ~status.onboard_control_sensors_health
        self._lost = bool(unhealthy & mav.MAV_SYS_STATUS_SENSOR_RC_RECEIVER)
        self._ready &= not self._lost

    def hear_channels(self, channels: Message, time_s: float, now_s: float) -> None:
        if self._lost or not channels.chancount or now_s - time_s > _MAX_RC_GAP_S:
            self._ready = False
            return
        self._ready &= time_s - self.heard_s <= _MAX_RC_GAP_S
        self.heard_s = time_s
        if self._channel:
            self._move(getattr(channels, f"chan{self._channel}_raw"), time_s, now_s)

    def _move(self, pulse_us: int, time_s: float, now_s: float) -> None:
        self._on_since_s = min(self._on_since_s, time_s) if pulse_us > _ON_ABOVE_US else math.inf
        if pulse_us not in _VALID_US:
            self._ready = False
        elif pulse_us < _OFF_BELOW_US:
            if self._on:
                self._orders.give(now_s, follow=False)
            self._ready, self._on = True, False
        elif pulse_us > _ON_ABOVE_US:
            self._on = True
            if self._ready and time_s - self._on_since_s >= _ON_FOR_S:
                self._ready = False
                self._orders.give(now_s, follow=True)
