"""One run as the page shows it: in its own time, in a coach's units, and with NaN in its gaps."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.fusion.trajectory import GAP_S
from skytrail_ground.sports.results import Analysis, Comparison, RunAnalysis

KM_H = 3.6
_SLOW_SHARE = 0.15
_TURBO = cv2.applyColorMap(np.linspace(20, 240, 16).astype(np.uint8)[:, None], cv2.COLORMAP_TURBO)
SPEED_COLOURS = [f"#{red:02x}{green:02x}{blue:02x}" for blue, green, red in _TURBO[:, 0]]
"""From slow to fast."""


@dataclass(frozen=True)
class SpeedScale:
    """One for the whole report, so that a colour means the same in every run."""

    unit: str
    factor: float
    low: float
    top: float
    """The speeds at the ends of the colour scale."""

    @classmethod
    def of(cls, analysis: Analysis) -> "SpeedScale":
        speeds = np.sort(np.concatenate([result.run.trajectory.speed_m_s for result in analysis.runs]))
        top, gone = max(float(speeds[-1]), 1e-9), speeds.cumsum()
        # Starting and stopping would use up the colours, so the slowest part of the distance shares one.
        low = min(float(speeds[gone.searchsorted(_SLOW_SHARE * gone[-1])]), 0.75 * top)
        unit, factor = ("km/h", KM_H) if analysis.frame.scale_known else ("% of top speed", 100 / top)
        return cls(unit, factor, low * factor, top * factor)


@dataclass(frozen=True)
class RunView:
    result: RunAnalysis
    scale: SpeedScale
    comparison: Comparison | None
    reference: "RunView | None"

    @classmethod
    def all_of(cls, analysis: Analysis) -> list["RunView"]:
        scale = SpeedScale.of(analysis)
        alone = {result.run.id: cls(result, scale, None, None) for result in analysis.runs}
        compared = {
            each.run_id: cls(alone[each.run_id].result, scale, each, alone[each.reference_id])
            for each in analysis.comparisons
        }
        return list((alone | compared).values())

    def broken(self, values: Floats) -> Floats:
        """A value for each sample, with a row of NaN put into each gap."""
        gaps = np.flatnonzero(np.diff(self.result.run.trajectory.time_s) > GAP_S) + 1
        return np.insert(values.astype(float), gaps, np.nan, axis=0)

    @cached_property
    def time_s(self) -> Floats:
        return self.broken(self.result.run.trajectory.time_s - self.result.run.start_s)

    @cached_property
    def position_m(self) -> Floats:
        return self.broken(self.result.run.trajectory.position_enu_m)

    @cached_property
    def sigma_m(self) -> Floats:
        return self.broken(np.linalg.norm(self.result.run.trajectory.sigma_enu_m, axis=1))

    @cached_property
    def speed(self) -> Floats:
        return self.broken(self.result.run.trajectory.speed_m_s) * self.scale.factor

    @cached_property
    def speed_sigma(self) -> Floats:
        return self.broken(self.result.run.trajectory.speed_sigma_m_s) * self.scale.factor

    @cached_property
    def events(self) -> list[tuple[float, str]]:
        """When the athlete was at each gate, or at the top of each hit."""
        found = [(split.time_s.value, split.gate.name) for split in self.result.splits if split.time_s]
        found += [(hit.apex_s, f"Hit {hit.number}") for hit in self.result.hits]
        return [(time_s - self.result.run.start_s, name) for time_s, name in found]
