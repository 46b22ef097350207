"""Growing a rig from one view: each further one is matched to what those before it saw."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail_calibration.rig import sweep
from skytrail_calibration.rig.adjust import Fit, adjust, with_uneven_clock
from skytrail_calibration.rig.choose import SURE_S, Doubt, Hints, choose
from skytrail_calibration.rig.frame import UP, Reference, framed
from skytrail_calibration.rig.marks import Marked, marked_pose
from skytrail_calibration.rig.meet import Beams, cast, in_stretches, joined, meet
from skytrail_calibration.rig.model import Clock, Mounting, RigCamera
from skytrail_calibration.rig.search import Match, Prior, Window, search
from skytrail_calibration.rig.tracks import TICK_S, Track
from skytrail_calibration.rig.unknowns import lens_sigmas, stepped_lens
from skytrail_calibration.shoot import Shoot

_TIGHT_S = 1.0
"""A hint with no more reach than this puts a flight on the rig's clock by itself."""
_PAUSE_S = 60.0
"""Between recordings that nothing places in time."""
_RANGE_ERROR_M = 0.5
_NEAR_TICKS = 20
_ROLL_BESIDE_RAD = math.radians(60)
"""Seen from another camera, which may itself be tilted."""
_GUESSED_LENS_SLACK = 2.5


class _Found(NamedTuple):
    camera: RigCamera
    stand: str
    support_s: float


class Growth:
    def __init__(self, shoot: Shoot, tracks: Mapping[str, Track], reference: Reference, first: str) -> None:
        self.cameras: dict[str, RigCamera] = {}
        self.stands: dict[str, str] = {}
        self.doubts: dict[str, Doubt] = {}
        self.fit: Fit | None = None
        self.tracks, self._shoot, self._reference = tracks, shoot, reference
        self._sought = tracks
        self._views = {name: track.view for name, track in tracks.items()}
        self._lay(first)
        marked = reference.marked.get(first)
        if marked and not tracks[first].view.flight and (pose := marked_pose(marked, tracks[first].lens)):
            self.cameras[first] = replace(self.cameras[first], position_m=pose[0], enu_from_camera=pose[1])
        self.cameras, self.frame = framed(self.cameras, self._views, reference, 1.0)
        self.met = meet(self.cameras, tracks)

    def grow(self) -> Iterator[list[str]]:
        """It yields the views of each round."""
        while self._unplaced():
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
        elif len(path := in_stretches(self.ranged())):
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
        met = meet(self.cameras, self.tracks)
        self.cameras, self.frame = framed(self.cameras, self._views, self._reference, _usual_range_m(met))
        self.met = meet(self.cameras, self.tracks)

    def _with_noise(self, camera: RigCamera, fit: Fit) -> RigCamera:
        if not len(seen := fit.sightings[camera.name].seen):
            return camera
        noise_px = fit.noise[camera.name].scale * float(np.median(seen.sigma_px))
        return replace(camera, quality=camera.quality._replace(residual_px=noise_px))

    def _unplaced(self) -> list[str]:
        return [name for name in self.tracks if name not in self.cameras]

    def _next(self) -> list[_Found]:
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
        for index, (self._sought, by_bare_rays) in enumerate(attempts):
            if attempts.index(attempts[index]) == index and (
                found := self._surest(by_bare_rays=by_bare_rays)
            ):
                flights = {name: track for name, track in self._sought.items() if track.view.flight}
                self.tracks = {**self.tracks, **flights}
                return found
        self._sought = self.tracks
        return []

    def _surest(self, *, by_bare_rays: bool) -> list[_Found]:
        """Doubtful views wait for the next round, when more is known."""
        ranged, found = self.ranged(), list[_Found]()
        for name in self._unplaced():
            folder = self._views[name].camera
            if any(one.stand == one.camera.name and self._views[one.stand].camera == folder for one in found):
                continue
            if by_bare_rays:
                options = list(self._beside_others(name, ranged))
            elif self._views[name].flight:
                options = list(self._flight_clocks(name))
            else:
                options = list(self._at_known_poses(name, ranged)) or list(self._resected(name, ranged))
            found += sorted(options, key=lambda one: one.support_s)[-1:]
            if by_bare_rays and found and found[-1].support_s >= SURE_S:
                break
        found.sort(key=lambda one: -one.support_s)
        sure = [one for one in found if one.support_s >= min(SURE_S, found[0].support_s / 2)]
        return sure[:1] if by_bare_rays else sure

    def _chosen(self, name: str, matches: list[Match], hints: Hints, *others: str) -> Match | None:
        is_guess = any(self._views[one].lens is None for one in (name, *others))
        outcome = choose(matches, hints, slack=_GUESSED_LENS_SLACK if is_guess else 1.0)
        if isinstance(outcome, Match):
            return outcome
        if self.doubts.get(name, Doubt("no-overlap")).problem == "no-overlap":
            self.doubts[name] = outcome
        return None

    def ranged(self) -> Beams:
        """Where the athlete was: by two views, or else by a drone's own reckoning."""
        flights = [
            cast(camera, self._sought[name]) for name, camera in self.cameras.items() if camera.mounting
        ]
        return joined([self.met, *(beams[~np.isin(beams.tick, self.met.tick)] for beams in flights)])[0]

    def _window(self, name: str) -> Window | None:
        view, windows = self._views[name], []
        own_s = self.tracks[name].seen.time_s
        for other, camera in self.cameras.items():
            if hint := self._shoot.first_offset(self._views[other], view):
                middle_s = own_s.mean() if len(own_s) else 0.0
                offset_s = camera.clock.offset_s + camera.clock.rate * (hint.offset_s + middle_s) - middle_s
                windows.append(Window(float(offset_s), 3 * hint.sigma_s + TICK_S))
        return min(windows, key=lambda window: window.reach_s, default=None)

    def _fresh(self, name: str) -> RigCamera:
        """With what it shares with the camera's other recordings, if there are any."""
        track = self.tracks[name]
        camera = RigCamera(name, track.lens, mounting=Mounting() if track.view.flight else None)
        for other in self.cameras.values():
            if self._views[other.name].camera != track.view.camera:
                continue
            if self.tracks[other.name].lens == track.lens:
                camera = replace(camera, lens=other.lens, readout_s=other.readout_s)
            if camera.mounting and other.mounting:
                mounting = Mounting(
                    latency_s=other.mounting.latency_s, range_scale=other.mounting.range_scale
                )
                camera = replace(camera, enu_from_camera=other.enu_from_camera, mounting=mounting)
        return camera

    def _prior(self, name: str, known: int) -> Prior:
        is_settled = self._fresh(name).lens != self.tracks[name].lens
        return Prior(
            known,
            is_metric=self.frame.scale_known,
            zoom_sigma=1e-4 if is_settled else float(lens_sigmas(self.tracks[name])[0]),
        )

    def _found(self, name: str, match: Match) -> _Found:
        camera = self._fresh(name)
        noise_px = match.misfit * float(np.median(self.tracks[name].sigma_px))
        camera = replace(
            camera,
            lens=stepped_lens(camera.lens, math.log(match.zoom) * np.eye(9)[0]),
            position_m=match.position_m,
            enu_from_camera=match.enu_from_camera,
            clock=match.clock,
            quality=camera.quality._replace(residual_px=noise_px),
        )
        return _Found(camera, name, match.support_s)

    def _siblings(self, name: str) -> list[str]:
        """The stands of the same camera's placed recordings."""
        folder = self._views[name].camera
        return [one for one in self._fixed() if self._views[one].camera == folder and self.stands[one] == one]

    def _fixed(self) -> list[str]:
        return [name for name, camera in self.cameras.items() if not camera.mounting]

    def _at_known_poses(self, name: str, ranged: Beams) -> Iterator[_Found]:
        """Only the clock is sought: the camera stands as in another recording, or as its marks say."""
        track, lens, window = self._sought[name], self._fresh(name).lens, self._window(name)
        poses = {
            stand: (self.cameras[stand].position_m, self.cameras[stand].enu_from_camera)
            for stand in self._siblings(name)
        }
        marked = self.frame.ties.marked.get(name)
        if marked and not poses and (pose := marked_pose(marked, lens)):
            poses[name] = pose
        for stand, pose in poses.items():
            range_m = (
                _usual_range_m(self.met)
                if marked is None
                else math.dist(pose[0], marked.place_m.mean(axis=0))
            )
            bare = [
                cast(self.cameras[one], self._sought[one])
                for one in self._fixed()
                if self._views[one].camera != track.view.camera
            ]
            anchors = joined([ranged, *(beams[~np.isin(beams.tick, ranged.tick)] for beams in bare)])[0]
            angle_rad = 0.01 if stand == name else 0.002
            place_sigma_m = angle_rad * range_m + self._flown_sigma_m()
            prior = Prior(sweep.KNOWN_POSE, *pose, place_sigma_m, angle_rad, range_m=range_m)
            if match := self._chosen(name, search(anchors, track, lens, prior, window), Hints(window)):
                if stand != name:
                    match = replace(match, position_m=pose[0], enu_from_camera=pose[1], zoom=1.0)
                yield self._found(name, match)._replace(stand=stand)

    def _flown_sigma_m(self, *names: str) -> float:
        """How far out a drone alone may put the athlete."""
        flights = [flight for name in names or self.cameras if (flight := self._views[name].flight)]
        return max(
            (_RANGE_ERROR_M + float(np.median(one.path.position_sigma_m)) for one in flights), default=0.0
        )

    def _resected(self, name: str, ranged: Beams) -> Iterator[_Found]:
        track, lens, window = self._sought[name], self._fresh(name).lens, self._window(name)
        prior, hints = self._prior(name, sweep.NOTHING), Hints(window, up=UP if self.frame.up_known else None)
        matches = search(ranged, track, lens, prior, window)
        if (
            self.frame.from_reference is not None
            and (place_m := self.frame.ties.places_m.get(name)) is not None
        ):
            sigma_m = self.frame.ties.sigma_m + max(self._flown_sigma_m(), 0.01 * _usual_range_m(self.met))
            prior = replace(prior, known=sweep.KNOWN_PLACE, position_m=place_m, position_sigma_m=sigma_m)
            matches += search(ranged, track, lens, prior, window)
            hints = hints._replace(place_m=place_m, place_sigma_m=sigma_m)
        if match := self._chosen(name, matches, hints):
            yield self._found(name, match)

    def _flight_clocks(self, name: str) -> Iterator[_Found]:
        """A flight's poses are known, so each placed camera's clock is sought on the flight's instead."""
        camera, window = self._fresh(name), self._window(name)
        anchors = cast(camera, self._sought[name])
        for other in self._fixed():
            fixed, sigma_m = self.cameras[other], self._flown_sigma_m(name)
            prior = Prior(sweep.KNOWN_POSE, fixed.position_m, fixed.enu_from_camera, sigma_m, 0.003)
            slip_s = abs(fixed.clock.rate - 1) * abs(self._sought[other].seen.time_s).max()
            back = window and Window(fixed.clock.offset_s - window.offset_s, window.reach_s + slip_s)
            if match := self._chosen(
                name, search(anchors, self._sought[other], fixed.lens, prior, back), Hints(back)
            ):
                own_s = match.own_s.mean(keepdims=True)
                clock = Clock(float((fixed.clock.rig_s(own_s) - match.clock.rig_s(own_s))[0]))
                yield _Found(replace(camera, clock=clock), name, match.support_s)

    def _beside_others(self, name: str, ranged: Beams) -> Iterator[_Found]:
        """From one fixed camera's bare rays, in whose axes the search runs."""
        track, window = self._sought[name], self._window(name)
        for other in [] if track.view.flight else self._fixed():
            if self._views[other].camera == track.view.camera:
                continue
            fixed = self.cameras[other]
            anchors = cast(
                replace(fixed, position_m=np.zeros(3), enu_from_camera=np.eye(3)), self._sought[other]
            )
            matches = search(
                anchors, track, self._fresh(name).lens, self._prior(name, sweep.NO_RANGE), window
            )
            if match := self._chosen(name, matches, Hints(window, up=-UP, roll_rad=_ROLL_BESIDE_RAD), other):
                scale, turn = self._link_scale(name, fixed, match, ranged), fixed.enu_from_camera
                position_m = fixed.position_m + scale * turn @ match.position_m
                yield self._found(
                    name, replace(match, position_m=position_m, enu_from_camera=turn @ match.enu_from_camera)
                )

    def _link_scale(self, name: str, fixed: RigCamera, match: Match, ranged: Beams) -> float:
        """Two views say nothing of their distance. A survey may; else the athlete keeps range or speed."""
        places_m = self.frame.ties.places_m
        if self.frame.scale_known and name in places_m and fixed.name in places_m:
            return math.dist(places_m[name], places_m[fixed.name]) / float(np.linalg.norm(match.position_m))
        if len(ranged) < 2:
            return 1.0
        tick, rows = np.unique(np.round(match.clock.rig_s(match.own_s) / TICK_S), return_index=True)
        nearest = np.searchsorted(ranged.tick, tick).clip(0, len(ranged) - 1)
        nearest -= (nearest > 0) & (tick - ranged.tick[nearest - 1] < ranged.tick[nearest] - tick)
        gap = abs(ranged.tick[nearest] - tick)
        if gap.min() <= 3:
            known_m = np.linalg.norm(ranged.point_m[nearest] - fixed.position_m, axis=1)
            return float(
                np.median((known_m / np.linalg.norm(match.point_m[rows], axis=1))[gap <= gap.min() + 1])
            )
        known = ranged[abs(ranged.tick - ranged.tick[nearest[gap.argmin()]]) <= _NEAR_TICKS]
        is_near = gap <= gap.min() + _NEAR_TICKS
        speeds = (
            _speed(known.tick.astype(float), known.point_m),
            _speed(tick[is_near], match.point_m[rows][is_near]),
        )
        return speeds[0] / speeds[1] if min(speeds) > 0 else 1.0

    def _lay_timed_flights(self) -> None:
        for name in self._unplaced():
            if self._views[name].flight and (window := self._window(name)) and window.reach_s <= _TIGHT_S:
                self._lay(name)

    def _lay_another(self) -> bool:
        """A flight needs no match, nor does a recording from a known stand, and others may then match it."""
        for name in self._unplaced():
            is_unmatched = self.doubts.get(name, Doubt("no-overlap")).problem == "no-overlap"
            if self._views[name].flight or (self.fit and is_unmatched and self._siblings(name)):
                self._lay(name)
                return True
        return False

    def _lay(self, name: str) -> None:
        """Where a hint puts it, unless that is rough and it would clash with another camera; else last."""
        camera, window, (start_s, end_s) = self._fresh(name), self._window(name), self._span_s(name)
        spans_s = {other: placed.clock.rig_s(self._span_s(other)) for other, placed in self.cameras.items()}
        rivals_s = [
            span_s
            for other, span_s in spans_s.items()
            if self._views[other].camera != self._views[name].camera
        ]
        offset_s = max((span_s[1] + _PAUSE_S - start_s for span_s in spans_s.values()), default=0.0)
        if window:
            clashes = any(a < end_s + window.offset_s and start_s + window.offset_s < b for a, b in rivals_s)
            offset_s = (
                offset_s
                if clashes and not (camera.mounting and window.reach_s <= _TIGHT_S)
                else window.offset_s
            )
        stand = (self._siblings(name) or [name])[-1]
        stood = self.cameras.get(stand, camera)
        self.cameras[name] = replace(
            camera,
            position_m=stood.position_m,
            enu_from_camera=stood.enu_from_camera,
            clock=Clock(float(offset_s)),
        )
        self.stands[name] = stand

    def _span_s(self, name: str) -> Floats:
        view = self._views[name]
        return np.asarray((view.flight.path if view.flight else view.observations).time_s[[0, -1]])


def _usual_range_m(met: Beams) -> float:
    return float(np.median(met.range_m)) if len(met) else 30.0


def _speed(tick: Floats, point_m: Floats) -> float:
    steps = np.diff(tick)
    speeds = np.linalg.norm(np.diff(point_m, axis=0), axis=1)[steps > 0] / steps[steps > 0]
    return float(np.median(speeds)) if len(speeds) else 0.0
