"""The station's MAVLink against the flight code's, signed, over a link that loses and repeats packets."""

import asyncio
import time
from contextlib import closing
from datetime import datetime, timezone

import numpy as np
import pytest

from skytrail.flight.commands import STILL, Commands, Hold, Tracking
from skytrail.mavlink.companion import Companion
from skytrail.mavlink.packets import Writer, mav
from skytrail.mavlink.ports import open_port, readable
from skytrail.mavlink.settings import LinkSettings
from skytrail.mavlink.signing import Signing, read_key
from skytrail_ground.station.drone import Drone
from tests.onboard.mavlink.peer import free_port

AHEAD_S = 777.0


async def fly(port, key, loss):
    signing, chance = Signing(key, datetime.now(timezone.utc)), np.random.default_rng(1)

    def radio(deliver, packet):
        for _ in range(2 * (chance.random() > loss)):
            deliver(packet + chance.bytes(9))

    companion = Companion(lambda packet: radio(port.write, packet), signing=signing)

    def hear(packet):
        companion.receive(packet, time.monotonic() + AHEAD_S)

    Writer(hear, 1, signing).out.heartbeat_send(
        mav.MAV_TYPE_QUADROTOR, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 0
    )
    while True:
        await asyncio.sleep(0.01)
        while readable(port, 0):
            radio(hear, port.read())
        order, now_s = companion.telemetry().order, time.monotonic() + AHEAD_S
        tracking = Tracking(order=order.number if order else 0)
        companion.send(Commands(STILL, hold=Hold.NO_PICK, tracking=tracking), now_s)
        companion.keep_alive(now_s)


@pytest.mark.parametrize("phrase", ["right", "wrong"])
def test_a_stop_gets_through_a_bad_link_but_only_with_the_key(tmp_path, phrase):
    for name in ("right", "wrong"):
        (tmp_path / name).write_text(name)
    address, settings = f"127.0.0.1:{free_port()}", LinkSettings(signing_key_file=str(tmp_path / phrase))

    async def stop(port):
        drone = Drone(f"udpout:{address}", settings, time.monotonic)
        tasks = [
            asyncio.create_task(each) for each in (drone.run(), fly(port, read_key(tmp_path / "right"), 0.5))
        ]
        stopping = drone.stop()
        while (not stopping.done() or drone.safety()[0] != "holding") and "key" not in drone.safety()[1]:
            await asyncio.sleep(0.02)
            assert not any(task.done() for task in tasks)
        return stopping.done(), drone.offset_s

    with closing(open_port(f"udpin:{address}")) as port:
        confirmed, offset_s = asyncio.run(asyncio.wait_for(stop(port), 60))
    assert confirmed == (phrase == "right")
    assert offset_s == pytest.approx(-AHEAD_S if confirmed else np.nan, abs=0.7, nan_ok=True)
