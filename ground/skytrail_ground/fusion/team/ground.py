"""The ground, from the athletes themselves: a rig's zero may be anywhere, and its level a guess."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail_calibration.rig.model import Rig
from skytrail_ground.fusion.team.spots import Ground, Watch

_MOMENTS, _MOST_POINTS, _TRIES, _FEWEST = 60, 4000, 1500, 20
_MISS, _ON_GROUND, _ALIKE = 0.12, 0.1, 0.15
"""In statures: between two rays, between feet and the plane, and between two people."""
_STATURES_M = (0.9, 2.4)
_STEEPEST, _LEVEL = np.cos(np.radians(40)), np.cos(np.radians(3))


def levelled(rig: Rig, watches: Sequence[Watch], moments_s: Floats) -> Rig | None:
    """The rig, turned so that the ground is level. None if it is already."""
    if (plane := _plane(watches, moments_s)) is None or plane[1][2] > _LEVEL:
        return None
    turn = Rotation.align_vectors([[0, 0, 1]], plane[1][None])[0].as_matrix()
    cameras = {
        name: replace(one, position_m=turn @ one.position_m, enu_from_camera=turn @ one.enu_from_camera)
        for name, one in rig.cameras.items()
    }
    from_survey = None if rig.rig_from_survey is None else turn @ rig.rig_from_survey
    return replace(rig, cameras=cameras, up_known=True, origin=None, rig_from_survey=from_survey)


def first_ground(watches: Sequence[Watch], moments_s: Floats) -> tuple[Ground, float]:
    """A plane, and the usual height of a box. Where no two cameras share anyone, the plane is z = 0."""
    if plane := _plane(watches, moments_s):
        point_m, normal, stature_m = plane
        if normal[2] < _STEEPEST:
            raise SkytrailError(
                f"the athletes' feet lie on a slope of {np.degrees(np.arccos(normal[2])):.0f} degrees; "
                "check that the rig is this shoot's, and that its z points up"
            )
        ground = Ground(point_m[:2], np.array([point_m[2], *-normal[:2] / normal[2], 0, 0, 0]))
    else:
        ground = Ground(np.zeros(2), np.zeros(6))
        seen = [(w.camera.position_m[2], w.boxes(w.nearest(moments_s, np.inf))[0]) for w in watches]
        stature_m = float(np.median(np.concatenate([up * (1 - b["head"] / b["foot"]) for up, b in seen])))
    if not _STATURES_M[0] < stature_m < _STATURES_M[1]:
        cause = (
            "check the rig's unit, and that boxes are left, top, width and height"
            if plane
            else "no two cameras agree on anyone, so the ground must be z = 0"
        )
        raise SkytrailError(f"in this rig the athletes are {stature_m:.2f} m tall; {cause}")
    return ground, stature_m


def _plane(watches: Sequence[Watch], moments_s: Floats) -> tuple[Floats, Floats, float] | None:
    """A point, the normal and the stature on which most pairs of boxes agree. Many pairs are by chance."""
    random = np.random.default_rng(0)
    moments_s = moments_s[:: len(moments_s) // _MOMENTS + 1]
    bodies = np.concatenate([np.zeros((0, 2, 3)), *_bodies(watches, moments_s)])
    if len(bodies) < _FEWEST:
        return None
    feet_m, head_m = random.permutation(bodies)[:_MOST_POINTS].transpose(1, 0, 2)
    statures_m, up = np.linalg.norm(head_m - feet_m, axis=1), (head_m - feet_m).mean(axis=0)
    up /= np.linalg.norm(up)
    picks = random.integers(len(feet_m), size=(3, _TRIES))
    normals = np.cross(feet_m[picks[1]] - feet_m[picks[0]], feet_m[picks[2]] - feet_m[picks[0]])
    normals = normals * np.sign(normals @ up)[:, None] + 1e-9 * up
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    def agreeing(point_m: Floats, normal: Floats, stature_m: float) -> Floats:
        off = abs((feet_m - point_m) @ normal) / stature_m
        return np.asarray((off < _ON_GROUND) & (abs(statures_m / stature_m - 1) < _ALIKE))

    tries = zip(feet_m[picks[0]], normals, statures_m[picks].mean(axis=0).tolist(), strict=True)
    plane = max(tries, key=lambda each: agreeing(*each).sum())
    for _ in range(4):
        if len(agreed := np.flatnonzero(agreeing(*plane))) < _FEWEST:
            return None
        point_m, stature_m = feet_m[agreed].mean(axis=0), float(np.median(statures_m[agreed]))
        # People who stand along one line leave the tilt across it open; they also stand upright.
        spread = np.cov(feet_m[agreed].T) + 0.1 * stature_m**2 * (np.eye(3) - np.outer(up, up))
        normal = np.linalg.eigh(spread)[1][:, 0]
        plane = point_m, normal * np.sign(normal @ up), stature_m
    return plane


def _bodies(watches: Sequence[Watch], moments_s: Floats) -> Iterator[Floats]:
    """(n, 2, 3): feet and head, for the pairs of boxes whose rays meet at both."""
    for moment_s in moments_s:
        seen = [(watch.camera.position_m, _rays(watch, moment_s)) for watch in watches]
        for (here_m, ours), (there_m, theirs) in combinations(seen, 2):
            a, b, base_m = ours[:, None], theirs[None], there_m - here_m
            cosine, along_a, along_b = (a * b).sum(axis=-1), a @ base_m, b @ base_m
            sine_squared = (1 - cosine**2).clip(1e-9)
            to_a, to_b = (
                (along_a - cosine * along_b) / sine_squared,
                (cosine * along_a - along_b) / sine_squared,
            )
            on_a, on_b = here_m + to_a[..., None] * a, there_m + to_b[..., None] * b
            body_m = (on_a + on_b) / 2
            stature_m = np.linalg.norm(body_m[..., 1, :] - body_m[..., 0, :], axis=-1, keepdims=True)
            meets = (np.linalg.norm(on_a - on_b, axis=-1) < _MISS * stature_m) & (np.minimum(to_a, to_b) > 0)
            yield body_m[(meets & (sine_squared > 0.03)).all(axis=-1)]


def _rays(watch: Watch, moment_s: float) -> Floats:
    """(n, 2, 3): to the feet and the head of each box that is whole."""
    boxes, _ = watch.boxes(watch.nearest(np.array([moment_s]), watch.period_s))
    seen = watch.seen[boxes["row"][boxes["lost_feet"] + boxes["lost_head"] + boxes["lost_side"] == 0]]
    ends = [watch.camera.lens.rays(seen.pixel + seen.size_px * (0, way)) for way in (0.5, -0.5)]
    return np.asarray(np.stack(ends, axis=1) @ watch.camera.enu_from_camera.T)
