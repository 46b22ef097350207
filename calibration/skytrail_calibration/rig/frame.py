"""The rig's scale, axes and origin: from a drone's GNSS, a survey, a board or a known distance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.rotation import nearest_rotation
from skytrail_calibration.rig.adjust import Ties
from skytrail_calibration.rig.marks import Marked, marked_pose
from skytrail_calibration.rig.meet import closest
from skytrail_calibration.rig.model import Finding, RigCamera
from skytrail_calibration.shoot import View

UP = np.array([0.0, 0.0, 1.0])
UNMOVED = np.eye(3, 4)

_SURVEY_SIGMA_M = 0.05
"""A camera's lens is seldom exactly where the surveyor's pole was."""
_MARKED_SIGMA_RAD, _LEVEL_SIGMA_RAD, _PLUMB_SIGMA_RAD = 0.01, 0.05, 0.002
_MOST_MISS, _OTHER_DATUM_M = 0.1, 10.0
_RANGE_WITHOUT_SCALE = 30.0


class Distance(NamedTuple):
    """Between two cameras, or points that two cameras have marked."""

    one: str
    other: str
    length_m: float


@dataclass(frozen=True, eq=False)
class Reference:
    """What is known in metres. All places are in one frame, a survey's or a board's."""

    cameras_m: Mapping[str, Floats] = field(default_factory=dict)
    """By the folders' names."""
    points_m: Mapping[str, Floats] = field(default_factory=dict)
    marked: Mapping[str, Marked] = field(default_factory=dict)
    """By the views' names."""
    is_geodetic: bool = False
    distance: Distance | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    scale_known: bool = False
    up_known: bool = False
    from_reference: Floats | None = None
    """3 x 4, where the reference's places hold in the rig's frame."""
    ties: Ties = field(default_factory=Ties)
    findings: tuple[Finding, ...] = ()


class _Evidence(NamedTuple):
    """The same points and directions, in the rig and in the reference."""

    names: list[str]
    points: Floats
    """n x 2 x 3."""
    sigmas_m: Floats
    directions: list[tuple[Floats, Floats, float]]


class _Similarity(NamedTuple):
    scale: float
    turn: Floats
    shift_m: Floats

    def of(self, points_m: Floats) -> Floats:
        return np.asarray(self.scale * points_m @ self.turn.T + self.shift_m)

    def moved(self, cameras: Mapping[str, RigCamera]) -> dict[str, RigCamera]:
        return {
            name: replace(
                camera,
                position_m=self.of(camera.position_m),
                enu_from_camera=self.turn @ camera.enu_from_camera,
            )
            for name, camera in cameras.items()
        }


def framed(
    cameras: Mapping[str, RigCamera], views: Mapping[str, View], reference: Reference, range_m: float
) -> tuple[dict[str, RigCamera], Frame]:
    """The cameras moved into the best frame that there is. `range_m` is the athlete's usual one."""
    if any(camera.mounting for camera in cameras.values()):
        return dict(cameras), _flown(cameras, views, reference)
    measured = _measured_scale(cameras, views, reference.distance)
    cameras = _levelled(cameras, measured or _RANGE_WITHOUT_SCALE / range_m)
    evidence = _evidence(cameras, views, reference)
    if len(evidence.names) < 2 and not evidence.directions:
        return cameras, Frame(scale_known=bool(measured))
    evidence.directions.append((UP, UP, _LEVEL_SIGMA_RAD))
    has_scale = bool(_spread_m(evidence.points[:, 1])[0] > 0.1)
    fitted, misses_m = _fitted(evidence, has_scale=has_scale)
    if has_scale and np.median(misses_m) > _MOST_MISS * _spread_m(evidence.points[:, 1])[0]:
        return cameras, Frame(bool(measured), findings=(_misfit(float(np.median(misses_m))),))
    if fitted.turn[2, 2] < math.cos(math.radians(50)):
        text = "by the known places the cameras lie on their sides or heads, so only their scale is used; "
        text += "z must be up and y a quarter turn anticlockwise of x, as north is of east"
        scaled = _Similarity(fitted.scale, np.eye(3), np.zeros(3)).moved(cameras)
        return scaled, Frame(has_scale or bool(measured), findings=(Finding("survey", "", text),))
    off_line_m = _spread_m(evidence.points[:, 1])[1] * math.sqrt(len(misses_m))
    ties = _ties(views, reference, UNMOVED, float(np.median(misses_m)))
    is_plumb = len(evidence.directions) > 1 or bool(ties.sigma_m < 0.01 * off_line_m)
    is_tied = is_plumb and (has_scale or bool(measured))
    return fitted.moved(cameras), Frame(
        has_scale or bool(measured), is_plumb, UNMOVED if is_tied else None, ties
    )


def _flown(cameras: Mapping[str, RigCamera], views: Mapping[str, View], reference: Reference) -> Frame:
    """The drone's frame stays, and the survey is brought into it."""
    evidence = _evidence(cameras, views, reference)
    misses_m = np.linalg.norm(evidence.points[:, 0] - evidence.points[:, 1], axis=1)
    if reference.is_geodetic and misses_m.min(initial=np.inf if len(misses_m) else 0) < _OTHER_DATUM_M:
        return Frame(True, True, UNMOVED, _ties(views, reference, UNMOVED, 0.0))
    findings = []
    if reference.is_geodetic:
        text = (
            f"the survey lies {misses_m.min():.0f} m from the drone's GNSS; are its heights above sea level?"
        )
        findings.append(Finding("survey", "", text))
    if not evidence.directions and (len(misses_m) < 2 or _spread_m(evidence.points[:, 1, :2])[0] < 2):
        return Frame(True, True, findings=tuple(findings))
    evidence.directions.append((UP, UP, _PLUMB_SIGMA_RAD))
    fitted, misses_m = _fitted(evidence, has_scale=False)
    if np.median(misses_m) > max(_MOST_MISS * _spread_m(evidence.points[:, 1])[0], 1.0):
        return Frame(True, True, findings=(_misfit(float(np.median(misses_m))),))
    back = np.column_stack([fitted.turn.T, -fitted.shift_m @ fitted.turn])
    return Frame(True, True, back, _ties(views, reference, back, 0.0), tuple(findings))


def _misfit(miss_m: float) -> Finding:
    text = (
        f"the known places miss the rig by {miss_m:.1f} m and are not used; check their names, units and axes"
    )
    return Finding("survey", "", text)


def _ties(views: Mapping[str, View], reference: Reference, into_rig: Floats, miss_m: float) -> Ties:
    """A survey that fits badly, such as a phone's, is believed less."""
    turn, shift_m = into_rig[:, :3].T, into_rig[:, 3]
    return Ties(
        {
            name: reference.cameras_m[view.camera] @ turn + shift_m
            for name, view in views.items()
            if view.camera in reference.cameras_m and not view.flight
        },
        max(_SURVEY_SIGMA_M, miss_m / 2),
        {
            name: marked._replace(place_m=marked.place_m @ turn + shift_m)
            for name, marked in reference.marked.items()
        },
    )


def _levelled(cameras: Mapping[str, RigCamera], scale: float) -> dict[str, RigCamera]:
    """With the first camera at zero, looking along y. People tilt cameras freely but keep horizons level."""
    _, right, down = np.array([camera.enu_from_camera for camera in cameras.values()]).transpose(2, 0, 1)
    up = np.linalg.solve(right.T @ right / len(right) + 0.02 * np.eye(3), -down.mean(axis=0))
    first = next(iter(cameras.values()))
    turn = nearest_rotation(1e6 * np.outer(UP, up / np.linalg.norm(up)) + np.outer((1, 0, 0), right[0]))
    return _Similarity(scale, turn, -scale * turn @ first.position_m).moved(cameras)


def _spread_m(points_m: Floats) -> Floats:
    """Root mean square, along the points' longest axes."""
    spread = np.linalg.svd(points_m - points_m.mean(axis=0), compute_uv=False) / math.sqrt(len(points_m))
    return np.append(spread, 0.0)


def _evidence(cameras: Mapping[str, RigCamera], views: Mapping[str, View], reference: Reference) -> _Evidence:
    points, directions = {}, []
    for name, camera in reversed(list(cameras.items())):
        marked, folder = reference.marked.get(name), views[name].camera
        if marked and not camera.mounting and (pose := marked_pose(marked, camera.lens)):
            range_m = math.dist(pose[0], marked.place_m.mean(axis=0))
            points[folder] = camera.position_m, pose[0], _SURVEY_SIGMA_M + _MARKED_SIGMA_RAD * range_m
            directions += [(camera.enu_from_camera[:, k], pose[1][:, k], _MARKED_SIGMA_RAD) for k in range(3)]
        if folder in reference.cameras_m and not camera.mounting:
            points[folder] = camera.position_m, reference.cameras_m[folder], _SURVEY_SIGMA_M
    for name, place_m in reference.points_m.items():
        if (found_m := _marked_point_m(cameras, views, name)) is not None:
            points[name] = found_m, place_m, 2 * _SURVEY_SIGMA_M
    pairs = np.reshape([point[:2] for point in points.values()], (-1, 2, 3))
    return _Evidence(list(points), pairs, np.array([point[2] for point in points.values()]), directions)


def _marked_point_m(cameras: Mapping[str, RigCamera], views: Mapping[str, View], name: str) -> Floats | None:
    """From the two fixed cameras that see the mark at the best angle."""
    rays = np.array([
        (camera.position_m, camera.enu_from_camera @ camera.lens.rays(np.array([[mark.x, mark.y]]))[0])
        for camera in cameras.values()
        for mark in views[camera.name].marks
        if mark.name == name and not camera.mounting
    ])  # fmt: skip
    if len(rays) < 2:
        return None
    a, b = (rays[rows] for rows in np.triu_indices(len(rays), 1))
    range_a, range_b, sine, gap_m = closest(a[:, 0], a[:, 1], b[:, 0], b[:, 1])
    sine *= gap_m < 0.02 * np.minimum(range_a, range_b)
    best = sine.argmax()
    return a[best, 0] + range_a[best] * a[best, 1] if sine[best] > 0.05 else None


def _measured_scale(
    cameras: Mapping[str, RigCamera], views: Mapping[str, View], distance: Distance | None
) -> float | None:
    if distance is None:
        return None
    places = {
        views[name].camera.lower(): camera.position_m for name, camera in reversed(list(cameras.items()))
    }
    one, other = (
        places.get(name, _marked_point_m(cameras, views, name))
        for name in (distance.one.lower(), distance.other.lower())
    )
    return None if one is None or other is None else distance.length_m / math.dist(one, other)


def _fitted(evidence: _Evidence, *, has_scale: bool) -> tuple[_Similarity, Floats]:
    """From the rig to the reference, and each point's miss. Of four or more points, one may be a blunder."""
    count, tried = len(evidence.names), []
    for left_out in range(-1, count if count >= 4 else 0):
        is_used = np.arange(count) != left_out
        fitted = _similarity(evidence, is_used / evidence.sigmas_m**2, has_scale=has_scale)
        misses_m = np.linalg.norm(fitted.of(evidence.points[:, 0]) - evidence.points[:, 1], axis=1)
        tried.append(
            ((misses_m[is_used].max() + _SURVEY_SIGMA_M) * (1 if left_out < 0 else 3), fitted, misses_m)
        )
    return min(tried, key=lambda one: one[0])[1:]


def _similarity(evidence: _Evidence, weights: Floats, *, has_scale: bool) -> _Similarity:
    """Umeyama's, with directions too: they settle the turn about a line of points."""
    middle_m = np.average(evidence.points, axis=0, weights=weights)
    own, known = (evidence.points - middle_m).transpose(1, 0, 2)
    scale = math.sqrt((weights @ known**2).sum() / max((weights @ own**2).sum(), 1e-12)) if has_scale else 1.0
    aligned = sum(np.outer(to, of) / sigma**2 for of, to, sigma in evidence.directions)
    turn = nearest_rotation(scale * (known.T * weights) @ own + aligned)
    return _Similarity(scale, turn, middle_m[1] - scale * turn @ middle_m[0])
