"""A body without skis, posed by the angles of its joints, for swimmers and officials alike."""

from enum import IntEnum

import numpy as np

from skytrail.arrays import Floats

NORTH, EAST, DOWN, PITCH, ROLL, RIGHT_ARM, LEFT_ARM, RIGHT_HIP, LEFT_HIP, KNEES, STATURE = range(11)
"""The columns of a posture. The place is the pelvis's, and with no pitch the head is to the north.

An arm at 0 is overhead, and turns by way of the chest. Hips and knees are straight at 0.
"""
POSTURE_SIZE = 11

HEAD, NECK, PELVIS, SHOULDER, ELBOW, HAND, HIP, KNEE, FOOT = range(9)
LEFT = 6
"""Add this to a joint on the right side for its twin."""
JOINTS = 15

_MODEL_STATURE_M = 1.8
_RADII_M = np.array([0.11, 0.15, 0.14, *[0.065, 0.05, 0.04, 0.095, 0.065, 0.045] * 2])


class Part(IntEnum):
    """The rows of a kit."""

    CAP = 0
    TRUNK = 1
    ARMS = 2
    THIGHS = 3
    SHINS = 4


_SIDE = [
    (SHOULDER, ELBOW, Part.ARMS),
    (ELBOW, HAND, Part.ARMS),
    (HIP, KNEE, Part.THIGHS),
    (KNEE, FOOT, Part.SHINS),
]
_LIMBS = np.array(
    [
        (HEAD, HEAD, Part.CAP),
        (NECK, PELVIS, Part.TRUNK),
        (SHOULDER, SHOULDER + LEFT, Part.TRUNK),
        *_SIDE,
        *[(near + LEFT, far + LEFT, part) for near, far, part in _SIDE],
    ]
)
LIMB_PARTS = _LIMBS[:, 2]


def balls(postures: Floats) -> Floats:
    """From postures in any array, their joints: ... x JOINTS x (north, east, down, radius)."""
    column = np.moveaxis(postures, -1, 0)[..., None]
    pitch, roll, scale = column[PITCH], column[ROLL], column[STATURE] / _MODEL_STATURE_M
    north, east, down = np.eye(3)
    along = np.cos(pitch) * north - np.sin(pitch) * down
    level_chest = np.sin(pitch) * north + np.cos(pitch) * down
    chest = np.cos(roll) * level_chest + np.sin(roll) * east
    right = np.cos(roll) * east - np.sin(roll) * level_chest

    def bone(length_m: float, angle_rad: Floats) -> Floats:
        return np.asarray(length_m * (np.cos(angle_rad) * along + np.sin(angle_rad) * chest))

    joints = [0.7 * along, 0.42 * along, 0 * along]
    for side, arm, hip in ((1, RIGHT_ARM, RIGHT_HIP), (-1, LEFT_ARM, LEFT_HIP)):
        # The elbow bends outwards half way through the pull and the recovery.
        bend = np.sin(column[arm]) ** 2
        shoulder, groin = 0.48 * along + 0.18 * side * right, 0.08 * side * right - 0.04 * along
        elbow = shoulder + bone(0.31, column[arm]) * (1 - 0.15 * bend) + 0.15 * bend * side * right
        hand = elbow + bone(0.39, column[arm]) * (1 - 0.45 * bend) + (0.2 * bend - 0.1) * side * right
        knee = groin + bone(0.43, np.pi - column[hip])
        joints += [shoulder, elbow, hand, groin, knee, knee + bone(0.5, np.pi - column[hip] + column[KNEES])]
    places_m = postures[..., None, :3] + np.stack(joints, axis=-2) * scale[..., None]
    return np.concatenate([places_m, (scale * _RADII_M)[..., None]], axis=-1)


def limbs(joints: Floats) -> Floats:
    """From people x JOINTS x 4, all their capsules: n x 2 x 4."""
    return joints[:, _LIMBS[:, :2]].reshape(-1, 2, 4)
