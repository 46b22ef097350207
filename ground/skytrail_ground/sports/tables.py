"""The analysis as CSV tables, for spreadsheets. What is unknown is an empty cell."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.fusion.text import one_line, spreadsheet_safe
from skytrail_ground.sports.results import Analysis, Comparison, Gate, Measure, RunAnalysis

_OF_RUNS = tuple(
    f"{name}.csv"
    for name in ("totals", "motion", "turns", "gates", "splits", "comparison", "sectors", "hits")
)
_ATHLETES = "athletes.csv"
NAMES = (*_OF_RUNS, _ATHLETES)

_METRES = re.compile(r"_m(?=_|$)")
_Row = dict[str, Any]


def write_tables(folder: Path, analysis: Analysis) -> None:
    """A table with no rows is not written."""
    runs, comparisons = analysis.runs, analysis.comparisons

    def each(kind: str) -> list[_Row]:
        return [_run(result) | _cells(item) for result in runs for item in getattr(result, kind)]

    tables = [
        _rows([_totals(result) for result in runs]),
        _series(_motion(result) for result in runs),
        _rows(each("turns")),
        _rows([_cells(gate) | _axes(gate.position_enu_m) for gate in analysis.gates]),
        _rows(each("splits")),
        _series(_pair(one) | _arrays(one) for one in comparisons),
        _rows([_pair(one) | _cells(sector) for one in comparisons for sector in one.sectors]),
        _rows(each("hits")),
    ]
    for name, lines in zip(_OF_RUNS, tables, strict=True):
        _write(folder / name, lines, scale_known=analysis.frame.scale_known)


def write_athletes(folder: Path, rows: Sequence[_Row]) -> None:
    _write(folder / _ATHLETES, _rows(rows), scale_known=True)


def _write(path: Path, lines: Iterator[str], *, scale_known: bool) -> None:
    if (header := next(lines, None)) is None:
        return
    if not scale_known:
        header = ",".join(_METRES.sub("_units", cell) for cell in header.split(","))
    # Without the byte-order mark, Excel garbles names with accents.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.write(header)
        file.writelines(lines)


def _run(result: RunAnalysis) -> _Row:
    return {"run": result.run.id, "run_name": result.run.name}


def _totals(result: RunAnalysis) -> _Row:
    course = dict(zip(("course_s", "sigma_course_s"), result.course_s or (None, None), strict=True))
    return _run(result) | {"source": result.source} | course | _cells(result.summary)


def _pair(comparison: Comparison) -> _Row:
    return {"run": comparison.run_id, "reference": comparison.reference_id}


def _axes(position_m: Floats) -> _Row:
    return dict(zip(("x_m", "y_m", "z_m"), position_m.T, strict=True))


def _arrays(figures: Any) -> _Row:
    return {name: value for name, value in vars(figures).items() if isinstance(value, np.ndarray)}


def _motion(result: RunAnalysis) -> _Row:
    line = result.run.trajectory
    speeds = {"speed_m_s": line.speed_m_s, "speed_sigma_m_s": line.speed_sigma_m_s}
    return (
        {"run": result.run.id, "time_s": line.time_s}
        | _axes(line.position_enu_m)
        | speeds
        | _arrays(result.series)
    )


def _cells(figures: Any) -> _Row:
    """A measure takes two, whether or not it is known."""
    cells: _Row = {}
    for field in fields(figures):
        value = getattr(figures, field.name)
        if Measure in (field.type, *getattr(field.type, "__args__", ())):
            cells[field.name], cells[f"sigma_{field.name}"] = value or (None, None)
        elif not isinstance(value, np.ndarray):
            cells[field.name] = value.name if isinstance(value, Gate) else value
    return cells


def _rows(rows: Sequence[_Row]) -> Iterator[str]:
    if rows:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_text, row.values()) for row in rows)
        yield from (",".join(rows[0]) + "\n", text.getvalue())


def _text(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.4f}" if math.isfinite(value) else ""
    return spreadsheet_safe(one_line(value)) if isinstance(value, str) else value


def _series(blocks: Iterator[_Row]) -> Iterator[str]:
    """Each block has some whole numbers that say whose it is, and then arrays."""
    for index, block in enumerate(blocks):
        if not index:
            yield ",".join(block) + "\n"
        arrays = _arrays_of(block)
        form = (
            ",".join(
                [str(value) for value in block.values() if isinstance(value, int)] + ["%.3f"] * len(arrays)
            )
            + "\n"
        )
        yield (form * len(arrays[0]) % tuple(np.column_stack(arrays).ravel().tolist())).replace("nan", "")


def _arrays_of(block: _Row) -> list[Floats]:
    return [value for value in block.values() if isinstance(value, np.ndarray)]
