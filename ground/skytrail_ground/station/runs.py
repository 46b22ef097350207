"""The runs so far: noticed live, named by the coach, and put right by each fusion of the shoot."""

import asyncio
import math
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from skytrail.arrays import Floats
from skytrail.results import whole_file
from skytrail_ground.fusion.folder import RUNS
from skytrail_ground.fusion.names import Name
from skytrail_ground.fusion.tables import write_runs
from skytrail_ground.fusion.text import one_line
from skytrail_ground.station.recording import LiveRun, Recording

MAX_RUNS = 2000

_FAST_M_S, _LEAST_M, _OVER_AFTER_S = 4.0, 15.0, 4.0
_LINE_STEP_M, _LINE_POINTS = 2.0, 2000
_LEAST_REST_S = 1.0


class Runs:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._journal = recording, recording.journal
        self.revision = 0
        self.is_stale = any(recording.folder.glob("*/*"))
        """The report may lack something, as it does when a station carries on a shoot."""
        self.is_reporting, self.trouble = False, ""
        self.line: list[Floats] = []
        """Of the last run, for the map."""
        self._going: LiveRun | None = None
        self._points: list[Floats] = []

    def see(self, now_s: float, position_m: Floats | None, speed_m_s: float) -> bool:
        """Says whether a run has just ended. `speed_m_s` is what the speed is sure to be."""
        if position_m is not None and speed_m_s > _FAST_M_S:
            if self._going is None:
                self._going = LiveRun(key=0, start_s=now_s, end_s=now_s)
                self._points = [position_m]
            self._going.end_s = now_s
            if math.dist(position_m, self._points[-1]) > _LINE_STEP_M and len(self._points) < _LINE_POINTS:
                self._points.append(position_m)
        elif (run := self._going) and now_s - run.end_s > _OVER_AFTER_S:
            self._going = None
            if len(self._points) * _LINE_STEP_M > _LEAST_M:
                self.line, self.is_stale = self._points, True
                if not any(_overlap(run, other) for other in self._journal.runs):
                    self._list([*self._journal.runs, run])
                return True
        return False

    def rename(self, key: int, name: str) -> bool:
        """Says whether there is such a run."""
        run = next((run for run in self._journal.runs if run.key == key), None)
        if run and run.name != one_line(name):
            run.name, self.is_stale, self.revision = one_line(name), True, self.revision + 1
        return run is not None

    def merge(self, fused: list[LiveRun], until_s: float) -> None:
        """A run that fusion did not find in what was recorded by `until_s` stays only if it has a name."""
        left = self._journal.runs
        for run in fused:
            parts = [other for other in left if _overlap(run, other)]
            left = [other for other in left if not _overlap(run, other)]
            if kept := max(parts, key=lambda part: bool(part.name), default=None):
                run.key, run.name = kept.key, kept.name
        left = [
            run.model_copy(update={"reported_as": None}) for run in left if run.name or run.end_s > until_s
        ]
        self._list([*fused, *left])

    async def keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_LEAST_REST_S)
            # A run that is still going would be reported in part.
            if self.is_stale and self._going is None:
                self.is_stale, self.is_reporting, from_s = False, True, self._recording.now_s()
                self.trouble = await self._report(from_s - _OVER_AFTER_S)
                self.is_reporting = False

    async def _report(self, until_s: float) -> str:
        await asyncio.sleep(_LEAST_REST_S)  # For the names and the last rows to reach the disk.
        command = sys.executable, "-m", f"{__package__}.reporter", self._recording.folder.resolve()
        pipe = asyncio.subprocess.PIPE
        try:
            child = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
        except OSError as error:
            return str(error)
        try:
            found, said = await child.communicate()
        finally:
            with suppress(ProcessLookupError):
                child.terminate()
            await child.wait()
        if child.returncode:
            return said.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        try:
            self.merge(TypeAdapter(list[LiveRun]).validate_json(found.strip().rpartition(b"\n")[2]), until_s)
        except ValidationError:
            return "its list of runs could not be read"
        return ""

    def _list(self, runs: list[LiveRun]) -> None:
        for run in runs:
            if not run.key:
                self._journal.keys_used = run.key = self._journal.keys_used + 1
        self._journal.runs = sorted(runs, key=lambda run: run.start_s)[:MAX_RUNS]
        self.revision += 1


def write_names(folder: Path, names: list[Name]) -> None:
    """Where `skytrail fuse` finds them."""
    if not names:
        (folder / RUNS).unlink(missing_ok=True)
        return
    with whole_file(folder / RUNS) as partial:
        write_runs(partial, names)


def _overlap(a: LiveRun, b: LiveRun) -> bool:
    return a.start_s <= b.end_s and b.start_s <= a.end_s
