"""Identity by lane: whoever swims in a lane is one swimmer, however often water hides them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytrail.arrays import Floats, Indices
from skytrail.errors import SkytrailError
from skytrail.team.laps import Course, Lap, time_laps
from skytrail.team.pool import Places, Pool, locate

__all__ = ["Pool", "Race", "swim"]

_PACE_M_S = 0.4, 3.5
"""From a learner's stroke to a push off the wall."""
_PROOF_S = 1.0
"""How long a track must swim in a lane to belong to it."""
_STRAY = 0.8
"""In lanes, from the middle."""
_BLOCK_M, _BLOCK_SLOPE = 6.0, (0.8, 1.0)
"""Being above the water, someone on a block may seem this far from the wall, and the blocks farther apart."""
_DIVE_LENGTHS, _HEAT_S, _BREAK_S = 0.7, 1.5, 0.5
_SLACK_M, _LONGEST_GAP_S = 2.5, 20.0
_HIDDEN_S = 1.0
_DRIFT_STIFFNESS = 2.0


class Race(NamedTuple):
    rows: Floats
    """In order of frame. The id is the lane; while the pool cannot be found, ids lie beyond the last lane."""
    laps: list[Lap]
    places: Floats
    """Rows of frame, lane and metres from the first corner's wall, where a swimmer was seen in the water."""


class _Piece(NamedTuple):
    lane: int
    swum_s: float
    rows: Indices
    dives: bool = False


class _Sightings(NamedTuple):
    """Parallel arrays, by track and then by frame."""

    frames: Indices
    is_seen: NDArray[np.bool_]
    swims: NDArray[np.bool_]
    places: Places


def swim(rows: Floats, pool: Pool, times_s: Floats, anchors: Floats | None) -> Race:
    """`rows` begin with frame, id, box and score. `times_s` has each frame's time. The pool's corners are
    those of the first frame, and `anchors` has each frame's homography to that one, or NaN."""
    fps = (len(times_s) - 1) / float(np.ptp(times_s)) if len(times_s) > 1 else 1.0
    rows, to_first = rows[np.lexsort((rows[:, 0], rows[:, 1]))], _if_moved(anchors, fps)
    is_placed = np.full(len(times_s), True) if to_first is None else np.isfinite(to_first[:, 0, 0])
    rows, unplaced = (rows[is_placed[rows[:, 0].astype(int) - 1] == kind] for kind in (True, False))
    unplaced[:, 1] = pool.lanes + 1 + np.unique(unplaced[:, 1], return_inverse=True)[1]
    rows[:, 1] = _unbroken(rows, fps)
    frames, is_seen, swims, places = sightings = _sightings(rows, pool, fps, to_first)

    tracks = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows[:, 1])) + 1)
    pieces = [piece for track in tracks for piece in _pieces(track, sightings, pool, fps)]
    taken = sorted({piece.lane for piece in pieces if piece.swum_s})
    divers = [piece for piece in pieces if piece.dives]
    pieces = [
        _from_their_block(piece, divers, taken, sightings, fps) if piece.dives else piece for piece in pieces
    ]
    courses, spots, rows[:, 1] = {}, [np.zeros((0, 3))], 0
    for lane in taken:
        chosen = _swimmer([piece for piece in pieces if piece.lane == lane], sightings, fps)
        rows[chosen, 1], seen = lane, chosen[is_seen[chosen]]
        courses[lane] = Course(times_s[frames[seen] - 1], places.along_m[seen], places.sides_px[seen])
        is_away = np.logical_or.accumulate(swims[seen] & (pool.from_wall_m(places.along_m[seen]) > _SLACK_M))
        wet = seen[_is_in(lane, seen, places, pool) & is_away]
        spots.append(np.column_stack([rows[wet, :2], places.along_m[wet].clip(0, pool.length_m)]))
    laps = time_laps(courses, pool.length_m, pool.timing, are_walls_sure=to_first is None)
    return Race(_by_frame(np.vstack([rows[rows[:, 1] > 0], unplaced])), laps, _by_frame(np.vstack(spots)))


def _unbroken(rows: Floats, fps: float) -> Indices:
    """New ids, which change wherever a track went unseen for a while: it may have come up in another lane."""
    is_new, seen = np.diff(rows[:, 1], prepend=-1) != 0, np.flatnonzero(rows[:, 6] > 0)
    is_new[seen[1:]] |= np.diff(rows[seen, 0]) > max(_BREAK_S * fps, 2)
    return np.asarray(is_new.cumsum())


def _sightings(rows: Floats, pool: Pool, fps: float, to_first: Floats | None) -> _Sightings:
    frames = rows[:, 0].astype(np.int64)
    places = locate(rows[:, 2:6], pool, None if to_first is None else to_first[frames - 1])
    swims = _swims(rows, places, pool, fps)
    if to_first is not None:
        _centre_in_lanes(places, frames, swims & (np.abs(places.along_m / pool.length_m - 0.5) < 0.3), fps)
    return _Sightings(
        frames, rows[:, 6] > 0, swims & (places.across > 0) & (places.across < pool.lanes), places
    )


def _if_moved(anchors: Floats | None, fps: float) -> Floats | None:
    """Someone who walks past the lens hides the pool for a moment, in which the camera is taken to stay."""
    if anchors is None:
        return None
    frames = np.arange(len(anchors))
    last_known = np.maximum.accumulate(frames * np.isfinite(anchors[:, 0, 0]))
    held = anchors[np.where(frames - last_known <= _HIDDEN_S * fps, last_known, frames)]
    return None if np.allclose(held, np.eye(3), atol=1e-6) else held


def _by_frame(rows: Floats) -> Floats:
    return rows[np.lexsort((rows[:, 1], rows[:, 0]))]


def _swims(rows: Floats, places: Places, pool: Pool, fps: float) -> NDArray[np.bool_]:
    """Which rows move along the lanes at a swimmer's pace, and do not walk beside them."""
    at, half = np.arange(len(rows)), max(round(fps * _PROOF_S / 2), 1)
    before = np.maximum(at - half, rows[:, 1].searchsorted(rows[:, 1]))
    after = np.minimum(at + half, rows[:, 1].searchsorted(rows[:, 1], "right") - 1)
    took_s = np.maximum(rows[after, 0] - rows[before, 0], half) / fps
    along_m_s, across_m_s = (
        np.abs(metres[after] - metres[before]) / took_s
        for metres in (places.along_m, places.across * pool.pitch.size_m[1] / pool.lanes)
    )
    may = (rows[:, 6] > 0) & ~places.stands_aside & (np.abs(places.along_m / pool.length_m - 0.5) < 0.6)
    is_inside = may & (places.across > 0) & (places.across < pool.lanes)
    crossing, going = ((is_inside & (speed > _PACE_M_S[0])).sum() for speed in (across_m_s, along_m_s))
    if crossing > 2 * going + 5 * fps:
        raise SkytrailError(
            "the swimmers go across these lanes; the first two --corners must lie along lane 1"
        )
    return np.asarray(may & (along_m_s > np.maximum(across_m_s, _PACE_M_S[0])) & (along_m_s < _PACE_M_S[1]))


def _centre_in_lanes(places: Places, frames: Indices, is_used: NDArray[np.bool_], fps: float) -> None:
    """A camera's motion adds up its errors. Each second, shift and stretch the lanes towards the swimmers."""
    order, correction = frames.argsort(kind="stable"), np.zeros(2)
    for rows in np.split(order, np.flatnonzero(np.diff(frames[order] // fps)) + 1):
        terms = np.column_stack([np.ones(len(rows)), places.across[rows] / 4 - 1])
        used = terms[is_used[rows]]
        off = 0.5 - (places.across[rows][is_used[rows]] + used @ correction) % 1
        correction += np.linalg.solve(used.T @ used + _DRIFT_STIFFNESS * fps * np.eye(2), used.T @ off)
        places.across[rows] += terms @ correction


def _is_in(lane: int, rows: Indices, places: Places, pool: Pool) -> NDArray[np.bool_]:
    is_between_walls = pool.from_wall_m(places.along_m[rows]) > -_SLACK_M
    return np.asarray(is_between_walls & (np.abs(places.across[rows] - lane + 0.5) < _STRAY))


def _pieces(track: Indices, sightings: _Sightings, pool: Pool, fps: float) -> Iterator[_Piece]:
    """A track's rows, cut where it slips into another lane."""
    _, is_seen, swims, places = sightings
    swum = track[swims[track]]
    stays = np.split(swum, np.flatnonzero(np.diff(places.across[swum] // 1)) + 1)
    proof = np.concatenate([track[:0], *(stay for stay in stays if len(stay) >= _PROOF_S * fps)])
    if not len(proof):
        seen = track[is_seen[track] & np.isfinite(places.along_m[track])]
        yield from _glimpse(track, seen, places, pool) if len(seen) > 1 else ()
        return
    lanes = places.across[proof[((proof[1:] + proof[:-1]) / 2).searchsorted(track)]].astype(int) + 1
    for at in np.split(np.arange(len(track)), np.flatnonzero(np.diff(lanes)) + 1):
        lane, part = int(lanes[at[0]]), track[at]
        is_on_block = (part < proof[0]) & (np.abs(pool.from_wall_m(places.along_m[part])) < _BLOCK_M)
        swum_s = float(np.isin(part, proof).sum() / fps)
        yield _Piece(lane, swum_s, part[_is_in(lane, part, places, pool) | is_on_block])


def _glimpse(track: Indices, seen: Indices, places: Places, pool: Pool) -> Iterator[_Piece]:
    """A track that never swam may be of a diver, who is in the lane where they went under, or of someone who
    turns or rests."""
    lane, stands = (
        int(np.median(places.across[seen[-3:]]) // 1) + 1,
        places.stands_aside[seen] | places.stands_at_end[seen],
    )
    (first_px, last_px), (first_m, last_m) = (
        places.sides_px[seen[[0, -1]]],
        pool.from_wall_m(places.along_m[seen[[0, -1]]]),
    )
    has_moved = np.abs(last_px - first_px).max() > _DIVE_LENGTHS * np.hypot(*(first_px[2:] - first_px[:2]))
    if abs(first_m) < _BLOCK_M and last_m > max(first_m, 0) and has_moved and not stands[-3:].any():
        yield _Piece(lane, 0.0, track[(track <= seen[-1]) | _is_in(lane, track, places, pool)], dives=True)
    elif stands.mean() < 0.5 and _is_in(lane, seen, places, pool).mean() > 0.8:
        yield _Piece(lane, 0.0, track[_is_in(lane, track, places, pool)])


def _from_their_block(
    diver: _Piece, divers: list[_Piece], taken: list[int], sightings: _Sightings, fps: float
) -> _Piece:
    """Someone who is lost in the air seems to be over a farther lane. But the blocks stand in a row, so the
    rest of the heat, and the lanes that were `taken`, tell whose block is whose."""
    frames, across = sightings.frames, sightings.places.across
    lost = frames[diver.rows[-1]]
    waited = [each for each in divers if frames[each.rows[0]] < lost - _HEAT_S * fps]
    heat = [each for each in waited if abs(frames[each.rows[-1]] - lost) < _HEAT_S * fps]
    blocks, lanes = np.array([np.median(across[each.rows]) for each in heat]), [each.lane for each in heat]
    apart, steps = np.subtract.outer(blocks, blocks), np.subtract.outer(lanes, lanes)
    own = [at for at, each in enumerate(heat) if each is diver]
    if (apart > 0.5).sum() < 3 or not own:
        return diver
    slope = np.median(steps[apart > 0.5] / apart[apart > 0.5]).clip(*_BLOCK_SLOPE)
    fitted = np.median(lanes + slope * apart, axis=1).round()
    shift = max((0, -1, 1), key=lambda shift: np.isin(fitted + shift, taken).sum())
    return diver._replace(lane=int(fitted[own[0]]) + shift)


def _swimmer(pieces: list[_Piece], sightings: _Sightings, fps: float) -> Indices:
    """A lane's rows, in order. The best proved pieces come first, and others must fit in between them."""
    frames, is_seen, _, places = sightings
    chosen, reach = np.full(frames.max() + 1, -1), round(_LONGEST_GAP_S * fps)
    predicted = chosen.copy()
    for piece in sorted(pieces, key=lambda piece: (-piece.swum_s, -len(piece.rows))):
        seen = piece.rows[is_seen[piece.rows]]
        free = seen[chosen[frames[seen]] < 0]
        if len(free) <= len(seen) / 2 and (not piece.swum_s or len(free) < _PROOF_S * fps):
            continue
        near = chosen[max(frames[free[0]] - reach, 0) : frames[free[-1]] + reach]
        near = near[near >= 0]
        if len(near):
            after = frames[near].searchsorted(frames[free])
            others = near[np.clip([after - 1, after], 0, len(near) - 1)]
            apart_m = np.abs(places.along_m[others] - places.along_m[free])
            fits = apart_m < _SLACK_M + _PACE_M_S[1] * np.abs(frames[others] - frames[free]) / fps
            if fits.mean() < 0.9 and piece.swum_s < 5 * _PROOF_S:
                continue
            free = free[fits.all(axis=0)]
        elif not piece.swum_s:
            continue
        chosen[frames[free]] = free
        unseen = piece.rows[~is_seen[piece.rows] & (predicted[frames[piece.rows]] < 0)]
        predicted[frames[unseen]] = unseen
    chosen = np.where(chosen < 0, predicted, chosen)
    return chosen[chosen >= 0]
