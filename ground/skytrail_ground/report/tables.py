"""The report's tables, as text. A column with nothing known in it is left out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.report.run_view import KM_H, RunView
from skytrail_ground.sports.results import Hit, Measure, Sector


class Cell(NamedTuple):
    text: str
    sigma: str = ""
    kind: str = ""
    """A class in the style sheet."""


class Row(NamedTuple):
    cells: dict[str, Cell | None]
    """By heading."""
    time_s: float | None = None
    """Where in the run a tap on the row goes."""
    run_id: int | None = None


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    caption: str = ""

    @property
    def headings(self) -> list[str]:
        return [heading for heading in self.rows[0].cells if any(row.cells[heading] for row in self.rows)]


def runs_table(views: list[RunView], timed: tuple[str, str] | None) -> Table:
    references = {view.reference.result.run.id for view in views if view.reference}
    rows = []
    for view in views:
        run = view.result.run
        cells = {"Run": Cell(run.name, kind="name"), **headline(view)}
        if run.id in references:
            cells["Behind, s"] = Cell("0.00")
        rows.append(Row(cells, run_id=run.id))
    caption = f"Course time is from {timed[0]} to {timed[1]}." if timed else ""
    if reference := next((view.reference for view in views if view.reference), None):
        caption += f" Everyone is compared with {reference.result.run.name}."
    if any(_is_part(view) for view in views):
        caption += " A time in brackets is for only a part of the course, which both runs were seen on."
    return Table("Runs", rows, caption + " The other figures are of the whole run, with its start and stop.")


def _is_part(view: RunView) -> bool:
    return bool(view.reference and not (view.result.course_s and view.reference.result.course_s))


def _behind(view: RunView) -> Cell | None:
    """By the course time, since how someone sets off and stops is no part of their run."""
    if view.comparison is None or view.reference is None:
        return None
    own, theirs = view.result.course_s, view.reference.result.course_s
    if own and theirs:
        return _lost(Measure(own.value - theirs.value, math.hypot(own.sigma, theirs.sigma)))
    part = _lost(view.comparison.total_s)
    return part and Cell(f"({part.text})", part.sigma)


def headline(view: RunView) -> dict[str, Cell | None]:
    result, summary = view.result, view.result.summary
    poles = [split.status for split in result.splits if split.gate.side]
    heights = [hit.height_m for hit in result.hits if hit.height_m]
    return {
        "Course time, s": _cell(result.course_s, 2),
        "Behind, s": _behind(view),
        "Top speed, km/h": _cell(summary.top_speed_m_s, 1, KM_H),
        "Mean speed, km/h": _cell(summary.mean_speed_m_s, 1, KM_H),
        "Path, m": _cell(summary.path_m, 1),
        "Drop, m": _cell(summary.drop_m, 1),
        "Gates passed": Cell(f"{poles.count('passed')} of {len(poles)}") if poles else None,
        "Missed": Cell(str(poles.count("missed")), kind="lost") if "missed" in poles else None,
        "Unsure": Cell(str(poles.count("unknown"))) if "unknown" in poles else None,
        "Hits": Cell(str(len(result.hits))) if result.hits else None,
        "Highest, m": _cell(max(heights), 2) if heights else None,
        "Duration, s": Cell(f"{summary.duration_s:.1f}"),
        "Not seen, s": Cell(f"{summary.unseen_s:.1f}") if summary.unseen_s > 0 else None,
    }


def run_tables(view: RunView) -> list[Table]:
    return [
        table
        for table in (_hits(view), _rotations(view), _splits(view), _sectors(view), _turns(view))
        if table.rows
    ]


def _hits(view: RunView) -> Table:
    rows = [
        Row(
            {
                "Hit": Cell(str(hit.number), kind="name"),
                "Wall": Cell(hit.wall),
                "Above the lip, m": _cell(hit.height_m, 2),
                "Air time, s": _cell(hit.air_time_s, 2),
                "Travel, m": _cell(hit.travel_m, 1),
                "Take-off, km/h": _cell(hit.take_off_m_s, 1, KM_H),
                "Seen": Cell(f"{hit.seen:.0%}"),
            },
            hit.apex_s - view.result.run.start_s,
        )
        for hit in view.result.hits
    ]
    return Table("Hits", rows, "Of the middle of the body, from the arc that fits its flight.")


def _rotations(view: RunView) -> Table:
    rows = [
        Row(
            {
                "Hit": Cell(str(hit.number), kind="name"),
                "Trick": _trick(hit),
                "Spin, °": _cell(hit.spin_deg, 0),
                "Flips": None if hit.flips is None else Cell(str(hit.flips)),
            },
            hit.apex_s - view.result.run.start_s,
        )
        for hit in view.result.hits
    ]
    caption = (
        "Spin is about the body's long axis, from the joints. The trick is its nearest 180 once the slant of "
        "take-off and landing is allowed for, so a straight air is a 180."
    )
    is_known = any(hit.spin_deg or hit.flips is not None for hit in view.result.hits)
    return Table("Rotations", rows if is_known else [], caption)


def _trick(hit: Hit) -> Cell | None:
    words = [str(word) for word in (hit.spin_to, hit.trick_deg) if word is not None]
    return Cell(" ".join(words)) if words else None


def _splits(view: RunView) -> Table:
    rows = [
        Row(
            {
                "At": Cell(split.gate.name, kind="name"),
                "Split, s": _cell(split.split_s, 2),
                "Sector, s": _cell(split.sector_s, 2),
                "Speed, km/h": _cell(split.speed_m_s, 1, KM_H),
                "From the pole, m": _cell(split.distance_m, 2),
                "Status": None if split.status == "passed" else Cell(split.status, kind=split.status),
            },
            split.time_s and split.time_s.value - view.result.run.start_s,
        )
        for split in view.result.splits
    ]
    caption = "The distance is to the middle of the body, which a lean may carry inside the pole."
    return Table("Splits", rows, caption if any(split.distance_m for split in view.result.splits) else "")


def _sectors(view: RunView) -> Table:
    def row(sector: Sector, time_s: float) -> Row:
        by_line_s = sector.by_line_s
        cells = {
            "Sector": Cell(sector.name, kind="name"),
            "Lost, s": _lost(sector.lost_s),
            "By the line, s": None if by_line_s is None else Cell(_signed(by_line_s)),
            "By speed, s": None if by_line_s is None else Cell(_signed(sector.lost_s.value - by_line_s)),
        }
        return Row(cells, time_s - view.result.run.start_s if math.isfinite(time_s) else None)

    if (comparison := view.comparison) is None or view.reference is None:
        return Table("", [])
    starts = comparison.course_m.searchsorted([sector.start_m for sector in comparison.sectors])
    rows = list(map(row, comparison.sectors, comparison.time_s.take(starts, mode="clip").tolist()))
    caption = "Red and green mark differences too large to be errors of measurement."
    return Table(f"Won and lost against {view.reference.result.run.name}", rows, caption)


def _turns(view: RunView) -> Table:
    rows = [
        Row(
            {
                "Turn": Cell(f"{turn.number}{'' if turn.whole else ' (part)'}", kind="name"),
                "At, s": Cell(f"{turn.apex_s - view.result.run.start_s:.1f}"),
                "To the": turn.side and Cell(turn.side),
                "Angle, °": _cell(turn.angle_deg, 0),
                "Radius, m": _cell(turn.radius_m, 1),
                "Tightest, m": _cell(turn.least_radius_m, 1),
                "Speed, km/h": _cell(turn.speed_m_s, 1, KM_H),
                "Sideways, g": _cell(turn.across_m_s2, 2, 1 / GRAVITY_M_S2),
            },
            turn.apex_s - view.result.run.start_s,
        )
        for turn in view.result.turns
    ]
    metric = any(turn.speed_m_s for turn in view.result.turns)
    return Table("Turns", rows, "The last three columns are at the apex." if metric else "")


def _cell(measure: Measure | None, decimals: int, factor: float = 1.0) -> Cell | None:
    """The uncertainty is rounded up, so that none reads as zero."""
    if measure is None:
        return None
    text = f"{round(measure.value * factor, decimals) + 0.0:.{decimals}f}"
    if not 0 < measure.sigma < math.inf:
        return Cell(text)
    return Cell(
        text, f"{max(math.ceil(measure.sigma * factor * 10**decimals), 1) / 10**decimals:.{decimals}f}"
    )


def _lost(measure: Measure) -> Cell | None:
    kind = "" if abs(measure.value) <= 2 * measure.sigma else "lost" if measure.value > 0 else "won"
    cell = _cell(measure, 2)
    return cell and cell._replace(text=_signed(measure.value), kind=kind)


def _signed(seconds: float) -> str:
    return f"{round(seconds, 2) + 0.0:+.2f}"
