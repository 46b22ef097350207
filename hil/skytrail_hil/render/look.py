"""How a world looks from anywhere: its sun, the light and grain of its snow, and what stands on it."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail_hil.world import World, body, scenery

LIGHT_CELL_M = 0.5
GRAIN_CELL_M = 0.06
GRAIN_SIDE = 1024
"""The grain repeats after this many cells, 61 m."""

_SUNLIT_BGR, _SHADED_BGR = np.array([240.0, 236.0, 232.0]), np.array([188.0, 163.0, 146.0])
_DYE_BGR, _DYE_ASIDE_M = (228.0, 190.0, 140.0), 3.5
_GATE_BGR = np.array([(40.0, 40.0, 205.0), (190.0, 80.0, 30.0)])
_BARK_BGR = (45.0, 58.0, 78.0)
_SUBPIXEL_BITS = 4


class Look:
    def __init__(self, world: World) -> None:
        rng = np.random.default_rng([world.seed, 1])
        azimuth_rad, elevation_rad = rng.uniform(0, math.tau), math.radians(rng.uniform(45, 60))
        level = math.cos(elevation_rad)
        self.to_sun_ned = np.array(
            [level * math.cos(azimuth_rad), level * math.sin(azimuth_rad), -math.sin(elevation_rad)]
        )
        self.shadow_bgr = _SHADED_BGR / _SUNLIT_BGR
        """What a shadow leaves of the light."""
        self.light = _light(world, self.to_sun_ned)
        """The snow's colour every LIGHT_CELL_M from the ground's corner. Rows run north."""
        self.grain = _grain(world.heading_rad, rng)
        """Levels of detail, each half the size of the last, stacked downwards. 128 is neutral."""
        gates = scenery.gate_capsules(world.ground, world.course, world.discipline.has_panels)
        self.gate_shadows = shadows_of(world, self.to_sun_ned, gates, world.gates_ned_m)
        self.scenery = np.concatenate([world.tree_capsules.reshape(-1, 2, 4), gates.reshape(-1, 2, 4)])
        self.paints = _paints(world, gates, rng)
        """For everyone's limbs and then the scenery: blue, green, red, and whether it is foliage."""
        self.dress(world.crowd.kits)

    def dress(self, kits: Floats) -> None:
        """Give everyone these clothes from now on."""
        limbs = kits[:, body.LIMB_PARTS].reshape(-1, 3)
        self.paints[: len(limbs), :3] = limbs


@lru_cache(maxsize=1)
def look_of(world: World) -> Look:
    """All of a world's cameras share one."""
    return Look(world)


def shadows_of(world: World, to_sun_ned: Floats, capsules: Floats, feet_ned_m: Floats) -> Floats:
    """Capsules (things x parts x 2 x 4) cast along the sunlight onto the slope at each thing's feet."""
    shadows = capsules.copy()
    normals = np.column_stack([world.ground.gradients(feet_ned_m[:, :2]), np.ones(len(feet_ned_m))])
    above_m = np.einsum("tpei,ti->tpe", feet_ned_m[:, None, None] - capsules[..., :3], normals)
    # A sun that grazes the slope would throw shadows without end.
    rise = np.maximum(-normals @ to_sun_ned, 0.3)[:, None, None]
    shadows[..., :3] -= (above_m / rise)[..., None] * to_sun_ned
    return shadows


def _light(world: World, to_sun_ned: Floats) -> Image:
    ground = world.ground
    north, east = np.gradient(ground.grid_m, ground.cell_m)
    facing = -(north * to_sun_ned[0] + east * to_sun_ned[1] + to_sun_ned[2]) / np.sqrt(1 + north**2 + east**2)
    # The camera exposes for the snow.
    lit = np.clip(0.85 + 1.1 * (facing - np.median(facing)), 0.25, 1.1)
    coarse = (_SHADED_BGR + lit[..., None] * (_SUNLIT_BGR - _SHADED_BGR)).round().astype(np.uint8)
    scale = ground.cell_m / LIGHT_CELL_M
    light = np.asarray(cv2.resize(coarse, None, fx=scale, fy=scale), np.uint8)
    # Resizing leaves half a coarse cell before the first node.
    light = np.ascontiguousarray(light[int(scale / 2) :, int(scale / 2) :])

    def cells(points_m: Floats) -> NDArray[np.int32]:
        north_east = (points_m[..., :2] - ground.corner_ne_m) / LIGHT_CELL_M
        return np.ascontiguousarray(north_east[..., ::-1] * 2**_SUBPIXEL_BITS, np.int32)

    if len(world.gates_ned_m):
        dye = [
            cells(world.course.beside(world.course.swing_m + side * _DYE_ASIDE_M)[::4]) for side in (-1, 1)
        ]
        cv2.polylines(light, dye, False, _DYE_BGR, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    shadows = shadows_of(world, to_sun_ned, world.tree_capsules, world.trees[:, :3]).reshape(-1, 2, 1, 4)
    turns = np.linspace(0, math.tau, 10, endpoint=False)
    rims_m = shadows[..., :2] + shadows[..., 3:] * np.column_stack([np.cos(turns), np.sin(turns)])
    for tier in cells(rims_m).reshape(-1, 2 * len(turns), 2):
        cv2.fillConvexPoly(light, cv2.convexHull(tier), _SHADED_BGR.tolist(), cv2.LINE_AA, _SUBPIXEL_BITS)
    return light


def fractal(side: int, smoothness: float, rng: np.random.Generator) -> Floats:
    """Tiling noise of unit deviation. Its amplitude falls as the frequency to the power of `smoothness`."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 4 / side
    phases = np.exp(1j * rng.uniform(0, math.tau, frequency.shape))
    noise = np.fft.irfft2(phases * frequency**-smoothness)
    return np.asarray((noise - noise.mean()) / noise.std(), np.float32)


def _grain(heading_rad: float, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Wind-blown unevenness, and the tracks of earlier skiers."""
    tracks = np.zeros((GRAIN_SIDE, GRAIN_SIDE), np.uint8)
    for _ in range(160):
        angles_rad = heading_rad + rng.normal(0, 0.3) + np.linspace(-0.5, 0.5, 24) * rng.uniform(-1.2, 1.2)
        steps = rng.uniform(4, 14) * np.column_stack([np.sin(angles_rad), np.cos(angles_rad)])
        track = rng.uniform(0, GRAIN_SIDE, 2) + np.cumsum(steps, axis=0)
        tiled = [(track + GRAIN_SIDE * (np.array(tile) - 1)).astype(np.int32) for tile in np.ndindex(3, 3)]
        cv2.polylines(tracks, tiled, False, (rng.uniform(5, 20),), 1, cv2.LINE_AA)
    level = (128 + 6.0 * fractal(GRAIN_SIDE, 1.15, rng) - tracks).clip(0, 255).astype(np.uint8)
    grain, top = np.zeros((2 * GRAIN_SIDE, GRAIN_SIDE), np.uint8), 0
    while (side := len(level)) > 1:
        grain[top : top + side, :side], top = level, top + side
        level = np.asarray(cv2.resize(level, (side // 2, side // 2), interpolation=cv2.INTER_AREA), np.uint8)
    return grain


def _paints(world: World, gates: Floats, rng: np.random.Generator) -> Floats:
    people = np.zeros((len(world.crowd.kits), len(body.LIMB_PARTS), 4))
    trees, poles = np.ones((*world.tree_capsules.shape[:2], 4)), np.zeros((*gates.shape[:2], 4))
    trees[..., :3] = rng.uniform((42, 68, 36), (58, 92, 58), (len(trees), 1, 3))
    trees[:, 0] = *_BARK_BGR, 0
    poles[..., :3] = _GATE_BGR[np.arange(len(gates)) % 2, None]
    return np.concatenate([paints.reshape(-1, 4) for paints in (people, trees, poles)])
