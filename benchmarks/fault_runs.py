"""Seeded runs with one to three random faults each. Noisy true boxes stand in for detector and tracker.

The seeds take the scenarios in turn, with RTK and plain GNSS alike, on courses cut short to save time.
"""

from collections import defaultdict

from resumable import Result, Results, parser

from skytrail_hil import faults, judge, simulate
from skytrail_hil.scenario import load_scenario
from skytrail_hil.stage import Stage

_LENGTHS_M = {
    "giant-slalom": 320.0,
    "downhill": 420.0,
    "fall": 480.0,
    "slalom": 200.0,
    "crossing": 320.0,
    "occlusion": 320.0,
    "no-terrain": 140.0,
    "lift": 420.0,
}
_LEAST = (
    "min_clearance_m",
    "min_distance_m",
    "min_seen_bystander_distance_m",
    "min_fence_margin_m",
    "min_braking_clearance_m",
    "min_braking_distance_m",
    "min_braking_bystander_distance_m",
    "min_braking_fence_margin_m",
)


def run(seed: int) -> Result:
    name, length_m = list(_LENGTHS_M.items())[seed % len(_LENGTHS_M)]
    gnss = ("rtk", "plain")[seed // len(_LENGTHS_M) % 2]
    changes = {"world.length_m": length_m, "vehicle.gnss": gnss, "site.terrain_error_m": 0.3}
    stage = Stage(load_scenario(name, changes | {"faults": faults.named(faults.RANDOM, seed)}), seed)
    settings = " ".join(f"--set {key}={value}" for key, value in changes.items())
    again = f"{name} --boxes --seed {seed} --fault random {settings}"
    kinds = [fault.kind.value for fault in stage.faults]
    return judge.summary(simulate.try_out(stage)) | {"faults": kinds, "again": f"skytrail hil run {again}"}


def least(runs: list[Result]) -> str:
    values = (min((run[name] for run in runs if run[name] is not None), default=None) for name in _LEAST)
    return " | ".join("" if value_m is None else f"{value_m:.1f} m" for value_m in values)


def main() -> None:
    command = parser(__doc__, "fault_runs")
    command.add_argument("--runs", type=int, default=500)
    command.add_argument("--first", type=int, default=0, help="the first seed")
    options = command.parse_args()
    seeds = range(options.first, options.first + options.runs)
    done = list(Results(options).all(run, zip(seeds)).values())
    by_fault = defaultdict(list)
    for result in done:
        for kind in result["faults"]:
            by_fault[kind].append(result)
    print(f"| Fault | Runs | Breached | Close calls | {' | '.join(_LEAST)} |")
    print("|---" * (4 + len(_LEAST)) + "|")
    for kind, runs in [*sorted(by_fault.items()), ("all", done)]:
        breached, close = (sum(bool(run[key]) for run in runs) for key in ("breaches", "close_calls"))
        print(f"| {kind} | {len(runs)} | {breached} | {close} | {least(runs)} |")
    for result in done:
        if result["breaches"] or result["close_calls"]:
            print("Breached {breaches}, close {close_calls}, after {faults}: {again}".format_map(result))


if __name__ == "__main__":
    main()
