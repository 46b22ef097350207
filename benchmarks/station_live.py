"""From a ground camera's observation to the station's page in Chromium, and the station's memory meanwhile.

python benchmarks/station_live.py --seconds 90
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from skytrail_calibration.rig.file import write_rig
from skytrail_ground.station.recording import read_journal

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.ground.station.field import Station, filming, rig_of

HZ, WARM_UP_S = 60, 5
# A task that is queued from an animation frame runs once that frame has been painted.
LISTEN = """window.drawn = [];
document.addEventListener("drawn", ({ detail }) => setTimeout(() => {
  drawn.push([Date.now() / 1000, +!!detail.athlete, ...detail.cameras.map((camera) => camera.seen_s ?? 0)]);
}));"""


def circling_m(time_s):
    return np.array([20 * np.cos(0.75 * time_s), 45 + 20 * np.sin(0.75 * time_s), -9.0])


def measure(folder, cameras, seconds):
    rig, shoot, memory_mb = rig_of(cameras), folder / "shoot", []
    write_rig(rig, folder / "rig.toml")
    with closing(Station(shoot, "--rig", folder / "rig.toml")) as station, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, process = (
            browser.new_page(viewport={"width": 1180, "height": 820}),
            psutil.Process(station.process.pid),
        )
        page.add_init_script(LISTEN)
        page.goto(station.url)
        with filming(station.url, rig, circling_m, HZ):
            time.sleep(WARM_UP_S)
            page.evaluate("drawn.length = 0")
            process.cpu_percent()
            for _ in range(6):
                time.sleep(seconds / 6)
                memory_mb.append(process.memory_info().rss / 1e6)
            busy = process.cpu_percent()
        return shoot, [*rig.cameras], np.array(page.evaluate("drawn")), memory_mb, busy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=90)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch
        shoot, names, drawn, memory_mb, busy = measure(Path(scratch), options.cameras, options.seconds)
        drawn_s, delays_s = drawn[:, 0] - read_journal(shoot).started.timestamp(), []
        for name, shown_s in zip(names, drawn[:, 2:].T, strict=True):
            seen_s = np.loadtxt(shoot / name / "points.csv", delimiter=",", skiprows=1, usecols=0)
            seen_s = seen_s[(shown_s[0] + 0.001 < seen_s) & (seen_s < shown_s[-1])]
            delays_s.extend(drawn_s[np.searchsorted(shown_s, seen_s - 0.001)] - seen_s)
    median, p99, most = np.percentile(delays_s, [50, 99, 100]) * 1000
    print(f"{len(delays_s):,} observations from {len(names)} cameras at {HZ} Hz")
    print(f"To the page: median {median:.0f} ms, p99 {p99:.0f} ms, longest {most:.0f} ms")
    print(f"The athlete was placed in {drawn[:, 1].mean():.1%} of {len(drawn):,} drawings")
    print(f"The station: {busy:.0f}% of a core; {', '.join(f'{mb:.1f}' for mb in memory_mb)} MB")


if __name__ == "__main__":
    main()
