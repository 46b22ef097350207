"""Offline tracking of one camera's detections: track both ways, cut where in doubt, rejoin, and fill."""

import numpy as np

from skytrail.arrays import Floats, Indices
from skytrail.team.recording import Detections
from skytrail.team.settings import TeamSettings, record
from skytrail_ground.association.flow import Links, Nodes, path_numbers, shortest_paths_in_batches
from skytrail_ground.association.links import LINKS_EACH, weigh_links
from skytrail_ground.association.pieces import Pass, Pieces, cut, online_pass
from skytrail_ground.association.settings import LinkSettings

COLUMNS = ("frame", "id", "x", "y", "w", "h", "score", "detection")
"""`detection` is the row that the box was smoothed from, or -1 where it fills a gap."""

_BATCH_S = 120.0
_OPEN_S, _OPEN_SHARE = 0.5, 0.3
"""This near the recording's start or end, a track begins or ends for as little as this share of the cost."""
_SCORE_RANGE = (0.02, 0.9)


def track_offline(
    detections: Detections, settings: TeamSettings | None = None, linking: LinkSettings | None = None
) -> Floats:
    """Rows of COLUMNS, in order of frame and id."""
    forward, backward = (
        online_pass(detections, settings or TeamSettings(), backwards=way) for way in (False, True)
    )
    return link(detections, forward, backward, linking or LinkSettings())


def link(detections: Detections, forward: Pass, backward: Pass, settings: LinkSettings) -> Floats:
    # One filter lags as the other leads, so their mean is a smoother.
    boxes = (forward.states[:, :4] + backward.states[:, :4]) / 2
    pieces = cut(detections, forward, backward, settings)
    athletes = rejoin(detections, pieces, settings, _scatter(detections.boxes, boxes))
    ids = athletes.repeat(np.diff(pieces.starts))
    return filled(detections, boxes, pieces.rows[ids >= 0], ids[ids >= 0], settings.fill_s)


def rejoin(detections: Detections, pieces: Pieces, settings: LinkSettings, scatter: float) -> Indices:
    """Each piece's athlete, from 0, or -1 for a false one."""
    by_time = pieces.heads["time_s"].argsort(kind="stable")
    heads, values = pieces.heads[by_time], record(settings)
    earliest = heads["time_s"].searchsorted(pieces.tails["time_s"], "right")

    def links_from(first: int, stop: int) -> Links:
        chosen, evidence = weigh_links(
            pieces.tails[first:stop], heads, earliest[first:stop], values, 1 / detections.fps, scatter
        )
        found = np.flatnonzero(np.isfinite(evidence))
        sources, targets = first + found // LINKS_EACH, by_time[chosen.ravel()[found]]
        return Links(sources, targets, -evidence.ravel()[found])

    nodes, ends_s = _nodes(detections, pieces, settings), np.ascontiguousarray(pieces.tails["time_s"])
    return path_numbers(
        shortest_paths_in_batches(nodes, ends_s, links_from, _BATCH_S, 3 * settings.longest_gap_s)
    )


def filled(detections: Detections, boxes: Floats, rows: Indices, ids: Indices, fill_s: float) -> Floats:
    """The table of these detections, with each athlete's short gaps bridged by straight lines."""
    order = np.lexsort((rows, ids))
    rows, ids = rows[order], ids[order]
    steps = np.diff(detections.frames[rows], append=0)
    steps[(np.diff(ids, append=-1) != 0) | (steps > fill_s * detections.fps)] = 1
    before = np.arange(len(rows)).repeat(steps)
    into = np.arange(len(before)) - (steps.cumsum() - steps)[before]
    order = (detections.frames[rows][before] + into).argsort(kind="stable")
    before, into = before[order], into[order]

    table = np.empty((len(before), len(COLUMNS)))
    table[:, 0], table[:, 1] = detections.frames[rows][before] + into, ids[before] + 1
    table[:, 2:6], table[:, 6], table[:, 7] = (
        boxes[rows[before]],
        detections.scores[rows[before]],
        rows[before],
    )
    gaps = np.flatnonzero(into)
    share = (into[gaps] / steps[before[gaps]])[:, None]
    table[gaps, 2:6] += share * (boxes[rows[before[gaps] + 1]] - table[gaps, 2:6])
    table[gaps, 6:] = 0, -1
    return table


def _nodes(detections: Detections, pieces: Pieces, settings: LinkSettings) -> Nodes:
    scores = np.append(detections.scores[pieces.rows], settings.even_score).clip(*_SCORE_RANGE)
    odds = np.log(scores / (1 - scores))
    totals = np.append(0, (odds[:-1] - odds[-1]).cumsum())[pieces.starts]

    def opening(from_edge_s: Floats) -> Floats:
        return settings.entry_cost * np.minimum(_OPEN_SHARE + from_edge_s / _OPEN_S, 1)

    return Nodes(
        -np.diff(totals) * settings.score_rate / detections.fps,
        opening(pieces.heads["time_s"] - 1 / detections.fps),
        opening(detections.frame_count / detections.fps - pieces.tails["time_s"]),
    )


def _scatter(seen: Floats, smoothed: Floats) -> float:
    """How far a detection usually lies from its smoothed box, in diagonals."""
    some = slice(None, None, len(seen) // 20_000 + 1)
    off = np.abs(seen[some] - smoothed[some]).mean(axis=1) / np.hypot(*seen[some, 2:].T)
    return float(np.median(off)) if len(off) else 0.0
