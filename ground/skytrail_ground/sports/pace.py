"""How fast someone really moves, from places that are noisy, have gaps, and sometimes are another's.

Summing raw steps has a standing player run kilometres. Nothing here depends on the unit of length.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter, minimum_filter1d, uniform_filter1d

from skytrail.arrays import Floats, Indices
from skytrail_ground.sports.signals import interpolated, lengths

_STEP_S = 0.1
_TRUSTED_GAP_S, _BRIDGED_GAP_S, _APART_S = 0.4, 2.0, 8.0
_JUMP_WINDOW_S, _JUMP_SIGMAS = 1.1, 4.0
_NOISE_WINDOW_S = 10.0
_BLURS_S = 0.15, 0.3, 0.6, 1.2, 2.4
"""What lies between the first two is taken for noise: nobody changes course so quickly."""
_NOISE_SHARES = 0.7, 0.15, 0.035, 0.015
"""Of that noise's power, in each later band and in what is left. They suit errors that last about 0.3 s."""
_SIGMAS_PER_MEDIAN = 1.48


@dataclass(frozen=True, eq=False)
class Pace:
    """A row for each step of time in which the athlete was followed."""

    step_s: float
    time_s: Floats
    speed: Floats
    is_sure: NDArray[np.bool_]
    """Seen all round this moment, with no jump."""
    place: Floats
    """(n, 2), NaN at a jump and in a bridged gap."""


def pace_of(time_s: Floats, travel: Floats, place: Floats) -> Pace:
    """From at least two rising times. Speeds are those of `travel`, and `place` is only resampled."""
    usual_s = float(np.median(np.diff(time_s)))
    step_s = min(usual_s * math.ceil(0.999 * _STEP_S / usual_s), _BRIDGED_GAP_S)
    grid_s, rows, gap_s = _resampled(time_s, np.hstack([travel, place]), step_s, usual_s)
    is_seen = gap_s <= max(_TRUSTED_GAP_S, 1.5 * step_s)
    velocity = np.diff(rows[:, :2], axis=0) / step_s
    is_jump = _jumps(velocity, is_seen, step_s)
    is_good = is_seen & ~is_jump
    speed = lengths(_denoised(velocity, is_good, step_s))
    is_sure = minimum_filter1d(is_good, _odd(0.5 / step_s), mode="constant")
    place = np.where(is_good[:, None], (rows[1:, 2:] + rows[:-1, 2:]) / 2, np.nan)
    kept = gap_s <= _BRIDGED_GAP_S
    return Pace(step_s, grid_s[:-1][kept] + step_s / 2, speed[kept], is_sure[kept], place[kept])


def _resampled(time_s: Floats, rows: Floats, step_s: float, usual_s: float) -> tuple[Floats, Floats, Floats]:
    """Even times with long absences cut short, the means there, and the gap that each step lies in."""
    bins, which, counts = np.unique(
        ((time_s - time_s[0] + min(usual_s, step_s) / 2) // step_s).astype(np.int64), False, True, True
    )
    means = np.column_stack([np.bincount(which, column) / counts for column in (time_s, *rows.T)])
    spans: Indices = np.diff(bins)
    kept = np.minimum(spans, math.ceil(_APART_S / step_s))
    starts = np.r_[0, kept.cumsum()]
    grid = np.arange(starts[-1] + 1) + (bins - starts).repeat(np.r_[kept, 1])
    grid_s = time_s[0] + grid * step_s + max(step_s - usual_s, 0) / 2
    # Beside a gap, the nearest sighting stands: the line across the gap may lead to someone else.
    gap_s = (spans * step_s).repeat(kept)
    known_s = np.where(np.r_[True, spans > 1] | np.r_[spans > 1, True], grid_s[starts], means[:, 0])
    return grid_s, interpolated(grid_s, known_s, means[:, 1:]), gap_s


def _jumps(velocity: Floats, is_seen: NDArray[np.bool_], step_s: float) -> NDArray[np.bool_]:
    """Steps far from those round them, by more than noise or a swerve explains."""
    is_jump, seen = np.zeros(len(velocity), bool), velocity[is_seen]
    if len(seen):
        usual = running_median(seen, max(_JUMP_WINDOW_S / step_s, 5))
        swerve = 0.5 * np.maximum(np.percentile(lengths(usual), 95), lengths(usual)[:, None])
        limit = np.hypot(_JUMP_SIGMAS * _spread(seen - usual, step_s), swerve)
        is_jump[is_seen] = (np.abs(seen - usual) > limit).any(axis=1)
    return is_jump


def _denoised(velocity: Floats, is_good: NDArray[np.bool_], step_s: float) -> Floats:
    """Split into bands from quick to slow, each of which is kept where it stands above the noise."""
    if not is_good.any():
        return np.zeros_like(velocity)
    # The errors of neighbouring steps cancel, but only if their weights change gradually.
    weight = is_good * uniform_filter1d(is_good.astype(float), _odd(0.7 / step_s), mode="constant") ** 3

    def blur(values: Floats, sigma_s: float) -> Floats:
        return np.asarray(gaussian_filter1d(values, sigma_s / step_s, axis=0, mode="constant", truncate=3))

    covers = [blur(weight[:, None], sigma_s) + 1e-9 for sigma_s in _BLURS_S]
    blurs = [blur(velocity * weight[:, None], s) / cover for s, cover in zip(_BLURS_S, covers, strict=True)]
    noise = np.zeros_like(velocity)
    noise[is_good] = _spread((blurs[0] - blurs[1])[is_good], step_s) ** 2
    total = np.zeros_like(velocity)
    for index, share in enumerate(_NOISE_SHARES, 1):
        is_last = index == len(_NOISE_SHARES)
        band = blurs[index] - (0 if is_last else blurs[index + 1])
        power = blur(band**2 * weight[:, None], 2 * _BLURS_S[index]) + 1e-18
        gain = 1 - (share * blur(noise * weight[:, None], 2 * _BLURS_S[index]) / power) ** 3
        total += band * gain.clip(0) * (1 if is_last else np.minimum(2 * covers[index], 1))
    return total


def _spread(errors: Floats, step_s: float) -> Floats:
    """Their standard deviation round each moment: a far athlete is noisier than a near one."""
    stride = max(min(round(_NOISE_WINDOW_S / step_s), len(errors)) // 30, 1)
    medians = running_median(np.abs(errors[::stride]), 31)
    return np.asarray(_SIGMAS_PER_MEDIAN * medians.repeat(stride, axis=0)[: len(errors)])


def running_median(rows: Floats, count: float) -> Floats:
    size = _odd(min(count, len(rows)))
    return np.column_stack([median_filter(column, size, mode="mirror") for column in rows.T])


def _odd(count: float) -> int:
    return 2 * int(count / 2) + 1
