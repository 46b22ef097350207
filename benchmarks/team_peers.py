"""The team tracker beside Ultralytics' and Roboflow's, on the same detections and without images.

pip install trackers
python benchmarks/team_peers.py speed
python benchmarks/team_peers.py dancetrack MOT17 sportsmot [--ours]
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from follow_data import SHARED

from skytrail import TeamTracker
from skytrail.team.mot import read_detections, sequence_info
from skytrail.team.recording import Detections
from skytrail_ground.association.offline import track_offline
from skytrail_ground.scoring.multi import as_text, read_rows, score_tracks

sys.path.append(str(Path(__file__).parent.parent))
from tests.onboard.team import games


def corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def id_and_box(ids, xyxy):
    return np.column_stack([ids, xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


# Each gives three functions: to put a frame in the tracker's own form, its update, and to read the answer.
def ours(fps):
    return (lambda boxes, scores: (boxes, scores)), TeamTracker(fps).update, lambda rows: rows[:, :5]


def roboflow(name, fps, **options):
    import supervision
    import trackers

    def form(boxes, scores):
        return (
            supervision.Detections(corners(boxes), confidence=scores, class_id=np.zeros(len(boxes), int)),
        )

    def read(found):
        return id_and_box(found.tracker_id, found.xyxy)[found.tracker_id >= 0]

    return form, getattr(trackers, name)(frame_rate=fps, **options).update, read


def ultralytics(name, fps):
    from skytrail_export.weights import import_ultralytics

    import_ultralytics()
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    def form(boxes, scores):
        return (Boxes(np.column_stack([corners(boxes), scores, 0 * scores]), (1080, 1920)),)

    def read(rows):
        return id_and_box(rows[:, 4], rows[:, :4]) if len(rows) else np.zeros((0, 5))

    settings = IterableSimpleNamespace(**YAML.load(ROOT / f"cfg/trackers/{name}.yaml"))
    return form, TRACKER_MAP[name](args=settings).update, read


TRACKERS = {
    "Skytrail": ours,
    "Roboflow SORT": partial(roboflow, "SORTTracker"),
    "Roboflow ByteTrack": partial(roboflow, "ByteTrackTracker"),
    "Roboflow C-BIoU": partial(roboflow, "CBIoUTracker"),
    "Roboflow BoT-SORT": partial(roboflow, "BoTSORTTracker", enable_cmc=False),
    "Ultralytics ByteTrack": partial(ultralytics, "bytetrack"),
    "Ultralytics TrackTrack": partial(ultralytics, "tracktrack"),
}


def run(make, detections):
    """The tracks, and the mean microseconds in `update` alone."""
    form, update, read = make(detections.fps)
    cuts = detections.frames.searchsorted(np.arange(2, detections.frame_count + 1))
    frames = list(map(form, np.split(detections.boxes, cuts), np.split(detections.scores, cuts)))
    start_s = time.perf_counter()
    answers = [update(*frame) for frame in frames]
    step_us = (time.perf_counter() - start_s) / len(frames) * 1e6
    return np.vstack([np.insert(read(each), 0, n, axis=1) for n, each in enumerate(answers, 1)]), step_us


def speed():
    for athletes, frames in ((10, 500), (200, 50)):
        detections, _ = games.detected(games.game(athletes, frames, seed=1), misses=0.05, seed=1)
        for name, make in TRACKERS.items():
            print(f"{athletes} athletes, {name}: {min(run(make, detections)[1] for _ in range(3)):.1f} µs")


def spoiled(truth, fps):
    """A tenth of the boxes missed, the rest off by 4% of their size, with scores at random."""
    random = np.random.default_rng(7)
    seen = truth[random.random(len(truth)) > 0.1]
    seen = seen[seen[:, 0].argsort(kind="stable")]
    boxes = seen[:, 2:6] + random.normal(0, 0.04, (len(seen), 4)) * np.tile(seen[:, 4:6], 2)
    return Detections(
        seen[:, 0].astype(int), boxes, random.uniform(0.7, 1, len(seen)), fps, int(truth[:, 0].max())
    )


def accuracy(prefix, names):
    sequences = {}
    for path in sorted((SHARED / "data/multi").glob(f"{prefix}*/gt/gt.txt")):
        truth, given = read_rows(path), path.parent.parent / "det/det.txt"
        fps = sequence_info(path)["framerate"]
        sequences[path.parts[-3]] = (
            truth,
            read_detections(given, fps) if given.exists() else spoiled(truth, fps),
        )
    ways = {"Skytrail offline": track_offline} | {
        name: lambda d, name=name: run(TRACKERS[name], d)[0] for name in names
    }
    scores = {
        way: score_tracks({name: (truth, track(given)) for name, (truth, given) in sequences.items()})[
            "all together"
        ]
        for way, track in ways.items()
    }
    print(prefix, as_text(scores), sep="\n", flush=True)


if __name__ == "__main__":
    for word in sys.argv[1:]:
        if word == "speed":
            speed()
        elif word != "--ours":
            accuracy(word, ["Skytrail"] if "--ours" in sys.argv else TRACKERS)
