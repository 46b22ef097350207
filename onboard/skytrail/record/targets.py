"""`target.csv`: one row for each frame."""

from pathlib import Path

from skytrail.record.rows import RowFile
from skytrail.track.target import Target

HEADER = "frame,time_s,x,y,w,h,confidence,state"


class TargetTable(RowFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, HEADER)

    def add(self, target: Target) -> None:
        box = ",".join(f"{value:.2f}" for value in target.box) if target.box else ",,,"
        self.write(f"{target.frame},{target.time_s:.6f},{box},{target.confidence:.3f},{target.state.value}")

    def __enter__(self) -> "TargetTable":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
