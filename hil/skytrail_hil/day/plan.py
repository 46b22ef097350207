"""Who is where on the hill, all day. Times are seconds from the start of the day."""

import math
from bisect import bisect
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail_hil.stage import Stage
from skytrail_hil.world import Pose, TrueBox, body, paths, skiing
from skytrail_hil.world.crowd import Actor, Crowd
from skytrail_hil.world.sight import true_boxes

UNIX_AT_START_S = 1_768_467_600.0
READY_S, AFTER_S = 6.0, 3.0
"""How long an athlete is at the start before their run, and in the drone's picture after it."""
FERRY_M_S = 15.0

_BETWEEN_RUNS_S, _BATTERY_CHANGE_S = (5.0, 60.0), (180.0, 400.0)
_WALKERS_ASIDE_M, _WALKING_M_S = (-9.0, 7.0), 1.2


class Run(NamedTuple):
    start_s: float
    stop_s: float
    battery: int
    """From 0."""


class Day:
    def __init__(self, stage: Stage, runs: int, batteries: int) -> None:
        self.stage, self._world = stage, (world := stage.world)
        if not len(world.course.turns) or world.fall_s is not None:
            raise SkytrailError("a day needs a scenario with gates and without a fall")
        rng, self.runs = np.random.default_rng([stage.seed, runs]), list[Run]()
        actors, time_s = [], rng.uniform(60, 120)
        ferry_s = 1.6 * paths.distances_m(world.line_ned_m)[-1] / FERRY_M_S
        for number in range(runs):
            battery = number * min(batteries, runs) // runs
            if number and battery != self.runs[-1].battery:
                time_s += rng.uniform(*_BATTERY_CHANGE_S)
            actors.append(Actor(self._ski(rng), time_s, body.random_kit(rng)))
            self.runs.append(Run(time_s, time_s + actors[-1].run.duration_s, battery))
            time_s = self.runs[-1].stop_s + AFTER_S + ferry_s + rng.uniform(*_BETWEEN_RUNS_S) + READY_S
        self.duration_s = time_s
        self._athletes = [Crowd([actor], rng) for actor in actors]
        self._ready_s = [run.start_s - READY_S for run in self.runs]
        walks = [skiing.ski(world.ground, world.course.beside(m), _WALKING_M_S) for m in _WALKERS_ASIDE_M]
        self._walkers = [
            (Crowd([Actor(walk, 0.0, body.random_kit(rng))], rng), walk.duration_s) for walk in walks
        ]
        self._standing = world.crowd.states(0.0)[len(world.crowd.kits) - stage.scenario.world.bystanders :]

    def run_at(self, time_s: float) -> int:
        """The index of the athlete who came to the start last."""
        return max(bisect(self._ready_s, time_s) - 1, 0)

    def is_on(self, time_s: float) -> bool:
        run = self.runs[self.run_at(time_s)]
        return run.start_s - READY_S <= time_s <= run.stop_s + AFTER_S

    def athlete(self, time_s: float) -> Floats:
        """Their state, as one row."""
        return self._athletes[self.run_at(time_s)].states(time_s)

    def boxes(self, time_s: float, lens: Camera, pose: Pose, *, alone: bool = False) -> list[TrueBox]:
        """Person 0 is the athlete. The walkers go up and down beside the course, out of step."""
        states = [self.athlete(time_s)]
        if not alone:
            for number, (walker, takes_s) in enumerate(self._walkers, 1):
                states.append(
                    walker.states(abs(math.remainder(time_s + 0.7 * number * takes_s, 2 * takes_s)))
                )
            states.append(self._standing)
        joints = body.skeletons(np.concatenate(states))
        return true_boxes(lens, pose, joints, self._world.ground, self._world.tree_capsules)

    def _ski(self, rng: np.random.Generator) -> skiing.Run:
        """Each takes a line and a pace of their own, which vary down the course."""
        course, discipline = self._world.course, self._world.discipline
        along = np.linspace(0, math.tau, len(course.swing_m))
        wide, fast = (np.sin(rng.uniform(1, 3) * along + rng.uniform(0, math.tau)) for _ in range(2))
        line_ne_m = course.beside(course.swing_m * (rng.uniform(1.0, 1.1) + 0.1 * wide))
        limit_m_s = discipline.top_speed_m_s * (rng.uniform(0.8, 0.95) + 0.05 * fast)
        return skiing.ski(self._world.ground, line_ne_m, limit_m_s, discipline.tucks)
