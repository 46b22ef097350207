"""Growing a rig from one view: each further one is matched to what those before it saw."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from skytrail.arrays import Floats
from skytrail_calibration.rig.adjust import Fit, adjust, with_uneven_clock
from skytrail_calibration.rig.frame import Reference, framed
from skytrail_calibration.rig.marks import Marked, marked_pose
from skytrail_calibration.rig.meet import in_stretches, meet
from skytrail_calibration.rig.model import Clock, RigCamera
from skytrail_calibration.rig.placed import Placed
from skytrail_calibration.rig.seek import Found, Seeker
from skytrail_calibration.rig.tracks import Track
from skytrail_calibration.shoot import Shoot

_TIGHT_S = 1.0
"""A hint with no more reach than this puts a flight on the rig's clock by itself."""
_PAUSE_S = 60.0
"""Between recordings that nothing places in time."""


class Growth(Placed):
    def __init__(self, shoot: Shoot, tracks: Mapping[str, Track], reference: Reference, first: str) -> None:
        super().__init__(shoot, tracks)
        self.fit: Fit | None = None
        self._reference = reference
        self._lay(first)
        marked = reference.marked.get(first)
        if marked and not tracks[first].view.flight and (pose := marked_pose(marked, tracks[first].lens)):
            self.cameras[first] = replace(self.cameras[first], position_m=pose[0], enu_from_camera=pose[1])
        self.cameras, self.frame = framed(self.cameras, self.views, reference, 1.0)
        self.met = meet(self.cameras, tracks)

    def grow(self) -> Iterator[list[str]]:
        """It yields the views of each round."""
        while self.unplaced():
            self._lay_timed_flights()
            if found := self._next():
                for camera, stand, _ in found:
                    self.cameras[camera.name], self.stands[camera.name] = camera, stand
                self.adjust(is_rough=True)
                yield [one.camera.name for one in found]
            elif not self._lay_another():
                return

    def finish(self) -> None:
        self.adjust(is_rough=True)
        while self.fit and (uneven := with_uneven_clock(self.fit)):
            self.cameras |= uneven
            self.adjust(is_rough=True)
        self.adjust(is_rough=False)
        if not (self.frame.ties.places_m or self.frame.ties.marked):
            self.reframe()
        elif not self.fit and self.frame.ties.marked:
            self.tighten({})

    def adjust(self, *, is_rough: bool) -> None:
        self.reframe()
        self._refit(is_rough=is_rough)

    def tighten(self, marked: Mapping[str, Marked]) -> None:
        """With marks that were found from the finished rig, in its frame."""
        ties = replace(self.frame.ties, marked={**marked, **self.frame.ties.marked})
        self.frame = replace(self.frame, ties=ties)
        if len(self.met):
            self._refit(is_rough=False)
        elif len(path := in_stretches(self.ranged(self.tracks))):
            # A drone alone. Its path says nothing, so there is no fit to judge, but its marks turn its mount.
            self.cameras = adjust(self.cameras, self.tracks, self.stands, path, ties, is_rough=True).cameras

    def _refit(self, *, is_rough: bool) -> None:
        if len(self.met):
            self.fit = adjust(
                self.cameras, self.tracks, self.stands, self.met, self.frame.ties, is_rough=is_rough
            )
            self.cameras = {
                name: self._with_noise(camera, self.fit) for name, camera in self.fit.cameras.items()
            }
            self.met = meet(self.cameras, self.tracks)

    def reframe(self) -> None:
        self.met = meet(self.cameras, self.tracks)
        self.cameras, self.frame = framed(self.cameras, self.views, self._reference, self.usual_range_m)
        self.met = meet(self.cameras, self.tracks)

    def _with_noise(self, camera: RigCamera, fit: Fit) -> RigCamera:
        if not len(seen := fit.sightings[camera.name].seen):
            return camera
        noise_px = fit.noise[camera.name].scale * float(np.median(seen.sigma_px))
        return replace(camera, quality=camera.quality._replace(residual_px=noise_px))

    def _next(self) -> list[Found]:
        """Loose ranges and bystanders invite chance matches, so they come in only if nothing else serves."""
        brisk = {name: track.brisk for name, track in self.tracks.items()}
        airborne = {name: track.airborne for name, track in brisk.items()}
        attempts = [
            (brisk, False),
            (airborne, False),
            (brisk, True),
            (self.tracks, False),
            (self.tracks, True),
        ]
        for index, (sought, by_bare_rays) in enumerate(attempts):
            if attempts.index(attempts[index]) == index and (
                found := Seeker(self, sought).surest(by_bare_rays=by_bare_rays)
            ):
                flights = {name: track for name, track in sought.items() if track.view.flight}
                self.tracks = {**self.tracks, **flights}
                return found
        return []

    def _lay_timed_flights(self) -> None:
        for name in self.unplaced():
            if self.views[name].flight and (window := self.window(name)) and window.reach_s <= _TIGHT_S:
                self._lay(name)

    def _lay_another(self) -> bool:
        """A flight needs no match, nor does a recording from a known stand, and others may then match it."""
        for name in self.unplaced():
            if self.views[name].flight or (self.fit and self.is_unmatched(name) and self.siblings(name)):
                self._lay(name)
                return True
        return False

    def _lay(self, name: str) -> None:
        """Where a hint puts it, unless that is rough and it would clash with another camera; else last."""
        camera, window, (start_s, end_s) = self.fresh(name), self.window(name), self._span_s(name)
        spans_s = {other: placed.clock.rig_s(self._span_s(other)) for other, placed in self.cameras.items()}
        rivals_s = [
            span_s for other, span_s in spans_s.items() if self.views[other].camera != self.views[name].camera
        ]
        offset_s = max((span_s[1] + _PAUSE_S - start_s for span_s in spans_s.values()), default=0.0)
        if window:
            clashes = any(a < end_s + window.offset_s and start_s + window.offset_s < b for a, b in rivals_s)
            offset_s = (
                offset_s
                if clashes and not (camera.mounting and window.reach_s <= _TIGHT_S)
                else window.offset_s
            )
        stand = (self.siblings(name) or [name])[-1]
        stood = self.cameras.get(stand, camera)
        self.cameras[name] = replace(
            camera,
            position_m=stood.position_m,
            enu_from_camera=stood.enu_from_camera,
            clock=Clock(float(offset_s)),
        )
        self.stands[name] = stand

    def _span_s(self, name: str) -> Floats:
        view = self.views[name]
        return np.asarray((view.flight.path if view.flight else view.observations).time_s[[0, -1]])
