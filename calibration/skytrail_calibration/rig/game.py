"""A rig for a game, where there is no one athlete to follow. Surveyed marks give each camera's pose, and its
clock is the one by which the feet that it sees stand where the other cameras see feet."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial import KDTree

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail_calibration.rig.frame import Reference
from skytrail_calibration.rig.marks import Marked, marked_pose
from skytrail_calibration.rig.meet import Beams
from skytrail_calibration.rig.model import Clock, Finding, Quality, Rig, RigCamera
from skytrail_calibration.shoot import Shoot, View

_STEP_S, _CELL_M, _FURTHEST_M = 0.1, 2.0, 150.0
_VOTERS, _MOST_VOTES_EACH = 3000, 1000
_NEAR_S, _AROUND_S, _CLEAR = 0.5, 5.0, 2.0
"""A peak of votes: its width, that of the votes around it, and how much it must be the highest."""
_PART_S, _PART_VOTERS, _MATCH_M = 300.0, 4000, 0.8
_CHANCE, _LEAST_SHARE = 1.3, 0.05
_SHIFTS_S = np.arange(-12, 13) * 0.07
MARKS_ADVICE = (
    "each camera needs its lens, and a marks.csv with four or more of survey.csv's points, off one line"
)


class _Feet(NamedTuple):
    """In order of time."""

    time_s: Floats
    place_m: Floats


def game_rig(shoot: Shoot, reference: Reference) -> tuple[Rig, Beams] | None:
    """And a sample of the feet, to plot. None unless the marks place two cameras."""
    marked = reference.marked
    posed = {
        view.name: camera
        for view in shoot.views
        if view.lens and view.name in marked and not view.flight
        if (camera := _posed(view.name, view.lens, marked[view.name]))
    }
    if len({view.camera for view in shoot.views if view.name in posed}) < 2:
        return None
    plane = _ground(np.vstack([marked[name].place_m for name in posed]))
    feet = {view.name: _feet(view, posed[view.name], plane) for view in shoot.views if view.name in posed}
    clocks = _clocks({name: each for name, each in feet.items() if len(each.time_s) > 1})
    if len(clocks) < 2:
        raise SkytrailError(
            "the marks place the cameras, but no offset of their clocks makes the players coincide; "
            "check that they filmed the same game, and that no camera's marks are mirrored or turned round"
        )
    findings = [
        Finding("no-overlap", view.name, "left out: no offset of its clock makes its players the others'")
        if view.name in posed
        else Finding("survey", view.name, f"left out: its marks give no pose; {MARKS_ADVICE}")
        for view in shoot.views
        if view.name not in clocks and not view.flight
    ]
    cameras = {name: replace(camera, clock=clocks[name]) for name, camera in posed.items() if name in clocks}
    origin = shoot.origin if reference.is_geodetic else None
    rig = Rig(
        cameras,
        True,
        True,
        origin,
        np.eye(4)[:3] if reference.points_m or reference.cameras_m else None,
        tuple(findings),
    )
    first = next(iter(cameras))
    return rig, _beams(cameras[first], feet[first], plane)


def _posed(name: str, lens: Camera, marked: Marked) -> RigCamera | None:
    if (pose := marked_pose(marked, lens)) is None:
        return None
    offsets_m = marked.place_m - pose[0]
    miss_px = lens.pixels(offsets_m @ pose[1]) - marked.pixel
    residual_px = math.sqrt((miss_px**2).sum() / (miss_px.size - 6))
    path_sigma_m = residual_px / lens.fy * float(np.median(np.linalg.norm(offsets_m, axis=1)))
    return RigCamera(name, lens, *pose, quality=Quality(residual_px, path_sigma_m=path_sigma_m))


def _ground(places_m: Floats) -> Floats:
    """Its height is this times (1, x, y). A mark on a crossbar or a mast is soon left out."""
    powers, is_low = np.insert(places_m[:, :2], 0, 1, axis=1), np.ones(len(places_m), bool)
    for _ in range(3):
        plane = np.linalg.lstsq(powers[is_low], places_m[is_low, 2], rcond=None)[0]
        is_low = places_m[:, 2] < powers @ plane + 0.3
    return np.asarray(plane)


def _feet(view: View, camera: RigCamera, plane: Floats) -> _Feet:
    seen, eye_m = view.observations, camera.position_m
    way = camera.lens.rays(seen.pixel + seen.size_px * (0, 0.5)) @ camera.enu_from_camera.T
    fall = way[:, :2] @ plane[1:] - way[:, 2]
    range_m = (eye_m[2] - plane @ (1, *eye_m[:2])) / fall.clip(1e-9)
    near = (range_m > 0) & (range_m < _FURTHEST_M)
    return _Feet(seen.time_s[near], eye_m[:2] + range_m[near, None] * way[near, :2])


def _clocks(feet: Mapping[str, _Feet]) -> dict[str, Clock]:
    """Of the largest group of views that share players, on the clock of its first."""
    groups, left = list[dict[str, Clock]](), dict(feet)
    while left:
        queue = [next(iter(left))]
        groups.append(clocks := {queue[0]: Clock()})
        for name in queue:
            known = left.pop(name)
            known = known._replace(time_s=clocks[name].rig_s(known.time_s))
            for other in [other for other in left if other not in clocks]:
                offset_s = _rough_offset_s(known, left[other])
                if offset_s is not None and (clock := _fine_clock(known, left[other], offset_s)):
                    clocks[other] = clock
                    queue.append(other)
    return max(groups, key=len, default={})


def _rough_offset_s(known: _Feet, other: _Feet) -> float | None:
    """Each of some feet votes for every time at which the known camera saw feet in the same cell."""
    voters = np.random.default_rng(0).integers(len(other.time_s), size=_VOTERS)
    cells, theirs = (np.floor(at_m / _CELL_M) @ (1, 1e6) for at_m in (known.place_m, other.place_m[voters]))
    order = cells.argsort(kind="stable")
    cells, known_s = cells[order], known.time_s[order]
    least_s = known.time_s[0] - other.time_s[-1]
    votes = np.zeros(int((known.time_s[-1] - other.time_s[0] - least_s) / _STEP_S) + 2)
    spans = zip(cells.searchsorted(theirs), cells.searchsorted(theirs, "right"), strict=True)
    for own_s, (first, stop) in zip(other.time_s[voters], spans, strict=True):
        # A cell in which someone stands for long says little.
        then_s = known_s[first : stop : (stop - first) // _MOST_VOTES_EACH + 1]
        np.add.at(
            votes, ((then_s - own_s - least_s) / _STEP_S).round().astype(int), max(len(then_s), 1) ** -0.5
        )
    near, around = (gaussian_filter1d(votes, s / _STEP_S, mode="constant") for s in (_NEAR_S, _AROUND_S))
    rise = near - around
    best = int(rise.argmax())
    peaks = np.sort(rise[rise == maximum_filter1d(rise, int(_AROUND_S / _STEP_S))])
    return float(least_s + best * _STEP_S) if peaks[-1] > _CLEAR * peaks[:-1].max(initial=0) else None


def _fine_clock(known: _Feet, other: _Feet, offset_s: float) -> Clock | None:
    """Found a few minutes at a time, since clocks can part by a quarter of a second in a match."""
    start_s = max(known.time_s[0] - offset_s, other.time_s[0])
    end_s = min(known.time_s[-1] - offset_s, other.time_s[-1])
    edges_s = np.linspace(start_s, end_s, max(round((end_s - start_s) / _PART_S), 1) + 1)
    parts = []
    for part in range(len(edges_s) - 1):
        part_s: Floats = edges_s[part : part + 2]
        ours = _Feet(*(column[slice(*known.time_s.searchsorted(part_s + offset_s))] for column in known))
        rows = np.arange(*other.time_s.searchsorted(part_s).tolist())
        rows = rows[:: len(rows) // _PART_VOTERS + 1]
        if len(rows) and len(ours.time_s):
            shift_s, weight = _best_shift(ours, _Feet(other.time_s[rows] + offset_s, other.place_m[rows]))
            parts += [(part_s.mean(), offset_s + shift_s, weight)] * (weight > _LEAST_SHARE)
    if len(parts) < 3:
        return Clock(max(parts, key=lambda part: part[2])[1]) if parts else None
    middles_s, offsets_s, weights = np.array(parts).T
    drift, zero_s = np.polyfit(middles_s, offsets_s, 1, w=weights)
    return Clock(float(zero_s), float(1 + drift))


def _best_shift(known: _Feet, other: _Feet) -> tuple[float, float]:
    """And the share of the feet that then coincide, well beyond what chance gives."""
    frames_s, frame = np.unique(known.time_s, return_inverse=True)
    tree, apart_m = KDTree(np.column_stack([known.place_m, 1e3 * frame]), balanced_tree=False), 3 * _MATCH_M

    def agreement(shift_s: float) -> float:
        before, share = np.divmod(np.interp(other.time_s + shift_s, frames_s, np.arange(len(frames_s))), 1)
        points = (np.column_stack([other.place_m, 1e3 * (before + step)]) for step in (0, 1))
        early, late = (
            np.exp(-0.5 * (tree.query(p, distance_upper_bound=apart_m)[0] / _MATCH_M) ** 2) for p in points
        )
        return float((early + share * (late - early)).sum())

    scores = np.array([agreement(shift_s) for shift_s in _SHIFTS_S])
    chance = (agreement(-_AROUND_S) + agreement(_AROUND_S)) / 2
    top = (scores - (scores.max() + np.median(scores)) / 2).clip(0) + 1e-9
    return float(top @ _SHIFTS_S / top.sum()), float(scores.max() - _CHANCE * chance) / len(other.time_s)


def _beams(camera: RigCamera, feet: _Feet, plane: Floats) -> Beams:
    time_s, place_m = (column[:: len(feet.time_s) // 20_000 + 1] for column in feet)
    way_m = np.column_stack([place_m, plane[0] + place_m @ plane[1:]]) - camera.position_m
    range_m, zeros = np.linalg.norm(way_m, axis=1), np.zeros(len(time_s))
    tick, origin_m = (time_s / _STEP_S).astype(np.int64), np.tile(camera.position_m, (len(time_s), 1))
    return Beams(tick, 0 * tick, origin_m, way_m / range_m[:, None], range_m, zeros, zeros, zeros)
