"""Finds the sequences of a dataset, and a tracker's result for each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from skytrail.camera.suffixes import VIDEO_SUFFIXES
from skytrail.errors import SkytrailError
from skytrail_ground.scoring import uav123
from skytrail_ground.scoring.files import TARGET_FILE

_TRUTH_NAME = re.compile(r"groundtruth(?P<otb>_rect)?(?:\.(?P<target>\d+))?\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class Labelled:
    """One sequence of a dataset."""

    name: str
    truth_path: Path
    origin: int
    """The number that the truth gives to the first pixel."""


def find_sequences(truth: Path, *, only: Sequence[str] = (), origin: int | None = None) -> list[Labelled]:
    """The sequences in a truth file or folder whose names match a pattern of `only`, if there are any."""
    sequences = [_labelled(path) for path in _truth_files(truth)]
    names = [sequence.name for sequence in sequences]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SkytrailError(f"{truth} has two truth files for {twice}; name or keep only one")
    for pattern in only:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise SkytrailError(f"no sequence in {truth} matches --only {pattern}")
    return [
        sequence if origin is None else replace(sequence, origin=origin)
        for sequence in sequences
        if not only or any(fnmatchcase(sequence.name, pattern) for pattern in only)
    ]


def find_results(results: Path, sequences: Sequence[Labelled]) -> list[Path]:
    """One tracker's result file for each sequence."""
    if not results.exists():
        raise SkytrailError(f"{results} does not exist")
    if not results.is_dir():
        if len(sequences) > 1:
            raise SkytrailError(f"{results} is one file, but the truth has {len(sequences)} sequences")
        return [results]
    found = {sequence.name: _result_file(results, sequence.name) for sequence in sequences}
    if missing := [name for name, path in found.items() if path is None]:
        if len(sequences) == 1 and (results / TARGET_FILE).exists():
            return [results / TARGET_FILE]
        raise SkytrailError(
            f"{results} has no result for {len(missing)} of {len(sequences)} sequences: expected "
            f"{missing[0]}/{TARGET_FILE} or {missing[0]}.txt; --only chooses sequences"
        )
    return [path for path in found.values() if path]


def footage_in(folder: Path) -> list[Path]:
    """The videos in a sequence's folder, and its folder of images as OTB and DTB70 have it."""
    return [path for path in _entries(folder) if path.suffix.lower() in VIDEO_SUFFIXES or path.name == "img"]


def _result_file(folder: Path, name: str) -> Path | None:
    found = [path for path in (folder / name / TARGET_FILE, folder / f"{name}.txt") if path.exists()]
    if len(found) > 1:
        raise SkytrailError(f"both {found[0]} and {found[1]} are results for {name}; keep one")
    return found[0] if found else None


def _truth_files(truth: Path) -> list[Path]:
    if not truth.exists():
        raise SkytrailError(f"{truth} does not exist")
    if not truth.is_dir():
        return [truth]
    folder = uav123.annotations_in(truth) or truth
    files = (
        _named_truth(folder)
        or _truth_in_subfolders(folder)
        or [path for path in _entries(folder) if path.suffix.lower() == ".txt"]
    )
    if not files:
        raise SkytrailError(f"{truth} holds no NAME.txt, NAME/groundtruth.txt or anno/UAV123/NAME.txt")
    return files


def _named_truth(folder: Path) -> list[Path]:
    """OTB numbers the files of a video with several targets, and leaves one of them empty."""
    matches = ((path, _TRUTH_NAME.fullmatch(path.name)) for path in _entries(folder))
    return [path for path, match in matches if match and (not match["target"] or path.stat().st_size)]


def _truth_in_subfolders(folder: Path) -> list[Path]:
    found = {path: _named_truth(path) for path in _entries(folder) if path.is_dir()}
    files = [file for files in found.values() for file in files]
    unlabelled = [path for path in found if not found[path] and footage_in(path)]
    if files and unlabelled:
        raise SkytrailError(f"{unlabelled[0]} has footage but no groundtruth.txt; add one, or move it away")
    return files


def _labelled(path: Path) -> Labelled:
    match = _TRUTH_NAME.fullmatch(path.name)
    if not match:
        return Labelled(path.stem, path, origin=int(uav123.is_annotation(path)))
    name = folder_name(path.parent) + (f"-{match['target']}" if match["target"] else "")
    return Labelled(name, path, origin=int(bool(match["otb"])))


def folder_name(folder: Path) -> str:
    """Also for `.` and `..`, while a link keeps its own name."""
    return folder.resolve().name if folder.name in ("", "..") else folder.name


def _entries(folder: Path) -> list[Path]:
    """Without hidden files, such as those that macOS adds to archives, and with `run2` before `run10`."""
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name))
