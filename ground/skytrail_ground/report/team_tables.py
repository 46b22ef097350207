"""A game's tables, as text."""

import math
from collections.abc import Sequence

from skytrail_ground.report.run_view import KM_H
from skytrail_ground.report.tables import Cell, Row, Table
from skytrail_ground.sports.effort import BANDS_KM_H, HELD_S
from skytrail_ground.sports.game import Athlete, Game, swims_of


def speed_unit(game: Game) -> tuple[str, float]:
    """Its name, and how many there are to one of the game's."""
    if not game.is_metric:
        return "bodies/s", 1.0
    return ("m/s", 1.0) if game.is_swum else ("km/h", KM_H)


def figures(game: Game, athlete: Athlete) -> dict[str, Cell | None]:
    effort, (unit, factor), decimals = athlete.effort, speed_unit(game), 1 if game.has_bands else 2
    minutes, seconds = divmod(round(effort.seen_s), 60)
    top = effort.top_speed
    return {
        "Seen, min:s": Cell(f"{minutes}:{seconds:02}"),
        f"Distance, {'m' if game.is_metric else 'bodies'}": Cell(f"{effort.distance:.0f}"),
        f"Mean speed, {unit}": Cell(f"{effort.mean_speed * factor:.{decimals}f}"),
        f"Top speed, {unit}": None if top is None else Cell(f"{top * factor:.{decimals}f}"),
    }


def athletes_table(game: Game, listed: Sequence[Athlete], mapped: Sequence[Athlete]) -> Table:
    rows = []
    for athlete in listed:
        cells = {"Athlete": Cell(athlete.name, kind="name"), **figures(game, athlete)}
        if game.has_bands:
            bands = zip(BANDS_KM_H, athlete.effort.by_band, strict=True)
            cells |= {f"{band.capitalize()}, m": Cell(f"{gone_m:.0f}") for band, gone_m in bands}
            cells["Sprints"] = Cell(str(athlete.effort.sprints))
        rows.append(Row(cells, run_id=athlete.ids[0] if athlete in mapped else None))
    caption = f"Distance counts only while the athlete is seen. A top speed is held for {HELD_S:g} s."
    if game.laps:
        caption = (
            "Distance and mean speed are of the timed lengths, if any. The top speed is held for "
            f"{HELD_S:g} s in sight, so without dives and push-offs it may be below the mean."
        )
    if not game.lanes:
        caption += (
            " Someone who was lost and found again has several rows, until --names gives them one name."
        )
    if game.has_bands:
        begins = ", ".join(f"{band} at {km_h}" for band, km_h in BANDS_KM_H.items() if km_h)
        caption += f" After walking, the bands begin: {begins} km/h. A sprint lasts {HELD_S:g} s or more."
    if not game.is_metric:
        caption += (
            " A body is the athlete's own length in the picture. Going towards or away from the camera "
            "counts for too little, so compare these figures only roughly."
        )
    return Table("Athletes", rows, caption)


def laps_table(game: Game) -> Table:
    """A row for each swim, and a column for each distance."""
    swims = {number: swims_of(game.laps, number) for number in sorted({lap.id for lap in game.laps})}
    names = {number: athlete.name for athlete in game.athletes for number in athlete.ids}
    distances_m, rows = sorted({lap.distance_m for lap in game.laps}), []
    for number, each in swims.items():
        for count, laps in enumerate(each, 1):
            splits = {lap.distance_m: Cell(_clock(lap.split_s)) for lap in laps if math.isfinite(lap.split_s)}
            cells = {
                "Swimmer": Cell(names.get(number, f"Lane {laps[0].lane}"), kind="name"),
                "Swim": Cell(str(count)) if len(each) > 1 else None,
                "Timed from": Cell(f"the {laps[0].since}"),
                "Distance, m": Cell(f"{laps[-1].distance_m:g}"),
                "Time": Cell(_clock(laps[-1].total_s), kind="total"),
            }
            rows.append(Row(cells | {f"{at_m:g} m": splits.get(at_m) for at_m in distances_m}))
    caption = "Each length's own time, read from the picture, and empty where a turn was not seen."
    return Table("Splits", rows, caption)


def _clock(seconds: float) -> str:
    minutes, rest_s = divmod(round(seconds, 2), 60)
    return f"{minutes:.0f}:{rest_s:05.2f}" if minutes else f"{rest_s:.2f}"
