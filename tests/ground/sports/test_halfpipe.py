from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skytrail_ground.sports.analysis import analyse
from skytrail_ground.sports.frame import moved
from tests.ground.sports import lines
from tests.ground.sports.lines import athlete, fused_of, survey, without, world_of

TURNED = Rotation.from_rotvec([0, 0, 0.6]).as_matrix()


def heights_m(analysis):
    return [hit.height_m.value for hit in analysis.runs[0].hits]


def true_m(world):
    return [hit.height_m for hit in world.pipe.hits]


@pytest.mark.parametrize("seed", [1, 2])
def test_hits_above_surveyed_lips(seed):
    world = world_of("halfpipe", seed)
    marks = {name: TURNED @ place_m for name, place_m in survey(world).items()}
    analysis = analyse(fused_of(moved(athlete(world, 0.03), TURNED), marks=marks))
    assert (analysis.sport, analysis.pipe.source) == ("halfpipe", "survey")
    assert analysis.pipe.pitch_deg == pytest.approx(18, abs=0.01)
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.06)
    for hit, truth in zip(analysis.runs[0].hits, world.pipe.hits, strict=True):
        assert (hit.wall, hit.seen) == (truth.wall, 1)
        assert hit.air_time_s.value == pytest.approx(truth.air_time_s, abs=0.02)
        assert hit.take_off_s == pytest.approx(truth.take_off_s, abs=0.02)
    assert np.max(analysis.runs[0].series.above_lip_m) == pytest.approx(max(true_m(world)), abs=0.1)


def test_one_mark_on_one_lip_is_enough():
    world = world_of("halfpipe")
    analysis = analyse(fused_of(athlete(world), marks={"lip": survey(world)["lip-left-2"]}))
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.05)


@pytest.mark.parametrize("seed", [1, 2])
def test_without_a_survey_the_take_offs_tell_the_lip(seed):
    world = world_of("halfpipe", seed)
    analysis = analyse(fused_of(moved(athlete(world, 0.03), TURNED)))
    assert (analysis.sport, analysis.pipe.source) == ("halfpipe", "take-offs")
    assert analysis.pipe.pitch_deg == pytest.approx(18, abs=0.2)
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=2 * analysis.pipe.sigma_m)
    assert np.ptp(np.subtract(heights_m(analysis), true_m(world))) < 0.15
    assert "where the rider leaves the wall" in analysis.notes[0]


def test_the_fit_carries_a_hit_through_a_gap_and_says_so():
    world = world_of("halfpipe")
    truth = world.pipe.hits[1]
    line = without(athlete(world, 0.02), truth.take_off_s + 0.5, truth.take_off_s + truth.air_time_s - 0.4)
    analysis = analyse(fused_of(line, marks=survey(world)))
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.06)
    assert analysis.runs[0].hits[1].seen == pytest.approx(0.9 / truth.air_time_s, abs=0.03)


def test_a_flight_that_was_not_seen_at_all_is_told_from_the_wall():
    world = world_of("halfpipe")
    truth = world.pipe.hits[2]
    line = without(athlete(world), truth.take_off_s - 0.1, truth.take_off_s + truth.air_time_s + 0.1)
    analysis = analyse(fused_of(line, marks=survey(world)))
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.1)
    assert analysis.runs[0].hits[2].seen == 0


def test_only_what_clears_the_lip_is_a_hit():
    world = world_of("halfpipe")
    marks = {name: place_m + np.array([0, 0, 4.3]) for name, place_m in survey(world).items()}
    assert heights_m(analyse(fused_of(athlete(world, 0.02), marks=marks))) == pytest.approx([0.7], abs=0.05)


def test_a_slide_along_the_deck_after_a_landing_does_not_spoil_the_hit():
    world = world_of("halfpipe")
    truth, line = world.pipe.hits[1], athlete(world)
    landed = int((truth.take_off_s + truth.air_time_s - 0.06) * 50)
    down_m = np.subtract(survey(world)["lip-left-2"], survey(world)["lip-left-1"]) / 80
    slide_m = line.position_enu_m[landed] + np.outer(np.arange(150) * 0.1, down_m)
    fallen = lines.line_of(line.time_s[: landed + 150], np.vstack([line.position_enu_m[:landed], slide_m]))
    assert heights_m(analyse(fused_of(fallen, marks=survey(world)))) == pytest.approx(
        true_m(world)[:2], abs=0.03
    )


@pytest.mark.parametrize("up_known", [False, True])
def test_gravity_tells_up_and_scale(up_known):
    world = world_of("halfpipe")
    from_enu = 0.021 * (TURNED if up_known else Rotation.from_rotvec([0.5, -0.3, 1.0]).as_matrix())
    analysis = analyse(fused_of(moved(athlete(world, 0.03), from_enu), scale_known=False, up_known=up_known))
    assert (analysis.sport, analysis.frame.scale_known, analysis.frame.up_known) == ("halfpipe", True, True)
    assert (analysis.frame.from_rig @ from_enu)[2] == pytest.approx([0, 0, 1], abs=0.02)
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.6)
    assert "Gravity" in analysis.notes[0]


@pytest.mark.parametrize("discipline", ["slalom", "giant-slalom", "downhill"])
def test_turns_are_not_taken_for_gravity(discipline):
    fused = fused_of(athlete(world_of(discipline), 0.03), scale_known=False, up_known=False)
    assert analyse(fused).sport == "alpine"
    insisted = analyse(fused, sport="halfpipe")
    assert (insisted.frame.scale_known, insisted.runs[0].hits, insisted.runs[0].summary.path_m) == (
        False,
        [],
        None,
    )
    assert "No hits are given" in insisted.notes[0]


@pytest.mark.parametrize(
    "eye_m", [(-84, -37, -23), (-84, 33, 13), (-30, -12, -5)], ids=["deck", "high", "top"]
)
def test_lips_tapped_anywhere_in_one_camera(tmp_path, eye_m):
    world = world_of("halfpipe")
    marks = survey(world)
    footage = lines.camera("only", np.array(eye_m, float), (marks["lip-left-2"] + marks["lip-right-2"]) / 2)
    taps = [
        lines.tap(footage, marks[f"lip-{wall}-2"] * (1 - share) + marks[f"lip-{wall}-3"] * share, kind="lip")
        for wall in ("left", "right")
        for share in (-0.06, 0, 0.06)
    ]
    analysis = analyse(
        fused_of(athlete(world, 0.03), footage=[footage]), taps=[lines.taps_file(tmp_path, taps)]
    )
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.12)
    assert (analysis.pipe.source, analysis.notes) == ("taps", [])
    assert analysis.pipe.sigma_m < 0.3


def test_lips_tapped_in_two_cameras(tmp_path):
    world = world_of("halfpipe")
    marks, footage, taps = survey(world), [], []
    for name in ("lip-left-1", "lip-left-3"):
        for side in (-1, 1):
            footage.append(lines.camera(f"{name}{side}", marks[name] + (20, 15 * side, 10), marks[name] + 2))
            taps.append(lines.tap(footage[-1], marks[name], kind="lip", name=name))
    fused = fused_of(athlete(world), footage=footage)
    lines.taps_file(tmp_path, [*taps, taps[0] | {"y": taps[0]["y"] - 60}])
    analysis = analyse(replace(fused, shoot=tmp_path))
    assert analysis.pipe.source == "taps"
    assert heights_m(analysis) == pytest.approx(true_m(world), abs=0.05)
    assert "Left out 1 of the taps on lips" in analysis.notes[0]
