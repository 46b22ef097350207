"""Taps on a picture that is 0.35 to 1.4 s old, as from the station's page: right, refused or wrong.

python -m benchmarks.taps [--seed N] [--taps N]

Each falls anywhere in the middle 90% of a true box. It is right if the box that comes back overlaps that
person's by an IoU of over 0.25, and nobody else's by 0.1 more.
"""

import argparse
import time
from collections import Counter

import cv2
import numpy as np

from benchmarks.follow_data import SHARED, WEIGHTS, sequences
from skytrail import Box, Frame, Point, SkytrailError, Tracker, load_detector
from skytrail.flight.recall import Recall, vouch_for

AGES_S = (0.35, 0.8, 1.4)
CROWDS = ("PETS09-S2L1", "TUD-Stadtmitte", "TUD-Campus")


def videos():
    """Each one's kind, path, and true boxes by frame and person."""
    for _, video, truth in sequences():
        yield (
            "athletes",
            video,
            {at: {1: Box(*row)} for at, row in enumerate(truth) if np.isfinite(row).all()},
        )
    for folder in (SHARED / "data/multi" / name for name in CROWDS):
        truth = {}
        for row in np.loadtxt(folder / "gt/gt.txt", delimiter=","):
            truth.setdefault(int(row[0]) - 1, {})[int(row[1])] = Box(*row[2:6])
        yield "crowds", folder / "video.mp4", truth


def taps(video, truth, count, random):
    """The person, the point, the tapped picture, what was sent since, and the newest frame."""
    capture, recall, number = cv2.VideoCapture(str(video)), Recall(), 0
    fps, frames = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    ages = np.resize(np.round(np.multiply(AGES_S, fps)).astype(int), count)
    starts = random.integers(frames - ages)
    while (image := capture.read()[1]) is not None:
        frame = Frame(number, number / fps, image)
        for start in starts[starts + ages == number]:
            if people := truth.get(start):
                who = random.choice(list(people))
                point = people[who].centre + people[who][2:] * random.uniform(-0.45, 0.45, 2)
                yield who, Point(*point.tolist()), recall.between(start / fps, frame.time_s), frame
        recall.keep(frame)
        number += 1


def outcome(tracker, who, point, frames, people):
    tracker.choose(point)
    try:
        targets = [tracker.step(frame) for frame in frames]
        vouch_for(targets, frames[0].image, frames[-1].image)
    except SkytrailError:
        return "refused"
    ious = {person: targets[-1].box.iou(box) for person, box in people.items()}
    return "right" if who in ious and ious[who] > max(0.25, max(ious.values()) - 0.1) else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--taps", type=int, default=40, help="In each video.")
    asked = parser.parse_args()
    detector, random, counts, took_s = (
        load_detector(WEIGHTS),
        np.random.default_rng(asked.seed),
        Counter(),
        [],
    )
    for kind, video, truth in videos():
        for who, point, sent, frame in taps(video, truth, asked.taps, random):
            tracker, started_s = Tracker(detector), time.process_time()
            result = outcome(tracker, who, point, [*sent, frame], truth.get(frame.number, {}))
            took_s.append(time.process_time() - started_s)
            counts[kind, result] += 1
            if result == "wrong":
                print(f"Wrong: {video.parent.name}, frames {sent[0].number + 1} to {frame.number + 1}")
    print(*(f"{kind}, {result}: {count}" for (kind, result), count in sorted(counts.items())), sep="\n")
    print("Processor time: median {:.0f} ms, most {:.0f} ms".format(*1000 * np.percentile(took_s, [50, 100])))


if __name__ == "__main__":
    main()
