"""`rig.toml`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import tomlkit
from pydantic import AfterValidator, Field, field_validator

from skytrail.arrays import Floats
from skytrail.config.read import read_tables, validated
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.results import whole_file
from skytrail.settings import Table
from skytrail_calibration.rig.model import Clock, Finding, Mounting, Problem, Quality, Rig, RigCamera

_HEAD = """\
# A rig of cameras. Axes are east, north and up; a camera's are forward, right and down.
# The rig's time is clock_offset_s + clock_rate * the camera's time.
"""
_NO_SCALE = "# The scale is UNKNOWN: no length in this file is in metres.\n"

_Two = Annotated[list[float], Field(min_length=2, max_length=2)]
_Three = Annotated[list[float], Field(min_length=3, max_length=3)]
_Four = Annotated[list[float], Field(min_length=4, max_length=4)]


def _in_order(rows: list[list[float]]) -> list[list[float]]:
    if not rows or (np.diff(np.array(rows)[:, 0]) <= 0).any():
        raise ValueError("it needs rows whose times rise")
    return rows


class _Lens(Table):
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: list[float] = Field(default=[])
    fisheye: bool = False


class _Mounting(Table):
    heading_rad: float = 0.0
    latency_s: float = 0.0
    drift: Annotated[list[_Four], AfterValidator(_in_order)] = Field(default=[[0.0] * 4])
    range_scale: float = Field(default=1.0, gt=0)


class _Quality(Table):
    residual_px: float = Field(default=math.nan, ge=0)
    sightings: int = 0
    outliers: int = 0
    position_sigma_m: float = Field(default=math.nan, ge=0)
    angle_sigma_rad: float = Field(default=math.nan, ge=0)
    clock_sigma_s: float = Field(default=math.nan, ge=0)
    path_sigma_m: float = Field(default=math.nan, ge=0)


class _Camera(Table):
    position_m: _Three
    enu_from_camera: Annotated[list[_Three], Field(min_length=3, max_length=3)]
    clock_offset_s: float = 0.0
    clock_rate: float = Field(default=1.0, gt=0)
    readout_s: float = Field(default=0.0, ge=-1, le=1)
    wander: Annotated[list[_Two], AfterValidator(_in_order)] | None = None
    lens: _Lens
    mounting: _Mounting | None = None
    quality: _Quality = _Quality()

    @field_validator("enu_from_camera")
    @classmethod
    def _is_rotation(cls, rows: list[list[float]]) -> list[list[float]]:
        matrix = np.array(rows)
        if abs(matrix @ matrix.T - np.eye(3)).max() > 1e-3 or np.linalg.det(matrix) < 0:
            raise ValueError("it is not a rotation")
        return rows


class _Origin(Table):
    latitude_deg: float = Field(ge=-90, le=90)
    longitude_deg: float = Field(ge=-180, le=180)
    altitude_m: float


class _Finding(Table):
    problem: Problem
    camera: str = ""
    text: str


class _Rig(Table):
    version: Literal[1]
    scale_known: bool
    up_known: bool
    rig_from_survey: Annotated[list[_Four], Field(min_length=3, max_length=3)] | None = None
    origin: _Origin | None = None
    findings: list[_Finding] = Field(default=[])
    cameras: dict[str, _Camera] = Field(min_length=1)


def read_rig(path: Path) -> Rig:
    stored = validated(_Rig, read_tables(path), path)
    try:
        cameras = {name: _camera(name, camera) for name, camera in stored.cameras.items()}
    except SkytrailError as error:
        raise SkytrailError(f"{path}: {error}") from error
    origin = LocalFrame(**dict(stored.origin)) if stored.origin else None
    findings = tuple(Finding(**dict(finding)) for finding in stored.findings)
    from_survey = np.array(stored.rig_from_survey) if stored.rig_from_survey else None
    return Rig(cameras, stored.scale_known, stored.up_known, origin, from_survey, findings)


def _camera(name: str, stored: _Camera) -> RigCamera:
    logged = stored.mounting
    return RigCamera(
        name,
        Camera(**stored.lens.model_dump(exclude={"distortion"}), distortion=tuple(stored.lens.distortion)),
        np.array(stored.position_m),
        np.array(stored.enu_from_camera),
        Clock(stored.clock_offset_s, stored.clock_rate),
        stored.readout_s,
        Mounting(logged.heading_rad, logged.latency_s, np.array(logged.drift), logged.range_scale)
        if logged
        else None,
        Quality(**dict(stored.quality)),
        np.array(stored.wander) if stored.wander else None,
    )


def write_rig(rig: Rig, path: Path) -> None:
    tables: dict[str, Any] = {
        "version": 1,
        "scale_known": rig.scale_known,
        "up_known": rig.up_known,
    }
    if rig.rig_from_survey is not None:
        tables["rig_from_survey"] = _rounded(rig.rig_from_survey, 12)
    if rig.origin:
        tables["origin"] = asdict(rig.origin)
    if rig.findings:
        tables["findings"] = [finding._asdict() for finding in rig.findings]
    tables["cameras"] = {name: _table(camera) for name, camera in rig.cameras.items()}
    with whole_file(path) as partial:
        head = _HEAD if rig.scale_known else _HEAD + _NO_SCALE
        partial.write_text(head + tomlkit.dumps(tables), encoding="utf-8")


def _table(camera: RigCamera) -> dict[str, Any]:
    lens = camera.lens
    table = {
        "position_m": _rounded(camera.position_m, 6),
        "enu_from_camera": _rounded(camera.enu_from_camera, 9),
        "clock_offset_s": _rounded(camera.clock.offset_s, 6),
        "clock_rate": _rounded(camera.clock.rate, 12),
        "readout_s": _rounded(camera.readout_s, 6),
        "lens": {
            "width": int(lens.width),
            "height": int(lens.height),
            **{name: _rounded(getattr(lens, name), 4) for name in ("fx", "fy", "cx", "cy")},
            "distortion": _rounded(np.array(lens.distortion), 9),
            "fisheye": lens.fisheye,
        },
    }
    if camera.wander is not None:
        table["wander"] = _rounded(camera.wander, 5)
    if mounting := camera.mounting:
        table["mounting"] = {
            "heading_rad": _rounded(mounting.heading_rad, 7),
            "latency_s": _rounded(mounting.latency_s, 6),
            "range_scale": _rounded(mounting.range_scale, 5),
            "drift": _rounded(mounting.drift, 4),
        }
    known = {name: value for name, value in camera.quality._asdict().items() if math.isfinite(value)}
    table["quality"] = {
        name: value if isinstance(value, int) else float(f"{value:.3g}") for name, value in known.items()
    }
    return table


def _rounded(values: float | Floats, decimals: int) -> Any:
    return (np.round(values, decimals) + 0.0).tolist()
