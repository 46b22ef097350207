import copy
import math

import numpy as np
import pytest

from skytrail import SkytrailError
from skytrail.geometry.box import Box
from skytrail.team.evidence import weighted_ciou
from skytrail.team.recording import track_recording
from skytrail.team.settings import TeamSettings
from skytrail.team.tracker import TeamTracker
from skytrail.track import kalman
from tests.onboard.team import games


def tracked(detections):
    return np.concatenate([rows for rows, _ in track_recording(detections, TeamSettings())])


def test_two_who_run_through_each_other_keep_their_ids():
    truth = games.crossing()
    truth[46:55, 1] = np.nan
    detections, whose = games.detected(truth)
    assert len(games.pairings(tracked(detections), whose)) == 2


@pytest.mark.parametrize("athletes", [10, 200])
def test_a_game_is_tracked_through_misses_and_false_boxes(athletes):
    detections, whose = games.detected(games.game(athletes, 200), misses=0.1, false_per_frame=1)
    table = tracked(detections)
    assert len(games.pairings(table, whose)) <= 1.05 * athletes + 1
    assert len(table) > 0.97 * 200 * athletes


def test_a_noisy_detector_is_found_out_and_smoothed():
    truth = games.game()
    detections, whose = games.detected(truth, noise_px=6)
    table = tracked(detections)
    late = table[(table[:, 0] > 100) & (table[:, 7] >= 0)]
    errors = late[:, 2:6] - truth[late[:, 0].astype(int) - 1, whose[late[:, 7].astype(int)]]
    assert errors.std() < 4


def test_a_jerk_of_the_camera_is_taken_out():
    boxes = np.array([[100.0 + 60 * n, 300, 40, 100] for n in range(5)])
    jerk = np.array([[1.1, 0, 100], [0, 1.1, -30], [0, 0, 1]])
    tracker = TeamTracker(25)
    for _ in range(10):
        tracker.update(boxes, [0.9] * 5)
    table = tracker.update(boxes * 1.1 + (100, -30, 0, 0), [0.9] * 5, camera_motion=jerk)
    assert table[:, [0, 6]].tolist() == [[n + 1, n] for n in range(5)]
    assert table[:, 8:] == pytest.approx(0, abs=1)


def test_looks_tell_who_is_who_after_two_changed_places_unseen():
    boxes, looks = np.array([[100.0, 300, 40, 100], [112, 300, 40, 100]]), np.eye(2)
    tracker = TeamTracker(25)
    tracker.update(boxes, [0.9, 0.9])
    for _ in range(10):
        tracker.update(boxes, [0.9, 0.9], looks=looks)
    for _ in range(25):
        tracker.update([], [])
    assert tracker.update(boxes, [0.9, 0.9], looks=looks[::-1])[:, [0, 6]].tolist() == [[1, 1], [2, 0]]


def test_each_athlete_has_a_regime_unless_one_is_named():
    tracker, random = TeamTracker(25), np.random.default_rng(0)
    sways = np.cumsum(random.normal(0, (12, 2, 4, 4), (30, 4)), axis=0)
    frames = [
        [(100 + 2 * n, 300, 60, 100), np.add((700, 300, 60, 100), sway)] for n, sway in enumerate(sways)
    ]
    table = [tracker.update(boxes, [0.9, 0.9]) for boxes in frames][-1]
    assert tracker.regimes[int(table[0, 7])] == "steady" != tracker.regimes[int(table[1, 7])]
    assert tracker.update(frames[-1], [0.9, 0.9], regime="agile")[:, 7].tolist() == [1, 1]


def test_speeds_are_by_the_second_however_uneven_the_frames():
    tracker = TeamTracker(25)
    for time_s in np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.2], 60)):
        table = tracker.update([[80 * time_s, 300, 40, 100]], [0.9], time_s=time_s)
    assert table[0, [0, 8, 9]] == pytest.approx([1, 80, 0], abs=12)


def test_someone_long_gone_is_forgotten_and_their_id_is_not_used_again():
    tracker, box = TeamTracker(25), [[100, 100, 40, 100]]
    tracker.update(box, [0.9])
    assert [len(tracker.update([], [])) for _ in range(500)][25:] == [0] * 475
    assert [tracker.update(box, [0.9]) for _ in range(10)][-1][:, 0].tolist() == [2]


def test_a_long_pause_ends_every_track():
    tracker, box = TeamTracker(25), [[100, 100, 40, 100]]
    tables = [tracker.update(box, [0.9], time_s=time_s) for time_s in (0, 0.04, 1, 900, 900.04)]
    assert [table[:, 0].tolist() for table in tables] == [[1], [1], [1], [], [2]]


def test_looks_of_any_size_and_a_copy_of_the_tracker_give_the_same_tracks():
    tracker, frames = TeamTracker(25), games.game(6, 90)
    tracker.update(frames[0, :5], [0.9] * 5, looks=np.eye(5, 6))
    other = copy.deepcopy(tracker)
    for frame, boxes in enumerate(frames[1:]):
        count = 5 if frame < 70 else 6
        tables = [
            each.update(boxes[:count], [0.9] * count, looks=size * np.eye(count, 6))
            for each, size in ((tracker, 1), (other, 0.125))
        ]
        assert tables[0] == pytest.approx(tables[1])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"boxes": [[1, 2, 3]]}, "n x 4"),
        ({"boxes": [[1, 2, 3, 4], [1]]}, "n x 4"),
        ({"scores": [0.5, 0.5]}, "n x 4"),
        ({"boxes": [[1, 2, 0, 4]]}, "detection 0"),
        ({"boxes": [[math.nan, 2, 3, 4]]}, "detection 0"),
        ({"boxes": [[1, 2, 3, math.nan]]}, "detection 0"),
        ({"scores": [90]}, "from 0 to 1"),
        ({"time_s": 0.0}, "later"),
        ({"regime": "flying"}, "steady"),
        ({"looks": [1.0, 0.0]}, "looks"),
        ({"camera_motion": np.eye(2)}, "3 x 3"),
        ({"boxes": np.ones((5001, 4)), "scores": np.ones(5001)}, "limit"),
    ],
)
def test_a_bad_frame_is_refused_and_changes_nothing(change, words):
    tracker, untouched = TeamTracker(25), TeamTracker(25)
    good = {"boxes": [[10, 10, 40, 100]], "scores": [0.9]}
    tracker.update(**good)
    untouched.update(**good)
    with pytest.raises(SkytrailError, match=words):
        tracker.update(**good | change)
    assert (
        tracker.update([[12, 10, 40, 100]], [0.9]).tolist()
        == untouched.update([[12, 10, 40, 100]], [0.9]).tolist()
    )


def test_the_ciou_is_the_published_one_with_weights():
    a, b = Box(0, 0, 40, 100), Box(10, 30, 90, 50)
    misfit = 4 / math.pi**2 * (math.atan(a.w / a.h) - math.atan(b.w / b.h)) ** 2
    distance = math.dist(a.centre, b.centre) ** 2 / (100**2 + 100**2)
    expected = a.iou(b) - 2 * distance - 41 * misfit**2 / (1 - a.iou(b) + misfit)
    on_axes = (np.array([box.centre.x, box.y + box.h, box.y, box.w]) for box in (a, b))
    assert weighted_ciou(*on_axes, 2.0, 41.0) == pytest.approx(expected)


def test_a_bank_agrees_with_filterpys_interacting_filters():
    filterpy = pytest.importorskip("filterpy.kalman")
    from filterpy.common import van_loan_discretization

    models, usual, change, dt_s = (
        np.array([[[2.0, 0.5, 0.1]], [[0.3, 2.0, 0.4]]]),
        np.array([0.7, 0.3]),
        0.1,
        0.04,
    )
    bank, beliefs, plain = np.tile([0.0, 0, 1, 0, 4], (1, 2, 1, 1)), usual[None].copy(), []
    for memory_s, speed, wander in models[:, 0]:
        plain.append(one := filterpy.KalmanFilter(2, 1))
        noise = 3 * np.diag([wander, speed * math.sqrt(2 / memory_s)])
        one.F, one.Q = van_loan_discretization(np.array([[0, 1], [0, -1 / memory_s]]), noise, dt_s)
        one.H, one.R, one.P = np.eye(1, 2), np.eye(1) * 0.01, np.diag([1.0, 4.0])
    mixture = filterpy.IMMEstimator(plain, usual.copy(), (1 - change) * np.eye(2) + change * usual)
    for place in np.random.default_rng(0).normal(0, 0.2, 20).cumsum():
        kalman.mix_bank(bank, beliefs, np.array([usual, usual]), change)
        kalman.predict_bank(bank, np.array([3.0]), models, dt_s)
        kalman.update_bank(bank, np.array([0]), np.array([[place]]), np.array([[0.01]]))
        mixture.predict()
        mixture.update(place)
        beliefs[0] = mixture.mu
        assert bank[0, :, 0] == pytest.approx(
            np.array([[*one.x[:, 0], *one.P[0], one.P[1, 1]] for one in plain])
        )
