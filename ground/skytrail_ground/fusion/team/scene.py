"""The cameras round a ground, with what a sample of the shoot shows of their noise, misses and false boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail.team.settings import Records
from skytrail_ground.fusion.team.ground import first_ground
from skytrail_ground.fusion.team.occupancy import Cover, peaks
from skytrail_ground.fusion.team.spots import Ground, Habits, Watch

_ROUNDS, _FEWEST, _SURE = 4, 30, 3.0
_SPEED_M_S = 2.5
"""Along each axis, between a frame and the moment that it stands for."""
_COVER_CELLS, _LEAST_PX = 160, 12.0
_HEIGHTS_M = (0.3, 0.9, 1.5)
_LEAST_SIGMA_M = 0.04
_TERM_SIGMAS = np.array([1.0, 0.05, 0.05, 2e-4, 2e-4, 2e-4])
_INDEPENDENT = 100
"""Feet share their errors, so no number of them counts for more than this many."""


class Found(NamedTuple):
    spots: Records
    nodes: Records
    members: Indices
    """For each node and view, its spot or -1."""
    is_filming: Floats
    """For each moment and view."""


@dataclass(frozen=True, eq=False)
class Scene:
    watches: Sequence[Watch]
    ground: Ground
    habits: Sequence[Habits]
    area_m: Floats
    """The lowest and the highest x and y at which people are seen."""

    @classmethod
    def learnt(cls, watches: Sequence[Watch], moments_s: Floats) -> "Scene":
        ground, stature_m = first_ground(watches, moments_s)
        habits = Habits(head_m=stature_m)
        spots = np.concatenate(
            [w.put(w.boxes(w.nearest(moments_s, np.inf))[0], ground, habits) for w in watches]
        )
        area_m = np.percentile([spots["x"], spots["y"]], [0.5, 99.5], axis=1) + np.array([[-10], [10]])
        scene = cls(watches, ground, [habits] * len(watches), area_m)
        for _ in range(_ROUNDS):
            scene = scene._refined(scene.found(moments_s))
        return scene

    def found(self, moments_s: Floats) -> Found:
        """The peaks of the occupancy map at these moments, from each camera's nearest frame."""
        parts, keys, views = [], [], len(self.watches)
        for view, (watch, habits) in enumerate(zip(self.watches, self.habits, strict=True)):
            boxes, tick = watch.boxes(watch.nearest(moments_s, max(0.51 * watch.period_s, 0.05)))
            boxes["view"] = view
            parts.append(
                watch.put(boxes, self.ground, habits, _SPEED_M_S * (boxes["time_s"] - moments_s[tick]))
            )
            keys.append(tick * views + view)
        key = np.concatenate(keys)
        order = key.argsort(kind="stable")
        spots, starts = (
            np.concatenate(parts)[order],
            key[order].searchsorted(np.arange(len(moments_s) * views + 1)),
        )
        nodes, members = peaks(spots, starts, self._cover)
        kept = np.isfinite(nodes["log_odds"])
        return Found(spots, nodes[kept], members[kept], np.diff(starts).reshape(-1, views) > 0)

    @cached_property
    def _cover(self) -> Cover:
        step_m = float(np.ptp(self.area_m, axis=0).max()) / _COVER_CELLS
        place_m = self.area_m[0] + step_m * (np.indices((_COVER_CELLS,) * 2).reshape(2, -1).T + 0.5)
        chances = [
            h.found_share * self._in_sight(w, place_m) for w, h in zip(self.watches, self.habits, strict=True)
        ]
        eyes_m = np.array([watch.camera.position_m for watch in self.watches])
        return Cover(eyes_m, np.reshape(chances, (-1, _COVER_CELLS, _COVER_CELLS)), self.area_m[0], step_m)

    def _in_sight(self, watch: Watch, place_m: Floats) -> Floats:
        """The share of someone there that is in the picture, and less if they are too small to be found."""
        camera, lens = watch.camera, watch.camera.lens
        feet_m = np.column_stack([place_m, self.ground.height_m(place_m)]) - camera.position_m
        pixels = np.array(
            [lens.pixels((feet_m + (0, 0, up_m)) @ camera.enu_from_camera) for up_m in _HEIGHTS_M]
        )
        inside = (abs(pixels / (lens.width, lens.height) - 0.5) < 0.5).all(axis=2).mean(axis=0)
        return np.asarray(inside * (lens.fy / np.linalg.norm(feet_m, axis=1) / _LEAST_PX).clip(max=1))

    def _refined(self, found: Found) -> "Scene":
        shared = (found.members >= 0).sum(axis=1) > 1
        sure = np.flatnonzero(shared & (found.nodes["log_odds"] > _SURE))
        if len(sure) < _FEWEST:
            return self
        misses = [self._misses(found, sure, view) for view in range(len(self.watches))]
        place_m, foot_m = (
            np.concatenate([m[:, :2] for m in misses]),
            np.concatenate([m[:, 2] for m in misses]),
        )
        powers, weight = self.ground.powers(place_m), _INDEPENDENT / max(len(foot_m), 1) / _sigma(foot_m) ** 2
        weights = weight / (1 + ((foot_m - np.median(foot_m)) / (2.5 * _sigma(foot_m))) ** 2)
        pull = self.ground.terms * (0, 0, 0, 1, 1, 1) / _TERM_SIGMAS**2
        normal = (powers.T * weights) @ powers + np.diag(_TERM_SIGMAS**-2)
        change = np.linalg.solve(normal, (powers.T * weights) @ foot_m - pull)
        habits = [
            self._habits(found, view, each[:, 2:] - np.outer(self.ground.powers(each) @ change, (1, 1, 0)))
            for view, each in enumerate(misses)
        ]
        return replace(self, ground=self.ground._replace(terms=self.ground.terms + change), habits=habits)

    def _misses(self, found: Found, sure: Indices, view: int) -> Floats:
        """For each whole box: the place, the heights of its ends above the ground, and its sideways error."""
        sure = sure[found.members[sure, view] >= 0]
        spots = found.spots[found.members[sure, view]]
        whole = spots["lost_feet"] + spots["lost_head"] + spots["lost_side"] == 0
        s, n, eye_m = spots[whole], found.nodes[sure[whole]], self.watches[view].camera.position_m
        place_m = np.column_stack([n["x"], n["y"]])
        east_m, north_m = (place_m - eye_m[:2]).T
        range_m, above_m = east_m * s["east"] + north_m * s["north"], eye_m[2] - self.ground.height_m(place_m)

        def across(m: Records) -> Floats:
            return np.asarray(
                m["xx"] * s["north"] ** 2 - 2 * m["xy"] * s["east"] * s["north"] + m["yy"] * s["east"] ** 2
            )

        # The place was fitted to this box too, which hides part of its error.
        side_m = (north_m * s["east"] - east_m * s["north"]) / np.sqrt((1 - across(n) * across(s)).clip(0.05))
        return np.column_stack(
            [place_m, above_m + range_m * s["foot"], above_m + range_m * s["head"], side_m]
        )

    def _habits(self, found: Found, view: int, misses_m: Floats) -> Habits:
        if len(misses_m) < _FEWEST:
            return self.habits[view]
        foot_m, head_m, side_m = misses_m.T
        nodes, has_box = found.nodes, found.members[:, view] >= 0
        by_others = (found.members >= 0).sum(axis=1) - has_box
        in_sight = self._in_sight(self.watches[view], np.column_stack([nodes["x"], nodes["y"]])) == 1
        due = in_sight & found.is_filming[nodes["tick"], view] & (by_others >= min(2, len(self.watches) - 1))
        is_false = nodes["log_odds"][has_box] < 0
        return Habits(
            _sigma(side_m, about=0.0),
            float(np.median(foot_m)),
            _sigma(foot_m),
            float(np.median(head_m)),
            _sigma(head_m),
            float(np.clip((has_box[due].sum() + 8) / (due.sum() + 10), 0.2, 0.92)),
            float(np.clip(is_false.sum() / max((~is_false).sum(), 1), 0.1, 0.5)),
        )


def _sigma(values_m: Floats, about: float | None = None) -> float:
    """A little generous, for the tails."""
    spread_m = np.percentile(abs(values_m - (np.median(values_m) if about is None else about)), 75)
    return float(np.hypot(spread_m, _LEAST_SIGMA_M))
