"""`skytrail tune tracker` with each sampler at one budget, scored on the videos that its search never saw.

The videos are cut into two halves, and each is searched while the other is held out. The scores are those
of each search's best trial, whether or not the command handed it over. Run it again to resume.
"""

import argparse
import csv
import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

SAMPLERS = ("random", "tpe", "screened")
HALVES = {
    "a": ["dtb70_bmx3", "otb_skiing", "uav123_group2_1", "uav123_group2_2", "uav123_wakeboard10"],
    "b": ["otb_human3", "swim_V4", "uav123_person9", "uav123_person12_2", "uav123_wakeboard7"],
}
MEASURES = list(product(("clips", "whole videos"), ("success", "wrong_lock")))


def tune(options, seed, half, sampler):
    out = options.out / f"{sampler}-{half}-{seed}"
    if not (out / "profile.toml").exists():
        command = [Path(sys.executable).with_name("skytrail"), "tune", "tracker", options.data, "--out", out]
        command += [
            "--sampler",
            sampler,
            "--seed",
            seed,
            "--budget",
            options.budget,
            "--frames",
            options.frames,
        ]
        command += [part for name in HALVES[half] for part in ("--hold-out", name)]
        subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    *_, searched = csv.DictReader((out / "values.csv").read_text().splitlines())
    merits = {"defaults": float(searched["initial"]), "tuned": float(searched["tuned"])}
    return json.loads((out / "held-out.json").read_text()) | {"searched": merits}


def row(name, runs, settings):
    scores = [np.mean([run["searched"][settings] for run in runs])]
    scores += [np.mean([run[footage][settings][measure] for run in runs]) for footage, measure in MEASURES]
    handed_over = f"{sum(run['improved'] for run in runs)} of {len(runs)}" if settings == "tuned" else ""
    print(" | ".join([name, *(f"{score:.4f}" for score in scores), handed_over]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared/data/single"))
    parser.add_argument("--out", type=Path, default=Path("runs/tuning-tracker"))
    parser.add_argument("--budget", type=int, default=24)
    parser.add_argument("--frames", type=int, default=700)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--halves", nargs="+", default=list(HALVES), choices=list(HALVES))
    options = parser.parse_args()
    runs = {sampler: [] for sampler in SAMPLERS}
    for seed, half, sampler in product(range(options.seeds), options.halves, SAMPLERS):
        runs[sampler].append(tune(options, seed, half, sampler))
    print(" | ".join(["Settings", "merit in the search", *map(", ".join, MEASURES), "handed over"]))
    row("defaults", runs["screened"], "defaults")
    for sampler in SAMPLERS:
        row(sampler, runs[sampler], "tuned")


if __name__ == "__main__":
    main()
