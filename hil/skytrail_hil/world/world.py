"""The simulator's truth. Positions are NED metres from the ground at the athlete's start."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.camera import Camera
from skytrail_hil.world import body, crowd, halfpipe, hill, paths, scenery, skiing
from skytrail_hil.world.course import DISCIPLINES, Course, Discipline, set_course, stopping_m
from skytrail_hil.world.recorded import recorded
from skytrail_hil.world.sight import Pose, TrueBox, true_boxes
from skytrail_hil.world.spec import DemSpec, RecordedSpec, WorldSpec

_AFTER_STOP_S = 2.0
_BYSTANDER_GAP_M, _ON_DECK_M = 4.0, halfpipe.LIP_M + 3.0


class Person(NamedTuple):
    position_ned_m: Floats
    """Between the feet."""
    centre_ned_m: Floats
    """The hips."""
    velocity_ned_m_s: Floats
    lean_rad: float
    """To the right."""
    tuck: float
    """From 0 to 1, as is `fallen`."""
    fallen: float


class World:
    """The same description and seed give the same world. Any time may be asked for, in any order."""

    def __init__(self, spec: WorldSpec, seed: int) -> None:
        self.seed = seed
        # With a stream each, adding a fall or a grove leaves the hill, the course and the kit as they were.
        for_hill, for_course, for_trees, for_fall, for_people = np.random.default_rng(seed).spawn(5)
        self.discipline = discipline = _discipline(spec)
        in_pipe = spec.discipline == "halfpipe"
        self.pipe = halfpipe.Pipe(discipline.length_m, spec.wait_s, spec.flips, for_hill) if in_pipe else None
        land = self.pipe.hill if self.pipe else _hill(spec, discipline, for_hill)
        self.origin, self.ground = land.origin, land.ground
        if land.speeds_m_s is None and not in_pipe:
            self.course = set_course(land.centre_ne_m, discipline, for_course)
        else:
            self.course = Course(land.centre_ne_m, np.zeros(len(land.centre_ne_m)), np.zeros(0, np.intp))
        self.line_ned_m = self.ground.under(land.centre_ne_m)
        """The centre of the course."""
        self.heading_rad = float(paths.headings_rad(land.centre_ne_m)[0])
        self.gates_ned_m = self.ground.under(self.course.poles_ne_m())
        self.trees = scenery.plant(self.ground, self.course, spec.groves_at, for_trees)
        """Rows of north, east, down, height and radius."""
        self.tree_capsules = scenery.tree_capsules(self.trees)

        run = self.pipe.run if self.pipe else self._ski(spec, land, for_fall)
        self.start_s, self.stop_s = spec.wait_s, spec.wait_s + run.duration_s
        self.fall_s = None if run.fall_s is None else spec.wait_s + run.fall_s
        self.duration_s = self.stop_s + _AFTER_STOP_S
        self.crowd = self._crowd(spec, crowd.Actor(run, spec.wait_s, body.random_kit(for_people)), for_people)

    def height_m(self, north_m: float, east_m: float) -> float:
        """Of the ground, above the origin."""
        return self.ground.height_m(north_m, east_m)

    def athlete(self, time_s: float) -> Person:
        states = self.crowd.states(time_s)[:1]
        state, hips_ned_m = states[0], body.skeletons(states)[0, body.PELVIS]
        lean_rad, _, tuck, fallen = state[body.LEAN : body.STATURE].tolist()
        return Person(state[body.POSITION], hips_ned_m, state[body.VELOCITY], lean_rad, tuck, fallen)

    def positions_ned_m(self, time_s: float) -> Floats:
        """Everyone's, the athlete's first."""
        return self.crowd.states(time_s)[:, body.POSITION]

    def shadows_ned_m(self, time_s: float, to_sun_ned: Floats) -> Floats:
        """The ground on whose slope each person's shadow lies: at their feet, unless they ride a pipe."""
        places_ned_m = self.positions_ned_m(time_s)
        if self.pipe:
            hips_ned_m = self.athlete(time_s).centre_ned_m
            range_m = self.ground.ranges_m(hips_ned_m, -to_sun_ned[None, None])[0, 0]
            places_ned_m[0] = hips_ned_m - range_m * to_sun_ned
        return places_ned_m

    def joints_ned_m(self, time_s: float) -> Floats:
        """People x joints x 3."""
        return body.skeletons(self.crowd.states(time_s))

    def boxes(self, time_s: float, camera: Camera, pose: Pose) -> list[TrueBox]:
        """The people in a camera's picture."""
        return true_boxes(camera, pose, self.joints_ned_m(time_s), self.ground, self.tree_capsules)

    def _ski(self, spec: WorldSpec, land: hill.Hill, rng: np.random.Generator) -> skiing.Run:
        limit_m_s = self.discipline.top_speed_m_s if land.speeds_m_s is None else land.speeds_m_s
        limit_m_s = np.minimum(limit_m_s, spec.top_speed_m_s or np.inf)
        line_ne_m = self.course.line_ne_m
        return skiing.ski(self.ground, line_ne_m, limit_m_s, self.discipline.tucks, _fall(spec, rng))

    def _crowd(self, spec: WorldSpec, athlete: crowd.Actor, rng: np.random.Generator) -> crowd.Crowd:
        gap_m = _ON_DECK_M if self.pipe else _BYSTANDER_GAP_M
        standing = crowd.bystanders(self.ground, self.course, spec.bystanders, gap_m, athlete.kit, rng)
        reached = [share for share in spec.crossing_at if share < (spec.fall_at or 1)]
        crossing = [crowd.crosser(self.ground, self.course, athlete, share, rng) for share in reached]
        return crowd.Crowd([athlete, *crossing, *standing], rng)


def _discipline(spec: WorldSpec) -> Discipline:
    usual = DISCIPLINES[spec.discipline]
    top_speed_m_s, length_m = spec.top_speed_m_s or usual.top_speed_m_s, spec.length_m or usual.length_m
    return replace(usual, top_speed_m_s=top_speed_m_s, length_m=length_m)


def _hill(spec: WorldSpec, discipline: Discipline, rng: np.random.Generator) -> hill.Hill:
    if isinstance(spec.terrain, DemSpec):
        return hill.surveyed(spec.terrain, discipline.length_m)
    if isinstance(spec.terrain, RecordedSpec):
        return recorded(spec.terrain, discipline.length_m)
    return hill.piste(spec.terrain, discipline.length_m, stopping_m(discipline.top_speed_m_s), rng)


def _fall(spec: WorldSpec, rng: np.random.Generator) -> skiing.Fall | None:
    if spec.fall_at is None:
        return None
    return skiing.Fall(spec.fall_at, slowing_m_s2=rng.uniform(4.5, 8.0), spin_rad=rng.uniform(-2.5, 2.5))
