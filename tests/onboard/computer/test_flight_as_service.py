"""The real `skytrail fly`, started as systemd would, on a made-up camera, autopilot and sysfs."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from skytrail.record.log_file import LogReader
from skytrail_hil.detector import MODEL
from tests.media import write_video
from tests.onboard.computer.sysfs import orin, put
from tests.onboard.mavlink.peer import Peer, free_port
from tests.rtsp_camera import RtspCamera

# SIGUSR1 hangs the loop's thread and leaves every other one running.
LAUNCHER = """
import os, pathlib, resource, signal, time
from skytrail.cli import main
from skytrail.computer import thermal

os.environ["SYSTEMD_EXEC_PID"] = str(os.getpid())
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
thermal.SYSFS = pathlib.Path("sysfs")
signal.signal(signal.SIGUSR1, lambda *_: (pathlib.Path("hung").touch(), time.sleep(600)))
main()
"""


class Service:
    def __init__(self, folder, model):
        self._folder, self._model, self._port = folder, model, free_port()
        self.systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.systemd.bind(str(folder / "notify"))
        self.radio = socket.socket(type=socket.SOCK_DGRAM)
        self.radio.bind(("127.0.0.1", 0))
        for end in (self.systemd, self.radio):
            end.setblocking(False)
        address = ("127.0.0.1", self._port)
        self.peer = Peer(lambda: self.radio.recv(65535), lambda data: self.radio.sendto(data, address))
        self.notified, self.process = [], None

    def start(self, *arguments):
        command = [sys.executable, "-c", LAUNCHER, "fly", "--model", self._model, "--out", "flights"]
        self.process = subprocess.Popen(
            [*command, "--autopilot", f"udpin:127.0.0.1:{self._port}", *arguments],
            cwd=self._folder,
            env=os.environ | {"NOTIFY_SOCKET": self.systemd.getsockname(), "PYTHONFAULTHANDLER": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def fly_until(self, condition):
        deadline_s = time.monotonic() + 240
        while True:
            over = self.process.poll() is not None
            self.peer.heartbeat()
            self.peer.mav.attitude_send(0, 0, 0, 0, 0, 0, 0)
            self.peer.mav.local_position_ned_send(0, 0, 0, -30, 0, 0, 0)
            self.peer.heard()
            with suppress(BlockingIOError):
                while True:
                    self.notified.append(self.systemd.recv(256).decode())
            if condition():
                return
            assert not over, self.process.stderr.read()
            assert time.monotonic() < deadline_s
            time.sleep(0.05)

    def fly_for(self, seconds):
        end_s = time.monotonic() + seconds
        self.fly_until(lambda: time.monotonic() > end_s)

    def texts(self):
        return "".join(message.text for message in self.peer.heard("STATUSTEXT"))


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("s")  # A socket's path must be short.


@pytest.fixture
def service(folder):
    service = Service(folder, MODEL)
    with service.systemd, service.radio:
        yield service
        with service.process:
            service.process.kill()


def test_a_hang_goes_silent_and_the_next_start_waits_for_a_pick(service, folder):
    with RtspCamera(100_000) as camera:
        service.start("--source", camera.url)
        service.fly_until(lambda: len(service.notified) >= 3)
        assert service.notified[:3] == ["READY=1\nWATCHDOG=1", "WATCHDOG=1", "WATCHDOG=1"]
        service.process.send_signal(signal.SIGUSR1)
        service.fly_until((folder / "hung").exists)
        service.fly_for(0.1)
        service.notified.clear()
        service.fly_for(1.2)
        assert service.notified == []
        service.process.send_signal(signal.SIGABRT)
        assert "realtime.py" in service.process.communicate()[1]

        service.start("--source", camera.url)
        service.fly_until(lambda: len(service.notified) >= 3)
        service.process.terminate()
        service.fly_until(lambda: service.process.poll() is not None)
    assert (service.process.returncode, service.notified[-1]) == (0, "STOPPING=1")
    assert not any(m.vx or m.vy for m in service.peer.heard("SET_POSITION_TARGET_LOCAL_NED"))
    log = LogReader(folder / "flights/0002/flight.mcap")
    assert {frame["state"] for *_, frame in log.messages("/frame")} == {"lost"}
    assert not list(log.messages("/order"))
    assert not any("thermal" in health for *_, health in log.messages("/health"))


def test_throttling_reaches_the_pilot_and_the_log(service, folder):
    orin(folder / "sysfs")
    with RtspCamera(100_000) as camera:
        service.start("--source", camera.url)
        service.fly_until(lambda: service.notified)
        put(folder / "sysfs", "thermal/thermal_zone0", temp=99_400)
        put(folder / "sysfs", "thermal/cooling_device0", cur_state=4)
        service.fly_until(lambda: "Skytrail: heat is slowing the computer (" in service.texts())
        service.fly_for(1.1)
        service.process.terminate()
        service.fly_until(lambda: service.process.poll() is not None)
    log = LogReader(folder / "flights/0001/flight.mcap")
    assert [health for *_, health in log.messages("/health")][-1]["thermal"] == {
        "temperatures_c": {"cpu-thermal": 99.4, "gpu-thermal": -12.5},
        "cooling": {"cpufreq-cpu0": 4, "pwm-fan": 2, "hot-surface-alert": 1},
        "over_current_events": {"oc1": 0, "oc2": 0, "oc3": 40},
        "throttled": True,
    }
    assert sum("heat is slowing" in line["message"] for *_, line in log.messages("/log")) == 1


@pytest.mark.parametrize("recording", [True, False])
def test_what_would_follow_by_itself_at_each_start_is_refused(service, folder, recording):
    write_video(folder / "run.mp4")
    with RtspCamera() as camera:
        service.start(*(["--source", "run.mp4"] if recording else ["--source", camera.url, "--point", "9,9"]))
        [line] = service.process.communicate()[1].splitlines()
    assert "a restart would follow unasked" in line
    assert (service.process.returncode, service.peer.heard()) == (1, [])
