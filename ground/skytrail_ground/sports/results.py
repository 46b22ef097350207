"""What the analyses give, as plain data.

Positions are east, north and up, and times are on the run's own clock: the rig's, or a GPX file's.
What cannot be known is None, or NaN in an array. Every sigma is one standard deviation.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import Run

Sport = Literal["alpine", "halfpipe"]
Side = Literal["left", "right"]


class Measure(NamedTuple):
    value: float
    sigma: float


@dataclass(frozen=True, eq=False)
class Frame:
    """What the analysis knows of its axes. They are the rig's, if that knows up and scale."""

    scale_known: bool
    """If not, the arrays are in an arbitrary unit, and every single length or speed is None."""
    up_known: bool
    from_rig: Floats
    """3 x 3: a rotation times a scale."""

    def to_rig(self, points_enu_m: Floats) -> Floats:
        """For `Footage.pixels`."""
        return np.asarray(points_enu_m @ np.linalg.inv(self.from_rig).T)


@dataclass(frozen=True, eq=False)
class Series:
    """A value for each sample of the run's trajectory, which has the position and speed, and the gaps."""

    distance_m: Floats
    """Along the path. A gap adds the straight line across it."""
    along_m_s2: Floats
    """Speeding up."""
    across_m_s2: Floats
    """In the slope's plane, to the left. Where up is unknown, to one side."""
    acceleration_m_s2: Floats
    """The size of all of it, without gravity."""
    acceleration_sigma_m_s2: Floats
    radius_m: Floats
    """In the slope's plane. NaN outside turns."""
    above_lip_m: Floats
    """Plumb, above the nearer lip. NaN without a pipe."""


@dataclass(frozen=True)
class Summary:
    duration_s: float
    unseen_s: float
    """In gaps."""
    path_m: Measure | None
    unseen_m: float | None
    """How much of the path is the straight lines across gaps, so that the true path is longer."""
    drop_m: Measure | None
    top_speed_m_s: Measure | None
    mean_speed_m_s: Measure | None
    """While seen and moving."""


@dataclass(frozen=True)
class Turn:
    number: int
    side: Side | None
    start_s: float
    apex_s: float
    end_s: float
    angle_deg: Measure
    radius_m: Measure | None
    """Over the middle eight tenths of the angle."""
    least_radius_m: Measure | None
    """At the apex."""
    speed_m_s: Measure | None
    """At the apex, as is `across_m_s2`."""
    across_m_s2: Measure | None
    whole: bool
    """False where a gap, or an end of the run, cuts it short."""


@dataclass(frozen=True, eq=False)
class Gate:
    """A turning pole, a start or finish, or with no gates a mark at a round distance down the course."""

    name: str
    """Any text at all."""
    source: Literal["survey", "taps", "detections", "distance"]
    position_enu_m: Floats
    sigma_m: float
    side: Side | None
    """The side of it on which the athlete must pass, seen down the course. None for a mere timing line."""


@dataclass(frozen=True)
class Split:
    """One run at one gate."""

    gate: Gate
    status: Literal["passed", "missed", "unknown", "not reached"]
    """Unknown in a gap, out of sight, or too close to call. Not reached after the athlete has stopped."""
    time_s: Measure | None
    split_s: Measure | None
    """Since the first gate at which most runs were timed, which is the same for all."""
    sector_s: Measure | None
    """Since the gate before."""
    speed_m_s: Measure | None
    distance_m: Measure | None
    """From the pole to the middle of the body, level. Negative on the wrong side, where a lean may put it."""


@dataclass(frozen=True, eq=False)
class Hit:
    number: int
    wall: Side
    """Seen down the pipe."""
    take_off_s: float
    apex_s: float
    landing_s: float
    height_m: Measure | None
    """The most that the middle of the body is above the lip beside it, measured plumb."""
    air_time_s: Measure | None
    """While the middle of the body is above the lip."""
    travel_m: Measure | None
    """Down the pipe, in that time."""
    take_off_m_s: Measure | None
    seen: float
    """The share of the flight that was seen. The fit carries on through the rest."""
    arc_enu_m: Floats
    """(n, 3): the fitted flight, from take-off to landing."""
    spin_deg: Measure | None = None
    """About the rider's own long axis, in the air time."""
    spin_to: Side | None = None
    """The rider's own."""
    trick_deg: int | None = None
    """The spin as riders count it: a multiple of 180, which is a straight air's."""
    flips: int | None = None


@dataclass(frozen=True, eq=False)
class Pipe:
    source: Literal["survey", "taps", "take-offs"]
    lips_enu_m: list[Floats]
    """(n, 3) each: a line along each lip that is known."""
    pitch_deg: float
    sigma_m: float
    """Of the lips' height."""


@dataclass(frozen=True, eq=False)
class RunAnalysis:
    run: Run
    """In the analysis's frame. The descents of GPX files are numbered on from the fused runs."""
    source: Literal["cameras", "gpx"]
    summary: Summary
    series: Series
    turns: list[Turn]
    splits: list[Split]
    """One for each of the analysis's gates. A run that is not on the course has distances down its own."""
    hits: list[Hit]
    course_s: Measure | None = None
    """Between the two gates of `Analysis.timed`."""


@dataclass(frozen=True)
class Sector:
    name: str
    """Such as "gate03 to gate04"."""
    start_m: float
    end_m: float
    lost_s: Measure
    """Negative where time was won."""
    by_line_s: float | None
    """The part of that which a longer path cost. The rest is speed. None across a gap."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """One run against another, over the part of the course that both covered. Arrays are NaN in gaps."""

    run_id: int
    reference_id: int
    course_m: Floats
    """Down the middle of the course."""
    time_s: Floats
    reference_time_s: Floats
    """When each run was there."""
    behind_s: Floats
    """From 0 at the first place at which both were seen moving."""
    behind_sigma_s: Floats
    faster_m_s: Floats
    left_m: Floats
    """How far the run is beside the reference."""
    sectors: list[Sector]
    total_s: Measure


@dataclass(frozen=True, eq=False)
class Analysis:
    sport: Sport
    frame: Frame
    runs: list[RunAnalysis]
    gates: list[Gate]
    """In order down the course."""
    pipe: Pipe | None
    comparisons: list[Comparison]
    """Of each run that shares the course with the reference."""
    notes: list[str]
    """What the coach should know, a sentence each. Fusion's own notes are not repeated."""
    timed: tuple[str, str] | None = None
    """The names of the gates from which and to which every run's `course_s` counts."""
