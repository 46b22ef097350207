"""A hit's spin and flips, as riders count them."""

import math
from dataclasses import replace

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.pose.joints import Joints
from skytrail_ground.pose.rotation import turning
from skytrail_ground.sports.results import Hit, Measure

_HALF_TURN_DEG, _ASKEW_DEG = 180, 65.0


def with_rotations(hit: Hit, joints: Joints, from_rig: Floats) -> Hit:
    if (turned := turning(joints, hit.take_off_s, hit.landing_s)) is None:
        return hit
    if turned.spin_deg is None:
        return replace(hit, flips=turned.flips)
    # The rider goes up the wall and comes down it askew. What that spares of a half turn is counted.
    rising, falling = np.diff(hit.arc_enu_m, axis=0)[[0, -1]]
    across = np.cross(rising, falling)
    arc_deg = math.degrees(math.atan2(np.linalg.norm(across), rising @ falling))
    counted_deg = turned.spin_deg + math.copysign(_HALF_TURN_DEG - arc_deg, across @ from_rig @ turned.axis)
    trick_deg = _HALF_TURN_DEG * round(counted_deg / _HALF_TURN_DEG)
    is_clear = abs(counted_deg - trick_deg) < min(_ASKEW_DEG, _HALF_TURN_DEG - 3 * turned.sigma_deg)
    has_side = abs(turned.spin_deg) > 2 * turned.sigma_deg or (is_clear and trick_deg * turned.spin_deg > 0)
    return replace(
        hit,
        spin_deg=Measure(abs(turned.spin_deg), turned.sigma_deg),
        spin_to=("left" if turned.spin_deg > 0 else "right") if has_side else None,
        trick_deg=abs(trick_deg) if is_clear else None,
        flips=turned.flips,
    )
