"""A frame that is level and in metres, as every analysis needs, from a rig that may know neither."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.sports.flights import commonest_acceleration, crossings, flights_of, pooled_gravity
from skytrail_ground.sports.hits import hits_of
from skytrail_ground.sports.pipe import find_lips
from skytrail_ground.sports.results import Analysis, Frame, Gate, Split, Summary, Turn
from skytrail_ground.sports.signals import lengths, unit

_RACING_M_S = 16.0
_PITCH_DEG = (8.0, 28.0)
_NEED_UP = {"side", "drop_m"}
_NEED_SCALE = {
    "path_m",
    "unseen_m",
    "drop_m",
    "top_speed_m_s",
    "mean_speed_m_s",
    "radius_m",
    "least_radius_m",
}
_NEED_SCALE |= {"speed_m_s", "across_m_s2", "distance_m"}
_Figures = TypeVar("_Figures", Summary, Turn, Gate, Split)


def moved(line: Trajectory, from_rig: Floats) -> Trajectory:
    return replace(
        line,
        position_enu_m=line.position_enu_m @ from_rig.T,
        velocity_enu_m_s=line.velocity_enu_m_s @ from_rig.T,
        sigma_enu_m=np.sqrt(line.sigma_enu_m**2 @ from_rig.T**2),
        speed_sigma_m_s=line.speed_sigma_m_s * lengths(from_rig[0]),
    )


def stand_in(lines: Sequence[Trajectory], *, scale_known: bool, up_known: bool) -> Frame:
    """With the slope for level and a racer's speed for scale, times and angles still come out right."""
    up, scale = np.array([0.0, 0.0, 1.0]), 1.0
    if not up_known and lines:
        velocity = np.concatenate([line.velocity_enu_m_s for line in lines])
        normal = np.linalg.eigh(velocity.T @ velocity)[1][:, 0]
        up = normal if normal[2] > 0 else -normal
    if not scale_known and lines:
        scale = _RACING_M_S / max(
            np.percentile(np.concatenate([line.speed_m_s for line in lines]), 75), 1e-12
        )
    return Frame(scale_known, up_known, scale * _levelling(up))


def by_gravity(
    lines: Sequence[Trajectory], *, scale_known: bool, up_known: bool
) -> tuple[Frame, float] | None:
    """The frame in which a halfpipe's flights fall as they must, and its sigma as a share.

    A skier's turns to one side share an acceleration too, so it counts only if the result is a halfpipe.
    """

    def frame_for(gravity: Floats) -> Floats:
        scale = 1.0 if scale_known else GRAVITY_M_S2 / lengths(gravity)
        return np.asarray(scale * (np.eye(3) if up_known else _levelling(-unit(gravity))))

    if not lines or (gravity := commonest_acceleration(lines)) is None:
        return None
    level = [moved(line, frame_for(gravity)) for line in lines]
    flights = [flights_of(line) for line in level]
    if sum(map(crossings, flights)) < 2 or (lips := find_lips([], level, flights)) is None:
        return None
    airborne = [
        line.between(hit.take_off_s + 0.1, hit.landing_s - 0.1)
        for line, levelled in zip(lines, level, strict=True)
        for hit in hits_of(levelled, lips)
        if hit.seen > 0.7 and hit.landing_s - hit.take_off_s > 0.8
    ]
    pooled = pooled_gravity(airborne)
    if pooled is None or not _PITCH_DEG[0] < lips.described().pitch_deg < _PITCH_DEG[1]:
        return None
    return Frame(True, True, frame_for(pooled[0])), pooled[1]


def _levelling(up: Floats) -> Floats:
    return np.asarray(Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix())


def without_guesses(analysis: Analysis) -> Analysis:
    """Take out every figure that rests on a stand-in for scale or for up."""
    names = (set() if analysis.frame.scale_known else _NEED_SCALE) | (
        set() if analysis.frame.up_known else _NEED_UP
    )

    def blanked(figures: _Figures) -> _Figures:
        blanks: dict[str, Any] = dict.fromkeys(names & vars(figures).keys())
        return replace(figures, **blanks)

    own = [split.gate for result in analysis.runs for split in result.splits]
    gates = {gate: blanked(gate) for gate in (*analysis.gates, *own)}
    runs = [
        replace(
            result,
            summary=blanked(result.summary),
            turns=[blanked(turn) for turn in result.turns],
            splits=[replace(blanked(split), gate=gates[split.gate]) for split in result.splits],
        )
        for result in analysis.runs
    ]
    return replace(analysis, runs=runs, gates=[gates[gate] for gate in analysis.gates])
