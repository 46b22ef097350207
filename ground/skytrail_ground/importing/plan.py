"""Deciding which files of the cards go where in the shoot."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import chain, count, pairwise
from pathlib import Path

from skytrail.camera.suffixes import VIDEO_SUFFIXES
from skytrail.errors import SkytrailError
from skytrail_calibration.shoot import layout
from skytrail_calibration.shoot.clips import fingerprint
from skytrail_calibration.shoot.clocks import STARTED, Started, stamp_of
from skytrail_calibration.shoot.layout import Finder, Recording
from skytrail_calibration.shoot.tables import MARKS, SIGHTINGS, spelling

_DRONE = "drone"
_CARD_FOLDERS = {"dcim", "private", "mp_root", "m4root", "avchd"}
_OF_A_CAMERA = (layout.LENSES, (MARKS,), layout.BOARDS)
_OF_A_RECORDING = (*SIGHTINGS, STARTED, "keypoints.csv", "seqinfo.ini", "commands.csv")
_SERIAL, _SERIAL_NAME = re.compile(rb'"camera serial number"\s*:\s*"(\w+)"'), "serial.txt"
_RECORDED = {*VIDEO_SUFFIXES, ".mcap", ".srt"}
_MODIFIED_SIGMA_S = 2.0


@dataclass
class Batch:
    """Files that arrive in a folder of the shoot together, by their names there."""

    folder: Path
    files: dict[str, Path | bytes] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(
            each.stat().st_size if isinstance(each, Path) else len(each) for each in self.files.values()
        )


class Plan:
    """Making it changes nothing."""

    def __init__(self, shoot: Path) -> None:
        if shoot.exists() and not shoot.is_dir():
            raise SkytrailError(f"{shoot} is not a folder")
        self.shoot = shoot
        self.batches: dict[Path, Batch] = {}
        self.notes: list[str] = []
        self.left: list[str] = []
        """Why each video that stays behind does."""
        self._holdings: dict[str, dict[Path, Path | bytes]] = defaultdict(dict)
        """By name, every file that the shoot has or will have, and where its content is now."""
        # As the reader does, since a camera may have a name that is passed over on a card.
        cameras = layout.cameras_in(shoot) if shoot.exists() else None
        for folder in () if cameras is None else (shoot, *chain(*map(layout.folders, cameras))):
            for name, path in layout.files_in(folder).items():
                self._holdings[name][path] = path

    def add(self, argument: str) -> None:
        name, source = _parse(argument)
        found, shoot = Finder(source), self.shoot.resolve()
        self.left += [*found.unplayable.values(), *(f"{path} has no flight log" for path in found.unused)]
        by_card: dict[Path, list[Recording]] = defaultdict(list)
        for take in found.recordings:
            if not take.folder.is_relative_to(shoot):
                by_card[source if take.log else _card_of(take.folder, source)].append(take)
        if not by_card:
            why = next(iter(found.unplayable.values()), "")
            raise SkytrailError(why or f"{source} holds no video, flight log or points.csv to import")
        if name and len(by_card) > 1:
            raise SkytrailError(f"{source} holds {len(by_card)} cameras' folders; name each by itself")
        for card, takes in by_card.items():
            if shoot.is_relative_to(card) and _is_card(card):
                raise SkytrailError(
                    f"{self.shoot} is on the card; choose an --out that stays when it is ejected"
                )
            for take in takes:
                self._add_recording(take, card, self._camera(name, card, take, takes), _modified(take, takes))
        for own in (layout.SURVEY, layout.TERRAIN, layout.MODEL):
            if path := layout.files_in(source).get(own):
                self._put(self.shoot, own, path)

    def _camera(self, name: str | None, card: Path, take: Recording, takes: list[Recording]) -> Path:
        """Cards all have the same label, so only a shared file or serial number shows a known camera."""
        alike = [other for other in takes if bool(other.log) == bool(take.log)]
        known = map(self._held, alike)
        serial = None if take.log else _serial(card)
        if name or take.log:
            camera = self._named(name or _DRONE)
        elif held := next(filter(None, known), None) or (serial and self._holder_of(_SERIAL_NAME, serial)):
            camera = self._camera_with(held)
        else:
            label = card.name.lstrip(".") or "camera"
            camera = self._unused(self.shoot / label)
            if camera.name != label:
                self.notes.append(
                    f"{card} is taken to be another camera, {camera.name}; "
                    f"if it is {label}, move its recordings into that folder"
                )
        if serial and not self._holder_of(_SERIAL_NAME, serial):
            self._put(camera, _SERIAL_NAME, serial)
        return camera

    def _add_recording(self, take: Recording, card: Path, camera: Path, started: Started | None) -> None:
        if held := self._held(take):
            camera = self._camera_with(held)
        label = take.folder.name if take.log or not take.clips else take.files[0].stem
        folder = held.parent if held else self._unused(camera / (label.lstrip(".") or "recording"))
        beside = layout.files_in(take.folder)
        for path in (*take.files, *(beside[name] for name in _OF_A_RECORDING if name in beside)):
            self._put(folder, path.name, path)
        if started and not held:
            self._put(folder, STARTED, started.model_dump_json(indent=2).encode())
        for names in _OF_A_CAMERA:
            if found := layout.nearest(names, take.folder, card):
                # What was found beside a flight, or differs from the camera's, holds for this recording only.
                theirs = self._holdings[found.name.lower()].get(camera / found.name)
                is_own = (take.log and found.parent == take.folder) or (theirs and not _same(theirs, found))
                if not (held and is_own and not take.log):
                    self._put(folder if is_own else camera, found.name, found)

    def _put(self, folder: Path, name: str, content: Path | bytes) -> None:
        holdings = self._holdings[name.lower()]
        there = next((held for path, held in holdings.items() if path.parent == folder), None)
        if there is None and (folder / name).exists():
            there = folder / name  # Under a name that differs only in case, or that the reader passes over.
        if there is None:
            self.batches.setdefault(folder, Batch(folder)).files[name] = holdings[folder / name] = content
        elif not _same(there, content) and isinstance(content, Path):
            remarks = self.left if content.suffix.lower() in _RECORDED else self.notes
            remarks.append(f"{content} differs from {folder / name}, which was kept")

    def _held(self, take: Recording) -> Path | None:
        """Where the shoot has some file of this recording. Two cameras' empty tables would look the same."""
        telling = [path for path in take.files if path != take.sightings] or take.files
        return next(filter(None, (self._holder_of(path.name, path) for path in telling)), None)

    def _named(self, name: str) -> Path:
        """The survey, and a Mac's disk, make no difference between `Top` and `top`."""
        known = (self._camera_with(path) for paths in self._holdings.values() for path in paths)
        return next((each for each in known if spelling(each.name) == spelling(name)), self.shoot / name)

    def _camera_with(self, path: Path) -> Path:
        return self.shoot / path.relative_to(self.shoot).parts[0]

    def _holder_of(self, name: str, content: Path | bytes) -> Path | None:
        return next(
            (path for path, held in self._holdings[name.lower()].items() if _same(held, content)), None
        )

    def _unused(self, folder: Path) -> Path:
        """A folder that holds only a lens is waiting for its camera's card."""
        light = {name for names in _OF_A_CAMERA for name in names}
        files = (path for name, paths in self._holdings.items() if name not in light for path in paths)
        taken = {str(above).lower() for path in files for above in path.parents}
        names = (folder.with_name(f"{folder.name}-{n}" if n > 1 else folder.name) for n in count(1))
        return next(each for each in names if str(each).lower() not in taken)


def _parse(argument: str) -> tuple[str | None, Path]:
    name, equals, rest = argument.partition("=")
    is_named = bool(equals) and not Path(argument).exists()
    source = Path(rest if is_named else argument).expanduser()
    if is_named and not re.fullmatch(r"[^./\\][^/\\]*", name):
        raise SkytrailError(f"{name!r} cannot name a camera's folder")
    if not source.is_dir():
        raise SkytrailError(f"{source} {'is not a folder' if source.exists() else 'does not exist'}")
    return name if is_named else None, source.resolve()


def _card_of(folder: Path, source: Path) -> Path:
    """The top of its card, or else the highest folder of the source that is clearly the same camera's."""
    upwards = (folder, *folder.parents)
    inside = upwards[: len(folder.parts) - len(source.parts) + 1]
    # Above the source only DCIM counts: on a Mac, temporary folders are under /private.
    marked = [f for f in upwards if f.name.lower() in (_CARD_FOLDERS if f in inside else ("dcim",))]
    if marked:
        return marked[-1].parent
    lens = layout.nearest(layout.LENSES, folder, source)
    return lens.parent if lens else folder


def _is_card(folder: Path) -> bool:
    return any(path.name.lower() in _CARD_FOLDERS for path in folder.iterdir())


def _serial(card: Path) -> bytes | None:
    """A GoPro signs the card."""
    path = card / "MISC" / "version.txt"
    found = path.is_file() and _SERIAL.search(path.read_bytes())
    return found[1] + b"\n" if found else None


def _modified(take: Recording, takes: list[Recording]) -> Started | None:
    """For a video without a time of its own. Files that seem to overlap were stamped by a copy."""
    if take.log or not take.clips or stamp_of(take.folder, take.clips[0], ""):
        return None
    spans_s = sorted((clip.path.stat().st_mtime, clip.duration_s) for each in takes for clip in each.clips)
    if any(
        end_s - length_s < before_s - 2 * _MODIFIED_SIGMA_S
        for (before_s, _), (end_s, length_s) in pairwise(spans_s)
    ):
        return None
    start_s = take.clips[0].path.stat().st_mtime - take.clips[0].duration_s
    return Started(time=datetime.fromtimestamp(start_s, timezone.utc), sigma_s=_MODIFIED_SIGMA_S)


def _same(one: Path | bytes, other: Path | bytes) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.stat().st_size == other.stat().st_size and fingerprint(one) == fingerprint(other)
    contents = [each.read_bytes() if isinstance(each, Path) else each for each in (one, other)]
    return contents[0] == contents[1]
