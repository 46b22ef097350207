"""Hills: the ground and the way down it, made up or taken from a GeoTIFF."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError, needs_extra
from skytrail.geometry.geodesy import LocalFrame
from skytrail.site.zones import Zone
from skytrail_hil.world import paths
from skytrail_hil.world.ground import Ground
from skytrail_hil.world.spec import DemSpec, PisteSpec

CELL_M = 4.0
MARGIN_M = 200.0
"""How far the ground's grid reaches past the course."""

PISTE_ORIGIN = LocalFrame(47.0, 11.0, 2000.0)
_ROLL_WAVELENGTHS_M = np.array([170.0, 105.0, 65.0])
_ROLL_SLOPE, _CROSS_FALL = 0.04, 0.09
_TURNING_M = 60.0
"""A course on real terrain takes about this far to swing into the fall line."""


@dataclass(frozen=True)
class Hill:
    origin: LocalFrame
    ground: Ground
    centre_ne_m: Floats
    """From the origin, with a point every `paths.STEP_M`."""
    speeds_m_s: Floats | None = None
    """At each of those points, if the way down is a skier's own line rather than a course's centre."""


def nodes_around(path_ne_m: Floats) -> Floats:
    """Rows x columns x 2: the nodes of a grid that covers a path and has one at the origin."""
    first = np.floor((path_ne_m.min(axis=0) - MARGIN_M) / CELL_M)
    last = np.ceil((path_ne_m.max(axis=0) + MARGIN_M) / CELL_M)
    north_m, east_m = (np.arange(low, high + 1) * CELL_M for low, high in zip(first, last, strict=True))
    return np.stack(np.meshgrid(north_m, east_m, indexing="ij"), axis=-1)


def ground_through(nodes_ne_m: Floats, heights_m: Floats) -> tuple[Ground, float]:
    """The ground, lowered so that it passes through the origin, and by how much."""
    north_m, east_m = nodes_ne_m[0, 0].tolist()
    zero_m = float(heights_m[round(-north_m / CELL_M), round(-east_m / CELL_M)])
    return Ground(np.ascontiguousarray(heights_m - zero_m, np.float64), (north_m, east_m), CELL_M), zero_m


def piste(spec: PisteSpec, length_m: float, run_out_m: float, rng: np.random.Generator) -> Hill:
    heading_rad, bend_m = rng.uniform(-math.pi, math.pi), rng.uniform(350, 550)
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    hill_from_map = np.array([[cos, sin], [-sin, cos]])
    along_m = np.arange(0, length_m, paths.STEP_M)
    aside_m = rng.uniform(-12, 12) * (1 - np.cos(math.tau * along_m / bend_m))
    centre_ne_m = paths.resampled(np.column_stack([along_m, aside_m]) @ hill_from_map)
    nodes_ne_m = nodes_around(centre_ne_m)
    down_m, right_m = np.moveaxis(nodes_ne_m @ hill_from_map.T, -1, 0)
    heights_m = _piste_heights_m(down_m, right_m, spec.slope_deg, max(length_m - run_out_m, 50.0), rng)
    return Hill(PISTE_ORIGIN, ground_through(nodes_ne_m, heights_m)[0], centre_ne_m)


def _piste_heights_m(
    down_m: Floats, right_m: Floats, slope_deg: float, finish_m: float, rng: np.random.Generator
) -> Floats:
    at_m = np.arange(0, finish_m + 40)
    pitch = (
        math.tan(math.radians(slope_deg))
        * paths.ramp(at_m, 2, 24)
        * paths.ramp(at_m, at_m[-1], finish_m - 20)
    )
    relief = paths.ramp(at_m, 10, 90) * paths.ramp(at_m, at_m[-1], finish_m - 60) * min(slope_deg / 15, 1)
    wavenumbers = math.tau / (_ROLL_WAVELENGTHS_M * rng.uniform(0.85, 1.15, 3))
    rolls_m = (np.sin(at_m[:, None] * wavenumbers + rng.uniform(0, math.tau, 3)) / wavenumbers).sum(axis=1)
    cross_fall = _CROSS_FALL * np.sin(at_m / rng.uniform(50, 90) + rng.uniform(0, math.tau))
    # The rolls lie askew, so that the ground under a lane differs from that under the line.
    askew_m = down_m + rng.uniform(-0.5, 0.5) * right_m
    uneven_m = _ROLL_SLOPE * np.interp(askew_m, at_m, rolls_m)
    uneven_m += np.interp(down_m, at_m, cross_fall) * 60 * np.tanh(right_m / 60)
    banks_m = 14 * paths.ramp(np.abs(right_m), 60, 190)
    return np.asarray(
        np.interp(down_m, at_m, relief) * uneven_m + banks_m - np.interp(down_m, at_m, np.cumsum(pitch))
    )


@lru_cache(maxsize=4)
def surveyed(spec: DemSpec, length_m: float) -> Hill:
    with needs_extra("hil"):
        from rasterio.fill import fillnodata
    from skytrail.site.geotiff import read_geotiff

    start = Zone("the start", (((spec.latitude_deg, spec.longitude_deg),),), area=False, buffer_m=length_m)
    terrain = read_geotiff(spec.path, around=start, cell_m=CELL_M)
    survey = terrain.in_frame(LocalFrame(spec.latitude_deg, spec.longitude_deg, 0.0))
    nodes_ne_m = nodes_around(np.array([[-length_m, -length_m], [length_m, length_m]]))
    heights_m = -survey.down_m(nodes_ne_m)
    filled_m = fillnodata(
        np.nan_to_num(heights_m), np.isfinite(heights_m), max_search_distance=len(heights_m)
    )
    ground, altitude_m = ground_through(nodes_ne_m, filled_m)
    centre_ne_m = _fall_line(ground, length_m)
    if (unknown := np.isnan(survey.down_m(centre_ne_m))).any():
        raise SkytrailError(
            f"{spec.path} has no heights {unknown.argmax() * paths.STEP_M:.0f} m down the fall line "
            "from the start; move the start, or set a shorter length_m"
        )
    return Hill(LocalFrame(spec.latitude_deg, spec.longitude_deg, altitude_m), ground, centre_ne_m)


def _fall_line(ground: Ground, length_m: float) -> Floats:
    """Downhill by the lie of the land, over its gullies and knolls."""
    lie = Ground(
        np.asarray(cv2.GaussianBlur(ground.grid_m, (0, 0), 30 / CELL_M), float), ground.corner_ne_m, CELL_M
    )
    places_ne_m, direction = [np.zeros(2)], np.array([1e-9, 0.0])
    for _ in range(math.ceil(length_m / CELL_M)):
        gradient = lie.gradients(places_ne_m[-1][None])[0]
        direction = direction - gradient / max(float(np.linalg.norm(gradient)), 0.1) * CELL_M / _TURNING_M
        direction = direction / np.linalg.norm(direction)
        places_ne_m.append(places_ne_m[-1] + CELL_M * direction)
    return paths.rounded(np.array(places_ne_m), CELL_M)
