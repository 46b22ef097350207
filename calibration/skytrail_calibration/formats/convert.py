"""What `skytrail calibrate convert` does once its options are read."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomlkit

from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import write_camera
from skytrail.results import claim_files, whole_file
from skytrail_calibration.formats import read_any_cameras
from skytrail_calibration.formats.anipose import anipose_tables
from skytrail_calibration.formats.entry import Cameras
from skytrail_calibration.formats.read import check_names, is_skytrail_rig

_IN_STEP_S = 0.001


def gather(paths: Sequence[Path], names: Sequence[str], size: str | None, unit_m: float | None) -> Cameras:
    sides = _sides(size) if size else None
    first, *others = files = [read_any_cameras(path, sides) for path in paths]
    entries = [entry for file in files for entry in file.entries]
    # Only where each file is laid on the ground in one way can they be taken to share a world.
    if others and not all(file.z_is_up and file.unit_m == first.unit_m for file in files):
        entries = [entry._replace(pose=None) for entry in entries]
    if unit_m and first.unit_m not in (None, unit_m):
        raise SkytrailError(f"{paths[0]} states its own unit of length; leave out --unit")
    cameras = Cameras(entries, first.unit_m or unit_m, first.z_is_up)
    check_names(cameras, "the files")
    cameras = cameras.only(names) if names else cameras
    scaled = [entry._replace(lens=entry.lens.scaled(*sides)) if sides else entry for entry in cameras.entries]
    return cameras._replace(entries=scaled)


def refuse_rigs(paths: Sequence[Path]) -> None:
    """What other programs have no place for would be lost on the way: clock rates, shutters, the origin."""
    if own := next(filter(is_skytrail_rig, paths), None):
        raise SkytrailError(f"{own} is already Skytrail's rig; give the other program's file")


def to_ros(cameras: Cameras, out: Path, *, overwrite: bool) -> Iterator[str]:
    """One file, or a folder laid out as a shoot."""
    names = [entry.name for entry in cameras.entries]
    if out.suffix.lower() not in (".yaml", ".yml"):
        paths = [out / re.sub(r"^\.|^$|[/\\\x00-\x1f]", "_", name) / "camera.yaml" for name in names]
    elif names[1:]:
        raise SkytrailError(
            f"a ROS file holds one lens; give --camera ({', '.join(names)}), or a folder as --out"
        )
    else:
        paths = [out]
    if len(set(paths)) < len(paths):
        raise SkytrailError("two cameras' names make the same folder; convert them one by one with --camera")
    claim_files(paths, overwrite=overwrite)
    for entry, path in zip(cameras.entries, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as partial:
            write_camera(entry.lens, partial)
        yield f"Wrote {path}"


def to_anipose(cameras: Cameras, out: Path, *, overwrite: bool) -> Iterator[str]:
    placed = cameras._replace(entries=[entry for entry in cameras.entries if entry.pose] or cameras.entries)
    if placed.entries[1:]:
        placed.poses()
    _claim(out, overwrite)
    with whole_file(out) as partial:
        partial.write_text(tomlkit.dumps(anipose_tables(placed)), encoding="utf-8")
    yield from _wrote(placed, out)
    if moving := [entry.name for entry in cameras.entries if not entry.pose and placed.entries[0].pose]:
        yield f"Left out, for want of a fixed pose: {', '.join(moving)}"
    offsets_s = {entry.name: entry.clock_offset_s for entry in placed.entries}
    if (last_s := max(offsets_s.values())) - min(offsets_s.values()) > _IN_STEP_S:
        cuts = ", ".join(f"{name} {last_s - offset_s:.3f} s" for name, offset_s in offsets_s.items())
        yield f"anipose needs videos that start together. Cut from their starts: {cuts}"


def to_rig(cameras: Cameras, out: Path, *, overwrite: bool) -> Iterator[str]:
    # These are slow to import, and other formats do without.
    from skytrail_calibration.formats.rigs import rig_of
    from skytrail_calibration.rig.file import write_rig

    rig = rig_of(cameras)
    _claim(out, overwrite)
    write_rig(rig, out)
    yield from _wrote(cameras, out)


def _claim(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".toml":
        raise SkytrailError(f"--out must end in .toml for this format, and {out} does not")
    claim_files([out], overwrite=overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)


def _wrote(cameras: Cameras, out: Path) -> Iterator[str]:
    yield f"Wrote {out}: {', '.join(entry.name for entry in cameras.entries)}"
    if cameras.entries[1:]:
        yield "Lengths are in metres" if cameras.unit_m else "The unit of length is unknown; --unit states it"


def _sides(size: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,6})[xX](\d{1,6})", size)):
        raise SkytrailError(f"--size takes WIDTHxHEIGHT, such as 1920x1080, not {size!r}")
    return int(match[1]), int(match[2])
