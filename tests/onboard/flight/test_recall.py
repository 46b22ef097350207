"""A tap on a picture that is a second old, through the loop and the real tracker."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from skytrail.camera.frame import Frame
from skytrail.errors import SkytrailError
from skytrail.flight.commands import STILL
from skytrail.flight.loop import assemble
from skytrail.flight.recall import Recall, vouch_for
from skytrail.flight.step import Setup
from skytrail.flight.telemetry import Order
from skytrail.geometry.box import Box, Point
from skytrail.track.pick import person_at
from skytrail.track.settings import TrackerSettings
from skytrail.track.sightings import Eye, Sighting
from skytrail.track.target import State, Target
from skytrail.track.tracker import Tracker
from tests.onboard.flight.test_loop import Bench
from tests.onboard.track.stage import RACER, SIZE, FigureDetector, figure_box, picture

TAPPED, NOW = 5, 20


def tap(places_px, at=(200, 180), unsent=(), stopped_at=None):
    """The commands from the tap's arrival on. `places_px(seconds)` counts from the tapped picture."""
    bench, recall, commands = Bench(), Recall(), []
    setup, tracker = Setup(camera_latency_s=0.1), Tracker(FigureDetector())
    loop = assemble(setup, tracker=tracker, link=bench, clock=lambda: bench.now_s, recall=recall)
    for number in range(NOW + 8):
        bench.now_s, figures = number / 15, places_px((number - TAPPED) / 15)
        frame = Frame(number, bench.now_s, picture([(figure_box(*place), RACER) for place in figures]))
        if number == NOW:
            bench.changes["order"] = Order(1, bench.now_s, True, Point(*np.divide(at, SIZE)), TAPPED / 15)
        if number == stopped_at:
            bench.changes["order"] = Order(2, bench.now_s, follow=False)
        commands.append(loop.turn(frame)[1].commands)
        if number not in unsent:
            recall.keep(frame)
    return commands[NOW:]


def one_after_another(time_s):
    return [(200 + 150 * time_s, 180), (50 + 150 * time_s, 180)]


def test_a_tap_stays_with_the_person_and_is_not_left_to_whoever_comes_next():
    sent = tap(one_after_another, (207, 200))
    # Sixteen pictures, and one more with each turn, at four a turn. The loop goes on holding meanwhile.
    assert [(each.velocity, each.tracking.order, each.tracking.box) for each in sent[:4]] == [
        (STILL, 0, None)
    ] * 4
    for commands, x_px in zip(sent[4:], (390, 400, 410, 420), strict=True):
        assert np.multiply(commands.tracking.box.centre, SIZE) == pytest.approx((x_px, 180), abs=4)


def test_a_stop_is_obeyed_while_the_tracker_is_still_catching_up():
    sent = tap(one_after_another, (207, 200), stopped_at=NOW + 2)
    assert [each.tracking.order for each in sent[:4]] == [0, 0, 2, 2]
    assert not any(each.tracking.picked or each.tracking.box for each in sent)


@pytest.mark.parametrize(
    ("places_px", "changes", "cause"),
    [
        (lambda time_s: [(50 + 150 * time_s, 180)], {}, "no person found"),
        (lambda time_s: [(200 - 300 * time_s, 180), (550 + 30 * time_s, 80)], {}, "lost sight"),
        (one_after_another, {"unsent": range(TAPPED + 1)}, "too old"),
        (one_after_another, {"unsent": range(8, 16)}, "pictures are missing"),
    ],
)
def test_a_tap_that_cannot_be_followed_up_picks_nobody(places_px, changes, cause):
    refused, after, *_ = (each for each in tap(places_px, **changes) if each.tracking.order)
    assert cause in refused.notice
    assert (refused.velocity, after.velocity) == (STILL, STILL)
    assert (refused.tracking.picked, after.tracking.picked, after.tracking.box) == (False, False, None)


def test_someone_who_crosses_a_moving_athlete_spoils_the_pick_but_a_starter_beside_them_does_not():
    def passing(*xs_px):
        return [Target(1, 0.0, State.TRACKING, figure_box(x, 90), 1.0, (figure_box(108, 90),)) for x in xs_px]

    def vouch(*xs_px):
        vouch_for(passing(*xs_px), *(picture([(figure_box(x, 90), RACER)]) for x in xs_px[::2]))

    vouch(100, 101, 102)
    vouch(10, 40, 70)
    with pytest.raises(SkytrailError, match="someone crossed"):
        vouch(70, 100, 130)


def test_a_lock_that_ends_on_other_colours_or_another_size_is_refused():
    box = figure_box(100, 90)
    racer = picture([(box, RACER)])
    for last, image in [(box, racer[..., ::-1].copy()), (box._replace(h=box.h / 3), racer)]:
        targets = [Target(1, 0.0, State.TRACKING, each, 1.0, ()) for each in (box, last)]
        with pytest.raises(SkytrailError, match="no longer looks the same"):
            vouch_for(targets, racer, image)


@pytest.mark.parametrize(("size", "rate", "kept_s"), [((1080, 1920), 30, 2), ((2160, 3840), 15, 1)])
def test_memory_and_the_catching_up_are_bounded(size, rate, kept_s):
    recall, image = Recall(), np.broadcast_to(np.uint8(0), (*size, 3))
    for number in range(5 * rate):
        recall.keep(Frame(number, number / rate, image))
    assert len(recall.between(5.0 - kept_s, 5.0)) == 15 * kept_s
    with pytest.raises(SkytrailError, match="too old"):
        recall.between(4.8 - kept_s, 5.0)


@pytest.mark.parametrize(
    ("scores", "cause"), [((0.8, 0.7), "two people"), ((0.3, 0.0), "no person"), ((0.8, 0.2), None)]
)
def test_a_tap_needs_one_clear_person_under_it(scores, cause):
    boxes = figure_box(195, 180), figure_box(205, 180)
    seen = [Sighting(box, score, None) for box, score in zip(boxes, scores, strict=True)]
    scene = SimpleNamespace(
        bounds=Box(0, 0, *SIZE),
        eye=Eye(FigureDetector()),
        look=lambda _, least: [each for each in seen if each.score >= least],
    )
    with pytest.raises(SkytrailError, match=cause) if cause else nullcontext():
        assert person_at(scene, Point(200, 180), TrackerSettings()) == boxes[0]
