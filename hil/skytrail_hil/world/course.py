"""Courses: the gates set down a hill, and the line that a skier takes round them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_hil.world import paths


@dataclass(frozen=True)
class Discipline:
    top_speed_m_s: float
    length_m: float
    """On the map, from the start to the stop."""
    gate_spacing_m: float
    swing_m: float
    """How far the line goes to either side of the course's centre."""
    tucks: bool = False
    has_panels: bool = True


DISCIPLINES = {
    "slalom": Discipline(13.0, 380.0, 11.0, 1.1, has_panels=False),
    "giant-slalom": Discipline(20.0, 540.0, 27.0, 2.8),
    "downhill": Discipline(25.0, 680.0, 70.0, 7.0, tucks=True),
    "cruise": Discipline(8.0, 250.0, 20.0, 3.0),
    "halfpipe": Discipline(16.0, 170.0, 0.0, 0.0),
}

BRAKING_M_S2 = 4.5

_FIRST_TURN_M = 12.0
_LINE_TO_POLE_M = 1.5
"""Room for a body that leans into the turn. A slalom's swing is too small for that: they hit the pole."""


@dataclass(frozen=True)
class Course:
    centre_ne_m: Floats
    """A point every `paths.STEP_M`."""
    swing_m: Floats
    """How far to the right of each of those the skier passes."""
    turns: NDArray[np.intp]
    """The indices of the points at which there is a gate."""

    @property
    def line_ne_m(self) -> Floats:
        return self.beside(self.swing_m)

    def beside(self, right_m: Floats | float) -> Floats:
        """The curve that keeps this far to the right of the centre."""
        return np.asarray(
            self.centre_ne_m + paths.rightwards(self.centre_ne_m) * np.reshape(right_m, (-1, 1))
        )

    def poles_ne_m(self, inside_m: float = 0.0) -> Floats:
        """Each gate's turning pole, or the place this much further inside the turn."""
        gap_m = np.minimum(_LINE_TO_POLE_M, 0.6 * np.abs(self.swing_m))
        right_m = self.swing_m - np.sign(self.swing_m) * (gap_m + inside_m)
        return self.beside(right_m)[self.turns]


def stopping_m(speed_m_s: float) -> float:
    return speed_m_s**2 / (2 * BRAKING_M_S2)


def set_course(centre_ne_m: Floats, discipline: Discipline, rng: np.random.Generator) -> Course:
    """Gates on alternate sides in an uneven rhythm, and a straight run-out."""
    along_m = paths.distances_m(centre_ne_m)
    spacing_m, finish_m = discipline.gate_spacing_m, along_m[-1] - 0.6 * stopping_m(discipline.top_speed_m_s)
    gaps_m = spacing_m * rng.uniform(0.88, 1.15, int(along_m[-1] / spacing_m * 1.2) + 2)
    knots_m = _FIRST_TURN_M + np.concatenate([[0.0], np.cumsum(gaps_m)])
    knots_m = knots_m[: max(int(np.searchsorted(knots_m, finish_m)), 2)]
    count = len(knots_m)
    swings_m = (
        discipline.swing_m * rng.uniform(0.8, 1.15, count) * (-1) ** (np.arange(count) + rng.integers(2))
    )
    swings_m[[0, -1]] = 0.0
    phase = np.interp(along_m, knots_m, np.arange(count))
    eased = np.floor(phase) + (1 - np.cos(np.pi * (phase % 1))) / 2
    swing_m = paths.smoothed(np.interp(eased, np.arange(count), swings_m), 0.05 * spacing_m / paths.STEP_M)
    return Course(centre_ne_m, swing_m, np.searchsorted(along_m, knots_m[1:-1]))
