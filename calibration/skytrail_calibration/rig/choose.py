"""Whether one match stands out from all the others, and what is wrong if none does."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail_calibration.rig.model import Problem
from skytrail_calibration.rig.search import Match, Window

SURE_S = 20.0

_LEAST_SUPPORT_S, _LEAST_BARE_S = 3.5, 7.0
"""Bare rays need longer, since they only have to cross."""
_WHOLE = 0.8
_MISFIT, _MISFIT_PER_S, _MISFIT_PER_SPREAD = 1.5, 0.2, 0.05
"""A few seconds of any smooth track fit any other roughly, so only a long match may be a rough one."""
_SAME_S, _SAME_RAD, _SAME_SHARE = 0.1, math.radians(5), 0.1
_STRAIGHT, _NEARLY_STRAIGHT = 0.005, 0.012
"""A track's width over its length."""
_STRAIGHT_SPREAD = 1.5
_TIGHT_S = 0.5


class Doubt(NamedTuple):
    problem: Problem
    offsets_s: tuple[float, ...] = ()
    """The rivals' offsets, relative to the best."""


class Hints(NamedTuple):
    """They settle a tie. Only a surveyed place overrules a match, and only a short one."""

    window: Window | None = None
    place_m: Floats | None = None
    place_sigma_m: float = 0.0
    up: Floats | None = None
    roll_rad: float = math.radians(25)

    def is_on_time(self, match: Match) -> bool:
        return not self.window or abs(_offset_s(match, match) - self.window.offset_s) <= self.window.reach_s

    def is_in_place(self, match: Match) -> bool:
        return self.place_m is None or math.dist(match.position_m, self.place_m) <= 4 * self.place_sigma_m

    def is_upright(self, match: Match) -> bool:
        _, right, down = np.zeros(3) if self.up is None else self.up @ match.enu_from_camera
        return bool(abs(right) < math.sin(self.roll_rad) and down < 0.2)


def choose(matches: Sequence[Match], hints: Hints, *, slack: float) -> Match | Doubt:
    """`slack` widens the misfit that is believed, for a lens that is not known."""
    allowed = [match for match in matches if match.support_s >= SURE_S or hints.is_in_place(match)]
    credible = [match for match in allowed if _is_credible(match, hints, slack)]
    standing = [
        match
        for match in allowed
        if not any(_beats(one, match) and not _same(one, match) for one in credible)
    ]
    doubt = Doubt("no-overlap")
    for test in (None, hints.is_on_time, hints.is_in_place, hints.is_upright):
        # Where many offsets fit, not all were kept, and an upright one may be alone by chance.
        if test == hints.is_upright and doubt.problem != "several-poses":
            break
        standing = list(filter(test, standing)) or standing
        if (
            best := max((match for match in standing if match in credible), key=_merit, default=None)
        ) is None:
            return _nothing(matches, hints, slack)
        if not (rivals := [match for match in standing if not (_same(best, match) or _beats(best, match))]):
            return best if best.is_held or _width(best) > _STRAIGHT else Doubt("straight-line")
        doubt = _tie(best, rivals)
    return doubt


def _nothing(matches: Sequence[Match], hints: Hints, slack: float) -> Doubt:
    if any(_is_credible(match, hints, slack) and not hints.is_in_place(match) for match in matches):
        return Doubt("survey")
    close = sorted((match for match in matches if match.misfit < _MISFIT), key=_merit, reverse=True)
    if close and close[0].spread < _STRAIGHT_SPREAD and close[0].share > _WHOLE:
        return Doubt("straight-line")
    rivals = [match for match in close if not (_same(close[0], match) or _beats(close[0], match))]
    return _tie(close[0], rivals) if rivals and close[0].misfit < _MISFIT / 2 else Doubt("no-overlap")


def _tie(best: Match, rivals: Sequence[Match]) -> Doubt:
    if best.share < 0.5 and best.left_s > best.support_s and best.support_s < SURE_S:
        return Doubt("no-overlap")
    if _width(best) < _NEARLY_STRAIGHT and not best.is_held:
        return Doubt("straight-line")
    offsets_s = {round(_offset_s(rival, best) - _offset_s(best, best), 1) for rival in rivals}
    if apart_s := sorted((offset_s for offset_s in offsets_s if abs(offset_s) > 3 * _SAME_S), key=abs):
        return Doubt("several-offsets", tuple(apart_s[:3]))
    return Doubt("several-poses")


def _is_credible(match: Match, hints: Hints, slack: float) -> bool:
    is_heard = hints.window and hints.window.reach_s <= _TIGHT_S and hints.is_on_time(match)
    is_firm = (match.is_ranged or match.is_held) and match.left_s < match.support_s
    least_s = _LEAST_SUPPORT_S if is_firm or is_heard else _LEAST_BARE_S
    allowed = slack * max(_MISFIT, min(_MISFIT_PER_S * match.support_s, _MISFIT_PER_SPREAD * match.spread))
    if match.share < 0.5 and match.support_s < SURE_S:
        # A piece of one smooth track is easily found in another.
        allowed = slack * (_MISFIT if match.is_ranged else _MISFIT / 2)
    return match.support_s >= least_s and match.misfit <= allowed


def _merit(match: Match) -> float:
    return match.support_s / max(match.misfit, 0.1)


def _beats(one: Match, other: Match) -> bool:
    """By agreeing far more closely, or for far longer. The longest overlap is not always the true one."""
    longer = one.support_s / other.support_s
    if longer < 0.95 and one.support_s < _LEAST_BARE_S and other.misfit < _MISFIT:
        return False
    if longer > 0.7 and other.misfit > (1.2 + 2 / one.support_s) * max(one.misfit, 0.1):
        return True
    if longer > 0.33 and one.support_s > _LEAST_BARE_S and other.misfit > max(_MISFIT, 2.5 * one.misfit):
        return True
    if one.has_scale and one.share > _WHOLE > other.share and longer > 1.2:
        return one.misfit < max(2 * other.misfit, _MISFIT) or longer > 3
    return longer > 2.0 + 10 / one.support_s


def _offset_s(match: Match, at: Match) -> float:
    own_s = float(at.own_s.mean())
    return match.clock.offset_s + (match.clock.rate - 1) * own_s


def _same(one: Match, other: Match) -> bool:
    if abs(_offset_s(one, one) - _offset_s(other, one)) > _SAME_S:
        return False
    # Two bare cameras' distance has no scale.
    size = [1.0 if match.has_scale else float(np.linalg.norm(match.position_m)) for match in (one, other)]
    range_m = float(np.linalg.norm(one.point_m - one.position_m, axis=1).mean())
    apart = math.dist(one.position_m, other.position_m * size[0] / size[1]) / range_m
    turned_rad = float(np.linalg.norm(one.enu_from_camera - other.enu_from_camera)) / math.sqrt(2)
    return apart < _SAME_SHARE and turned_rad < _SAME_RAD


def _width(match: Match) -> float:
    spread = np.linalg.svd(match.point_m - match.point_m.mean(axis=0), compute_uv=False)
    return float(spread[1] / spread[0])
