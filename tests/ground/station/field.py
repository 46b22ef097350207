"""The real station on loopback, with a drone and ground cameras for it to talk to."""

import asyncio
import http.client
import json
import math
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event

import aiohttp
import cv2
import numpy as np

from skytrail.camera.frame import Frame
from skytrail.flight import realtime
from skytrail.flight.loop import assemble
from skytrail.flight.step import Setup
from skytrail.geometry import rotation
from skytrail.geometry.box import Box
from skytrail.geometry.camera import Camera
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.mavlink.link import Link
from skytrail.mavlink.settings import StreamSettings
from skytrail.mavlink.video import VideoStream
from skytrail_calibration.rig.model import Rig, RigCamera
from skytrail_ground.station import keys
from skytrail_ground.station.uplink import Uplink
from skytrail_hil.serve import on_a_field, serving
from tests.onboard.flight.scene import ToldTracker
from tests.onboard.mavlink.peer import free_port

SKYTRAIL = Path(sys.executable).with_name("skytrail")
LENS = Camera.from_fov(1920, 1080, math.radians(100))


class Station:
    def __init__(self, shoot, *arguments, port=0):
        command = [SKYTRAIL, "station", "--out", shoot, "--port", port, *arguments]
        self.process = subprocess.Popen(
            [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.shoot, self.said = shoot, ""
        while not (found := re.search(r"at (http://127.0.0.1:(\d+))/", self.said)):
            line = self.process.stdout.readline()
            assert line, self.said
            self.said += line
        self.url, self.port = found[1], int(found[2])

    def ask(self, path, body=None, **headers):
        """With a body it is a command, from the station's own page unless `Origin` says otherwise."""
        headers = {"Origin": None if body is None else self.url} | headers
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            text = json.dumps(body) if isinstance(body, dict) else body
            given = {name.replace("_", "-"): value for name, value in headers.items() if value}
            connection.request("GET" if body is None else "POST", path, text, given)
            answer = connection.getresponse()
            answer.body = answer.read()
            return answer

    def runs(self):
        return json.loads(self.ask("/day").body)["runs"]

    def state(self):
        async def once():
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(f"{self.url}/state", origin=self.url) as socket,
            ):
                await socket.send_str("?")
                return await socket.receive_json()

        with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's loop.
            return thread.submit(lambda: asyncio.run(once())).result()

    def close(self):
        self.process.terminate()
        if not self.process.stdout.closed:
            self.said += self.process.communicate(timeout=60)[0]
        assert "Traceback" not in self.said, self.said


def rig_of(count):
    """On both sides of a course that runs north and down."""
    cameras = {}
    for number in range(count):
        position_m = np.array([70.0 * (-1) ** number, 40.0 + 4 * number, 8.0])
        aim = rotation.pitch_and_yaw(((0, 45, -9) - position_m) @ ENU_FROM_NED)
        attitude = ENU_FROM_NED @ rotation.matrix(rotation.quaternion(*aim))
        cameras[f"cam{number}"] = RigCamera(f"cam{number}", LENS, position_m, attitude)
    return Rig(cameras)


def athlete_m(run_s):
    return np.array([2 * math.sin(2 * run_s), 15 * run_s, -3 * run_s])


@contextmanager
def filming(url, rig, place_m, hz=30):
    """Nodes whose detector is perfect. `place_m(time_s)` is None while nobody is there."""

    async def film():
        uplinks = {name: Uplink(url, keys.node_key(), lambda _: None) for name in rig.cameras}
        tasks = [asyncio.create_task(up.run(name, (1920, 1080), LENS)) for name, up in uplinks.items()]
        for tick in range(round(time.monotonic() * hz * len(uplinks)), 2**62):
            name, time_s = [*uplinks][tick % len(uplinks)], tick / hz / len(uplinks)
            await asyncio.sleep(time_s - time.monotonic())
            if ending.is_set() or any(task.done() for task in tasks):
                return [task.cancel() or task.result() for task in tasks]
            camera, at_m = rig.cameras[name], place_m(time_s)
            pixel = at_m is not None and LENS.project((at_m - camera.position_m) @ camera.enu_from_camera)
            uplinks[name].add(time_s, [(*pixel, 9.0, 18.0, 1)] if pixel else [])
        return None

    ending = Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(lambda: asyncio.run(film()))
        try:
            yield
        finally:
            ending.set()
        running.result()


class Drone(ToldTracker):
    """The flight code and the simulator's aircraft, filming a red athlete who crosses the picture."""

    SIZE = 640, 360

    def __init__(self):
        super().__init__()
        self.address, self.video = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.arguments = ["--drone", f"udpout:{self.address}", "--video", self.video]
        self.misses_px, self.is_filming = [], True
        self._snow = cv2.resize(np.random.default_rng(1).integers(205, 235, (18, 32, 3), np.uint8), self.SIZE)
        self._noise = np.random.default_rng(2)

    def step(self, frame, camera_motion=None):
        self.box = Box(frame.number - 9, 90, 18, 40)
        if self.picks:
            self.misses_px.append(math.dist(self.picks.pop(), self.box.centre))
        return super().step(frame, camera_motion)

    def read(self, _):
        time.sleep(0.05)
        now_s, image = time.monotonic(), self._snow.copy()
        x = 320 + round(200 * math.sin(now_s / 2))
        cv2.ellipse(image, (x, 110), (9, 20), 10, 0, 360, (30, 30, 200), -1)
        image[-20:] = self._noise.integers(200, 240)
        return Frame(x, now_s, image) if self.is_filming else None  # Its number tells `step` where they are.

    @contextmanager
    def flying(self):
        with ExitStack() as stack:
            stream = stack.enter_context(closing(VideoStream(StreamSettings(to=self.video))))
            link = stack.enter_context(closing(Link(f"udpin:{self.address}", video=stream)))
            stack.enter_context(serving(f"udpout:{self.address}", on_a_field()))
            realtime.wait_for_autopilot(link, 60, Setup())
            loop, ending = assemble(Setup(), tracker=self, link=link, recall=stream.recall), Event()
            running = stack.enter_context(ThreadPoolExecutor(1)).submit(
                realtime.run, loop, self, link, told_to_stop=ending.is_set, note=str, show=stream.offer
            )
            stack.callback(ending.set)
            yield self
        running.result()
