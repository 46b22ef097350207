"""Judge the spins and flips in reports of simulated halfpipes against their truth.

skytrail hil run halfpipe --set world.flips=true --out pipe && skytrail fuse pipe --out fused
skytrail report fused && python benchmarks/rotations.py fused
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np

from skytrail_ground.fusion.folder import read_fused


def paired(folder):
    """Each true hit, and the row of hits.csv that took off then, or an empty one."""
    fused = read_fused(folder)
    truth = json.loads((fused.shoot / "truth.json").read_text())
    late_s = truth["ground01"]["started_s"] - fused.rig.cameras["ground01"].clock.offset_s
    with (folder / "hits.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for true in truth["hits"]:
        near = (row for row in rows if abs(float(row["take_off_s"]) + late_s - true["take_off_s"]) < 1)
        yield true, next(near, {})


def signed(row, name):
    return float(row[name]) * (-1 if row["spin_to"] == "right" else 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fused", type=Path, nargs="+")
    pairs = [pair for folder in parser.parse_args().fused for pair in paired(folder)]
    for true, row in pairs:
        found = " ".join(row.get(name) or "-" for name in ("spin_to", "spin_deg", "trick_deg", "flips"))
        print(f"{true['spin_deg']:5.0f} {true['trick_deg']:5} {true['flips']}  found: {found}")
    print(f"{sum(bool(row) for _, row in pairs)} of {len(pairs)} hits were found")
    tricks = [signed(row, "trick_deg") == true["trick_deg"] for true, row in pairs if row.get("trick_deg")]
    flips = [int(row["flips"]) == true["flips"] for true, row in pairs if row.get("flips")]
    for name, right in (("tricks", tricks), ("flips", flips)):
        print(f"{name}: {sum(right)} right, {len(right) - sum(right)} wrong")
    spins = [(true["spin_deg"], row) for true, row in pairs if row.get("spin_deg")]
    if spins:
        off = np.abs(
            [signed(row, "spin_deg") - (true if row["spin_to"] else abs(true)) for true, row in spins]
        )
        honest = np.mean(off < 2 * np.array([float(row["sigma_spin_deg"]) for _, row in spins]))
        print(
            f"{len(off)} spins: mean {off.mean():.0f}, worst {off.max():.0f} deg, {honest:.0%} within 2 sigma"
        )


if __name__ == "__main__":
    main()
