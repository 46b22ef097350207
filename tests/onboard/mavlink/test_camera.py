import math
from types import SimpleNamespace

import pytest

from skytrail.flight.commands import Athlete, Commands, Hold, Tracking, Velocity
from skytrail.geometry.box import Box, Point
from skytrail.geometry.geodesy import LocalFrame
from tests.onboard.mavlink.bench import NAN, STATION, Bench, made

POINT, RECTANGLE, STOP, INTERVAL, REQUEST = 2004, 2005, 2010, 511, 512
ACCEPTED, DENIED, UNSUPPORTED, FAILED, IN_PROGRESS = 0, 2, 3, 4, 5
IMAGE, GEO = "CAMERA_TRACKING_IMAGE_STATUS", "CAMERA_TRACKING_GEO_STATUS"
CORNERS = (0.25, 0.5, 0.5, 0.75)
ATHLETE = Athlete((111.2, 0.0, 30.0), Velocity(20, 1, 8), 0.8, 0.4, 35.0)


def command(bench, number, *values, kind="COMMAND_LONG", to=(7, 100), **fields):
    values = {f"param{n}": value for n, value in enumerate(values, 1)}
    bench.hear(
        made(kind, target_system=to[0], target_component=to[1], command=number, **values, **fields), STATION
    )


def results(bench):
    acks = bench.said("COMMAND_ACK")
    assert all((m.get_srcComponent(), m.target_system, m.target_component) == (100, *STATION) for m in acks)
    return [ack.result for ack in acks]


def tracking(order=1, picked=True, box=Box(0.9, 0.5, 0.25, 0.25), athlete=ATHLETE):  # noqa: B008
    return Commands(tracking=Tracking(picked=picked, box=box, athlete=athlete, order=order))


@pytest.fixture
def video():
    return SimpleNamespace(port=5600, size=(852, 480), fps=15, bitrate_bit_s=10**6, wanted=True, running=True)


@pytest.mark.parametrize(
    ("older", "message_id"), [(521, 259), (522, 260), (525, 261), (527, 262), (2504, 269), (2505, 270)]
)
def test_all_that_qgroundcontrol_asks_is_answered_in_both_forms(video, older, message_id):
    bench = Bench(video=video)
    command(bench, older, 1)
    command(bench, REQUEST, message_id)
    said = bench.said()
    assert [m.get_msgId() for m in said] == [77, message_id] * 2
    assert [(m.command, m.result) for m in said[::2]] == [(older, ACCEPTED), (REQUEST, ACCEPTED)]
    assert {(m.get_srcSystem(), m.get_srcComponent()) for m in said} == {(7, 100)}


def test_a_stream_is_offered_only_where_there_is_one(video):
    with_video, without = Bench(video=video), Bench()
    for bench in (with_video, without):
        command(bench, REQUEST, 259)
        command(bench, REQUEST, 269)
    _, camera, _, stream = with_video.said()
    assert camera.flags == 256 + 512 + 1024 + 2048
    assert (stream.stream_id, stream.count, stream.type, stream.flags, stream.uri) == (1, 1, 1, 1, "5600")
    assert (stream.resolution_h, stream.resolution_v, stream.encoding) == (852, 480, 1)
    _, camera, refusal = without.said()
    assert (camera.flags, refusal.result) == (512 + 1024 + 2048, DENIED)
    command(with_video, 2503, 1)
    assert not video.wanted


def test_the_size_of_the_stream_is_repeated_unasked(video):
    bench = Bench(video=video)
    bench.turn()
    video.size = (640, 480)
    bench.run(1.5)
    assert [m.resolution_h for m in bench.said("VIDEO_STREAM_STATUS")] == [852, 640]


def test_the_companion_itself_refuses_commands_at_once():
    bench = Bench()
    command(bench, REQUEST, 259, to=(7, 191))
    assert [(m.get_srcComponent(), m.result) for m in bench.said()] == [(191, UNSUPPORTED)]


def test_commands_for_others_are_left_to_them():
    bench = Bench()
    command(bench, POINT, 0.5, 0.5, to=(8, 100))
    command(bench, POINT, 0.5, 0.5, to=(7, 101))
    command(bench, 400, 1, to=(7, 0))
    assert (bench.vehicle.order, results(bench)) == (None, [])
    command(bench, 2000)
    command(bench, REQUEST, NAN)
    command(bench, INTERVAL, 275, NAN)
    assert results(bench) == [UNSUPPORTED, DENIED, DENIED]


def test_the_camera_can_make_way_for_a_real_one():
    bench = Bench(camera_component=101)
    command(bench, STOP)
    command(bench, STOP, to=(7, 101))
    assert [m.get_srcComponent() for m in bench.said()] == [101]


@pytest.mark.parametrize("kind", ["COMMAND_LONG", "COMMAND_INT"])
@pytest.mark.parametrize(
    ("number", "values", "pixels"),
    [(POINT, (0.25, 0.5, NAN), Point(320, 360)), (RECTANGLE, CORNERS, Box(320, 360, 320, 180))],
)
@pytest.mark.parametrize(("picked", "result"), [(True, ACCEPTED), (False, FAILED)])
def test_a_pick_is_answered_with_what_the_tracker_made_of_it(kind, number, values, pixels, picked, result):
    bench = Bench()
    command(bench, number, *values, kind=kind)
    assert bench.vehicle.order.follow
    assert bench.vehicle.order.in_pixels(1280, 720) == pixels
    bench.turn(tracking(order=0))
    assert results(bench) == []
    bench.run(2, tracking(picked=picked))
    assert (results(bench), bench.vehicle.order.number) == ([result], 1)


@pytest.mark.parametrize(
    "values",
    [
        (POINT, NAN, 0.5),
        (POINT, 0.5, 1.01),
        (POINT, -0.1, 0.5),
        (POINT, 640, 360),
        (RECTANGLE, 0.5, 0.5, 0.5, 0.6),
        (RECTANGLE, 0.6, 0.6, 0.5, 0.5),
        (RECTANGLE, 0.5, 0.5, math.inf, 0.6),
    ],
)
def test_bad_coordinates_are_denied_and_change_nothing(values):
    bench = Bench()
    command(bench, *values)
    assert (results(bench), bench.vehicle.order) == ([DENIED], None)


def test_a_repeated_command_is_answered_again_and_does_not_pick_again():
    bench = Bench()
    command(bench, RECTANGLE, *CORNERS)
    for _ in range(3):
        command(bench, RECTANGLE, *CORNERS)
        bench.run(3, tracking())
    assert (results(bench), bench.vehicle.order.number) == ([IN_PROGRESS, *[ACCEPTED] * 3], 1)
    command(bench, STOP)
    command(bench, RECTANGLE, *CORNERS, confirmation=1)
    assert not bench.vehicle.order.follow
    command(bench, RECTANGLE, *CORNERS)
    assert bench.vehicle.order[:3:2] == (3, True)


def test_once_nobody_is_held_the_same_command_picks_afresh():
    bench = Bench()
    command(bench, POINT, 0.5, 0.5)
    bench.turn(tracking())
    bench.turn(tracking(picked=False))
    command(bench, POINT, 0.5, 0.5)
    assert bench.vehicle.order.number == 2


def test_a_pick_that_no_frame_takes_up_is_failed_and_withdrawn():
    bench = Bench()
    command(bench, POINT, 0.5, 0.5)
    bench.run(1.1)
    assert (results(bench), bench.vehicle.order.follow) == ([FAILED], False)


def test_a_pick_is_withdrawn_even_while_the_loop_hangs():
    bench = Bench()
    command(bench, POINT, 0.5, 0.5)
    assert not bench.hear(made("ATTITUDE"), after_s=1.1).order.follow
    bench.turn(tracking())
    assert results(bench) == [FAILED]


def test_a_pick_that_is_open_when_skytrail_stops_fails():
    bench = Bench()
    command(bench, POINT, 0.5, 0.5)
    bench.companion.send(Commands(hold=Hold.EXITING), bench.now_s)
    assert results(bench) == [FAILED]


def test_a_pick_that_is_overtaken_fails():
    bench = Bench()
    command(bench, POINT, 0.5, 0.5)
    command(bench, RECTANGLE, *CORNERS)
    bench.turn(tracking(order=2))
    assert [(m.command, m.result) for m in bench.said("COMMAND_ACK")] == [
        (POINT, FAILED),
        (RECTANGLE, ACCEPTED),
    ]


def test_the_box_and_the_position_go_back_unasked():
    bench = Bench(origin=LocalFrame(46.0, 7.7, 2000.0))
    bench.turn(tracking())
    image, geo = bench.said(IMAGE, GEO)
    assert (image.tracking_status, image.tracking_mode, image.target_data) == (1, 2, 4)
    corners = (image.rec_top_x, image.rec_top_y, image.rec_bottom_x, image.rec_bottom_y)
    assert corners == pytest.approx((0.9, 0.5, 1, 0.75))
    assert (geo.tracking_status, geo.lat, geo.lon) == (1, pytest.approx(460_010_001, abs=5), 77_000_000)
    assert (geo.alt, geo.vel_n, geo.vel_d, geo.h_acc, geo.dist) == pytest.approx((1970, 20, 8, 0.8, 35))
    assert math.isnan(geo.hdg)


@pytest.mark.parametrize("athlete", [None, ATHLETE._replace(position_ned_m=(NAN, 0, 0))])
def test_a_lost_athlete_has_no_box_and_no_position(athlete):
    bench = Bench(origin=LocalFrame(46.0, 7.7, 2000.0))
    bench.turn(tracking(box=None, athlete=athlete))
    image, geo = bench.said(IMAGE, GEO)
    assert (image.tracking_status, geo.tracking_status, geo.lat) == (0, 2, 2**31 - 1)


def test_a_hung_loop_reports_no_old_box():
    bench = Bench()
    bench.turn(tracking())
    bench.now_s += 2
    command(bench, REQUEST, 275)
    assert [m.tracking_status for m in bench.said(IMAGE)] == [1, 0]


def test_the_status_follows_qgroundcontrols_interval_and_returns_with_the_next_pick():
    bench = Bench()
    command(bench, INTERVAL, 275, 500_000)
    bench.run(4.9, tracking())
    assert len(bench.said(IMAGE)) == 10
    command(bench, INTERVAL, 275, -1)
    bench.run(2, tracking())
    assert not bench.said(IMAGE)
    bench.turn(tracking(order=2))
    assert bench.said(IMAGE)
