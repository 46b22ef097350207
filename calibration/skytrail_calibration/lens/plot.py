"""The picture of a lens's coverage and residuals. OpenCV draws it in less time than Matplotlib imports."""

from pathlib import Path

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail_calibration.lens.solve import Fit
from skytrail_calibration.lens.verdict import Verdict
from skytrail_calibration.lens.views import Views

_MAP_PX, _BARS_PX, _MARGIN_PX, _ROW_PX = 900, 460, 40, 16
_USUAL_LINE_PX = 10
_INK, _BLUE, _RED, _EMPTY = (40, 40, 40), (170, 100, 20), (30, 30, 210), (215, 225, 250)


def write_plot(path: Path, fit: Fit, views: Views, verdict: Verdict) -> None:
    stretch = max(round(_USUAL_LINE_PX / max(fit.rms_px, 0.05) * max(views.size) / _MAP_PX), 1)
    area, bars = _coverage(fit, stretch), _bars(fit, views)
    height = max(len(area), len(bars)) + 3 * _MARGIN_PX
    sheet = np.full((height, area.shape[1] + _BARS_PX + 3 * _MARGIN_PX, 3), 255, np.uint8)
    top, left = 2 * _MARGIN_PX, area.shape[1] + 2 * _MARGIN_PX
    sheet[top : top + len(area), _MARGIN_PX : left - _MARGIN_PX] = area
    sheet[top : top + len(bars), left:-_MARGIN_PX] = bars
    title = f"RMS {fit.rms_px:.3f} px, focal length {fit.lens[0]:.1f} +/- {verdict.focal_sigma_px:.1f} px"
    _write(sheet, f"{title}: {verdict.word}", _MARGIN_PX, _MARGIN_PX, 0.7)
    _write(sheet, f"Residuals x{stretch}. Shaded: never covered.", _MARGIN_PX, top - 10)
    _write(sheet, "RMS of each view, px", left, top - 10)
    path.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())


def _coverage(fit: Fit, stretch: int) -> Image:
    problem, scale = fit.problem, _MAP_PX / max(fit.problem.size)
    width, height = (round(side * scale) for side in problem.size)
    area = np.empty((height, width, 3), np.uint8)
    cv2.rectangle(area, (0, 0), (width, height), _EMPTY, cv2.FILLED)
    for pixels, seen in zip(problem.pixels, problem.seen, strict=True):
        cv2.fillConvexPoly(area, cv2.convexHull((pixels[seen] * scale).astype(np.int32)), (255, 255, 255))
    starts = problem.pixels[problem.seen] * scale
    ends = starts - fit.residuals_px[problem.seen] * scale * stretch
    _lines(area, starts, ends, _RED, 1)
    _lines(area, starts, starts, _BLUE, 3)
    cv2.rectangle(area, (0, 0), (width - 1, height - 1), _INK)
    return area


def _bars(fit: Fit, views: Views) -> Image:
    outlying = views.left_out.get("outlying", [])
    bars = np.full(((len(views.chosen) + len(outlying) + 1) * _ROW_PX, _BARS_PX, 3), 255, np.uint8)
    for row, name in enumerate([*(view.name for view in views.chosen), *outlying], start=1):
        _write(bars, name[-26:], 0, row * _ROW_PX)
    for row, rms_px in enumerate(fit.view_rms_px, start=1):
        end = _BARS_PX // 2 + round(rms_px / fit.view_rms_px.max() * (_BARS_PX / 2 - 50))
        cv2.rectangle(bars, (_BARS_PX // 2, row * _ROW_PX - 10), (end, row * _ROW_PX), _BLUE, cv2.FILLED)
        _write(bars, f"{rms_px:.2f}", end + 6, row * _ROW_PX)
    for row in range(len(views.chosen), len(views.chosen) + len(outlying)):
        _write(bars, "outlying: left out", _BARS_PX // 2, (row + 1) * _ROW_PX)
    return bars


def _lines(image: Image, starts: Floats, ends: Floats, colour: tuple[int, int, int], width: int) -> None:
    sixteenths = (np.stack([starts, ends], axis=1) * 16).astype(np.int32)
    cv2.polylines(image, list(sixteenths), False, colour, width, cv2.LINE_AA, shift=4)


def _write(image: Image, text: str, x: int, y: int, scale: float = 0.42) -> None:
    # OpenCV 4 has only ASCII, and a file's name need not even be Unicode.
    plain = text.encode("ascii", "replace").decode()
    cv2.putText(image, plain, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, _INK, 1, cv2.LINE_AA)
