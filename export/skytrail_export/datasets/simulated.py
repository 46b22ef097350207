"""A labelled set of skiers and gates from the simulator, seen from the air and from the ground."""

import cmath
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.geometry.box import Box
from skytrail.geometry.camera import Camera
from skytrail.geometry.window import Window, cut
from skytrail_export.datasets.dataset import ATHLETE, GATE, SPLITS, Label, frame_name
from skytrail_export.datasets.store import WINDOWS_KEY, YAML_NAME, Shelf, whole_folder, write_yaml
from skytrail_export.datasets.windows import Shape, circle, flight_window, labels_in, log_uniform
from skytrail_hil.render.look import look_of
from skytrail_hil.render.renderer import EXPOSURE_S, Exposure, Renderer
from skytrail_hil.world import Pose, World, WorldSpec, body, scenery, sight
from skytrail_hil.world.course import DISCIPLINES
from skytrail_hil.world.spec import PisteSpec

NAMES = (ATHLETE, GATE)

_FRAME = 1280, 720
_HELD_OUT = 0.1
"""The share of the pictures in each of val and test."""
_WINDOWS_A_WORLD, _FRAMES_A_WORLD, _FEWEST_A_WORLD = 250, 40, 20
_FROM_THE_GROUND, _ON_A_GATE, _ON_ANOTHER = 0.25, 0.15, 0.2
_LEAST_VISIBLE = 0.4
_WARDROBE = 200
_RIM = circle(8)


class _Visit(NamedTuple):
    """One world, and the pictures to take of it."""

    name: str
    split: str
    discipline: str
    pictures: int


def simulate(
    out: Path,
    count: int,
    *,
    size: int | None,
    seed: int = 0,
    workers: int = 1,
    overwrite: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> Path:
    """Write windows of `size` px, or whole frames for None. The same seed gives the same files."""
    a_world = _WINDOWS_A_WORLD if size else _FRAMES_A_WORLD
    visits = list(_visits(count, a_world, seed))
    # Starting a process costs as much as a world or two.
    workers = min(workers, count // (4 * a_world) + 1)
    with whole_folder(out, overwrite=overwrite) as folder:
        visit = partial(_visit, folder, size)
        # The first is drawn here, so that the workers find Numba's cache filled.
        advance(visit(visits[0]))
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            for done in (pool.map if workers > 1 else map)(visit, visits[1:]):
                advance(done)
        parts = {split: f"images/{split}" for split in SPLITS}
        write_yaml(folder / YAML_NAME, NAMES, parts, **{WINDOWS_KEY: size is not None})
    return out / YAML_NAME


def _visits(count: int, most: int, seed: int) -> Iterator[_Visit]:
    """No world is in two splits, and each split has every discipline if it is large enough."""
    held_out, disciplines = round(count * _HELD_OUT), list(DISCIPLINES)
    for split, pictures in zip(SPLITS, (count - 2 * held_out, held_out, held_out), strict=True):
        worlds = max(math.ceil(pictures / most), min(len(disciplines), pictures // _FEWEST_A_WORLD))
        for index in range(worlds):
            discipline = disciplines[index % len(disciplines)]
            share = len(range(index, pictures, worlds))
            yield _Visit(f"{discipline}-{seed}-{split}{index}", split, discipline, share)


def _visit(folder: Path, size: int | None, visit: _Visit) -> int:
    cv2.setNumThreads(1)
    studio, shelf = _Studio(visit.discipline, Random(visit.name)), Shelf(folder, visit.split, NAMES)
    for number in range(1, visit.pictures + 1):
        shelf.add(frame_name(visit.name, number), *studio.picture(size))
    return visit.pictures


def _world(discipline: str, random: Random) -> World:
    spec: dict[str, object] = {"discipline": discipline, "bystanders": random.randint(3, 12)}
    if discipline != "halfpipe":
        spec |= {
            "terrain": PisteSpec(slope_deg=random.uniform(8, 34)),
            "length_m": random.uniform(200, 300),
            "fall_at": random.uniform(0.5, 0.8) if random.random() < 0.5 else None,
            "crossing_at": (random.uniform(0.2, 0.5),),
            "groves_at": (random.uniform(0.15, 0.85),) * (random.random() < 0.6),
        }
    # Far above the seeds that people give to `hil run`, so that no flight meets a world from the set.
    return World(WorldSpec.model_validate(spec), random.randrange(2**40, 2**48))


class _Studio:
    def __init__(self, discipline: str, random: Random) -> None:
        self._random, self._rng = random, np.random.default_rng(random.getrandbits(64))
        self._world = world = _world(discipline, random)
        self._lens = Camera.from_fov(
            *_FRAME, math.radians(random.uniform(35, 62)), (random.uniform(-0.1, 0),)
        )
        self._renderer = Renderer(world, self._lens, world.seed)
        self._gates = scenery.gate_capsules(world.ground, world.course, world.discipline.has_panels)
        self._kits = np.array([body.random_kit(self._rng) for _ in range(_WARDROBE)])

    def picture(self, size: int | None) -> tuple[Image, list[Label]]:
        # New clothes each time, since a world costs as much as fifty windows.
        look_of(self._world).dress(self._rng.choice(self._kits, len(self._world.crowd.kits)))
        time_s = self._moment()
        exposure, subject = self._shot(time_s)
        shapes = self._shapes(time_s, exposure.closing)
        if size is None:
            whole = Box(0, 0, *_FRAME)
            image, _ = self._renderer.region(time_s, exposure, whole)
            return image, labels_in(Window(*whole.centre, *_FRAME), _FRAME, shapes.values(), _FRAME)
        boxes = [shapes[subject].box] if subject in shapes else []
        window = flight_window(boxes, _FRAME, size, self._random)
        corners = window.frame_from_cut((1, 1)) @ np.array([[0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 1]])
        image, corner = self._renderer.region(time_s, exposure, Shape("", corners.T).box)
        image = cut(image, window._replace(x=window.x - corner.x, y=window.y - corner.y), (size, size))
        return image, labels_in(window, (size, size), shapes.values(), _FRAME)

    def _moment(self) -> float:
        world = self._world
        if world.fall_s is not None and self._random.random() < 0.2:
            return self._random.uniform(world.fall_s, world.stop_s)
        if world.pipe and self._random.random() < 0.5:
            hit = self._random.choice(world.pipe.hits)
            return hit.take_off_s + self._random.random() * hit.air_time_s
        return self._random.uniform(world.start_s - 1, world.stop_s)

    def _shot(self, time_s: float) -> tuple[Exposure, tuple[str, int]]:
        """A camera that has someone, or a gate, in view. A drone keeps pace; one on the ground pans."""
        world, random, draw = self._world, self._random, self._random.random()
        if draw < _ON_A_GATE and len(self._gates):
            subject = GATE, random.randrange(len(self._gates))
            target_m = self._gates[subject[1], 0, :, :3].mean(axis=0)
        else:
            subject = ATHLETE, random.randrange(len(world.crowd.kits)) if draw > 1 - _ON_ANOTHER else 0
            target_m = world.joints_ned_m(time_s)[subject[1], body.PELVIS]
        is_drone = random.random() > _FROM_THE_GROUND * (2 if world.pipe else 1)
        eye_m = self._place(target_m, is_drone=is_drone)
        off_centre = self._rng.normal(0, 0.06 * self._lens.fov_rad, 3)
        aim_m = target_m + off_centre * np.linalg.norm(target_m - eye_m)
        moved_m = world.athlete(time_s).velocity_ned_m_s * EXPOSURE_S * random.uniform(0.6, 1.1)
        pans = is_drone or random.random() < 0.3
        opening = Pose.looking_at(eye_m - moved_m * is_drone, aim_m - moved_m * pans)
        return Exposure(opening, Pose.looking_at(eye_m, aim_m)), subject

    def _place(self, target_m: Floats, *, is_drone: bool) -> Floats:
        random = self._random
        if self._world.pipe and not is_drone and random.random() < 0.6:
            return np.asarray(
                random.choice(self._world.pipe.viewpoints(8))[0] + self._rng.uniform(-1.5, 1.5, 3)
            )
        away_m = log_uniform(10, 60, random) if is_drone else log_uniform(7, 80, random)
        offset_m = cmath.rect(away_m, random.uniform(0, math.tau))
        north_m, east_m = target_m[0] + offset_m.real, target_m[1] + offset_m.imag
        above_m = random.uniform(10, 32) if is_drone else log_uniform(1.4, 8, random)
        return np.array([north_m, east_m, -self._world.height_m(north_m, east_m) - above_m])

    def _shapes(self, time_s: float, pose: Pose) -> dict[tuple[str, int], Shape]:
        world = self._world
        people = sight.person_outlines(
            self._lens, pose, world.joints_ned_m(time_s), world.ground, world.tree_capsules
        )
        gates = sight.gate_outlines(self._lens, pose, self._gates, world.ground, world.tree_capsules)
        return {
            (name, number): Shape(name, (discs[:, None, :2] + discs[:, None, 2:] * _RIM).reshape(-1, 2))
            for name, outlines in ((ATHLETE, people), (GATE, gates))
            for number, discs, visible in outlines
            if visible >= _LEAST_VISIBLE
        }
