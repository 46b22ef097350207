"""Gathers clues about each detection while a video plays, and links the tracks with them at its end."""

import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.team.job import Models
from skytrail.team.keypoints import JOINTS
from skytrail.team.recording import Detections
from skytrail.team.settings import TeamSettings
from skytrail.team.video import Seen
from skytrail_ground.association.clues import Clue, exact_worth
from skytrail_ground.association.gaps import COLUMNS
from skytrail_ground.association.networks import Embedder, NumberReader
from skytrail_ground.association.offline import Pictured, track_offline
from skytrail_ground.association.postures import posture, posture_clue, reality
from skytrail_ground.pose import KEYPOINTS_FILE, Poser, load_poser, without_repeats, write_keypoints

_LOOKS_HZ = 5.0
"""How often the user's networks look at each athlete."""
_LEAST_SCORE = 0.3
_NUMBER_WORTH = exact_worth(same=6.0, different=-5.0)
_LEAST_READINGS, _LEAST_AGREEMENT = 2, 0.6
_ID, _DETECTION = COLUMNS.index("id"), COLUMNS.index("detection")


class _Shelf:
    """A row for each detection, on disk: a match has millions. The file has no name, so no kill leaves it."""

    def __init__(self, folder: Path, kind: type[np.floating]) -> None:
        self._file, self._kind, self._count = TemporaryFile(dir=folder), kind, 0  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)  # Without flushing, which on a full disk fails again.

    def add(self, rows: Floats) -> None:
        self._file.write(rows.astype(self._kind).tobytes())
        self._file.flush()
        self._count += len(rows)

    def rows(self) -> Floats:
        return np.asarray(np.memmap(self._file, self._kind, "r")).reshape(self._count, -1)


def _poser(models: Models) -> Poser:
    try:
        return load_poser(models.pose, models.engine)
    except SkytrailError as error:
        raise SkytrailError(f"{error}; or pass --no-pose") from error


class Watcher:
    def __init__(self, scratch: Path, models: Models) -> None:
        embedder = Embedder(models.reid) if models.reid else None
        reader = NumberReader(models.number) if models.number else None
        poser = _poser(models) if models.wants_pose else None
        self._poser, self._reader, self._next_look_s, self._frames_since = poser, reader, -np.inf, 0
        self._boxes, self._poses, self._postures = (_Shelf(scratch, np.float32) for _ in range(3))
        self._colours = _Shelf(scratch, np.float16)
        self._networks = {network: _Shelf(scratch, np.float16) for network in (embedder, reader) if network}

    def see(self, seen: Seen) -> None:
        self._boxes.add(seen.boxes)
        self._colours.add(seen.looks)
        if self._poser:
            poses = without_repeats(self._poser.estimate(seen.frame.image, seen.boxes), seen.boxes)
            self._poses.add(poses)
            self._postures.add(np.column_stack([posture(poses, seen.boxes), poses[:, :, 2].mean(axis=1)]))
        self._frames_since += 1
        is_due = seen.frame.time_s >= self._next_look_s
        for network, shelf in self._networks.items():
            rows = np.zeros((len(seen.boxes), network.length + 1))
            for row in np.flatnonzero(is_due & (seen.scores >= _LEAST_SCORE)):
                rows[row, :-1], sureness = network(seen.frame.image, Box(*seen.boxes[row]))
                rows[row, -1] = sureness * self._frames_since  # It stands for the frames passed over.
            shelf.add(rows)
        if is_due:
            self._next_look_s, self._frames_since = seen.frame.time_s + 0.9 / _LOOKS_HZ, 0

    def link(self, detections: Detections, settings: TeamSettings) -> Floats:
        """`detections` are those that were seen, perhaps steadied."""
        if not len(detections.frames):
            return track_offline(detections, settings)
        return track_offline(
            replace(detections, looks=self._colours.rows()), settings, None, self.pictured(detections)
        )

    def pictured(self, detections: Detections) -> Pictured:
        boxes = self._boxes.rows()
        clues = [Clue(self._colours.rows(), np.ones(len(boxes))), *self._personal_clues()]
        if not self._poser:
            return Pictured(boxes, clues)
        postures, confidences = self._postures.rows()[:, :-1], self._postures.rows()[:, -1]
        clues.append(posture_clue(postures, confidences))
        return Pictured(boxes, clues, reality(confidences, boxes, detections.scores))

    def write(self, folder: Path, tracks: Floats) -> None:
        if self._poser:
            seen = tracks[tracks[:, _DETECTION] >= 0]
            poses = self._poses.rows()[seen[:, _DETECTION].astype(int)] if len(seen) else np.zeros(0)
            with (folder / KEYPOINTS_FILE).open("w", encoding="ascii", newline="") as file:
                write_keypoints(file, seen[:, 0], seen[:, _ID], poses.reshape(-1, len(JOINTS), 3))

    def numbers(self, tracks: Floats) -> dict[int, str]:
        """By id, the number that most of an athlete's readings agree on."""
        if not (self._reader and self._reader.codes and len(tracks)):
            return {}
        shelved, names = self._networks[self._reader].rows(), list(self._reader.codes)
        seen = tracks[tracks[:, _DETECTION] >= 0][:, [_ID, _DETECTION]].astype(int)
        ids, rows = seen[shelved[seen[:, 1], -1] > 0].T
        read = (shelved[rows, :-1] @ np.array(list(self._reader.codes.values()), np.float32).T).argmax(axis=1)
        votes = {int(athlete): np.bincount(read[ids == athlete]) for athlete in np.unique(ids)}
        return {
            athlete: names[counts.argmax()]
            for athlete, counts in votes.items()
            if counts.max() >= max(_LEAST_READINGS, _LEAST_AGREEMENT * counts.sum())
        }

    def _personal_clues(self) -> Iterator[Clue]:
        for network, shelf in self._networks.items():
            worth = _NUMBER_WORTH if network is self._reader else None
            yield Clue(shelf.rows()[:, :-1], shelf.rows()[:, -1].astype(float), is_personal=True, worth=worth)
