"""Memory through an hour of simulated flight, in one start of the flight code.

The same loop, link, log, video and stream to the ground go through run after run of a giant slalom. For each,
a new aircraft boots at the top, and the pilot picks again. Every other run has random faults.
Noisy true boxes stand in for the detector and the tracker, on small pictures, unless `--rendered`.
"""

import argparse
import resource
import socket
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

from skytrail.config import load_config
from skytrail.detect.load import load_detector
from skytrail.flight.log import FlightLog
from skytrail.flight.loop import make_setup
from skytrail.mavlink.settings import StreamSettings
from skytrail.mavlink.video import VideoStream
from skytrail.track.tracker import Tracker
from skytrail_hil import faults, judge, simulate
from skytrail_hil.aircraft.autopilot import BuiltIn
from skytrail_hil.detector import MODEL
from skytrail_hil.faults import Kind
from skytrail_hil.run.flight import Flight
from skytrail_hil.run.onboard import Onboard
from skytrail_hil.run.stand_in import StandIn
from skytrail_hil.scenario import load_scenario
from skytrail_hil.stage import Stage

_SMALL = {"camera.width": 320, "camera.height": 180, "camera.fov_deg": 25.0}
_BETWEEN_RUNS_S = 3.0
_END_A_FLIGHT = (Kind.KILLED_PROCESS, Kind.LOW_BATTERY)


class KeptOn:
    """One flight computer for many runs, each of whose clocks starts from zero."""

    def __init__(self, onboard: Onboard, stream: VideoStream) -> None:
        self.start_s = self.now_s = 0.0
        self._onboard, self._stream, self.read = onboard, stream, onboard.read

    def receive(self, data, now_s):
        self._onboard.receive(data, self.start_s + now_s)

    def tick(self, frame, now_s, *, hung):
        self.now_s = self.start_s + now_s
        if frame:
            self._stream.offer(frame := replace(frame, time_s=self.start_s + frame.time_s))
        return self._onboard.tick(frame, self.now_s, hung=hung)


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def fly(minutes: float, folder: Path, station: str, *, rendered: bool) -> None:
    stage = Stage(load_scenario("giant-slalom", {} if rendered else _SMALL), 0)
    config = load_config(stage.write_drone_files(folder))
    setup, world, fps = make_setup(config, live=True), stage.world, stage.scenario.camera.fps
    tracker = Tracker(load_detector(MODEL)) if rendered else StandIn(stage)
    picture = simulate.rendering(stage) if rendered else tracker.picture
    log = FlightLog(folder, setup, fps=fps, config=config, lossless=True, tell=None)
    stream = VideoStream(StreamSettings(to=station))
    computer, found, told = KeptOn(Onboard(config, setup, tracker, log), stream), Counter(), -1
    # The log starts a chunk twice a second and keeps an index of them, so it must go by the flight's clock.
    clock = SimpleNamespace(monotonic=lambda: computer.now_s, sleep=time.sleep)
    print("| Minutes | Runs | Frames | Followed | Resident | Written |\n|---|---|---|---|---|---|")
    with patch("skytrail.flight.log.time", clock), closing(log), closing(stream):
        for run in count(1):
            kinds = [one for one in faults.named(faults.RANDOM, run) if one.kind not in _END_A_FLIGHT]
            stage.faults = faults.schedule(() if run % 2 else tuple(kinds), world.start_s, world.stop_s, run)
            if not rendered:
                tracker.__init__(stage)
            flown = Flight(stage, BuiltIn(stage.scenario.vehicle, stage.start, run), picture, computer).fly()
            found.update(judge.summary(judge.trace(stage, flown))["breaches"])
            computer.start_s = computer.now_s + _BETWEEN_RUNS_S
            if told < (told := computer.now_s // 300) or computer.now_s >= 60 * minutes:
                written_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
                cells = f"{computer.now_s / 60:.0f} | {run} | {log.frames} | {log.followed}"
                print(f"| {cells} | {resident_mb():.0f} MB | {written_mb:.0f} MB |", flush=True)
            if computer.now_s >= 60 * minutes:
                break
    print(f"Breaches: {dict(found) or 'none'}")


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--minutes", type=float, default=60)
    command.add_argument(
        "--rendered", action="store_true", help="with the real detector and tracker, at 720p"
    )
    options = command.parse_args()
    with TemporaryDirectory() as folder, socket.socket(type=socket.SOCK_DGRAM) as station:
        station.bind(("127.0.0.1", 0))
        fly(options.minutes, Path(folder), f"127.0.0.1:{station.getsockname()[1]}", rendered=options.rendered)


if __name__ == "__main__":
    main()
