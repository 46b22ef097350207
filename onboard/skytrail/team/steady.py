"""Takes a camera's pan and zoom out of a recording's boxes, and puts them back."""

from dataclasses import dataclass

import numpy as np

from skytrail.arrays import Floats, Indices

_MEMORY_S = 60.0
"""The steadied picture drifts back to the real one, so that hours of error cannot add up."""
_MOST_ZOOM, _MOST_PAN_PX = 8.0, 1e5
"""A camera that travels seems to zoom for ever, which would shrink or swell every box without end."""
_SHOTS_APART_PX, _SHOT_PLACES = 5e4, 8
"""After a cut the picture is put elsewhere, so that nobody is linked across it by their place."""


@dataclass(frozen=True, eq=False)
class Steadying:
    """For each frame, a steadied pixel is `zooms * pixel + shifts`."""

    zooms: Floats
    shifts: Floats

    @classmethod
    def of(cls, camera_motions: Floats, middle_px: Floats, fps: float) -> "Steadying":
        """From each frame's homography, as it moves the middle of the picture. NaN marks a cut."""
        zooms, shifts = np.ones(len(camera_motions)), np.zeros((len(camera_motions), 2))
        kept, is_cut = 1 - min(1 / (fps * _MEMORY_S), 1), np.isnan(camera_motions[:, 0, 0])
        for frame in np.flatnonzero(~is_cut[1:]) + 1:
            motion = camera_motions[frame]
            moved = motion @ (*middle_px, 1.0)
            middle = kept * ((zooms[frame - 1] - 1) * middle_px + shifts[frame - 1]) + middle_px
            zoom = zooms[frame - 1] ** kept * moved[2] / np.sqrt(abs(np.linalg.det(motion[:2, :2])))
            zooms[frame] = min(max(zoom, 1 / _MOST_ZOOM), _MOST_ZOOM)
            shifts[frame] = middle.clip(-_MOST_PAN_PX, _MOST_PAN_PX) - zooms[frame] * moved[:2] / moved[2]
        shifts[:, 0] += _SHOTS_APART_PX * (is_cut.cumsum() % _SHOT_PLACES)
        return cls(zooms, shifts)

    def apply(self, frames: Indices, boxes: Floats) -> Floats:
        return boxes * self.zooms[frames - 1, None] + np.pad(self.shifts[frames - 1], ((0, 0), (0, 2)))

    def undo(self, frames: Indices, boxes: Floats) -> Floats:
        return (boxes - np.pad(self.shifts[frames - 1], ((0, 0), (0, 2)))) / self.zooms[frames - 1, None]
