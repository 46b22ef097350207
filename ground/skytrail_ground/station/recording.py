"""The shoot that the station writes. A station that is started again carries on in it, on the same clock."""

import fcntl
import os
import time
from collections import deque
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import write_camera
from skytrail.results import whole_file
from skytrail_calibration.shoot.clocks import STARTED, Started
from skytrail_calibration.shoot.layout import LENSES, SURVEY
from skytrail_calibration.shoot.tables import POINTS
from skytrail_ground.fusion.names import Name
from skytrail_ground.station.wire import Person

JOURNAL = "station.json"
CLOCK_SIGMA_S = 0.05
"""The clocks are matched far better, but each camera's latency is only what its user said."""

_HEADER = b"time_s,x,y,w,h,track\n"
_TAIL_BYTES = 4096
_MAX_UNWRITTEN_FRAMES = 7200
_SAME_FRAME_S = 0.004
_SAVED_WITHIN_S = 5.0


class LiveRun(BaseModel):
    key: int
    """Never changes, though the run's number may."""
    start_s: float
    end_s: float
    top_speed_m_s: float | None = None
    """From fusion alone: the highest of the live speeds is mostly noise."""
    name: str = ""
    reported_as: int | None = None


class Journal(BaseModel):
    version: Literal[1] = 1
    started: datetime
    """When the shoot's clock read zero."""
    reached_s: float = 0.0
    keys_used: int = 0
    runs: list[LiveRun] = []
    sizes: dict[str, tuple[int, int]] = {}
    """Each camera's picture."""

    def names(self) -> list[Name]:
        return [Name(n, run.name, run.start_s, run.end_s) for n, run in enumerate(self.runs, 1) if run.name]


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SkytrailError(f"another station is recording in {folder}") from None
        now = datetime.now(timezone.utc)
        if (folder / JOURNAL).exists():
            self.journal = read_journal(folder)
            # The computer's clock may have been set back.
            now_s = (now - self.journal.started).total_seconds()
            now_s = now_s if now_s > self.journal.reached_s else self.journal.reached_s + _SAVED_WITHIN_S
        elif any(path.name != SURVEY for path in folder.glob("[!.]*")):
            raise SkytrailError(f"{folder} holds files that no station wrote; choose another --out")
        else:
            self.journal, now_s = Journal(started=now), 0.0
        self.zero_s = time.monotonic() - now_s
        self.save(self.snapshot())

    def now_s(self) -> float:
        return time.monotonic() - self.zero_s

    def snapshot(self) -> str:
        self.journal.reached_s = self.now_s()
        return self.journal.model_dump_json(indent=1)

    def save(self, snapshot: str) -> None:
        with whole_file(self.folder / JOURNAL) as partial, partial.open("w", encoding="utf-8") as file:
            file.write(snapshot)
            file.flush()
            os.fsync(file.fileno())

    def close(self) -> None:
        os.close(self._lock)


def read_journal(folder: Path) -> Journal:
    try:
        return Journal.model_validate_json((folder / JOURNAL).read_bytes())
    except ValidationError as error:
        raise SkytrailError(f"{folder / JOURNAL} was not written by this version of the station") from error


class Points:
    """A camera's table. `add` never waits; `write` does, on another thread."""

    def __init__(self, folder: Path, started: datetime, lens: Camera | None) -> None:
        self.stored_s = 0.0
        """The node's own time for the last frame that is on disk."""
        self._path = folder / POINTS
        self._unwritten: deque[tuple[float, str]] = deque()
        folder.mkdir(exist_ok=True)
        with whole_file(folder / STARTED) as partial:
            stamp = Started(time=started, sigma_s=CLOCK_SIGMA_S, gnss=True)
            partial.write_text(stamp.model_dump_json(), encoding="utf-8")
        if lens:
            with whole_file(folder / LENSES[0]) as partial:
                write_camera(lens, partial)
        if not self._path.exists():
            with whole_file(self._path) as partial:
                partial.write_bytes(_HEADER)
        self._from_s = self._resume()

    @property
    def is_full(self) -> bool:
        return len(self._unwritten) >= _MAX_UNWRITTEN_FRAMES

    def add(self, own_s: float, time_s: float, people: list[Person]) -> None:
        """What an earlier station stored, or came before the shoot, is only acknowledged."""
        rows = (f"{time_s:.4f},{x:.2f},{y:.2f},{w:.2f},{h:.2f},{track}\n" for x, y, w, h, track in people)
        self._unwritten.append((own_s, "".join(rows) if time_s > self._from_s else ""))

    def write(self) -> None:
        """All of what is waiting or, on a full disk, none of it."""
        if not (frames := self._unwritten.copy()):
            return
        with self._path.open("ab", buffering=0) as file:
            size, rest = file.tell(), "".join(rows for _, rows in frames).encode()
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        for _ in frames:
            self.stored_s, _ = self._unwritten.popleft()

    def _resume(self) -> float:
        """Cut off a row that a power cut left unfinished, and say from when rows are new."""
        with self._path.open("r+b") as file:
            start = file.seek(max(self._path.stat().st_size - _TAIL_BYTES, 0))
            whole = file.read().rpartition(b"\n")[0]
            file.truncate(start + len(whole) + 1)
        try:
            return float(whole.rpartition(b"\n")[2].partition(b",")[0]) + _SAME_FRAME_S
        except ValueError:
            return 0.0
