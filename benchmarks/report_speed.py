"""Time, memory and size of `skytrail report`: of a fused folder, and of its first run many times over."""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from skytrail_ground.fusion.folder import Fused, read_fused, write_fused
from skytrail_ground.fusion.trajectory import Run


def report(folder: Path, out: Path, *options: str) -> str:
    command = [Path(sys.executable).with_name("skytrail"), "report", folder, "--out", out, "--overwrite"]
    _, status, used = os.wait4(subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    cpu_s, page_mb = used.ru_utime + used.ru_stime, (out / "report.html").stat().st_size / 1e6
    return f"{cpu_s:.1f} s, {used.ru_maxrss / 1000:.0f} MB of memory, a page of {page_mb:.1f} MB"


def repeated(fused: Fused, count: int) -> Fused:
    line = fused.runs[0].trajectory
    step_s = round(line.time_s[-1] - line.time_s[0] + 10)
    lines = (replace(line, time_s=line.time_s + step_s * number) for number in range(count))
    runs = [Run(number, f"Run {number}", each) for number, each in enumerate(lines, 1)]
    return replace(fused, runs=runs, rest=None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fused", type=Path)
    folder = parser.parse_args().fused
    with TemporaryDirectory() as scratch:
        for case in ("cutting its clips", "with its clips kept"):
            print(f"{case}: {report(folder, Path(scratch, 'clips'))}")
        for count in (40, 400):
            write_fused(day := Path(scratch, str(count)), repeated(read_fused(folder), count))
            print(f"{count} runs, no video: {report(day, day, '--no-video')}")
