"""Several athletes at once: a game, or a race in lanes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.team.laps import Lap
from skytrail.team.pitch import Pitch
from skytrail_ground.fusion.folder import Fused
from skytrail_ground.sports.effort import BANDS_KM_H, HELD_S, Effort, effort_of
from skytrail_ground.sports.pace import Pace, pace_of

_MOST_SHARED_S = 2.0
"""A track may linger for so long after the next has taken its athlete."""


class Track(NamedTuple):
    id: int
    name: str
    time_s: Floats
    travel: Floats
    """(n, 2) in the game's unit. Only its changes count."""
    place: Floats
    """(n, 2) for the maps: metres, or else pixels."""


@dataclass(frozen=True, eq=False)
class Athlete:
    name: str
    ids: list[int]
    paces: list[Pace]
    """One for each of their tracks, in order of time."""
    effort: Effort

    def timed_by(self, laps: list[Lap]) -> "Athlete":
        """A swimmer is out of sight after each wall, so the lengths tell better how far they went."""
        if not (ends := [swim[-1] for number in self.ids for swim in swims_of(laps, number)]):
            return self
        swum_m, took_s = sum(lap.distance_m for lap in ends), sum(lap.total_s for lap in ends)
        return replace(self, effort=replace(self.effort, distance=swum_m, mean_speed=swum_m / took_s))

    @property
    def span_s(self) -> tuple[float, float]:
        last = max(pace.time_s[-1] + pace.step_s / 2 for pace in self.paces)
        return float(self.paces[0].time_s[0] - self.paces[0].step_s / 2), float(last)


@dataclass(frozen=True, eq=False)
class Game:
    title: str
    athletes: list[Athlete]
    is_metric: bool
    """If not, lengths are in each athlete's own, as seen in the picture."""
    notes: list[str]
    pitch: Pitch | None = None
    picture: Path | None = None
    """The first frame, if the camera stays as it was then."""
    size_px: tuple[int, int] | None = None
    is_swum: bool = False
    lanes: int = 0
    laps: list[Lap] = field(default_factory=list)

    @property
    def has_bands(self) -> bool:
        return self.is_metric and not self.is_swum


def fused_game(fused: Fused, names: Mapping[int, str]) -> Game:
    tracks = (
        Track(run.id, run.name, run.trajectory.time_s, *[run.trajectory.position_enu_m[:, :2]] * 2)
        for run in fused.runs
    )
    athletes, notes = athletes_of(tracks, names)
    return Game(fused.shoot.name, athletes, True, [*fused.notes, *notes])


def athletes_of(tracks: Iterable[Track], names: Mapping[int, str]) -> tuple[list[Athlete], list[str]]:
    """Tracks of one name are one athlete. Also gives notes on what was left out."""
    by_name: dict[str, dict[int, Pace]] = defaultdict(dict)
    ids, brief = set(), 0
    for track in tracks:
        ids.add(track.id)
        pace = pace_of(track.time_s, track.travel, track.place) if _lasts(track.time_s) else None
        if pace and np.isfinite(pace.place).any():
            by_name[names.get(track.id, track.name)][track.id] = pace
        else:
            brief += 1
    notes = [f"Tracks too brief to measure are left out: {brief} of {len(ids)}."] if brief else []
    if unknown := sorted(names.keys() - ids):
        notes.append(f"Some names fit no track, such as {names[unknown[0]]} for number {unknown[0]}.")
    athletes = [_joined(name, paces) for name, paces in by_name.items()]
    return athletes, notes


def _lasts(time_s: Floats) -> bool:
    return len(time_s) > 2 and time_s[-1] - time_s[0] >= HELD_S


def _joined(name: str, paces: dict[int, Pace]) -> Athlete:
    for (first, one), (second, other) in combinations(paces.items(), 2):
        if (shared_s := _shared_s(one, other)) > _MOST_SHARED_S:
            raise SkytrailError(
                f"tracks {first} and {second} are both called {name}, but are seen together "
                f"for {shared_s:.0f} s; give them different names"
            )
    in_order = sorted(paces.values(), key=lambda pace: pace.time_s[0])
    return Athlete(name, list(paces), in_order, effort_of(in_order))


def _shared_s(one: Pace, other: Pace) -> float:
    if one.time_s[0] > other.time_s[-1] or other.time_s[0] > one.time_s[-1]:
        return 0.0
    before, after = other.time_s.searchsorted([one.time_s - other.step_s, one.time_s + other.step_s])
    return float((after > before).sum() * one.step_s)


def swims_of(laps: list[Lap], number: int) -> list[list[Lap]]:
    """The lengths of one id, from each start to its finish."""
    swims: list[list[Lap]] = []
    for lap in sorted((lap for lap in laps if lap.id == number), key=lambda lap: lap.end_s):
        if not swims or lap.lap <= swims[-1][-1].lap:
            swims.append([])
        swims[-1].append(lap)
    return swims


def athlete_rows(game: Game) -> list[dict[str, Any]]:
    """For `athletes.csv`."""
    unit, rows = "m" if game.is_metric else "bodies", []
    for athlete in game.athletes:
        effort = athlete.effort
        row = {
            "name": athlete.name,
            "ids": " ".join(map(str, athlete.ids)),
            **dict(zip(("first_s", "last_s"), athlete.span_s, strict=True)),
            "seen_s": effort.seen_s,
            f"distance_{unit}": effort.distance,
            f"mean_speed_{unit}_s": effort.mean_speed,
            f"top_speed_{unit}_s": effort.top_speed,
        }
        if game.has_bands:
            row |= {f"{band}_m": gone for band, gone in zip(BANDS_KM_H, effort.by_band.tolist(), strict=True)}
            row["sprints"] = effort.sprints
        rows.append(row)
    return rows
