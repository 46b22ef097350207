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
_WELL_KNOWN = 0.95
_BEYOND = 1.2
"""Times as far out as the board went. No uncertainty shows a lens that leaves its model further out."""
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
    known: float
    """The share in which the distortion is as certain as a good focal length."""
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
    coverage, known = cv2.contourArea(hull) / math.prod(size), _known_share(fit)
    advice = (*_weaknesses(len(normals), tilt_deg, focal_share, scaled_px), *_distortion(fit, known))
    focal_sigma_px, centre_sigma_px = sigmas[:4].reshape(2, 2).max(axis=1).tolist()
    return Verdict(fit.rms_px, focal_sigma_px, centre_sigma_px, tilt_deg, coverage, known, advice)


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
    within_px = _WEAK_FOCAL * _reach_px(fit)
    yield f"The distortion is known to {within_px:.1f} px over {verdict.known:.0%} of the picture"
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


def _reach_px(fit: Fit) -> float:
    """From the centre to a corner. A circular fisheye has no picture past about a right angle."""
    return float(min(np.hypot(*fit.problem.size) / 2, fit.lens[0] * math.pi / 2))


def _known_share(fit: Fit) -> float:
    """Of the picture: the disc within which the distortion neither turns back nor is in doubt.

    A mild lens is known some way past where the board went, and a strong one hardly at all.
    """
    size, reach_px = np.array(fit.problem.size), _reach_px(fit)
    along, angles_rad = size / np.hypot(*size), np.radians(np.arange(0, 89.9, 0.1))
    pixels, slopes = fit.project(np.column_stack([np.outer(np.sin(angles_rad), along), np.cos(angles_rad)]))
    radii_px, by_lens = (pixels - fit.lens[2:4]) @ along, along @ slopes[:, :, 3:]
    by_lens[:, :4] = 0  # The focal length and the centre are judged by themselves.
    is_known = (fit.sigmas(by_lens)[1:] < _WEAK_FOCAL * reach_px) & (np.diff(radii_px) > 0)
    seen_px = np.linalg.norm(fit.problem.pixels[fit.problem.seen] - fit.lens[2:4], axis=1).max()
    known_px = min(np.inf if is_known.all() else radii_px[is_known.argmin()], _BEYOND * seen_px)
    x, y = np.linspace(0, size / 2, 200).T
    grid_px = np.hypot(x, y[:, None])
    return float((grid_px[grid_px <= reach_px] <= known_px).mean())


def _distortion(fit: Fit, known: float) -> Iterator[str]:
    if known >= _WELL_KNOWN:
        return
    size = np.array(fit.problem.size)
    offsets_px = fit.problem.pixels[fit.problem.seen] - size / 2
    empty = [
        f"{upright} {side}"
        for (upright, y), (side, x) in product((("top", -1), ("bottom", 1)), (("left", -1), ("right", 1)))
        if (offsets_px @ (size * (x, y))).max() / np.hypot(*size) < (1 - _CORNER) * _reach_px(fit)
    ]
    places = ", ".join(empty) or "very corners"
    yield f"The distortion of the outer {1 - known:.0%} is a guess: show the board at the {places}."
