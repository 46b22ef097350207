"""A fused folder against the truth of its simulated run: `fusion_accuracy.py FUSED`.

Unless a line says otherwise, only the clock's zero is aligned: by the ground cameras' true starts, or with
none by the drone's, which is out by the error in its camera's latency.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytrail.table import read_table
from skytrail_ground.fusion.folder import Fused, read_fused
from skytrail_ground.fusion.trajectory import Trajectory
from skytrail_ground.scoring.trajectory import score_track
from skytrail_ground.sports.analysis import analyse

COLUMNS = ("time_s", "x_m", "y_m", "z_m", "speed_m_s")


def true_line(fused: Fused) -> Trajectory:
    """At the samples of the run."""
    rows = read_table(fused.shoot / "truth.csv", COLUMNS).numbers(*COLUMNS)
    truth, cameras = json.loads((fused.shoot / "truth.json").read_text()), fused.rig.cameras
    timed = [name for name in cameras if name != "drone"] or ["drone"]
    time_s = rows[:, 0] + np.mean([cameras[name].clock.offset_s - truth[name]["started_s"] for name in timed])
    line = fused.runs[0].trajectory.between(time_s[0], time_s[-1])
    heading = np.gradient(rows[:, 1:4], time_s, axis=0)
    velocity = heading * (rows[:, 4] / np.linalg.norm(heading, axis=1).clip(1e-9))[:, None]
    true = np.column_stack([np.interp(line.time_s, time_s, part) for part in (*rows[:, 1:4].T, *velocity.T)])
    return replace(line, position_enu_m=true[:, :3], velocity_enu_m_s=true[:, 3:])


def gate_times_s(fused: Fused, line: Trajectory) -> np.ndarray:
    (run,) = analyse(replace(fused, runs=[replace(fused.runs[0], trajectory=line)])).runs
    splits = [split for split in run.splits if split.gate.name.startswith(("start", "gate"))]
    return np.array([split.time_s.value if split.time_s else np.nan for split in splits])


def main(folder: Path) -> None:
    fused = read_fused(folder)
    true = true_line(fused)
    line = fused.runs[0].trajectory.between(*true.time_s[[0, -1]])
    miss_m, miss_m_s = line.position_enu_m - true.position_enu_m, line.speed_m_s - true.speed_m_s
    aligned = score_track(*(np.column_stack([one.time_s, one.position_enu_m]) for one in (true, line)))
    late_s = gate_times_s(fused, line) - gate_times_s(fused, true)
    late_s = late_s[np.isfinite(late_s)]
    print(f"position {np.linalg.norm(miss_m, axis=1).mean():.3f} m, aligned {aligned.errors_m.mean():.3f} m")
    print(f"speed {np.abs(miss_m_s).mean():.3f} m/s")
    for name, errors_s in (
        ("from the start", late_s[1:] - late_s[0]),
        ("from the first gate", late_s[2:] - late_s[1]),
    ):
        print(
            f"splits {name}: mean {1e3 * abs(errors_s).mean():.0f}, most {1e3 * abs(errors_s).max():.0f} ms"
        )
    within = (
        (np.abs(miss_m) < 2 * line.sigma_enu_m).mean(),
        (np.abs(miss_m_s) < 2 * line.speed_sigma_m_s).mean(),
    )
    print("within two sigmas: position {:.0%}, speed {:.0%}".format(*within))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
