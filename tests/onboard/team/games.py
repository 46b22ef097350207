"""Boxes of made-up athletes, as (frame, athlete, 4), and a detector that errs on them."""

import numpy as np

from skytrail.team.recording import Detections

FPS = 25.0


def crossing(frames=100):
    """Two of one size who run through each other, at the middle frame."""
    along = 6.0 * (np.arange(frames) - frames / 2)
    return np.array([[[600 + x, 300, 40, 100], [600 - x, 302, 40, 100]] for x in along])


def game(athletes=10, frames=400, seed=0):
    """Each weaves round a place of their own, which overlaps their neighbours'."""
    random, time_s = np.random.default_rng(seed), np.arange(frames)[:, None, None, None] / FPS
    homes = np.column_stack([np.arange(athletes) % 10 * 170, np.arange(athletes) // 10 * 200]) + 200
    waves = np.sin(
        random.uniform(0.3, 1.2, (athletes, 2, 3)) * time_s + random.uniform(0, 6, (athletes, 2, 3))
    )
    sizes = (40, 100) * (0.9 + 0.1 * (np.arange(athletes)[:, None] % 3))
    corners = homes + waves.sum(axis=3) * (70, 30)
    return np.concatenate([corners, np.broadcast_to(sizes, corners.shape)], axis=2)


def detected(truth, noise_px=1.0, misses=0.0, false_per_frame=0, seed=0):
    """NaN hides an athlete. Also gives whose each detection is, or -1."""
    random = np.random.default_rng(seed)
    false = np.full((len(truth), false_per_frame, 4), (0, 0, 40.0, 100.0))
    false[..., :2] = random.uniform(0, 1800, false[..., :2].shape)
    boxes = np.concatenate([truth + random.normal(0, noise_px, truth.shape), false], axis=1)
    frames, whose = np.nonzero(np.isfinite(boxes[..., 0]) & (random.random(boxes.shape[:2]) >= misses))
    order = np.lexsort((random.random(len(frames)), frames))
    frames, whose = frames[order], whose[order]
    is_true = whose < truth.shape[1]
    scores = np.where(is_true, 0.9, random.uniform(0.1, 0.7, len(whose)))
    return Detections(frames + 1, boxes[frames, whose], scores, FPS, len(truth)), np.where(is_true, whose, -1)


def pairings(table, whose):
    """Each (athlete, id) that lasts, in a table of frame, id, box, score and detection. Two who are in one
    place may well take each other's detections for a moment."""
    seen = table[table[:, 7] >= 0]
    pairs = np.column_stack([whose[seen[:, 7].astype(int)], seen[:, 1].astype(int)])
    found, counts = np.unique(pairs, axis=0, return_counts=True)
    return found[counts > 0.02 * table[:, 0].max() + 3].tolist()
