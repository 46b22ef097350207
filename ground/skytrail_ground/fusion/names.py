"""The coach's names for runs. They hold on to a run's time, since its number may change."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.table import read_table
from skytrail_ground.fusion.runs import usual_name
from skytrail_ground.fusion.text import from_spreadsheet, one_line
from skytrail_ground.fusion.trajectory import Run

MAX_LENGTH = 200


class Name(NamedTuple):
    id: int
    text: str
    start_s: float = math.nan
    end_s: float = math.nan
    now: int | None = None
    """The new number of an earlier result's athlete, or 0 if nobody is them."""

    def later(self, by_s: float) -> "Name":
        return self._replace(start_s=self.start_s + by_s, end_s=self.end_s + by_s)


def parse_name(option: str) -> Name:
    match = re.fullmatch(r"\s*(\d{1,6})\s*=(.*)", one_line(option))
    if not (match and 0 < len(text := match[2].strip()) <= MAX_LENGTH):
        raise SkytrailError(f"--name takes NUMBER=NAME, of up to {MAX_LENGTH} letters, not {option[:60]!r}")
    return Name(int(match[1]), text)


def read_names(path: Path) -> list[Name]:
    """The names that someone chose, from a table of `id,name` that may have `start_s,end_s` too."""
    table = read_table(path, ["id", "name"], optional=["start_s", "end_s"], texts=["name"])
    ids, texts = table.columns["id"], [one_line(from_spreadsheet(cell)) for cell in table.columns["name"]]
    table.refuse(~((ids >= 1) & (ids == ids.round())), "id must be a run's number, from 1")
    is_repeat = np.ones(len(ids), bool)
    is_repeat[np.unique(ids, return_index=True)[1]] = False
    table.refuse(is_repeat, "this run is named on an earlier line too")
    table.refuse(
        np.array([len(text) > MAX_LENGTH for text in texts]), f"the name is over {MAX_LENGTH} letters"
    )
    times = (table.columns.get(column, ids * np.nan).tolist() for column in ("start_s", "end_s"))
    names = map(Name, map(int, ids), texts, *times)
    return [n for n in names if n.text not in ("", usual_name(n.id), usual_name(n.id, is_team=True))]


def named(
    runs: Sequence[Run], names: Iterable[Name], *, is_team: bool = False
) -> tuple[list[Run], list[Name]]:
    """The runs with their names, of which later ones win, and the names that fit no run.

    A team's athletes share their time, so there a name goes by its number.
    """
    chosen, unused = dict[int, Name](), []
    for name in names:
        if is_team or name.now is not None or math.isnan(name.start_s + name.end_s):
            fit = {run.id: 1.0 for run in runs if run.id == (name.id if name.now is None else name.now)}
        else:
            shared_s = {run.id: min(run.end_s, name.end_s) - max(run.start_s, name.start_s) for run in runs}
            fit = {number: seconds for number, seconds in shared_s.items() if seconds >= 0}
        if not fit:
            unused.append(name)
            continue
        number = max(fit, key=fit.__getitem__)
        # Two runs have become one, which is not the same as renaming it.
        if (other := chosen.get(number)) and (other.end_s < name.start_s or name.end_s < other.start_s):
            unused.append(other)
        chosen[number] = name
    return [replace(run, name=chosen[run.id].text) if run.id in chosen else run for run in runs], unused
