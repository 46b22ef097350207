"""Games and races with detections and truth, in MOTChallenge's layout, and clips of them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.team.job import check_scenes
from skytrail.team.mot import read_detections
from skytrail.team.recording import Detections, track_recording
from skytrail.team.scene_labels import SCENES_FILE, read_scene_labels
from skytrail.team.settings import TeamSettings
from skytrail_export.tuning.held_out import are_held
from skytrail_ground.scoring.layouts import folder_name
from skytrail_ground.scoring.multi import read_rows

_CLIP_S = 30.0


@dataclass(frozen=True, eq=False)
class Game:
    name: str
    detections: Detections
    truth: Floats
    """As `multi.read_rows` gives it, in order of frame."""

    def part(self, first: int, stop: int) -> "Game":
        """These frames, counted from 0."""
        given = self.detections
        rows = slice(*given.frames.searchsorted([first + 1, stop + 1]))
        scenes = None if given.scenes is None else given.scenes[first:stop]
        frames, boxes, scores = given.frames[rows] - first, given.boxes[rows], given.scores[rows]
        truth = self.truth[slice(*self.truth[:, 0].searchsorted([first + 1, stop + 1]))].copy()
        truth[:, 0] -= first
        return Game(
            self.name, Detections(frames, boxes, scores, given.fps, stop - first, None, scenes), truth
        )

    def clips(self) -> list["Game"]:
        """End to end, but for those in which nobody is labelled."""
        frame_count = self.detections.frame_count
        count = max(math.ceil(frame_count / self.detections.fps / _CLIP_S), 2)
        parts = (self.part(*ends) for ends in pairwise(frame_count * at // count for at in range(count + 1)))
        return [part for part in parts if part.truth[:, 6].any()]

    def ways(self) -> list["Game"]:
        """With each athlete's regime inferred and, if it has them, with its scenes given."""
        plain = replace(self, detections=replace(self.detections, scenes=None))
        return [plain] if self.detections.scenes is None else [plain, self]

    def tracks(self, settings: TeamSettings) -> Floats:
        return np.concatenate([rows for rows, _ in track_recording(self.detections, settings)])

    def digest(self) -> str:
        given = self.detections
        numbers = b"".join(each.tobytes() for each in (given.frames, given.boxes, given.scores, self.truth))
        return hashlib.sha256(numbers + f"{given.fps} {given.scenes}".encode()).hexdigest()[:16]


def read_games(
    truth_files: Sequence[Path], only: Sequence[str], fps: float | None, settings: TeamSettings
) -> list[Game]:
    folders = {folder_name(path.parent.parent): path.parent.parent for path in truth_files}
    for pattern in only:
        if not any(fnmatchcase(name, pattern) for name in folders):
            raise SkytrailError(f"no sequence matches --only {pattern}")
    return [
        _read(name, folder, fps, settings)
        for name, folder in folders.items()
        if not only or any(fnmatchcase(name, pattern) for pattern in only)
    ]


def _read(name: str, folder: Path, fps: float | None, settings: TeamSettings) -> Game:
    if not (path := folder / "det" / "det.txt").is_file():
        raise SkytrailError(f"{folder} has truth but no det/det.txt; add one, or choose others with --only")
    given, truth = read_detections(path, fps), read_rows(folder / "gt" / "gt.txt")
    given = replace(given, frame_count=max(given.frame_count, int(truth[:, 0].max(initial=0))))
    if (path := folder / SCENES_FILE).exists():
        frames, labels = np.arange(given.frame_count), read_scene_labels(path)
        check_scenes(labels.names.tolist(), settings)
        given = replace(given, scenes=labels.at(frames + 1, frames / given.fps).tolist())
    return Game(name, given, truth[truth[:, 0].argsort(kind="stable")])


def split(games: Sequence[Game], hold_out: Sequence[str]) -> tuple[list[Game], list[Game]]:
    """Those to search on, and those that the search must never see."""
    pairs = list(zip(games, are_held([game.name for game in games], hold_out), strict=True))
    if len(games) == 1:
        count = games[0].detections.frame_count
        return [games[0].part(0, 2 * count // 3)], [games[0].part(2 * count // 3, count)]
    return [game for game, held in pairs if not held], [game for game, held in pairs if held]
