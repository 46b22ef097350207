"""From every view's sightings to the athlete's line."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail_calibration.shoot.model import UNKNOWN_ALTITUDE_M
from skytrail_ground.fusion.agreeing import without_passers_by
from skytrail_ground.fusion.candidates import (
    Candidates,
    TickRays,
    doubted_off_the_floor,
    measured,
    rays_at_ticks,
    where_rays_end,
    where_rays_meet,
)
from skytrail_ground.fusion.chains import athlete_chains
from skytrail_ground.fusion.floor import SNOW_M, Floor
from skytrail_ground.fusion.sightings import Sightings
from skytrail_ground.fusion.smoother import smoothed
from skytrail_ground.fusion.trajectory import GAP_S, Trajectory

_USUAL_RANGE_M = 50.0


class Line(NamedTuple):
    stretches: list[Trajectory]
    """Unbroken, and in order of time."""
    notes: list[str]


def athlete_line(views: Sequence[Sightings], floor: Floor | None = None) -> Line:
    rays = rays_at_ticks(views)
    met, ranges_m = where_rays_meet(rays)
    found = floor and measured(floor, athlete_chains([met]))
    if found and found.sigma_m >= UNKNOWN_ALTITUDE_M:
        found = None
    chains = _chains(rays, met, found)
    # A moving camera follows the athlete, so it is the others that see bystanders.
    sifted = [view if view.moving else without_passers_by(view, chains) for view in views]
    if sum(map(len, sifted)) < sum(map(len, views)):
        fewer = rays_at_ticks(sifted)
        chains = _chains(fewer, where_rays_meet(fewer)[0], found)
    stretches: list[Trajectory] = []
    for line in (line for chain in chains for line in smoothed(chain, views, found)):
        # A cut may be from one person to another, so it must show as a gap.
        after_s = stretches[-1].time_s[-1] + 2 * GAP_S if stretches else -np.inf
        if len(line := line.between(after_s, np.inf)) > 1:
            stretches.append(line)
    notes = [*_strangers(views, rays, np.isfinite(ranges_m)), *_doubts(chains, rays, floor, found)]
    return Line(stretches, notes)


def unscaled_line(views: Sequence[Sightings]) -> Line:
    """In a rig's own unit. What a person can do is known in metres, so the scene is given a usual size."""
    met, ranges = where_rays_meet(rays_at_ticks(views))
    unit = float(np.nanmedian(ranges)) / _USUAL_RANGE_M if len(met.tick) else 1.0
    lengths = ("position_enu_m", "velocity_enu_m_s", "sigma_enu_m", "speed_sigma_m_s")
    stretches, notes = athlete_line([view.scaled(1 / unit) for view in views])
    scaled = [replace(part, **{name: getattr(part, name) * unit for name in lengths}) for part in stretches]
    return Line(scaled, notes)


def _chains(rays: TickRays, met: Candidates, floor: Floor | None) -> list[Candidates]:
    return athlete_chains([doubted_off_the_floor(met, floor) if floor else met, where_rays_end(rays, floor)])


def _strangers(views: Sequence[Sightings], rays: TickRays, meets: NDArray[np.bool_]) -> Iterator[str]:
    """A camera that has moved, or has another day's clock, is otherwise just ignored as false detections."""
    ticks, counts = np.unique(np.unique(rays.tick * len(views) + rays.view) // len(views), return_counts=True)
    in_company = np.isin(rays.tick, ticks[counts > 1])
    for index, view in enumerate(views):
        own = rays.view == index
        chances, agreed = (len(np.unique(rays.tick[own & rows])) for rows in (in_company, meets))
        if chances > 50 and agreed < 0.03 * chances:
            yield f"{view.view} hardly ever agrees with another camera; if they overlap, calibrate again."


def _doubts(
    chains: Sequence[Candidates], rays: TickRays, given: Floor | None, found: Floor | None
) -> Iterator[str]:
    if given and found and abs(off_m := found.height_m - given.height_m) > SNOW_M:
        yield f"People are seen {off_m:+.1f} m from the terrain model's height, which was moved to suit."
    followed = np.unique(rays.tick[rays.moving])
    placed = np.isin(followed, [tick for chain in chains for tick in chain.tick.tolist()])
    if placed.sum() < 0.7 * len(placed):
        yield (
            f"The athlete is placed in only {placed.mean():.0%} of the time that the drone saw them: "
            "in the air, as over a halfpipe, that takes a second camera."
        )
    if sum(chain.by_size.sum() for chain in chains) > 20:
        yield (
            "Where the drone alone sees the athlete and there is no terrain to go by, their range is from "
            "their apparent size and may be 20% out."
        )
