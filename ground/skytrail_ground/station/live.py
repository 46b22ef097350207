"""Everything that the station knows, put together for its page."""

import asyncio
import math
from threading import Lock
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.flight.telemetry import Fix
from skytrail.geometry.camera import Camera
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.mavlink.settings import LinkSettings
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.live import LATE_S, LiveFuser, Observation
from skytrail_ground.station.cameras import Cameras
from skytrail_ground.station.course import Course
from skytrail_ground.station.drone import STALE_S, Drone, Sighting, place_of
from skytrail_ground.station.picture import Receiver
from skytrail_ground.station.recording import Recording
from skytrail_ground.station.runs import Runs, write_names
from skytrail_ground.station.takes import Filmed, Seen, Takes
from skytrail_ground.station.wire import DRONE

_WATCH_S, _WRITE_S, _SAVE_S = 0.05, 0.25, 2.0
_DRONE_SIGMA_RAD = {True: 0.01, False: 0.04}
"""With RTK, and with a plain fix, whose metres of error look like an angle."""
_QUIET_S = 10.0


class Athlete(NamedTuple):
    position_m: Floats
    speed_m_s: float
    speed_sigma_m_s: float
    views: int


class Live:
    def __init__(self, recording: Recording, course: Course, url: str | None, link: LinkSettings) -> None:
        self.recording, self.course, self.now_s = recording, course, recording.now_s
        self.drone = Drone(url, link, self.now_s) if url else None
        _compile(course.floor)
        self._fuser = LiveFuser(course.floor)
        self.cameras, self.runs = Cameras(recording, course.cameras, self._fuser.add), Runs(recording)
        self.takes = Takes(recording.folder / DRONE, recording.journal.started.timestamp())
        self.receiver = self.drone and Receiver(self.drone, self.now_s, self._film)
        if self.drone:
            self.drone.on_sighting = self._hear_drone
        self._disk_trouble: str | None = None
        self._writing = Lock()
        self._saved_revision, self._saved_s = self.runs.revision, -math.inf

    def state(self) -> dict[str, object]:
        now_s, runs = self.now_s(), self.runs
        return {
            "now_s": now_s,
            "revision": f"{self.recording.zero_s} {runs.revision} {self.course.origin is None}",
            "athlete": self._athlete(now_s),
            "drone": self.drone and self._drone_state(self.drone),
            "cameras": [
                {
                    "name": one.name,
                    "state": one.state(now_s),
                    "seen_s": one.seen_s,
                    "placed": bool(one.placed),
                }
                for one in self.cameras.all.values()
            ],
            "disk_trouble": self._disk_trouble or self.takes.trouble,
            "reporting": runs.is_reporting or runs.is_stale,
            "report_trouble": runs.trouble,
        }

    def day(self) -> dict[str, object]:
        """What changes only with the state's `revision`."""
        journal = self.recording.journal
        return self.course.drawing() | {
            "title": self.recording.folder.resolve().name,
            "zero_unix_s": journal.started.timestamp(),
            "runs": [run.model_dump() for run in journal.runs],
            "line": [point_m[:2].round(1) for point_m in self.runs.line],
        }

    async def keep_watching(self) -> None:
        unreported_s = -math.inf
        while True:
            await asyncio.sleep(_WATCH_S)
            now_s = self.now_s()
            one = self._athlete(now_s)
            if self.runs.see(
                now_s, one and one.position_m, one.speed_m_s - one.speed_sigma_m_s if one else 0.0
            ):
                self.takes.cut()
                unreported_s = now_s
            # Only fusion finds a run in what was not fused live, so it is tried when that has ended.
            seen_s = max((one.unfused_s for one in self.cameras.all.values()), default=-math.inf)
            if unreported_s < seen_s < now_s - _QUIET_S:
                unreported_s, self.runs.is_stale = seen_s, True

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_WRITE_S)
            await self.write()

    async def write(self, *, last: bool = False) -> None:
        recording, revision, now_s = self.recording, self.runs.revision, self.now_s()
        tables = [camera.points for camera in self.cameras.all.values() if camera.points]
        names = recording.journal.names() if revision != self._saved_revision else None
        snapshot = (
            recording.snapshot() if last or names is not None or now_s - self._saved_s > _SAVE_S else None
        )

        def to_disk() -> None:
            with self._writing:
                for table in tables:
                    table.write()
                if snapshot:
                    recording.save(snapshot)
                if names is not None:
                    write_names(recording.folder, names)

        try:
            await asyncio.to_thread(to_disk)
        except OSError as error:
            self._disk_trouble = error.strerror
        else:
            self._saved_revision = revision
            if snapshot:
                self._disk_trouble, self._saved_s = None, now_s

    def _athlete(self, now_s: float) -> Athlete | None:
        if fused := self._fuser.estimate(now_s):
            speed_m_s = math.hypot(*fused.velocity_enu_m_s)
            return Athlete(fused.position_enu_m, speed_m_s, fused.speed_sigma_m_s, fused.views)
        # Alone and with no terrain, the drone still has a range of its own.
        seen = self.drone.sightings[-1] if self.drone and self.drone.sightings else None
        if (
            seen is None
            or now_s - seen.time_s > LATE_S
            or (camera_m := self.course.enu_m(seen.camera)) is None
        ):
            return None
        position_m = (
            camera_m + (seen.athlete_ned_m + seen.velocity_ned_m_s * (now_s - seen.time_s)) @ ENU_FROM_NED
        )
        return (
            Athlete(position_m, math.hypot(*seen.velocity_ned_m_s), 0.0, 1)
            if np.isfinite(position_m).all()
            else None
        )

    def _drone_state(self, drone: Drone) -> dict[str, object]:
        (safety, why), since_s = drone.safety(), drone.stopping_since_s
        state: dict[str, object] = {
            "safety": safety,
            "why": why,
            "stopping_s": None if since_s is None else self.now_s() - since_s,
        }
        if (status := drone.status) is None or drone.age_s > STALE_S:
            return state
        position_m, floor = self.course.enu_m(place_of(status)), self.course.floor
        over_ground_m = math.nan
        if floor and position_m is not None:
            over_ground_m = floor.clearance_m(position_m[None])[0] + floor.height_m
        return state | {
            "round_trip_s": drone.round_trip_s,
            "battery": status.battery,
            "fix": drone.fix.name,
            "height_m": status.height_m,
            "over_ground_m": over_ground_m,
            "position_m": position_m,
            "heading_rad": status.heading_rad,
        }

    def _hear_drone(self, seen: Sighting) -> None:
        assert self.drone
        if not (seen.posed and seen.camera and (record := self.drone.lens)):
            return
        self.takes.add(Seen(seen, record, self.drone.fix.name.lower()))
        if seen.tracking and (origin_m := self.course.enu_m(seen.camera)) is not None:
            lens = record.camera
            ray = lens.rays((seen.box[None, :2] + seen.box[2:] / 2) * (lens.width, lens.height))
            direction = ray @ (ENU_FROM_NED @ seen.ned_from_camera).T
            sigma_rad = _DRONE_SIGMA_RAD[self.drone.fix >= Fix.RTK_FLOAT]
            self._fuser.add(
                Observation(DRONE, seen.time_s, origin_m, direction, sigma_rad, True), self.now_s()
            )

    def _film(self, picture_s: float, image: Image) -> None:
        if self.drone and (lens := self.drone.lens):
            self.takes.add(Filmed(picture_s + self.drone.offset_s - lens.latency_s, image))


def _compile(floor: Floor | None) -> None:
    """A made-up athlete, so that Numba does not hold up the first real one."""
    fuser, lens = LiveFuser(floor), Camera.from_fov(640, 480, 1.0)
    lens.rays(np.ones((2, 5))[:, :2])
    lens.rays(np.ones((1, 2)))
    if floor:
        floor.normal(np.zeros((1, 3)))
        floor.clearance_m(np.zeros((1, 3)))
    for time_s in np.arange(0.0, 0.5, 0.02).tolist():
        for name, origin_m in (("a", np.array([30.0, 0.0, 9.0])), ("b", np.array([0.0, 30.0, 9.0]))):
            fuser.add(
                Observation(name, time_s, origin_m, -origin_m[None] / math.hypot(*origin_m), 0.01), time_s
            )
        fuser.estimate(time_s)
