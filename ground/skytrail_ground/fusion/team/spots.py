"""Where on the ground each box puts a person: its bearing gives the line, its feet and size the range."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices, compiled
from skytrail.errors import SkytrailError
from skytrail.team.settings import Records
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.shoot import Observations

MAX_BOXES = 500
PEOPLE_PER_M2 = 0.05
"""Round someone who plays. The odds hardly depend on it."""
SPOT = np.dtype(
    [("view", "i8"), ("row", "i8")]
    + [(name, "f8") for name in ("time_s", "east", "north", "foot", "head", "half", "lost_feet", "lost_head")]
    + [(name, "f8") for name in ("lost_side", "range_m", "x", "y", "z", "xx", "xy", "yy", "gain")]
)
"""`east` and `north` are the box's bearing; `foot`, `head` and `half` the tangents of its elevations and half
its width; `lost_*` is 1 where the picture's edge cuts it. `xx`, `xy` and `yy` are the information on the
place, and `gain` the log of how much likelier the box is if someone stands there than as a false one."""

_EDGE_PX, _PIXEL_NOISE = 1.5, 0.5
_LOST_M, _LOST_SIDE_M = 0.4, 0.15
"""How much of a body the edge hides, give or take as much."""
_FURTHEST_M, _WORST_MISFIT = 300.0, 12.0


class Ground(NamedTuple):
    """A plane with the gentle crown that drains a pitch."""

    middle_m: Floats
    terms: Floats
    """The height is their sum times 1, x, y, xx, xy and yy, counted from the middle."""

    def powers(self, place_m: Floats) -> Floats:
        x, y = (place_m[:, :2] - self.middle_m).T
        return np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])

    def height_m(self, place_m: Floats) -> Floats:
        return self.powers(place_m) @ self.terms

    def rise(self, place_m: Floats, step_m: Floats) -> Floats:
        return (self.height_m(place_m + step_m) - self.height_m(place_m - step_m)) / 2


class Habits(NamedTuple):
    """Of one camera's boxes, in metres at the person. These are the first guesses; the rest is learnt."""

    side_sigma_m: float = 0.15
    foot_m: float = 0.0
    """How far above the ground a box ends."""
    foot_sigma_m: float = 0.15
    head_m: float = 1.75
    head_sigma_m: float = 0.2
    found_share: float = 0.8
    """Of those in plain sight."""
    false_share: float = 0.2
    """False boxes for each true one."""
    hiding: float = 0.6
    """The share of the chance of being found that is lost right behind someone else."""


@dataclass(frozen=True, eq=False)
class Watch:
    """A fixed camera and its boxes."""

    camera: RigCamera
    seen: Observations

    @cached_property
    def _frames(self) -> tuple[Floats, Indices]:
        starts = np.flatnonzero(np.diff(self.seen.time_s, prepend=-np.inf))
        if (most := np.diff(starts, append=len(self.seen)).max()) > MAX_BOXES:
            raise SkytrailError(f"{self.camera.name} has {most} boxes in one frame; the limit is {MAX_BOXES}")
        middle_px = np.full((len(starts), 2), self.camera.lens.height / 2)
        own_s = self.camera.exposed_s(self.seen.time_s[starts], middle_px)
        return self.camera.clock.rig_s(own_s), np.append(starts, len(self.seen))

    @property
    def frames_s(self) -> Floats:
        """On the rig's clock, of the frames that have boxes."""
        return self._frames[0]

    @cached_property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.frames_s)))

    def nearest(self, time_s: Floats, within_s: float) -> Indices:
        """The frame for each time, or -1."""
        frames = np.interp(time_s, self.frames_s, np.arange(len(self.frames_s))).round().astype(np.int64)
        return np.where(abs(self.frames_s[frames] - time_s) <= within_s, frames, -1)

    def boxes(self, frames: Indices) -> tuple[Records, Indices]:
        """Those of these frames, not yet on the ground, and each one's index into `frames`."""
        starts, lens = self._frames[1], self.camera.lens
        counts = np.where(frames < 0, 0, starts[frames + 1] - starts[frames])
        which = np.arange(len(frames)).repeat(counts)
        rows = np.arange(len(which)) + (starts[frames] - (counts.cumsum() - counts))[which]
        pixel, half_px = self.seen.pixel[rows], self.seen.size_px[rows] / 2
        found = np.zeros(len(rows), SPOT)
        found["row"] = rows
        found["time_s"] = self.camera.clock.rig_s(self.camera.exposed_s(self.seen.time_s[rows], pixel))
        down_px = half_px * (0, 1)
        feet, head = (
            lens.rays(at) @ self.camera.enu_from_camera.T for at in (pixel + down_px, pixel - down_px)
        )
        _aim(found, feet, head, pixel, half_px, float(lens.width), float(lens.height))
        return found, which

    def put(self, boxes: Records, ground: Ground, habits: Habits, late_m: Floats | float = 0.0) -> Records:
        """The boxes on the ground, in place. `late_m` is how far each person may have moved since."""
        eye_m = self.camera.position_m - (*ground.middle_m, 0)
        moved_m = np.zeros(len(boxes)) + late_m
        _put(boxes, eye_m, ground.terms, np.array(habits), _PIXEL_NOISE / self.camera.lens.fy, moved_m)
        boxes["x"] += ground.middle_m[0]
        boxes["y"] += ground.middle_m[1]
        return boxes


@compiled
def _aim(
    boxes: Records, feet: Floats, head: Floats, pixel: Floats, half_px: Floats, w: float, h: float
) -> None:
    for row, box in enumerate(boxes):
        low, high = math.hypot(feet[row, 0], feet[row, 1]), math.hypot(head[row, 0], head[row, 1])
        east, north = feet[row, 0] + head[row, 0], feet[row, 1] + head[row, 1]
        level = max(math.hypot(east, north), 1e-9)
        box["east"], box["north"] = east / level, north / level
        box["foot"], box["head"] = feet[row, 2] / max(low, 1e-9), head[row, 2] / max(high, 1e-9)
        x, y, across, down = pixel[row, 0], pixel[row, 1], half_px[row, 0], half_px[row, 1]
        box["half"] = abs(box["head"] - box["foot"]) * across / (2 * down)
        box["lost_feet"], box["lost_head"] = abs(y + down - h) < _EDGE_PX, abs(y - down) < _EDGE_PX
        box["lost_side"] = min(abs(x - across), abs(x + across - w)) < _EDGE_PX


@compiled
def _put(boxes: Records, eye_m: Floats, t: Floats, habits: Floats, pixel_rad: float, moved_m: Floats) -> None:
    side_sigma, foot_m, foot_sigma, head_m, head_sigma, found_share, false_share, _ = habits
    for row, box in enumerate(boxes):
        east, north, lost_feet, lost_head = box["east"], box["north"], box["lost_feet"], box["lost_head"]
        low_m, high_m = foot_m + _LOST_M * lost_feet, head_m - _LOST_M * lost_head
        range_m = min((high_m - low_m) / max(box["head"] - box["foot"], 1e-9), _FURTHEST_M)
        for _ in range(2):
            x, y = eye_m[0] + range_m * east, eye_m[1] + range_m * north
            z = t[0] + x * (t[1] + t[3] * x + t[4] * y) + y * (t[2] + t[5] * y)
            slope = east * (t[1] + 2 * t[3] * x + t[4] * y) + north * (t[2] + t[4] * x + 2 * t[5] * y)
            blur = (pixel_rad * range_m) ** 2
            foot_weight = 1 / (foot_sigma**2 + blur + _LOST_M**2 * lost_feet)
            head_weight = 1 / (head_sigma**2 + blur + _LOST_M**2 * lost_head)
            foot_miss = eye_m[2] + range_m * box["foot"] - z - low_m
            head_miss = eye_m[2] + range_m * box["head"] - z - high_m
            foot_rate, head_rate = box["foot"] - slope, box["head"] - slope
            along = foot_weight * foot_rate**2 + head_weight * head_rate**2 + 1e-6
            step_m = -(foot_weight * foot_rate * foot_miss + head_weight * head_rate * head_miss) / along
            step_m = min(max(step_m, -0.8 * range_m), _FURTHEST_M - range_m)
            misfit = foot_weight * (foot_miss + step_m * foot_rate) ** 2
            misfit += head_weight * (head_miss + step_m * head_rate) ** 2
            range_m, z = range_m + step_m, z + slope * step_m
        # A box of the wrong size is false, or of someone who jumps, crouches or is half hidden.
        along = 1 / ((1 + min(misfit, _WORST_MISFIT) / 4) / along + moved_m[row] ** 2)
        side = 1 / (side_sigma**2 + blur + _LOST_SIDE_M**2 * box["lost_side"] + moved_m[row] ** 2)
        box["range_m"], box["z"] = range_m, z
        box["x"], box["y"] = eye_m[0] + range_m * east, eye_m[1] + range_m * north
        box["xx"], box["yy"] = along * east**2 + side * north**2, along * north**2 + side * east**2
        box["xy"] = (along - side) * east * north
        odds = found_share / (false_share * PEOPLE_PER_M2) * math.sqrt(along * side) / math.tau
        box["gain"] = math.log(odds / (1 + misfit / 8) ** 2)
