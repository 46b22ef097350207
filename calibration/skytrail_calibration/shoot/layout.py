"""Which files of a folder make up which recordings."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skytrail.camera.suffixes import VIDEO_SUFFIXES
from skytrail.errors import SkytrailError
from skytrail.record.log_file import LogReader
from skytrail_calibration.shoot.clips import Clip, probe, recordings
from skytrail_calibration.shoot.tables import SIGHTINGS

SURVEY, TERRAIN, MODEL = "survey.csv", "terrain.npz", "model.onnx"
LENSES = tuple(f"camera.{suffix}" for suffix in ("yaml", "yml", "xml", "toml", "json"))
BOARDS = ("board.png", "board.jpg", "board.jpeg")
MAX_CAMERAS, MAX_FOLDERS = 200, 10_000

_NOT_FOOTAGE = re.compile(
    r"annotated|trail|clip-[0-9a-f]{16}|run\d\d+-\d+-[\w-]+|truth|board|lrv_.*|.*_proxy", re.IGNORECASE
)
"""Skytrail's own videos, since results may be kept in a shoot; a lens's board; and cameras' small copies."""
_MAKERS_FORMATS = {".360", ".insv", ".osv", ".braw", ".r3d", ".crm", ".nev"}
"""Spherical and raw video, which only the maker's program turns into a flat picture."""
_NO_FOOTAGE_IN = {
    *("sub", "proxy", "thmbnl", "thumbnails", "misc"),
    *("lost.dir", "lost+found", "$recycle.bin", "system volume information", "__macosx"),
}
"""Small copies that cameras make, and what computers leave on a card."""


@dataclass(frozen=True)
class Recording:
    folder: Path
    clips: tuple[Clip, ...] = ()
    log: Path | None = None
    subtitles: tuple[Path, ...] = ()
    """One for each clip, or one alone where there is no video."""
    sightings: Path | None = None

    @property
    def files(self) -> list[Path]:
        """The one that names the recording comes first."""
        found = (self.log, *(clip.path for clip in self.clips), *self.subtitles, self.sightings)
        return [path for path in found if path]


class Finder:
    """Finds the recordings in and under a folder."""

    def __init__(self, top: Path) -> None:
        self.unplayable: dict[Path, str] = {}
        """Videos and logs that cannot be opened, and why."""
        self.unused: list[Path] = []
        """Videos beside a flight log that are not its own."""
        self.recordings = [found for folder in folders(top) for found in self._in(folder)]

    def _in(self, folder: Path) -> list[Recording]:
        files = files_in(folder)
        videos = [
            path
            for path in files.values()
            if path.suffix.lower() in VIDEO_SUFFIXES and not _NOT_FOOTAGE.fullmatch(path.stem)
        ]
        for path in files.values():
            if path.suffix.lower() in _MAKERS_FORMATS:
                self.unplayable[path] = f"{path} must first be exported as a flat MP4"
        if logs := [path for path in files.values() if path.suffix.lower() == ".mcap"]:
            return self._flights(logs, videos)
        takes = recordings(self._clips(videos))
        subtitles = {path.stem.lower(): path for path in files.values() if path.suffix.lower() == ".srt"}
        sightings = next((files[name] for name in SIGHTINGS if name in files), None)
        if sightings and len(takes) > 1:
            raise SkytrailError(
                f"{sightings} may belong to any of {len(takes)} recordings; give each a folder of its own"
            )
        if sightings and not takes:
            return [Recording(folder, subtitles=tuple(subtitles.values())[:1], sightings=sightings)]
        if len(videos) == len(subtitles) == 1:
            subtitles = {videos[0].stem.lower(): next(iter(subtitles.values()))}
        return [Recording(folder, tuple(take), None, _beside(take, subtitles), sightings) for take in takes]

    def _flights(self, logs: list[Path], videos: list[Path]) -> list[Recording]:
        flights, others = [], {path.stem.lower(): path for path in videos}
        for log in logs:
            stem = log.stem.lower()
            video = others.pop(stem, None) or others.pop(stem.replace("flight", "video"), None)
            try:
                LogReader(log)
            except SkytrailError as error:
                self.unplayable[log] = str(error)
                continue
            flights.append(Recording(log.parent, tuple(self._clips([video] if video else [])), log))
        self.unused += others.values()
        return flights

    def _clips(self, videos: list[Path]) -> Iterator[Clip]:
        for path in videos:
            try:
                yield probe(path)
            except SkytrailError as error:
                self.unplayable[path] = str(error)


def cameras_in(shoot: Path) -> list[Path]:
    cameras = sorted(path for path in shoot.iterdir() if path.is_dir() and not path.name.startswith("."))
    if len(cameras) > MAX_CAMERAS:
        raise SkytrailError(f"{shoot} has {len(cameras)} folders, and a shoot at most {MAX_CAMERAS} cameras")
    return cameras


def files_in(folder: Path) -> dict[str, Path]:
    """By their names in lower case, without hidden ones."""
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    return {path.name.lower(): path for path in paths}


def nearest(names: tuple[str, ...], folder: Path, top: Path) -> Path | None:
    """The first of these files in `folder`, or else above it as far as `top`."""
    for above in (folder, *folder.parents)[: len(folder.parts) - len(top.parts) + 1]:
        files = files_in(above)
        if found := next((files[name] for name in names if name in files), None):
            return found
    return None


def folders(top: Path) -> Iterator[Path]:
    """It and those under it that may hold footage."""
    seen = set()
    for name, below, _ in os.walk(top, onerror=_fail, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            below.clear()
            continue
        seen.add(folder.resolve())
        if len(seen) > MAX_FOLDERS:
            raise SkytrailError(f"{top} holds over {MAX_FOLDERS:,} folders, too many for a card or a camera")
        below[:] = sorted(n for n in below if not n.startswith(".") and n.lower() not in _NO_FOOTAGE_IN)
        yield folder


def _fail(error: OSError) -> None:
    raise error


def _beside(take: list[Clip], subtitles: dict[str, Path]) -> tuple[Path, ...]:
    found = [subtitles.get(clip.path.stem.lower()) for clip in take]
    if any(found) and not all(found):
        lacking = take[found.index(None)].path
        raise SkytrailError(f"{lacking} has no .srt, though the rest of its recording has; copy that too")
    return tuple(filter(None, found))
