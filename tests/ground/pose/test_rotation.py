from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_ground.pose.joints import Joints
from skytrail_ground.pose.rotation import turning
from skytrail_ground.pose.skeleton import MIRRORED
from skytrail_ground.sports.analysis import analyse
from skytrail_hil.world import body
from tests.ground.sports.lines import athlete, fused_of, survey, world_of

TIME_S = np.arange(-10, 101) / 50
AIR_S = 1.8


def joints_of(time_s, position_m, noise_m=0.04, seed=0):
    noise = np.random.default_rng(seed).normal(0, noise_m, position_m.shape)
    return Joints(time_s, position_m + noise, np.full(position_m.shape[:2], noise_m))


def flight(spin_deg, flips=0, cone_deg=0, stance=1.0, **noise):
    """At a steady rate, unlike the simulator's rider."""
    state, done = np.zeros((1, body.STATE_SIZE)), (TIME_S / AIR_S).clip(0, 1)
    state[:, body.STANCE], state[:, body.STATURE] = stance, 1.8
    turns = Rotation.from_euler("xz", np.outer(done, (360 * flips, 0)), degrees=True)
    turns *= Rotation.from_euler("yz", np.outer(np.sin(np.pi * done), (cone_deg, 0)), degrees=True)
    turns *= Rotation.from_euler("xz", np.outer(done, (0, spin_deg)), degrees=True)
    upright_m = body.keypoints(body.skeletons(state))[0] @ ENU_FROM_NED
    return joints_of(TIME_S, upright_m @ turns.as_matrix().swapaxes(1, 2), **noise)


@pytest.mark.parametrize(("spin_deg", "flips"), [(0, 0), (-360, 0), (540, 1), (-1440, 2), (1800, 0), (0, 3)])
@pytest.mark.parametrize("stance", [0, 1])
def test_spins_and_flips(spin_deg, flips, stance):
    turned = turning(flight(spin_deg, flips, stance=stance), 0, AIR_S)
    assert (turned.spin_deg, turned.flips) == (pytest.approx(spin_deg, abs=35), flips)


def test_left_and_right_may_be_named_at_random():
    joints = flight(-900, 1)
    rows = np.random.default_rng(0).random(len(TIME_S)) < 0.5
    joints.position_m[rows] = joints.position_m[rows][:, MIRRORED]
    assert turning(joints, 0, AIR_S).spin_deg == pytest.approx(-900, abs=30)


@pytest.mark.parametrize("cone_deg", [95, 170])
def test_a_cork_or_a_lean_there_and_back_is_no_count_of_flips(cone_deg):
    assert turning(flight(720, cone_deg=cone_deg), 0, AIR_S).flips is None


@pytest.mark.parametrize("hidden_s", [(0.6, 1.1), (-1, 0.4), (1.4, 3)])
def test_a_flight_that_is_partly_hidden_gives_nothing(hidden_s):
    shown = (hidden_s[0] > TIME_S) | (hidden_s[1] < TIME_S)
    assert turning(Joints(*(part[shown] for part in flight(720))), 0, AIR_S) is None


def test_joints_that_are_steady_but_unsure_give_flips_and_no_spin():
    joints = flight(720, 1)
    turned = turning(joints._replace(sigma_m=5 * joints.sigma_m), 0, AIR_S)
    assert (turned.spin_deg, turned.flips) == (None, 1)


def test_as_noise_grows_the_answer_goes_before_it_is_wrong():
    given = 0
    for seed, noise_m in enumerate(np.linspace(0.05, 0.6, 60)):
        spin_deg, flips = 180 * (seed % 13 - 6), seed % 3
        if turned := turning(flight(spin_deg, flips, noise_m=noise_m, seed=seed), 0, AIR_S):
            assert turned.flips in (None, flips)
            assert turned.spin_deg is None or abs(turned.spin_deg - spin_deg) < 75
            given += turned.spin_deg is not None
    assert 5 < given < 50


@pytest.mark.parametrize("seed", [0, 1])
def test_hits_get_their_tricks(seed):
    world = world_of("halfpipe", seed, flips=True)
    line = athlete(world, 0.03)
    true_m = body.keypoints(np.array([world.joints_ned_m(t)[0] for t in line.time_s])) @ ENU_FROM_NED
    fused = replace(fused_of(line, marks=survey(world)), joints={1: joints_of(line.time_s, true_m)})
    for hit, true in zip(analyse(fused).runs[0].hits, world.pipe.hits, strict=True):
        assert hit.spin_deg.value == pytest.approx(abs(true.spin_deg), abs=25)
        assert hit.spin_to == ("left" if true.spin_deg > 0 else "right")
        assert (hit.trick_deg, hit.flips) == (abs(true.trick_deg), true.flips)
