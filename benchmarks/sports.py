"""Judge the sports analyses of a fused simulated shoot against its truth, and time them.

    skytrail hil run giant-slalom --ground-video --out shoot && skytrail fuse shoot --out fused
    python benchmarks/sports.py fused --gate-model shoot/model.onnx

The truth's figures are worked out here, from truth.csv and survey.csv, by other means than the product's.
"""

import argparse
import json
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytrail.table import read_table
from skytrail_ground.fusion.folder import read_fused
from skytrail_ground.sports.analysis import analyse
from skytrail_ground.sports.frame import moved
from skytrail_ground.sports.tables import write_tables

XYZ = ("x_m", "y_m", "z_m")


def show(name, errors, unit, sigmas=None):
    sizes = np.abs(errors)
    if not len(sizes):
        print(f"{name:40} none")
        return
    honest = "" if sigmas is None else f", {np.mean(sizes < 2 * np.array(sigmas)):.0%} within 2 sigma"
    print(
        f"{name:40} {len(sizes):3} of them: mean {sizes.mean():.3f}, worst {sizes.max():.3f} {unit}{honest}"
    )


def true_line(shoot):
    """Times, and the centre of mass, a thousand times a second."""
    rows = read_table(shoot / "truth.csv", ["time_s", *XYZ]).numbers("time_s", *XYZ)
    time_s = np.arange(rows[0, 0], rows[-1, 0], 0.001)
    return time_s, np.column_stack([np.interp(time_s, rows[:, 0], axis) for axis in rows[:, 1:].T])


def true_poles(shoot):
    table = read_table(shoot / "survey.csv", ["name", *XYZ], words=["name"])
    return table.numbers(*XYZ)[[name.startswith("gate") for name in table.columns["name"]]]


def judge_gates(title, analysis, shoot):
    """The true time at a gate is that of the closest approach to its pole."""
    (time_s, line_m), poles_m = true_line(shoot), true_poles(shoot)
    splits = [split for split in analysis.runs[0].splits if split.gate.side]
    apart_m = np.linalg.norm(
        np.reshape([s.gate.position_enu_m[:2] for s in splits], (-1, 1, 2)) - poles_m[:, :2], axis=2
    )
    real = [
        (split, row.argmin(), row.min()) for split, row in zip(splits, apart_m, strict=True) if row.min() < 3
    ]
    print(f"{title}: {len(real)} of {len(poles_m)} gates and {len(splits) - len(real)} false;", end=" ")
    print(
        ", ".join(
            f"{sum(s.status == word for s in splits)} {word}" for word in ("passed", "missed", "unknown")
        )
    )
    show(
        "  place, on the map", [off_m for *_, off_m in real], "m", [split.gate.sigma_m for split, *_ in real]
    )
    timed = [
        (split, np.linalg.norm((line_m - poles_m[pole])[:, :2], axis=1))
        for split, pole, _ in real
        if split.split_s
    ]
    if timed:
        late_s = np.array([split.split_s.value - time_s[near_m.argmin()] for split, near_m in timed])
        show(
            "  split from the first gate",
            1000 * (late_s[1:] - late_s[0]),
            "ms",
            [1000 * np.hypot(s.time_s.sigma, timed[0][0].time_s.sigma) for s, _ in timed[1:]],
        )
        if (start := analysis.runs[0].splits[0]).gate.name == "start" and start.time_s:
            left_s = time_s[
                np.argmax(np.linalg.norm((line_m - start.gate.position_enu_m)[:, :2], axis=1) > 1)
            ]
            show("  split from the start", 1000 * (late_s + left_s), "ms")
        show("  gate to gate", 1000 * np.diff(late_s), "ms")
        off_m = [abs(split.distance_m.value) - near_m.min() for split, near_m in timed]
        show("  passing distance", off_m, "m", [split.distance_m.sigma for split, _ in timed])


def judge_turns(analysis, shoot):
    """The true radius is that of a circle fitted to the true line, within 0.25 s of the apex."""
    (_, line_m), result, shares, sigmas = true_line(shoot), analysis.runs[0], [], []
    for turn in (turn for turn in result.turns if turn.whole):
        apex = np.linalg.norm(line_m - result.run.trajectory.position_at(turn.apex_s), axis=1).argmin()
        around_m, near_m = (line_m[max(apex - ms, 0) : apex + ms : 10] - line_m[apex] for ms in (2500, 250))
        on_slope_m = near_m @ np.linalg.svd(around_m - around_m.mean(axis=0), full_matrices=False)[2][:2].T
        terms = np.column_stack([2 * on_slope_m, np.ones(len(near_m))])
        *centre_m, rest_m2 = np.linalg.lstsq(terms, (on_slope_m**2).sum(axis=1), rcond=None)[0]
        radius_m = np.sqrt(rest_m2 + np.dot(centre_m, centre_m))
        shares.append(100 * (turn.least_radius_m.value / radius_m - 1))
        sigmas.append(100 * turn.least_radius_m.sigma / radius_m)
    show("least radius of a turn", shares, "%", sigmas)


def judge_hits(title, analysis, truth):
    hits = [hit for result in analysis.runs for hit in result.hits]
    print(f"{title}: {analysis.sport}, {len(hits)} of {len(truth)} hits")
    if len(hits) == len(truth):
        for name, unit in (("height_m", "m"), ("air_time_s", "s")):
            found = [getattr(hit, name) for hit in hits]
            errors = [each.value - true[name] for each, true in zip(found, truth, strict=True)]
            show(f"  {name}", errors, unit, [each.sigma for each in found])


def time_days(fused, scratch):
    for count in (1, 40, 400):
        day = replace(fused, runs=[replace(fused.runs[0], id=number + 1) for number in range(count)])
        started_s = time.process_time()
        analysis = analyse(day)
        analysed_s = time.process_time()
        write_tables(scratch, analysis)
        written_s = time.process_time()
        tracemalloc.start()
        analyse(day)
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{count:3} runs: {analysed_s - started_s:.2f} s, {peak_mb:.0f} MB; "
            f"tables {written_s - analysed_s:.2f} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fused", type=Path)
    parser.add_argument("--gate-model", type=Path)
    parser.add_argument("--speed", action="store_true", help="Also time days of 1, 40 and 400 such runs.")
    arguments = parser.parse_args()
    fused = read_fused(arguments.fused)
    unmarked = replace(fused, marks={})
    with tempfile.TemporaryDirectory() as name:
        if hits := json.loads((fused.shoot / "truth.json").read_text()).get("hits"):
            judge_hits("Surveyed lips", analyse(fused), hits)
            judge_hits("Lips from the take-offs", analyse(unmarked), hits)
            shrunk = [
                replace(run, trajectory=moved(run.trajectory, np.eye(3)[[1, 2, 0]] / 50))
                for run in fused.runs
            ]
            judge_hits(
                "Up and scale from gravity",
                analyse(replace(unmarked, runs=shrunk, scale_known=False, up_known=False)),
                hits,
            )
        else:
            judge_gates("Surveyed", analysis := analyse(fused), fused.shoot)
            judge_turns(analysis, fused.shoot)
            if arguments.gate_model:
                started_s = time.process_time()
                analysis = analyse(unmarked, gate_model=arguments.gate_model)
                judge_gates(f"Detected in {time.process_time() - started_s:.1f} s", analysis, fused.shoot)
        if arguments.speed:
            time_days(fused, Path(name))


if __name__ == "__main__":
    main()
