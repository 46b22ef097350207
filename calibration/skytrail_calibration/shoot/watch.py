"""Tracking everyone who moves past a fixed camera. The detector looks only where the picture changes."""

import math
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.detect.interface import Detector
from skytrail.geometry.box import Box
from skytrail.track.compensation import STILL
from skytrail.track.motion import Motion
from skytrail.track.settings import TrackerSettings
from skytrail.track.sightings import UPRIGHT, Eye, Sighting, View
from skytrail_calibration.shoot.stir import Stir

_SETTINGS = TrackerSettings()
_SEARCH_EVERY_S, _SLOW_EVERY_S = 0.095, 0.19
_LOOK_AGAIN_S, _LONGEST_WAIT_S = 0.25, 2.0
_SEARCH_ZOOMS = (1.0, 0.55, 1.5)
"""A patch of change may be part of a person, or all of them and their shadow."""
_SMALLEST_PX = 14.0
_FIRST_SCORE, _LEAST_SCORE = 0.2, 0.06
_GATE = 16.0
_SAME_PERSON = 0.65
_LEANING = (View(30), View(-30))
_FAST_LENGTHS_S, _STAYS_FAST_S = 1.2, 5.0
"""An athlete who comes straight at the camera hardly moves in the picture, so everyone is fast at first."""
_LOST_AFTER_S, _STILL_FOR_S, _STILL_LENGTHS = 0.6, 1.5, 0.15
_FEWEST_SIGHTINGS, _LEAST_TRAVEL_LENGTHS = 6, 0.7
_WIDEN_EVERY_S, _WIDE_FILL = 0.25, 0.2
_MOST_TRACKS = 12
_WHOLE_SHARE, _EMERGING_S = 0.88, (0.3, 1.2)
_PLACE_PX = 32


@dataclass(eq=False)
class Passer:
    motion: Motion
    fast_until_s: float
    looked_s: float
    rows: list[tuple[float, ...]] = field(default_factory=list)
    """Time and box."""
    widened_s: float = -math.inf
    lean: int = 0

    def is_due(self, time_s: float) -> bool:
        return time_s < self.fast_until_s or time_s - self.looked_s >= _SLOW_EVERY_S

    def is_lost(self, time_s: float) -> bool:
        return time_s - self.rows[-1][0] > _LOST_AFTER_S

    def still_since(self) -> int | None:
        """The row from which they have stood still, if that has been long."""
        last, rows = self.rows[-1], reversed(range(len(self.rows)))
        row = next((row for row in rows if last[0] - self.rows[row][0] > _STILL_FOR_S), None)
        if row is None or math.dist(self.rows[row][1:], last[1:]) > _STILL_LENGTHS * self.motion.length:
            return None
        return row

    def has_travelled(self) -> bool:
        """A gate or a tree that looks like a person has not."""
        boxes = np.array(self.rows)[:, 1:]
        travel_px = np.hypot(*np.ptp(boxes[:, :2] + boxes[:, 2:] / 2, axis=0))
        return len(boxes) >= _FEWEST_SIGHTINGS and travel_px > _LEAST_TRAVEL_LENGTHS * np.median(boxes[:, 3])


class Watcher:
    """Fast people are measured in every picture, and walkers five times a second."""

    def __init__(self, detector: Detector) -> None:
        self._eye, self._stir = Eye(detector), Stir((2, 4))
        self._tracks: list[Passer] = []
        self._finished: list[Floats] = []
        self._searched_at_s: dict[tuple[int, int], float] = {}
        self._looks = count()
        self._time_s = self._searched_s = -math.inf

    def step(self, time_s: float, image: Image) -> None:
        if time_s - self._time_s > _LOST_AFTER_S:
            self._stir.forget()
        for track in [*self._tracks]:
            # They are found again when they move. It may also be a bystander whom the athlete passed.
            if (still := track.still_since()) is not None:
                del track.rows[still + 1 :]
            if track.is_lost(time_s):
                self._close(track)
        for track in self._tracks:
            track.motion.predict(time_s - self._time_s, STILL)
        self._time_s = time_s
        for track in [track for track in self._tracks if track.is_due(time_s)]:
            self._follow(track, image)
        if time_s - self._searched_s >= _SEARCH_EVERY_S:
            self._searched_s = time_s
            self._search(image)

    def finish(self) -> Floats:
        """Rows of time, x, y, w, h and track, in order of time."""
        for track in [*self._tracks]:
            self._close(track)
        rows = np.concatenate([np.zeros((0, 6)), *self._finished])
        return rows[np.argsort(rows[:, 0], kind="stable")]

    def _close(self, track: Passer) -> None:
        self._tracks.remove(track)
        if track.has_travelled():
            rows = np.insert(track.rows, 5, len(self._finished), axis=1)
            self._finished.append(rows[_emerging(rows) : len(rows) - _emerging(rows[::-1])])

    def _follow(self, track: Passer, image: Image) -> None:
        is_new = self._time_s - track.rows[0][0] < _EMERGING_S[1]
        if is_new and self._time_s - track.widened_s >= _WIDEN_EVERY_S:
            self._widen(track, image)
        track.looked_s, motion = self._time_s, track.motion
        fill = 1 / (1 / _SETTINGS.window_fill + motion.doubt)
        found = self._best(track, image, fill, UPRIGHT)
        if found is None or found.score < _SETTINGS.weak_score:
            # Turned back, a box is less exact, so the upright one is tried first.
            leaning = self._best(track, image, fill, _LEANING[track.lean])
            if leaning and (found is None or leaning.score > found.score):
                found = leaning
            else:
                track.lean = 1 - track.lean
        if found:
            motion.see(found.box)
            track.rows.append((self._time_s, *found.box))
            if motion.speed_lengths_s > _FAST_LENGTHS_S:
                track.fast_until_s = self._time_s + _STAYS_FAST_S

    def _widen(self, track: Passer, image: Image) -> None:
        """Someone coming over a crest is found by the head, and a window that fits it hides the rest."""
        track.widened_s, box = self._time_s, track.motion.box
        window = self._eye.window(box.centre, track.motion.length, _WIDE_FILL)
        for whole in (each.box for each in self._eye.look(image, window, _FIRST_SCORE) if not each.cropped):
            if (
                whole.h > 1.3 * box.h
                and abs(whole.y - box.y) < 0.15 * whole.h
                and whole.overlap(box) > _SAME_PERSON
            ):
                track.motion = Motion(whole, _SETTINGS)
                return

    def _best(self, track: Passer, image: Image, fill: float, view: View) -> Sighting | None:
        """The likeliest in a window on this track, unless it is more likely someone else."""

        def cost(whose: Passer, sighting: Sighting) -> float:
            place, size = whose.motion.distance_squared(sighting.box)
            return place + _SETTINGS.size_weight * size

        def is_theirs(sighting: Sighting) -> bool:
            box, own = sighting.box, cost(track, sighting)
            rivals = [
                other for other in self._tracks if other is not track and other.motion.box.overlap(box) > 0.4
            ]
            return (
                own < _GATE and not sighting.cropped and not any(has_claim(r, sighting, own) for r in rivals)
            )

        def has_claim(rival: Passer, sighting: Sighting, own: float) -> bool:
            time_s, *last = rival.rows[-1]
            is_taken = time_s == self._time_s and Box(*last).overlap(sighting.box) > _SAME_PERSON
            return is_taken or cost(rival, sighting) <= own

        window = self._eye.window_on(track.motion.box, fill, _SETTINGS.stretch, view)
        sightings = filter(is_theirs, _whole(self._eye.look(image, window, _LEAST_SCORE)))
        return min(sightings, key=lambda each: cost(track, each) - 4 * math.log(each.score), default=None)

    def _search(self, image: Image) -> None:
        """One look, at the change that nobody accounts for and that has waited longest for its size."""
        patches = self._stir.patches(image)
        patch = max((p for p in patches or () if not self._is_tracked(p)), key=self._promise, default=None)
        if patch is None or not self._promise(patch):
            return
        self._searched_at_s[_place(patch)] = self._time_s
        length_px = max(patch.h, 0.7 * patch.w, _SMALLEST_PX)
        fill = _SETTINGS.search_fill * _SEARCH_ZOOMS[next(self._looks) % len(_SEARCH_ZOOMS)]
        for sighting in self._eye.look(image, self._eye.window(patch.centre, length_px, fill), _FIRST_SCORE):
            box = sighting.box
            if box.intersection(patch).area and not sighting.cropped and not self._is_tracked(box):
                self._open(box)

    def _open(self, box: Box) -> None:
        if len(self._tracks) == _MOST_TRACKS:
            self._close(min(self._tracks, key=lambda track: track.fast_until_s))
        now_s = self._time_s
        self._tracks.append(Passer(Motion(box, _SETTINGS), now_s + _STAYS_FAST_S, now_s, [(now_s, *box)]))

    def _is_tracked(self, box: Box) -> bool:
        return any(track.motion.box.overlap(box) > _SAME_PERSON for track in self._tracks)

    def _promise(self, patch: Box) -> float:
        waited_s = self._time_s - self._searched_at_s.get(_place(patch), -math.inf)
        return min(waited_s, _LONGEST_WAIT_S) * math.sqrt(patch.h) if waited_s >= _LOOK_AGAIN_S else 0.0


def _whole(sightings: list[Sighting]) -> list[Sighting]:
    """Without those that are part of a better one, such as head and shoulders."""
    return [
        each
        for rank, each in enumerate(sightings)
        if not any(
            better.box.intersection(each.box).area > 0.75 * each.box.area for better in sightings[:rank]
        )
    ]


def _place(patch: Box) -> tuple[int, int]:
    return int(patch.centre.x // _PLACE_PX), int(patch.centre.y // _PLACE_PX)


def _emerging(rows: Floats) -> int:
    """How many of the first boxes are of someone who is still half behind a crest, and so too short."""
    since_s, height_px = abs(rows[:, 0] - rows[0, 0]), rows[:, 4]
    for index in np.flatnonzero(since_s < _EMERGING_S[1]).tolist():
        ahead_s = since_s - since_s[index]
        later_px = height_px[(ahead_s > _EMERGING_S[0]) & (ahead_s < _EMERGING_S[1])]
        if not len(later_px) or height_px[index] > _WHOLE_SHARE * np.median(later_px):
            return int(index)
    return 0
