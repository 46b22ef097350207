"""A lens from views of a board: the choice of model, and of the views and corners to believe."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail_calibration.lens.solve import Fit, Problem, first_guess
from skytrail_calibration.lens.views import Views

FEWEST_VIEWS = 3
_HUBER_PX = 1.0
_ODD_VIEW, _ODD_CORNER = 3.0, 6.0
"""Times the median residual. Round errors put one corner in 10^10 past the second."""
_NEVER_ODD_VIEW_PX, _NEVER_ODD_CORNER_PX = 0.4, 1.0
_NEARLY_SQUARE = 0.03
_CLEARLY_BETTER = 0.93
_ANOTHER_LENS = 4.0
"""Standard deviations."""
_WIDE = 1.15
"""Half the diagonal over the focal length. Past it, a pinhole's polynomial gives out towards the corners."""


def fit_lens(views: Views, fisheye: bool | None) -> Fit:
    """With None, the model that fits. Outlying views are moved to those that are left out."""
    _check_count(views)
    problem = Problem.of([view.corners for view in views.chosen], views.board.points_m, views.size)
    fit = first_guess(problem).refined(_HUBER_PX)
    fit = replace(fit, square=abs(fit.lens[1] / fit.lens[0] - 1) < _NEARLY_SQUARE)
    if not fisheye:
        pinhole = fit.as_pinhole().refined(_HUBER_PX)
        fit = fit if fisheye is None and _is_fisheye(fit, pinhole) else pinhole
    for _ in range(3):
        if (trimmed := _without_outliers(fit, views)) is None:
            break
        fit = trimmed.refined(_HUBER_PX)
    fit = fit.refined()
    _check_one_lens(fit, views)
    return fit


def camera_of(fit: Fit) -> Camera:
    """Rounded, so that the last bits of the arithmetic do not show in the file."""
    fx, fy, cx, cy = fit.lens[:4].round(4).tolist()
    return Camera(*fit.problem.size, fx, fy, cx, cy, tuple(fit.lens[4:].round(8).tolist()), fit.fisheye)


def _check_count(views: Views) -> None:
    if len(views.chosen) >= FEWEST_VIEWS:
        return
    if len(views.left_out.get("no board", [])) == views.searched:
        counts = "squares" if views.board.marker_m else "inner corners, and all must be in the picture"
        raise SkytrailError(
            f"no {views.board} board was found in {views.searched} pictures; --board counts {counts}"
        )
    others = "".join(f"; {reason}: {len(names)}" for reason, names in views.left_out.items())
    raise SkytrailError(
        f"too few different views of the board ({len(views.chosen)}{others}); "
        f"it takes {FEWEST_VIEWS}, and 15 at various tilts for a good lens"
    )


def _check_one_lens(fit: Fit, views: Views) -> None:
    """A stereo pair's pictures often share a folder, and their blend would fit almost as well as either."""
    series = np.array([re.sub(r"\d+(?=\D*$)", "*", view.name) for view in views.chosen])
    largest = [name for name, count in Counter(series.tolist()).most_common(2) if count > FEWEST_VIEWS]
    if len(largest) < 2:
        return
    one, other = (fit.keeping(fit.problem.seen, series == name).refined() for name in largest)
    apart = np.abs(one.lens - other.lens) / np.hypot(one.sigmas(), other.sigmas())
    alone = sum(np.square(part.errors_px).sum() for part in (one, other))
    if (
        apart[:4].max() > _ANOTHER_LENS
        and alone < 0.85 * np.square(fit.errors_px[np.isin(series, largest)]).sum()
    ):
        raise SkytrailError(
            f"{' and '.join(sorted(largest))} show different lenses; calibrate each by itself"
        )


def _is_fisheye(fisheye: Fit, pinhole: Fit) -> bool:
    """More programs read a pinhole, so that is the choice unless there is a reason."""
    errors_px = [np.minimum(fit.errors_px, 2 * _HUBER_PX).sum() for fit in (fisheye, pinhole)]
    is_wide = np.hypot(*fisheye.problem.size) / 2 / fisheye.lens[0] > _WIDE
    return bool(errors_px[0] / errors_px[1] < (1 / _CLEARLY_BETTER if is_wide else _CLEARLY_BETTER))


def _without_outliers(fit: Fit, views: Views) -> Fit | None:
    seen = fit.problem.seen
    medians_px = np.array([np.median(errors[row]) for errors, row in zip(fit.errors_px, seen, strict=True)])
    usual_px = np.median(medians_px)
    good_corners = seen & (fit.errors_px < max(_ODD_CORNER * usual_px, _NEVER_ODD_CORNER_PX))
    good_views = medians_px < max(_ODD_VIEW * usual_px, _NEVER_ODD_VIEW_PX)
    good_views &= good_corners.sum(axis=1) >= 0.8 * seen.sum(axis=1)
    if good_views.all() and (good_corners == seen).all():
        return None
    chosen, views.chosen = views.chosen, []
    for view, is_good in zip(chosen, good_views, strict=True):
        if is_good:
            views.chosen.append(view)
        else:
            views.leave_out("outlying", view.name)
    _check_count(views)
    return fit.keeping(good_corners, good_views)
