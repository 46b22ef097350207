"""People's bodies: a skeleton posed from a state, and the limbs and clothes on it.

Every solid in the world is a capsule: two balls (north, east, down, radius) and the taper between them.
"""

import colorsys
import math
from enum import IntEnum

import numpy as np

from skytrail.arrays import Floats, compiled

# The columns of a state. Position is the point on the ground between the feet.
POSITION, VELOCITY, GRADIENT = slice(0, 3), slice(3, 6), slice(6, 8)
HEADING, LEAN, STANCE, TUCK, FALLEN, STATURE = range(8, 14)
TILT = slice(14, 17)
"""A rotation vector, for a rider on a wall or in the air: it turns the whole body about the feet."""
FLIP = slice(17, 20)
"""Another, after that one. Apart from it, whole turns can add up with no jump between two states."""
STATE_SIZE = 20

HEAD, NECK, PELVIS = range(3)
SHOULDER, ELBOW, HAND, HIP, KNEE, ANKLE, SKI_TIP, SKI_TAIL, POLE_TIP = range(3, 12)
LEFT = 9
"""Add this to a joint on the right side for its twin."""

_MODEL_STATURE_M = 1.8
# Forward, right and up in metres: standing, skiing, tucked, and sprawled (before being laid on its side).
_RIGHT_HALF = np.array(
    [
        [(0.03, 0, 1.68), (0.30, 0, 1.46), (0.52, 0, 0.98), (0.10, 0, 1.66)],
        [(0.00, 0, 1.44), (0.20, 0, 1.24), (0.30, 0, 0.86), (0.03, 0, 1.42)],
        [(0.00, 0, 0.98), (-0.10, 0, 0.86), (-0.22, 0, 0.76), (-0.05, 0, 0.95)],
        [(0.00, 0.20, 1.44), (0.19, 0.20, 1.24), (0.28, 0.19, 0.86), (0.03, 0.18, 1.42)],
        [(0.02, 0.28, 1.17), (0.24, 0.40, 1.03), (0.38, 0.19, 0.60), (0.28, 0.15, 1.30)],
        [(0.20, 0.32, 1.00), (0.48, 0.48, 0.98), (0.62, 0.07, 0.72), (0.50, 0.10, 1.45)],
        [(0.00, 0.10, 0.94), (-0.10, 0.10, 0.83), (-0.22, 0.10, 0.73), (-0.05, 0.10, 0.92)],
        [(0.05, 0.13, 0.54), (0.17, 0.16, 0.51), (0.17, 0.19, 0.50), (0.22, 0.12, 0.57)],
        [(0.00, 0.15, 0.12), (0.00, 0.19, 0.12), (0.00, 0.21, 0.12), (-0.02, 0.12, 0.18)],
        [(1.00, 0.15, 0.03), (1.00, 0.19, 0.03), (1.00, 0.21, 0.03), (0.85, 0.12, -0.25)],
        [(-0.80, 0.15, 0.02), (-0.80, 0.19, 0.02), (-0.80, 0.21, 0.02), (-0.75, 0.12, 0.45)],
        [(0.30, 0.45, 0.00), (-0.45, 0.70, 0.30), (-0.55, 0.32, 0.85), (1.20, 0.10, 0.60)],
    ]
)
_POSES = np.concatenate([_RIGHT_HALF, _RIGHT_HALF[SHOULDER:] * (1, -1, 1)])
_POSES[SHOULDER + LEFT + 1 : HIP + LEFT, 3, 0] *= -0.7
_POSES[KNEE + LEFT :, 3, 0] -= 0.25


class Part(IntEnum):
    """The rows of a kit."""

    HELMET = 0
    JACKET = 1
    SLEEVES = 2
    TROUSERS = 3
    GEAR = 4
    SKIS = 5


_SIDE = [
    (SHOULDER, 0.075, ELBOW, 0.06, Part.SLEEVES),
    (ELBOW, 0.06, HAND, 0.045, Part.SLEEVES),
    (HAND, 0.058, HAND, 0.058, Part.GEAR),
    (HIP, 0.11, KNEE, 0.08, Part.TROUSERS),
    (KNEE, 0.08, ANKLE, 0.06, Part.TROUSERS),
    (ANKLE, 0.09, ANKLE, 0.09, Part.GEAR),
    (SKI_TIP, 0.04, SKI_TAIL, 0.035, Part.SKIS),
    (HAND, 0.01, POLE_TIP, 0.008, Part.SKIS),
]
_LIMBS = [
    (HEAD, 0.125, HEAD, 0.125, Part.HELMET),
    (NECK, 0.16, PELVIS, 0.15, Part.JACKET),
    (SHOULDER, 0.085, SHOULDER + LEFT, 0.085, Part.JACKET),
    *_SIDE,
    *[(a + LEFT, a_m, b + LEFT, b_m, part) for a, a_m, b, b_m, part in _SIDE],
]
_LIMB_JOINTS = np.array([(limb[0], limb[2]) for limb in _LIMBS])
_LIMB_RADII_M = np.array([(limb[1], limb[3]) for limb in _LIMBS])
LIMB_PARTS = np.array([limb[4] for limb in _LIMBS])
"""Which part of a kit each limb wears."""

OUTLINE = np.array(
    [
        (joint, max(radius_m for limb in _LIMBS for at, radius_m in (limb[:2], limb[2:4]) if at == joint))
        for joint in (*range(SKI_TIP), *range(SHOULDER + LEFT, SKI_TIP + LEFT))
    ]
)
"""The joints that a person's box encloses, and their radii. Skis and poles are left out, as labellers do."""

_SEGMENTS = (
    (HEAD, HEAD, 0.0, 0.069),
    (NECK, PELVIS, 0.45, 0.435),
    *(
        (near + side, far + side, share, mass)
        for side in (0, LEFT)
        for near, far, share, mass in (
            (SHOULDER, ELBOW, 0.58, 0.027),
            (ELBOW, HAND, 0.6, 0.022),
            (HIP, KNEE, 0.41, 0.142),
            (KNEE, ANKLE, 0.44, 0.043),
            (ANKLE, ANKLE, 0.0, 0.014),
        )
    ),
)
"""A typical man's parts: their two ends, how far along their centre is, and their share of the mass."""


def mass_centres(joints: Floats) -> Floats:
    """From people x joints x 3."""
    parts = (mass * ((1 - along) * joints[:, a] + along * joints[:, b]) for a, b, along, mass in _SEGMENTS)
    return np.asarray(sum(parts))


def keypoints(joints: Floats) -> Floats:
    """COCO's 17, from people x joints x 3. The body has no face, so those five are the head's middle."""
    paired = [joint + side for joint in range(SHOULDER, SKI_TIP) for side in (LEFT, 0)]
    return joints[:, [HEAD] * 5 + paired]


def limbs(joints_ned_m: Floats) -> Floats:
    """The capsules of posed people: people x limbs x 2 x 4."""
    capsules = np.empty((len(joints_ned_m), len(_LIMBS), 2, 4))
    capsules[..., :3], capsules[..., 3] = joints_ned_m[:, _LIMB_JOINTS], _LIMB_RADII_M
    return capsules


def random_kit(rng: np.random.Generator) -> Floats:
    """Colours by `Part`, blue-green-red from 0 to 255: any hue, from near black to bright, but not white."""

    def colour(darkest: float, brightest: float) -> Floats:
        rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.45, 0.95), rng.uniform(darkest, brightest))
        return np.asarray(255 * np.array(rgb[::-1]))

    jacket = colour(0.3, 0.95)
    sleeves = jacket if rng.random() < 0.6 else colour(0.15, 0.9)
    return np.array(
        [colour(0.1, 0.9), jacket, sleeves, colour(0.1, 0.6), colour(0.08, 0.25), colour(0.2, 0.8)]
    )


def like_kit(kit: Floats, rng: np.random.Generator) -> Floats:
    """A team-mate's: the same clothes in a slightly different shade, with their own helmet and skis."""
    other, clothes = random_kit(rng), slice(Part.JACKET, Part.GEAR)
    other[clothes] = np.clip(kit[clothes] * rng.uniform(0.85, 1.15) + rng.normal(0, 10, 3), 0, 255)
    return other


@compiled
def _axes(state: Floats) -> tuple[tuple[float, float, float], ...]:
    """Forward, right and up in NED. A skier stands square to the slope only when moving, or lying on it."""
    tilt = max(0.75 * state[STANCE], state[FALLEN])
    north, east = -tilt * state[6], -tilt * state[7]
    scale = 1 / math.sqrt(1 + north * north + east * east)
    up = north * scale, east * scale, -scale
    cos, sin = math.cos(state[HEADING]), math.sin(state[HEADING])
    down = north * cos + east * sin
    scale = 1 / math.sqrt(1 + down * down)
    forward = cos * scale, sin * scale, down * scale
    right = (
        forward[1] * up[2] - forward[2] * up[1],
        forward[2] * up[0] - forward[0] * up[2],
        forward[0] * up[1] - forward[1] * up[0],
    )
    return forward, right, up


@compiled
def _posed(state: Floats, joint: int, axis: int) -> float:
    standing, skiing, tucked, sprawled = _POSES[joint, :, axis]
    value = standing + state[STANCE] * (skiing - standing)
    value += state[TUCK] * (tucked - value)
    return float((value + state[FALLEN] * (sprawled - value)) * state[STATURE] / _MODEL_STATURE_M)


@compiled
def _turn(joints: Floats, state: Floats, turn: Floats) -> None:
    """About the feet, by Rodrigues' formula."""
    angle = math.sqrt(turn[0] ** 2 + turn[1] ** 2 + turn[2] ** 2)
    if angle == 0:
        return
    a, b, c = turn[0] / angle, turn[1] / angle, turn[2] / angle
    cos, sin = math.cos(angle), math.sin(angle)
    for joint in joints:
        x, y, z = joint[0] - state[0], joint[1] - state[1], joint[2] - state[2]
        axial = (a * x + b * y + c * z) * (1 - cos)
        joint[0] = state[0] + x * cos + (b * z - c * y) * sin + a * axial
        joint[1] = state[1] + y * cos + (c * x - a * z) * sin + b * axial
        joint[2] = state[2] + z * cos + (a * y - b * x) * sin + c * axial


@compiled
def skeletons(states: Floats) -> Floats:
    """The joints of people in these states: people x joints x NED."""
    joints = np.empty((len(states), len(_POSES), 3))
    for person, state in enumerate(states):
        forward, right, up = _axes(state)
        # In a carve the legs lean further than the trunk does.
        lean, trunk_lean = state[LEAN], state[LEAN] * (0.7 + 0.3 * state[FALLEN])
        leg_sin, leg_cos, sin, cos = (
            math.sin(lean),
            math.cos(lean),
            math.sin(trunk_lean),
            math.cos(trunk_lean),
        )
        hip_m = _posed(state, PELVIS, 2)
        for joint in range(len(_POSES)):
            x, y, z = _posed(state, joint, 0), _posed(state, joint, 1), _posed(state, joint, 2)
            leg, trunk = min(z, hip_m), max(z - hip_m, 0.0)
            # The skis stay on the snow, so the tilt across the body grows from nothing at the feet.
            across = max(leg / hip_m, state[FALLEN])
            aside = leg * leg_sin + trunk * sin + y * (1 + across * (cos - 1))
            aside -= state[FALLEN] * hip_m * leg_sin
            above = leg * leg_cos + trunk * cos - y * across * sin + 0.17 * state[FALLEN]
            for axis in range(3):
                joints[person, joint, axis] = state[axis] + x * forward[axis] + aside * right[axis]
                joints[person, joint, axis] += above * up[axis]
            north_m, east_m = joints[person, joint, 0] - state[0], joints[person, joint, 1] - state[1]
            snow_down_m = state[2] - north_m * state[6] - east_m * state[7]
            is_ski = joint >= SKI_TIP and (joint - SKI_TIP) % LEFT < 2
            if joints[person, joint, 2] > snow_down_m - 0.03 or (is_ski and not state[FALLEN]):
                joints[person, joint, 2] = snow_down_m - 0.03
        _turn(joints[person], state, state[14:17])
        _turn(joints[person], state, state[17:20])
    return joints
