"""One athlete's joints in 3D, from the rays of their poses in several views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats, compiled
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.fusion.triangulate import GATE_SIGMAS, Points, triangulate
from skytrail_ground.pose import skeleton
from skytrail_ground.pose.joints import Joints
from skytrail_ground.pose.rays import PoseRays
from skytrail_ground.pose.skeleton import LOWER_BODY, MIRRORED, UPPER_BODY, mean_of, median_of
from skytrail_ground.sports.signals import lengths, unit

_TICKS_AT_ONCE = 1500
_WIDEST, _FURTHEST, _LEAP = 0.4, 0.9, 0.15
"""Shares of the body's size: across the shoulders or hips, from the line, and from one tick to the next."""
_SWAP_COST = 0.25
"""What a swap of left and right must gain, in rays that fit."""
_STEADINESS = 6.0
"""How many ticks of the network's labels it takes to outweigh a sudden about-turn."""
_LONGEST_BONE = 1.5
_BONES = [
    (near[side], far[side])
    for near, far in (
        (skeleton.SHOULDERS, skeleton.ELBOWS),
        (skeleton.ELBOWS, skeleton.WRISTS),
        (skeleton.HIPS, skeleton.KNEES),
        (skeleton.KNEES, skeleton.ANKLES),
    )
    for side in (0, 1)
]


class _Bundle(NamedTuple):
    """Views x ticks x joints."""

    origin_m: Floats
    direction: Floats
    sigma_rad: Floats

    def met(self) -> Points:
        return triangulate(*self, robust=True)


def body_of(views: Sequence[PoseRays], line: Trajectory, rate_hz: int) -> Joints | None:
    """`views` hold only this athlete's poses. None if no two of them ever agree."""
    if len(views) < 2:
        return None
    ticks = np.arange(round(line.time_s[0] * rate_hz), round(line.time_s[-1] * rate_hz) + 1)
    time_s, sizes_m = (
        ticks / rate_hz,
        [v.size_rad * lengths(line.position_at(v.time_s) - v.origin_m) for v in views],
    )
    size_m = float(np.median(np.concatenate(sizes_m)))
    batches = np.array_split(time_s, len(time_s) // _TICKS_AT_ONCE + 1)
    position_m, sigma_m = map(
        np.concatenate, zip(*(_met(views, at_s, size_m) for at_s in batches), strict=True)
    )
    centre_m = line.position_at(time_s)[:, None]
    about_m = position_m - centre_m
    about_m[~(lengths(about_m) < _FURTHEST * size_m)] = np.nan
    _steady_sides(about_m, sigma_m)
    _drop_strays(about_m, size_m)
    about_m, sigma_m = _smoothed(about_m, sigma_m)
    known = np.isfinite(about_m + centre_m).any(axis=(1, 2))
    return Joints(time_s[known], (about_m + centre_m)[known], sigma_m[known]) if known.any() else None


def _met(views: Sequence[PoseRays], time_s: Floats, size_m: float) -> tuple[Floats, Floats]:
    seen = [view.at(time_s) for view in views]
    direction = np.array([each.direction for each in seen])
    origin_m = np.broadcast_to(np.array([each.origin_m for each in seen])[:, :, None], direction.shape)
    bundle = _Bundle(origin_m, direction, np.array([each.sigma_rad for each in seen]))
    for half in (UPPER_BODY, LOWER_BODY):
        _agree_on_sides(bundle, half, size_m)
    points = bundle.met()
    return points.position, np.sqrt(np.trace(points.covariance, axis1=-2, axis2=-1))


def _agree_on_sides(bundle: _Bundle, half: slice, size_m: float) -> None:
    """Swap left and right in the views that this brings into line with the rest. The majority names them."""
    own = _Bundle(*(part[:, :, half] for part in bundle))
    twins, across = MIRRORED[half] - half.start, 0 if half == LOWER_BODY else skeleton.SHOULDERS[0]
    cost, votes = _misfit(own, across, size_m), np.isfinite(own.direction[..., 0]).sum(axis=2)
    swapped = np.zeros(votes.shape, bool)
    for _ in range(len(votes) // 2):
        gains = np.zeros(votes.shape)
        for view in range(len(votes)):
            rows = np.flatnonzero((votes[view] > 0) & (cost > 1))
            trial = _Bundle(*(part[:, rows] for part in own))
            for part in trial[1:]:
                part[view] = part[view][:, twins]
            gains[view, rows] = cost[rows] - _misfit(trial, across, size_m)
        gain = gains.max(axis=0)
        rows = np.flatnonzero(gain > _SWAP_COST)
        chosen = gains.argmax(axis=0)[rows]
        for part in own[1:]:
            part[chosen, rows] = part[chosen, rows][:, twins]
        swapped[chosen, rows] ^= True
        # A tick that no swap helped is settled.
        cost = np.where(gain > _SWAP_COST, cost - gain, 0)
    outvoted = (votes * swapped).sum(axis=0) > (votes * ~swapped).sum(axis=0)
    for part in own[1:]:
        part[:, outvoted] = part[:, outvoted][:, :, twins]


def _misfit(bundle: _Bundle, across: int, size_m: float) -> Floats:
    """For each tick, in rays that do not fit. `across` is the left shoulder or hip."""
    position_m = bundle.met().position
    miss = lengths(unit(position_m - bundle.origin_m) - bundle.direction) / (GATE_SIGMAS * bundle.sigma_rad)
    is_seen = np.isfinite(bundle.direction[..., 0])
    cost = (np.fmin(miss, 1) ** 2 * (is_seen & (is_seen.sum(axis=0) > 1))).sum(axis=(0, 2))
    # Two level cameras' rays meet whichever side is called left, but wrongly they draw the body out in depth.
    width = lengths(position_m[:, across] - position_m[:, across + 1]) / size_m
    return np.asarray(cost + 4 * np.nan_to_num(width / _WIDEST - 1).clip(0, 1))


def _steady_sides(about_m: Floats, sigma_m: Floats) -> None:
    """The legs face the way that the trunk does, and nobody turns round between two ticks."""
    for half, pairs in ((UPPER_BODY, [skeleton.SHOULDERS]), (LOWER_BODY, [skeleton.HIPS, skeleton.KNEES])):
        left, right = np.transpose(pairs)
        axis = unit(mean_of(about_m[:, left] - about_m[:, right]))
        rows = np.flatnonzero(np.isfinite(axis[:, 0]))
        axis = axis[rows]
        alike = (axis[1:] * axis[:-1]).sum(axis=1) / np.diff(rows)
        trunk = np.nan_to_num(
            unit(about_m[rows, skeleton.SHOULDERS[0]] - about_m[rows, skeleton.SHOULDERS[1]])
        )
        trust = np.ones(len(rows)) if half == UPPER_BODY else 0.2 + (axis * trunk).sum(axis=1)
        wrong = rows[_to_swap(trust, _STEADINESS * alike)]
        for part in (about_m, sigma_m):
            part[wrong, half] = part[wrong][:, MIRRORED[half]]


@compiled
def _to_swap(trust: Floats, alike: Floats) -> NDArray[np.bool_]:
    """Viterbi's path. Swapping a tick costs its `trust`, and swapping one of two neighbours their `alike`."""
    lead = trust.copy()
    for tick in range(1, len(trust)):
        bound = abs(alike[tick - 1])
        lead[tick] += np.sign(alike[tick - 1]) * min(max(lead[tick - 1], -bound), bound)
    swap = lead < 0
    for tick in range(len(trust) - 2, -1, -1):
        swap[tick] = lead[tick] + (-alike[tick] if swap[tick + 1] else alike[tick]) < 0
    return swap


def _drop_strays(about_m: Floats, size_m: float) -> None:
    """Two wrong rays may still meet: on a limb that is far too long, or far from the moments around."""
    for near, far in _BONES:
        bone_m = lengths(about_m[:, near] - about_m[:, far])
        about_m[bone_m > _LONGEST_BONE * median_of(bone_m), far] = np.nan
    padded = np.pad(about_m, [(3, 3), (0, 0), (0, 0)], constant_values=np.nan)
    for joint in range(about_m.shape[1]):
        usual_m = median_of(sliding_window_view(padded[:, joint], 7, axis=0))
        about_m[lengths(about_m[:, joint] - usual_m) > _LEAP * size_m, joint] = np.nan


def _smoothed(about_m: Floats, sigma_m: Floats) -> tuple[Floats, Floats]:
    """Over about a tick either way, by how sure each is. A joint that is missing for one tick is filled."""
    is_known = np.isfinite(about_m[..., 0])
    weights = np.where(is_known, sigma_m**-2.0, 0)
    sums, total, share = (
        gaussian_filter1d(part, 1.0, axis=0, mode="constant", truncate=2)
        for part in (np.nan_to_num(about_m) * weights[..., None], weights, is_known.astype(float))
    )
    total = np.where(share > 0.35, total, np.nan)
    # Errors last for several frames, so the mean is no surer than its parts.
    return sums / total[..., None], np.sqrt(share / total)
