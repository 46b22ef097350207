"""The drone's stream through losses and garbage."""

import socket
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from skytrail.camera.frame import Frame
from skytrail.mavlink.settings import StreamSettings
from skytrail.mavlink.video import RTP_HZ, VideoStream
from skytrail_ground.station.picture import Receiver

FPS = 15
START_S = 2**32 / RTP_HZ - 1
"""The timestamps wrap during the stream."""


@pytest.fixture(scope="module")
def pictures():
    """The packets of each of 40 pictures, which grow brighter."""
    found = []
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        port.settimeout(60)
        with closing(VideoStream(StreamSettings(to=f"127.0.0.1:{port.getsockname()[1]}"))) as stream:
            for number in range(40):
                stream.offer(
                    Frame(number, START_S + number / FPS, np.full((120, 160, 3), 5 * number, np.uint8))
                )
                found.append([port.recv(2000)])
                while not found[-1][-1][1] & 0x80:
                    found[-1].append(port.recv(2000))
    return found


@pytest.mark.parametrize(("lost", "hidden"), [((), ()), ((5,), (5,)), (range(17, 22), range(17, 30))])
def test_each_picture_has_its_time_and_none_is_shown_on_top_of_a_long_loss(pictures, lost, hidden):
    shown, chance = {}, np.random.default_rng(1)
    drone = SimpleNamespace(status=SimpleNamespace(session=1), offset_s=-START_S)
    receiver = Receiver(drone, lambda: 3.0, lambda time_s, image: shown.update({time_s: image.mean()}))
    for number, packets in enumerate(pictures):
        for packet in packets * 2 * (number not in lost):
            receiver.datagram_received(packet, None)
            receiver.datagram_received(packet[:2] + chance.bytes(number * 9), None)
        while receiver._decoding._queue.qsize():
            time.sleep(0.001)
    receiver.connection_lost(None)
    numbers = [number for number in range(40) if number not in hidden]
    assert (np.array([*shown]) - START_S) * FPS == pytest.approx(numbers, abs=0.001)
    assert [*shown.values()] == pytest.approx(5 * np.array(numbers), abs=9)
