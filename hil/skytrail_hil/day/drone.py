"""The log of one battery. The drone flies an ideal lane, without the flight code, but its sensors err."""

import math
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np

from skytrail.arrays import Floats
from skytrail.flight.step import Setup
from skytrail.flight.telemetry import Fix, Gnss
from skytrail.geometry import rotation
from skytrail.record import journal, topics
from skytrail.record.log_file import LogWriter
from skytrail.record.plain import plain
from skytrail.results import whole_file
from skytrail.track.target import State
from skytrail_hil.aircraft.sensors import Receiver
from skytrail_hil.day.plan import AFTER_S, READY_S, UNIX_AT_START_S, Day, Run
from skytrail_hil.run.stand_in import BoxErrors, is_plain
from skytrail_hil.world import Pose, body, paths

_IDLE_STEP_S = 0.5
"""Between runs, few frames are logged."""
_BEFORE_S = 10.0
_FLYING_BLUR_S, _AIMING_BLUR_S = 1.2, 0.25
_MISSED = 0.03
_UTC_ERROR_S = 0.02


def write_flight(path: Path, day: Day, battery: int, setup: Setup) -> float:
    """Gives the time of day at which its clock reads zero."""
    stage, runs = day.stage, [run for run in day.runs if run.battery == battery]
    random, camera = Random(f"flight {battery} {stage.seed}"), stage.scenario.camera
    late_s, bias = _mounting_errors(day)
    receiver, errors = Receiver(random, stage.scenario.vehicle.gnss, stage.frame), BoxErrors(random)
    started_s = runs[0].start_s - READY_S - _BEFORE_S
    unix_s = UNIX_AT_START_S + started_s + random.gauss(0, _UTC_ERROR_S)
    with whole_file(path) as partial, partial.open("wb") as file:
        log = LogWriter(file, journal.about(setup, dry_run=False))
        for attachment in journal.attachments(setup, None):
            log.attach(*attachment)
        log.add(topics.LENS, 0.0, plain(topics.LensRecord(stage.lens, True, camera.latency_ms / 1000)))
        log.add(topics.VEHICLE, 0.0, {"gnss": plain(Gnss(0.0, Fix(receiver.grade.fix), None, None, None))})
        for number, (time_s, true, logged) in enumerate(_poses(day, runs, started_s, late_s), 1):
            own_s, box = time_s - started_s, None
            seen = day.boxes(time_s - late_s, stage.lens, true, alone=True) if day.is_on(time_s) else []
            if seen and is_plain(seen[0]) and random.random() > _MISSED:
                box = errors.spoil(seen[0].box, own_s)
            record = topics.FrameRecord(
                *(
                    number,
                    own_s,
                    own_s,
                    None,
                    State.TRACKING if box else State.LOST,
                    box,
                    0.9 * bool(box),
                    (),
                ),
                position_ned_m=receiver.position_ned_m(logged.position_ned_m, own_s),
                ned_from_camera=logged.ned_from_camera @ bias,
                origin=stage.frame,
                utc_s=unix_s + own_s,
            )
            log.add(topics.FRAME, own_s, plain(record), number)
        log.finish()
    return started_s


def _mounting_errors(day: Day) -> tuple[float, Floats]:
    """The same all day: how much older a picture is than the log says, and how the camera is askew."""
    scenario, random = day.stage.scenario, Random(f"mounting {day.stage.seed}")
    size_rad, way_rad = math.radians(scenario.vehicle.gimbal_bias_deg), random.uniform(0, math.tau)
    askew = rotation.quaternion(size_rad * math.sin(way_rad), size_rad * math.cos(way_rad))
    return random.gauss(0, scenario.camera.latency_error_ms / 1000), rotation.matrix(askew)


def _poses(day: Day, runs: list[Run], started_s: float, late_s: float) -> Iterator[tuple[float, Pose, Pose]]:
    """Each frame's logged time, the pose at its true time, and the pose at the logged one."""
    step_s = 1 / day.stage.scenario.camera.fps
    time_s = np.arange(started_s, runs[-1].stop_s + AFTER_S, step_s)
    knots_s = np.concatenate(
        [np.arange(run.start_s - READY_S + 0.01, run.stop_s + AFTER_S, 0.1) for run in runs]
    )
    feet_ned_m = np.array([day.athlete(at_s)[0, body.POSITION] for at_s in knots_s])
    # Between runs this goes straight back up the hill, and the drone with it.
    lead_ned_m = paths.interpolated(time_s, knots_s, feet_ned_m)
    flown, aimed = (
        np.column_stack([paths.smoothed(axis, blur_s / step_s) for axis in lead_ned_m.T])
        for blur_s in (_FLYING_BLUR_S, _AIMING_BLUR_S)
    )
    follow, world = day.stage.scenario.follow, day.stage.world
    offset_m = complex(-follow.behind_m, follow.aside_m) * np.exp(1j * world.heading_rad)
    flown += (offset_m.real, offset_m.imag, -follow.height_m)
    now = np.column_stack([flown, aimed - (0, 0, 1)])
    then = paths.interpolated(time_s - late_s, time_s, now)
    for row, at_s in enumerate(time_s.tolist()):
        if day.is_on(at_s) or row % round(_IDLE_STEP_S / step_s) == 0:
            true, logged = (Pose.looking_at(each[row, :3], each[row, 3:]) for each in (then, now))
            yield at_s, true, logged
