"""Where each of COCO's 17 joints is in a pose."""

import numpy as np

from skytrail.arrays import Floats
from skytrail.team.keypoints import JOINTS

EYES, EARS, SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = (
    [left, left + 1] for left in range(1, len(JOINTS), 2)
)
"""Each is the index of the left joint, then that of the right."""

MIRRORED = np.array([0, *(joint + (1 if joint % 2 else -1) for joint in range(1, len(JOINTS)))])
"""Indexing a pose with it swaps left and right."""

UPPER_BODY, LOWER_BODY = slice(0, HIPS[0]), slice(HIPS[0], len(JOINTS))


def mean_of(points: Floats, axis: int = -2) -> Floats:
    """Of the joints that are known. Where none is, NaN, and no warning."""
    known = np.isfinite(points)
    count = known.sum(axis=axis)
    return np.asarray(np.where(known, points, 0).sum(axis=axis) / np.where(count > 0, count, np.nan))


def median_of(values: Floats) -> Floats:
    """The same along the last axis."""
    ordered, count = np.sort(values, axis=-1), np.isfinite(values).sum(axis=-1, keepdims=True)
    middle = np.concatenate([(count - 1) // 2, count // 2], axis=-1)
    return np.asarray(np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1))
