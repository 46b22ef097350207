"""What holds of every command, through seeded flights in which anything may happen at any step."""

import math

import numpy as np
import pytest

from skytrail.flight.commands import STEADY, STILL
from skytrail.flight.profile import Mount, Profile
from skytrail.flight.telemetry import Battery, Beacon, GimbalOwner, History, Order, Range
from skytrail.geometry.box import Box
from skytrail.geometry.rotation import quaternion
from skytrail.track.target import State
from tests.onboard.flight.field import DT, Field, just

SHOTS = ("behind", "lane", "lead", "orbit")
WILD = (0.0, -1.0, 1e-9, 3.0, 700.0, 1e9, math.inf, math.nan)


def any_field(rng):
    if rng.random() < 0.4:
        return Field(Profile(profile="racing"), rng.uniform(-0.2, 0.5), (-16, 20))
    profile = Profile(shot=str(rng.choice(SHOTS)), max_speed_m_s=rng.uniform(3, 12))
    mount = Mount(kind="fixed", pitch_deg=-30.0) if rng.random() < 0.2 else Mount()
    field = Field(profile, rng.uniform(0, 0.3), (-30, 5), mapped=rng.random() < 0.7, setup={"mount": mount})
    field.has_rangefinder = rng.random() < 0.5
    return field


def forbidding(rng, field):
    """One thing that must stop the vehicle in the very step that meets it."""
    now_s, position = field.time_s, field.position
    faults = [
        {"heartbeat_s": now_s - rng.uniform(2.6, 100)},
        {"position_ned_m": just(now_s - rng.uniform(0.41, 5), position)},
        {"heading_rad": History()},
        {"handed_over": False},
        {"armed": False},
        {"airborne": False},
        {"estimator_healthy": False},
        {"round_trip_s": rng.uniform(0.41, 5)},
        {"dt_s": rng.uniform(0.31, 2)},
        {"dt_s": rng.uniform(0.21, 0.3), "has_frame": False},
        {"age_s": rng.uniform(0.21, 5)},
    ]
    if field.setup.mount.kind == "gimbal":
        faults += [{"gimbal_owner": GimbalOwner.SOMEONE_ELSE}, {"ned_from_gimbal": History()}]
    return faults[rng.integers(len(faults))]


def misleading(rng, field):
    """One thing that is wrong, and may or may not be noticed."""
    now_s = field.time_s + DT
    faults = [
        {"box": Box(*rng.choice(WILD, 4).tolist())},
        {"box": Box(*rng.uniform(1, 700, 4).tolist())},
        {"state": State.LOST},
        {"state": State.COASTING},
        {"has_frame": False},
        {"dt_s": rng.uniform(0.001, 0.15)},
        {"ned_from_gimbal": just(now_s, quaternion(*rng.uniform(-1.57, 1.57, 2)))},
        {"velocity_ned_m_s": just(now_s, rng.normal(0, 30, 3))},
        {"position_ned_m": just(now_s, field.position + rng.normal(0, 50, 3))},
        {"range_down": Range(now_s, rng.uniform(0, 100))},
        {"beacon": Beacon(now_s, rng.normal(0, 100, 3), rng.normal(0, 100, 3), None)},
        {"battery": Battery(now_s, None, low=False)},
        {"estimator_resets": int(rng.integers(2))},
    ]
    return faults[rng.integers(len(faults))]


def assert_within_limits(commands, field):
    profile, velocity = field.setup.profile, commands.velocity or STILL
    numbers = [*velocity, *commands.acceleration, *(commands.aim or ()), commands.yaw_rad or 0.0]
    assert np.isfinite(numbers).all()
    top_m_s = profile.max_speed_m_s if field.setup.site else min(profile.max_speed_m_s, 10)
    assert math.hypot(*velocity[:2]) <= top_m_s + 1e-9
    assert -5 <= velocity.down_m_s <= 0.6 * top_m_s + 1e-9
    assert math.hypot(*commands.acceleration[:2]) <= profile.max_acceleration_m_s2 + 1e-9
    assert commands.aim is None or math.radians(-89) <= commands.aim.pitch_rad <= math.radians(20)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(16))
def test_no_command_is_out_of_bounds_stale_or_sent_against_a_fault(seed):
    rng = np.random.default_rng(seed)
    field, pace_m_s, moving, last = any_field(rng), np.zeros(2), 0, None
    for number in range(2, 502):
        pace_m_s = (pace_m_s + rng.normal((2, 0), (6, 10)) * DT).clip((0, -3), (20, 3))
        field.athlete = tuple(field.athlete + pace_m_s * DT)
        is_forbidden = (luck := rng.random()) < 0.03
        fault = forbidding(rng, field) if is_forbidden else misleading(rng, field) if luck < 0.15 else {}
        commands = field.turn(**fault)
        assert_within_limits(commands, field)
        if is_forbidden:
            assert commands.hold, fault
            assert (commands.velocity or STILL, commands.acceleration) == (STILL, STEADY), fault
        if (commands.velocity or STILL) != STILL:
            assert commands.velocity != last
            moving += 1
        last = commands.velocity
        if not commands.tracking.picked:
            assert (commands.velocity or STILL) == STILL
            field.order = Order(number, field.time_s, follow=True)
    assert moving > 100
