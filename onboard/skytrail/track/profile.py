"""A tracker profile: the file in which `skytrail tune tracker` hands over its settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, create_model

from skytrail.config.read import read_tables, validated
from skytrail.errors import SkytrailError
from skytrail.results import whole_file
from skytrail.settings import Table
from skytrail.track.settings import TrackerSettings

RANGES = {
    "agility": (1.5, 6.0),
    "detection_noise": (0.035, 0.14),
    "size_drift": (0.1, 0.9),
    "size_noise": (0.06, 0.4),
    "size_spring": (0.1, 1.6),
    "doubt_power": (0.3, 1.6),
    "detector_share": (0.1, 0.9),
    "window_fill": (0.36, 0.6),
    "stretch": (0.0, 0.8),
    "filter_rate": (0.2, 0.6),
    "stretch_gain": (0.3, 1.0),
    "outline_gain": (0.0, 0.2),
    "centre_gain": (0.1, 1.0),
    "aspect_share": (0.1, 1.0),
}
"""All that a profile may set: how the box follows a sport's motion and shapes. What it takes to believe
that someone is the athlete is left out, since a team's footage rarely holds the look-alike who tests it."""

_FIELDS: dict[str, Any] = {
    name: (float, Field(getattr(TrackerSettings, name), ge=low, le=high))
    for name, (low, high) in RANGES.items()
}
_Values = create_model("_Values", __base__=Table, **_FIELDS)
_File = create_model("_File", __base__=Table, version=(Literal[1], ...), tracker=(_Values, ...))


def load_profile(path: str | Path | None) -> TrackerSettings:
    """The settings in a profile. Those that it leaves out, and all without a path, keep their defaults."""
    if path is None:
        return TrackerSettings()
    path = Path(path)
    if not path.is_file():
        raise SkytrailError(f"{path} is not a file; `skytrail tune tracker` writes a profile.toml")
    return TrackerSettings(**validated(_File, read_tables(path), path).model_dump()["tracker"])


def write_profile(path: Path, values: Mapping[str, float], comment: str) -> None:
    lines = [f"# {comment}", "version = 1", "", "[tracker]"]
    lines += [f"{name} = {value!r}" for name, value in values.items()]
    with whole_file(path) as partial:
        partial.write_text("\n".join([*lines, ""]), encoding="utf-8")
