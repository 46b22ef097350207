"""Made-up shoots with known cameras, and a judge of the rigs that are found for them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail_calibration.rig.model import Clock, RigCamera, about_up
from skytrail_calibration.shoot import NO_TRACK, Flight, Observations, Poses, Shoot, Survey, View

LENS = Camera.from_fov(1920, 1080, math.radians(62), (-0.1, 0.03, 0.0, 0.0, 0.0))
RUN_S, SPEED_M_S, SLOPE = 36.0, 14.0, 0.35


def wavy(random, span, step, sigma, *shape):
    knots = np.arange(-2 * step, span + 3 * step, step)
    return CubicSpline(knots, random.normal(0, sigma, (len(knots), *shape)))


@dataclass
class Athlete:
    """Runs, each a start on the true clock and a function of the time since."""

    runs: list
    run_s: float

    def __call__(self, time_s):
        place_m = np.full((len(time_s), 3), np.nan)
        for start_s, path in self.runs:
            rows = (time_s >= start_s) & (time_s <= start_s + self.run_s)
            place_m[rows] = path(time_s[rows] - start_s)
        return place_m

    @property
    def end_s(self):
        return self.runs[-1][0] + self.run_s


def roamer(random, span_s=90.0, height_m=5.0):
    """Round a field. With no height, a player on a pitch."""
    path = wavy(random, span_s, 4.0, 1.0, 3)
    return Athlete([(0.0, lambda t: path(t) * (11, 11, height_m) + (0, 0, 1 + 2 * height_m))], span_s)


def skier(random, runs=1, *, uneven=1.0, turns_m=4.0):
    """Southwards down a slope. With `uneven` at 0, every turn is like the last."""
    length_m = RUN_S * SPEED_M_S * 1.3
    phase, swing, bend, bumps = (
        wavy(random, length_m, step_m, sigma * uneven)
        for step_m, sigma in ((50, 0.5), (30, 0.2), (150, 6), (40, 0.7))
    )

    def run():
        pace, line = wavy(random, RUN_S, 6, 3 * uneven), wavy(random, RUN_S, 1.5, 0.25 * uneven, 3)
        speed_m_s = SPEED_M_S * (1 + 0.03 * uneven * random.normal())

        def path(t):
            y = speed_m_s * t + pace(t)
            x = turns_m * (1 + swing(y)) * np.sin(y / 7 + phase(y)) + bend(y)
            return np.column_stack([x, -y, 1 - SLOPE * y + bumps(y)]) + line(t) * (1, 1, 0.4)

        return path

    starts_s = np.cumsum(np.append(0, random.uniform(RUN_S + 30, RUN_S + 240, runs - 1)))
    return Athlete([(start_s, run()) for start_s in starts_s], RUN_S)


def looking(direction):
    """`enu_from_camera` with a level horizon, for one direction or many."""
    forward = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right, axis=-1, keepdims=True)
    return np.stack([forward, right, np.cross(forward, right)], axis=-1)


def stood(random, name, position_m, target_m, lens=LENS):
    askew = Rotation.from_rotvec(random.normal(0, 0.02, 3)).as_matrix()
    clock = Clock(-random.uniform(5, 90), random.normal(1, 4e-5))
    pose = np.array(position_m, float), looking(np.subtract(target_m, position_m)) @ askew
    return RigCamera(name, lens, *pose, clock, random.uniform(0.008, 0.025))


def ring(random, count):
    angles = np.arange(count) * math.tau / max(count, 3) + random.normal(0, 0.15, count)
    places_m = np.column_stack([50 * np.cos(angles), 50 * np.sin(angles), random.uniform(2, 9, count)])
    return [stood(random, f"cam{k}", place_m, (0, 0, 6)) for k, place_m in enumerate(places_m)]


def chain(random, count, apart_m):
    """On alternate sides of the course, looking up it."""
    cameras = []
    for k in range(count):
        y = 170 + k * apart_m + random.normal(0, 4)
        place_m = ((-1) ** k * random.uniform(22, 30), -y, random.uniform(3, 8) - SLOPE * y)
        cameras.append(stood(random, f"cam{k}", place_m, (0, 50 - y, SLOPE * (50 - y))))
    return cameras


def film(
    random, camera, athlete, *, noise_px=1.0, false=0.03, bystanders=0, reach_m=150, shake_px=0.0, span_s=None
):
    """Misses, false hits and stale repeats included. Half of the bystanders walk about."""
    start_s, end_s = span_s or (camera.clock.offset_s, athlete.end_s + 5)
    frame_s = np.arange(
        *camera.clock.own_s(np.array([start_s, end_s])), 1 / random.choice([25, 29.97, 50, 59.94])
    )
    size, pixel = (camera.lens.width, camera.lens.height), np.zeros((len(frame_s), 2))
    for _ in range(2):
        point = (
            athlete(camera.clock.rig_s(camera.exposed_s(frame_s, np.nan_to_num(pixel)))) - camera.position_m
        ) @ camera.enu_from_camera
        pixel = camera.lens.pixels(point)
    pixel[~(np.linalg.norm(point, axis=1) < reach_m)] = np.nan
    since_s = frame_s - frame_s[0]
    pixel += wavy(random, since_s[-1], 2.0, shake_px, 2)(since_s)
    people = [pixel]
    for k in range(bystanders):
        people.append(
            random.uniform(0.1, 0.9, 2) * size
            + wavy(random, since_s[-1], 5.0, 120 * (k % 2), 2)(since_s) * (1, 0.2)
        )
    people = [person + random.normal(0, noise_px, pixel.shape) for person in people]
    stale = np.flatnonzero(random.random(len(pixel) - 1) < false / 3)
    people[0][stale + 1] = people[0][stale]
    people.append(np.where(random.random((len(pixel), 1)) < false, random.random(pixel.shape) * size, np.nan))
    pixel, time_s = np.stack(people, axis=1).reshape(-1, 2), frame_s.repeat(len(people))
    is_seen = ((pixel > 0) & (pixel < size)).all(axis=1) & (random.random(len(pixel)) > 0.05)
    return View(
        camera.name,
        camera.name.partition("/")[0],
        size,
        camera.lens,
        points(time_s[is_seen], pixel[is_seen], noise_px),
    )


def points(time_s, pixel, sigma_px=1.0):
    count = len(time_s)
    return Observations(
        time_s,
        pixel,
        np.full(count, max(sigma_px, 1.0)),
        np.full((count, 2), np.nan),
        np.full(count, NO_TRACK),
    )


def fly(random, name, athlete, runs=slice(None), gnss_m=0.03, askew_rad=0.004):
    """A flight over these runs, with a drifting receiver and a gimbal that sits askew; and its true clock."""
    starts_s = np.array([start_s for start_s, _ in athlete.runs[runs]])
    time_s = (starts_s[:, None] + np.arange(0.01, athlete.run_s, 1 / 30)).ravel()
    since_s, target_m = time_s - time_s[0], athlete(time_s)
    lane = np.vstack(
        [
            np.polyval(np.polyfit(t - t[0], m, 4), (t - t[0])[:, None])
            for t, m in zip(
                time_s.reshape(len(starts_s), -1), target_m.reshape(len(starts_s), -1, 3), strict=True
            )
        ]
    )
    position_m = lane + np.array([-12, 25, 28])
    logged = looking(target_m - position_m + wavy(random, since_s[-1], 1.0, 1.0, 3)(since_s))
    true = (
        about_up(random.normal(0, askew_rad))
        @ logged
        @ Rotation.from_rotvec(random.normal(0, askew_rad, 3)).as_matrix()
    )
    point = np.einsum("ni,nij->nj", target_m - position_m, true)
    pixel = (
        LENS.pixels(point)
        + wavy(random, since_s[-1], 0.2, 1.0, 2)(since_s)
        + random.normal(0, 0.5, (len(point), 2))
    )
    range_m = np.linalg.norm(point, axis=1) + wavy(random, since_s[-1], 8.0, 0.4)(since_s)
    clock = Clock(time_s[0] - random.uniform(2, 60))
    own_s, ones = clock.own_s(time_s), np.ones(len(time_s))
    drifted_m = position_m + wavy(random, since_s[-1], 60.0, gnss_m, 3)(since_s)
    path = Poses(own_s, drifted_m, logged, gnss_m * np.ones_like(position_m), 0.008 * ones)
    flight = Flight(path, path, None, range_m, ones)
    return View(
        name, name.partition("/")[0], (LENS.width, LENS.height), LENS, points(own_s, pixel, 1.5), flight
    ), clock


class Scene(NamedTuple):
    shoot: Shoot
    cameras: dict
    clocks: dict

    def with_views(self, **changes):
        views = tuple(replace(view, **changes.get(view.name, {})) for view in self.shoot.views)
        return self._replace(shoot=replace(self.shoot, views=views))

    def surveyed(self, *names, geodetic=False, moved=lambda place_m: place_m):
        places_m = {name: moved(self.cameras[name].position_m) for name in names or self.cameras}
        return self._replace(shoot=replace(self.shoot, survey=Survey(places_m, geodetic=geodetic)))


def scene(random, cameras, athlete, flights=(), **filming):
    views = [view for view, _ in flights] + [film(random, camera, athlete, **filming) for camera in cameras]
    clocks = {view.name: clock for view, clock in flights} | {camera.name: camera.clock for camera in cameras}
    shoot = Shoot(Path("shoot"), tuple(views), origin=LocalFrame(47.0, 11.0, 2000.0) if flights else None)
    return Scene(shoot, {camera.name: camera for camera in cameras}, clocks)


def save(made, folder):
    for view in made.shoot.views:
        (folder / view.name).mkdir(parents=True)
        write_camera(view.lens, folder / view.name / "camera.yaml")
        rows = np.column_stack([view.observations.time_s, view.observations.pixel])
        np.savetxt(folder / view.name / "points.csv", rows, "%.5f", ",", header="time_s,x,y", comments="")
    return folder


def field(random, count=4, height_m=5.0, span_s=60.0, **filming):
    return scene(random, ring(random, count), roamer(random, span_s, height_m), **filming)


def course(random, count, apart_m, runs=1, gnss_m=None, bystanders=2, **shape):
    athlete = skier(random, runs, **shape)
    batteries = [slice(first, first + 5) for first in range(0, runs, 5)] if gnss_m else []
    flights = [fly(random, f"drone/{k}", athlete, part, gnss_m) for k, part in enumerate(batteries)]
    return scene(random, chain(random, count, apart_m), athlete, flights, bystanders=bystanders)


def _long_views(random):
    """Further back and higher up, each camera has a third of the run."""
    cameras = []
    for k in range(4):
        y = 130 + 70 * k
        place_m = ((-1) ** k * random.uniform(50, 70), -y - 90, random.uniform(15, 30) - SLOPE * (y + 90))
        cameras.append(stood(random, f"cam{k}", place_m, (0, -y, -SLOPE * y)))
    return scene(random, cameras, skier(random), reach_m=260, noise_px=0.5)


def _strangers(random):
    """Each camera films another run."""
    cameras = chain(random, 3, 20)
    parts = [scene(random, [camera], skier(random), bystanders=2) for camera in cameras]
    views = tuple(part.shoot.views[0] for part in parts)
    # No clock is right.
    clocks = {camera.name: Clock(1e4 * k) for k, camera in enumerate(cameras)}
    return Scene(Shoot(Path("shoot"), views), {camera.name: camera for camera in cameras}, clocks)


def _other_run(random):
    """The drone follows one run, and the cameras film the next down the same course."""
    athlete = skier(random, 2)
    return scene(
        random,
        chain(random, 2, 170),
        replace(athlete, runs=athlete.runs[:1]),
        [fly(random, "drone/0", athlete, slice(1, 2))],
    )


KINDS = {
    "field": field,
    "field, two cameras": lambda random: field(random, 2),
    "field, crowd": lambda random: field(random, bystanders=4, false=0.2),
    "flat pitch": lambda random: field(random, 3, 0.0),
    "flat pitch, two cameras": lambda random: field(random, 2, 0.0),
    "chain, one run, long views": _long_views,
    "chain, one run, short views": lambda random: course(random, 4, 30),
    "chain, five runs": lambda random: course(random, 5, 40, 5),
    "chain of pairs, five runs": lambda random: course(random, 3, 75, 5),
    "drone, one run": lambda random: course(random, 3, 140, gnss_m=0.03),
    "drone, one run, plain GNSS": lambda random: course(random, 3, 140, gnss_m=1.2),
    "drone, twenty runs": lambda random: course(random, 2, 250, 20, gnss_m=0.03),
    "even rhythm": lambda random: course(random, 3, 30, uneven=0.0),
    "even rhythm, drone": lambda random: course(random, 2, 170, gnss_m=0.03, uneven=0.0),
    "straight line": lambda random: course(random, 3, 30, uneven=0.0, turns_m=0.0),
    "straight line, drone": lambda random: course(random, 2, 170, gnss_m=0.03, uneven=0.0, turns_m=0.0),
    "no overlap": lambda random: course(random, 2, 250),
    "different athletes": _strangers,
    "different runs, drone": _other_run,
}


def make(kind, seed=0):
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]))


class Error(NamedTuple):
    position_m: float
    angle_deg: float
    clock_s: float


def errors(made, rig, *, as_it_stands=False):
    """Each placed view's. A rig without a drone is first turned, shifted and scaled onto the truth."""
    fixed = [name for name, camera in rig.cameras.items() if not camera.mounting]
    own, true = (
        np.reshape([cameras[name].position_m for name in fixed], (-1, 3))
        for cameras in (rig.cameras, made.cameras)
    )
    turns = [made.cameras[name].enu_from_camera @ rig.cameras[name].enu_from_camera.T for name in fixed]
    turn = np.eye(3)
    if not as_it_stands and len(fixed) == len(rig.cameras):
        turn = Rotation.from_matrix(turns).mean().as_matrix()
        own, true = (own - own.mean(axis=0)) @ turn.T, true - true.mean(axis=0)
        own *= np.linalg.norm(true) / np.linalg.norm(own)
    poses = {
        name: (math.dist(own[k], true[k]), math.degrees(Rotation.from_matrix(turns[k] @ turn.T).magnitude()))
        for k, name in enumerate(fixed)
    }
    tied = [
        view
        for view in made.shoot.views
        if view.name in rig.cameras and rig.cameras[view.name].quality.sightings
    ]
    zero, found = tied[0].name if tied else "", {}
    for view in tied:
        own_s = np.median(view.observations.time_s)
        on_first_s = rig.cameras[zero].clock.own_s(rig.cameras[view.name].clock.rig_s(own_s))
        late_s = made.clocks[zero].rig_s(on_first_s) - made.clocks[view.name].rig_s(own_s)
        found[view.name] = Error(*poses.get(view.name, (0.0, 0.0)), abs(float(late_s)))
    return found


def is_wrong(error):
    return error.position_m > 5 or error.angle_deg > 3 or error.clock_s > 0.1
