"""The verdict for people: a table and a plot."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skytrail_calibration.rig.model import Rig
from skytrail_calibration.rig.solve import Solved
from skytrail_calibration.shoot import Shoot

_GOOD, _DOUBTFUL, _PATH, _FLIGHT = "tab:blue", "tab:red", "0.35", "tab:green"


def summary(rig: Rig) -> Iterator[str]:
    head = (
        "Camera",
        "Residual",
        "Sightings",
        "Outliers",
        "Place",
        "Angle",
        "Clock offset",
        "Rate",
        "Readout",
    )
    rows = [head]
    for name, camera in rig.cameras.items():
        quality = camera.quality
        rows.append(
            (
                name,
                _cell("{:.2f} px", quality.residual_px),
                str(quality.sightings),
                str(quality.outliers),
                _cell("+/-{:.2f} m", quality.position_sigma_m if rig.scale_known else math.nan),
                _cell("+/-{:.2f} deg", math.degrees(quality.angle_sigma_rad)),
                f"{camera.clock.offset_s:.3f}{_cell(' +/-{:.3f}', quality.clock_sigma_s, '')} s",
                f"{(camera.clock.rate - 1) * 1e6:+.0f} ppm",
                f"{camera.readout_s * 1e3:.0f} ms",
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    for finding in rig.findings:
        yield f"{finding.camera or 'The rig'}: {finding.text}"
    yield f"Verdict: {_word(rig)}"


def _cell(pattern: str, value: float, unknown: str = "-") -> str:
    return pattern.format(value) if math.isfinite(value) else unknown


def _word(rig: Rig) -> str:
    doubted = {finding.camera or "the survey" for finding in rig.findings if finding.problem != "scale"}
    word = f"check {', '.join(sorted(doubted))}" if doubted else "good"
    if not rig.scale_known:
        return f"{word}, but with no scale"
    return word if rig.up_known else f"{word}, but up is only as the cameras have it"


def write_plot(solved: Solved, shoot: Shoot, path: Path) -> None:
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    axes = figure.subplot_mosaic([["above", "side"], ["above", "times"]], width_ratios=(1, 1.2))
    places_m = np.vstack(
        [solved.path.point_m, *(camera.position_m for camera in solved.rig.cameras.values())]
    )
    _draw(axes["above"], solved, shoot, [0, 1])
    _draw(axes["side"], solved, shoot, [int(np.ptp(places_m[:, :2], axis=0).argmax()), 2])
    _draw_times(axes["times"], solved.rig, shoot)
    figure.suptitle(f"Verdict: {_word(solved.rig)}", parse_math=False, wrap=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(path, dpi=100)


def _colour(rig: Rig, name: str) -> str:
    return _DOUBTFUL if any(finding.camera == name for finding in rig.findings) else _GOOD


def _draw(axes: Axes, solved: Solved, shoot: Shoot, pair: list[int]) -> None:
    rig, drawn = solved.rig, set()
    axes.plot(*solved.path.point_m[:, pair].T, ".", color=_PATH, markersize=1.5)
    reach_m = 0.25 * float(np.median(solved.path.range_m)) if len(solved.path) else 1.0
    for view in shoot.views:
        if view.flight and view.name in rig.cameras:
            axes.plot(*view.flight.path.position_m[::5, pair].T, ".", color=_FLIGHT, markersize=1)
        elif (camera := rig.cameras.get(view.name)) and (stand := tuple(camera.position_m)) not in drawn:
            drawn.add(stand)
            lens, colour = camera.lens, _colour(rig, view.name)
            corners = lens.rays(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (lens.width, lens.height) * 1.0)
            ends_m = camera.position_m + reach_m * corners @ camera.enu_from_camera.T
            outline_m = np.vstack([camera.position_m, ends_m])[[0, 1, 2, 0, 3, 4, 0, 2, 3, 4, 1]]
            axes.plot(*outline_m[:, pair].T, color=colour, linewidth=0.8)
            axes.annotate(view.camera, (stand[pair[0]], stand[pair[1]]), color=colour, parse_math=False)
    names = ("east", "north", "up") if rig.origin else ("x", "y", "z")
    unit = "m" if rig.scale_known else "no scale"
    axes.set(xlabel=f"{names[pair[0]]} ({unit})", ylabel=f"{names[pair[1]]} ({unit})")
    axes.set_title("From the side" if pair[1] == 2 else "From above")
    axes.set_aspect("equal", "datalim")
    axes.tick_params(labelbottom=rig.scale_known, labelleft=rig.scale_known)


def _draw_times(axes: Axes, rig: Rig, shoot: Shoot) -> None:
    folders = list(dict.fromkeys(view.camera for view in shoot.views))
    residuals_px: dict[str, list[float]] = {folder: [] for folder in folders}
    for view in shoot.views:
        if camera := rig.cameras.get(view.name):
            seconds = np.unique(camera.clock.rig_s(view.observations.time_s).round())
            axes.plot(
                seconds, np.full(len(seconds), folders.index(view.camera)), "|", color=_colour(rig, view.name)
            )
            residuals_px[view.camera].append(camera.quality.residual_px)
    labels = [
        f"{folder}: {_cell('{:.2f} px', np.fmax.reduce(found), 'alone') if found else 'left out'}"
        for folder, found in residuals_px.items()
    ]
    axes.set_yticks(range(len(folders)), labels, parse_math=False)
    axes.set(xlabel="the rig's time (s)", ylim=(len(folders) - 0.5, -0.5), title="Sightings and residuals")
