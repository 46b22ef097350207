"""When each run passed each gate, how closely, and whether on the right side."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.sports.course import Passage
from skytrail_ground.sports.gates import SetGate, timing_sigma_m
from skytrail_ground.sports.motion import MOVING_M_S
from skytrail_ground.sports.results import Measure, Series, Split
from skytrail_ground.sports.signals import lengths

_LEGS_M, _SKIS_SIGMA_M = 0.85, 0.15
_NEAR_S = 0.5
_TIMED_SHARE = 0.75


def splits_of(gates: Sequence[SetGate], runs: Sequence[tuple[Passage, Series]]) -> list[list[Split]]:
    """For each run. All count from one gate: the first at which most were timed."""
    table = [[_passing(gate, passage, series) for gate in gates] for passage, series in runs]
    if not gates or not runs:
        return table
    zero, _ = timed_ends(table)
    return [
        [
            replace(
                split, split_s=_since(row[zero], split), sector_s=_since(row[at - 1], split) if at else None
            )
            for at, split in enumerate(row)
        ]
        for row in table
    ]


def timed_ends(table: Sequence[Sequence[Split]]) -> tuple[int, int]:
    """The first gate at which most runs were timed, and the last at which half of those still going were."""
    timed = np.array([[split.time_s is not None for split in row] for row in table]).sum(axis=0)
    stopped = np.array([[split.status == "not reached" for split in row] for row in table]).sum(axis=0)
    ends = np.flatnonzero(timed >= np.maximum((timed.max() - stopped) / 2, 1))
    return int(np.argmax(timed >= _TIMED_SHARE * timed.max())), int(ends.max(initial=0))


def _since(earlier: Split, later: Split) -> Measure | None:
    if earlier.time_s is None or later.time_s is None:
        return None
    sigma_s = 0.0 if earlier is later else math.hypot(earlier.time_s.sigma, later.time_s.sigma)
    return Measure(later.time_s.value - earlier.time_s.value, sigma_s)


def _passing(gate: SetGate, run: Passage, series: Series) -> Split:
    line, when_s = run.line, run.time_s(np.array([gate.along_m]))
    if math.isnan(time_s := float(when_s[0])):
        has_stopped = gate.along_m > run.span_m[1] and line.speed_m_s[-1] < MOVING_M_S
        return Split(gate.gate, "not reached" if has_stopped else "unknown", None, None, None, None, None)
    speed_m_s, speed_sigma_m_s, left_m, across_m_s2 = (
        float(run.at(when_s, values)[0])
        for values in (line.speed_m_s, line.speed_sigma_m_s, run.left_m, series.across_m_s2)
    )
    when = Measure(time_s, float(run.sigma_s(when_s, timing_sigma_m(gate, run, when_s))[0]))
    split = Split(gate.gate, "passed", when, None, None, Measure(speed_m_s, speed_sigma_m_s), None)
    if gate.gate.side is None:
        return split
    sign = 1 if gate.gate.side == "left" else -1
    outside_m, sigma_m = sign * (left_m - gate.left_m), math.hypot(run.sigma_m(when_s)[0], gate.gate.sigma_m)
    near_m = line.position_at(time_s + np.linspace(-_NEAR_S, _NEAR_S, 401)) - gate.gate.position_enu_m
    split = replace(
        split, distance_m=Measure(math.copysign(np.nanmin(lengths(near_m[:, :2])), outside_m), sigma_m)
    )
    # It is the skis that must clear the pole, and in a turn they run well outside the body.
    skis_m = outside_m - sign * _LEGS_M * math.sin(math.atan(across_m_s2 / GRAVITY_M_S2))
    clear_m, doubt_m = min(skis_m, gate.width_m - skis_m), math.hypot(sigma_m, _SKIS_SIGMA_M)
    return replace(
        split, status="passed" if clear_m > doubt_m else "missed" if clear_m < -2 * doubt_m else "unknown"
    )
