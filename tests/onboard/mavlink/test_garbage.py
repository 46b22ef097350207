"""Noise on the sockets and in the tunnel, from the test's own end of a loopback link."""

import socket
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

from skytrail.flight.commands import STILL, Commands
from skytrail.mavlink import tunnel
from skytrail.mavlink.companion import MAX_REQUESTS_PER_S
from skytrail.mavlink.ports import open_port, readable
from tests.onboard.mavlink.bench import STATION, Bench, heartbeat, made, packed
from tests.onboard.mavlink.peer import free_port, mav, wait_for
from tests.onboard.mavlink.test_link import SETPOINT, attach, tcp, udpin, udpout

PICK = made("COMMAND_LONG", target_system=7, target_component=100, command=mav.MAV_CMD_CAMERA_TRACK_POINT)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def noise(random):
    """Random bytes, false starts, text, and picks and mode changes with one bit wrong or cut short."""
    yield from (random.bytes(1200), b"\xfd" * 300, b"\xfe" * 300, b"GET / HTTP/1.1\r\n\r\n")
    for packet in (packed(PICK, STATION), packed(heartbeat(mode=5))):
        damaged = bytearray(packet)
        damaged[random.integers(len(packet))] ^= 1 << random.integers(8)
        yield from (bytes(damaged), packet[: random.integers(1, len(packet) - 2)])


@pytest.mark.parametrize("connect", [udpin, udpout, tcp])
def test_noise_from_the_autopilots_end_changes_nothing(stack, connect):
    link, peer = attach(*connect(stack))
    before, random = link.telemetry(), np.random.default_rng(0)
    for count in range(1, 11):
        for data in noise(random):
            peer.write(data)
        # Once this is heard, so has all that came before it.
        peer.mav.extended_sys_state_send(0, 1 + count % 2)
        wait_for(lambda count=count: link.telemetry().airborne == count % 2)
    assert replace(link.telemetry(), airborne=True) == before
    link.send(Commands(STILL), 0)
    wait_for(lambda: peer.heard(SETPOINT))
    assert not peer.heard("COMMAND_ACK")


def test_noisy_strangers_are_not_answered_and_do_not_displace_the_autopilot(stack):
    address = ("127.0.0.1", free_port())
    port = stack.enter_context(closing(open_port(f"udpin:127.0.0.1:{address[1]}")))
    autopilot, *strangers = (stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(20))

    def heard(sender, data):
        sender.sendto(data, address)
        assert readable(port, 10)
        return port.read()

    assert heard(autopilot, packed(heartbeat())) == packed(heartbeat())
    random = np.random.default_rng(1)
    assert {heard(stranger, data) for stranger in strangers for data in noise(random)} == {b""}
    port.write(b"stop")
    autopilot.settimeout(10)
    assert autopilot.recv(100) == b"stop"
    assert not any(readable(stranger, 0) for stranger in strangers)


def test_sound_tunnel_packets_with_random_contents_pick_nobody():
    """Only a stop has no proof of its sender to give, and it is the safe thing to mistake."""
    bench, random = Bench(), np.random.default_rng(2)
    sizes = [layout.size for layout in tunnel._LAYOUTS.values()]
    for _ in range(3000):
        fields = {
            "payload_type": tunnel._FIRST_TYPE + int(random.integers(-2, 10)),
            "payload_length": int(random.choice([*sizes, 0, 255])),
            "payload": random.choice([0, 0, 0, 63, 255, *random.integers(256, size=2)], 128).tolist(),
        }
        order = bench.hear(made("TUNNEL", **fields), STATION, after_s=0.02).order
        assert order is None or not order.follow
    assert len(bench.said("TUNNEL")) > 50


def test_requests_beyond_the_limit_are_ignored_but_a_stop_never_is():
    bench = Bench()
    to_camera = {"target_system": 7, "target_component": 100}
    request = made("COMMAND_LONG", **to_camera, command=mav.MAV_CMD_REQUEST_CAMERA_INFORMATION)
    for _ in range(3 * MAX_REQUESTS_PER_S):
        bench.hear(request, STATION, after_s=0.001)
    assert len(bench.said("CAMERA_INFORMATION")) == MAX_REQUESTS_PER_S
    assert bench.hear(PICK, STATION).order is None
    stop = made("COMMAND_LONG", **to_camera, command=mav.MAV_CMD_CAMERA_STOP_TRACKING)
    assert not bench.hear(stop, STATION).order.follow
    assert bench.hear(PICK, STATION, after_s=1.0).order.follow
