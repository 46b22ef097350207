"""A sweep as its log and video have it: the gimbal's attitudes, and how the scene moved in the picture."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.record import topics
from skytrail.record.log_file import LogReader
from skytrail_calibration.gimbal.scene import Matches, follow_scene

LONGEST_S = 120.0
"""Of a longer log, only so much is used."""
_STILL_M_S = 0.3


@dataclass(frozen=True)
class Recording:
    lens: Camera
    is_calibrated: bool
    reported_s: Floats
    ned_from_gimbal: Floats
    """Quaternions."""
    arrived_s: Floats
    """Of each frame in `matches`."""
    matches: Matches


def read_recording(path: Path) -> Recording:
    log = LogReader(path)
    if log.about.get("source") != "camera":
        raise SkytrailError(f"{path} was flown on a recording, which the gimbal did not turn")
    try:
        lens, is_calibrated, reports, arrivals_s = _read(log)
    except (LookupError, TypeError, ValueError) as error:
        raise SkytrailError(f"{path} is damaged: {repr(error)[:100]}") from error
    if len(reports) < 10:
        raise SkytrailError(f"{path} holds no attitudes of a gimbal")
    if lens is None or not arrivals_s:
        raise SkytrailError(f"{path} holds no recorded frames in which the vehicle was still; use --sweep")
    arrived_s, matches = follow_scene(path.with_name("video.mp4"), arrivals_s)
    return Recording(lens, is_calibrated, reports[:, 0], reports[:, 1:], arrived_s, matches)


def _read(log: LogReader) -> tuple[Camera | None, bool, Floats, dict[int, float]]:
    """The arrivals are by the frame's number in the video."""
    lens, is_calibrated, latency_s, is_still = None, False, 0.0, False
    reports, arrivals_s = [], dict[int, float]()
    wanted = (topics.LENS, topics.GIMBAL, topics.VEHICLE, topics.FRAME)
    for topic, _, record in log.messages(*(topic.name for topic in wanted)):
        if topic == topics.LENS.name:
            if lens:
                break
            lens = Camera(**record["camera"] | {"distortion": tuple(record["camera"]["distortion"])})
            is_calibrated, latency_s = record["calibrated"], record["latency_s"]
        elif topic == topics.GIMBAL.name:
            reports.append([record["time_s"], *record["ned_from_gimbal"]])
        elif topic == topics.VEHICLE.name:
            # Indoors, the velocity of a vehicle on a table can be anything.
            is_still = not record["armed"] or math.hypot(*record.get("velocity_ned_m_s", [0])) < _STILL_M_S
        elif is_still and "video_frame" in record:
            arrivals_s[record["video_frame"]] = arrived_s = record["captured_s"] + latency_s
            if arrived_s - next(iter(arrivals_s.values())) > LONGEST_S:
                break
    return lens, is_calibrated, np.array(reports, float), arrivals_s
