"""From the middle of a skier's boxes to their centre of mass.

A box reaches out to the boots in a carve and forward to the hands, so its middle is some 0.18 m from the
centre of mass. The lengths here were fitted to the simulator's skier, with standard masses for the limbs.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from skytrail.arrays import Floats
from skytrail.geometry.geodesy import GRAVITY_M_S2
from skytrail_ground.fusion.floor import MIDDLE_M
from skytrail_ground.fusion.sightings import across
from skytrail_ground.fusion.trajectory import RATE_HZ, Trajectory

_INSIDE_M, _UP_M, _BEHIND_M = 0.15, 0.09, 0.10
_SKIING_M_S = 5.0
_LEAN_MEMORY_S = 0.12
_LEFT_OVER_M, _LEFT_OVER_M_S = 0.05, 0.13
"""Errors that every camera shares, and so none shows."""


def sunk_m(velocity_m_s: Floats, acceleration_m_s2: Floats) -> Floats:
    """How much nearer to the snow someone is for leaning into their turn."""
    (east, north, _), (eastward, northward, _) = velocity_m_s.T, acceleration_m_s2.T
    turning_m_s2 = (east * northward - north * eastward) / np.hypot(east, north).clip(_SKIING_M_S)
    return np.asarray(MIDDLE_M * (1 - GRAVITY_M_S2 / np.hypot(GRAVITY_M_S2, turning_m_s2)))


def centre_of_mass(line: Trajectory) -> Trajectory:
    """For a stretch with no gap. The lean comes from the turn, and fades in the air."""
    velocity_m_s, sigma = line.velocity_enu_m_s, _LEAN_MEMORY_S * RATE_HZ
    pressing = gaussian_filter1d(np.gradient(velocity_m_s, 1 / RATE_HZ, axis=0), sigma, axis=0)
    pressing[:, 2] += GRAVITY_M_S2
    pressing /= np.linalg.norm(pressing, axis=1, keepdims=True).clip(GRAVITY_M_S2)
    speed_m_s = line.speed_m_s[:, None].clip(1e-9)
    ahead = velocity_m_s / speed_m_s
    aside = across(ahead)[:, 0]
    lean, weight = (
        (pressing * aside).sum(axis=1, keepdims=True),
        np.linalg.norm(pressing, axis=1, keepdims=True),
    )
    skiing_m = (_INSIDE_M * lean * aside - _BEHIND_M * ahead) * (speed_m_s / _SKIING_M_S).clip(0, 1)
    shift_m = weight * (_UP_M * pressing + skiing_m)
    shift_m = gaussian_filter1d(shift_m, sigma / 2, axis=0, mode="nearest")
    return replace(
        line,
        position_enu_m=line.position_enu_m + shift_m,
        velocity_enu_m_s=velocity_m_s + np.gradient(shift_m, 1 / RATE_HZ, axis=0),
        sigma_enu_m=np.hypot(line.sigma_enu_m, _LEFT_OVER_M),
        speed_sigma_m_s=np.hypot(line.speed_sigma_m_s, _LEFT_OVER_M_S),
    )
