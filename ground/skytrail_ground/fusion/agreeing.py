"""Which of a view's sightings show the person that a chain follows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats
from skytrail_calibration.shoot import NO_TRACK
from skytrail_ground.fusion.candidates import TICK_S, Candidates
from skytrail_ground.fusion.sightings import Sightings, is_near

_GATE_SIGMAS = 5.0
_CHAIN_ERROR_M = 0.05
_PASSING_S = 4.0
_CUT_OFF = 1.2
_TURNS_S = 1.5


def agreeing(view: Sightings, chain: Candidates) -> tuple[Sightings, Floats]:
    """Of each frame, the sighting nearest to the chain if it is near at all, and how far to trust it."""
    sigmas, range_m = _misses(view, chain)
    sigmas[_only_in_passing(view, sigmas < _GATE_SIGMAS)] = np.inf
    order = np.lexsort((sigmas, view.frame_s))
    rows = order[np.unique(view.frame_s[order], return_index=True)[1]]
    rows = rows[sigmas[rows] < _GATE_SIGMAS]
    if len(rows) and not view.moving:
        # A crest that hides the legs makes the box small, and lifts its middle.
        smallness = np.nan_to_num(view.range_m[rows] / range_m[rows], nan=1.0)
        rows = rows[smallness < _CUT_OFF * np.median(smallness)]
    return _steadied(view[rows]), 1 / (1 + sigmas[rows] ** 2) ** 2


def without_passers_by(view: Sightings, chains: Sequence[Candidates]) -> Sightings:
    """A bystander whose ray crosses the athlete's for a moment draws a chain along it, and away from them."""
    is_close = np.zeros(len(view), bool)
    for chain in chains:
        rows = slice(
            *np.searchsorted(view.frame_s, chain.tick[[0, -1]] * TICK_S + np.array([-TICK_S, TICK_S]))
        )
        if rows.stop > rows.start:
            is_close[rows] |= _misses(view[rows], chain)[0] < _GATE_SIGMAS
    # With no other camera to cross, a moment near the chain is the chain.
    shared_s = np.array([tick * TICK_S for chain in chains for tick in chain.tick[chain.views > 1].tolist()])
    return view[
        ~(is_close & is_near(view.frame_s, shared_s, _PASSING_S / 8) & _only_in_passing(view, is_close))
    ]


def _misses(view: Sightings, chain: Candidates) -> tuple[Floats, Floats]:
    """In sigmas, and the ranges."""
    offset_m = chain.position_at(view.time_s) - view.origin_m
    range_m = np.linalg.norm(offset_m, axis=1)
    miss_rad = np.linalg.norm(offset_m / range_m[:, None] - view.direction, axis=1)
    return miss_rad / np.hypot(view.whole_sigma_rad(), _CHAIN_ERROR_M / range_m), range_m


def _only_in_passing(view: Sightings, is_close: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The sightings of people who are near the athlete in the picture for a moment, and mostly are not."""
    passing = np.zeros(len(view), bool)
    for track in set(view.track[is_close].tolist()) - {NO_TRACK}:
        rows = np.flatnonzero(view.track == track)
        first, end = np.searchsorted(
            view.frame_s[rows], np.add.outer([-_PASSING_S, _PASSING_S], view.frame_s[rows])
        )
        near = np.append(0, np.cumsum(is_close[rows]))
        passing[rows] = near[end] - near[first] < 0.5 * (end - first)
    return passing


def _steadied(view: Sightings) -> Sightings:
    """A box changes size with every turn. An error that did so too could pass for the turns themselves."""
    if not len(view):
        return view
    tick = ((view.frame_s - view.frame_s[0]) / TICK_S).astype(int)
    sums = np.array([np.bincount(tick, view.sigma_rad), np.bincount(tick)])
    total, count = gaussian_filter1d(sums, _TURNS_S / TICK_S)[:, tick]
    return replace(view, sigma_rad=total / count)
