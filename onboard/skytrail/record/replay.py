"""Running the step again on a flight's logged inputs, and comparing what it decides."""

import json
import platform
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from skytrail.errors import SkytrailError
from skytrail.flight.step import Inputs, Setup, Step
from skytrail.record import topics
from skytrail.record.exact import Restorer
from skytrail.record.log_file import Entry, LogReader
from skytrail.record.plain import plain

_MAX_SETUP_MEGABYTES = 200
"""The largest terrain model, as text, is two thirds of this."""


class Outcome(IntEnum):
    """Also the command's exit status. A wrong option has 2."""

    SAME = 0
    DIFFERENT = 1
    INCOMPLETE = 3


class Verdict(NamedTuple):
    outcome: Outcome
    steps: int
    """How many were recomputed and found the same."""
    line: str


def replay(path: Path) -> Verdict:
    return _Replay(LogReader(path)).run()


def logged_setup(log: LogReader) -> Any:
    """As `changes` wrote it. A message must have been read first."""
    packed = log.attachments[topics.SETUP_ATTACHMENT]
    return json.loads(zlib.decompressobj(wbits=31).decompress(packed, _MAX_SETUP_MEGABYTES * 10**6))


class _Replay:
    def __init__(self, log: LogReader) -> None:
        self._log = log
        self._restorer = Restorer(Inputs)
        self._step: Step | None = None
        self._inputs: Inputs | None = None
        self._same = self._logged = self._flown = 0
        self._first_s = self._elapsed_s = 0.0

    def run(self) -> Verdict:
        for entry in self._log.messages(topics.INPUTS.name, topics.DECISION.name, topics.HEALTH.name):
            if entry.topic == topics.HEALTH.name:
                with self._understanding():
                    self._flown = max(self._flown, int(entry.content["steps"]))
            elif entry.topic == topics.DECISION.name:
                self._logged, self._flown = self._logged + 1, max(self._flown, entry.step)
                if difference := self._compare(entry):
                    return Verdict(Outcome.DIFFERENT, self._same, difference + self._other_software())
            elif (
                entry.step == self._same + 1
            ):  # The step has a memory, so nothing after a gap can be checked.
                with self._understanding():
                    self._inputs = self._restorer.next(entry.content)
        return self._verdict()

    def _compare(self, logged: Entry) -> str | None:
        inputs, self._inputs = self._inputs, None
        if inputs is None:
            return None
        if self._step is None:
            self._step, self._first_s = Step(self._setup()), inputs.now_s
        self._elapsed_s = inputs.now_s - self._first_s
        recomputed = plain(self._step.step(inputs))
        if difference := next(_differences(logged.content, recomputed), None):
            return f"DIFFERENT at step {logged.step}, {self._elapsed_s:.2f} s in: {difference}"
        self._same += 1
        return None

    def _setup(self) -> Setup:
        with self._understanding():
            return Restorer(Setup).next(logged_setup(self._log))

    def _verdict(self) -> Verdict:
        if not self._flown:
            raise SkytrailError(f"{self._log.path} holds no steps")
        same = f"{self._same} steps ({self._elapsed_s:.1f} s) gave exactly the logged commands"
        cut = (
            "" if self._log.closed_properly else "; the log is cut off there, and the flight may have gone on"
        )
        if self._same == self._flown:
            return Verdict(Outcome.SAME, self._same, f"SAME: all {same}{cut}")
        dropped, after = self._flown - self._logged, self._logged - self._same
        gap = f"{dropped} were dropped from the log"
        if after:
            gap += f", and the {after} after the gap cannot be checked"
        cut = "" if self._log.closed_properly else "; the log is also cut off"
        return Verdict(Outcome.INCOMPLETE, self._same, f"INCOMPLETE: the first {same}; {gap}{cut}")

    def _other_software(self) -> str:
        """Another release may decide otherwise, and another processor or NumPy may round otherwise."""
        here = {"software": version("skytrail"), "machine": platform.machine(), "numpy": version("numpy")}
        others = [
            f"{name} {self._log.about.get(name, '')[:20]!r}, not {value!r}"
            for name, value in here.items()
            if self._log.about.get(name) != value
        ]
        return f" (flown with {'; '.join(others)})" if others else ""

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, RecursionError, zlib.error) as error:
            raise SkytrailError(
                f"{self._log.path} is damaged, or its inputs are not those of this release"
                f"{self._other_software()}: {repr(error)[:120]}"
            ) from error


def _differences(logged: Any, recomputed: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Numbers are compared as text, which tells every bit apart, even the sign of zero."""
    if (was := repr(logged)) == (now := repr(recomputed)):
        return
    if isinstance(logged, dict) and isinstance(recomputed, dict):
        for name in recomputed | logged:
            yield from _differences(logged.get(name), recomputed.get(name), (*path, name))
    else:
        yield f"{'.'.join(path)} was {was[:200]}, and is now {now[:200]}"
