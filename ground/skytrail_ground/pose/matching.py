"""Whose each of a view's poses is. Only geometry counts, so a camera's tracker may confuse its ids."""

from collections.abc import Mapping, Sequence

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail_calibration.rig.model import between
from skytrail_ground.fusion.trajectory import Run
from skytrail_ground.pose.joints import Joints
from skytrail_ground.pose.rays import PoseRays
from skytrail_ground.pose.skeleton import MIRRORED, mean_of
from skytrail_ground.sports.signals import lengths, unit

NOBODY = 0

_SIZES_M = 0.5, 2.8
_FURTHEST, _JOINT_OFF = 0.45, 0.2
"""Shares of the body's size: from the pose's middle to the athlete, and from a joint to its twin in 3D."""
_FEWEST_JOINTS, _NEAR_S = 4, 0.1


def whose(rays: PoseRays, runs: Sequence[Run], bodies: Mapping[int, Joints], *, scale_known: bool) -> Indices:
    """A run's number for each pose. `bodies` from an earlier round tell apart those who stand in line."""
    rows, ids, costs = [], [], []
    for run in runs:
        span = slice(*np.searchsorted(rays.frame_s, [run.start_s - _NEAR_S, run.end_s + _NEAR_S]))
        some = rays[span]
        offset_m = run.trajectory.position_at(some.time_s) - some.origin_m
        miss = lengths(unit(offset_m) - some.middle) / some.size_rad
        size_m = some.size_rad * lengths(offset_m)
        fits = (size_m > _SIZES_M[0]) & (size_m < _SIZES_M[1]) if scale_known else True
        near = np.flatnonzero((miss < _FURTHEST) & fits)
        cost = miss[near] / _FURTHEST
        if run.id in bodies:
            unlike = _unlikeness(some[near], bodies[run.id])
            cost = np.where(np.isnan(unlike), 0.5 + cost / 2, unlike)
        rows.append(span.start + near)
        ids.append(np.full(len(near), run.id))
        costs.append(cost)
    return _best_first(rays.frame_s, *map(np.concatenate, (rows, ids, costs)))


def _unlikeness(rays: PoseRays, body: Joints) -> Floats:
    """From 0 to 1, or NaN where too few joints can be compared."""
    before, share = between(body.time_s, rays.time_s)
    nearest = before + (share > 0.5)
    expected = unit(body.position_m[nearest] - rays.origin_m[:, None])
    off = lengths(np.stack([expected, expected[:, MIRRORED]]) - rays.direction) / rays.size_rad[:, None]
    enough = np.isfinite(off[0]).sum(axis=1) >= _FEWEST_JOINTS
    enough &= np.abs(body.time_s[nearest] - rays.time_s) < _NEAR_S
    return np.where(enough, np.fmin(*mean_of(np.minimum(off / _JOINT_OFF, 1), axis=2)), np.nan)


def _best_first(frame_s: Floats, rows: Indices, ids: Indices, costs: Floats) -> Indices:
    """In each frame a pose goes to one athlete at most, and an athlete gets one pose."""
    owners, order = np.full(len(frame_s), NOBODY), np.argsort(costs, kind="stable")
    rows, ids = rows[order], ids[order]
    slots = np.searchsorted(frame_s, frame_s[rows]) * (ids.max(initial=0) + 1) + ids
    while len(rows):
        mutual = np.intersect1d(np.unique(rows, return_index=True)[1], np.unique(slots, return_index=True)[1])
        owners[rows[mutual]] = ids[mutual]
        free = (owners[rows] == NOBODY) & ~np.isin(slots, slots[mutual])
        rows, ids, slots = rows[free], ids[free], slots[free]
    return owners
