"""The page of a game: everyone's figures, and each athlete's maps and speed."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail_ground.report.drawing import Axis, Chart
from skytrail_ground.report.maps import HEAT_COLOURS, Sheet, ground_lines
from skytrail_ground.report.team_tables import athletes_table, figures, laps_table, speed_unit
from skytrail_ground.report.template import asset, data_address, render
from skytrail_ground.sports.effort import held_speed
from skytrail_ground.sports.game import Athlete, Game
from skytrail_ground.sports.pace import Pace

MOST_ROWS, MOST_MAPS = 1000, 200
_PATH_POINTS, _LEAST_PATH_STEP_S = 100_000, 0.3
_CROWDED_S = 1800
"""More paths than this are a blot, unless they show through each other."""
_CHART_POINTS = 120
_PICTURE_PX = 1280
_COLOURS = "#0b62c4", "#d9480f", "#0b7a3b", "#9c36b5", "#c2221a", "#0c8599", "#a66a00", "#d6336c"


def team_page(game: Game) -> Iterator[str]:
    longest = sorted(game.athletes, key=lambda athlete: -athlete.effort.seen_s)
    listed, mapped = (sorted(longest[:most], key=lambda one: one.ids[0]) for most in (MOST_ROWS, MOST_MAPS))
    notes = list(game.notes)
    if len(mapped) < len(longest):
        notes.append(
            f"Of {len(longest)} tracks, the longest {len(listed)} are in the table and {len(mapped)} have "
            "maps of their own. All are in athletes.csv, and in everyone's heat map."
        )
    sheet, paces = Sheet.of(game), [pace for athlete in game.athletes for pace in athlete.paces]
    seen_s = sum(athlete.effort.seen_s for athlete in mapped)
    step_s = max(seen_s / _PATH_POINTS, _LEAST_PATH_STEP_S)
    top = max(athlete.effort.top_speed or athlete.effort.mean_speed for athlete in mapped)

    def section(athlete: Athlete) -> dict[str, Any]:
        return {
            "id": athlete.ids[0],
            "name": athlete.name,
            "figures": {heading: cell for heading, cell in figures(game, athlete).items() if cell},
            "heat": data_address("image/png", sheet.heat(athlete.paces)),
            "path": sheet.path(athlete.paces, step_s),
            "chart": _speed(game, athlete.paces, top, is_one=True),
        }

    return render(
        "team.html",
        [asset("sort.js") + asset("corners.js")],
        title=game.title,
        game=game,
        notes=notes,
        athletes=athletes_table(game, listed, mapped),
        laps=laps_table(game),
        sheet=sheet,
        markings=sheet.markings(game),
        heat=data_address("image/png", sheet.heat(paces)),
        heat_colours=[f"rgba({r},{g},{b},{alpha / 255:.2f})" for r, g, b, alpha in HEAT_COLOURS],
        chart=_speed(game, paces, top, is_one=False),
        opacity=1 if seen_s < _CROWDED_S else 0.35,
        colours={athlete.ids[0]: _COLOURS[at % len(_COLOURS)] for at, athlete in enumerate(mapped)},
        sections=map(section, mapped),
        picture=_picture(game),
    )


def _speed(game: Game, paces: Sequence[Pace], top: float, *, is_one: bool) -> Chart:
    time_s = np.concatenate([pace.time_s for pace in paces])
    (unit, factor), start_s, span_s = speed_unit(game), time_s.min(), float(np.ptp(time_s))
    step_s = max(span_s / _CHART_POINTS, *(1.001 * pace.step_s for pace in paces))
    which = ((time_s - start_s) // step_s).astype(int)
    counts = np.bincount(which)
    sums = np.bincount(which, np.concatenate([pace.speed for pace in paces]))
    means, tops = sums / np.where(counts, counts, np.nan), np.full(len(counts), np.nan)
    np.fmax.at(tops, which, np.concatenate([held_speed(pace) for pace in paces]))
    title, seconds = ("Minutes", 60) if time_s.max() > 300 else ("Seconds", 1)
    times = (start_s + step_s * (np.arange(len(counts)) + 0.5)) / seconds
    is_coarse = step_s > 1 or not is_one
    chart = Chart(
        "Speed",
        Axis.round(f"{title} into the recording", times, margin=0),
        Axis(unit, 0, 1.1 * factor * max(top, 1e-3)),
        f"Blue is the mean, and grey the highest{f', of each {step_s:.0f} s' * (step_s > 1)}." * is_coarse,
    )
    if is_coarse:
        chart.line(times, factor * tops, "second")
    chart.line(times, factor * means)
    return chart


def _picture(game: Game) -> dict[str, Any] | None:
    """The first frame, with the rectangle drawn on it if there is one."""
    if game.picture is None:
        return None
    content = np.fromfile(game.picture, np.uint8)
    if not len(content) or (image := cv2.imdecode(content, cv2.IMREAD_COLOR)) is None:
        raise SkytrailError(f"{game.picture} is damaged; run `skytrail track-all` again")
    scale = min(_PICTURE_PX / max(image.shape), 1)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    lines: list[Floats] = []
    if game.pitch:
        to_picture = np.linalg.inv(game.pitch.ground_from_picture)
        lines = [
            cv2.perspectiveTransform(m[None], to_picture)[0] for m in ground_lines(game.pitch, game.lanes)
        ]
    return {
        "address": data_address(
            "image/jpeg", bytes(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1])
        ),
        "size": image.shape[1::-1],
        "lines": "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in line) for line in lines),
    }
