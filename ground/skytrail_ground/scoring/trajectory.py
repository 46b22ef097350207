"""A 3D track against a truth that has its own frame and clock, such as an RTK log."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.rotation import nearest_rotation
from skytrail.table import read_table
from skytrail_calibration.lags import correlated

GAP_S = 0.25
LONGEST_S = 24 * 3600.0

_STEP_S = 0.1
_LEAST_SAMPLES = 20


class Score(NamedTuple):
    errors_m: Floats
    """At each of the truth's samples that the track covers. None is left out as an outlier."""
    truth_samples: int
    offset_s: float
    rate: float
    """The truth's time is `offset_s` plus `rate` times the track's."""
    scale: float

    def as_text(self) -> str:
        errors_m = self.errors_m
        return (
            f"Error: mean {errors_m.mean():.3f} m, median {np.median(errors_m):.3f} m, "
            f"most {errors_m.max():.3f} m, at {len(errors_m)} of the truth's {self.truth_samples} samples\n"
            f"Aligned by: clock {self.offset_s:+.3f} s, rate {self.rate:.6f}, scale {self.scale:.4f}"
        )


def read_track(path: Path) -> Floats:
    """Rows of time and position, in order of time."""
    names = ("time_s", "x_m", "y_m", "z_m")
    rows = read_table(path, names).numbers(*names)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < _LEAST_SAMPLES or np.ptp(rows[:, 0]) > LONGEST_S:
        raise SkytrailError(f"{path} needs at least {_LEAST_SAMPLES} positions, within one day")
    return rows[rows[:, 0].argsort(kind="stable")]


def score_track(truth: Floats, track: Floats) -> Score:
    """After the clock offset, clock rate, rotation, translation and scale that fit best."""
    middle_s = track[:, 0].mean()

    def fitted(clock: Floats) -> tuple[Floats, float]:
        points = _at(track, middle_s + (truth[:, 0] - clock[0]) / (1 + clock[1] / 1000), GAP_S)
        covered = ~np.isnan(points[:, 0])
        if covered.sum() < _LEAST_SAMPLES:
            raise SkytrailError(f"the track covers fewer than {_LEAST_SAMPLES} of the truth's samples")
        return _errors_m(points[covered], truth[covered, 1:])

    corners = np.array([[0, 0], [_STEP_S / 2, 0], [0, 0.2]]) + np.array(
        [middle_s + _rough_offset_s(truth, track), 0]
    )
    options = {"initial_simplex": corners, "xatol": 1e-4, "fatol": 1e-6}
    clock = minimize(
        lambda clock: fitted(clock)[0].mean(), corners[0], method="Nelder-Mead", options=options
    ).x
    (errors_m, scale), rate = fitted(clock), 1 + clock[1] / 1000
    return Score(errors_m, len(truth), clock[0] - rate * middle_s, rate, scale)


def _at(rows: Floats, time_s: Floats, gap_s: float) -> Floats:
    known_s = np.append(rows[:, 0], np.nan)
    apart_s = (
        known_s[np.searchsorted(rows[:, 0], time_s)]
        - known_s[np.searchsorted(rows[:, 0], time_s, "right") - 1]
    )
    points = np.column_stack([np.interp(time_s, rows[:, 0], axis) for axis in rows[:, 1:].T])
    return np.where(apart_s[:, None] < gap_s, points, np.nan)


def _errors_m(points: Floats, true_m: Floats) -> tuple[Floats, float]:
    """What is left after the best similarity (Umeyama, 1991), and its scale."""
    points, true_m = points - points.mean(axis=0), true_m - true_m.mean(axis=0)
    turned = points @ nearest_rotation(true_m.T @ points).T
    scale = float((turned * true_m).sum() / max((points**2).sum(), 1e-30))
    return np.linalg.norm(scale * turned - true_m, axis=1), scale


def _rough_offset_s(truth: Floats, track: Floats) -> float:
    """The sums that a similarity needs are correlations, so every offset is tried at once."""

    def sampled(rows: Floats) -> Floats:
        gap_s = max(GAP_S, 1.5 * float(np.median(np.diff(rows[:, 0]))))
        points = _at(rows, np.arange(rows[0, 0], rows[-1, 0] + _STEP_S, _STEP_S), gap_s) - rows[:, 1:].mean(
            axis=0
        )
        sums: Floats = np.vstack([~np.isnan(points[:, 0]), points.T, (points**2).sum(axis=1)])
        return np.where(np.isnan(sums), 0.0, sums)

    ours = sampled(track)
    sums = np.array([correlated(each, ours) for each in sampled(truth)]).transpose(2, 0, 1)
    count = sums[:, 0, 0].clip(1)
    true_sum, our_sum = sums[:, 1:4, 0], sums[:, 0, 1:4]
    shared = sums[:, 1:4, 1:4] - true_sum[:, :, None] * our_sum[:, None] / count[:, None, None]
    true_spread = sums[:, 4, 0] - (true_sum**2).sum(axis=1) / count
    our_spread = sums[:, 0, 4] - (our_sum**2).sum(axis=1) / count
    explained = np.linalg.svd(shared, compute_uv=False).sum(axis=1) ** 2 / (true_spread * our_spread).clip(
        1e-12
    )
    # Any two short or motionless stretches are alike.
    telling = (count > count.max() / 2) & (true_spread > 1e-4 * true_spread.max())
    return float(truth[0, 0] - track[0, 0] + _STEP_S * (np.argmax(explained * telling) - (ours.shape[1] - 1)))
