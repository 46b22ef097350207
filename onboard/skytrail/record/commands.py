"""Decisions for people to read: as `commands.csv`, and in words for the terminal and the video."""

import math
from collections.abc import Iterator
from pathlib import Path

from skytrail.flight.step import Decision
from skytrail.record.rows import RowFile

_COLUMNS = (
    "frame,time_s,north_m_s,east_m_s,down_m_s,heading_deg,pitch_deg,yaw_deg,gimbal_claim,distance_m,sent,hold"
)


class CommandTable(RowFile):
    def __init__(self, path: Path, *, dry_run: bool) -> None:
        super().__init__(path, _COLUMNS)
        self._dry_run = dry_run

    def add(self, frame: int | None, time_s: float, decision: Decision) -> None:
        commands = decision.commands
        angles_rad = (commands.yaw_rad, *(commands.aim or [None] * 2))
        degrees = (angle_rad and math.degrees(angle_rad) for angle_rad in angles_rad)
        sent = not self._dry_run and any((commands.velocity, commands.aim, commands.gimbal_claim))
        reason = commands.hold.value if commands.hold else ""
        cells = [
            "" if frame is None else str(frame),
            *map(_cell, (time_s, *(commands.velocity or [None] * 3), *degrees)),
            commands.gimbal_claim.name.lower() if commands.gimbal_claim else "",
            _cell(decision.distance_m),
            str(int(sent)),
            f'"{reason}"' if "," in reason else reason,
        ]
        self.write(",".join(cells))


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def describe(decision: Decision, *, dry_run: bool) -> Iterator[str]:
    velocity, aim, hold = decision.commands.velocity, decision.commands.aim, decision.commands.hold
    if dry_run:
        yield "dry run"
    if hold:
        yield f"holding: {hold.value}"
    elif velocity:
        yield "following: N {:+.1f} E {:+.1f} D {:+.1f} m/s".format(*velocity)
    if aim:
        yield f"gimbal pitch {math.degrees(aim.pitch_rad):+.0f} yaw {math.degrees(aim.yaw_rad):+.0f} deg"
    if decision.distance_m is not None:
        yield f"athlete {decision.distance_m:.0f} m away"
