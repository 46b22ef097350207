"""A moving view from `flight.mcap`."""

import math
import zlib
from array import array
from typing import Any, NamedTuple

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.flight.locate import MIDDLE_SHARE
from skytrail.geometry.camera import Camera
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.record import topics
from skytrail.record.exact import Restorer
from skytrail.record.log_file import LogReader
from skytrail.record.replay import logged_setup
from skytrail.site.terrain import Terrain
from skytrail_calibration.shoot.model import GNSS, Flight, Observations, Poses, Stamp

_ERROR_M = {"rtk_fixed": (0.03, 0.05), "rtk_float": (0.4, 0.6), "differential": (0.8, 1.5)}
_PLAIN_ERROR_M = (1.5, 2.5)
"""Horizontal and vertical, for a receiver that does not say."""
_ATTITUDE_SIGMA_RAD = math.radians(0.5)
_STATURE_M = 1.7
_UTC_SIGMA_S = 0.05
"""The autopilot's time comes over the link, and the camera's latency is only assumed."""

_TIME, _GNSS, _RANGE, _RANGE_SIGMA = 0, slice(1, 3), 3, 4
_POSITION, _ATTITUDE, _BOX, _WIDTH = slice(5, 8), slice(8, 17), slice(17, 21), 21


class Logged(NamedTuple):
    origin: LocalFrame
    observations: Observations
    flight: Flight
    lens: Camera
    is_calibrated: bool
    video_start_s: float
    started: Stamp | None


def read_flight(log: LogReader, origin: LocalFrame | None) -> Logged | None:
    """About `origin`, or else its own. None if it never knew where on the earth its camera was."""
    try:
        return _Frames(log).logged(origin)
    except (LookupError, TypeError, ValueError, RecursionError, zlib.error) as error:
        raise SkytrailError(f"{log.path} is damaged: {repr(error)[:120]}") from error


class _Frames:
    def __init__(self, log: LogReader) -> None:
        self._log, self._rows = log, array("d")
        self._origin: dict[str, float] | None = None
        self._lens: dict[str, Any] = {}
        self._video_start_s = self._started_unix_s = math.nan
        self._gnss_m = _PLAIN_ERROR_M
        estimate = None
        wanted = (topics.FRAME, topics.DECISION, topics.VEHICLE, topics.LENS)
        for topic, _, content in log.messages(*(each.name for each in wanted)):
            if topic == topics.FRAME.name:
                self._add(content, estimate)
            elif topic == topics.DECISION.name:
                estimate = content.get("estimate")
            elif topic == topics.VEHICLE.name:
                self._gnss_m = _gnss_error_m(content.get("gnss", {}))
            elif self._lens and content["camera"] != self._lens["camera"]:
                raise SkytrailError(f"in {log.path} the picture changes size during the flight")
            else:
                self._lens = content

    def _add(self, frame: dict[str, Any], estimate: dict[str, Any] | None) -> None:
        if frame.get("video_frame") == 1:
            self._video_start_s = frame["time_s"]
        if "utc_s" in frame:
            self._started_unix_s = frame["utc_s"] - frame["time_s"]
        if {"origin", "position_ned_m", "ned_from_camera"} <= frame.keys():
            self._origin, position_ned_m = frame["origin"], frame["position_ned_m"]
            box = [frame["box"][name] for name in "xywh"] if frame["state"] == "tracking" else [math.nan] * 4
            ranged = _range(position_ned_m, estimate) if estimate else (math.nan, math.nan)
            self._rows.extend(
                (frame["time_s"], *self._gnss_m, *ranged, *position_ned_m, *frame["ned_from_camera"], *box)
            )

    def logged(self, origin: LocalFrame | None) -> Logged | None:
        if self._origin is None:
            return None
        own, rows = LocalFrame(**self._origin), np.reshape(self._rows, (-1, _WIDTH))
        origin = origin or own
        path = Poses(
            rows[:, _TIME],
            origin.ned(own.geodetic(rows[:, _POSITION])) @ ENU_FROM_NED,
            ENU_FROM_NED @ rows[:, _ATTITUDE].reshape(-1, 3, 3),
            rows[:, _GNSS][:, [0, 0, 1]] / (math.sqrt(2), math.sqrt(2), 1),
            np.full(len(rows), _ATTITUDE_SIGMA_RAD),
        )
        seen = ~np.isnan(rows[:, _BOX]).any(axis=1)
        lens = self._lens["camera"]
        return Logged(
            origin,
            Observations.of_boxes(rows[seen, _TIME], rows[seen, _BOX], _tracks(rows[seen, _TIME])),
            Flight(path[seen], path, self._terrain(), rows[seen, _RANGE], rows[seen, _RANGE_SIGMA]),
            Camera(**(lens | {"distortion": tuple(lens["distortion"])})),
            self._lens["calibrated"],
            float(np.nan_to_num(self._video_start_s)),
            None
            if math.isnan(self._started_unix_s)
            else Stamp(self._started_unix_s, _UTC_SIGMA_S, GNSS, 0.0),
        )

    def _terrain(self) -> Terrain | None:
        """Only this part of the setup is rebuilt, so that other releases' logs can be read."""
        site = logged_setup(self._log)["Setup"]["site"]
        terrain = site and site["Site"]["terrain"]
        return Restorer(Terrain).next(terrain) if terrain else None


def _gnss_error_m(gnss: dict[str, Any]) -> tuple[float, float]:
    """Receivers flatter themselves, so what they report counts only where it is worse."""
    level_m, up_m = _ERROR_M.get(gnss.get("fix", ""), _PLAIN_ERROR_M)
    return max(gnss.get("horizontal_error_m", 0.0), level_m), max(gnss.get("vertical_error_m", 0.0), up_m)


def _range(position_ned_m: list[float], estimate: dict[str, Any]) -> tuple[float, float]:
    """The estimate is of the feet, and nearly all of its variance lies along the ray."""
    north_m, east_m, down_m = estimate["position_ned_m"]
    middle_ned_m = north_m, east_m, down_m - MIDDLE_SHARE * _STATURE_M
    return math.dist(position_ned_m, middle_ned_m), math.sqrt(sum(estimate["covariance_m2"][::4]))


def _tracks(time_s: Floats) -> Floats:
    """After a long loss the follower may have been given someone else."""
    return np.cumsum(np.diff(time_s, prepend=time_s[:1]) > 2.0)
