"""The page of a day's runs."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.report import clips as clip_files
from skytrail_ground.report.charts import charts
from skytrail_ground.report.clips import Clip
from skytrail_ground.report.drawing import drawn_rows
from skytrail_ground.report.run_view import SPEED_COLOURS, RunView
from skytrail_ground.report.tables import headline, run_tables, runs_table
from skytrail_ground.report.template import asset, data_address, render
from skytrail_ground.sports.results import Analysis
from skytrail_ground.sports.taps import Tap

_SCRIPTS = ("sort.js", "player.js", "scene.js", "taps.js", "runs.js")


def runs_page(
    title: str,
    analysis: Analysis,
    notes: list[str],
    clips: dict[int, Clip],
    taps: list[Tap],
    *,
    embedded: bool,
) -> Iterator[str]:
    """In pieces, so that no more than one clip is in memory."""
    views = RunView.all_of(analysis)
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    return render(
        "runs.html",
        [plotly, "".join(map(asset, _SCRIPTS))],
        title=title,
        sport=analysis.sport,
        notes=notes,
        runs=runs_table(views, analysis.timed),
        sections=(_section(view, analysis, clips.get(view.result.run.id), embedded) for view in views),
        scale=views[0].scale,
        colours=SPEED_COLOURS,
        day=_day(analysis, views[0], taps),
    )


def _section(view: RunView, analysis: Analysis, clip: Clip | None, embedded: bool) -> dict[str, Any]:
    video = None
    if clip:
        linked = f"{clip_files.FOLDER}/{clip.path.name}"
        video = data_address("video/mp4", clip.path.read_bytes()) if embedded else linked
    drawn = charts(view, analysis)
    return {
        "run": view.result.run,
        "headline": {heading: cell for heading, cell in headline(view).items() if cell},
        "charts": drawn,
        "tables": run_tables(view),
        "video": video,
        "data": {
            "line": _line(view),
            "reference": view.reference and view.reference.result.run.id,
            "cursors": [chart.cursor for chart in drawn],
            "clip": clip and clip.index,
        },
    }


def _line(view: RunView) -> dict[str, list[float | None]]:
    """Null in each gap."""
    columns = {
        "time": view.time_s,
        **dict(zip("xyz", view.position_m.T, strict=True)),
        "speed": view.speed,
        "speedSigma": view.speed_sigma,
        "sigma": view.sigma_m,
        "distance": view.broken(view.result.series.distance_m),
        "views": view.broken(view.result.run.trajectory.views.astype(float)),
    }
    if view.result.source == "gpx":
        columns["views"] *= 0
    rows = np.concatenate([np.append(part, -1) for part in drawn_rows(view.time_s)])[:-1]
    return {name: _numbers(np.where(rows < 0, np.nan, values[rows])) for name, values in columns.items()}


def _day(analysis: Analysis, view: RunView, taps: list[Tap]) -> dict[str, Any]:
    lips_m = analysis.pipe.lips_enu_m if analysis.pipe else []
    return {
        "metric": analysis.frame.scale_known,
        "upKnown": analysis.frame.up_known,
        "unit": view.scale.unit,
        "speeds": [view.scale.low, view.scale.top],
        "colours": SPEED_COLOURS,
        "gates": [[gate.name, *_numbers(gate.position_enu_m)] for gate in analysis.gates],
        "lips": [[_numbers(axis) for axis in lip_m.T] for lip_m in lips_m],
        "tapKind": "lip" if analysis.sport == "halfpipe" else "gate",
        "taps": [tap.model_dump(mode="json", exclude_none=True) for tap in taps],
    }


def _numbers(values: Floats) -> list[float | None]:
    return [round(value, 3) if np.isfinite(value) else None for value in values.tolist()]
