"""All that a braking path must stay clear of, and how far a path is from doing so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.flight.braking import CORNERS, Brakes
from skytrail.flight.people import Hazard
from skytrail.flight.pose import Motion
from skytrail.flight.profile import MIN_CLEARANCE_M
from skytrail.flight.surface import Surface
from skytrail.site.edges import distances_m
from skytrail.site.fence import Fence
from skytrail.site.ground import Ground

_CLEARANCE_M = MIN_CLEARANCE_M + 3.0
_FENCE_MARGIN_M = 8.0
_PEOPLE_MARGIN_M = 2.5
"""The margins are for the errors of the terrain model and GNSS, and for wind."""
_NEEDED_M = np.repeat([_CLEARANCE_M, _PEOPLE_MARGIN_M, _FENCE_MARGIN_M], 2)
_BRAKES_COME_ON_S = 0.3
_UNKNOWN_M = 10.0
"""A path that leaves the terrain model counts as this much too low."""


class Surroundings(NamedTuple):
    motion: Motion
    brakes: Brakes
    surface: Surface
    fence: Fence | None
    hazards: Sequence[Hazard]

    def is_clear(self, path: Floats) -> bool:
        """The usual case, which is quicker to confirm than `shortfalls_m2` is to work out."""
        paths = path[None]
        corners = paths.take(CORNERS, 1)
        return bool(
            self._ground.least_clearance_m(paths).item() >= _CLEARANCE_M
            and distances_m(corners, self._hazards)[0].item() >= _PEOPLE_MARGIN_M
            and (
                not self.fence or self.fence.least_margin_m(self._overrun(corners)).item() >= _FENCE_MARGIN_M
            )
        )

    def shortfalls_m2(self, paths: Floats) -> Floats:
        """How far each path is from clear, squared.

        Its end counts again: where the vehicle is already too near, only that tells the way out.
        """
        clear_m = [self._ground.least_clearance_m(paths), self._ground.clearance_m(paths[:, -1])]
        clear_m += distances_m(corners := paths.take(CORNERS, 1), self._hazards)
        if self.fence:
            least_m = self.fence.least_margin_m(self._overrun(corners))
            if not least_m.min() >= _FENCE_MARGIN_M:
                # The least margin stops at zero, so the points tell how far outside a path goes.
                margins_m = self.fence.margin_m(paths[:, CORNERS[1] :: 2])
                clear_m += [np.minimum(least_m, margins_m.min(axis=1)), margins_m[:, -1]]
        short_m = np.maximum(_NEEDED_M[: len(clear_m), None] - clear_m, 0.0)
        shortfalls: Floats = np.square(np.where(np.isnan(short_m), _UNKNOWN_M, short_m)).sum(axis=0)
        return shortfalls

    def _overrun(self, corners: Floats) -> Floats:
        """A fence ahead is met by braking, and the path's end runs on while the brakes come on."""
        longer = corners.copy()
        longer[:, -1] += self.motion.velocity_ned_m_s * _BRAKES_COME_ON_S
        return longer

    @property
    def _ground(self) -> Ground:
        assert self.surface.cautious, "nothing is steered over unknown ground"
        return self.surface.cautious

    @property
    def _hazards(self) -> Floats:
        rows = [(a.real, a.imag, b.real, b.imag, radius_m) for a, b, radius_m in self.hazards]
        return np.array(rows, float).reshape(-1, 5)
