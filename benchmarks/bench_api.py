"""Small programs on the Python API, for `make bench`: python bench_api.py FUNCTION ARGUMENT..."""

import sys

from bench_peers import frames_of, optimise

import skytrail


def track_video(video, model):
    assert [target for target in skytrail.track_video(video, model=model) if target.box]


def tracker(video, model):
    """With the caller's own decoder."""
    import cv2

    own, capture, number = skytrail.Tracker(skytrail.load_detector(model), None), cv2.VideoCapture(video), 0
    while (image := capture.read()[1]) is not None:
        number += 1
        own.step(skytrail.Frame(number, number / 30, image))


def team_tracker(detections):
    own = skytrail.TeamTracker(fps=25)
    for rows in frames_of(detections):
        own.update(rows[:, 2:6], rows[:, 6])


def search(trials):
    from skytrail_export.tuning import ChoaEvolSampler

    optimise(ChoaEvolSampler(budget=int(trials), seed=0), trials)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
