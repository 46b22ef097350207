"""How an athlete turns in a flight: spin about their own long axis, and flips of that axis."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import RATE_HZ
from skytrail_ground.pose.joints import Joints
from skytrail_ground.pose.skeleton import ANKLES, ELBOWS, HIPS, KNEES, SHOULDERS, WRISTS, mean_of, median_of
from skytrail_ground.sports.signals import interpolated, lengths, unit

_Complex = NDArray[np.complex128]

_MARGIN_S = 0.1
_LEAST_SEEN, _LONGEST_GAP_S, _END_GAP_S = 0.6, 0.25, 0.16
_AXIS_S, _HEADING_S = 0.04, 0.1
_OFF_AXIS_DEG, _FASTEST_FLIP_DEG_S = 35.0, 1000.0
_UPRIGHT_DEG, _LEANING_DEG, _INVERTED_DEG = 60.0, 70.0, 125.0
_MOST_SPIN_DEG, _SPIN_STEP_DEG, _FASTEST_SPIN_DEG_S = 2340.0, 15.0, 1400.0
_LEAST_FIT, _RIVAL_DEG, _RIVALS_MISFIT = 0.6, 150.0, 1.4
"""Any spin this far from the best must fit this many times as badly."""
_LEAST_SIGMA_DEG, _WORST_SIGMA_DEG = 8.0, 50.0
_WIDTH = 0.35
"""Of the body, in legs."""


class Turning(NamedTuple):
    flips: int | None
    """How often the long axis turned over. None for a cork, which leans too far to be none and is not one."""
    spin_deg: float | None
    """To the athlete's left."""
    sigma_deg: float
    axis: Floats
    """From the feet to the chest, at the two ends together."""


def turning(joints: Joints, start_s: float, end_s: float) -> Turning | None:
    """None where the joints do not show the long axis all the way."""
    time_s = (
        np.arange(round((start_s - _MARGIN_S) * RATE_HZ), round((end_s + _MARGIN_S) * RATE_HZ) + 1) / RATE_HZ
    )
    near = slice(*np.searchsorted(joints.time_s, time_s[[0, -1]] + np.array([-0.4, 0.4]) / RATE_HZ))
    body_m = np.full((len(time_s), *joints.position_m.shape[1:]), np.nan)
    body_m[np.rint((joints.time_s[near] - time_s[0]) * RATE_HZ).astype(int)] = joints.position_m[near]
    if (axis := _long_axis(body_m, time_s)) is None:
        return None
    ends = interpolated(np.array([start_s, end_s]), time_s, axis)
    hips, knees, ankles = (mean_of(body_m[:, pair]) for pair in (HIPS, KNEES, ANKLES))
    leg_m = float(median_of(lengths(hips - knees) + lengths(knees - ankles)))
    spin = _spin(*_headings(body_m / leg_m, axis), (time_s - start_s) / (end_s - start_s))
    spin_deg, scatter_deg = spin or (None, math.inf)
    # Cameras that are nearly in line draw every pose out along it, and that error is too steady to scatter.
    blur_m = max(median_of(part.ravel()) for part in np.array_split(joints.sigma_m[near], 3))
    sigma_deg = math.hypot(
        _LEAST_SIGMA_DEG, scatter_deg, math.degrees(math.sqrt(2) * blur_m / (_WIDTH * leg_m))
    )
    is_sure = sigma_deg < _WORST_SIGMA_DEG
    return Turning(_flips(axis, ends), spin_deg if is_sure else None, sigma_deg, unit(ends.sum(axis=0)))


def _is_seen_throughout(is_seen: NDArray[np.bool_]) -> bool:
    gaps_s = (np.diff(np.flatnonzero(np.concatenate([[True], is_seen, [True]]))) - 1) / RATE_HZ
    is_whole = gaps_s.max() <= _LONGEST_GAP_S and gaps_s[[0, -1]].max() <= _END_GAP_S + _MARGIN_S
    return bool(is_whole and is_seen.mean() >= _LEAST_SEEN)


def _long_axis(body_m: Floats, time_s: Floats) -> Floats | None:
    """From the feet to the middle of the trunk, which unlike the spine stays put in a tuck."""
    trunk_m = (mean_of(body_m[:, SHOULDERS]) + mean_of(body_m[:, HIPS])) / 2
    raw = unit(trunk_m - mean_of(body_m[:, ANKLES]))
    is_seen = np.isfinite(raw[:, 0])
    for _ in range(2):
        if not _is_seen_throughout(is_seen):
            return None
        axis = unit(
            gaussian_filter1d(interpolated(time_s, time_s[is_seen], raw[is_seen]), _AXIS_S * RATE_HZ, 0)
        )
        is_seen &= _angle_deg(raw, axis) < _OFF_AXIS_DEG
    # A network that takes feet for a head makes the axis leap.
    return axis if _angle_deg(axis[1:], axis[:-1]).max() * RATE_HZ < _FASTEST_FLIP_DEG_S else None


def _angle_deg(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.degrees(np.arctan2(lengths(np.cross(a, b)), (a * b).sum(axis=-1))))


def _flips(axis: Floats, ends: Floats) -> int | None:
    """Against the stance at take-off and landing, which on a wall is level."""
    if _angle_deg(*ends) > _INVERTED_DEG - _UPRIGHT_DEG / 2:
        return None
    lean_deg = _angle_deg(axis, ends.sum(axis=0))
    peaks_deg = np.maximum.reduceat(lean_deg, np.union1d(0, np.flatnonzero(lean_deg < _UPRIGHT_DEG)))
    flips = int((peaks_deg > _INVERTED_DEG).sum())
    # Going over and coming back the same way is no flip.
    swept = float(lengths(np.cross(axis[:-1], axis[1:]).sum(axis=0))) / math.tau
    return flips if (peaks_deg > _LEANING_DEG).sum() == flips and abs(swept - flips) < 0.45 else None


def _headings(body_legs: Floats, axis: Floats) -> tuple[_Complex, _Complex]:
    """Where the body faces, by its bends and by its width, in a frame that follows the axis without spinning.

    Each is a complex number whose size says how clear it is. The second may be half a turn out.
    """
    shoulders, elbows, wrists, hips, knees, ankles = (
        mean_of(body_legs[:, pair]) for pair in (SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES)
    )
    bends = [knees - (hips + ankles) / 2, (shoulders - hips) / 2, ((elbows + wrists) / 2 - hips) / 3]
    widths = [body_legs[:, left] - body_legs[:, right] for left, right in (SHOULDERS, HIPS, KNEES, ANKLES)]
    first = np.empty_like(axis)
    across = np.linalg.svd(axis[:1])[2][1]
    for tick, up in enumerate(axis):
        first[tick] = across = unit(across - (across @ up) * up)
    plane = first + 1j * np.cross(axis, first)
    forward, left = (np.nan_to_num(np.einsum("kti,ti->kt", each, plane)) for each in (bends, widths))
    # Squared, a width is the same whichever side is called left.
    return _clarity(forward.sum(axis=0), 0.3), _clarity(((left / 1j) ** 2).sum(axis=0), 0.2)


def _clarity(values: _Complex, full: float) -> _Complex:
    return values / np.maximum(np.abs(values), full)


def _spin(facing: _Complex, doubled: _Complex, progress: Floats) -> tuple[float, float] | None:
    """Every smooth spin is tried on the whole flight at once, so that no bad moment can add half a turn.

    The best must stand clear of any other trick. What it leaves over corrects its ends, and gives the
    scatter. Both are in degrees.
    """
    weights = np.abs(facing) + np.abs(doubled)
    if not _is_seen_throughout(weights > 0.3):
        return None
    duration_s = len(progress) / RATE_HZ
    most_deg = min(_MOST_SPIN_DEG, _FASTEST_SPIN_DEG_S * duration_s)
    totals_deg = np.arange(-most_deg, most_deg, _SPIN_STEP_DEG)
    angles_rad = np.radians(totals_deg)[:, None, None] * _profiles(progress)
    undo = np.exp(-1j * angles_rad)
    once, twice = undo @ facing, undo**2 @ doubled
    # The body's bends and its width must agree on where it faces at the start.
    starts = np.exp(-1j * np.linspace(0, math.tau, 24, endpoint=False))
    fits = (once[..., None] * starts + twice[..., None] * starts**2).real / weights.sum()
    total, profile, start = np.unravel_index(fits.argmax(), fits.shape)
    rival = fits[np.abs(totals_deg - totals_deg[total]) > _RIVAL_DEG].max(initial=-1)
    if fits.max() < _LEAST_FIT or 1 - rival < _RIVALS_MISFIT * (1 - fits.max()):
        return None
    undone = undo[total, profile] * starts[start]
    left_over = facing * undone + np.sqrt(doubled * undone**2 * np.abs(doubled))
    smooth = gaussian_filter1d(left_over, _HEADING_S * RATE_HZ, mode="constant")
    if np.abs(np.angle(smooth)).max() > math.pi / 2:
        return None
    ends_rad = np.interp([0, 1], progress, angles_rad[total, profile] + np.angle(smooth))
    scatter_rad = math.sqrt(np.average(np.angle(left_over / smooth) ** 2, weights=np.abs(left_over)))
    return math.degrees(ends_rad[1] - ends_rad[0]), math.degrees(scatter_rad)


def _profiles(progress: Floats) -> Floats:
    """Shares of a spin that are done by each moment: steady or quickest in the tuck, and early or late."""
    done = progress.clip(0, 1)
    shifted = [done + early * done * (1 - done) for early in (-0.5, -0.25, 0, 0.25, 0.5)]
    eased = [each + ease * (each**2 * (3 - 2 * each) - each) for each in shifted for ease in (0, 0.5, 1)]
    return np.array([progress, *eased])
