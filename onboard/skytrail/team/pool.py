"""Where in a pool each box is, however the camera moves."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.team.pitch import Pitch
from skytrail.team.sport import Timing

_LANE_M, _LEAST_LENGTH_M = (1.0, 4.0), 15.0
_UPRIGHT = 1.4
"""A box's height over its width."""
_EDGE_M = 0.75
"""The deck is above the water, so feet on its near edge seem to be up to this far inside."""


@dataclass(frozen=True)
class Pool:
    """The first side of `pitch` is the outer edge of lane 1."""

    pitch: Pitch
    lanes: int
    timing: Timing = field(default_factory=Timing)

    def __post_init__(self) -> None:
        length_m, width_m = self.pitch.size_m
        if length_m < _LEAST_LENGTH_M or not self.lanes * _LANE_M[0] <= width_m <= self.lanes * _LANE_M[1]:
            raise SkytrailError(
                f"a pool of {length_m:g}x{width_m:g} m cannot have {self.lanes} lanes: it must be at least "
                f"{_LEAST_LENGTH_M:g} m long, and a lane {_LANE_M[0]:g} to {_LANE_M[1]:g} m wide"
            )

    @property
    def length_m(self) -> float:
        return self.pitch.size_m[0]

    def from_wall_m(self, along_m: Floats) -> Floats:
        """From the nearer one, and negative behind it."""
        return np.asarray(np.minimum(along_m, self.length_m - along_m))


class Places(NamedTuple):
    """Parallel arrays, for some boxes. A box's middle is taken to be on the water."""

    sides_px: Floats
    """Left, top, right and bottom, as the camera would have seen them from where it began."""
    along_m: Floats
    across: Floats
    """In lanes: the middle of lane 1 is at 0.5."""
    stands_aside: NDArray[np.bool_]
    stands_at_end: NDArray[np.bool_]


def locate(boxes: Floats, pool: Pool, to_first: Floats | None) -> Places:
    """`to_first` has a homography for each box."""

    def point(*shares: float) -> Floats:
        pixels = boxes[:, :2] + boxes[:, 2:] * shares
        if to_first is None:
            return pixels
        moved = np.einsum("nij,nj->ni", to_first[:, :, :2], pixels) + to_first[:, :, 2]
        return np.asarray(moved[:, :2] / moved[:, 2:])

    middles_m, feet_m = pool.pitch.to_ground(point(0.5, 0.5)), pool.pitch.to_ground(point(0.5, 1))
    is_off = np.minimum(feet_m, pool.pitch.size_m - feet_m) < _EDGE_M
    at_end, aside = is_off.T & (boxes[:, 3] > _UPRIGHT * boxes[:, 2])
    across = middles_m[:, 1] * pool.lanes / pool.pitch.size_m[1]
    return Places(np.hstack([point(0, 0), point(1, 1)]), middles_m[:, 0], across, aside, at_end)
