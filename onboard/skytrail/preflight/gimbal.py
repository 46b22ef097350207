"""The check of the gimbal. It is the only one that moves anything, and only while disarmed."""

import math
import time
from collections.abc import Iterator

from skytrail.flight.commands import Aim, Commands, GimbalClaim
from skytrail.flight.realtime import wait_until
from skytrail.flight.telemetry import Firmware, GimbalOwner, Telemetry
from skytrail.geometry import rotation
from skytrail.mavlink.link import Link
from skytrail.preflight.finding import Finding, failed, ok, warning
from skytrail.preflight.vehicle import Heard, judge_rate

_TURN_DEG, _NEAR_DEG = 20.0, 4.0
_TURN_WITHIN_S = 3.0
_SEND_EVERY_S = 0.05
_KNOWN_DISARMED_FOR_S = 1.5
_SWITCH_ON = {Firmware.ARDUPILOT: "set MNT1_TYPE", Firmware.PX4: "set MNT_MODE_IN to 4"}


def judge_gimbal(link: Link, heard: Heard) -> Iterator[Finding]:
    vehicle = link.telemetry() or heard.vehicle
    if vehicle.gimbal_owner is GimbalOwner.UNREPORTED:
        yield failed(f'no gimbal manager answers; {_SWITCH_ON[vehicle.firmware]}, or mount.kind to "fixed"')
    elif not heard.vehicle.ned_from_gimbal:
        yield failed("it reports no attitude, or a fault; check its power and its cable to the autopilot")
    elif vehicle.parameters.get("MNT_MODE_OUT") == 0 and vehicle.parameters.get("MNT_DO_STAB") == 0:
        yield failed("a PWM gimbal cannot hold a yaw from north by itself; set MNT_DO_STAB to 1 or 2")
    else:
        yield judge_rate("its attitude", heard.rate_hz(heard.vehicle.ned_from_gimbal))
        yield _try_turning(link, vehicle)


def _try_turning(link: Link, vehicle: Telemetry) -> Finding:
    if not is_disarmed(vehicle, time.monotonic()):
        return warning("it was not moved; disarm the vehicle to test that")
    if vehicle.gimbal_owner is GimbalOwner.SOMEONE_ELSE:
        return warning("it was not moved, because someone else has it; release it in the ground station")
    start = aim_of(vehicle)
    # Towards 30 degrees down and towards the nose, which every gimbal can reach.
    heading_rad = float(vehicle.heading_rad.values[-1][0]) if vehicle.heading_rad else start.yaw_rad
    turn_rad = math.radians(_TURN_DEG)
    goal = Aim(
        start.pitch_rad + math.copysign(turn_rad, math.radians(-30) - start.pitch_rad),
        rotation.wrap(start.yaw_rad + math.copysign(turn_rad, rotation.wrap(heading_rad - start.yaw_rad))),
    )
    link.send(Commands(gimbal_claim=GimbalClaim.TAKE), time.monotonic())
    try:
        turned = _turn(link, goal) or vehicle
        _turn(link, start)
    finally:
        link.send(Commands(gimbal_claim=GimbalClaim.RELEASE), time.monotonic())
    if turned.armed:
        return warning("the vehicle was armed, which ended the test of its movement")
    if missed := _missed(turned, goal):
        return failed(
            f"it did not follow a turn of {_TURN_DEG:g} degrees in {missed}; check its mode and limits"
        )
    return ok(f"it reports a turn of {_TURN_DEG:g} degrees in pitch and yaw; see that it did")


def _turn(link: Link, goal: Aim) -> Telemetry | None:
    sent_s = -math.inf

    def is_over(vehicle: Telemetry) -> bool:
        nonlocal sent_s
        if not is_disarmed(vehicle, time.monotonic()):
            return True
        if time.monotonic() - sent_s >= _SEND_EVERY_S:
            sent_s = time.monotonic()
            link.send(Commands(aim=goal), sent_s)
        return not _missed(vehicle, goal)

    return wait_until(link, _TURN_WITHIN_S, is_over)


def is_disarmed(vehicle: Telemetry, now_s: float) -> bool:
    return not vehicle.armed and now_s - vehicle.heartbeat_s <= _KNOWN_DISARMED_FOR_S


def aim_of(vehicle: Telemetry) -> Aim:
    return Aim(*rotation.pitch_and_yaw(rotation.matrix(vehicle.ned_from_gimbal.values[-1])[:, 0]))


def _missed(vehicle: Telemetry, goal: Aim) -> str:
    """The axes that are not at the goal."""
    errors = zip(("pitch", "yaw"), aim_of(vehicle), goal, strict=True)
    near_rad = math.radians(_NEAR_DEG)
    return " and ".join(axis for axis, now, wanted in errors if abs(rotation.wrap(now - wanted)) > near_rad)
