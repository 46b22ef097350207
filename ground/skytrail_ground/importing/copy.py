"""Copying into the shoot, so that a kill, a full disk or a pulled card leaves only whole recordings."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from rich.filesize import decimal

from skytrail.errors import SkytrailError
from skytrail_ground.importing.plan import Batch, Plan

_SPARE_BYTES = 50_000_000
_STAGING = ".importing"


def carry_out(plan: Plan, say: Callable[[str], None]) -> None:
    plan.shoot.mkdir(parents=True, exist_ok=True)
    if not plan.batches:
        say("Everything was already in the shoot")
        return
    # What a killed import left of these same recordings is in the way, and takes room.
    for batch in plan.batches.values():
        shutil.rmtree(_staging(batch), ignore_errors=True)
    needed, free = sum(batch.size for batch in plan.batches.values()), shutil.disk_usage(plan.shoot).free
    if needed + _SPARE_BYTES > free:
        raise SkytrailError(
            f"{plan.shoot} has {decimal(free)} free, and this needs {decimal(needed + _SPARE_BYTES)}; "
            "nothing was copied"
        )
    # A recording must not arrive before its camera's lens.
    for batch in sorted(plan.batches.values(), key=lambda batch: batch.folder):
        say(f"Copying {', '.join(batch.files)} ({decimal(batch.size)}) to {batch.folder}")
        _deliver(batch)


def _staging(batch: Batch) -> Path:
    folder = batch.folder
    return folder / _STAGING if folder.exists() else folder.with_name(f"{_STAGING}-{folder.name}")


def _deliver(batch: Batch) -> None:
    staging, is_new = _staging(batch), not batch.folder.exists()
    staging.mkdir(parents=True)
    try:
        for name, content in batch.files.items():
            _write(staging / name, content)
        if is_new:
            staging.rename(batch.folder)
        else:
            for name in batch.files:
                (staging / name).rename(batch.folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write(path: Path, content: Path | bytes) -> None:
    if isinstance(content, Path):
        shutil.copyfile(content, path)
        source = content.stat()
        if path.stat().st_size != source.st_size:
            raise SkytrailError(f"{content} is still being written; import it once it is finished")
        os.utime(path, ns=(source.st_atime_ns, source.st_mtime_ns))
    else:
        path.write_bytes(content)
    # The card may be formatted as soon as this command ends.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
