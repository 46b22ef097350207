"""Everyone on the hill: who they are, what they wear and what they do when."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, compiled
from skytrail_hil.world import body, paths, skiing
from skytrail_hil.world.course import Course, stopping_m
from skytrail_hil.world.ground import Ground
from skytrail_hil.world.skiing import RATE_HZ, Run

_CROSSING_RAD = math.radians(22)
_CROSSING_PACE = 0.85
_CROSSING_GAP_M = 1.5


@dataclass(frozen=True)
class Actor:
    run: Run
    start_s: float
    """Before and after their run, a person stays where it starts or ends."""
    kit: Floats


class Crowd:
    def __init__(self, actors: list[Actor], rng: np.random.Generator) -> None:
        self.kits = np.array([actor.kit for actor in actors])
        counts = [len(actor.run.states) for actor in actors]
        self._rows = np.concatenate([actor.run.states for actor in actors])
        drawn_m = np.repeat(rng.uniform(1.65, 1.9, len(actors)), counts)
        # A rider's flight is worked out for a stature of their own.
        np.copyto(self._rows[:, body.STATURE], drawn_m, where=self._rows[:, body.STATURE] == 0)
        self._firsts = np.cumsum([0, *counts])
        self._starts_s = np.array([actor.start_s for actor in actors], float)

    def states(self, time_s: float) -> Floats:
        return _states(self._rows, self._firsts, (time_s - self._starts_s) * RATE_HZ)


@compiled
def _states(rows: Floats, firsts: NDArray[np.int64], samples: Floats) -> Floats:
    states = np.empty((len(samples), rows.shape[1]))
    for person, sample in enumerate(samples):
        last = firsts[person + 1] - 1
        at = min(firsts[person] + max(sample, 0.0), last)
        before, after = int(at), min(int(at) + 1, last)
        for i in range(rows.shape[1]):
            states[person, i] = rows[before, i] + (at - before) * (rows[after, i] - rows[before, i])
    return states


def bystanders(
    ground: Ground, course: Course, count: int, gap_m: float, kit: Floats, rng: np.random.Generator
) -> list[Actor]:
    """Coaches and gatekeepers. They stand near the centre, across it from the line, so lanes stay clear."""
    swing_m, actors = course.swing_m, []
    right_m = -np.where(swing_m < 0, -1, 1) * np.maximum(gap_m - np.abs(swing_m), 0.0)
    for i in range(count):
        at = int(len(swing_m) * (0.05 + 0.85 * (i + rng.random()) / count))
        place_ne_m = course.beside(right_m + np.copysign(rng.uniform(0, 2.5), right_m))[at]
        run = skiing.standing(ground, place_ne_m, rng.uniform(-math.pi, math.pi))
        actors.append(Actor(run, 0.0, body.random_kit(rng) if i % 2 else body.like_kit(kit, rng)))
    return actors


def crosser(ground: Ground, course: Course, athlete: Actor, share: float, rng: np.random.Generator) -> Actor:
    """A skier who sets off from one side, cuts across just behind the athlete, and stops on the other."""
    at = int(share * len(course.centre_ne_m))
    meet_s = athlete.run.time_near_s(course.line_ne_m[at])
    state = athlete.run.states[round(meet_s * RATE_HZ)]
    speed_m_s = max(_CROSSING_PACE * float(np.linalg.norm(state[body.VELOCITY])), 2.0)
    down_rad = paths.headings_rad(course.centre_ne_m)[at]
    # Cutting against the athlete's own turn makes sure that the two lines cross.
    heading_rad = down_rad - math.copysign(_CROSSING_RAD, math.sin(state[body.HEADING] - down_rad))
    direction = np.array([math.cos(heading_rad), math.sin(heading_rad)])
    closing = _CROSSING_PACE * np.linalg.norm(state[body.VELOCITY][:2]) * direction - state[body.VELOCITY][:2]
    miss = np.array([-closing[1], closing[0]]) / max(float(np.linalg.norm(closing)), 1e-9)
    meet_ne_m = state[:2] - math.copysign(_CROSSING_GAP_M, miss @ state[body.VELOCITY][:2]) * miss
    along_m = np.arange(-1.6 * stopping_m(speed_m_s) - 5, stopping_m(speed_m_s) + 8, paths.STEP_M)
    # Far from the meeting they ski along the piste, and so stay out of the forest.
    aside_m = 14 * np.tanh(along_m * math.tan(heading_rad - down_rad) / 14)
    cos, sin = math.cos(down_rad), math.sin(down_rad)
    line_ne_m = meet_ne_m + np.column_stack([along_m, aside_m]) @ np.array([[cos, sin], [-sin, cos]])
    run = skiing.ski(ground, line_ne_m, speed_m_s)
    return Actor(run, athlete.start_s + meet_s - run.time_near_s(meet_ne_m), body.like_kit(athlete.kit, rng))
