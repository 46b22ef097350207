"""`calibrate gimbal` against the simulator's truth, through the commands.

python benchmarks/gimbal_accuracy.py [--seeds 10] [--remote PORT]

With --remote the sweep is recorded by `--sweep`, over RTSP and MAVLink in real time, which needs idle cores.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from skytrail.config import load_config

SKYTRAIL = Path(sys.executable).with_name("skytrail")


def turn(keys):
    return Rotation.from_euler(
        "ZYX", [keys[f"{axis}_deg"] for axis in ("yaw", "pitch", "roll")], degrees=True
    )


def errors(seed, folder, remote):
    command = [
        SKYTRAIL,
        "hil",
        "gimbal",
        "--seed",
        str(seed),
        "--out",
        folder,
        *(["--remote", remote] if remote else []),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulator:
        asked = next(line for line in simulator.stdout if line.startswith("skytrail "))
        subprocess.run([SKYTRAIL, *shlex.split(asked)[1:]], check=True, stdout=subprocess.DEVNULL)
        simulator.communicate()
    truth, config = json.loads((folder / "truth.json").read_text()), load_config(folder / "drone.toml")
    off_rad = (turn(truth).inv() * turn(dict(config.mount))).magnitude()
    return np.degrees(off_rad), config.camera.latency_ms - truth["latency_ms"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--remote", metavar="PORT")
    asked, found = parser.parse_args(), []
    for seed in range(asked.seeds):
        with tempfile.TemporaryDirectory() as folder:
            found.append(errors(seed, Path(folder), asked.remote))
        print("seed {}: {:.3f} degrees, {:+.1f} ms".format(seed, *found[-1]), flush=True)
    for name, summary in (("mean", np.mean), ("worst", np.max)):
        print("{}: {:.3f} degrees, {:.1f} ms".format(name, *summary(np.abs(found), axis=0)))


if __name__ == "__main__":
    main()
