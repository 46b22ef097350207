"""Rotations as MAVLink has them.

The world is north-east-down (NED), and a body is forward-right-down. Yaw turns right from north, then
pitch turns up, then roll turns right. Quaternions are w, x, y, z. Names put the destination first:
`ned_from_camera @ ray` is the ray in NED.
"""

import math

import numpy as np

from skytrail.arrays import Floats

Quaternion = tuple[float, float, float, float]
"""Plain floats, which are quicker than arrays one at a time."""

ENU_FROM_NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
"""To the ground's east-north-up. It is its own inverse."""


def wrap(angle_rad: float) -> float:
    """The same angle, between -pi and pi."""
    return math.remainder(angle_rad, math.tau)


def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """`a_from_c`, given `a_from_b` and `b_from_c`."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def from_angles(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Quaternion:
    yaw = (math.cos(yaw_rad / 2), 0.0, 0.0, math.sin(yaw_rad / 2))
    pitch = (math.cos(pitch_rad / 2), 0.0, math.sin(pitch_rad / 2), 0.0)
    return product(product(yaw, pitch), (math.cos(roll_rad / 2), math.sin(roll_rad / 2), 0.0, 0.0))


def quaternion(pitch_rad: float, yaw_rad: float) -> Floats:
    """The attitude of a body that points this way, with a level horizon."""
    return np.array(from_angles(0.0, pitch_rad, yaw_rad))


def matrix(attitude: Floats) -> Floats:
    """The rotation matrix of a quaternion, which need not be of unit length."""
    w, x, y, z = parts = attitude.tolist()
    length = math.hypot(*parts)
    w, x, y, z = w / length, x / length, y / length, z / length
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def nearest_rotation(correlation: Floats) -> Floats:
    """With the sum of each target's outer product with its vector, the rotation that best aligns them."""
    left, _, right = np.linalg.svd(correlation)
    return np.asarray(left * (1, 1, np.linalg.det(left @ right)) @ right)


def pitch_and_yaw(direction_ned: Floats) -> tuple[float, float]:
    """The angles, in radians, at which a body points along this direction."""
    north, east, down = direction_ned
    return math.atan2(-down, math.hypot(north, east)), math.atan2(east, north)
