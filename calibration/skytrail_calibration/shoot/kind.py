"""Whether fixed cameras' boxes show a team, or one athlete at a time among bystanders. It needs no rig."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from skytrail.arrays import Floats, Indices
from skytrail.errors import SkytrailError
from skytrail_calibration.shoot.model import Observations

_WALKS, _JOGS, _RUNS, _RACES, _OUTRUNS = 0.2, 1.2, 2.2, 4.5, 6.5
"""Speeds across the picture, in the box's own lengths a second. Nobody on foot holds the last."""
_STEP_S, _STEPS, _BLOCK_S, _MOST_BOXES = 0.13, 6, 20.0, 100_000
_FEWEST, _CROWD = 3, 4
_CHOICE = "give --sport team for everyone, or --sport alpine for one athlete at a time"


class Tally(NamedTuple):
    """Counts of glimpses, each of about a second in one camera."""

    anyone: int
    several: int
    crowd: int
    """Many are moving."""
    pack: int
    """Two or more run."""
    solo: int
    """One runs, and far outpaces the rest."""
    racing: int
    """The same, at a sprint or more."""
    gliding: int
    """Someone is too fast to be on foot."""

    @property
    def is_game(self) -> bool:
        """People run together. Unlike walking, a short sample is enough to show that."""
        return self.pack >= max(_FEWEST, self.solo / 2) and not self.is_on_snow

    @property
    def is_on_snow(self) -> bool:
        """A busy piste has many more pairs of skiers than racers, and a match a few tracks that jump."""
        return self.gliding >= max(_FEWEST, self.pack / 20)

    @property
    def is_crowded(self) -> bool:
        return self.crowd > self.anyone / 2

    @property
    def is_team(self) -> bool | None:
        """None if it could be either."""
        # Where nobody outruns anyone, as indoors, even a little company makes a team.
        is_alone = self.several <= (0.15 if self.solo >= _FEWEST else 0.03) * self.anyone
        if is_alone or self.gliding >= max(_FEWEST, self.pack / 4):
            return False
        if self.is_on_snow:
            return None
        nobody_leads = self.is_crowded or self.solo < max(_FEWEST, self.anyone / 200)
        if self.is_game or (nobody_leads and self.racing < _FEWEST):
            return True
        return False if not self.is_crowded and self.pack <= self.solo / 10 else None


def tally(views: Iterable[Observations]) -> Tally:
    first, second, moving = np.concatenate([np.zeros((0, 3)), *map(_glimpses, views)]).T
    solo = first > np.maximum(_RUNS, 2.2 * second)
    kinds = (
        second >= 0,
        moving >= _CROWD,
        (second > _JOGS) & ~solo,
        solo,
        solo & (first > _RACES),
        first > _OUTRUNS,
    )
    return Tally(len(first), *(int(kind.sum()) for kind in kinds))


def choice_made(seen: Tally, *, is_team: bool) -> str | None:
    """For the user, unless only one person was ever seen."""
    if is_team:
        return "Taken for a team, by how people move. For one athlete at a time, give --sport alpine"
    return "Taken for one athlete at a time. For everyone, give --sport team" if seen.several else None


def shows_team(seen: Tally, *, is_followed: bool = False) -> bool:
    """`is_followed` if a drone followed one athlete."""
    if is_followed:
        if seen.is_game:
            raise SkytrailError(f"a drone followed one athlete, but the other cameras show a game; {_CHOICE}")
        return False
    if seen.is_team is not None:
        return seen.is_team
    others = "a crowd moves about" if seen.is_crowded else "several run together"
    raise SkytrailError(
        f"this may be a team or a racer with bystanders: at times one person outruns the rest, and at times "
        f"{others}; {_CHOICE}"
    )


def _glimpses(seen: Observations) -> Floats:
    """Rows of the highest speed, the next highest or -1, and how many move."""
    seen = seen[np.floor(seen.time_s / _BLOCK_S).astype(np.int64) % (len(seen) // _MOST_BOXES + 1) == 0]
    seen = seen[np.isfinite(seen.size_px[:, 0] + seen.size_px[:, 1])]
    frames_s = np.unique(seen.time_s)
    if len(frames_s) < _STEPS:
        return np.zeros((0, 3))
    step_s = max(float(np.median(np.diff(frames_s))), _STEP_S)
    if _keeps_ids(seen):
        person = seen.track
    else:
        seen = seen[np.isin(seen.time_s, frames_s[np.unique(frames_s // step_s, return_index=True)[1]])]
        person = _chained(seen)
    window, since_s = np.divmod(seen.time_s, _STEPS * step_s)
    keys, piece, count = np.unique(window + 1j * person, return_inverse=True, return_counts=True)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(piece, values) / count)

    since_s, length_px = since_s - mean(since_s)[piece], mean(seen.size_px.max(axis=1))
    moved = [(axis - mean(axis)[piece]) / length_px[piece] for axis in seen.pixel.T]
    spread_s2 = mean(since_s**2).clip(1e-9)
    speed_squared = sum(mean(axis * since_s) ** 2 for axis in moved) / spread_s2**2
    scatter = sum(mean(axis**2) for axis in moved) - speed_squared * spread_s2
    # A chain that hops from one person to another is not straight.
    steady = (count > 3) & (spread_s2 > step_s**2) & (scatter < 0.1**2 + 0.01 * speed_squared * spread_s2)
    window, speed = keys.real[steady], np.sqrt(speed_squared[steady])
    order = np.lexsort((-speed, window))
    _, first, which, many = np.unique(
        window[order], return_index=True, return_inverse=True, return_counts=True
    )
    speed = np.append(speed[order], -1.0)
    moving = np.bincount(which, speed[:-1] > _WALKS)
    return np.column_stack([speed[first], speed[np.where(many > 1, first + 1, -1)], moving])


def _keeps_ids(seen: Observations) -> bool:
    ordered = seen[np.argsort(seen.track, kind="stable")]
    is_near = np.linalg.norm(np.diff(ordered.pixel, axis=0), axis=1) < ordered.size_px[1:].max(axis=1)
    is_same = (np.diff(ordered.track) == 0) & (ordered.track[1:] >= 0) & (np.diff(ordered.time_s) > 0)
    return bool((is_near & is_same).mean() > 0.85)


def _chained(seen: Observations) -> Indices:
    """Boxes of one frame and the next are one person if each is the other's nearest."""
    frame, apart = np.unique(seen.time_s, return_inverse=True)[1], 1e5
    points = np.column_stack([seen.pixel, 2 * seen.size_px[:, 1], apart * frame])
    tree, own = KDTree(points), np.arange(len(seen))
    after, before = (tree.query(points + np.array([0, 0, 0, way]))[1] for way in (apart, -apart))
    mutual = before[after] == own
    graph = coo_array((np.ones(mutual.sum()), (own[mutual], after[mutual])), shape=(len(own),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)
