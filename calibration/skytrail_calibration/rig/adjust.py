"""Bundle adjustment: the cameras and the athlete's path, fitted together to every sighting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from skytrail.arrays import Floats, Indices
from skytrail_calibration.rig import unknowns
from skytrail_calibration.rig.marks import Marked
from skytrail_calibration.rig.meet import Beams
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.rig.priors import DRIFT_MEMORY_S, Term, drift_term, marks_term, robust_term
from skytrail_calibration.rig.sightings import Misses, Noise, Sightings
from skytrail_calibration.rig.spline import Reduced, Splines, reduce
from skytrail_calibration.rig.tracks import TICK_S, Track
from skytrail_calibration.rig.unknowns import LENS, OFFSET, PLACE, RATE, READOUT, TURN

_KNOT_S = 0.2
"""A cubic with knots this far apart follows a slalom turn to a few millimetres."""
_ROUGH_STEPS, _STEPS = 10, 15
_MOST_FRAMES = 40_000
"""Of each view. Beyond that, frames are skipped: their errors are shared, so they add only time."""
_SETTLED = 0.3
"""A step that gains less than this many variances has moved nothing by its own uncertainty."""
_STIFFNESS, _LEAST_STIFFNESS = 1e-2, 1e-5
_DRIFT_BETWEEN_KNOTS_M, _MOST_KNOTS = 0.15, 400
_WANDER_KNOT_S, _WANDER_SIGMA_S, _LEAST_WANDER_S = 10.0, 0.02, 0.004
_LEAST_SHARE, _LEAST_SPREAD = 0.8, 0.12
_LOOSE_RAD, _LOOSE_SHARE, _LOOSE_S = 0.2, 0.5, 2.0
"""How far a step may go where nothing holds it. They also bound the uncertainties."""
_HELD = 0
"""The number of every unknown that must not change."""


@dataclass(frozen=True, eq=False)
class Ties:
    """What holds the cameras besides the athlete, in the rig's frame and by the views' names."""

    places_m: Mapping[str, Floats] = field(default_factory=dict)
    sigma_m: float = math.inf
    marked: Mapping[str, Marked] = field(default_factory=dict)


class State(NamedTuple):
    cameras: dict[str, RigCamera]
    splines: Splines


@dataclass(frozen=True, eq=False)
class Fit:
    cameras: dict[str, RigCamera]
    splines: Splines
    sightings: dict[str, Sightings]
    misses: dict[str, Misses]
    noise: dict[str, Noise]
    covariance: Floats
    slots: dict[str, Indices]
    """Each camera's rows of the covariance."""
    reduced: Reduced


def adjust(
    cameras: Mapping[str, RigCamera],
    tracks: Mapping[str, Track],
    stands: Mapping[str, str],
    met: Beams,
    ties: Ties,
    *,
    is_rough: bool,
) -> Fit:
    """`stands` gives for each fixed view the first one that has the same pose."""
    slowest_s = float(np.median([tracks[name].frame_s for name in cameras]))
    splines = Splines.through(met, max(_KNOT_S, 3 * slowest_s) * (1.5 if is_rough else 1))
    step_s = TICK_S if is_rough else min(TICK_S, TICK_S * len(met) / _MOST_FRAMES)
    sightings = {
        name: Sightings.of(tracks[name], camera, splines, step_s) for name, camera in cameras.items()
    }
    state = State(_with_knots(cameras, sightings), splines)
    problem = _Problem(state.cameras, sightings, stands, ties, float(np.median(met.range_m)))
    misses, damping = problem.misses(state), 1e-7
    for _ in range(_ROUGH_STEPS if is_rough else _STEPS):
        noise = _noise(sightings, misses)
        cost, reduced = problem.cost(state, misses, noise), problem.reduced(state, misses, noise, _STIFFNESS)
        gain = 0.0
        for _ in range(5):
            moved = problem.stepped(state, reduced, damping)
            moved_misses = problem.misses(moved)
            if (gain := cost - problem.cost(moved, moved_misses, noise)) > 0:
                state, misses, damping = moved, moved_misses, damping / 10
                break
            damping = max(30 * damping, 1e-6)
        if gain < _SETTLED + 1e-4 * cost:
            break
    noise = _noise(sightings, misses)
    reduced = problem.reduced(state, misses, noise, _LEAST_STIFFNESS)
    covariance = _solved(reduced.normal, np.eye(len(reduced.normal)))
    covariance[_HELD] = 0
    return Fit(*state, sightings, misses, noise, covariance, problem.slots, reduced)


def _noise(sightings: Mapping[str, Sightings], misses: Mapping[str, Misses]) -> dict[str, Noise]:
    """The path hides the errors of whichever view counts most, so none may count far above the rest."""
    own = {name: seen.noise(misses[name]) for name, seen in sightings.items()}
    counts = [len(seen) * seen.step_s + 1e-9 for seen in sightings.values()]
    scale, memory_s = np.exp(np.average(np.log(list(own.values())), axis=0, weights=counts))
    memory_s = np.average([noise.memory_s for noise in own.values()], weights=counts)
    return {
        name: Noise(max(noise.scale, _LEAST_SHARE * scale), max(noise.memory_s, memory_s))
        for name, noise in own.items()
    }


def with_uneven_clock(fit: Fit) -> dict[str, RigCamera]:
    """Let the clock wander that most needs to, if any does. Phones vary their frame rate, and say nothing."""
    wander_s = {
        name: seen.wander_s(fit.cameras[name], fit.splines, _WANDER_KNOT_S)
        for name, seen in fit.sightings.items()
        if len(seen) and not len(unknowns.knots_of(fit.cameras[name]))
    }
    name = max(wander_s, key=wander_s.__getitem__, default="")
    if wander_s.get(name, 0) < _LEAST_WANDER_S:
        return {}
    knots_s = _knots_s(fit.sightings[name], _WANDER_KNOT_S)
    return {name: replace(fit.cameras[name], wander=np.column_stack([knots_s, np.zeros_like(knots_s)]))}


def _knots_s(seen: Sightings, step_s: float) -> Floats:
    before = np.unique(seen.seen.time_s // step_s)
    return np.union1d(before, before + 1) * step_s


def _solved(normal: Floats, right: Floats) -> Floats:
    """Scaled first, since the unknowns range from a clock's rate to a camera's place."""
    scale = 1 / np.sqrt(abs(normal.diagonal()))[:, None]
    return np.asarray(scale * np.linalg.solve(normal * scale * scale.T, scale * right))


def _drift_sigma_m(track: Track) -> Floats:
    assert track.view.flight
    return np.asarray(np.median(track.view.flight.drift_sigma_m(track.view.flight.path), axis=0).clip(0.01))


def _with_knots(cameras: Mapping[str, RigCamera], sightings: Mapping[str, Sightings]) -> dict[str, RigCamera]:
    """Give each moving camera's drift knots where it shares the athlete, closer for a poorer receiver."""
    shared_s = sum(
        len(sightings[name]) * sightings[name].step_s for name in cameras if cameras[name].mounting
    )
    renewed = dict(cameras)
    for name, camera in cameras.items():
        if camera.mounting and len(seen := sightings[name]):
            step_s = DRIFT_MEMORY_S / 2 * (_DRIFT_BETWEEN_KNOTS_M / _drift_sigma_m(seen.track).max()) ** 2
            step_s = max(min(max(step_s, 1.0), 15.0), shared_s / _MOST_KNOTS)
            knots_s = _knots_s(seen, step_s)
            drift = np.column_stack([knots_s, camera.mounting.drift_m(knots_s)])
            renewed[name] = replace(camera, mounting=replace(camera.mounting, drift=drift))
    return renewed


def clock_leaders(sightings: Mapping[str, Sightings]) -> dict[str, str]:
    """For each view, the first of those that the athlete ties it to. It keeps their time."""
    names = list(sightings)
    sees = np.zeros((len(names), max(seen.spline.max(initial=0) for seen in sightings.values()) + 1))
    for row, seen in enumerate(sightings.values()):
        sees[row, seen.spline] = 1
    groups = connected_components(sees @ sees.T)[1].tolist()
    return {name: names[groups.index(group)] for name, group in zip(names, groups, strict=True)}


class _Problem:
    def __init__(
        self,
        cameras: Mapping[str, RigCamera],
        sightings: dict[str, Sightings],
        stands: Mapping[str, str],
        ties: Ties,
        range_m: float,
    ) -> None:
        self._sightings, self._ties = sightings, ties
        self._numbers: dict[tuple[object, int], int] = {}
        leaders = clock_leaders(sightings)
        self.slots = {
            name: self._slots(camera, stands.get(name, name), leaders[name] == name)
            for name, camera in cameras.items()
        }
        self._knots = {name: self._knot_numbers(camera) for name, camera in cameras.items()}
        self._knot_sigmas = {
            name: _drift_sigma_m(sightings[name].track) if camera.mounting else [_WANDER_SIGMA_S]
            for name, camera in cameras.items()
        }
        self._loose = np.zeros(len(self._numbers) + 1)
        for slots in self.slots.values():
            self._loose[slots[TURN]], self._loose[slots[OFFSET]] = _LOOSE_RAD**-2, _LOOSE_S**-2
            self._loose[slots[PLACE]] = (_LOOSE_SHARE * range_m) ** -2

    def _number(self, owner: object, slot: int) -> int:
        return self._numbers.setdefault((owner, slot), len(self._numbers) + 1)

    def _slots(self, camera: RigCamera, stand: str, keeps_time: bool) -> Indices:
        """Recordings of one camera share its lens, shutter and mount, and those from one stand its pose."""
        track = self._sightings[camera.name].track
        owners: list[object] = [camera.name] * (
            unknowns.MOVING_SLOTS if camera.mounting else unknowns.FIXED_SLOTS
        )
        owners[TURN], owners[PLACE] = [stand] * 3, [None if camera.mounting else stand] * 3
        owners[READOUT : LENS.stop] = [(track.view.camera, track.lens)] * (LENS.stop - READOUT)
        if camera.mounting:
            owners[TURN], owners[unknowns.NEXT_PLACE] = [track.view.camera] * 3, [None] * 3
            owners[unknowns.LATENCY] = owners[unknowns.RANGE] = track.view.camera
            # A gimbal keeps the athlete in the middle, where a shorter lens would only shrink the noise.
            if len(track.pixel) < 2 or track.pixel.std(axis=0).max() < _LEAST_SPREAD * track.lens.width:
                owners[LENS] = [None] * (LENS.stop - LENS.start)
        else:
            owners[unknowns.WANDER] = owners[unknowns.NEXT_WANDER] = None
        if keeps_time:
            owners[OFFSET] = owners[RATE] = None
        return np.array(
            [_HELD if owner is None else self._number(owner, slot) for slot, owner in enumerate(owners)]
        )

    def _knot_numbers(self, camera: RigCamera) -> Indices:
        shape = unknowns.knots_of(camera)[:, 1:].shape
        numbers = [self._number(camera.name, -1 - k) for k in range(math.prod(shape))]
        return np.array(numbers, np.int64).reshape(shape)

    def misses(self, state: State) -> dict[str, Misses]:
        return {
            name: seen.misses(state.cameras[name], state.splines) for name, seen in self._sightings.items()
        }

    def cost(self, state: State, misses: Mapping[str, Misses], noise: Mapping[str, Noise]) -> float:
        seen = sum(seen.weighted(misses[name], noise[name])[2] for name, seen in self._sightings.items())
        return seen + sum(term.cost for term in self._terms(state.cameras))

    def reduced(
        self, state: State, misses: Mapping[str, Misses], noise: Mapping[str, Noise], stiffness: float
    ) -> Reduced:
        rows = [
            seen.rows(
                state.cameras[name],
                state.splines,
                misses[name],
                noise[name],
                self.slots[name],
                self._knots[name],
            )
            for name, seen in self._sightings.items()
            if len(seen)
        ]
        reduced = reduce(rows, state.splines, len(self._loose), stiffness)
        for term in self._terms(state.cameras):
            reduced.normal[np.ix_(term.columns, term.columns)] += term.slopes.T @ term.slopes
            reduced.gradient[term.columns] += term.slopes.T @ term.residual
        reduced.normal[np.diag_indices(len(self._loose))] += self._loose
        reduced.normal[_HELD] = reduced.normal[:, _HELD] = reduced.gradient[_HELD] = 0
        reduced.normal[_HELD, _HELD] = 1
        return reduced

    def stepped(self, state: State, reduced: Reduced, damping: float) -> State:
        step = -_solved(
            reduced.normal + np.diag(damping * reduced.normal.diagonal()), reduced.gradient[:, None]
        )[:, 0]
        cameras = {
            name: unknowns.stepped(
                camera, step[self.slots[name]], step[self._knots[name]], self._sightings[name].pivot_s
            )
            for name, camera in state.cameras.items()
        }
        return State(
            cameras, replace(state.splines, control_m=state.splines.control_m + reduced.control_step_m(step))
        )

    def _terms(self, cameras: Mapping[str, RigCamera]) -> list[Term]:
        terms, is_done = [], np.arange(len(self._loose)) == _HELD
        for name, camera in cameras.items():
            slots, track = self.slots[name], self._sightings[name].track
            strain, sigma = (part[: len(slots)] for part in unknowns.strains(camera, track))
            new = ~is_done[slots]
            terms.append(
                robust_term(slots[new], (strain / sigma)[new, None], np.diag(1 / sigma[new])[:, None])
            )
            if name in self._ties.places_m and new[PLACE.start]:
                off = (camera.position_m - self._ties.places_m[name]) / self._ties.sigma_m
                terms.append(robust_term(slots[PLACE], off[None], np.eye(3)[None] / self._ties.sigma_m))
            if name in self._ties.marked:
                terms.append(
                    marks_term(camera, track.view, self._ties.marked[name], slots, self._knots[name])
                )
            knots = unknowns.knots_of(camera)
            for k, spread in enumerate(self._knot_sigmas[name] if len(knots) else ()):
                terms.append(drift_term(knots[:, 0], knots[:, 1 + k], spread, self._knots[name][:, k]))
            is_done[slots] = True
        return terms
