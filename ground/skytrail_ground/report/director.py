"""Chooses, for each moment of a run, the camera that shows the athlete best and the part of its picture."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.box import Box
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.trajectory import Trajectory

SIZE_PX = (640, 360)

_STEP_S = 0.2
_CUT_COST = 4.0
"""A cut must gain this much, summed over the steps, in the logarithm of the athlete's size."""
_UNSEEN = -20.0
_MOST_ZOOM = 2.0
_TRAVEL_S, _LEAST_ACROSS_M = 0.8, 14.0


class Take(NamedTuple):
    footage: Footage | None
    """None where no video shows the athlete."""
    start_s: float
    end_s: float


class Director:
    """The line is in the rig's own frame, in which a metre is this long: 0 if unknown."""

    def __init__(self, line: Trajectory, footage: list[Footage], *, metre: float) -> None:
        self._line = line
        self._footage = [
            one for one in footage if one.start_s < line.time_s[-1] and one.end_s > line.time_s[0]
        ]
        travel_m = _TRAVEL_S * float(np.percentile(line.speed_m_s, 90))
        self._across_m = max(travel_m, _LEAST_ACROSS_M * metre, 1e-6)

    def takes(self) -> list[Take]:
        """End to end over the whole run."""
        edges_s = np.append(
            np.arange(self._line.time_s[0], self._line.time_s[-1], _STEP_S), self._line.time_s[-1]
        )
        middles_s = (edges_s[:-1] + edges_s[1:]) / 2
        merits = [[self._merit(one, time_s) for one in self._footage] + [_UNSEEN / 2] for time_s in middles_s]
        choices: list[Footage | None] = [*self._footage, None]
        takes, step = [], 0
        for choice, steps in groupby(_best_sequence(np.array(merits).reshape(-1, len(choices)))):
            first, step = step, step + len(list(steps))
            takes.append(Take(choices[choice], float(edges_s[first]), float(edges_s[step])))
        return takes

    def window(self, footage: Footage, time_s: float) -> Box | None:
        """The part of the picture round the athlete, in the clip's shape. None where the pose is unknown."""
        if (seen := self._seen(footage, time_s)) is None:
            return None
        x, y, across_px = seen
        lens, shape = footage.lens, SIZE_PX[1] / SIZE_PX[0]
        width = min(max(across_px, SIZE_PX[0] / _MOST_ZOOM), lens.width, lens.height / shape)
        left = min(max(x - width / 2, 0), lens.width - width)
        return Box(
            left, min(max(y - width * shape / 2, 0), lens.height - width * shape), width, width * shape
        )

    def _merit(self, footage: Footage, time_s: float) -> float:
        seen = self._seen(footage, time_s) if footage.start_s <= time_s < footage.end_s else None
        if seen is None or not (0 <= seen[0] < footage.lens.width and 0 <= seen[1] < footage.lens.height):
            return _UNSEEN
        return float(np.log(min(seen[2] / SIZE_PX[0], 1.0)))

    def _seen(self, footage: Footage, time_s: float) -> tuple[float, float, float] | None:
        """The athlete's pixel, and how many pixels the wanted view spans there.

        Through a gap the camera pans along the straight line. That only aims it: nothing is drawn there.
        """
        if (pose := footage.pose(time_s)) is None:
            return None
        place_m = np.array(
            [np.interp(time_s, self._line.time_s, axis) for axis in self._line.position_enu_m.T]
        )
        if (pixel := footage.lens.project((place_m - pose[0]) @ pose[1])) is None:
            return None
        return *pixel, footage.lens.fx * self._across_m / float(np.linalg.norm(place_m - pose[0]))


def _best_sequence(merits: Floats) -> list[int]:
    """A column for each row, with the most merit less the cost of the cuts (Viterbi)."""
    totals = merits.copy()
    for step in range(1, len(totals)):
        totals[step] += np.maximum(totals[step - 1], totals[step - 1].max() - _CUT_COST)
    chosen: list[int] = []
    for row in totals[::-1]:
        stays = chosen and row[chosen[-1]] >= row.max() - _CUT_COST
        chosen.append(chosen[-1] if stays else int(row.argmax()))
    return chosen[::-1]
