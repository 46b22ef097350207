"""`trajectory.csv` and `runs.csv`."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytrail.table import read_table
from skytrail_ground.fusion.names import Name
from skytrail_ground.fusion.runs import numbered_athletes, numbered_runs
from skytrail_ground.fusion.text import spreadsheet_safe
from skytrail_ground.fusion.trajectory import TEAM_RATE_HZ, Run, Trajectory

_ROWS_AT_ONCE = 10_000


def _header(scale_known: bool) -> list[str]:
    """The position keeps its public names whatever the scale."""
    m, m_s = ("_m", "_m_s") if scale_known else ("", "")
    speeds = (f"{name}{m_s}" for name in ("vx", "vy", "vz", "speed"))
    sigmas = (f"sigma_{axis}{m}" for axis in "xyz")
    return ["time_s", "id", "x_m", "y_m", "z_m", *speeds, *sigmas, f"sigma_speed{m_s}", "views"]


def write_trajectory(path: Path, runs: Sequence[Run], rest: Trajectory | None, *, scale_known: bool) -> None:
    parts = [(run.id, run.trajectory) for run in runs] + ([(0, rest)] if rest else [])
    line = Trajectory.joined([part for _, part in parts])
    ids = np.concatenate([np.full(len(part), number) for number, part in parts])
    motion = line.position_enu_m, line.velocity_enu_m_s, line.speed_m_s
    rows = np.column_stack([line.time_s, ids, *motion, line.sigma_enu_m, line.speed_sigma_m_s, line.views])
    # A rig's own unit may be a hundred metres long.
    form = "%.2f,%d," + ("%.4f," if scale_known else "%.6f,") * 11 + "%d\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(_header(scale_known)) + "\n")
        for batch in np.array_split(line.time_s.argsort(kind="stable"), len(rows) // _ROWS_AT_ONCE + 1):
            file.write(form * len(batch) % tuple(rows[batch].ravel().tolist()))


def read_trajectory(
    path: Path, *, scale_known: bool, is_team: bool = False
) -> tuple[list[Run], Trajectory | None]:
    """The runs, not yet named, and the samples outside them."""
    header = _header(scale_known)
    table = read_table(path, header)
    rows = table.numbers(*header)
    table.refuse(np.isnan(rows.sum(axis=1)), "a value is missing")
    later_s, next_id = np.diff(rows[:, :2], axis=0, prepend=-np.inf).T
    table.refuse((later_s <= 0) & ~(is_team & (later_s == 0) & (next_id > 0)), "time_s does not rise")
    ids, views = rows[:, 1].astype(np.int64), rows[:, 13].astype(np.int64)
    table.refuse((ids < 0) | (ids > 100_000), "id is not a run's number")
    line = Trajectory(rows[:, 0], rows[:, 2:5], rows[:, 5:8], rows[:, 9:12], rows[:, 12], views)
    if is_team:
        return numbered_athletes(replace(line, rate_hz=TEAM_RATE_HZ), ids), None
    return numbered_runs(line, ids)


def write_runs(path: Path, names: Sequence[Name]) -> None:
    rows = [
        (name.id, spreadsheet_safe(name.text), f"{name.start_s:.2f}", f"{name.end_s:.2f}") for name in names
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("id", "name", "start_s", "end_s"), *rows])
