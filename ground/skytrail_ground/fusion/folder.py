"""The folder that `skytrail fuse` writes, and that the sports analyses and the report read."""

from dataclasses import dataclass
from pathlib import Path

from skytrail.geometry.geodesy import LocalFrame
from skytrail.site.terrain import Terrain
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.trajectory import Run


@dataclass(frozen=True, eq=False)
class Fused:
    runs: list[Run]
    scale_known: bool
    """If not, nothing may be shown in metres."""
    up_known: bool
    origin: LocalFrame | None
    """Where east, north and up are 0, if the rig is tied to the globe."""
    shoot: Path
    survey: Path | None
    rig: Path
    """A copy of the rig that was used, in the folder."""
    terrain: Terrain | None
    footage: list[Footage]
    notes: list[str]
    """What the coach should know of the result's quality, a sentence each."""


def read_fused(folder: Path) -> Fused:
    raise NotImplementedError
