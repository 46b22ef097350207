"""The pictures that the ground was sent, so that the person who was tapped in one is tracked up to now."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

from skytrail.arrays import Image
from skytrail.camera.frame import Frame
from skytrail.errors import SkytrailError
from skytrail.flight.telemetry import Order
from skytrail.track.appearance import describe
from skytrail.track.target import State, Target

_KEPT_S, _MOST_BYTES = 2.0, 400e6
_APART_S, _SAME_PICTURE_S = 0.025, 0.03
_STEP_S, _LONGEST_GAP_S = 0.06, 0.4
"""Between the pictures that are tracked through. A gap may hide a swap."""
_PICTURES_A_TURN = 4
"""The loop waits for these, and must go on steering and hearing stops meanwhile."""
_MISSING = "pictures are missing since the tap; pick again"
_CROSSING_SHARE, _SAME_PLACE_IOU = 0.25, 0.5
_LEAST_LIKENESS, _MOST_GROWTH = 0.75, 2.2


class Recall:
    """One thread may keep pictures while another asks for them."""

    def __init__(self) -> None:
        self._kept: deque[Frame] = deque()

    def keep(self, frame: Frame) -> None:
        kept = self._kept
        if not kept or frame.time_s - kept[-1].time_s >= _APART_S:
            kept.append(frame)
        while kept and (
            frame.time_s - kept[0].time_s > _KEPT_S or len(kept) * frame.image.nbytes > _MOST_BYTES
        ):
            kept.popleft()

    def between(self, picture_s: float, until_s: float) -> list[Frame]:
        """The picture of that time, and enough of the later ones."""
        since = [frame for frame in self._kept.copy() if picture_s - _APART_S / 2 < frame.time_s < until_s]
        if not since or since[0].time_s - picture_s > _SAME_PICTURE_S:
            raise SkytrailError("the picture that was tapped is too old; pick again")
        frames = since[:1]
        for frame in since:
            if frame.time_s - frames[-1].time_s >= _STEP_S:
                frames.append(frame)
        if any(b - a > _LONGEST_GAP_S for a, b in pairwise([*(frame.time_s for frame in frames), until_s])):
            raise SkytrailError(_MISSING)
        return frames


class CatchUp:
    """Makes a pick in the picture that was tapped, and tracks from there to now, a few pictures a turn."""

    def __init__(self, order: Order, recall: Recall, latency_s: float) -> None:
        self.order = order
        self._recall, self._latency_s = recall, latency_s
        self._frames: list[Frame] = []
        self._targets: list[Target] = []

    def advance(self, step: Callable[[Frame], Target], frame: Frame) -> Target | None:
        """The athlete in this frame, which is stamped at its capture, or None while it is still ahead."""
        frames, targets = self._frames, self._targets
        if not frames:
            assert self.order.picture_s is not None
            sent = self._recall.between(self.order.picture_s, frame.time_s + self._latency_s)
            frames += [Frame(one.number, one.time_s - self._latency_s, one.image) for one in sent]
        if frame.time_s - frames[-1].time_s > _LONGEST_GAP_S:
            raise SkytrailError(_MISSING)
        is_last_turn = len(frames) - len(targets) < _PICTURES_A_TURN
        if is_last_turn or frame.time_s - frames[-1].time_s >= _STEP_S:
            frames.append(frame)
        targets += map(step, frames[len(targets) :][:_PICTURES_A_TURN])
        if not is_last_turn:
            return None
        vouch_for(targets, frames[0].image, frame.image)
        return targets[-1]


def vouch_for(targets: Sequence[Target], first_image: Image, last_image: Image) -> None:
    """That the last is the person in the first. A lock this young knows too little to survive a crossing."""
    first, last = targets[0].box, targets[-1].box
    if not (first and last and targets[-1].state is State.TRACKING and all(each.box for each in targets)):
        raise SkytrailError("lost sight of whoever was tapped; pick again")
    likeness = describe(first_image, first) @ describe(last_image, last)
    if likeness < _LEAST_LIKENESS or not 1 / _MOST_GROWTH < last.area / first.area < _MOST_GROWTH:
        raise SkytrailError("whoever was tapped no longer looks the same; pick again")
    has_met = any(
        box.overlap(other) > _CROSSING_SHARE
        for target in targets
        if (box := target.box)
        for other in target.neighbours
    )
    if has_met and first.iou(last) < _SAME_PLACE_IOU:
        raise SkytrailError("someone crossed whoever was tapped; pick again")
