"""What stands still in one camera's picture of a pool: deck, stands, floor, ropes, flags and blocks."""

import colorsys
from typing import NamedTuple

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail_hil.pool.race import DECK_M, LANE_M, SIZE_PX, WATER_INDEX, Race, seeming_depth
from skytrail_hil.pool.swimmer import BLOCK_TOP_M

_FLOOR_M = 2.0
_RED, _WHITE, _YELLOW, _BLUE, _GREEN = (
    (45, 40, 215),
    (240, 240, 240),
    (40, 205, 240),
    (185, 70, 25),
    (70, 150, 30),
)


class Hall(NamedTuple):
    picture: Image
    """With the water as still as glass, and no reflection in it."""
    surface: Floats
    """For each pixel: north and east on the water, the metres that it spans (0 off the water), and the share
    of light that is reflected."""
    water_bgr: Floats
    fittings: Floats
    """Capsules."""
    paints: Floats


def colour(
    rng: np.random.Generator,
    hue: tuple[float, float],
    saturation: tuple[float, float],
    value: tuple[float, float],
) -> Floats:
    rgb = colorsys.hsv_to_rgb(*(rng.uniform(*span) for span in (hue, saturation, value)))
    return np.asarray(255 * np.array(rgb[::-1]))


def build_hall(race: Race, rng: np.random.Generator) -> Hall:
    pixels = np.indices(SIZE_PX).T.reshape(-1, 2) + 0.5
    rays = (race.camera.rays(pixels) @ race.pose.ned_from_camera.T).astype(np.float32)
    eye, steepness = race.pose.position_ned_m.astype(np.float32), np.maximum(rays[:, 2], 1e-3)
    size_m = np.array([race.length_m, race.width_m], np.float32)

    def meeting(down_m: Floats | float) -> Floats:
        return np.asarray(eye[:2] + rays[:, :2] * ((down_m - eye[2]) / steepness)[:, None])

    def outside_m(places_m: Floats) -> Floats:
        beyond_m = np.abs(places_m - size_m / 2) - size_m / 2
        return np.maximum(beyond_m[:, 0], beyond_m[:, 1])

    deck_m, water_m, floor_m = meeting(-DECK_M), meeting(0), meeting(_FLOOR_M * seeming_depth(steepness))
    is_open = outside_m(deck_m) < 0
    is_water = is_open & (outside_m(water_m) < 0)
    water_bgr = colour(rng, (0.48, 0.6), (0.5, 0.95), (0.55, 0.9))
    picture = _deck(deck_m, outside_m(deck_m), rng)
    picture[is_open] = colour(rng, (0.1, 0.65), (0.05, 0.8), (0.4, 0.85))
    picture[is_water] = (
        water_bgr * _floor(race, floor_m[is_water], outside_m(floor_m)[is_water], rng)[:, None]
    )
    pixel_m = is_water * -eye[2] / steepness / np.float32(race.camera.fx)
    # Schlick's form of Fresnel's equations.
    least = ((WATER_INDEX - 1) / (WATER_INDEX + 1)) ** 2
    surface = np.column_stack([water_m, pixel_m, least + (1 - least) * (1 - steepness) ** 5])
    smooth = cv2.GaussianBlur(picture.reshape(*SIZE_PX[::-1], 3), (0, 0), 0.7)
    return Hall(
        np.asarray(smooth, np.uint8), surface.reshape(*SIZE_PX[::-1], 4), water_bgr, *_fittings(race, rng)
    )


def _deck(places_m: Floats, outside_m: Floats, rng: np.random.Generator) -> Image:
    """Tiles, a gutter round the water, and further off the patchwork of a crowd."""
    tiles = colour(rng, (0, 1), (0, 0.35), (0.45, 0.9)) * rng.normal(1, 0.025, (256, 1))
    crowd = rng.uniform(40, 130, (256, 1)) + rng.uniform(-15, 25, (256, 3))
    palette = (
        np.vstack([tiles, crowd, colour(rng, (0, 1), (0, 0.3), (0.3, 0.95))]).clip(0, 255).astype(np.uint8)
    )
    cells = np.floor(places_m / 0.5).astype(np.int32) & 63
    choice = rng.integers(256, size=(64, 64))[cells[:, 0], cells[:, 1]] + 256 * (
        outside_m > rng.uniform(3.5, 9)
    )
    return palette[np.where(outside_m < 0.35, 512, choice)]


def _floor(race: Race, places_m: Floats, outside_m: Floats, rng: np.random.Generator) -> Floats:
    """Its brightness: a dark line down each lane, with a bar across each end."""
    from_wall_m = race.length_m / 2 - np.abs(places_m[:, 0] - race.length_m / 2)
    aside_m = np.abs(places_m[:, 1] % LANE_M - LANE_M / 2)
    is_line = (from_wall_m > 2) & (aside_m < np.where(from_wall_m < 2.25, 0.5, 0.125))
    light = 1 + 0.08 * np.sin(places_m @ rng.normal(0, 0.2, 2) + rng.uniform(0, 6))
    return np.asarray(np.where(outside_m > 0, 0.88, np.where(is_line, rng.uniform(0.35, 0.7), light)))


def _fittings(race: Race, rng: np.random.Generator) -> tuple[Floats, Floats]:
    rows: list[tuple[float, ...]] = []

    def add(
        start_m: tuple[float, ...], end_m: tuple[float, ...], radius_m: float, bgr: Floats | tuple[int, ...]
    ) -> None:
        rows.append((*start_m, radius_m, *end_m, radius_m, *bgr))

    length_m, width_m = race.length_m, race.width_m
    inner, outer, flags = rng.permutation([_BLUE, _YELLOW, _GREEN, _RED])[:3]
    is_striped, block_bgr = rng.random() < 0.6, colour(rng, (0, 1), (0, 0.8), (0.4, 1))
    for rope in range(1, race.lanes):
        own = inner if abs(rope - race.lanes / 2) < 2 else outer
        for north_m in range(length_m):
            bgr = _RED if not 5 <= north_m < length_m - 5 else _WHITE if is_striped and north_m % 2 else own
            add((north_m, rope * LANE_M, -0.02), (north_m + 1, rope * LANE_M, -0.02), 0.06, bgr)
    for north_m in (5, length_m - 5):
        add((north_m, -0.3, -1.9), (north_m, width_m + 0.3, -1.9), 0.008, _WHITE)
        for east_m in (-0.3, width_m + 0.3):
            add((north_m, east_m, -DECK_M), (north_m, east_m, -1.9), 0.025, _WHITE)
        for number, east_m in enumerate(np.arange(0, width_m, 0.45).tolist()):
            add((north_m, east_m, -1.85), (north_m, east_m, -1.65), 0.05, flags if number % 2 else _WHITE)
    for east_m in ((np.arange(race.lanes) + 0.5) * LANE_M).tolist():
        add((-0.4, east_m, -DECK_M), (-0.35, east_m, -0.5), 0.15, _WHITE)
        for aside_m in (-0.2, -0.1, 0, 0.1, 0.2):
            add(
                (-0.7, east_m + aside_m, -BLOCK_TOP_M),
                (-0.05, east_m + aside_m, 0.1 - BLOCK_TOP_M),
                0.06,
                block_bgr,
            )
    table = np.array(rows, float)
    return table[:, :8].reshape(-1, 2, 4), table[:, 8:]
