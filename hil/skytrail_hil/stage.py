"""A scenario made concrete by a seed, and the files that a pilot would bring to that hill."""

import math
from functools import cached_property
from pathlib import Path
from random import Random

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail.config import Config, write_config
from skytrail.config.read import validated
from skytrail.geometry import rotation
from skytrail.geometry.camera_file import write_camera
from skytrail.site.kml import write_kml
from skytrail.site.terrain import Terrain, write_terrain
from skytrail.site.zones import Ring, Zone, Zones
from skytrail_hil.aircraft.vehicle import Start
from skytrail_hil.faults import schedule
from skytrail_hil.scenario import Scenario
from skytrail_hil.world import World

CONFIG_NAME = "drone.toml"
KEEP_OUT_M = 15.0
"""To each side of a cable."""
_BEYOND_ENDS_M = 60.0
"""The corridor runs on this far behind the start and past the finish, before its round ends."""
_MAPPED_BEYOND_CORRIDOR_M = 100.0
_DRIFT_WAVES, _DRIFT_LENGTHS_M = 6, (40.0, 200.0)


class Stage:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.world = World(scenario.world, seed)
        self.frame = self.world.origin
        """Where the world lies on the globe. It may be moved until the files are written."""
        self.lens = scenario.camera.lens
        self.faults = schedule(scenario.faults, self.world.start_s, self.world.stop_s, seed)
        random = Random(f"stage {seed}")
        self._side, self._bias_sign = random.choice((-1, 1)), random.choice((-1, 1))

    @property
    def start(self) -> Start:
        """Near its station, as a pilot would put it by eye, with the athlete near the picture's centre."""
        follow, world, random = self.scenario.follow, self.world, Random(f"start {self.seed}")
        aside_m = self._side * follow.aside_m if follow.shot in ("lane", "tripod") else 0.0
        behind_m = -follow.behind_m if follow.shot == "lead" else follow.behind_m
        offset_m = complex(-behind_m + random.uniform(-2, 2), aside_m + random.uniform(-2, 2))
        at_m = offset_m * complex(math.cos(world.heading_rad), math.sin(world.heading_rad))
        up_m = world.height_m(at_m.real, at_m.imag) + follow.height_m + random.uniform(-1, 1)
        position_ned_m = np.array([at_m.real, at_m.imag, -up_m])
        pitch_rad, yaw_rad = rotation.pitch_and_yaw(world.athlete(0.0).centre_ned_m - position_ned_m)
        off_rad = self.lens.fov_rad / 12
        pitch_rad, yaw_rad = (angle + random.uniform(-off_rad, off_rad) for angle in (pitch_rad, yaw_rad))
        return Start(self.frame, world.height_m, position_ned_m, pitch_rad, yaw_rad)

    @cached_property
    def corridor_ne_m(self) -> Floats:
        """The outline of all within half its width of the course, traced on a map of a metre a pixel."""
        line_m, width_m = self.world.line_ned_m[:, :2], self.scenario.site.corridor_width_m
        ends_m = [
            end + _BEYOND_ENDS_M * (end - inner) / math.dist(end, inner)
            for end, inner in (line_m[[0, 10]], line_m[[-1, -11]])
        ]
        line_m = np.vstack([ends_m[0], line_m[::10], ends_m[1]])
        corner_m = np.floor(line_m.min(axis=0) - width_m)
        pixels = np.rint(line_m - corner_m).astype(np.int32)
        sheet = np.zeros(pixels.max(axis=0)[::-1] + round(width_m), np.uint8)
        cv2.polylines(sheet, [pixels], isClosed=False, color=1, thickness=round(width_m))
        (outline,), _ = cv2.findContours(sheet, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return np.asarray(cv2.approxPolyDP(outline, 1.5, closed=True)[:, 0] + corner_m)

    @cached_property
    def cables_ne_m(self) -> list[Floats]:
        """The two ends of each."""
        line_m, cables = self.world.line_ned_m[:, :2], []
        for cable in self.scenario.site.keep_out:
            index = round(cable.at * len(line_m))
            north, east = line_m[index + 1] - line_m[index]
            aside = self._side * np.array([-east, north]) / math.hypot(north, east)
            cables.append(line_m[index] + np.outer([cable.from_m, cable.to_m], aside))
        return cables

    def write_drone_files(self, folder: Path) -> Path:
        """All that the flight code is told of the place and the aircraft. Gives the path of drone.toml."""
        scenario = self.scenario
        site: dict[str, object] = {}
        folder.mkdir(parents=True, exist_ok=True)
        write_camera(self.lens, folder / "camera.yaml")
        if scenario.site.terrain:
            write_terrain(folder / "terrain.npz", self._terrain())
            site |= {"terrain": "terrain.npz"}
        if (zones := self._zones()).all:
            write_kml(folder / "corridor.kml", zones)
            site |= {"zones": "corridor.kml", "buffer_m": KEEP_OUT_M}
        tables = {
            "camera": {"lens": "camera.yaml", "latency_ms": scenario.camera.latency_ms},
            "site": site,
            "follow": scenario.follow.model_dump(exclude_unset=True),
        }
        write_config(folder / CONFIG_NAME, validated(Config, tables, None))
        return folder / CONFIG_NAME

    def _terrain(self) -> Terrain:
        """Each node is the mean of its cell, so that the rolls between nodes are lost."""
        site, cell_m = self.scenario.site, self.scenario.site.terrain_cell_m
        low_m = self.corridor_ne_m.min(axis=0) - _MAPPED_BEYOND_CORRIDOR_M
        high_m = self.corridor_ne_m.max(axis=0) + _MAPPED_BEYOND_CORRIDOR_M + cell_m
        nodes_m = np.stack(np.meshgrid(*map(np.arange, low_m, high_m, [cell_m] * 2), indexing="ij"), axis=-1)
        quarters_m = cell_m / 4 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        heights_m = np.mean(
            [self.world.ground.heights_m((nodes_m + q).reshape(-1, 2)) for q in quarters_m], 0
        )
        heights_m += site.terrain_error_m * self._drifts(nodes_m.reshape(-1, 2))
        heights_m += self.frame.altitude_m + self._bias_sign * site.terrain_bias_m
        return Terrain(
            self.frame, heights_m.reshape(nodes_m.shape[:2]), float(low_m[0]), float(low_m[1]), cell_m
        )

    def _drifts(self, places_ne_m: Floats) -> Floats:
        """Waves with a mean square of 1, like snow that lies deeper here than there."""
        random = np.random.default_rng([self.seed, _DRIFT_WAVES])
        per_m = math.tau / random.uniform(*_DRIFT_LENGTHS_M, _DRIFT_WAVES)
        ways_rad, phases_rad = random.uniform(0, math.tau, (2, _DRIFT_WAVES))
        waves = np.sin(places_ne_m @ (per_m * np.array([np.cos(ways_rad), np.sin(ways_rad)])) + phases_rad)
        return np.asarray(waves.sum(axis=1) * math.sqrt(2 / _DRIFT_WAVES))

    def _zones(self) -> Zones:
        corridor = Zone("corridor", (self._ring(self.corridor_ne_m),))
        cables = (Zone("cable", (self._ring(ends),), area=False) for ends in self.cables_ne_m)
        return Zones(corridor if self.scenario.site.corridor else None, tuple(cables))

    def _ring(self, places_ne_m: Floats) -> Ring:
        places = self.frame.geodetic(np.pad(places_ne_m, ((0, 0), (0, 1))))
        return tuple((latitude, longitude) for latitude, longitude, _ in places.tolist())
