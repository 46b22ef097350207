"""What a camera truly sees: where things fall in its picture, true boxes, and how much is hidden."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, compiled
from skytrail.geometry import rotation
from skytrail.geometry.box import Box
from skytrail.geometry.camera import Camera
from skytrail_hil.world import body
from skytrail_hil.world.ground import Ground

_OUTLINE_JOINTS, _OUTLINE_RADII_M = body.OUTLINE[:, 0].astype(np.int64), body.OUTLINE[:, 1].copy()
_PROBES = np.array(
    [body.HEAD, body.NECK, body.PELVIS]
    + [joint + side for joint in (body.ELBOW, body.KNEE, body.ANKLE) for side in (0, body.LEFT)]
)
"""The joints by which visibility is judged."""
_SHARES = np.linspace(0, 1, len(_PROBES) + 1)
"""Exactly 0 and 1 at the ends, which a fast-math division is not."""


class Pose(NamedTuple):
    """Where a camera is, and how it is turned."""

    position_ned_m: Floats
    ned_from_camera: Floats

    @classmethod
    def looking_at(cls, position_ned_m: Floats, target_ned_m: Floats) -> "Pose":
        """With a level horizon."""
        angles_rad = rotation.pitch_and_yaw(target_ned_m - position_ned_m)
        return cls(position_ned_m, rotation.matrix(rotation.quaternion(*angles_rad)))


class TrueBox(NamedTuple):
    person: int
    """0 is the athlete."""
    box: Box
    """Round the whole body, hidden or not, cut at the picture's edges."""
    in_frame: float
    """The share of the uncut box that is in the picture."""
    visible: float
    """The share of the body that no ground, tree or other person hides."""


class Outline(NamedTuple):
    """A person or a gate in the picture. Unlike a box, it stays tight when the picture is turned."""

    number: int
    """Which person, or which gate down the course, from 0."""
    discs: Floats
    """Rows of x, y and radius, hidden or not, uncut."""
    visible: float


def discs(camera: Camera, pose: Pose, balls: Floats) -> Floats:
    """Balls (n x north, east, down, radius) as x, y and radius in pixels, and range. NaN where not imaged."""
    points, ranges_m = _centres_and_rims(pose.position_ned_m, pose.ned_from_camera, balls)
    return _discs(camera.pixels(points), ranges_m)


def true_boxes(
    camera: Camera, pose: Pose, joints_ned_m: Floats, ground: Ground, trees: Floats
) -> list[TrueBox]:
    """The people who are in the picture. `trees` are capsules, by tree."""
    boxes = _boxes(discs(camera, pose, _outlines(joints_ned_m)), camera.width, camera.height)
    people = np.flatnonzero(boxes[:, 4])
    if not len(people):
        return []
    probes = _probes(joints_ned_m, people)
    hidden = ground.hides(pose.position_ned_m, probes)
    visible = _visible(pose.position_ned_m, probes, hidden, people, body.limbs(joints_ned_m), trees)
    return [
        TrueBox(person, Box(*row[:4]), row[4], share)
        for person, row, share in zip(people.tolist(), boxes[people].tolist(), visible.tolist(), strict=True)
    ]


def person_outlines(
    camera: Camera, pose: Pose, joints_ned_m: Floats, ground: Ground, trees: Floats
) -> list[Outline]:
    """`true_boxes`, as outlines."""
    found = discs(camera, pose, _outlines(joints_ned_m)).reshape(len(joints_ned_m), -1, 4)
    seen = true_boxes(camera, pose, joints_ned_m, ground, trees)
    return [Outline(each.person, found[each.person, :, :3], each.visible) for each in seen]


def gate_outlines(camera: Camera, pose: Pose, gates: Floats, ground: Ground, trees: Floats) -> list[Outline]:
    """The gates in the picture, poles and panel together. `gates` and `trees` are capsules, by thing."""
    found = discs(camera, pose, gates.reshape(-1, 4)).reshape(len(gates), 2 * gates.shape[1], 4)[..., :3]
    low, high = (found[..., :2] - found[..., 2:]).min(axis=1), (found[..., :2] + found[..., 2:]).max(axis=1)
    seen = np.flatnonzero(((high > 0) & (low < (camera.width, camera.height))).all(axis=1))
    feet, tops = gates[seen, 0, 0, None, :3], gates[seen, 0, 1, None, :3]
    probes = (feet + _SHARES[1:, None] * (tops - feet)).reshape(-1, 3)
    hidden = ground.hides(pose.position_ned_m, probes)
    visible = _visible(pose.position_ned_m, probes, hidden, seen, trees[:0], trees)
    return [
        Outline(gate, found[gate], share) for gate, share in zip(seen.tolist(), visible.tolist(), strict=True)
    ]


@compiled
def _centres_and_rims(eye: Floats, ned_from_camera: Floats, balls: Floats) -> tuple[Floats, Floats]:
    """In the camera's axes, each ball's centre and then a point on its outline."""
    points, ranges_m = np.zeros((2 * len(balls), 3)), np.empty(len(balls))
    for i in range(len(balls)):
        for axis in range(3):
            for ned in range(3):
                points[2 * i, axis] += (balls[i, ned] - eye[ned]) * ned_from_camera[ned, axis]
        forward, right, down = points[2 * i, 0], points[2 * i, 1], points[2 * i, 2]
        ranges_m[i] = math.sqrt(forward * forward + right * right + down * down)
        scale = balls[i, 3] / math.sqrt(forward * forward + down * down)
        points[2 * i + 1, 0], points[2 * i + 1, 1] = forward - down * scale, right
        points[2 * i + 1, 2] = down + forward * scale
    return points, ranges_m


@compiled
def _discs(pixels: Floats, ranges_m: Floats) -> Floats:
    found = np.empty((len(ranges_m), 4))
    for i in range(len(ranges_m)):
        x, y = pixels[2 * i, 0], pixels[2 * i, 1]
        found[i, 0], found[i, 1], found[i, 3] = x, y, ranges_m[i]
        found[i, 2] = math.sqrt((pixels[2 * i + 1, 0] - x) ** 2 + (pixels[2 * i + 1, 1] - y) ** 2)
    return found


@compiled
def _outlines(joints: Floats) -> Floats:
    count = len(_OUTLINE_JOINTS)
    balls = np.empty((len(joints) * count, 4))
    for i in range(len(balls)):
        for axis in range(3):
            balls[i, axis] = joints[i // count, _OUTLINE_JOINTS[i % count], axis]
        balls[i, 3] = _OUTLINE_RADII_M[i % count]
    return balls


@compiled
def _boxes(outlines: Floats, width: int, height: int) -> Floats:
    """Rows of x, y, w, h and the share in the picture."""
    count = len(_OUTLINE_JOINTS)
    boxes = np.zeros((len(outlines) // count, 5))
    for person in range(len(boxes)):
        left, top, right, bottom, is_imaged = math.inf, math.inf, -math.inf, -math.inf, True
        for i in range(person * count, (person + 1) * count):
            x, y, radius = outlines[i, 0], outlines[i, 1], outlines[i, 2]
            is_imaged = is_imaged and not math.isnan(radius)
            left, top = min(left, x - radius), min(top, y - radius)
            right, bottom = max(right, x + radius), max(bottom, y + radius)
        x, y = max(left, 0.0), max(top, 0.0)
        w, h = min(right, width) - x, min(bottom, height) - y
        if is_imaged and w > 0 and h > 0:
            boxes[person] = x, y, w, h, w * h / ((right - left) * (bottom - top))
    return boxes


@compiled
def _probes(joints: Floats, people: NDArray[np.intp]) -> Floats:
    probes = np.empty((len(people) * len(_PROBES), 3))
    for i in range(len(probes)):
        for axis in range(3):
            probes[i, axis] = joints[people[i // len(_PROBES)], _PROBES[i % len(_PROBES)], axis]
    return probes


@compiled
def _passes_near(eye: Floats, point: Floats, north_m: float, east_m: float, reach_m: float) -> bool:
    """Whether, on the map, the line of sight to a point comes within reach of a place."""
    ray_north, ray_east = point[0] - eye[0], point[1] - eye[1]
    north, east = north_m - eye[0], east_m - eye[1]
    share = min(max((north * ray_north + east * ray_east) / (ray_north**2 + ray_east**2 + 1e-9), 0.0), 1.0)
    return bool((north - share * ray_north) ** 2 + (east - share * ray_east) ** 2 < reach_m**2)


@compiled
def _blocks(eye: Floats, point: Floats, capsule: Floats) -> bool:
    """Whether the line of sight to a point goes through a capsule, at their closest approach."""
    ray_ray = ray_axis = axis_axis = ray_start = axis_start = start_start = 0.0
    for i in range(3):
        ray, axis, start = point[i] - eye[i], capsule[1, i] - capsule[0, i], capsule[0, i] - eye[i]
        ray_ray, ray_axis, axis_axis = ray_ray + ray * ray, ray_axis + ray * axis, axis_axis + axis * axis
        ray_start, axis_start = ray_start + ray * start, axis_start + axis * start
        start_start += start * start
    along = (ray_start * ray_axis - axis_start * ray_ray) / (ray_ray * axis_axis - ray_axis**2 + 1e-9)
    along = min(max(along, 0.0), 1.0)
    share = min(max((ray_start + along * ray_axis) / ray_ray, 0.0), 1.0)
    squared_m2 = start_start + along * (2 * axis_start + along * axis_axis)
    squared_m2 += share * (share * ray_ray - 2 * (ray_start + along * ray_axis))
    return bool(squared_m2 < (capsule[0, 3] + along * (capsule[1, 3] - capsule[0, 3])) ** 2)


@compiled
def _hide_behind(eye: Floats, probes: Floats, hidden: NDArray[np.bool_], solids: Floats, skip: int) -> None:
    """Mark the probes of one person that are behind any of the solids, each of several capsules."""
    pelvis = probes[2]
    for i in range(len(solids)):
        # Capsule 1 is a body's trunk and a tree's widest tier.
        reach_m = solids[i, 1, 0, 3] + 2.5
        if i != skip and _passes_near(eye, pelvis, solids[i, 1, 0, 0], solids[i, 1, 0, 1], reach_m):
            for probe in range(len(probes)):
                for part in range(solids.shape[1]):
                    hidden[probe] = hidden[probe] or _blocks(eye, probes[probe], solids[i, part])


@compiled
def _visible(
    eye: Floats,
    probes: Floats,
    hidden: NDArray[np.bool_],
    people: NDArray[np.intp],
    limbs: Floats,
    trees: Floats,
) -> Floats:
    visible, count = np.empty(len(people)), len(_PROBES)
    for i, person in enumerate(people):
        own_probes, own_hidden = probes[i * count : (i + 1) * count], hidden[i * count : (i + 1) * count]
        _hide_behind(eye, own_probes, own_hidden, trees, -1)
        _hide_behind(eye, own_probes, own_hidden, limbs, person)
        visible[i] = _SHARES[count - own_hidden.sum()]
    return visible
