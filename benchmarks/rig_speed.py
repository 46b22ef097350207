"""Times `skytrail calibrate rig` on made-up shoots of six cameras, and on any shoots that are named.

Run it from the checkout: python -m benchmarks.rig_speed [SHOOT...]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.calibration.rig import scenes

MINUTES = (1, 10, 100)


def measure(shoot: Path, out: Path) -> str:
    command = [
        Path(sys.executable).with_name("skytrail"),
        "calibrate",
        "rig",
        shoot,
        "--out",
        out,
        "--overwrite",
    ]
    start_s = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{shoot} was not calibrated")
    cpu_s = usage.ru_utime + usage.ru_stime
    return f"{time.monotonic() - start_s:6.1f} s, {cpu_s:6.1f} s of CPU, {usage.ru_maxrss / 1e3:5.0f} MB"


def main() -> None:
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "rig.toml")
        for shoot in map(Path, sys.argv[1:]):
            print(f"{shoot.name:<24}{measure(shoot, out)}", flush=True)
        for minutes in MINUTES:
            made = scenes.field(np.random.default_rng(0), 6, span_s=60.0 * minutes)
            shoot = scenes.save(made, Path(scratch, str(minutes)))
            print(f"{f'{minutes} minutes':<24}{measure(shoot, out)}", flush=True)


if __name__ == "__main__":
    main()
