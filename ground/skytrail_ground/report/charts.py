"""The charts of one run."""

import math
import re

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.report.drawing import Axis, Chart
from skytrail_ground.report.run_view import SPEED_COLOURS, RunView
from skytrail_ground.sports.results import Analysis

_BAND = "The truth should be in the pale band 19 times in 20."


def charts(view: RunView, analysis: Analysis) -> list[Chart]:
    """Only what is true in the analysis's frame: without a scale, nothing in metres."""
    metric = analysis.frame.scale_known
    made = [_height(view, analysis), _speed(view), _behind(view, metric), _plan(view, analysis)]
    if metric and analysis.sport == "alpine":
        made.append(_turning(view))
    if metric and view.result.source == "cameras":
        made.append(_uncertainty(view))
    return [chart for chart in made if chart]


def _against_time(
    view: RunView, title: str, axis: Axis, y: Floats, sigma: Floats | None, caption: str
) -> Chart:
    along_top = (
        ""
        if not view.events
        else ", with hits along the top"
        if view.result.hits
        else ", with gates along the top"
    )
    chart = Chart(title, Axis.round(f"Seconds into the run{along_top}", view.time_s, margin=0), axis, caption)
    if sigma is not None:
        chart.band(view.time_s, y, sigma)
    chart.line(view.time_s, y)
    chart.follow(view.time_s, view.time_s, y)
    for time_s, name in view.events:
        chart.mark(time_s, None, _label(name), "rule")
    return chart


def _reach(y: Floats, sigma: Floats) -> Floats:
    """The band at its usual width, so that one bad moment does not flatten the line."""
    return np.asarray(np.add.outer(y, np.array([-2, 2]) * np.nanmedian(sigma)))


def _speed(view: RunView) -> Chart:
    axis = Axis(view.scale.unit, 0, 1.08 * view.scale.top)
    return _against_time(view, "Speed", axis, view.speed, view.speed_sigma, _BAND)


def _turning(view: RunView) -> Chart:
    series = view.result.series
    across_g, along_g, sigma_g = (
        view.broken(values) / GRAVITY_M_S2
        for values in (series.across_m_s2, series.along_m_s2, series.acceleration_sigma_m_s2)
    )
    caption = f"Blue is sideways, with left turns upwards. Grey is speeding up or slowing. {_BAND}"
    axis = Axis.round("g", _reach(across_g, sigma_g), along_g)
    chart = _against_time(view, "Acceleration", axis, across_g, sigma_g, caption)
    chart.line(view.time_s, along_g, "second")
    return chart


def _height(view: RunView, analysis: Analysis) -> Chart | None:
    if analysis.pipe is None or not analysis.frame.up_known:
        return None
    height_m = view.broken(view.result.series.above_lip_m)
    sigma_m = np.hypot(view.broken(view.result.run.trajectory.sigma_enu_m[:, 2]), analysis.pipe.sigma_m)
    caption = f"Of the middle of the body. {_BAND}"
    axis = Axis.round("m", _reach(height_m, sigma_m))
    return _against_time(view, "Height above the lip", axis, height_m, sigma_m, caption)


def _uncertainty(view: RunView) -> Chart:
    caption = "How far out the position may be. Where the line breaks, the athlete was not seen."
    return _against_time(
        view, "Uncertainty", Axis.round("m", view.sigma_m, np.zeros(1)), view.sigma_m, None, caption
    )


def _behind(view: RunView, metric: bool) -> Chart | None:
    if view.comparison is None or view.reference is None:
        return None
    course_m, behind_s = view.comparison.course_m, view.comparison.behind_s
    course = Axis.round(
        "Metres down the course" if metric else "Down the course", course_m, margin=0, numbered=metric
    )
    chart = Chart(
        f"Time behind {view.reference.result.run.name}",
        course,
        Axis.round("s", _reach(behind_s, view.comparison.behind_sigma_s), np.array([-0.05, 0.05])),
        f"Time is lost where the line rises, and won where it falls. {_BAND}",
    )
    chart.band(course_m, behind_s, view.comparison.behind_sigma_s)
    chart.line(course_m, behind_s)
    time_s = view.comparison.time_s - view.result.run.start_s
    chart.follow(time_s, course_m, behind_s)
    known_s, known_m, _ = np.compress(np.isfinite(time_s + behind_s), [time_s, course_m, behind_s], axis=1)
    for at_s, name in view.events:
        chart.mark(
            float(np.interp(at_s, known_s, known_m, left=np.nan, right=np.nan)), None, _label(name), "rule"
        )
    return chart


def _plan(view: RunView, analysis: Analysis) -> Chart:
    start_m, axes = view.position_m[0], _plan_axes(view, analysis)

    def flat(points_m: Floats) -> Floats:
        return np.asarray(axes @ (points_m.reshape(-1, 3) - start_m).T)

    line, gates = (
        flat(view.position_m),
        flat(np.array([split.gate.position_enu_m for split in view.result.splits])),
    )
    others = [flat(view.reference.position_m)] if view.reference else []
    others += [flat(lip_m) for lip_m in analysis.pipe.lips_enu_m] if analysis.pipe else []
    everything, metric = np.hstack([line, gates, *others]), analysis.frame.scale_known
    chart = Chart(
        "The line from above" if analysis.frame.up_known else "The line",
        Axis.round(
            "Metres from the start" if metric else "From the start",
            everything[0],
            margin=0.02,
            numbered=metric,
        ),
        Axis.round("m" if metric else "", everything[1], margin=0.15, numbered=metric),
        "Coloured by speed. The two axes have different scales."
        + (f" Grey is {view.reference.result.run.name}." if view.reference else "")
        + (" The lips are grey." if analysis.pipe else ""),
        is_map=True,
    )
    for other in others:
        chart.line(other[0], other[1], "second")
    chart.shaded_line(
        line[0], line[1], (view.speed - view.scale.low) / (view.scale.top - view.scale.low), SPEED_COLOURS
    )
    chart.follow(view.time_s, *line)
    for split, (x, y) in zip(view.result.splits, gates.T, strict=True):
        chart.mark(x, y, _label(split.gate.name), f"pole {split.gate.side or ''} {split.status}")
    return chart


def _plan_axes(view: RunView, analysis: Analysis) -> Floats:
    """2 x 3: along the pipe or where the run is longest, towards its end, and to the left of that."""
    points_m, up_known = view.result.run.trajectory.position_enu_m, analysis.frame.up_known
    lips_m = [lip_m for lip_m in analysis.pipe.lips_enu_m if len(lip_m) > 1] if analysis.pipe else []
    longest_m = (lips_m[0] if lips_m else points_m) * (1, 1, not up_known)
    _, directions = np.linalg.eigh(np.cov(longest_m.T, bias=True))
    along = directions[:, 2] * math.copysign(1, directions[:, 2] @ (points_m[-1] - points_m[0]))
    return np.array([along, np.cross((0, 0, 1), along) if up_known else directions[:, 1]])


def _label(name: str) -> str:
    """Its number, or else how it begins."""
    number = re.search(r"0*(\d{1,4})", name)
    return number[1] if number else name[:6]
