"""One camera's pictures of a world."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail.geometry.box import Box, Point
from skytrail.geometry.camera import Camera
from skytrail_hil.render import snow, solids
from skytrail_hil.render.look import fractal, look_of, shadows_of
from skytrail_hil.world import Pose, World, body
from skytrail_hil.world.sight import discs

EXPOSURE_S = 1 / 300
NOISE_LEVELS = 2.5
"""The sensor's standard deviation, out of 255."""

_LONGEST_GAP_S = 0.25
_NOISE_SLACK_PX = 64


class Exposure(NamedTuple):
    """Where the camera is when its shutter opens, and EXPOSURE_S later."""

    opening: Pose
    closing: Pose


class _Part(NamedTuple):
    """A rectangle of the picture whose corners are nodes."""

    nodes_px: Floats
    rays: Floats
    """In the camera's axes, a row for each node."""
    axis: Floats
    widest_rad: float
    """The cone that holds those rays."""


class _Strokes(NamedTuple):
    seen: NDArray[np.bool_]
    """Which of the capsules these are."""
    discs: Floats
    blurs_px: Floats


class Renderer:
    """The world's seed decides how things look, and this seed only the sensor's noise."""

    def __init__(self, world: World, camera: Camera, seed: int) -> None:
        self._world, self._camera, self._look = world, camera, look_of(world)
        self._rng = np.random.default_rng(seed)
        rows, columns = (math.ceil(side / snow.NODE_PX) for side in (camera.height, camera.width))
        nodes_px = np.ascontiguousarray(np.indices((columns + 1, rows + 1)).T * snow.NODE_PX, float)
        self._whole = _part(nodes_px, camera.rays(nodes_px.reshape(-1, 2)))
        self._needles = np.tanh(fractal(solids.NEEDLES_SIDE, 1.0, np.random.default_rng(0)))
        self._noise = _noise(camera, self._rng)
        self._last: tuple[float, Pose] | None = None

    def frame(self, time_s: float, pose: Pose) -> Image:
        """The camera's share of the motion blur comes from how it has moved since its last frame."""
        exposure = Exposure(self._pose_at_opening(time_s, pose), pose)
        self._last = time_s, pose
        return self._picture(time_s, exposure, self._whole)

    def region(self, time_s: float, exposure: Exposure, box: Box) -> tuple[Image, Point]:
        """Only as much of a frame as covers `box`, which must meet it, and where that part's corner lies."""
        nodes_px = self._whole.nodes_px
        # With a node to spare, since the snow is smoothed across the edge.
        rows, columns = (
            slice(max(int(start // snow.NODE_PX) - 1, 0), math.ceil((start + length) / snow.NODE_PX) + 2)
            for start, length in ((box.y, box.h), (box.x, box.w))
        )
        rays = self._whole.rays.reshape(*nodes_px.shape[:2], 3)[rows, columns].reshape(-1, 3)
        part = _part(nodes_px[rows, columns], rays)
        return self._picture(time_s, exposure, part), Point(*part.nodes_px[0, 0].tolist())

    def _picture(self, time_s: float, exposure: Exposure, part: _Part) -> Image:
        image, ranges_m = self._ground(exposure, part)
        self._add_solids(image, ranges_m, time_s, exposure, part)
        x, y = part.nodes_px[0, 0].astype(int)
        image = image[: self._camera.height - y, : self._camera.width - x]
        top, left = self._rng.integers(_NOISE_SLACK_PX, size=2) + np.array([y, x])
        noise = self._noise[top : top + image.shape[0], left : left + image.shape[1]]
        return np.asarray(cv2.addWeighted(image, 1.0, noise, 1.0, -128.0), np.uint8)

    def _pose_at_opening(self, time_s: float, pose: Pose) -> Pose:
        if self._last is None or not 0 < time_s - self._last[0] <= _LONGEST_GAP_S:
            return pose
        share = EXPOSURE_S / (time_s - self._last[0])
        return Pose(*(now + share * (last - now) for now, last in zip(pose, self._last[1], strict=True)))

    def _ground(self, exposure: Exposure, part: _Part) -> tuple[Image, Floats]:
        """The picture of the snow and sky, and the range at each node."""
        (opening, closing), ground, nodes = exposure, self._world.ground, part.nodes_px.shape[:2]
        rays_ned = (part.rays @ closing.ned_from_camera.T).reshape(*nodes, 3)
        ranges_m = ground.ranges_m(closing.position_ned_m, rays_ned)
        places_m = snow.node_places(closing.position_ned_m - (*ground.corner_ne_m, 0), rays_ned, ranges_m)
        from_opening_m = opening.position_ned_m - (*ground.corner_ne_m, 0)
        before = (places_m.reshape(-1, 3) - from_opening_m) @ opening.ned_from_camera
        blurs_px = part.nodes_px - self._camera.pixels(before).reshape(*nodes, 2)
        colours = snow.node_colours(self._look.light, places_m, ranges_m, rays_ned)
        half = np.empty((*((count - 1) * snow.NODE_PX // 2 for count in nodes), 3), np.uint8)
        snow.paint_snow(half, self._look.grain, places_m, colours, blurs_px)
        return np.asarray(cv2.resize(half, None, fx=2, fy=2), np.uint8), ranges_m

    def _add_solids(
        self, image: Image, ranges_m: Floats, time_s: float, exposure: Exposure, part: _Part
    ) -> None:
        world, look = self._world, self._look
        limbs, limbs_before = (body.limbs(world.joints_ned_m(t)) for t in (time_s, time_s - EXPOSURE_S))
        moved_m = (limbs - limbs_before)[:, :, 0, :3].reshape(-1, 3)
        limb_shadows = shadows_of(world, look.to_sun_ned, limbs, world.shadows_ned_m(time_s, look.to_sun_ned))
        shadows = self._strokes(limb_shadows, moved_m, look.gate_shadows, exposure, part)
        solids.paint_shadows(image, shadows.discs, shadows.blurs_px, look.shadow_bgr, ranges_m)
        seen, strokes, blurs_px = self._strokes(limbs, moved_m, look.scenery, exposure, part)
        to_sun = look.to_sun_ned @ exposure.closing.ned_from_camera
        solids.paint_solids(image, strokes, blurs_px, look.paints[seen], to_sun, ranges_m, self._needles)

    def _strokes(
        self, moving: Floats, moved_m: Floats, still: Floats, exposure: Exposure, part: _Part
    ) -> _Strokes:
        """Capsules in the picture, and how far each moves in it during the exposure."""
        capsules = np.concatenate([moving.reshape(-1, 2, 4), still.reshape(-1, 2, 4)])
        before = capsules[:, 0].copy()
        before[: len(moved_m), :3] -= moved_m
        seen = _may_be_seen(capsules, exposure.closing, part)
        strokes = discs(self._camera, exposure.closing, capsules[seen].reshape(-1, 4)).reshape(-1, 2, 4)
        started = discs(self._camera, exposure.opening, before[seen])
        blurs_px = strokes[:, 0, :2] - started[:, :2]
        strokes[..., :2] -= part.nodes_px[0, 0]
        return _Strokes(seen, strokes, blurs_px)


def _part(nodes_px: Floats, rays: Floats) -> _Part:
    axis = rays[len(nodes_px) // 2 * nodes_px.shape[1] + nodes_px.shape[1] // 2]
    return _Part(nodes_px, rays, axis, math.acos((rays @ axis).min()))


def _may_be_seen(capsules: Floats, pose: Pose, part: _Part) -> NDArray[np.bool_]:
    """Far off the axis a pinhole magnifies things so much that they would reach into the picture."""
    offsets_m = capsules[:, 0, :3] - pose.position_ned_m
    ranges_m = np.linalg.norm(offsets_m, axis=1) + 1e-9
    reach_m = np.linalg.norm(capsules[:, 1, :3] - capsules[:, 0, :3], axis=1) + capsules[:, 0, 3]
    off_axis_rad = np.arccos(offsets_m @ (pose.ned_from_camera @ part.axis) / ranges_m)
    return np.asarray(off_axis_rad < part.widest_rad + reach_m / ranges_m)


def _noise(camera: Camera, rng: np.random.Generator) -> Image:
    """Around 128, mostly in brightness. Fresh noise costs more than the picture, so frames share this."""
    size = camera.height + _NOISE_SLACK_PX, camera.width + _NOISE_SLACK_PX
    grey, tint = rng.standard_normal((*size, 1), np.float32), rng.standard_normal((*size, 3), np.float32)
    return np.asarray((128 + NOISE_LEVELS * (0.9 * grey + 0.44 * tint)).round(), np.uint8)
