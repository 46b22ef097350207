"""One sheet that shows how a run went."""

from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter

from skytrail.arrays import Floats
from skytrail.results import whole_file
from skytrail_hil.judge import CLEARANCE_M, Trace
from skytrail_hil.stage import Stage

_ATHLETE, _DRONE, _OTHER, _LIMIT, _CABLE = "#d55e00", "#0072b2", "#009e73", "#444444", "#cc0000"
_HOLD_COLOURS = ("#f0e442", "#cc79a7", "#56b4e9", "#999999", "#e69f00")
_LINK_EVERY_S = 2.0


def write_plots(path: Path, stage: Stage, trace: Trace, title: str) -> None:
    figure = Figure(figsize=(13, 11), layout="constrained")
    figure.suptitle(title, parse_math=False, fontsize=14)
    plan, *charts = figure.subplots(5, height_ratios=(2, 1, 1, 1, 1))
    _plan(plan, stage, trace)
    speed, distance, height, error = charts
    time_s = trace.time_s
    speed.plot(time_s, trace.athlete_speed_m_s, color=_ATHLETE, label="athlete")
    speed.plot(time_s, trace.drone_speed_m_s, color=_DRONE, label="drone")
    distance.plot(time_s, trace.range_m, color=_DRONE, label="range")
    distance.plot(time_s, trace.distances_m[:, 0], color=_ATHLETE, label="horizontally")
    height.plot(time_s, trace.margins.clearance_m, color=_DRONE, label="above the ground")
    if not np.isnan(trace.margins.fence_m).all():
        height.plot(time_s, trace.margins.fence_m, color=_OTHER, label="inside the fence")
    error.plot(time_s, trace.position_error_m, color=_DRONE, label="where it put the athlete")
    for missed, colour, label in (
        (~trace.tracking, _LIMIT, "not tracked"),
        (trace.wrong_lock, _ATHLETE, "wrong lock"),
    ):
        if missed.any():
            error.plot(time_s[missed], np.zeros(missed.sum()), "|", color=colour, label=label, clip_on=False)
    for chart in (distance, height):
        chart.axhline(CLEARANCE_M, color=_LIMIT, linestyle=":", label=f"{CLEARANCE_M:g} m")
    labels = ("Speed (m/s)", "To the athlete (m)", "Margins (m)", "Position error (m)")
    for chart, label in zip(charts, labels, strict=True):
        chart.set(ylabel=label, xlim=(0, time_s[-1]), ylim=(min(0, chart.dataLim.ymin), None))
        chart.grid(alpha=0.3)
        chart.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    error.set_xlabel("Time since the pick (s)")
    _events(figure, charts, stage, trace)
    with whole_file(path) as partial:
        figure.savefig(partial, dpi=110)


def _plan(plan: Axes, stage: Stage, trace: Trace) -> None:
    """From above, turned so that the course runs from left to right."""
    world = stage.world
    along = np.exp(-1j * np.angle(complex(*world.line_ned_m[-1, :2])))

    def turned(points: Floats) -> tuple[Floats, Floats]:
        places = (points[..., 0] + 1j * points[..., 1]) * along
        return places.real, -places.imag

    if stage.scenario.site.corridor:
        plan.fill(*turned(stage.corridor_ne_m), color=_DRONE, alpha=0.08, label="corridor")
    if stage.cables_ne_m:
        cables = plan.plot(*turned(np.stack(stage.cables_ne_m, axis=1)), "s-", color=_CABLE, markersize=4)
        cables[0].set_label("keep out")
    plan.plot(*turned(world.trees), "^", color="#7a9a7a", markersize=3, label="trees")
    plan.plot(*turned(world.gates_ned_m), ".", color=_LIMIT, markersize=3, label="gates")
    athlete_ned_m, others_ned_m = trace.people_ned_m[:, 0], trace.people_ned_m[:, 1:]
    every = round(_LINK_EVERY_S * stage.scenario.camera.fps)
    sights = np.stack([trace.drone_ned_m[::every], athlete_ned_m[::every]])
    plan.plot(*turned(sights), color="#bbbbbb", linewidth=0.6)
    plan.plot(*turned(athlete_ned_m), color=_ATHLETE, label="athlete")
    plan.plot(*turned(trace.drone_ned_m), color=_DRONE, label="drone")
    if others_ned_m.size:
        plan.plot(*turned(others_ned_m), color=_OTHER, linewidth=0.7)
        plan.plot(*turned(others_ned_m[-1]), "o", color=_OTHER, markersize=4, label="other people")
    plan.set(xlabel="Down the hill (m)", ylabel="Across (m)")
    plan.set_aspect("equal", adjustable="datalim")
    plan.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    plan.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _events(figure: Figure, charts: list[Axes], stage: Stage, trace: Trace) -> None:
    """Holds as shading with a key below, and faults as named lines."""
    keys: dict[str, Rectangle] = {}
    for hold, rows in groupby(range(len(trace.holds)), trace.holds.__getitem__):
        if hold:
            times_s = trace.time_s[list(rows)]
            colour = _HOLD_COLOURS[[*keys, hold].index(hold) % len(_HOLD_COLOURS)]
            for chart in charts:
                keys[hold] = chart.axvspan(times_s[0], times_s[-1], color=colour, alpha=0.3, linewidth=0)
    if keys:
        figure.legend(
            keys.values(), keys, loc="outside lower center", ncols=3, frameon=False, title="Not following"
        )
    events = [(fault.start_s, fault.kind.value) for fault in stage.faults]
    for time_s, name in events + ([(stage.world.fall_s, "fall")] if stage.world.fall_s else []):
        for chart in charts:
            chart.axvline(time_s, color=_LIMIT, linewidth=0.8)
        charts[0].annotate(name, (time_s, 0), (3, 3), textcoords="offset points", rotation=90, fontsize=8)
