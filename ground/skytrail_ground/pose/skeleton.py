"""COCO's 17 joints. Left and right are the athlete's own."""

import numpy as np

_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINTS = ("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right")))

EYES, EARS, SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = (
    [left, left + 1] for left in range(1, len(JOINTS), 2)
)
"""Each is the index of the left joint, then that of the right."""

MIRRORED = np.array([0, *(joint + (1 if joint % 2 else -1) for joint in range(1, len(JOINTS)))])
"""Indexing a pose with it swaps left and right."""
