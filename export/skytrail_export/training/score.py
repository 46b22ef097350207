"""Scoring a network on windows, with its detections merged as they are in flight."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from skytrail.arrays import Floats
from skytrail.detect.detector import SAME_PERSON_IOU, merge_duplicates
from skytrail.detect.graph import CANDIDATES
from skytrail.detect.interface import MIN_SCORE
from skytrail_export.training.library import ap_per_class, bbox_ioa
from skytrail_export.training.patches import Exhibit

_IOUS = np.linspace(0.5, 0.95, 10)
_PRECISION_PX = 20
_AT_ONCE = 64


class Scores(NamedTuple):
    map50: float
    map50_95: float
    precision: float
    """The share of followed athletes whose detection is centred within 20 px of the frame."""
    success: float
    """Their mean overlap, which is the area under the success curve."""

    def __str__(self) -> str:
        return "mAP50 {:.3f}, mAP50-95 {:.3f}, precision {:.3f}, success {:.3f}".format(*self)


def as_input(images: torch.Tensor) -> torch.Tensor:
    """From BGR bytes to RGB shares. The channels stay last in memory, where convolutions are quickest."""
    return images.flip(3).permute(0, 3, 1, 2) / 255


def score(network: Any, exhibits: Sequence[Exhibit], athletes: Sequence[int]) -> Scores:
    """The athletes' classes count as one, as they do to the tracker. Each other class counts by itself."""
    kinds = [list(athletes), *([index] for index in network.names if index not in athletes)]
    hits, confidences, found_kinds, true_kinds, followed = [], [], [], [], []
    for exhibit, cells in zip(exhibits, _cells(network, exhibits), strict=True):
        for kind, classes in enumerate(kinds):
            boxes, scores = _detections(cells, classes)
            truths = exhibit.labels[np.isin(exhibit.labels[:, 4], classes), :4]
            overlaps = bbox_ioa(boxes, truths, iou=True)
            hits.append(_hits(overlaps))
            confidences.append(scores)
            found_kinds += [kind] * len(boxes)
            true_kinds += [kind] * len(truths)
            if kind == 0 and exhibit.follows and exhibit.labels[0, 4] in classes:
                followed.append(_followed(exhibit, boxes, overlaps))
    by_kind = ap_per_class(
        np.vstack(hits), np.hstack(confidences), np.array(found_kinds), np.array(true_kinds)
    )[5]
    precision, success = np.mean(followed or [(False, 0.0)], axis=0).tolist()
    return Scores(float(by_kind[:, 0].mean()), float(by_kind.mean()), precision, success)


def _cells(network: Any, exhibits: Sequence[Exhibit]) -> Iterator[Floats]:
    """For each window, a row for each grid cell: centre, size and every class's score."""
    device = next(network.parameters()).device
    for start in range(0, len(exhibits), _AT_ONCE):
        images = np.stack([exhibit.image for exhibit in exhibits[start : start + _AT_ONCE]])
        with torch.no_grad():
            cells = network(as_input(torch.from_numpy(images).to(device)))[0]
        yield from cells.transpose(1, 2).cpu().numpy()


def _detections(cells: Floats, classes: Sequence[int]) -> tuple[Floats, Floats]:
    scores = cells[:, 4:][:, classes].max(axis=1)
    best = np.argsort(-scores)[:CANDIDATES]
    middles, reaches = cells[best, :2], cells[best, 2:4] / 2
    candidates = np.column_stack([middles - reaches, middles + reaches, scores[best]])
    return merge_duplicates(np.ascontiguousarray(candidates), MIN_SCORE, SAME_PERSON_IOU)


def _hits(overlaps: Floats) -> NDArray[np.bool_]:
    """For each detection, best first, and each of the IoUs: whether it finds an object not yet found."""
    hits = np.zeros((len(overlaps), len(_IOUS)), bool)
    free = np.ones((overlaps.shape[1], len(_IOUS)), bool)
    for row in np.flatnonzero((overlaps >= _IOUS[0]).any(axis=1)):
        offers = overlaps[row, :, None] * free
        hits[row] = offers.max(axis=0) >= _IOUS
        free[offers.argmax(axis=0), range(len(_IOUS))] &= ~hits[row]
    return hits


def _followed(exhibit: Exhibit, boxes: Floats, overlaps: Floats) -> tuple[bool, float]:
    """How near the best detection is, and its overlap. Those more on someone else are passed over."""
    own = np.flatnonzero(overlaps.argmax(axis=1) == 0)
    if not len(own):
        return False, 0.0
    error = (boxes[own[0]] - exhibit.labels[0, :4]).reshape(2, 2).mean(axis=0)
    return bool(np.linalg.norm(exhibit.frame_from_cut @ error) <= _PRECISION_PX), float(overlaps[own[0], 0])
