"""Names for a new result, with those that the coach gave in an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytrail_calibration.rig.file import read_rig
from skytrail_calibration.rig.model import Rig
from skytrail_ground.fusion.folder import RIG, RUNS, SUMMARY, Fused, read_fused, read_summary
from skytrail_ground.fusion.names import Name, named, read_names
from skytrail_ground.fusion.trajectory import Run

_SAME_ATHLETE_M = 0.5


def earlier_names(out: Path, fused: Fused) -> list[Name]:
    """Those in the shoot's `runs.csv` and in that of an earlier result. The newer file's come last."""
    names: list[Name] = []
    paths = [path for path in (fused.shoot / RUNS, out / RUNS) if path.exists()]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime):
        if path.parent != out or not (out / SUMMARY).exists():
            names += read_names(path)
        elif not (other := out / read_summary(out).shoot).exists() or other.samefile(fused.shoot):
            names += _carried_over(read_names(path), out, fused)
    return names


def _carried_over(names: list[Name], out: Path, fused: Fused) -> list[Name]:
    """Numbers may change. A run is known by its time, and an athlete of a team by where they went."""
    later_s, was_team = _clock_change_s(read_rig(out / RIG), fused.rig), read_summary(out).is_team
    if not (was_team or fused.is_team):
        return [name.later(later_s) for name in names]
    before = {run.id: run for run in read_fused(out).runs} if names and was_team and fused.is_team else {}
    return [
        name._replace(now=_same_athlete(before[name.id], later_s, fused.runs) if name.id in before else 0)
        for name in names
    ]


def _same_athlete(earlier: Run, later_s: float, athletes: Sequence[Run]) -> int:
    line = earlier.trajectory[:: len(earlier.trajectory) // 200 + 1]
    for athlete in athletes:
        apart_m = np.linalg.norm(
            athlete.trajectory.position_at(line.time_s + later_s) - line.position_enu_m, axis=1
        )
        if (apart_m < _SAME_ATHLETE_M).mean() > 0.5:
            return athlete.id
    return 0


def with_names(fused: Fused, names: Sequence[Name]) -> Fused:
    runs, unused = named(fused.runs, names, is_team=fused.is_team)
    word = "athlete" if fused.is_team else "run"
    notes = [f"No {word} fits the name {name.text!r}, which was {word} {name.id}'s." for name in unused]
    return replace(fused, runs=runs, notes=[*fused.notes, *notes])


def _clock_change_s(before: Rig, after: Rig) -> float:
    """A new calibration may take its time from another camera."""
    common = before.cameras.keys() & after.cameras.keys()
    changes_s = [after.cameras[name].clock.offset_s - before.cameras[name].clock.offset_s for name in common]
    return float(np.median(changes_s)) if changes_s else 0.0
