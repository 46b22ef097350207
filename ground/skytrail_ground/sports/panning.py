"""Whether one camera still stands as it did in its first frame, from what track-all measured."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail.errors import SkytrailError
from skytrail_ground.sports.signals import lengths

_MOST_SHIFT = 0.03
"""Of the picture's width: a knock to the tripod, or wind. Beyond it, the lens's distortion would tell."""


@dataclass(frozen=True, eq=False)
class Panning:
    motions: Floats
    """Each frame's homography from the one before, NaN at a cut."""
    to_first: Floats
    """Each frame's homography to the first, NaN where the camera stands otherwise."""

    @classmethod
    def read(cls, folder: Path, frames: int, size_px: tuple[int, int]) -> "Panning":
        motions, to_first = (by_frame(folder / name, frames, 3, 3) for name in ("camera.npy", "anchor.npy"))
        corners = np.array([[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]) * size_px
        shift_px = lengths(_through(to_first[:, None], corners) - corners).max(axis=1)
        to_first[~(shift_px <= _MOST_SHIFT * max(size_px))] = np.nan
        return cls(motions, to_first)

    @property
    def still_share(self) -> float:
        return float(np.isfinite(self.to_first[:, 0, 0]).mean())

    def as_at_first(self, frames: Indices, pixels: Floats) -> Floats:
        return _through(self.to_first[frames - 1], pixels)

    def flow_px(self, frames: Indices, pixels: Floats) -> Floats:
        """How far the scene moves there in one frame."""
        return _through(self.motions[frames - 1], pixels) - pixels


def by_frame(path: Path, *shape: int) -> Floats:
    """One of the arrays that track-all stores."""
    try:
        values: Floats = np.load(path).astype(float)
    except (ValueError, EOFError) as error:
        raise SkytrailError(f"{path} is damaged; run `skytrail track-all` again") from error
    if values.shape != shape:
        raise SkytrailError(f"{path} does not belong to these tracks; run `skytrail track-all` again")
    return values


def _through(homographies: Floats, pixels: Floats) -> Floats:
    moved = (homographies[..., :2] @ pixels[..., None])[..., 0] + homographies[..., 2]
    return np.asarray(moved[..., :2] / moved[..., 2:])
