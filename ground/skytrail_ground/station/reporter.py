"""Fuses the shoot so far and writes its report. The station runs this as a process of its own."""

import fcntl
import os
import sys
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from skytrail.errors import SkytrailError
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_calibration.rig.file import read_rig
from skytrail_calibration.rig.model import Mounting, Rig, RigCamera
from skytrail_calibration.rig.solve import calibrate_rig
from skytrail_calibration.shoot import Shoot, read_shoot
from skytrail_ground.fusion.folder import RIG, write_fused
from skytrail_ground.fusion.fuse import fuse_shoot
from skytrail_ground.fusion.renaming import with_names
from skytrail_ground.report.write import write_report
from skytrail_ground.station.recording import LiveRun, read_journal
from skytrail_ground.station.wire import RESULTS


def report(folder: Path) -> list[LiveRun]:
    shoot = read_shoot(folder)
    rig = _with_drone(read_rig(folder / RIG), shoot) if (folder / RIG).exists() else calibrate_rig(shoot)
    fused = with_names(fuse_shoot(shoot, rig), read_journal(folder).names())
    write_fused(folder / RESULTS, fused)
    write_report(folder / RESULTS, embedded=False, overwrite=True)
    tops_m_s = [(run.trajectory.speed_m_s - run.trajectory.speed_sigma_m_s).max() for run in fused.runs]
    return [
        LiveRun(
            key=0,
            start_s=run.start_s,
            end_s=run.end_s,
            top_speed_m_s=top_m_s if fused.scale_known else None,
            reported_as=run.id,
        )
        for run, top_m_s in zip(fused.runs, tops_m_s, strict=True)
    ]


def _with_drone(rig: Rig, shoot: Shoot) -> Rig:
    """At its logged poses, moved from the shoot's origin to the rig's."""
    if not (rig.origin and shoot.origin):
        return rig
    shift_m = rig.origin.ned(astuple(shoot.origin)) @ ENU_FROM_NED
    mounting = Mounting(drift=np.array([[0.0, *shift_m]]))
    flown = {v.name: RigCamera(v.name, v.lens, mounting=mounting) for v in shoot.views if v.flight and v.lens}
    return replace(rig, cameras=rig.cameras | flown)


def main(folder: Path) -> None:
    os.nice(19)
    try:
        # That of a station that was killed may still be at work.
        with (folder / f".{RESULTS}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            print(TypeAdapter(list[LiveRun]).dump_json(report(folder)).decode())
    except (SkytrailError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
