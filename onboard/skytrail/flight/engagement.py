"""Whether there is an athlete to follow: from a pick until the end of their run."""

import math

from skytrail.flight.commands import Hold

_FIND_WITHIN_S = 30.0
_GIVE_UP_AFTER_S = 10.0
"""Whoever turns up later than this may well be the next racer."""
_RUN_IS_AT_LEAST_M = 30.0
_STANDING_WITHIN_M = 3.0
_STANDING_FOR_S = 3.0


class Engagement:
    def __init__(self) -> None:
        self.ended: Hold | None = Hold.NO_PICK
        """Why there is no athlete."""
        self._give_up_s = math.inf
        self._start_m: complex | None = None
        self._stood: tuple[complex, float] = (0j, 0.0)
        self._has_run = False
        self._followed_s: float | None = None

    def begin(self, now_s: float) -> None:
        self.ended = self._start_m = self._followed_s = None
        self._give_up_s, self._has_run = now_s + _FIND_WITHIN_S, False

    def see(self, place_m: complex, time_s: float) -> None:
        """A run is over when the athlete, having gone some way, stands or lies still."""
        self._give_up_s = time_s + _GIVE_UP_AFTER_S
        if self._start_m is None:
            self._start_m, self._stood = place_m, (place_m, time_s)
        self._has_run |= abs(place_m - self._start_m) > _RUN_IS_AT_LEAST_M
        if abs(place_m - self._stood[0]) > _STANDING_WITHIN_M:
            self._stood = (place_m, time_s)
        elif self._has_run and time_s - self._stood[1] > _STANDING_FOR_S:
            self.ended = Hold.RUN_OVER

    def note(self, hold: Hold | None, now_s: float, *, handed_over: bool) -> None:
        """A follow that the pilot broke off, or that stood for long, never starts again unasked."""
        if hold is None:
            self._followed_s = now_s
        elif self._followed_s is not None and (
            not handed_over or now_s - self._followed_s > _GIVE_UP_AFTER_S
        ):
            self._give_up()

    def wait(self, now_s: float, *, is_held: bool) -> None:
        """While the tracker holds them, the pick stands, even if they cannot be placed."""
        if now_s > self._give_up_s:
            self._give_up()
        if is_held:
            self._give_up_s = now_s + _GIVE_UP_AFTER_S

    def _give_up(self) -> None:
        self.ended = self.ended or (Hold.RUN_OVER if self._has_run else Hold.NO_PICK)
