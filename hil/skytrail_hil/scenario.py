"""Scenario files: a world, an aircraft, what the drone is told, and what goes wrong."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from skytrail.config.read import read_tables, validated
from skytrail.errors import SkytrailError
from skytrail.flight.profile import Profile
from skytrail.geometry.camera import Camera
from skytrail.settings import Table
from skytrail_hil.aircraft.vehicle import VehicleSpec
from skytrail_hil.faults import FaultSpec
from skytrail_hil.world import WorldSpec
from skytrail_hil.world.spec import Share

_SHIPPED = Path(__file__).with_name("scenarios")
_DISTORTION = (-0.08, 0.02, 0.0, 0.0, 0.0)


class CameraSpec(Table):
    width: int = Field(default=1280, ge=160, le=3840, multiple_of=2)
    height: int = Field(default=720, ge=120, le=2160, multiple_of=2)
    fov_deg: float = Field(default=50.0, ge=10, le=90)
    fps: float = Field(default=30.0, ge=10, le=60)
    latency_ms: float = Field(default=100.0, ge=0, le=400, description="As the drone is told it.")
    latency_error_ms: float = Field(
        default=5.0, ge=0, le=100, description="How wrong that is, as a deviation."
    )

    @property
    def lens(self) -> Camera:
        return Camera.from_fov(self.width, self.height, math.radians(self.fov_deg), _DISTORTION)


class CableSpec(Table):
    """A keep-out line across the hill, or a mast if both its ends are in one place."""

    at: Share
    from_m: float = Field(ge=-500, le=500, description="From the course, towards the drone's side.")
    to_m: float = Field(ge=-500, le=500)


class SiteSpec(Table):
    """The files that the drone is given."""

    terrain: bool = True
    terrain_cell_m: float = Field(default=5.0, ge=1, le=100)
    terrain_bias_m: float = Field(default=0.3, ge=0, le=100, description="Up or down, by the seed.")
    terrain_error_m: float = Field(
        default=0.0, ge=0, le=20, description="Root mean square, from place to place."
    )
    corridor: bool = True
    corridor_width_m: float = Field(default=90.0, ge=20, le=400, description="At 90, it reaches the forest.")
    keep_out: Annotated[tuple[CableSpec, ...], Field(strict=False, max_length=32)] = ()


class Scenario(Table):
    version: Literal[1] = 1
    world: WorldSpec
    vehicle: VehicleSpec = VehicleSpec()
    camera: CameraSpec = CameraSpec()
    site: SiteSpec = SiteSpec()
    follow: Profile
    beacon: bool = Field(default=False, description="The athlete carries a plain GNSS receiver.")
    ground_cameras: int = Field(default=3, ge=0, le=16)
    ground_reach_m: float = Field(default=220.0, ge=20, le=1000, description="How much course each films.")
    faults: Annotated[tuple[FaultSpec, ...], Field(strict=False, max_length=32)] = ()

    @model_validator(mode="after")
    def _racing_needs_a_site(self) -> "Scenario":
        if self.follow.racing and not (self.site.terrain and self.site.corridor):
            raise ValueError(
                "racing needs site.terrain and site.corridor; see no-terrain for a slower [follow]"
            )
        return self


def shipped() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_scenario(name: str | Path, changes: Mapping[str, object] | None = None) -> Scenario:
    """A shipped scenario or a file, with keys such as `vehicle.gnss` changed. None changes nothing."""
    path = _SHIPPED / f"{name}.toml" if name in shipped() else Path(name)
    if not path.is_file():
        raise SkytrailError(f"{str(name)!r} is neither a file nor one of {', '.join(shipped())}")
    tables = read_tables(path)
    tables.setdefault("follow", {"profile": "racing"})
    for key, value in (changes or {}).items():
        if value is not None:
            _change(tables, key, value)
    _check_terrain(tables, name)
    return validated(Scenario, tables, path)


def _change(tables: dict[str, Any], key: str, value: object) -> None:
    *names, last = key.split(".")
    for name in names:
        tables = tables.setdefault(name, {})
        if not isinstance(tables, dict):
            raise SkytrailError(f"cannot set {key}: {name} is not a table")
    tables[last] = value


def _check_terrain(tables: dict[str, Any], name: str | Path) -> None:
    match tables:
        case {"world": {"terrain": dict(terrain)}}:
            kind = terrain.setdefault("kind", "piste")
            if kind == "piste" and "path" in terrain:
                raise SkytrailError(f"{name} takes no --data: its piste is made up")
            if kind in ("dem", "recorded") and "path" not in terrain:
                needed = "a GeoTIFF of the terrain" if kind == "dem" else "a Ski Tracks .skiz file"
                raise SkytrailError(f"{name} needs {needed}; name it with --data")
