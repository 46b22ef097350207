"""How far a lens can be trusted, and what to do where it cannot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from skytrail.errors import SkytrailError
from skytrail_calibration.lens.solve import Fit
from skytrail_calibration.lens.views import Views

_WEAK_FOCAL, _USELESS_FOCAL = 0.005, 0.03
_WEAK_RMS_PX, _USELESS_RMS_PX = 0.8, 3.0
"""For pictures up to 1920 px across, and in proportion above."""
_WEAK_TILT_DEG, _USELESS_TILT_DEG = 30.0, 6.0
_ENOUGH_VIEWS = 10
_CORNER = 0.35
"""Of the way from each corner of the picture to its centre."""
_NAMED = 4
_TILT = "lean it by 30 to 45 degrees to the left, to the right, up and down"


@dataclass(frozen=True)
class Verdict:
    rms_px: float
    focal_sigma_px: float
    centre_sigma_px: float
    tilt_deg: float
    """The widest angle between two views' boards."""
    coverage: float
    """The share of the picture that lies among the corners."""
    advice: tuple[str, ...]

    @property
    def word(self) -> str:
        return "weak" if self.advice else "good"


def judge(fit: Fit) -> Verdict:
    """Refuses a lens that would be wrong rather than weak."""
    size, sigmas, normals = fit.problem.size, fit.sigmas(), fit.camera_from_board[..., 2]
    tilt_deg = math.degrees(math.acos(min(np.abs(normals @ normals.T).min(), 1.0)))
    focal_share, scaled_px = (sigmas[:2] / fit.lens[:2]).max(), fit.rms_px / max(max(size) / 1920, 1)
    if not scaled_px < _USELESS_RMS_PX:
        raise SkytrailError(
            f"no lens fits these views (RMS {fit.rms_px:.1f} px); check --board and --model, and that the "
            "board is flat and the pictures are of one camera, with zoom and stabilisation off"
        )
    if not (tilt_deg > _USELESS_TILT_DEG and focal_share < _USELESS_FOCAL):
        raise SkytrailError(
            f"these views do not fix the focal length, as the board's tilt varies by only {tilt_deg:.0f} "
            f"degrees or it is too small in them; bring it nearer, and {_TILT}"
        )
    hull = cv2.convexHull(fit.problem.pixels[fit.problem.seen].astype(np.float32))
    advice = (*_weaknesses(len(normals), tilt_deg, focal_share, scaled_px), *_empty_corners(fit))
    coverage = cv2.contourArea(hull) / math.prod(size)
    return Verdict(fit.rms_px, float(sigmas[:2].max()), float(sigmas[2:4].max()), tilt_deg, coverage, advice)


def describe(fit: Fit, views: Views, verdict: Verdict) -> Iterator[str]:
    (width, height), (fx, fy, cx, cy) = views.size, fit.lens[:4]
    found, used = sum(len(view.corners.ids) for view in views.chosen), fit.problem.seen.sum()
    yield f"Used {len(views.chosen)} of {views.searched} pictures, and {used} of their {found} corners"
    for reason, names in views.left_out.items():
        more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
        yield f"Left out, {reason}: {', '.join(names[:_NAMED])}{more}"
    yield (
        f"{'Fisheye' if fit.fisheye else 'Pinhole'}, {width}x{height}: "
        f"focal length {fx:.1f}, {fy:.1f} +/- {verdict.focal_sigma_px:.1f} px; "
        f"centre {cx - 0.5:.1f}, {cy - 0.5:.1f} +/- {verdict.centre_sigma_px:.1f} px"
    )
    yield (
        f"RMS {verdict.rms_px:.3f} px; the board covers {verdict.coverage:.0%} of the picture, "
        f"at tilts up to {verdict.tilt_deg:.0f} degrees apart"
    )
    yield f"Verdict: {verdict.word}"
    yield from (f"- {line}" for line in verdict.advice)


def _weaknesses(count: int, tilt_deg: float, focal_share: float, scaled_px: float) -> Iterator[str]:
    if count < _ENOUGH_VIEWS:
        yield f"There are only {count} views: take 15 or more."
    if tilt_deg < _WEAK_TILT_DEG:
        yield f"The board has too few tilts: {_TILT}."
    if focal_share > _WEAK_FOCAL:
        yield f"The focal length is uncertain by {focal_share:.1%}: add near, strongly tilted views."
    if scaled_px > _WEAK_RMS_PX:
        yield "The residual is high: hold a flat board still, with stabilisation and autofocus off."


def _empty_corners(fit: Fit) -> Iterator[str]:
    size = np.array(fit.problem.size)
    offsets_px, empty = fit.problem.pixels[fit.problem.seen] - size / 2, []
    # A circular fisheye has no picture past about a right angle from its axis.
    reach_px = min(np.hypot(*size) / 2, fit.lens[0] * math.pi / 2)
    for (upright, y), (side, x) in product((("top", -1), ("bottom", 1)), (("left", -1), ("right", 1))):
        if (offsets_px @ (size * (x, y))).max() / np.hypot(*size) < (1 - _CORNER) * reach_px:
            empty.append(f"{upright} {side}")
    if empty:
        yield f"Empty corners, where the distortion is a guess: show the board at the {', '.join(empty)}."
