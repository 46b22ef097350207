"""Top-down pose: the network looks at one box at a time, turned until its person stands upright."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skytrail.arrays import Floats, Image
from skytrail.detect.interface import Engine
from skytrail.geometry.window import Window, cut
from skytrail.team.keypoints import JOINTS

_FILL = 0.85
"""The share of the window that the box takes up. The network is surest of people who nearly fill it."""
_LONGEST_PERSON_PX = 320
"""A model exported for whole frames gets a wider window, and no giant."""
_LEAST_SIDE_PX = 2.0

_LEAST_IOU, _SURE_IOU, _CLEARLY_BETTER_IOU = 0.4, 0.75, 0.1
_SAME_PERSON_IOU = 0.8
_LEAST_SCORE, _SURE_SCORE = 0.05, 0.5
_LEAST_TURNED_SCORE, _TURN_PENALTY = 0.25, 1.5
"""Among several looks at a blur one will score by chance, so a turned look must win clearly."""
_QUARTER_TURNS_RAD = (math.pi / 2, -math.pi / 2, math.pi)
_EIGHTH_TURNS_RAD = (math.pi / 4, -math.pi / 4, 3 * math.pi / 4, -3 * math.pi / 4)
_SLANTED_ASPECT = 1.7
"""Someone who lies along a diagonal has a box nearer to a square than this."""


class _Look(NamedTuple):
    score: float
    pose: Floats


class Poser:
    """Use it from one thread at a time."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._room_px = np.minimum(np.multiply(engine.input_size, _FILL), _LONGEST_PERSON_PX)

    def estimate(self, image: Image, boxes_xywh: ArrayLike, turns_rad: ArrayLike = 0.0) -> Floats:
        """n x 17 x 3: x and y in the frame's pixels, and confidence. All zeros where a box shows nobody.

        Give all the boxes of a frame at once, so that none takes its neighbour's pose. `turns_rad` is how
        far clockwise each athlete is thought to lean, which is tried first.
        """
        boxes = np.asarray(boxes_xywh, float).reshape(-1, 4)
        usable = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:].min(axis=1) >= _LEAST_SIDE_PX)
        turns = np.broadcast_to(np.asarray(turns_rad, float), len(boxes))[usable]
        centred = np.hstack([boxes[usable, :2] + boxes[usable, 2:] / 2, boxes[usable, 2:]])
        poses = np.zeros((len(boxes), len(JOINTS), 3))
        for own, row in enumerate(np.flatnonzero(usable)):
            poses[row] = self._best_look(image, centred, own, float(turns[own])).pose
        return poses

    def _best_look(self, image: Image, boxes: Floats, own: int, first_rad: float) -> _Look:
        best = self._look(image, boxes, own, first_rad)
        to_beat = max(_TURN_PENALTY * best.score, _LEAST_TURNED_SCORE)
        slanted = boxes[own, 2:].max() < _SLANTED_ASPECT * boxes[own, 2:].min()
        for turn_rad in _QUARTER_TURNS_RAD + _EIGHTH_TURNS_RAD * int(slanted):
            if best.score >= _SURE_SCORE:
                break
            look = self._look(image, boxes, own, first_rad + turn_rad)
            if look.score > to_beat:
                best, to_beat = look, look.score
        return best

    def _look(self, image: Image, boxes: Floats, own: int, turn_rad: float) -> _Look:
        """`boxes` are centres and sizes."""
        size = self._engine.input_size
        step = float((_turned_size(boxes[own, 2:], turn_rad) / self._room_px).max())
        window = Window(boxes[own, 0], boxes[own, 1], step * size[0], step * size[1], turn_rad)
        rows = self._engine.run(cut(image, window, size))
        rows = rows[rows[:, 4] >= _LEAST_SCORE]
        to_frame = window.frame_from_cut(size)
        centres = (rows[:, :2] + rows[:, 2:4]) / 2 @ to_frame[:, :2].T + to_frame[:, 2]
        found = np.hstack([centres, step * _turned_size(rows[:, 2:4] - rows[:, :2], turn_rad)])
        overlaps = _ious(found, boxes)
        weights = _weights(found, rows[:, 4], overlaps, own)
        if not weights.any():
            return _Look(0.0, np.zeros((len(JOINTS), 3)))
        score = float(rows[weights > 0, 4].max())
        pose = (weights @ rows[:, 6:] / weights.sum()).reshape(-1, 3)
        pose[:, :2] = pose[:, :2] @ to_frame[:, :2].T + to_frame[:, 2]
        # The network says only whether a joint would be visible, if this is a person and the box's own.
        trust = min(score / _SURE_SCORE, 1) * math.sqrt(overlaps[weights.argmax(), own])
        pose[:, 2] = trust / (1 + np.exp(-pose[:, 2]))
        return _Look(score, pose)


def _turned_size(size: Floats, turn_rad: float) -> Floats:
    """The upright box of the ellipse that fills a box of this size, once turned."""
    return np.asarray(np.hypot(size * math.cos(turn_rad), size[..., ::-1] * math.sin(turn_rad)))


def _weights(found: Floats, scores: Floats, overlaps: Floats, own: int) -> Floats:
    """How much each candidate counts in the pose of box `own`. Those of anyone else count nothing."""
    fit = overlaps[:, own]
    neighbours = (fit < _SURE_IOU) & (overlaps.max(axis=1) > fit + _CLEARLY_BETTER_IOU)
    # The fit counts for far more than the score, which is always higher for whoever is in front.
    merits = np.where((fit >= _LEAST_IOU) & ~neighbours, fit**4 * np.sqrt(scores), 0.0)
    if not merits.any():
        return merits
    alike = _ious(found, found[None, merits.argmax()])[:, 0] >= _SAME_PERSON_IOU
    return np.asarray(merits * scores * alike)


def _ious(a: Floats, b: Floats) -> Floats:
    """Of each box in `a` with each in `b`, all as centres and sizes."""
    a_size, b_size = a[:, None, 2:], b[:, 2:]
    reach = (a_size + b_size) / 2 - np.abs(a[:, None, :2] - b[:, :2])
    common = np.minimum(reach, np.minimum(a_size, b_size)).clip(0).prod(axis=2)
    return np.asarray(common / (a_size.prod(axis=2) + b_size.prod(axis=1) - common))
