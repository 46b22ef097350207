"""Noisy true boxes in place of the renderer, the detector and the tracker.

It drops out as they do, but it never takes the wrong person, so it says nothing about wrong locks.
"""

import math
from random import Random

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.camera.frame import Frame
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box, Point
from skytrail.track.target import State, Target
from skytrail.track.tracker import LONGEST_COAST_S
from skytrail_hil.aircraft.noise import Drift
from skytrail_hil.run.view import View
from skytrail_hil.stage import Stage
from skytrail_hil.world import TrueBox

_CARVING_RAD = math.radians(35)
_UPRIGHT, _CARVING, _FALLEN = (0.1, 0.07), (0.6, 0.1), (3.5, 1.0)
"""Bursts without a detection: how many begin in a second, and their mean length in seconds."""
_LEAST_SHARE, _LEAST_PX = 0.5, 12.0
_CENTRE_ERROR, _SIZE_ERROR = 0.03, 0.06
_WINDOW_HEIGHTS = 1.5
"""The tracker sees neighbours only this near the athlete."""


class BoxErrors:
    """A detector's errors on one person, as shares of their height."""

    def __init__(self, random: Random, centre: float = _CENTRE_ERROR, size: float = _SIZE_ERROR) -> None:
        self._errors = [Drift(random, sigma, 0.15) for sigma in (centre, centre, size, size)]

    def spoil(self, box: Box, time_s: float) -> Box:
        (x, y), (_, _, w, h) = box.centre, box
        dx, dy, dw, dh = (error.at(time_s) for error in self._errors)
        return Box.around(x + dx * h, y + dy * h, w * math.exp(dw), h * math.exp(dh))


class StandIn:
    """Both the camera and the tracker. Its pictures are stripes that move on with each frame."""

    def __init__(self, stage: Stage) -> None:
        self._world, self._shape = stage.world, (stage.lens.height, stage.lens.width, 3)
        self._random = Random(f"stand-in {stage.seed}")
        self._errors = BoxErrors(self._random)
        self._views: dict[int, View] = {}
        self._blind_until_s = self._looked_s = 0.0
        self._sighting: tuple[Box | None, tuple[Box, ...]] = (None, ())
        self.release()

    def picture(self, view: View) -> Image:
        self._views[view.number] = view
        # Level stripes, which a pan would not change, so that they do not pass for a frozen scene.
        stripes = (np.arange(self._shape[0]) + view.number).astype(np.uint8)
        return np.broadcast_to(stripes[:, None, None], self._shape)

    def choose(self, pick: Box | Point | None) -> None:
        self.release()
        self._is_choosing = True

    def release(self) -> None:
        self._is_choosing = False
        self._box: Box | None = None
        self._seen_s = -math.inf

    def disown(self) -> None:
        """It never holds anyone else, so it finds the athlete, who has stopped, again at once."""
        self._seen_s = -math.inf

    def step(self, frame: Frame, camera_motion: Floats | None = None) -> Target:
        self._views = {number: view for number, view in self._views.items() if number >= frame.number}
        # A frozen picture has no view of its own, and shows what the last one did.
        if view := self._views.get(frame.number):
            self._sighting = self._look(view)
        box, neighbours = self._sighting
        if self._is_choosing:
            self._is_choosing, self._box = False, box
            if box is None:
                raise SkytrailError("there is nobody there")
        if self._box and box:
            self._box, self._seen_s = box, frame.time_s
            return Target(frame.number, frame.time_s, State.TRACKING, box, 0.9, neighbours, camera_motion)
        if frame.time_s - self._seen_s < LONGEST_COAST_S:
            return Target(
                frame.number, frame.time_s, State.COASTING, self._box, 0.4, neighbours, camera_motion
            )
        return Target(frame.number, frame.time_s, State.LOST, camera_motion=camera_motion)

    def _look(self, view: View) -> tuple[Box | None, tuple[Box, ...]]:
        self._start_bursts(view)
        if (athlete := view.athlete) is None:
            return None, ()
        reach_px = _WINDOW_HEIGHTS * max(athlete.box.w, athlete.box.h)
        neighbours = tuple(
            other.box
            for other in view.boxes
            if other.person and is_plain(other) and math.dist(other.box.centre, athlete.box.centre) < reach_px
        )
        if view.time_s < self._blind_until_s or not is_plain(athlete):
            return None, neighbours
        return self._errors.spoil(athlete.box, view.time_s), neighbours

    def _start_bursts(self, view: View) -> None:
        athlete = self._world.athlete(view.world_s)
        per_s, mean_s = (
            _FALLEN
            if athlete.fallen > 0.3
            else _CARVING
            if abs(athlete.lean_rad) > _CARVING_RAD
            else _UPRIGHT
        )
        dt_s, self._looked_s = view.time_s - self._looked_s, view.time_s
        if view.time_s >= self._blind_until_s and self._random.random() < per_s * dt_s:
            self._blind_until_s = view.time_s + self._random.expovariate(1 / mean_s)


def is_plain(seen: TrueBox) -> bool:
    return seen.visible * seen.in_frame >= _LEAST_SHARE and max(seen.box.w, seen.box.h) >= _LEAST_PX
