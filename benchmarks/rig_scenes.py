"""Counts the cameras that are placed, named and silently wrong in many made-up shoots.

Run it from the checkout: python -m benchmarks.rig_scenes
"""

import argparse
from collections import Counter

import numpy as np

from skytrail.errors import SkytrailError
from skytrail_calibration.rig.solve import calibrate_rig
from tests.calibration.rig.scenes import KINDS, errors, is_wrong, make

COLUMNS = ("right", "left out", "wrong, named", "wrong, silent")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of: {'; '.join(KINDS)}")
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print(f"| Scene | {' | '.join(COLUMNS)} | median m | median ms |")
    for kind in options.kinds or KINDS:
        counts, right = Counter(), []
        for seed in range(options.first, options.first + options.seeds):
            made = make(kind, seed)
            try:
                rig = calibrate_rig(made.shoot)
            except SkytrailError:
                counts["left out"] += len(made.cameras)
                continue
            counts["left out"] += len(made.cameras.keys() - rig.cameras.keys())
            for name, error in errors(made, rig).items():
                is_named = any(finding.camera == name for finding in rig.findings)
                if is_wrong(error):
                    counts["wrong, named" if is_named else "wrong, silent"] += 1
                elif name in made.cameras:
                    counts["right"] += 1
                    right.append((error.position_m, error.clock_s * 1e3))
        medians = "{:.2f} | {:.1f}".format(*np.median(right, axis=0)) if right else " | "
        print(f"| {kind} | {' | '.join(str(counts[column]) for column in COLUMNS)} | {medians} |", flush=True)


if __name__ == "__main__":
    main()
