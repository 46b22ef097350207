"""A sweep as its log and video have it: the gimbal's attitudes, and how the scene moved in the picture."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Image
from skytrail.camera.sources import open_source
from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.record import topics
from skytrail.record.log_file import LogReader
from skytrail_calibration.lens.corners import shrunk

LONGEST_S = 120.0
"""Of a longer log, only so much is used."""
_APART_S = 0.6
"""Long enough to turn 15 degrees, and short enough for most of the scene to stay in the picture."""
_STILL_M_S = 0.3
_SIDE_PX, _FEATURES, _THERE_AND_BACK_PX = 960, 80, 0.5


class Matches(NamedTuple):
    """A row for each feature in each pair of frames. The first axis is the earlier frame and the later."""

    frames: NDArray[np.intp]
    pixels: Floats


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
    arrived_s, matches = _follow(path.with_name("video.mp4"), arrivals_s)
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


def _follow(video: Path, arrivals_s: dict[int, float]) -> tuple[Floats, Matches]:
    times_s, frames, pixels = list[float](), [np.zeros((2, 0), np.intp)], [np.zeros((2, 0, 2))]
    earlier: deque[tuple[int, NDArray[np.intp], Floats]] = deque()
    for at, (time_s, ids, now) in enumerate(_features(video, arrivals_s)):
        times_s.append(time_s)
        earlier.append((at, ids, now))
        while time_s - times_s[earlier[0][0]] > _APART_S:
            then, ids_then, before = earlier.popleft()
            _, rows_then, rows = np.intersect1d(ids_then, ids, return_indices=True)
            frames.append(np.full((len(rows), 2), (then, at)).T)
            pixels.append(np.array([before[rows_then], now[rows]]))
    return np.array(times_s), Matches(np.concatenate(frames, axis=1), np.concatenate(pixels, axis=1))


def _features(video: Path, arrivals_s: dict[int, float]) -> Iterator[tuple[float, NDArray[np.intp], Floats]]:
    """Each frame's arrival, and the ids and pixels of its features."""
    before, points, ids, born, last = (
        None,
        np.zeros((0, 2), np.float32),
        np.zeros(0, np.intp),
        0,
        max(arrivals_s),
    )
    with open_source(video) as source:
        for frame in source:
            if frame.number not in arrivals_s:
                points, ids = points[:0], ids[:0]
                continue
            grey, factor = shrunk(
                np.asarray(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), np.uint8), _SIDE_PX
            )
            if before is not None and len(points):
                points, is_kept = _flow(before, grey, points)
                points, ids = points[is_kept], ids[is_kept]
            if len(points) < 0.8 * _FEATURES:
                fresh = _fresh(grey, points)
                points, ids = np.vstack([points, fresh]), np.append(ids, born + np.arange(len(fresh)))
                born += len(fresh)
            before = grey
            yield arrivals_s[frame.number], ids, (points.astype(float) + 0.5) * factor
            if frame.number == last:
                break


def _flow(
    before: Image, after: Image, points: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    there, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), maxLevel=4, minEigThreshold=1e-6
    )
    back, _, _ = cv2.calcOpticalFlowPyrLK(
        after, before, there, points.copy(), maxLevel=4, minEigThreshold=1e-6
    )
    # The window must be inside the picture.
    inside = ((there > 10) & (there < np.subtract(after.shape[::-1], 11))).all(axis=1)
    returns = np.hypot(*(back - points).T) < _THERE_AND_BACK_PX
    return np.asarray(there, np.float32), (found.ravel() == 1) & inside & returns


def _fresh(grey: Image, points: NDArray[np.float32]) -> NDArray[np.float32]:
    spacing_px, free = max(grey.shape) // 25, np.full_like(grey, 255)
    for x, y in points.astype(int).tolist():
        cv2.circle(free, (x, y), spacing_px, (0,), cv2.FILLED)
    found = cv2.goodFeaturesToTrack(grey, _FEATURES - len(points), 0.005, spacing_px, mask=free, blockSize=7)
    return points[:0] if found is None else np.asarray(found, np.float32).reshape(-1, 2)
