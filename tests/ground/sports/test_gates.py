"""Gates that are tapped, or found in the videos."""

import math
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from skytrail.detect.interface import Detections
from skytrail.errors import SkytrailError
from skytrail.record.video_file import VideoFile
from skytrail_ground.sports.analysis import analyse
from skytrail_ground.sports.taps import Tap, read_taps
from tests.ground.sports.lines import ENU_FROM_SLOPE, camera, fused_of, poles, tap, taps_file, weave

POLES_M = list(poles().values())


def above(number):
    return camera(f"above{number}", POLES_M[number] + ENU_FROM_SLOPE @ (-15, 20, 22), POLES_M[number] + 3)


def test_one_tap_places_a_gate_and_two_views_of_one_are_one_gate(tmp_path):
    footage = [above(number) for number in range(12)]
    footage.append(camera("low", POLES_M[3] + ENU_FROM_SLOPE @ (40, -20, 3), POLES_M[3]))
    rng = np.random.default_rng(0)
    taps = [
        tap(video, pole_m + rng.normal(0, 0.04, 3)) for video, pole_m in zip(footage, POLES_M, strict=False)
    ]
    taps[5]["name"] = "Delay"
    taps += [tap(footage[-1], POLES_M[3]), taps[0] | {"camera": "low", "y": 1.0}]
    footage.append(camera("grazing", POLES_M[8] + ENU_FROM_SLOPE @ (130, -20, 3), POLES_M[8]))
    taps.append(tap(footage[-1], POLES_M[8], name="too far"))
    analysis = analyse(fused_of(weave(), footage=footage), taps=[taps_file(tmp_path, taps[::-1])])
    assert [gate.name for gate in analysis.gates][4:7] == ["Gate 5", "Delay", "Gate 7"]
    assert np.array([gate.position_enu_m for gate in analysis.gates]) == pytest.approx(
        np.array(POLES_M), abs=0.2
    )
    assert analysis.gates[3].sigma_m < analysis.gates[2].sigma_m
    assert [split.status for split in analysis.runs[0].splits] == ["passed"] * 12
    assert "Left out 2 of the taps" in analysis.notes[0]


def test_taps_fill_in_what_the_survey_lacks(tmp_path):
    marks = {name: at_m for name, at_m in poles().items() if name != "gate05"}
    path = taps_file(tmp_path, [tap(above(number), POLES_M[number]) for number in (4, 5)])
    analysis = analyse(fused_of(weave(), marks=marks, footage=[above(4), above(5)]), taps=[path])
    assert [gate.source for gate in analysis.gates] == ["survey"] * 4 + ["taps"] + ["survey"] * 7


def test_a_pole_that_was_not_found_makes_no_miss_of_its_neighbours():
    marks = {name: at_m for name, at_m in poles().items() if name not in ("gate04", "gate06", "gate11")}
    assert [split.status for split in analyse(fused_of(weave(), marks=marks)).runs[0].splits] == [
        "passed"
    ] * 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"camera": "other"}, "tap 1: no video of a camera 'other' was fused; those with one are above0"),
        ({"video": "b.mp4"}, 'tap 1: set "video" to one of'),
        ({"x": 1281}, "tap 1 is outside its video"),
        ({"time_s": 61}, "tap 1 is outside its video"),
        ({"y": "up"}, "taps number 1 y: Input should be a valid number"),
    ],
)
def test_bad_taps_are_named(tmp_path, change, message):
    path = taps_file(tmp_path, [tap(above(0), POLES_M[0]) | change])
    with pytest.raises(SkytrailError, match=message):
        analyse(fused_of(weave(), footage=[above(0)]), taps=[path])


def test_taps_come_back_as_written(tmp_path):
    tap = {"camera": "Kamera Süd", "time_s": 1.5, "x": 3, "y": 4, "name": "<b>"}
    assert read_taps(taps_file(tmp_path, [tap])) == [Tap(**tap)]


class DarkBlobs:
    input_size = (128, 128)

    def detect(self, image):
        stats = cv2.connectedComponentsWithStats((image[..., 1] < 80).astype(np.uint8))[2][1:, :4].astype(
            float
        )
        return Detections(np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]]), np.ones(len(stats)))


def test_gates_are_found_from_a_moving_camera(tmp_path, monkeypatch):
    line, times_s = weave()[:400], np.arange(0, 8, 0.25)
    aims_m = [ENU_FROM_SLOPE @ (15 * time_s + 10, 0, 0) for time_s in times_s]
    poses = np.vstack([camera("", aim_m + ENU_FROM_SLOPE @ (-35, 8, 15), aim_m).poses for aim_m in aims_m])
    poses[:, 0] = times_s
    drone = replace(camera("drone", aims_m[0], aims_m[1], tmp_path / "video.mp4", end_s=8), poses=poses)
    with closing(VideoFile(drone.path, 4)) as video:
        for time_s in times_s:
            image = np.full((720, 1280, 3), 230, np.uint8)
            for number, pole_m in enumerate(POLES_M):
                inner_m, up_m = pole_m - (-1) ** number * 0.75 * ENU_FROM_SLOPE[:, 1], (0, 0, 1.8)
                corners = drone.pixels(np.array([pole_m, inner_m, inner_m + up_m, pole_m + up_m]), time_s)
                if (np.abs(corners) < 2000).all():
                    cv2.fillConvexPoly(image, np.rint(corners - 0.5).astype(np.int32), (0, 0, 200))
            video.add(image, time_s)
    monkeypatch.setattr("skytrail.detect.gates.load_gate_detector", lambda _: DarkBlobs())
    analysis = analyse(fused_of(line, footage=[drone]), gate_model=tmp_path / "model.onnx")
    assert [gate.source for gate in analysis.gates] == ["detections"] * 5
    for gate, pole_m in zip(analysis.gates, POLES_M, strict=False):
        assert math.dist(gate.position_enu_m, pole_m) < 0.15


def test_a_model_without_gates_is_refused(model_onnx):
    with pytest.raises(SkytrailError, match="has no class called gate"):
        analyse(fused_of(weave()), gate_model=model_onnx)
