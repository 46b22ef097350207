"""What fusion works on: each view's rays in the rig's frame and time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices

SIZE_ERROR = 0.2
"""Of a range that comes from how large the athlete looks."""

_USUAL_RANGE_M = 30.0


@dataclass(frozen=True, eq=False)
class Sightings:
    """Parallel arrays in order of frames. A frame may have several rows, of which one at most is right."""

    view: str
    frame_s: Floats
    time_s: Floats
    """Of the sighting's own row of the picture."""
    origin_m: Floats
    direction: Floats
    sigma_rad: Floats
    range_m: Floats
    """From apparent size, or NaN."""
    position_sigma_m: Floats
    """(n, 3): a moving camera's own, or else what the rig leaves in the line. This and the next are slow."""
    attitude_sigma_rad: Floats
    track: Indices
    """The same number is the same person, as far as the view's tracker knows, or else `NO_TRACK`."""
    moving: bool = False

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | Indices) -> "Sightings":
        columns: dict[str, Any] = {
            name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **columns)

    def between(self, start_s: float, end_s: float) -> "Sightings":
        return self[slice(*np.searchsorted(self.frame_s, [start_s, end_s]))]

    def scaled(self, factor: float) -> "Sightings":
        return replace(self, origin_m=self.origin_m * factor, position_sigma_m=self.position_sigma_m * factor)

    def whole_sigma_rad(self) -> Floats:
        """A generous measure of how far a true ray may miss, before anything has been fitted."""
        variance = (2 * self.sigma_rad) ** 2
        if self.moving:
            range_m = np.nan_to_num(self.range_m, nan=_USUAL_RANGE_M)
            variance += self.attitude_sigma_rad**2 + (self.position_sigma_m**2).mean(axis=1) / range_m**2
        return np.asarray(np.sqrt(variance))


def across(directions: Floats) -> Floats:
    """(n, 2, 3): two unit vectors square to each unit direction, the first of them level."""
    level = np.column_stack([directions[:, 1] + 1e-9, -directions[:, 0], np.zeros(len(directions))])
    level /= np.linalg.norm(level, axis=1, keepdims=True)
    return np.stack([level, np.cross(level, directions)], axis=1)


def is_near(time_s: Floats, sorted_s: Floats, within_s: float) -> NDArray[np.bool_]:
    return np.asarray(
        np.searchsorted(sorted_s, time_s - within_s) < np.searchsorted(sorted_s, time_s + within_s)
    )
