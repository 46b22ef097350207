"""Frames that are labelled with a scene: recordings with a scenes.csv, or pictures in a folder for each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Image
from skytrail.camera.sources import open_source
from skytrail.camera.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.team.mot import sequence_info
from skytrail.team.scene_labels import SCENES_FILE, SceneLabels, read_scene_labels, scene_name, spans
from skytrail_export.datasets import pictures
from skytrail_export.datasets.dataset import Dataset, Label, video_in
from skytrail_export.datasets.likeness import Kinship
from skytrail_export.datasets.reading import files_under

_MOST_FRAMES, _MOST_SCENES = 3000, 64
"""Neighbouring frames teach the same, and what is kept of each must fit in memory."""
_IMAGE_FOLDERS = "img1", "img"


class Shot(NamedTuple):
    image: Image
    scene: str
    recording: int
    """Shots with the same one are never parted between training and testing."""


@dataclass(frozen=True, eq=False)
class _Recording:
    footage: Path
    labels: SceneLabels
    fps: float
    scenes: NDArray[Any]
    """For each frame, were they evenly spaced."""


class SceneSet:
    def __init__(self, folder: Path, parts: int) -> None:
        """Loose pictures are put into enough groups to share out between so many `parts`, if they can be."""
        if not folder.is_dir():
            raise SkytrailError(
                f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist"
            )
        files = files_under(folder)
        tables = [path for path in files if f".{path.name.lower()}".endswith(f".{SCENES_FILE}")]
        self._recordings = [_recording(table, files) for table in tables]
        self._pictures = [] if tables else _pictures(folder, files, parts)
        pairs = {(scene, at) for at, one in enumerate(self._recordings) for scene in set(one.scenes) - {""}}
        pairs |= {(scene, group) for _, scene, group in self._pictures}
        self.names = sorted({scene for scene, _ in pairs})
        if not 2 <= len(self.names) <= _MOST_SCENES:
            raise SkytrailError(
                f"a head tells 2 to {_MOST_SCENES} scenes apart, and {folder} has {len(self.names)}"
            )
        self._each = max(_MOST_FRAMES // len(pairs), 1)

    def shots(self) -> Iterator[Shot]:
        """As many of each scene in each recording as of any other, if it has them."""
        for number, recording in enumerate(self._recordings):
            wanted = set(self._spread(recording.scenes))
            with open_source(
                recording.footage, fps=recording.fps if recording.footage.is_dir() else None
            ) as source:
                for frame in source:
                    if frame.number - 1 in wanted and (
                        scene := recording.labels.at(frame.number, frame.time_s).item()
                    ):
                        yield Shot(frame.image, scene, number)
        for at in self._spread([f"{group} {scene}" for _, scene, group in self._pictures]):
            path, scene, group = self._pictures[at]
            yield Shot(pictures.load(path), scene, group)

    def _spread(self, kinds: Sequence[str] | NDArray[Any]) -> Iterator[int]:
        for kind in sorted(set(kinds) - {""}):
            places = np.flatnonzero(np.equal(kinds, kind))
            count = min(self._each, len(places))
            yield from places[((np.arange(count) + 0.5) * len(places) / count).astype(int)].tolist()

    def course(self) -> tuple[Counter[tuple[str, str]], dict[str, float]]:
        """How often each scene gives way to each other, and the seconds spent in each."""
        changes: Counter[tuple[str, str]] = Counter()
        seconds = dict.fromkeys(["", *self.names], 0.0)
        for recording in self._recordings:
            stretches = list(spans(recording.scenes))
            changes.update(pairwise(scene for scene, _, _ in stretches if scene))
            for scene, first, last in stretches:
                seconds[scene] += (last - first + 1) / recording.fps
        return changes, seconds


def _recording(table: Path, files: Sequence[Path]) -> _Recording:
    labels, footage = read_scene_labels(table), _footage(table, files)
    rate = sequence_info(table).get("framerate") if footage.is_dir() else None
    if footage.is_dir() and not (rate or labels.in_frames):
        raise SkytrailError(f"{table} gives times, which the images in {footage} lack; give frames")
    with open_source(footage, fps=rate) as source:
        fps, count = source.fps or 1, source.frame_count or sum(1 for _ in source)
    if labels.starts[-1] > (count if labels.in_frames else count / fps):
        raise SkytrailError(
            f"{table} has a scene after the end of {footage}, at frame {count} or {count / fps:.1f} s"
        )
    return _Recording(footage, labels, fps, labels.at(np.arange(1, count + 1), np.arange(count) / fps))


def _footage(table: Path, files: Sequence[Path]) -> Path:
    """`heat.scenes.csv` labels `heat.mp4` or the folder `heat`, and `scenes.csv` whatever lies beside it."""
    stem = table.name[: -len(SCENES_FILE)].removesuffix(".")
    beside = [path for path in files if path.parent == table.parent]
    found = [
        path
        for path in beside
        if path.suffix.lower() in VIDEO_SUFFIXES and stem in ("", path.stem, path.name)
    ]
    found += [
        table.with_name(name)
        for name in ([stem] if stem else _IMAGE_FOLDERS)
        if table.with_name(name).is_dir()
    ]
    if not (found or stem) and any(path.suffix.lower() in IMAGE_SUFFIXES for path in beside):
        return table.parent
    if len(found) != 1:
        raise SkytrailError(
            f"{table} needs one video or folder of images beside it, and has {len(found)}; "
            f"the labels of NAME.mp4 may be called NAME.{SCENES_FILE}"
        )
    return found[0]


def _pictures(folder: Path, files: Sequence[Path], parts: int) -> list[tuple[Path, str, int]]:
    """Each one's path, scene and group."""
    paths = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES and path.parent != folder]
    if not paths or any(path.name == "data.yaml" for path in files):
        raise SkytrailError(f"{folder} holds neither a {SCENES_FILE} nor a folder of pictures for each scene")
    scenes = [scene_name(path.parent.name) for path in paths]
    samples = (
        pictures.inspect(path)._replace(labels=(Label(scene, Box(0, 0, 1, 1)),), video=video_in(path.stem))
        for path, scene in zip(paths, scenes, strict=True)
    )
    groups = Kinship(Dataset(tuple(set(scenes)), tuple(samples))).groups(parts)
    return list(zip(paths, scenes, groups, strict=True))
