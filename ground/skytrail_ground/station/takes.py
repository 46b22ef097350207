"""What the drone sent, kept as flight logs and videos that a shoot can hold. Each run ends a take."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import av
import numpy as np

from skytrail.arrays import Image
from skytrail.flight.background import Background
from skytrail.flight.log import numbered_folder
from skytrail.flight.step import Setup
from skytrail.geometry.box import Box
from skytrail.geometry.geodesy import LocalFrame
from skytrail.record import journal, topics
from skytrail.record.log_file import LOG_NAME, LogWriter
from skytrail.record.plain import plain
from skytrail.record.video_file import VideoFile
from skytrail_ground.station.drone import Sighting

_QUEUED, _FLUSH_S, _SILENT_S, _RETRY_S = 60, 0.5, 5.0, 5.0


class Seen(NamedTuple):
    sighting: Sighting
    lens: topics.LensRecord
    fix: str


class Filmed(NamedTuple):
    time_s: float
    image: Image


_END = "end"
_Item: TypeAlias = Seen | Filmed | str


class Takes:
    """Any thread may add to it, and none waits for the disk."""

    def __init__(self, folder: Path, zero_unix_s: float) -> None:
        self.trouble: str | None = None
        self._folder, self._zero_unix_s = folder, zero_unix_s
        self._take: _Take | None = None
        self._failed_s = -math.inf
        self._work = Background[_Item](self._write, _QUEUED)

    def add(self, item: Seen | Filmed) -> None:
        self._work.offer(item)

    def cut(self) -> None:
        """A finished file keeps its clip when the report is made again."""
        self._work.offer(_END)

    def close(self) -> None:
        self._work.close()

    def _write(self, items: Iterator[_Item]) -> None:
        for item in items:
            try:
                self._put(item)
            except (OSError, av.FFmpegError) as error:
                self.trouble = error.strerror
                self._failed_s = item.sighting.time_s if isinstance(item, Seen) else self._last_s
                self._end()
        self._end()

    @property
    def _last_s(self) -> float:
        return self._take.last_s if self._take else self._failed_s

    def _put(self, item: _Item) -> None:
        if isinstance(item, Seen) and (origin := item.sighting.camera):
            time_s = item.sighting.time_s
            if self._take and (item.lens != self._take.lens or time_s - self._take.last_s > _SILENT_S):
                self._end()
            if self._take is None and time_s - self._failed_s > _RETRY_S:
                self._folder.mkdir(exist_ok=True)
                self._take = _Take(numbered_folder(self._folder), origin, item.lens, self._zero_unix_s)
                self.trouble = None
            if self._take:
                self._take.add(item)
        elif isinstance(item, Filmed) and self._take:
            self._take.film(item)
        elif item is _END:
            self._end()

    def _end(self) -> None:
        take, self._take = self._take, None
        with suppress(OSError, av.FFmpegError):  # What was flushed can be read all the same.
            if take:
                take.files.close()


class _Take:
    def __init__(self, folder: Path, origin: LocalFrame, lens: topics.LensRecord, zero_unix_s: float) -> None:
        self.lens, self.files = lens, ExitStack()
        self.last_s = self._flushed_s = -math.inf
        self._folder, self._origin, self._zero_unix_s = folder, origin, zero_unix_s
        self._video: VideoFile | None = None
        file = self.files.enter_context((folder / LOG_NAME).open("wb"))
        self._log = LogWriter(file, {"source": "station"})
        self.files.callback(self._log.finish)
        for attachment in journal.attachments(Setup(), None):
            self._log.attach(*attachment)
        self._log.add(topics.LENS, 0.0, plain(lens))

    def add(self, seen: Seen) -> None:
        one, size = seen.sighting, (self.lens.camera.width, self.lens.camera.height)
        assert one.camera
        time_s = self.last_s = one.time_s
        position_m = self._origin.ned(
            [one.camera.latitude_deg, one.camera.longitude_deg, one.camera.altitude_m]
        )
        decision = {}
        if math.isfinite(one.sigma_m + one.athlete_ned_m.sum()):
            covariance_m2 = np.eye(3) * one.sigma_m**2 / 3
            decision["estimate"] = {
                "position_ned_m": position_m + one.athlete_ned_m,
                "covariance_m2": covariance_m2,
            }
        frame = {
            "time_s": time_s,
            "utc_s": self._zero_unix_s + time_s,
            "state": "tracking" if one.tracking else "lost",
            "origin": self._origin,
            "position_ned_m": position_m,
            "ned_from_camera": one.ned_from_camera,
            **({"box": Box(*(one.box * (*size, *size)).tolist())} if one.tracking else {}),
        }
        self._log.add(topics.VEHICLE, time_s, {"gnss": {"fix": seen.fix}})
        self._log.add(topics.DECISION, time_s, plain(decision))
        self._log.add(topics.FRAME, time_s, plain(frame))
        if time_s - self._flushed_s > _FLUSH_S:
            self._flushed_s = time_s
            self._log.flush()

    def film(self, filmed: Filmed) -> None:
        if self._video is None:
            video = VideoFile(self._folder / "video.mp4", None, in_flight=True)
            self._video = self.files.enter_context(closing(video))
            self._log.add(topics.FRAME, filmed.time_s, {"time_s": filmed.time_s, "video_frame": 1})
        self._video.add(filmed.image, filmed.time_s)
