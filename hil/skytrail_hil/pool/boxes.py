"""The true boxes of a race, and what a detector that struggles with water might make of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail_hil.pool import figure
from skytrail_hil.pool.race import SIZE_PX, Race
from skytrail_hil.world.sight import discs

_FADE_M = 0.55
"""At this depth a limb keeps about a third of its contrast."""
_SPELL_S = 0.3
"""How long a detector's errors last."""
_LEAST_SCORE = 0.1


class Watched(NamedTuple):
    """Frames count from 1, and pixels from 0."""

    times_s: Floats
    truth: Floats
    """Rows of frame, lane, x, y, w, h and visibility. A box is round the whole body, seen or not."""
    detections: Floats
    """Rows of frame, x, y, w, h and score."""


def clarity(down_m: Floats) -> Floats:
    """How much of its contrast something keeps at this depth."""
    return np.asarray(np.exp(-np.maximum(down_m, 0) / _FADE_M))


def watch(race: Race, fps: float) -> Watched:
    times_s, rng = np.arange(math.ceil(race.duration_s * fps)) / fps, np.random.default_rng([race.seed, 1])
    joints = race.swimmers_at(times_s)
    seen, officials = _discs(race, race.refracted(joints)), _discs(race, race.officials_at(times_s))
    spray = np.column_stack([one.spray(times_s) for one in race.swimmers.values()])
    boxes, on_deck = _boxes(seen), _boxes(officials)
    clear = clarity(joints[..., 2]) * ~_is_behind(seen, officials, on_deck)
    visible = clear.mean(axis=2) * (1 - 0.65 * spray)
    lanes = np.broadcast_to(list(race.swimmers), visible.shape)
    found = [
        _detected(boxes, visible, 0.05 + 0.12 * spray, fps, rng),
        # A detector of swimmers is never quite rid of other people, nor of white water.
        _detected(on_deck, np.full(on_deck.shape[:2], 0.2), np.full(on_deck.shape[:2], 0.03), fps, rng),
        _detected(_wakes(boxes, fps), 0.2 * spray + 0.08, 0.15 + 0 * spray, fps, rng),
    ]
    detections = np.concatenate(found)
    return Watched(
        times_s,
        _rows(np.dstack([lanes, boxes, visible])),
        detections[detections[:, 0].argsort(kind="stable")],
    )


def _discs(race: Race, balls: Floats) -> Floats:
    return discs(race.camera, race.pose, balls.reshape(-1, 4)).reshape(balls.shape)


def _boxes(joints: Floats) -> Floats:
    low = (joints[..., :2] - joints[..., 2:3]).min(axis=-2).clip(0, SIZE_PX)
    high = (joints[..., :2] + joints[..., 2:3]).max(axis=-2).clip(0, SIZE_PX)
    return np.concatenate([low, high - low], axis=-1)


def _is_behind(joints: Floats, officials: Floats, their_boxes: Floats) -> NDArray[np.bool_]:
    hidden = np.zeros(joints.shape[:3], bool)
    for box, range_m in zip(their_boxes.swapaxes(0, 1), officials[:, :, figure.PELVIS, 3].T, strict=True):
        offsets = joints[..., :2] - box[:, None, None, :2]
        is_inside = ((offsets > 0) & (offsets < box[:, None, None, 2:])).all(axis=-1)
        hidden |= is_inside & (joints[..., 3] > range_m[:, None, None])
    return hidden


def _wakes(boxes: Floats, fps: float) -> Floats:
    """Where each swimmer was a second ago."""
    return boxes[np.maximum(np.arange(len(boxes)) - round(fps), 0)]


def _detected(boxes: Floats, visible: Floats, error: Floats, fps: float, rng: np.random.Generator) -> Floats:
    """`error` is that of each side, as a share of the box."""
    luck = _lasting((*visible.shape, 5), fps, rng)
    small = np.exp(-np.sqrt(boxes[..., 2] * boxes[..., 3]) / 8)
    scores = 0.95 / (1 + np.exp(-(7.5 * (visible - 0.48) - 3 * small + 1.1 * luck[..., 4])))
    sides = luck[..., :4] * (np.tile(boxes[..., 2:], 2) * error[..., None] * 0.8 + 0.4)
    corners, sizes = boxes[..., :2] + sides[..., :2], boxes[..., 2:] + sides[..., 2:] - sides[..., :2]
    # A weak box is as likely to be missing altogether.
    is_kept = (scores > rng.uniform(_LEAST_SCORE, 0.4, scores.shape)) & (
        np.minimum(sizes, boxes[..., 2:]) > 2
    ).all(axis=-1)
    return np.asarray(_rows(np.dstack([corners, sizes, scores]))[is_kept.ravel()])


def _lasting(shape: tuple[int, ...], fps: float, rng: np.random.Generator) -> Floats:
    """Noise of unit deviation along the first axis, most of which outlasts a frame."""
    noise, memory = rng.standard_normal(shape), math.exp(-1 / (fps * _SPELL_S))
    for frame in range(1, len(noise)):
        noise[frame] = memory * noise[frame - 1] + math.sqrt(1 - memory**2) * noise[frame]
    return np.asarray(0.8 * noise + 0.6 * rng.standard_normal(shape))


def _rows(by_frame: Floats) -> Floats:
    frames, count, width = by_frame.shape
    return np.column_stack([np.arange(1, frames + 1).repeat(count), by_frame.reshape(-1, width)])
